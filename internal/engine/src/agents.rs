//! Making sense of an agent's run, in any role: what it cost, and how it ended.

use std::time::Duration;

use galley_agent::{Outcome, Run};
use galley_contract::{Agent, FailureKind, Permission, Settings};
use galley_task::AgentRun;
use galley_work::{AgentCall, Reply};

use crate::error::StepError;
use crate::services::Services;
use crate::{Result, spending};

/// How a run ended.
pub(crate) enum RunEnding {
    Answered(Reply),
    /// The program ended well, but its answer has this fault.
    Unreadable(String),
    /// The program failed. The text ends a sentence about the agent.
    Crashed(FailureKind, String),
    /// Nothing came of the run. With no error, it is to be made again at once.
    Void(Option<StepError>),
}

/// Books a finished run under `spend_key`, and gives its record and its ending.
pub(crate) fn settle_run(
    services: &Services,
    call: &AgentCall,
    spend_key: &str,
    run: Run<Reply>,
) -> Result<(AgentRun, RunEnding)> {
    spending::book(&services.root, &call.agent, spend_key, &run)?;
    let mut record = AgentRun {
        role: call.question.role(),
        name: call.name.clone(),
        cli: call.agent.cli.name().to_owned(),
        model: call.agent.model.clone(),
        stands_in_for: call.agent.stands_in_for.clone(),
        usage: run.usage,
        duration_ms: run.duration_ms,
        // A run that names no conversation leaves the resumed one in place.
        session: run.session.or(call.resume.clone()),
    };
    let ending = match run.outcome {
        Outcome::Answered(reply) => RunEnding::Answered(reply),
        Outcome::BadAnswer(fault) => RunEnding::Unreadable(fault),
        Outcome::ResumeFailed(_) if call.resume.is_some() => {
            record.session = None;
            RunEnding::Void(None)
        }
        Outcome::Crashed(why) | Outcome::ResumeFailed(why) => {
            RunEnding::Crashed(FailureKind::ExecutorFailed, format!("failed: {why}"))
        }
        Outcome::TimedOut => {
            let limit = Duration::from_millis(call.timeout_ms);
            let text =
                format!("ran past its time limit of {limit:?} (`execution_policy.timeout_ms`).");
            RunEnding::Crashed(FailureKind::Timeout, text)
        }
        Outcome::Idle => {
            let limit = services.config.idle_timeout();
            let text = format!("was silent for {limit:?} (`idle_timeout` in daemon.yaml).");
            RunEnding::Crashed(FailureKind::IdleTimeout, text)
        }
        Outcome::Limited(limit) => RunEnding::Void(
            spending::wait_after(services, &call.agent, &limit).map(StepError::Wait),
        ),
        Outcome::Stopped => RunEnding::Void(Some(StepError::Interrupted)),
    };
    Ok((record, ending))
}

/// Every agent that a task may run: the key of the task file that names it, and its permission.
pub(crate) fn all_agents(settings: &Settings) -> Vec<(&'static str, &Agent, Permission)> {
    let executors = settings.executor.with_fallbacks();
    let mut agents: Vec<_> = executors
        .map(|agent| ("executor", agent, settings.permission))
        .collect();
    for agent in settings.review.agents() {
        agents.push(("supervisor", agent, Permission::ReadOnly));
    }
    agents
}
