//! Putting a tree before its reviewers.

use galley_contract::{Error, TreeId};
use galley_vcs::{Tool, Worktree};
use serde::{Deserialize, Serialize};

use crate::agent::call_agent;
use crate::local::{JobSite, expect_tree};
use crate::reviewer_programs::trusted_agents;
use crate::{AgentCall, EvidenceName, Outcome, Result};

/// One call to each of some reviewers, about one tree.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReviewJob {
    pub tree: TreeId,
    /// The tree that reviewers' own programs come from, which the change has had no hand in.
    pub trusted_tree: TreeId,
    pub calls: Vec<AgentCall>,
    /// The folder for what the reviewers share.
    pub evidence: EvidenceName,
}

impl ReviewJob {
    /// Where the job writes the whole patch, under its `evidence`.
    ///
    /// The patch has a folder of its own, since a reviewer may read all of that folder.
    pub fn patch_in(evidence: &EvidenceName) -> EvidenceName {
        evidence.join("patch/diff.patch")
    }
}

pub(crate) fn run(site: &JobSite, checkout: &mut Worktree, job: &ReviewJob) -> Result<Outcome> {
    expect_tree(checkout, &job.tree)?;
    checkout
        .patch()?
        .save_as(&site.evidence.join(ReviewJob::patch_in(&job.evidence)))?;
    let (agents, _base_files) = trusted_agents(site, checkout.repo(), job)?;
    checkout.admit(Tool::Reviewer)?;
    let span = tracing::Span::current();
    let endings: Vec<Result> = std::thread::scope(|threads| {
        let mut running = Vec::new();
        for (call, agent) in job.calls.iter().zip(&agents) {
            let ask = || {
                site.io
                    .reviewer_finished(call, call_agent(site, call, agent)?)
            };
            let span = &span;
            running.push(
                std::thread::Builder::new().spawn_scoped(threads, move || span.in_scope(ask)),
            );
        }
        let join = |thread: std::io::Result<std::thread::ScopedJoinHandle<Result>>| {
            let ending =
                thread.map_err(|error| Error::from(error).context("starting a reviewer"))?;
            ending
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        running.into_iter().map(join).collect()
    });
    let undone = checkout.tidy()?;
    endings.into_iter().collect::<Result>()?;
    Ok(Outcome::Reviewed { undone })
}
