//! One pull request for a branch, however often it is asked for.

use galley_contract::{CommitId, OrLog};

use crate::description::Description;
use crate::error::Result;
use crate::forge::{Forge, PullRequest, PullState};
use crate::sanitize::{inline, length};

const BEGIN: &str = "<!-- galley:description -->";
const END: &str = "<!-- galley:end -->";

/// The pull request that a branch should have.
#[derive(Debug, Clone, Copy)]
pub struct Proposal<'a> {
    /// Already pushed, with `head` at its tip.
    pub branch: &'a str,
    pub head: &'a CommitId,
    pub base: &'a str,
    pub title: &'a str,
    /// Counts only when the pull request is opened.
    pub draft: bool,
    pub description: &'a Description,
}

/// Opens the branch's pull request, or adopts the open one and brings its title, description and
/// base up to date. What people wrote above or below Galley's description stays.
///
/// One that was merged or closed at this very `head` is returned as it is: it is this work's own.
pub fn publish(forge: &dyn Forge, proposal: &Proposal) -> Result<PullRequest> {
    let limits = forge.limits();
    let title = [proposal.title, proposal.branch].map(|text| inline(text, limits.title));
    let title = title
        .into_iter()
        .find(|title| !title.is_empty())
        .unwrap_or_default();
    let body = |old: &str| merge_body(old, proposal.description, limits.description);
    let mut pull = match existing(forge, proposal)? {
        Some(pull) => pull,
        None => match forge.create(
            proposal.branch,
            proposal.base,
            &title,
            &body(""),
            proposal.draft,
        ) {
            Ok(number) => return forge.pull_request(number),
            // The answer may have been lost, or someone else may have been quicker.
            Err(error) => {
                let found = existing(forge, proposal).or_log("look for the pull request");
                found.flatten().ok_or(error)?
            }
        },
    };
    if pull.state != PullState::Open {
        return Ok(pull);
    }
    let body = body(&pull.body);
    if pull.title != title || pull.body != body {
        forge.describe(pull.number, &title, &body)?;
        pull.title = title;
        pull.body = body;
    }
    if pull.base_branch != proposal.base {
        forge.retarget(pull.number, proposal.base)?;
        return forge.pull_request(pull.number);
    }
    Ok(pull)
}

/// The branch's open pull request, or else one that ended at this head.
fn existing(forge: &dyn Forge, proposal: &Proposal) -> Result<Option<PullRequest>> {
    let mut ended = None;
    for number in forge.find(proposal.branch)? {
        let pull = forge.pull_request(number)?;
        if pull.branch != proposal.branch {
            continue;
        }
        if pull.state == PullState::Open {
            return Ok(Some(pull));
        }
        if ended.is_none() && pull.head == *proposal.head {
            ended = Some(pull);
        }
    }
    Ok(ended)
}

/// `old` with Galley's part replaced or added. People's text is never cut to make room.
fn merge_body(old: &str, description: &Description, limit: usize) -> String {
    let (before, after) = match old.split_once(BEGIN) {
        Some((before, rest)) => (
            before.to_owned(),
            rest.split_once(END).map_or("", |(_, after)| after),
        ),
        None if old.trim().is_empty() => (String::new(), ""),
        None => (format!("{old}\n\n"), ""),
    };
    let around = |own: &str| format!("{before}{BEGIN}\n{own}\n\n{END}{after}");
    match limit.checked_sub(length(&around(""))) {
        Some(room) => around(&description.render(room)),
        None => old.to_owned(),
    }
}
