//! Finding the processes that belong to a mark, and ending them.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use galley_contract::OrLog;
use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};

use crate::mark::Mark;
use crate::platform::{self, Identity, Moment, Process};

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(3);
/// When to give up. A process stuck in the kernel outlives even SIGKILL, and must not hold the
/// daemon up.
const TIME_LIMIT: Duration = Duration::from_secs(15);
const MAX_PAUSE: Duration = Duration::from_millis(50);

/// A search for the processes of one scope, or of one program in it.
pub struct Sweep<'a> {
    mark: Mark,
    since: Option<Moment>,
    spare: &'a [String],
    /// A program's own program. Its pid proves its group, because it is not reaped until we are
    /// done.
    leader: Option<Pid>,
    /// A process known only by its parent stays ours when that parent dies.
    known: HashSet<Identity>,
}

impl<'a> Sweep<'a> {
    pub fn new(
        mark: Mark,
        since: Option<Moment>,
        spare: &'a [String],
        leader: Option<Pid>,
    ) -> Self {
        Self {
            mark,
            since,
            spare,
            leader,
            known: HashSet::new(),
        }
    }

    /// The living processes that are ours and not spared.
    pub fn find(&mut self) -> io::Result<Vec<Process>> {
        let table = platform::processes(self.mark, self.since)?;
        let leader = self.leader.map(Pid::as_raw_pid);
        // A process group is ours if its leader is.
        let groups: HashSet<_> = table
            .iter()
            .filter(|p| p.marked)
            .map(|p| p.pid)
            .chain(leader)
            .collect();
        let owned = with_descendants(&table, |process| {
            process.marked
                || groups.contains(&process.group)
                || self.known.contains(&process.identity())
        });
        // This very Galley carries the mark if one of the marked processes started it.
        let me = getpid().as_raw_pid();
        let spared = with_descendants(&table, |process| {
            owned.contains(&process.pid)
                && Some(process.pid) != leader
                && (process.pid == me || self.spares(process))
        });
        let ours =
            |process: &Process| owned.contains(&process.pid) && !spared.contains(&process.pid);
        let found: Vec<_> = table.into_iter().filter(ours).collect();
        self.known.extend(found.iter().map(Process::identity));
        Ok(found)
    }

    fn spares(&self, process: &Process) -> bool {
        let same = |name: &String, spare: &String| {
            Path::new(name).file_name() == Path::new(spare).file_name()
        };
        !self.spare.is_empty()
            && process
                .names()
                .iter()
                .any(|name| !name.is_empty() && self.spare.iter().any(|spare| same(name, spare)))
    }

    /// Ends them all and gives the name of each. `pause` is called to let time pass.
    pub fn end(mut self, mut pause: impl FnMut(Duration)) -> Vec<String> {
        let began = Instant::now();
        let mut asked = HashMap::new();
        let mut wait = Duration::from_millis(1);
        while began.elapsed() < TIME_LIMIT {
            let Some(found) = self.find().or_log("read the process table") else {
                self.kill_group();
                break;
            };
            if found.is_empty() {
                break;
            }
            let exiting: HashSet<i32> = found
                .iter()
                .filter(|p| asked.contains_key(&p.identity()))
                .map(|p| p.pid)
                .collect();
            for process in &found {
                let identity = process.identity();
                if began.elapsed() >= GRACE {
                    asked.entry(identity).or_insert_with(|| process.name());
                    process.signal(Signal::KILL);
                // What a process starts while it tidies up shares its grace.
                } else if !exiting.contains(&process.parent) && !asked.contains_key(&identity) {
                    asked.insert(identity, process.name());
                    process.signal(Signal::TERM);
                    process.signal(Signal::CONT);
                }
            }
            pause(wait);
            wait = (wait * 2).min(MAX_PAUSE);
        }
        asked.into_values().collect()
    }

    /// Kills the program's group, which is all that can be done when the process table cannot be
    /// read.
    fn kill_group(&self) {
        if let Some(leader) = self.leader {
            kill_process_group(leader, Signal::KILL).or_log("kill a process group");
            kill_process(leader, Signal::KILL).or_log("kill a program");
        }
    }
}

/// The pids of the processes that pass `test`, and of all below them.
fn with_descendants(table: &[Process], test: impl Fn(&Process) -> bool) -> HashSet<i32> {
    let mut children: HashMap<i32, Vec<&Process>> = HashMap::new();
    for process in table {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = HashSet::new();
    let mut pending: Vec<_> = table.iter().filter(|process| test(process)).collect();
    while let Some(process) = pending.pop() {
        if found.insert(process.pid) {
            pending.extend(children.get(&process.pid).into_iter().flatten());
        }
    }
    found
}
