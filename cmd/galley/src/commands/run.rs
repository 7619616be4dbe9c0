use std::path::Path;
use std::sync::Arc;

use galley_contract::{Error, OrLog, Status, one_line};
use galley_engine::{ActivityKind, Engine, TaskSource, TaskView};

use crate::context::{Context, Result, exit};
use crate::signals::stop_on_signals;
use crate::terminal;
use crate::terminal::progress::Progress;

/// Run one task here and now, and watch it
///
/// Exits 0 if the task is accepted. Ctrl-C leaves it in the queue with its work, for a daemon to go
/// on with.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A task file, or a goal in quotes for the current repository
    #[arg(value_name = "FILE|GOAL")]
    task: String,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        if self.task.trim().is_empty() {
            let hint = "Say what to do, as in `galley run \"Add a --json flag\"`";
            return Err(Error::invalid("the goal is empty").hint(hint));
        }
        let engine = context.engine()?;
        // A mistyped file name must not be sent to a model as a goal.
        let is_one_word = !self.task.trim().contains(char::is_whitespace);
        let names_a_file = is_one_word
            && (galley_engine::is_task_file_name(&self.task) || self.task.contains('/'));
        let is_file = Path::new(&self.task).is_file();
        // Nor must a task's id.
        if is_one_word
            && !is_file
            && let Some(task) = engine
                .find(&self.task)
                .or_log("take the goal as a task's id")
            && task.id.as_str() == self.task
        {
            let verb = if task.status == Status::Draft {
                "queue"
            } else {
                "show"
            };
            let id = task.id;
            return Err(Error::invalid(format!("{id} is a task, and not a goal"))
                .hint(format!("Try `galley task {verb} {id}`")));
        }
        let draft = match names_a_file || is_file {
            true => TaskSource::read(Path::new(&self.task))?,
            false => engine.source_for_goal(&self.task, &std::env::current_dir()?)?,
        };
        super::task::validate::warn(&engine, &draft)?;
        // As text, the result says how it ended.
        let task = watch(engine, &draft, context.json)?;
        context.print(&task, || super::task::show::outcome(&task))?;
        exit(task.summary.accepted)
    }
}

/// Runs a task with its progress on stderr.
pub fn watch(engine: Engine, draft: &TaskSource, with_outcome: bool) -> Result<TaskView> {
    let progress = Arc::new(Progress::new(terminal::note));
    let shown = progress.clone();
    let engine = engine.observed(move |_, activity| {
        if activity.kind == ActivityKind::Outcome && !with_outcome {
            return shown.finish();
        }
        // The whole of a long reason follows, with the result.
        let mut activity = activity.clone();
        activity.text = one_line(&activity.text, 300);
        shown.show(&activity);
    });
    let ran = engine.run_now(draft, &stop_on_signals(true)?);
    progress.finish();
    if progress.has_shown_anything() {
        terminal::note("");
    }
    Ok(engine.show(&engine.find(ran?.as_str())?)?)
}
