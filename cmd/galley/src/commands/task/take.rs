use galley_contract::printable;
use galley_engine::{Actor, TaskRequest};

use super::{Named, show};
use crate::context::{Context, Result, exit};
use crate::{signals, terminal};

/// Stop a task's agent, and work in its worktree yourself
///
/// The worktree's path is printed, so `cd "$(galley task take ID)"` takes you there. The task is
/// held until you submit your work, or requeue it for the executor.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
    /// Open the executor's own conversation there, in its own interface
    #[arg(long)]
    resume: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.engine()?;
        let task = self.task.find(&engine)?;
        engine.handle(TaskRequest::Take.on(&task), Actor::Terminal)?;
        let task = engine.show(&task)?;
        if !context.json {
            terminal::note(&show::outcome(&task));
        }
        let worktree = task.summary.worktree.clone().unwrap_or_default();
        let printed = context.print(&task, || printable(&worktree.to_string_lossy()))?;
        if !self.resume {
            return Ok(printed);
        }
        let conversation = engine.conversation(&task.summary.id)?;
        signals::leave_to_child()?;
        let status = conversation.run()?;
        if !context.json {
            terminal::note(&show::outcome(&engine.show(&task.summary)?));
        }
        exit(status.success())
    }
}
