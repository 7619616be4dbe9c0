use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use galley_contract::head_and_tail;
use galley_store::{At, Root};
use serde_json::json;

use super::settings::Settings;
use crate::context::{Context, Result};
use crate::terminal::words;

const TIME_TO_START: Duration = Duration::from_secs(60);

/// A log longer than this is moved to daemon.log.1 at the next start.
const LONG_LOG: u64 = 10 << 20;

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
        let (root, flags) = (engine.root(), self.settings.arguments());
        let _one_at_a_time = root.lock("start")?;
        let running = root.daemons()?.first().map(|daemon| daemon.pid);
        let pid = match running {
            None => start(root, &flags)?,
            Some(pid) if flags.is_empty() => pid,
            Some(pid) => {
                let why = format!(
                    "a daemon is already running (pid {pid}), so these flags would have no effect"
                );
                return Err(format!(
                    "{why}. Put them in daemon.yaml, or run `galley daemon stop` first"
                )
                .into());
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
fn start(root: &Root, flags: &[String]) -> Result<u32> {
    let path = root.log_file();
    let mut log = open_log(&path).at(&path)?;
    let earlier = log.seek(SeekFrom::End(0)).at(&path)?;
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["daemon", "run", "--detached", "--root"])
        .arg(root.path())
        .args(flags)
        .current_dir(root.path());
    let mut daemon = command
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .spawn()?;
    let deadline = Instant::now() + TIME_TO_START;
    while !root.daemons()?.iter().any(|it| it.pid == daemon.id()) {
        if Instant::now() > deadline {
            daemon.kill()?;
        }
        if let Some(ending) = daemon.try_wait()? {
            let mut said = Vec::new();
            log.seek(SeekFrom::Start(earlier))
                .and_then(|_| log.read_to_end(&mut said))
                .at(&path)?;
            let said = head_and_tail(String::from_utf8_lossy(&said).trim(), 2000);
            return Err(format!(
                "the daemon did not start ({ending}). From {}:\n{said}",
                words::path(&path)
            )
            .into());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(daemon.id())
}

fn open_log(path: &Path) -> std::io::Result<File> {
    if path.metadata().is_ok_and(|log| log.len() > LONG_LOG) {
        fs::rename(path, path.with_extension("log.1"))?;
    }
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
}
