use galley_contract::Status;
use galley_engine::{Actor, Summary, TaskRequest};

use super::selector::Selector;
use crate::context::{Context, Result};

/// Put tasks away
///
/// Their work is saved under refs/galley/ and their worktrees are removed. The branches and the
/// evidence stay.
#[derive(Debug, clap::Args)]
#[command(group = Selector::required())]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let applies = |task: &Summary| task.status != Status::Archived;
        let tasks = self.selector.choose(&engine, applies)?;
        self.selector.change_each(context, &engine, &tasks, |task| {
            let request = TaskRequest::Archive.on(task);
            engine.handle(request, Actor::Terminal).map(drop)
        })
    }
}
