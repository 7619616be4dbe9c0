use std::path::Path;
use std::sync::Arc;

use galley_contract::{Error, OrLog, Status, one_line};
use galley_engine::{ActivityKind, Engine, TaskSource, TaskView};

use super::task::add::TaskFlags;
use super::task::validate::show_warnings;
use crate::context::{Context, Result, exit};
use crate::signals::stop_on_signals;
use crate::terminal;
use crate::terminal::progress::Progress;

const PROSE_EXTENSIONS: [&str; 8] = ["md", "markdown", "mdx", "txt", "text", "rst", "adoc", "org"];

/// Run one task here and now, and watch it
///
/// Exits 0 if the task is accepted. Ctrl-C leaves it in the queue with its work, for a daemon to go
/// on with.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A task file, or a goal in quotes for the current repository
    #[arg(value_name = "FILE|GOAL")]
    task: String,
    #[command(flatten)]
    flags: TaskFlags,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        if self.task.trim().is_empty() {
            let hint = "Say what to do, as in `galley run \"Add a --json flag\"`";
            return Err(Error::invalid("the goal is empty").hint(hint));
        }
        let engine = context.engine()?;
        let draft = self.source(&engine)?;
        // As text, the result says how it ended.
        let task = watch(engine, &draft, context.json)?;
        context.print(&task, || super::task::show::outcome(&task))?;
        exit(task.summary.accepted)
    }

    /// Reads the argument as a task file or as a goal. What is neither must not reach a model.
    fn source(&self, engine: &Engine) -> Result<TaskSource> {
        let argument = self.task.trim();
        let path = Path::new(&self.task);
        let shown = one_line(argument, 200);
        let overrides = self.flags.overrides(engine)?;
        if path.exists() && !path.is_dir() {
            if has_extension(path, &PROSE_EXTENSIONS) {
                let file = shlex::try_quote(argument).unwrap_or_default();
                return Err(
                    Error::invalid(format!("{shown} is text, and not a task file"))
                        .hint(format!(
                            "To make its text the goal, run `galley run -- \"$(cat {file})\"`"
                        ))
                        .hint(
                            "Or write a task file with `galley task new`, and list it in `files`",
                        ),
                );
            }
            return TaskSource::read(path)?.with(&overrides);
        }
        if !argument.contains(char::is_whitespace) {
            refuse_a_task_id(engine, argument)?;
        }
        let as_a_goal = "For a goal, say what to do in a sentence, in quotes";
        if path.is_dir() {
            let error = Error::invalid(format!("{shown} is a folder, and not a task file"));
            return Err(error.hint("Name a task file in it").hint(as_a_goal));
        }
        if !looks_like_a_path(argument) {
            return engine.source_for_goal(&self.task, &std::env::current_dir()?, &overrides);
        }
        if galley_engine::is_task_file_name(argument) {
            // This fails in the form of any other fault in a task file.
            return TaskSource::read(path);
        }
        let error = Error::not_found(format!("there is no file called {shown}"));
        Err(error
            .hint("Check its name, and the folder that you are in")
            .hint(as_a_goal))
    }
}

/// Fails if what was given as a goal is the id of a task.
pub fn refuse_a_task_id(engine: &Engine, word: &str) -> Result<()> {
    let found = engine.find(word).or_log("take the goal as a task's id");
    let Some(task) = found.filter(|task| task.id.as_str() == word) else {
        return Ok(());
    };
    let verb = if task.status == Status::Draft {
        "queue"
    } else {
        "show"
    };
    Err(Error::invalid(format!("{word} is a task, and not a goal"))
        .hint(format!("Try `galley task {verb} {word}`")))
}

/// Whether `argument` is a file's name or path, as opposed to a goal that may mention one.
pub fn looks_like_a_path(argument: &str) -> bool {
    let path = Path::new(argument);
    let Some((first_word, _)) = argument.split_once(char::is_whitespace) else {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        return argument.contains(['/', '\\'])
            || argument.starts_with(['.', '~'])
            || extension.starts_with(char::is_alphabetic);
    };
    // With spaces, it has to start as a folder does and end as a document does.
    let is_in_a_folder = ["./", "../", "~/"]
        .iter()
        .any(|start| argument.starts_with(start))
        || path.parent().is_some_and(Path::is_dir);
    let is_document =
        has_extension(path, &PROSE_EXTENSIONS) || has_extension(path, &["yaml", "yml", "json"]);
    is_in_a_folder && is_document && Path::new(first_word).extension().is_none()
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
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
    let ran = engine.run_now(draft, &stop_on_signals(true)?, show_warnings);
    progress.finish();
    if progress.has_shown_anything() {
        terminal::note("");
    }
    engine.show(&engine.find(ran?.as_str())?)
}

#[cfg(test)]
mod tests {
    use super::looks_like_a_path;

    #[test]
    fn a_goal_may_mention_a_file_but_not_be_one() {
        for path in [
            "TODO.md",
            "a.py",
            "docs/plan",
            ".todo",
            "./my plan.md",
            "src/my plan.txt",
        ] {
            assert!(looks_like_a_path(path), "{path}");
        }
        for goal in [
            "Refactor",
            "Tidy.",
            "v1.2",
            "Update README.md",
            "src/a.rs must match b.md",
            "Fix docs/a.md",
        ] {
            assert!(!looks_like_a_path(goal), "{goal}");
        }
    }
}
