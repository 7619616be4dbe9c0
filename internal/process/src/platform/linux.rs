//! Linux: `/proc`, pidfds, and a mark kept in the limit on file locks.
//!
//! The kernel has not enforced that limit since 2.4, yet every process inherits it and anyone can
//! read it. The soft value holds the mark of the innermost Galley. The hard value, which a process
//! cannot raise, holds that of the outermost, plus `CEILING` to leave room for any soft value.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use galley_contract::OrLog;
use rustix::param::clock_ticks_per_second;
use rustix::process::{self, Pid, PidfdFlags, Resource, Rlimit, Signal};
use rustix::time::{ClockId, clock_gettime};

use super::Process;
use crate::mark::{CEILING, Mark};

pub const INHIBITOR: (&str, &[&str]) = (
    "systemd-inhibit",
    &[
        "--what=idle:sleep",
        "--who=Galley",
        "--why=Tasks are running",
    ],
);

const KERNEL_THREAD: u64 = 0x0020_0000;
/// Too short a time for pids to go all the way round.
const PIDS_STAY_ORDERED: Duration = Duration::from_millis(200);
const MAX_LISTINGS: usize = 32;

/// A point in time, by which older processes are passed over cheaply.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    at: Instant,
    seconds_since_boot: u64,
    last_pid: Option<i32>,
}

impl Moment {
    pub fn now() -> Self {
        let seconds_since_boot = clock_gettime(ClockId::Boottime)
            .tv_sec
            .try_into()
            .unwrap_or(0);
        Self {
            at: Instant::now(),
            seconds_since_boot,
            last_pid: last_pid(),
        }
    }

    /// A pid below those of all processes started since, if that can be known.
    fn pid_floor(self) -> Option<i32> {
        self.last_pid
            .filter(|&then| last_pid() >= Some(then) && self.at.elapsed() < PIDS_STAY_ORDERED)
    }

    fn is_after(self, process: &Process) -> bool {
        // Some sandboxes report no start times.
        process.started != 0
            && process.started / clock_ticks_per_second() + 1 < self.seconds_since_boot
    }
}

fn last_pid() -> Option<i32> {
    read_short("/proc/sys/kernel/ns_last_pid")
        .ok()?
        .trim()
        .parse()
        .ok()
}

/// The living processes, perhaps without those older than `since`.
pub fn processes(mark: Mark, since: Option<Moment>) -> io::Result<Vec<Process>> {
    let mut table = Vec::new();
    let mut seen = HashSet::new();
    for _ in 0..MAX_LISTINGS {
        let listed: Vec<i32> = fs::read_dir("/proc")?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect();
        let floor = since.and_then(Moment::pid_floor).unwrap_or(0);
        let mut one_died = false;
        for pid in listed
            .into_iter()
            .filter(|&pid| pid > floor && seen.insert(pid))
        {
            match look_up(pid) {
                Found::Living(process) if since.is_some_and(|since| since.is_after(&process)) => {}
                Found::Living(process) if process.carries(mark) => table.push(Process {
                    marked: true,
                    ..process
                }),
                // It may have shown no mark only because it was dying.
                Found::Living(process) if process.is_alive() => table.push(process),
                Found::KernelThread => {}
                Found::Living(_) | Found::Gone => one_died = true,
            }
        }
        // One that died during the listing may have left a child that the listing missed.
        if !one_died {
            break;
        }
    }
    Ok(table)
}

enum Found {
    Living(Process),
    KernelThread,
    Gone,
}

fn look_up(pid: i32) -> Found {
    read_short(&format!("/proc/{pid}/stat"))
        .ok()
        .and_then(|stat| parse_stat(pid, &stat))
        .unwrap_or(Found::Gone)
}

fn parse_stat(pid: i32, stat: &str) -> Option<Found> {
    // The name may itself hold spaces and brackets.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<_> = rest.split(' ').collect();
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3).copied();
    let count = |number| field(number)?.parse::<u64>().ok();
    let time = |user, system| {
        Some(Duration::from_millis(
            (count(user)? + count(system)?) * 1000 / clock_ticks_per_second(),
        ))
    };
    if count(9)? & KERNEL_THREAD != 0 {
        return Some(Found::KernelThread);
    }
    // A process whose first thread has exited looks like a zombie while the others run on.
    if matches!(field(3)?, "Z" | "X") && count(20)? <= 1 {
        return Some(Found::Gone);
    }
    Some(Found::Living(Process {
        pid,
        parent: field(4)?.parse().ok()?,
        group: field(5)?.parse().ok()?,
        marked: false,
        started: count(22)?,
        runnable: field(3)? == "R",
        cpu: time(14, 15)?,
        reaped_cpu: time(16, 17)?,
        description: name.to_owned(),
    }))
}

/// Reads a small file of `/proc` in one call.
fn read_short(path: &str) -> io::Result<String> {
    let mut buffer = [0; 4096];
    let length = File::open(path)?.read(&mut buffer)?;
    Ok(String::from_utf8_lossy(&buffer[..length]).into_owned())
}

impl Process {
    fn is_alive(&self) -> bool {
        matches!(look_up(self.pid), Found::Living(now) if now.started == self.started)
    }

    fn carries(&self, mark: Mark) -> bool {
        let in_limit = read_short(&format!("/proc/{}/limits", self.pid)).is_ok_and(|limits| {
            let row = limits
                .lines()
                .find_map(|line| line.strip_prefix("Max file locks"))
                .unwrap_or_default();
            let mut values = row
                .split_whitespace()
                .filter_map(|value| value.parse::<u64>().ok());
            values.any(|value| mark.covers(value % CEILING))
        });
        in_limit
            || self
                .read("environ")
                .split(|&byte| byte == 0)
                .any(|entry| mark.is_in(entry))
    }

    /// What a person might call it: its short name, its program, and the script that it runs.
    pub fn names(&self) -> Vec<String> {
        let arguments = self.read("cmdline");
        let first = arguments
            .split(|&byte| byte == 0)
            .take(2)
            .map(|word| String::from_utf8_lossy(word).into_owned());
        first.chain([self.description.clone()]).collect()
    }

    /// Signals this very process, never a later one with the same pid.
    pub fn signal(&self, signal: Signal) {
        let Some(pid) = Pid::from_raw(self.pid) else {
            return;
        };
        let handle = process::pidfd_open(pid, PidfdFlags::empty());
        if self.is_alive() {
            let sent = match handle {
                Ok(handle) => process::pidfd_send_signal(handle, signal),
                Err(_) => process::kill_process(pid, signal),
            };
            sent.or_log("signal a process");
        }
    }

    fn read(&self, file: &str) -> Vec<u8> {
        fs::read(format!("/proc/{}/{file}", self.pid)).unwrap_or_default()
    }
}

/// Marks the calling process. Runs between fork and exec, so it must not allocate.
pub fn take_mark(mark: Mark) {
    let outermost = process::getrlimit(Resource::Locks)
        .maximum
        .unwrap_or(CEILING + mark.number());
    // This fails under a hard limit that an administrator set; the environment's mark remains.
    // Logging would allocate, so the error has to be dropped.
    let _ = process::setrlimit(
        Resource::Locks,
        Rlimit {
            current: Some(mark.number()),
            maximum: Some(outermost),
        },
    );
}

/// A pidfd for `pid`, or `None` before Linux 5.3 and in some sandboxes.
pub fn exit_notice(pid: Pid) -> Option<OwnedFd> {
    process::pidfd_open(pid, PidfdFlags::empty()).ok()
}
