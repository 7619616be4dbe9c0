use galley_engine::{Actor, Removal, Request, Response, Summary};

use super::selector::Selector;
use crate::context::{Context, Result, exit};
use crate::terminal::{self, table};

/// Delete tasks for good, so that their ids are free again
///
/// Each one's file, history, evidence, worktree and refs go. Its branch goes too, unless only that
/// holds the commit. `galley task archive` puts a task away and keeps all of its work.
#[derive(Debug, clap::Args)]
#[command(group = Selector::required())]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
    /// Also delete work that was never accepted or merged, and tasks that others depend on
    #[arg(short, long)]
    force: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let tasks = dependents_first(self.selector.choose(&engine, |_| true)?);
        let is_single = self.selector.only_name().is_some();
        let chosen = tasks.len();
        let mut removals = Vec::new();
        for task in tasks {
            let request = Request::Remove {
                task: Box::new(task),
                force: self.force,
            };
            match engine.handle(request, Actor::Terminal) {
                Ok(Response::Removed(removal)) => removals.push(removal),
                Ok(_) => {}
                Err(error) if is_single => return Err(error),
                Err(error) => terminal::report_error(context, &error),
            }
        }
        let text = || removals.iter().map(line).collect();
        match removals.as_slice() {
            [removal] if is_single => context.print(removal, text)?,
            _ => context.print(&removals, text)?,
        };
        exit(removals.len() == chosen)
    }
}

/// A task cannot be removed while another depends on it.
fn dependents_first(mut tasks: Vec<Summary>) -> Vec<Summary> {
    let mut ordered = Vec::new();
    while !tasks.is_empty() {
        let is_free = |task: &Summary| !tasks.iter().any(|it| it.depends_on.contains(&task.id));
        let next = tasks.iter().position(is_free).unwrap_or(0);
        ordered.push(tasks.remove(next));
    }
    ordered
}

fn line(removal: &Removal) -> String {
    let id = &removal.id;
    let text = match (
        &removal.branch,
        &removal.commit,
        &removal.branch_kept_because,
    ) {
        (Some(branch), _, Some(why)) => format!("Removed {id}. {branch} stays, as {why}."),
        (Some(branch), Some(tip), None) => {
            format!(
                "Removed {id}, with its branch {branch} (was {}).",
                tip.short()
            )
        }
        _ => format!("Removed {id}."),
    };
    table::paragraph(&text, 0)
}
