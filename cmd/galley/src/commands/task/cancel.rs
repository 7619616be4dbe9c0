use galley_contract::Status;
use galley_engine::{Actor, Summary, TaskRequest};

use super::selector::Selector;
use crate::context::{Context, Result};

/// Stop queued or running tasks
///
/// Their processes are ended and their work is saved, so a requeue goes on from there.
#[derive(Debug, clap::Args)]
#[command(group = Selector::required())]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let mut tasks = self.selector.choose(&engine, Summary::is_active)?;
        // The running ones go last, or the slot of each would start one of the others.
        tasks.sort_by_key(|task| task.status == Status::Running);
        self.selector.change_each(context, &engine, &tasks, |task| {
            let request = TaskRequest::Cancel.on(task);
            engine.handle(request, Actor::Terminal).map(drop)
        })
    }
}
