use galley_engine::{Actor, EditsLeftOut, TaskRequest};

use super::Named;
use crate::context::{Context, Result, exit};
use crate::terminal::{self, table::paragraph};

/// Commit a stopped task's last submission on your own authority
///
/// This overrules reviewers and waives failing checks, and the task's record says so. Forbidden
/// paths, secrets and the limit on changes still hold, and your hooks still run. Edits that were
/// made since that submission are saved and named, but not committed; `task submit` takes them in.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
    /// Why, for the record
    #[arg(long, allow_hyphen_values = true)]
    reason: Option<String>,
    /// Do not ask before leaving edits out
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.engine()?;
        let task = self.task.find(&engine)?;
        let approve = |tree, may_leave_out| {
            let request = TaskRequest::Approve {
                reason: self.reason.clone(),
                tree,
                may_leave_out,
            };
            engine.handle(request.on(&task), Actor::Terminal)
        };
        if let Err(error) = approve(None, self.yes || !terminal::can_ask(context)) {
            let Some(edits) = error.find_source::<EditsLeftOut>() else {
                return Err(error);
            };
            let submission = engine.show(&task)?.tree;
            terminal::note(&paragraph(&edits.to_string(), 0));
            if !terminal::confirm("Approve without them?", false)? {
                terminal::note(&format!(
                    "Nothing was committed. {}.",
                    error.hints().join(". ")
                ));
                return exit(false);
            }
            approve(submission, true)?;
        }
        super::show_outcome(context, &engine, &task.id)
    }
}
