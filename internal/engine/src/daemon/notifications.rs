//! Telling the user's own command that a task has ended. It never delays or changes a task.

use std::process::Command;
use std::thread::JoinHandle;
use std::time::Duration;

use galley_contract::one_line;
use galley_process::{Job, Sink};

use crate::{Engine, Summary};

const TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Notifications(Vec<JoinHandle<()>>);

impl Notifications {
    pub fn send(&mut self, engine: &Engine, task: &Summary) {
        self.0.retain(|sending| !sending.is_finished());
        if let Some(argv) = engine.config.notify_command(task.status) {
            let (engine, task) = (engine.clone(), task.clone());
            self.0.extend(std::thread::Builder::new().spawn(move || run(&engine, &task, &argv)));
        }
    }

    pub fn wait(self) {
        self.0.into_iter().for_each(|sending| drop(sending.join()));
    }
}

fn run(engine: &Engine, task: &Summary, argv: &[String]) {
    let Some((program, arguments)) = argv.split_first() else { return };
    let (id, run_dir) = (task.id.as_str(), engine.root.run(&task.id).path().to_owned());
    let summary = task.error.as_ref().map_or(task.goal.clone(), |error| format!("{}: {}", error.kind, error.message));
    let summary = one_line(&galley_review::redact(&summary), 500);
    let repo = task.repo.as_ref().map(|repo| repo.to_string_lossy().into_owned()).unwrap_or_default();
    let message = serde_json::json!({
        "task_id": id,
        "status": task.status,
        "repo": repo,
        "summary": summary,
        "run_dir": run_dir.to_string_lossy(),
        "show_hint": format!("galley task show {id}"),
    });
    let mut command = Command::new(program);
    command.args(arguments).env("GALLEY_RUN_DIR", &run_dir);
    command.envs([
        ("GALLEY_TASK_ID", id),
        ("GALLEY_TASK_STATUS", task.status.as_str()),
        ("GALLEY_REPO", &repo),
        ("GALLEY_SUMMARY", &summary),
    ]);
    let (message, custody, log) = (message.to_string(), engine.new_custody(), run_dir.join("notification.log"));
    let job = Job::new(command, &custody).stdin(message.as_bytes()).timeout(TIME_LIMIT);
    let trouble = match job.stdout(Sink::Log(log.clone())).stderr(Sink::Stdout).contain().run() {
        Ok(finished) if finished.success() => return,
        Ok(finished) => format!("{}; see {}", finished.ending, log.display()),
        Err(error) => format!("could not be run: {error}"),
    };
    engine.announce_trouble(&format!("The notification command for {id} {trouble}"));
}
