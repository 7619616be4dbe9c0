//! A person's rulings: on one finding, or on the whole submission.

use std::sync::Arc;

use galley_contract::{FindingId, Folder, TaskId};

use crate::history::{Approval, Event};
use crate::{Engine, Error, Result};

impl Engine {
    /// Only records; the task stays where it is.
    pub fn dismiss(&self, id: &TaskId, finding: FindingId, reason: &str) -> Result<()> {
        if reason.trim().is_empty() {
            return Err(Error::Refused(
                "a dismissal needs a reason, which later reviewers are shown".into(),
            ));
        }
        let mut task = self.claim(id)?;
        let by = self.person(&task);
        let trial = task.state.ledger.clone().dismiss(finding, reason, &by);
        trial.map_err(|why| {
            Error::Refused(format!("{why}\n`galley task show {id}` lists the findings"))
        })?;
        Ok(task.record(Event::Dismissed {
            finding,
            reason: reason.to_owned(),
            by,
        })?)
    }

    /// Commits the last submission over the heads of its checks and reviewers, but not of the path gates.
    pub fn approve(&self, id: &TaskId, reason: Option<String>) -> Result<()> {
        let mut task = self.claim(id)?;
        let refused =
            |why: &dyn std::fmt::Display| Error::Refused(format!("{id} cannot be approved: {why}"));
        let status = task.state.status();
        if !task.state.exists() || status.folder() != Folder::Failed || task.state.is_accepted() {
            return Err(refused(&format_args!(
                "only a task that stopped short of its commit can be. See `galley task show {id}`"
            )));
        }
        if task.state.submission_is_stale && !task.state.attempts.is_empty() {
            return Err(refused(&format_args!(
                "its last submission lacks commits that have been merged in since. Requeue it with `galley task requeue {id}`"
            )));
        }
        // The gates hold as the profiles have them now, not only as they were when the task ran.
        let (tree, overruled) = self.attend(&mut task, |run| {
            run.overrule()
                .and_then(|_| run.configure_for_approval())
                .map_err(|why| refused(&why))?;
            run.enter_partial_round().map_err(|why| refused(&why))?;
            let (_, accepted, overruled) = run.overrule().map_err(|why| refused(&why))?;
            Ok((accepted.tree().clone(), overruled))
        })?;
        let by = self.person(&task);
        task.record(Event::Approved(Approval {
            by,
            reason,
            tree,
            overruled,
        }))?;
        self.drive(&mut task, &Arc::default())?;
        task.state.failure.as_ref().map_or(Ok(()), |failure| {
            Err(Error::Refused(format!("{id} stopped: {}", failure.message)))
        })
    }
}
