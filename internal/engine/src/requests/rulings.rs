//! A person's rulings: on one finding, or on the whole submission.

use std::sync::Arc;

use galley_contract::{
    ActivityKind, Error, ErrorKind, FindingId, OrLog, RepoPath, TreeId, some_of,
};
use galley_review::RulingError;
use galley_task::{Approval, Attempt, Event, LeftOut, Task};
use serde::Serialize;

use crate::claim::ClaimedTask;
use crate::driver::{self, outside_run};
use crate::services::Services;
use crate::{Result, steps};

/// The edits in a task's worktree that are no part of the submission which a person approves.
#[derive(Debug, Clone, Serialize)]
pub struct EditsLeftOut {
    pub paths: Vec<RepoPath>,
    /// The full name of the ref that holds them.
    pub saved_as: String,
}

impl EditsLeftOut {
    pub(crate) fn of(stored: &LeftOut) -> Self {
        Self {
            paths: stored.paths.clone(),
            saved_as: stored.saved_as.clone(),
        }
    }
}

impl std::fmt::Display for EditsLeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "The approval leaves out what was edited after the last submission: {}. Those edits \
             are saved as {}.",
            some_of(&self.paths, 20),
            self.saved_as
        )
    }
}

impl std::error::Error for EditsLeftOut {}

pub(super) fn dismiss(
    services: &Services,
    mut claimed: ClaimedTask,
    finding: FindingId,
    reason: String,
) -> Result {
    if reason.trim().is_empty() {
        return Err(Error::invalid(
            "a dismissal needs a reason, which later reviewers are shown",
        ));
    }
    let by = person(services, &claimed.task);
    let mut trial = claimed.task.review.ledger.clone();
    trial.dismiss(finding, &reason, &by).map_err(|refusal| {
        ruling_error(refusal).hint(format!(
            "`galley task show {}` lists the findings",
            claimed.id
        ))
    })?;
    claimed.record(Event::Dismissed {
        finding,
        reason,
        by,
    })
}

pub(crate) fn ruling_error(refusal: RulingError) -> Error {
    let kind = match refusal {
        RulingError::Unknown { .. } => ErrorKind::NotFound,
        RulingError::NotOpen { .. } => ErrorKind::Conflict,
        RulingError::NoReason(_) => ErrorKind::Invalid,
    };
    Error::from_source(kind, refusal)
}

pub(super) fn approve(
    services: &Services,
    mut claimed: ClaimedTask,
    reason: Option<String>,
    seen_tree: Option<TreeId>,
    may_leave_out: bool,
) -> Result {
    let id = claimed.id.clone();
    let submitted = claimed.task.last_submitted().and_then(Attempt::tree);
    if seen_tree.is_some_and(|seen| Some(&seen) != submitted) {
        return Err(Error::conflict(format!(
            "the submission of {id} has changed since you saw it"
        ))
        .hint("Look at it again"));
    }
    let (tree, overruled) = pass_gates(services, &mut claimed)
        .map_err(|error| error.context(format!("{id} cannot be approved")))?;
    let left_out = outside_run(services, &mut claimed, steps::left_out_by_approval)?;
    if let Some(edits) = left_out.as_ref().map(EditsLeftOut::of) {
        if !may_leave_out {
            return Err(
                Error::from_source(ErrorKind::NeedsUser, edits).hint(format!(
                    "To have them checked and reviewed, use `galley task submit {id}`"
                )),
            );
        }
        services
            .reporter
            .emit(Some(&id), ActivityKind::Warning, &edits.to_string());
    }
    let by = person(services, &claimed.task);
    claimed.read_inbox()?;
    claimed.record(Event::Approved(Approval {
        by,
        reason,
        tree,
        overruled,
        left_out,
    }))?;
    driver::drive(services, &mut claimed, &Arc::default())?;
    match claimed.task.failure() {
        Some(failure) => Err(Error::needs_user(format!(
            "{id} stopped: {}",
            failure.message
        ))),
        None => Ok(()),
    }
}

/// The tree that an approval would commit, and what it would overrule.
fn pass_gates(services: &Services, claimed: &mut ClaimedTask) -> Result<(TreeId, Vec<String>)> {
    // The path rules hold as the profiles have them now, not only as they were when the task ran.
    outside_run(services, claimed, steps::read_profiles_again)?;
    // What the others reported is overruled too, even if one reviewer never answered.
    outside_run(services, claimed, steps::close_partial_round)?;
    let (accepted, overruled) =
        steps::overrule(&claimed.task).map_err(|error| error.into_error())?;
    Ok((accepted.tree().clone(), overruled))
}

/// Who is acting, for the record.
fn person(services: &Services, task: &Task) -> String {
    let git_user = |repo| Ok::<_, Error>(services.repo_at(repo)?.user()?);
    let admitted = task.admitted.as_ref();
    let name = admitted.and_then(|admitted| git_user(&admitted.repo).or_log("ask git who acts")?);
    name.or_else(|| std::env::var("USER").ok())
        .unwrap_or_else(|| "a person".to_owned())
}
