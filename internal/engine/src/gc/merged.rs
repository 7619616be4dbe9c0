//! Removing the branch, refs and evidence of a task that was merged long ago.
//!
//! Its history and its file stay, so it is still listed and others can still depend on it.

use std::path::PathBuf;

use galley_contract::Error;
use galley_store::RunDir;
use galley_task::Event;

use super::remains::Remains;
use super::{Reclaimed, size_on_disk};
use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Result, Summary};

/// What in a task's folder is history, work or state, and not evidence.
const KEPT: [&str; 6] = [
    "events.jsonl",
    "summary.json",
    "activity.jsonl",
    "claim",
    "inbox",
    "rescued",
];

/// Fails, with the reason, if removing a merged task's branch and refs could lose something.
pub(super) fn check(services: &Services, claimed: &ClaimedTask, tasks: &[Summary]) -> Result {
    let Some(remains) = Remains::of(services, claimed)? else {
        return Err(Error::not_found("its repository is gone"));
    };
    if let Some(reason) = remains.other_use_of_branch(services, tasks) {
        return Err(Error::conflict(reason));
    }
    if !remains.is_held_elsewhere()? {
        return Err(Error::conflict("no other branch has its commit any more"));
    }
    if remains.has_edits()? {
        return Err(Error::conflict("its worktree was edited after the commit"));
    }
    Ok(())
}

/// Removes them, unless there is an `obstacle`.
pub(super) fn prune(
    services: &Services,
    claimed: &mut ClaimedTask,
    obstacle: Option<String>,
    dry_run: bool,
) -> Reclaimed {
    let what = format!("the branch, refs and evidence of {}", claimed.id);
    let evidence = evidence(&claimed.dir);
    let bytes = evidence.iter().flatten().map(|it| size_on_disk(it)).sum();
    let mut kept_because = obstacle;
    if kept_because.is_none() && !dry_run {
        let removed = evidence.and_then(|evidence| remove(services, claimed, &evidence));
        kept_because = removed.err().map(|error| error.to_string());
    }
    Reclaimed {
        path: claimed.dir.path().to_owned(),
        what,
        task: Some(claimed.id.clone()),
        bytes,
        kept_because,
    }
}

/// The event comes last, so that the next `gc` finishes what a crash interrupted.
fn remove(services: &Services, claimed: &mut ClaimedTask, evidence: &[PathBuf]) -> Result {
    if let Some(remains) = Remains::of(services, claimed)? {
        remains.delete_branch()?;
        remains.delete_refs()?;
    }
    for path in evidence {
        galley_vcs::remove_all(path)?;
    }
    claimed.record(Event::Pruned)
}

fn evidence(dir: &RunDir) -> Result<Vec<PathBuf>> {
    let mut names = galley_store::names_in(dir.path())?;
    names.retain(|name| !KEPT.contains(&name.as_str()));
    Ok(names.iter().map(|name| dir.path().join(name)).collect())
}
