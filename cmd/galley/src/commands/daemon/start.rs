use std::io::{Read, Seek, SeekFrom};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use galley_contract::{Error, head_and_tail};
use galley_engine::Engine;
use serde_json::json;

use super::settings::Settings;
use crate::context::{Context, Result};
use crate::log_file;
use crate::terminal::words;

const TIME_TO_START: Duration = Duration::from_secs(60);

/// Start a daemon in the background, unless one is running
///
/// It keeps this shell's environment, outlives the terminal, and writes to daemon.log in the root.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    settings: Settings,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context
            .reader()?
            .configured(&self.settings.overrides())?
            .created()?;
        let root = engine.root();
        let flags = self.settings.arguments();
        let _one_at_a_time = engine.lock("start")?;
        let running = engine.daemons()?.first().map(|daemon| daemon.pid);
        let pid = match running {
            None => start(&engine, &flags, context)?,
            Some(pid) if flags.is_empty() => {
                if context.verbose > 0 {
                    crate::terminal::note("-v has no effect on a daemon that is already running.");
                }
                pid
            }
            Some(pid) => {
                let why = format!(
                    "a daemon is already running (pid {pid}), so these flags would have no effect"
                );
                return Err(Error::conflict(why)
                    .hint("Put them in daemon.yaml, or run `galley daemon stop` first"));
            }
        };
        let log = root.log_file();
        context.print(
            &json!({"pid": pid, "started": running.is_none(), "log": log.to_string_lossy()}),
            || {
                let held = if root.is_paused() {
                    "\nThe queue is paused; go on with `galley daemon resume`."
                } else {
                    ""
                };
                match running {
                    None => format!(
                        "Started the daemon (pid {pid}). Its log is {}{held}",
                        words::path(&log)
                    ),
                    Some(_) => format!("A daemon is already running (pid {pid}).{held}"),
                }
            },
        )
    }
}

/// Returns once the daemon is watching the queue.
fn start(engine: &Engine, flags: &[String], context: &Context) -> Result<u32> {
    let root = engine.root();
    let path = root.log_file();
    let mut log = log_file::open(&path)?;
    let earlier = log.seek(SeekFrom::End(0))?;
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["daemon", "run", "--detached", "--root"])
        .arg(root.path())
        .args(flags)
        .args(context.verbose_flags())
        .current_dir(root.path());
    let mut daemon = command
        .stdin(Stdio::null())
        .stdout(log.file().try_clone()?)
        .stderr(log.file().try_clone()?)
        .spawn()?;
    let deadline = Instant::now() + TIME_TO_START;
    while !engine
        .daemons()?
        .iter()
        .any(|running| running.pid == daemon.id())
    {
        if Instant::now() > deadline {
            daemon.kill()?;
        }
        if let Some(ending) = daemon.try_wait()? {
            let mut said = Vec::new();
            log.seek(SeekFrom::Start(earlier))
                .and_then(|_| log.read_to_end(&mut said))?;
            let said = head_and_tail(String::from_utf8_lossy(&said).trim(), 2000);
            return Err(Error::needs_user(format!(
                "the daemon did not start ({ending}). From {}:\n{said}",
                words::path(&path)
            )));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(daemon.id())
}
