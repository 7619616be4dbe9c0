use std::path::PathBuf;

use galley_contract::Status;
use galley_engine::{Actor, Request, TaskSource};

use crate::context::{Context, Result};

/// Check a task file and put a copy of it in the queue
///
/// Its relative paths are resolved, its inputs copied and its base fixed at this moment.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A task file, or the id of a draft
    file: PathBuf,
    /// Why, for the task's history
    #[arg(long, allow_hyphen_values = true)]
    reason: Option<String>,
    /// Take the file itself, not a copy
    #[arg(long = "move")]
    take: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.engine()?;
        let named = super::named_by(&engine, &self.file);
        let own_draft = named
            .filter(|task| task.status == Status::Draft)
            .map(|task| engine.file_of(&task));
        let source = TaskSource::read(own_draft.as_ref().unwrap_or(&self.file))?;
        super::validate::warn(&engine, &source)?;
        let request = Request::Queue {
            source,
            reason: self.reason,
            take: self.take || own_draft.is_some(),
        };
        let id = engine.handle(request, Actor::Terminal)?.into_task()?;
        super::show_outcome(context, &engine, &id)
    }
}
