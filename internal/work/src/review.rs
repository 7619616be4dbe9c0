//! Putting a tree before its reviewers.

use galley_agent::AgentSandbox;
use galley_contract::{Agent, Error, RepoPath, TreeId, Usage};
use galley_vcs::{Tool, Worktree};
use serde::{Deserialize, Serialize};

use crate::agent::{Earlier, call_agent, recall};
use crate::local::{JobSite, expect_tree};
use crate::reviewer_programs::trusted_agents;
use crate::service_files::ServiceFiles;
use crate::services::{Services, logs_beside_agents};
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
    let (agents, base_files) = trusted_agents(site, checkout.repo(), job)?;
    let logs = logs_beside_agents(site, &job.evidence);
    let mut waiting = Vec::new();
    for (call, agent) in job.calls.iter().zip(&agents) {
        let readable = base_files.as_ref().map(|files| files.path().to_owned());
        let sandbox = site.agent_sandbox(call, agent, readable)?;
        match recall(site, call, agent, sandbox.as_ref(), &logs)? {
            Earlier::Finished(run) => site.io.reviewer_finished(call, *run)?,
            Earlier::Unfinished(uncounted) => waiting.push(Reviewer {
                call,
                agent,
                sandbox,
                uncounted,
            }),
        }
    }
    // A sandbox has a loopback of its own, and so needs services of its own. Two sets of them
    // would clash over their files.
    if !waiting
        .iter()
        .any(|it| it.sandbox.is_some() && it.call.needs_services())
    {
        return Ok(Outcome::Reviewed {
            undone: ask(site, checkout, waiting, &logs)?,
        });
    }
    let mut undone = Vec::new();
    for reviewer in waiting {
        let site = site.beside_agent(reviewer.sandbox.as_ref());
        let logs = logs.join(&reviewer.call.name);
        undone.extend(ask(&site, checkout, vec![reviewer], &logs)?);
    }
    undone.sort();
    undone.dedup();
    Ok(Outcome::Reviewed { undone })
}

/// Asks `reviewers` beside one set of services, and gives the paths in which edits were undone.
fn ask(
    site: &JobSite,
    checkout: &mut Worktree,
    reviewers: Vec<Reviewer>,
    logs: &EvidenceName,
) -> Result<Vec<RepoPath>> {
    let services = match reviewers.iter().find(|it| it.call.needs_services()) {
        Some(first) => Some(Services::require(site, checkout, &first.call.shell, logs)?),
        None => None,
    };
    checkout.admit(Tool::Reviewer)?;
    let asked = ask_side_by_side(site, reviewers);
    let mut undone = checkout.tidy()?;
    if let Some(services) = services {
        services.stop(checkout)?;
        let service_files = ServiceFiles::load(site)?;
        undone.retain(|path| !service_files.covers(path));
    }
    asked?;
    Ok(undone)
}

/// A reviewer who has yet to answer.
struct Reviewer<'a> {
    call: &'a AgentCall,
    /// The call's agent, with any paths made local.
    agent: &'a Agent,
    sandbox: Option<AgentSandbox>,
    /// What it used in a start that a crash cut short.
    uncounted: Usage,
}

/// Waits for all of them, and then gives the first error.
fn ask_side_by_side(site: &JobSite, reviewers: Vec<Reviewer>) -> Result {
    let span = tracing::Span::current();
    let endings: Vec<Result> = std::thread::scope(|threads| {
        let mut running = Vec::new();
        for reviewer in reviewers {
            let ask = move || {
                let mut run = call_agent(
                    site,
                    reviewer.call,
                    reviewer.agent,
                    reviewer.sandbox.as_ref(),
                )?;
                run.usage += reviewer.uncounted;
                site.io.reviewer_finished(reviewer.call, run)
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
    endings.into_iter().collect()
}
