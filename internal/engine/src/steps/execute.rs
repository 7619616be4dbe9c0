//! Giving the executor its work order.

use galley_contract::{ExecutorAnswer, ExecutorRequest, Failure, Phase, Role, Settings, one_line};
use galley_review::redact;

use super::agents::Ended;
use super::{Result, Run};
use crate::ActivityKind;
use crate::history::{Event, Order, RunResult, State};

impl Run<'_> {
    pub(super) fn start_attempt(&mut self) -> Result {
        self.check_spending(Phase::Executor, &self.settings()?.executor)?;
        self.worktree()?.watch_shared_files()?;
        self.record(Event::AttemptStarted)
    }

    pub(super) fn execute(&mut self) -> Result {
        let (settings, dir) = (self.settings()?, self.attempt_dir()?);
        let request = work_order(
            self.task.id.as_str(),
            &*self.order()?,
            &settings,
            &self.task.state,
        );
        self.say(
            ActivityKind::Step,
            &format!(
                "Attempt {}: the executor ({}) is working",
                request.attempt,
                settings.executor.cli.name()
            ),
        );
        self.worktree()?.begin_attempt()?;
        let (run, ended) = self.run_agent(Role::Executor, &dir, |job| {
            galley_agent::execute(job, &request)
        })?;
        let (result, fault) = match ended {
            Ended::Answered(answer) => {
                (RunResult::Executed(Box::new(without_secrets(answer))), None)
            }
            // Its answer is only a claim. The files are the work, and they are judged all the same.
            Ended::Unreadable(fault) => (RunResult::Executed(Box::default()), Some(fault)),
            Ended::Crashed(kind, why) => (
                RunResult::Crashed(Failure::new(Phase::Executor, kind, redact(&why))),
                None,
            ),
        };
        self.record(Event::AgentRan { run, result })?;
        fault.map_or(Ok(()), |fault| {
            self.notice(format!(
                "The executor's answer could not be read: {}",
                one_line(&fault, 300)
            ))
        })
    }
}

/// The work order for the attempt that `state` has started, or for a first one.
pub(crate) fn work_order(
    id: &str,
    order: &Order,
    settings: &Settings,
    state: &State,
) -> ExecutorRequest {
    let last = state
        .attempts
        .iter()
        .rev()
        .find(|attempt| attempt.executed.is_some())
        .and_then(|it| it.setback.as_ref());
    // A crash or an empty attempt does not answer what the checks or reviewers said before it.
    let standing = state
        .last_objection()
        .filter(|objection| Some(*objection) != last);
    let setbacks = last.into_iter().chain(standing);
    let peoples = state
        .forged
        .peoples_paths
        .iter()
        .filter(|path| settings.forbidden_paths.covers(path));
    let peoples = peoples.map(|path| {
        format!("A person changed {path} on this branch. Keep their version, not the base's.")
    });
    let budget = settings.limits.loop_budget;
    ExecutorRequest {
        task_id: id.to_owned(),
        attempt: state.attempts.len().max(1) as u32,
        attempts_left: (budget > 0)
            .then(|| budget.saturating_sub(state.recent_attempts().len().max(1) as u32)),
        goal: order.task.goal.clone(),
        acceptance_criteria: order.task.criteria(),
        folder: order.folder.clone(),
        permission: settings.permission,
        allowed_paths: settings.allowed_paths.describe(),
        forbidden_paths: settings.forbidden_paths.describe(),
        inputs: state.inputs.clone(),
        checks: settings
            .checks
            .iter()
            .filter_map(|check| check.commands.first().cloned())
            .collect(),
        commands: settings.commands.clone(),
        guidance: settings.guidance.iter().cloned().chain(peoples).collect(),
        skeletons: state.skeletons.clone().unwrap_or_default(),
        conflicts: state
            .position
            .iter()
            .flat_map(|position| position.conflicts.clone())
            .collect(),
        open_findings: state.ledger.open_findings(&settings.review),
        revision_requests: order
            .task
            .revision_requests()
            .into_iter()
            .chain(state.requests.clone())
            .collect(),
        feedback: setbacks
            .flat_map(|setback| &setback.feedback)
            .chain(&state.ci_logs)
            .cloned()
            .collect(),
    }
}

/// The answer's words end up in commit messages, pull requests and other agents' prompts.
fn without_secrets(mut answer: ExecutorAnswer) -> ExecutorAnswer {
    let lists = [
        &mut answer.verification,
        &mut answer.decisions,
        &mut answer.risks,
        &mut answer.scope_expansions,
    ];
    let texts = lists
        .into_iter()
        .flatten()
        .chain([&mut answer.summary])
        .chain(&mut answer.commit_message);
    let texts = texts.chain(
        answer
            .acceptance_criteria
            .iter_mut()
            .map(|claim| &mut claim.evidence),
    );
    for text in texts.chain(
        answer
            .declined_findings
            .iter_mut()
            .map(|declined| &mut declined.reason),
    ) {
        *text = galley_contract::head_and_tail(&galley_contract::printable(&redact(text)), 100_000);
    }
    answer
}
