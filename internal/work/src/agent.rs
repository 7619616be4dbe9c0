//! Calling an agent, in any role.

use std::path::PathBuf;
use std::time::Duration;

use galley_agent::{Invocation, Run, SelectionRequest, SetupRequest, SkeletonRequest};
use galley_contract::{
    ActivityKind, Agent, ExecutorAnswer, ExecutorRequest, PathRules, Permission, RepoPath,
    ReviewRequest, Role, SUPERVISOR, Selection, Session, SetupPlan, SkeletonAnswer, Verdict,
};
use galley_vcs::{Tool, Worktree};
use serde::{Deserialize, Serialize};

use crate::local::JobSite;
use crate::{EvidenceName, Outcome, Result, ShellSettings};

/// One question for one agent, and the limits within which it answers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentCall {
    /// The name under which its runs and its conversation are recorded.
    pub name: String,
    pub agent: Agent,
    pub question: Question,
    /// Where it starts in the checkout, unless that is the top.
    pub folder: Option<RepoPath>,
    /// The folder for its prompt, logs and answer.
    pub evidence: EvidenceName,
    pub permission: Permission,
    pub network: bool,
    pub timeout_ms: u64,
    pub forbidden: PathRules,
    /// The conversation to go on with. Only the worker that began it can.
    pub resume: Option<Session>,
    /// The variables of its commands, and the services that run beside it.
    pub shell: ShellSettings,
}

/// What an agent is asked.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Attempt(Box<ExecutorRequest>),
    FindSetup(SetupRequest),
    WriteSkeletons(SkeletonRequest),
    /// The paths in the request are relative to the folder of evidence.
    Review(Box<ReviewRequest>),
    PickReviewers(SelectionRequest),
}

/// The answer to the [`Question`] of the same name.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Attempt(ExecutorAnswer),
    FindSetup(SetupPlan),
    WriteSkeletons(SkeletonAnswer),
    Review(Verdict),
    PickReviewers(Selection),
}

impl Question {
    pub fn role(&self) -> Role {
        match self {
            Self::Attempt(_) => Role::Executor,
            Self::FindSetup(_) => Role::Setup,
            Self::WriteSkeletons(_) => Role::Skeleton,
            Self::Review(request) if request.reviewer == SUPERVISOR => Role::Supervisor,
            Self::Review(_) | Self::PickReviewers(_) => Role::Reviewer,
        }
    }
}

/// Runs an agent that may write. What a set-up agent writes is kept out of the change.
pub(crate) fn execute(
    site: &JobSite,
    checkout: &mut Worktree,
    call: &AgentCall,
) -> Result<Outcome> {
    match call.question {
        Question::FindSetup(_) => checkout.admit(Tool::Setup)?,
        _ => checkout.begin_attempt()?,
    }
    let run = call_agent(site, call, &call.agent)?;
    Ok(Outcome::Executed(Box::new(run)))
}

/// Puts the call's question to `agent`, which is the call's own with any paths made local.
pub(crate) fn call_agent(site: &JobSite, call: &AgentCall, agent: &Agent) -> Result<Run<Reply>> {
    let _span = tracing::debug_span!("agent", name = %call.name).entered();
    let on_activity = |text: &str| match &call.question {
        Question::Review(_) => site
            .io
            .emit(ActivityKind::Agent, &format!("{}: {text}", call.name)),
        _ => site.io.emit(ActivityKind::Agent, text),
    };
    let invocation = Invocation {
        agent,
        role: call.question.role(),
        task_id: site.key.owner.as_str(),
        attempt: site.key.attempt,
        cwd: &site.folder(call.folder.as_ref())?,
        worktree: &site.top,
        dir: &site.evidence.join(&call.evidence),
        key: site.key.name.clone(),
        permission: call.permission,
        network: call.network,
        timeout: Duration::from_millis(call.timeout_ms),
        daemon: site.config,
        resume: call.resume.as_ref(),
        forbidden: &call.forbidden,
        project: &galley_agent::ProjectVariables::default(),
        scope: site.scope,
        on_activity: &on_activity,
    };
    Ok(match &call.question {
        Question::Attempt(request) => {
            with_reply(galley_agent::execute(&invocation, request)?, Reply::Attempt)
        }
        Question::FindSetup(request) => with_reply(
            galley_agent::discover_setup(&invocation, request)?,
            Reply::FindSetup,
        ),
        Question::WriteSkeletons(request) => with_reply(
            galley_agent::write_skeletons(&invocation, request)?,
            Reply::WriteSkeletons,
        ),
        Question::Review(request) => {
            let request = with_local_paths(site, request);
            with_reply(galley_agent::review(&invocation, &request)?, Reply::Review)
        }
        Question::PickReviewers(request) => with_reply(
            galley_agent::select(&invocation, request)?,
            Reply::PickReviewers,
        ),
    })
}

fn with_local_paths(site: &JobSite, request: &ReviewRequest) -> ReviewRequest {
    let mut request = request.clone();
    let localize = |path: &mut PathBuf| *path = site.evidence.join(&*path);
    localize(&mut request.diff.full_patch);
    for check in &mut request.checks {
        localize(&mut check.log);
    }
    request
}

fn with_reply<A>(run: Run<A>, reply: fn(A) -> Reply) -> Run<Reply> {
    run.map(reply)
}
