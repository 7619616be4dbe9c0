//! Telling the user's own command that a task has ended. It never delays or changes a task.

use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use galley_contract::{ActivityKind, OrLog, Status, one_line};
use galley_process::{Policy, ProcessScope, Program, Sink};

use crate::Summary;
use crate::services::Services;

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// The notifications that are on their way. Dropping it waits for them, so that a short command
/// loses none.
#[derive(Default)]
pub(crate) struct Notifier(Mutex<Vec<JoinHandle<()>>>);

impl Notifier {
    pub fn wait(&self) {
        let threads = std::mem::take(&mut *self.threads());
        for thread in threads {
            if thread.join().is_err() {
                tracing::debug!("a notification's thread panicked");
            }
        }
    }

    fn threads(&self) -> MutexGuard<'_, Vec<JoinHandle<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Notifier {
    fn drop(&mut self) {
        self.wait();
    }
}

/// Starts the notification command, if one is set for the task's status.
pub(crate) fn notify(services: &Services, task: &Summary) {
    if task.status == Status::Queued {
        return;
    }
    let Some(argv) = services.config.notify_command(task.status) else {
        return;
    };
    let task = task.clone();
    let dir = services.root.run(&task.id);
    let scope = services.new_scope();
    let reporter = services.reporter.clone();
    let send = move || {
        if let Err(trouble) = run_command(&argv, &task, dir.path(), &scope) {
            let text = format!("The notification command for {} {trouble}", task.id);
            reporter.emit(None, ActivityKind::Warning, &text);
        }
    };
    let mut threads = services.notifier.threads();
    threads.retain(|thread| !thread.is_finished());
    threads.extend(
        std::thread::Builder::new()
            .spawn(send)
            .or_log("start a notification"),
    );
}

/// The error ends a sentence about the command.
fn run_command(
    argv: &[String],
    task: &Summary,
    run_dir: &Path,
    scope: &ProcessScope,
) -> Result<(), String> {
    let (program, arguments) = argv.split_first().ok_or("is empty")?;
    let id = task.id.as_str();
    let summary = match &task.error {
        Some(error) => format!("{}: {}", error.kind, error.message),
        None => task.why_not_landed().unwrap_or_else(|| task.goal.clone()),
    };
    let summary = one_line(&galley_review::redact(&summary), 500);
    let repo = task
        .repo
        .as_deref()
        .unwrap_or(Path::new(""))
        .to_string_lossy();
    let message = serde_json::json!({
        "task_id": id,
        "status": task.status,
        "kind": task.error.as_ref().map(|error| error.kind),
        "next": task.next_command(),
        "repo": repo,
        "summary": summary,
        "run_dir": run_dir.to_string_lossy(),
        "show_hint": format!("galley task show {id}"),
    });
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env("GALLEY_RUN_DIR", run_dir)
        .envs([
            ("GALLEY_TASK_ID", id),
            ("GALLEY_TASK_STATUS", task.status.as_str()),
            ("GALLEY_REPO", &repo),
            ("GALLEY_SUMMARY", &summary),
        ]);
    let log = run_dir.join("notification.log");
    let finished = Program::new(command, scope, &Policy::trusted())
        .stdin(message.to_string().as_bytes())
        .timeout(TIME_LIMIT)
        .stdout(Sink::Log(log.clone()))
        .stderr(Sink::Stdout)
        .contain()
        .run();
    match finished {
        Ok(finished) if finished.success() => Ok(()),
        Ok(finished) => Err(format!("{}; see {}", finished.ending, log.display())),
        Err(error) => Err(format!("could not be run: {error}")),
    }
}
