use galley_contract::{FindingId, printable};

use super::Named;
use crate::context::{Context, Result};
use galley_engine::{Actor, TaskRequest};

/// Rule that a finding is not a real problem
///
/// This only records the ruling. Requeue or approve the task to go on.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
    /// Its id, such as F2
    finding: FindingId,
    /// Why. Reviewers are shown it, so that they do not raise the finding again
    #[arg(long, allow_hyphen_values = true)]
    reason: String,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let summary = self.task.find(&engine)?;
        let request = TaskRequest::Dismiss {
            finding: self.finding,
            reason: self.reason,
        };
        engine.handle(request.on(&summary), Actor::Terminal)?;
        let task = engine.show(&summary)?;
        context.print(&task, || {
            let rule = task
                .findings
                .iter()
                .find(|finding| finding.id == self.finding)
                .and_then(|it| it.suggested_rule.as_ref());
            let rule = rule.map(|rule| {
                format!(
                    "To keep it from coming back, add this to .galley/review.md:\n  {}\n",
                    printable(rule)
                )
            });
            let id = &summary.id;
            format!(
                "Dismissed {}.\n{}Go on with `galley task requeue {id}`, or `galley task approve \
                 {id}`.",
                self.finding,
                rule.unwrap_or_default()
            )
        })
    }
}
