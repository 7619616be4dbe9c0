//! Running an agent that may write, within the task's limits on money.

use std::io;
use std::path::Path;

use galley_agent::{Billing, Job, Outcome};
use galley_contract::{Agent, Failure, FailureKind, Phase, Role};
use galley_store::At;

use super::{Halt, Result, Run};
use crate::ActivityKind;
use crate::history::{AgentRun, Event, Hold, RunResult};

/// A run that ended by itself: with an answer, with one that could not be read, or in a crash.
pub(super) enum Ended<A> {
    Answered(A),
    Unreadable(String),
    Crashed(FailureKind, String),
}

impl Run<'_> {
    /// Runs the task's executor program in `role`. The caller records the run together with what it makes of it.
    pub(super) fn run_agent<A>(
        &mut self,
        role: Role,
        dir: &Path,
        ask: impl Fn(&Job) -> io::Result<galley_agent::Run<A>>,
    ) -> Result<(AgentRun, Ended<A>)> {
        let (settings, name) = (self.settings()?, format!("({role})"));
        let (cwd, worktree, timeout) = (self.cwd()?, self.site()?.path, self.time_limit()?);
        loop {
            self.check_spending(
                if role == Role::Executor {
                    Phase::Executor
                } else {
                    Phase::Setup
                },
                &settings.executor,
            )?;
            let (state, agent) = (&self.task.state, self.capped(&settings.executor)?);
            let key = format!(
                "{role}-{}",
                state.runs.get(&name).map_or(1, |runs| runs + 1)
            );
            let resume = state
                .sessions
                .get(&name)
                .filter(|session| session.fits(&agent));
            let (engine, id) = (self.engine, &self.task.id);
            let run = ask(&Job {
                agent: &agent,
                role,
                task_id: id.as_str(),
                attempt: state.attempts.len() as u32,
                cwd: if role == Role::Setup { &worktree } else { &cwd },
                worktree: &worktree,
                dir,
                key: key.clone(),
                permission: settings.permission,
                network: settings.network,
                timeout,
                daemon: &engine.config,
                resume,
                forbidden: &settings.forbidden_paths,
                scope: &self.scope,
                on_activity: &|text| engine.say(id, ActivityKind::Agent, text),
            })
            .at(dir)?;
            engine.account_for(&agent, &format!("{id}/{key}"), &run)?;
            let mut record = AgentRun::of(role, &name, &agent, &run, resume);
            let crashed = |kind, what: String| Ended::Crashed(kind, format!("The {role} {what}"));
            let ended = match run.outcome {
                Outcome::Answered(answer) => Ok(Ended::Answered(answer)),
                Outcome::BadAnswer(fault) => Ok(Ended::Unreadable(fault)),
                Outcome::ResumeFailed(_) if resume.is_some() => {
                    record.session = None;
                    Err(None)
                }
                Outcome::Crashed(why) | Outcome::ResumeFailed(why) => Ok(crashed(
                    FailureKind::ExecutorFailed,
                    format!("failed: {why}"),
                )),
                Outcome::TimedOut => Ok(crashed(
                    FailureKind::Timeout,
                    format!(
                        "ran past its time limit of {timeout:?} (`execution_policy.timeout_ms`)."
                    ),
                )),
                Outcome::Idle => {
                    let limit = engine.config.idle_timeout();
                    Ok(crashed(
                        FailureKind::IdleTimeout,
                        format!("was silent for {limit:?} (`idle_timeout` in daemon.yaml)."),
                    ))
                }
                Outcome::Limited(_) => Err(Some(Halt::Wait(Hold::Provider(agent.cli.provider())))),
                Outcome::Stopped => Err(Some(Halt::Interrupted)),
            };
            match ended {
                Ok(ended) => return Ok((record, ended)),
                Err(halt) => {
                    self.record(Event::AgentRan {
                        run: record,
                        result: RunResult::Void,
                    })?;
                    halt.map_or(Ok(()), Err)?;
                }
            }
        }
    }

    /// Whether `agent` may be paid for another run.
    pub(super) fn check_spending(&self, phase: Phase, agent: &Agent) -> Result {
        let (settings, usage) = (self.settings()?, self.task.state.usage);
        let cost = settings
            .limits
            .max_cost_usd
            .filter(|cap| usage.metered_usd() >= *cap);
        let cost = cost.map(|cap| {
            (
                format!("${:.2} of its ${cap:.2}", usage.metered_usd()),
                "max_cost_usd",
            )
        });
        let tokens = settings
            .limits
            .max_tokens
            .filter(|cap| usage.tokens() >= *cap);
        let tokens = tokens.map(|cap| {
            (
                format!("{} of its {cap} tokens", usage.tokens()),
                "max_tokens",
            )
        });
        if let Some((spent, key)) = cost.or(tokens) {
            let message = format!(
                "The task has used {spent}. To go on, raise `execution_policy.{key}` in its file."
            );
            return Err(Halt::Stop(Failure::new(
                phase,
                FailureKind::SpendLimit,
                message,
            )));
        }
        self.engine
            .hold_on(agent)
            .map_or(Ok(()), |hold| Err(Halt::Wait(hold)))
    }

    /// A metered run may spend no more than the task has left.
    fn capped(&self, agent: &Agent) -> Result<Agent> {
        let metered = matches!(galley_agent::billing(&agent.cli), Billing::ApiKey(_));
        let left = self
            .settings()?
            .limits
            .max_cost_usd
            .filter(|_| metered)
            .map(|cap| cap - self.task.state.usage.metered_usd());
        Ok(Agent {
            max_budget_usd: agent
                .max_budget_usd
                .into_iter()
                .chain(left)
                .reduce(f64::min),
            ..agent.clone()
        })
    }
}
