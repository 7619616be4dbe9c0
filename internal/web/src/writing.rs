//! The form for a new task.
//!
//! It takes words and names only. No command and no path that Galley does not know already can
//! enter a task through the browser.

use std::path::{Path, PathBuf};

use galley_contract::TaskId;
use galley_engine::{Actor, Engine, Request, TaskOverrides, TaskSource};
use serde::Deserialize;

use crate::app::App;
use crate::problem::{Problem, Result};

/// What a person has filled in.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct TaskForm {
    goal: String,
    /// One on each line.
    criteria: String,
    repo: String,
    /// Empty for the agent that the profiles choose.
    executor: String,
    supervisor: String,
}

/// The repository in which the dashboard was started, then those of earlier tasks that still exist.
pub fn known_repos(app: &App, engine: &Engine) -> Result<Vec<PathBuf>> {
    let listing = app.listings.current(engine)?;
    let home = app.home_repo.as_deref();
    let is_other = |path: &&Path| Some(*path) != home && path.is_dir();
    let others = listing.repositories.paths().filter(is_other);
    Ok(home.into_iter().chain(others).map(Path::to_owned).collect())
}

impl TaskForm {
    pub fn has_goal(&self) -> bool {
        !self.goal.trim().is_empty()
    }

    /// The task file that the form stands for.
    pub fn source(&self, app: &App, engine: &Engine) -> Result<TaskSource> {
        if !self.has_goal() {
            return Err(Problem::refused("Say what should be done."));
        }
        let repos = known_repos(app, engine)?;
        let repo = repos.iter().find(|it| it.to_string_lossy() == self.repo);
        let repo = repo.ok_or_else(|| Problem::refused("Choose a repository from the list."))?;
        let agent = |name: &str| match name {
            "" => Ok(None),
            _ if engine.config().agent_names().contains(&name) => Ok(Some(name.to_owned())),
            _ => Err(Problem::refused("Choose an agent from the list.")),
        };
        let criteria = self.criteria.lines().map(without_bullet);
        let overrides = TaskOverrides {
            criteria: criteria.filter(|it| !it.is_empty()).collect(),
            executor: agent(&self.executor)?,
            supervisor: agent(&self.supervisor)?,
            ..TaskOverrides::default()
        };
        let goal = self.goal.trim().replace("\r\n", "\n");
        Ok(engine.source_for_goal(&goal, repo, &overrides)?)
    }

    pub fn queue(&self, app: &App) -> Result<TaskId> {
        let engine = app.writer()?;
        let request = Request::Queue {
            source: self.source(app, &engine)?,
            reason: None,
            take: false,
        };
        Ok(engine.handle(request, Actor::Dashboard)?.into_task()?)
    }
}

/// A line of a list that may have been pasted from Markdown.
fn without_bullet(line: &str) -> String {
    let line = line.trim();
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    let is_number = first
        .strip_suffix(['.', ')'])
        .is_some_and(|number| number.parse::<u8>().is_ok());
    let is_bullet = is_number || matches!(first, "-" | "*" | "+");
    let item = if is_bullet { rest.trim() } else { line };
    let unboxed = item.strip_prefix("[ ]").or(item.strip_prefix("[x]"));
    unboxed.unwrap_or(item).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::without_bullet;

    #[test]
    fn a_pasted_list_loses_its_marks_and_nothing_else() {
        for line in ["- It works", " 12. It works", "* [ ] It works", "It works"] {
            assert_eq!(without_bullet(line), "It works");
        }
        assert_eq!(without_bullet("-"), "");
        for line in ["-v works", "404. is shown", "1.5 s at most"] {
            assert_eq!(without_bullet(line), line);
        }
    }
}
