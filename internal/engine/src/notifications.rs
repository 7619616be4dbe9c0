//! Telling the user's own command that a task has ended. It never delays or changes a task.

use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use galley_contract::{Status, one_line};
use galley_process::{Job, ProcessScope, Sink};

use crate::{Activity, ActivityKind, Engine, Summary};

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Those that are on their way. The last engine to be dropped waits for them, so a short command loses none.
#[derive(Default)]
pub(crate) struct Notifications(Mutex<Vec<JoinHandle<()>>>);

impl Notifications {
    pub fn wait(&self) {
        let sending = std::mem::take(&mut *self.sending());
        sending.into_iter().for_each(|thread| drop(thread.join()));
    }

    fn sending(&self) -> MutexGuard<'_, Vec<JoinHandle<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Notifications {
    fn drop(&mut self) {
        self.wait();
    }
}

impl Engine {
    pub(crate) fn notify(&self, task: &Summary) {
        let Some(argv) = self
            .config
            .notify_command(task.status)
            .filter(|_| task.status != Status::Queued)
        else {
            return;
        };
        let (task, dir) = (task.clone(), self.root.run(&task.id));
        let (scope, observer) = (self.new_scope(), self.observer.clone());
        let send = move || {
            if let Err(trouble) = run(&argv, &task, dir.path(), &scope) {
                let text = format!("The notification command for {} {trouble}", task.id);
                observer(None, &Activity::new(ActivityKind::Warning, &text));
            }
        };
        let mut sending = self.notifications.sending();
        sending.retain(|thread| !thread.is_finished());
        sending.extend(std::thread::Builder::new().spawn(send));
    }
}

fn run(
    argv: &[String],
    task: &Summary,
    run_dir: &Path,
    scope: &ProcessScope,
) -> Result<(), String> {
    let (program, arguments) = argv.split_first().ok_or("is empty")?;
    let id = task.id.as_str();
    let summary = task.error.as_ref().map_or(task.goal.clone(), |error| {
        format!("{}: {}", error.kind, error.message)
    });
    let summary = one_line(&galley_review::redact(&summary), 500);
    let repo = task
        .repo
        .as_ref()
        .map(|repo| repo.to_string_lossy().into_owned())
        .unwrap_or_default();
    let message = serde_json::json!({
        "task_id": id,
        "status": task.status,
        "repo": repo,
        "summary": summary,
        "run_dir": run_dir.to_string_lossy(),
        "show_hint": format!("galley task show {id}"),
    });
    let mut command = Command::new(program);
    command.args(arguments).env("GALLEY_RUN_DIR", run_dir);
    command.envs([
        ("GALLEY_TASK_ID", id),
        ("GALLEY_TASK_STATUS", task.status.as_str()),
        ("GALLEY_REPO", &repo),
        ("GALLEY_SUMMARY", &summary),
    ]);
    let (message, log) = (message.to_string(), run_dir.join("notification.log"));
    let job = Job::new(command, scope)
        .stdin(message.as_bytes())
        .timeout(TIME_LIMIT);
    match job
        .stdout(Sink::Log(log.clone()))
        .stderr(Sink::Stdout)
        .contain()
        .run()
    {
        Ok(finished) if finished.success() => Ok(()),
        Ok(finished) => Err(format!("{}; see {}", finished.ending, log.display())),
        Err(error) => Err(format!("could not be run: {error}")),
    }
}
