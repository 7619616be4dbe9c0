use std::path::{Path, PathBuf};

use galley_config::parse_tag;
use galley_contract::{Error, TaskId, one_line};
use galley_engine::{Engine, TaskOverrides};

use crate::commands::run::{looks_like_a_path, refuse_a_task_id};
use crate::context::{Context, Result};

/// Queue a task that is only a goal, with no file to write
#[derive(Debug, clap::Args)]
pub struct Args {
    /// What should be done, in quotes
    #[arg(required_unless_present = "issue")]
    goal: Option<String>,
    /// Take the goal from this issue on the repository's forge
    #[arg(long, value_name = "NUMBER", conflicts_with = "goal", value_parser = issue_number)]
    issue: Option<u64>,
    #[command(flatten)]
    flags: TaskFlags,
    /// The repository, or a folder in it
    #[arg(long, default_value = ".", value_name = "DIR")]
    cwd: PathBuf,
}

#[derive(Debug, clap::Args)]
pub struct TaskFlags {
    /// The task's id, and so its branch [default: from the goal]
    #[arg(long)]
    id: Option<TaskId>,
    /// A shell command that must pass before the work is accepted; may be repeated
    #[arg(long = "check", value_name = "COMMAND", value_parser = filled)]
    checks: Vec<String>,
    /// The agent that does the work, such as claude, codex or a name from daemon.yaml
    #[arg(long, value_name = "CLI", value_parser = filled)]
    executor: Option<String>,
    /// The agent that rules on the work, or `checks` for the checks alone
    #[arg(long, value_name = "CLI", value_parser = filled)]
    supervisor: Option<String>,
    /// A task that must be accepted first, and whose work this one starts from; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    after: Vec<String>,
    /// A tag for the task; may be repeated, or a list with commas
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',', value_parser = parse_tag)]
    tags: Vec<String>,
}

/// Refuses an empty value, which a task file would read as "not set".
pub fn filled(text: &str) -> std::result::Result<String, &'static str> {
    match text.trim() {
        "" => Err("it is empty"),
        text => Ok(text.to_owned()),
    }
}

/// No forge numbers its issues past 31 bits.
fn issue_number(text: &str) -> std::result::Result<u64, &'static str> {
    match text.trim().trim_start_matches('#').parse::<i32>() {
        Ok(number @ 1..) => Ok(number.unsigned_abs().into()),
        _ => Err("give the issue's number, such as 12"),
    }
}

impl TaskFlags {
    pub fn overrides(&self, engine: &Engine) -> Result<TaskOverrides> {
        let find = |name: &String| match engine.find(name) {
            Ok(task) => Ok(task.id),
            Err(error) => Err(error.context("--after")),
        };
        Ok(TaskOverrides {
            id: self.id.clone(),
            criteria: Vec::new(),
            checks: self.checks.clone(),
            executor: self.executor.clone(),
            supervisor: self.supervisor.clone(),
            depends_on: self.after.iter().map(find).collect::<Result<_>>()?,
            tags: self.tags.clone(),
        })
    }
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        if let Some(number) = self.issue {
            return self.add_issue(context, number);
        }
        let goal = self.goal.as_deref().unwrap_or_default().trim();
        if goal.is_empty() {
            let hint = "Say what to do, as in `galley task add \"Add a --json flag\"`";
            return Err(Error::invalid("the goal is empty").hint(hint));
        }
        if goal == "-" || looks_like_a_path(goal) || Path::new(goal).is_file() {
            let message = format!("{} looks like a file, and not a goal", one_line(goal, 200));
            return Err(Error::invalid(message)
                .hint("Queue task files with `galley task queue`")
                .hint("For a goal, say what to do in a sentence, in quotes"));
        }
        let engine = context.engine()?;
        if self.flags.id.is_none() {
            refuse_a_task_id(&engine, goal)?;
        }
        let overrides = self.flags.overrides(&engine)?;
        // Two commands at once must not make the same id of their goals.
        let _lock = engine.lock("drafts")?;
        let source = engine.source_for_goal(goal, &std::path::absolute(&self.cwd)?, &overrides)?;
        super::queue::queue_one(context, &engine, source, None, false)
    }

    fn add_issue(&self, context: &Context, number: u64) -> Result {
        let engine = context.engine()?;
        let overrides = self.flags.overrides(&engine)?;
        let _lock = engine.lock("drafts")?;
        let source =
            engine.source_for_issue(number, &std::path::absolute(&self.cwd)?, &overrides)?;
        super::queue::queue_one(context, &engine, source, None, false)
    }
}
