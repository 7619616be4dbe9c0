//! Calling an agent, in any role.

use std::path::PathBuf;
use std::time::Duration;

use galley_agent::Outcome::Stopped;
use galley_agent::{
    AgentSandbox, Invocation, Run, SelectionRequest, SetupRequest, SkeletonRequest,
};
use galley_contract::{
    ActivityKind, Agent, ExecutorAnswer, ExecutorRequest, OrLog, PathRules, Permission, PlanAnswer,
    PlanRequest, RepoPath, ReviewRequest, Role, SUPERVISOR, Selection, Session, SetupPlan,
    SkeletonAnswer, Usage, Verdict, VerifierAnswer, VerifierRequest,
};
use galley_vcs::{Tool, Worktree};
use serde::{Deserialize, Serialize};

use crate::context::project_variables;
use crate::local::JobSite;
use crate::services::{Services, logs_beside_agents};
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
    /// The patch's path is relative to the folder of evidence.
    Verify(Box<VerifierRequest>),
    Plan(Box<PlanRequest>),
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
    Verify(VerifierAnswer),
    Plan(PlanAnswer),
}

impl Question {
    pub fn role(&self) -> Role {
        match self {
            Self::Attempt(_) => Role::Executor,
            Self::FindSetup(_) => Role::Setup,
            Self::WriteSkeletons(_) => Role::Skeleton,
            Self::Plan(_) => Role::Planner,
            Self::Verify(_) => Role::Verifier,
            Self::Review(request) if request.reviewer == SUPERVISOR => Role::Supervisor,
            Self::Review(_) | Self::PickReviewers(_) => Role::Reviewer,
        }
    }
}

impl AgentCall {
    /// Whether there are services to run beside this agent.
    pub(crate) fn needs_services(&self) -> bool {
        let runs_the_project = !matches!(
            self.question,
            Question::FindSetup(_) | Question::PickReviewers(_) | Question::Plan(_)
        );
        runs_the_project && !self.shell.project.services.is_empty()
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
    let sandbox = site.agent_sandbox(call, &call.agent, None)?;
    let sandbox = sandbox.as_ref();
    let run = if call.needs_services() {
        call_with_services(&site.beside_agent(sandbox), checkout, call, sandbox)?
    } else {
        call_agent(site, call, &call.agent, sandbox)?
    };
    // The run has been paid for, and its files can be staged without this.
    if let Some(confined) = sandbox {
        let taken = checkout.take_index_changes(confined.sandbox());
        taken.or_log("take over what the agent staged");
    }
    Ok(Outcome::Executed(Box::new(run)))
}

fn call_with_services(
    site: &JobSite,
    checkout: &mut Worktree,
    call: &AgentCall,
    sandbox: Option<&AgentSandbox>,
) -> Result<Run<Reply>> {
    let logs = logs_beside_agents(site, &call.evidence);
    let uncounted = match recall(site, call, &call.agent, sandbox, &logs)? {
        Earlier::Finished(run) => return Ok(*run),
        Earlier::Unfinished(usage) => usage,
    };
    // What an interrupted run wrote must not be taken for the services' output.
    checkout.save()?;
    let _services = Services::require(site, checkout, &call.shell, &logs)?;
    checkout.begin_attempt()?;
    let mut run = call_agent(site, call, &call.agent, sandbox)?;
    run.usage += uncounted;
    Ok(run)
}

/// What an earlier start of the same job left of one agent's run.
pub(crate) enum Earlier {
    Finished(Box<Run<Reply>>),
    /// It holds what was used and has not been reported.
    Unfinished(Usage),
}

/// Looks for a finished run without starting the agent, so that no service has to start for it.
///
/// There can only be one if this job has started its services before, and so has `service_logs`.
pub(crate) fn recall(
    site: &JobSite,
    call: &AgentCall,
    agent: &Agent,
    sandbox: Option<&AgentSandbox>,
    service_logs: &EvidenceName,
) -> Result<Earlier> {
    if !site.evidence.join(service_logs).exists() {
        return Ok(Earlier::Unfinished(Usage::default()));
    }
    let stopped = site.scope.clone().stop_when(|| true);
    let run = call_agent(&site.in_scope(&stopped), call, agent, sandbox)?;
    Ok(match run.outcome {
        // A program that was never started must not count as a run of unknown cost.
        Stopped if run.usage.tokens() == 0 => Earlier::Unfinished(Usage::default()),
        Stopped => Earlier::Unfinished(run.usage),
        _ => Earlier::Finished(Box::new(run)),
    })
}

/// Puts the call's question to `agent`, which is the call's own with any paths made local.
pub(crate) fn call_agent(
    site: &JobSite,
    call: &AgentCall,
    agent: &Agent,
    sandbox: Option<&AgentSandbox>,
) -> Result<Run<Reply>> {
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
        project: &project_variables(site, &call.shell.project),
        scope: site.scope,
        sandbox,
        on_activity: &on_activity,
    };
    Ok(match &call.question {
        Question::Attempt(request) => {
            galley_agent::execute(&invocation, request)?.map(Reply::Attempt)
        }
        Question::FindSetup(request) => {
            galley_agent::discover_setup(&invocation, request)?.map(Reply::FindSetup)
        }
        Question::WriteSkeletons(request) => {
            galley_agent::write_skeletons(&invocation, request)?.map(Reply::WriteSkeletons)
        }
        Question::Review(request) => {
            let request = with_local_paths(site, request);
            galley_agent::review(&invocation, &request)?.map(Reply::Review)
        }
        Question::Verify(request) => {
            let request = VerifierRequest {
                full_patch: site.evidence.join(&request.full_patch),
                ..*request.clone()
            };
            galley_agent::verify(&invocation, &request)?.map(Reply::Verify)
        }
        Question::Plan(request) => galley_agent::plan(&invocation, request)?.map(Reply::Plan),
        Question::PickReviewers(request) => {
            galley_agent::select(&invocation, request)?.map(Reply::PickReviewers)
        }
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
