//! One pull request for a branch, however often it is asked for.

use galley_contract::{CommitId, OrLog};

use crate::description::Description;
use crate::error::Result;
use crate::forge::{Forge, PullRequest, PullState};
use crate::sanitize::inline;
use crate::template;

/// The pull request that a branch should have.
#[derive(Debug, Clone, Copy)]
pub struct Proposal<'a> {
    /// Already pushed, with `head` at its tip.
    pub branch: &'a str,
    pub head: &'a CommitId,
    /// Like `title` and `draft`, it counts only when the pull request is opened.
    pub base: &'a str,
    pub title: &'a str,
    pub draft: bool,
    pub description: &'a Description,
}

/// Opens the branch's pull request, or adopts the open one and brings Galley's parts of its
/// description up to date. Its title, base and draft state and the rest of its text are people's.
///
/// One that was merged or closed at this very `head` is returned as it is: it is this work's own.
pub fn publish(forge: &dyn Forge, proposal: &Proposal) -> Result<PullRequest> {
    let limits = forge.limits();
    let title = [proposal.title, proposal.branch].map(|text| inline(text, limits.title));
    let title = title
        .into_iter()
        .find(|title| !title.is_empty())
        .unwrap_or_default();
    let description = proposal.description;
    let body = |old: &str| {
        template::fill(old, limits.description, |parts, room| {
            description.render(parts, room)
        })
    };
    let mut pull = match existing(forge, proposal)? {
        Some(pull) => pull,
        None => match forge.create(
            proposal.branch,
            proposal.base,
            &title,
            &body(&template::with_places(
                &description.template,
                limits.description,
            )),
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
    if pull.body != body {
        forge.describe(pull.number, &body)?;
        pull.body = body;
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
