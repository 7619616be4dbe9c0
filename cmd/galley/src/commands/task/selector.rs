//! The arguments that choose several tasks, and doing one thing to each of them.

use clap::ArgGroup;
use galley_config::parse_tag;
use galley_contract::{Error, TaskId};
use galley_engine::{Engine, Summary, TaskFilter, parse_past_time};
use jiff::Timestamp;

use super::show;
use crate::context::{Context, Result, exit};
use crate::terminal;

#[derive(Debug, clap::Args)]
pub struct Selector {
    /// Each a task's id, the start of one, or its file
    #[arg(value_name = "ID")]
    names: Vec<String>,
    /// Only those with this tag; repeat it, or use commas, for those with any of several
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',', value_parser = parse_tag)]
    tags: Vec<String>,
    /// Only those that last changed since then, such as 8h, yesterday, 18:00 or 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = parse_past_time)]
    since: Option<Timestamp>,
}

impl Selector {
    /// The group for a command that must be told which tasks it is about.
    pub fn required() -> ArgGroup {
        ArgGroup::new("tasks")
            .args(["names", "tags", "since"])
            .required(true)
            .multiple(true)
    }

    /// The name, if one task was named and nothing else was given.
    pub fn only_name(&self) -> Option<&str> {
        match (self.names.as_slice(), self.tags.as_slice(), self.since) {
            ([name], [], None) => Some(name),
            _ => None,
        }
    }

    /// Whether the tasks were named one by one.
    pub fn has_names(&self) -> bool {
        !self.names.is_empty()
    }

    pub fn filter(&self) -> TaskFilter {
        TaskFilter {
            names: self.names.clone(),
            tags: self.tags.clone(),
            since: self.since,
        }
    }

    /// The tasks for a command to act on. Matching none is an error, as a mistyped id is.
    ///
    /// A task that a tag or a time chose is passed over unless the command `applies` to it. One that
    /// was named stays, so that the user is told why it cannot be done.
    pub fn choose(
        &self,
        engine: &Engine,
        applies: impl Fn(&Summary) -> bool,
    ) -> Result<Vec<Summary>> {
        if let Some(name) = self.only_name() {
            return Ok(vec![engine.find(name)?]);
        }
        let mut tasks = engine.select(&self.filter())?;
        if tasks.is_empty() {
            return Err(Error::not_found("no task matches")
                .hint("`galley task list` shows them all, with their tags"));
        }
        tasks.retain(|task| self.has_names() || applies(task));
        Ok(tasks)
    }

    /// Does `change` to each task, and shows where they stand. If it fails for one of several, that
    /// is reported, the rest go on, and the exit code is 1.
    pub fn change_each(
        &self,
        context: &Context,
        engine: &Engine,
        tasks: &[Summary],
        change: impl Fn(&Summary) -> Result<()>,
    ) -> Result {
        if let (Some(_), [task]) = (self.only_name(), tasks) {
            change(task)?;
            return super::show_outcome(context, engine, &task.id);
        }
        if tasks.is_empty() && !context.json {
            terminal::print("None of the tasks that match needs that.")?;
        }
        let mut changed = Vec::new();
        for task in tasks {
            match change(task) {
                Ok(()) => changed.push(task.id.clone()),
                Err(error) => terminal::report_error(context, &error),
            }
        }
        show_all(context, engine, &changed)?;
        exit(changed.len() == tasks.len())
    }
}

/// Shows where several tasks stand: as a list, or in JSON as an array of all that is known of each.
pub fn show_all(context: &Context, engine: &Engine, ids: &[TaskId]) -> Result {
    let mut tasks = engine.list()?;
    tasks.retain(|task| ids.contains(&task.id));
    tasks.sort_by_cached_key(|task| ids.iter().position(|id| *id == task.id));
    if context.json {
        let shown = tasks.iter().map(|task| engine.show(task));
        return context.print(&shown.collect::<Result<Vec<_>>>()?, String::new);
    }
    match tasks.as_slice() {
        [] => {}
        [task] => terminal::print(&show::outcome(&engine.show(task)?))?,
        tasks => terminal::print(&super::list::rows(tasks))?,
    }
    exit(true)
}
