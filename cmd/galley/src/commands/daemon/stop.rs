use std::time::{Duration, Instant};

use galley_contract::{count, some_of};
use galley_engine::DaemonInfo;
use rustix::process::Signal;
use serde_json::json;

use crate::context::{Context, Result};
use crate::{signals, terminal};

/// How long a daemon gets to obey `--force` before it is killed.
const TIME_TO_OBEY: Duration = Duration::from_secs(20);

/// Stop every daemon of this root, and wait until they are gone
///
/// The running steps may finish, for as long as shutdown_timeout allows. Their tasks go on at the
/// next start.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// End the running steps now; they are run again at the next start
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let asked = engine.daemons()?;
        let began = Instant::now();
        for daemon in &asked {
            signals::send(
                daemon,
                if self.force {
                    signals::STOP_NOW
                } else {
                    signals::STOP
                },
            )?;
        }
        let was_asked = |daemon: &DaemonInfo| {
            asked
                .iter()
                .any(|other| (other.pid, other.started) == (daemon.pid, daemon.started))
        };
        let mut has_explained = self.force;
        while let Some(daemon) = engine.daemons()?.into_iter().find(was_asked) {
            if self.force && began.elapsed() > TIME_TO_OBEY {
                signals::send(&daemon, Signal::KILL)?;
            }
            if !has_explained && began.elapsed() > Duration::from_millis(500) {
                terminal::note(
                    "Waiting for the running steps to finish. `galley daemon stop --force` ends \
                     them now.",
                );
                has_explained = true;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        let (pids, recovered): (Vec<u32>, _) = (
            asked.iter().map(|daemon| daemon.pid).collect(),
            engine.recover()?,
        );
        context.print(&json!({"stopped": pids, "recovered": recovered}), || {
            let stopped = match pids.len() {
                0 => "No daemon is running.".to_owned(),
                1 => format!("Stopped the daemon (pid {}).", some_of(&pids, 8)),
                many => format!("Stopped {many} daemons (pids {}).", some_of(&pids, 8)),
            };
            match recovered {
                0 => stopped,
                _ => format!(
                    "{stopped} Tidied up after one that died with {} running.",
                    count(recovered, "task")
                ),
            }
        })
    }
}
