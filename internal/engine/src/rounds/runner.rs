//! Asking the reviewers who are due.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use galley_agent::{Run, SelectionRequest};
use galley_contract::{
    ActivityKind, Agent, Failure, FailureKind, Permission, Phase, RepoPath, SUPERVISOR, TaskId,
    TreeId, VERIFIER, VerifierRequest, one_line, some_of,
};
use galley_review::{Answer, Panel, Pick, check_answer};
use galley_task::{AgentRun, RunResult};
use galley_vcs::Patch;
use galley_work::{
    AgentCall, EvidenceName, Job, JobIo, JobKey, Outcome, Question, Reply, ReviewJob, Worker,
};

use super::{Briefing, Round, request};
use crate::Result;
use crate::activity::Progress;
use crate::agents::{RunEnding, settle_run};
use crate::error::{StepError, StepResult, required, wrong_outcome};
use crate::services::Services;
use crate::spending;

/// A reviewer whose answer cannot be used is asked once more, and no more.
const MAX_TRIES: usize = 2;
/// The name under which `select: auto` runs.
const SELECTOR: &str = "(selection)";

/// Records one run durably.
type RecordRun<'a> = dyn FnMut(AgentRun, RunResult) -> Result + Send + 'a;

/// What it takes to ask a round's reviewers, besides the round itself.
pub(crate) struct RoundRunner<'a> {
    pub services: &'a Services,
    pub progress: Progress<'a>,
    /// The task's id, or another name for what is reviewed.
    pub owner: &'a TaskId,
    pub attempt: u32,
    /// Where the reviewers start in the checkout, unless that is the top.
    pub folder: Option<RepoPath>,
    /// The folder that the worker keeps evidence in.
    pub evidence_root: &'a Path,
    /// This attempt's part of it.
    pub evidence: EvidenceName,
    /// The tree that the rules and the reviewers' own programs come from.
    pub trusted_tree: TreeId,
    /// From the base to the tree under review.
    pub whole_patch: &'a Patch,
    pub briefing: Briefing,
    /// Says whether an agent may be paid for a run. It is asked before every one.
    pub permit: &'a (dyn Fn(&Agent) -> StepResult + Sync),
}

/// What came of asking, besides the runs that were recorded.
pub(crate) struct Asked {
    /// The paths in which a reviewer's edits were undone.
    pub undone: Vec<RepoPath>,
    /// Why the round cannot go on just now.
    pub error: Option<StepError>,
}

impl RoundRunner<'_> {
    /// Asks each reviewer who is due once; or, if a pick is still to be made among them, makes only
    /// that; or, if all have answered, asks the verifier. `record` gets each run as soon as it ends.
    pub fn ask(
        &self,
        round: &Round,
        worker: &dyn Worker,
        record: &mut RecordRun,
    ) -> StepResult<Asked> {
        let calls = self.calls(round)?;
        let key = JobKey {
            owner: self.owner.clone(),
            attempt: self.attempt,
            name: format!("{}-{}", round.subject.tree, round.subject.brief),
        };
        let job = Job::Review(ReviewJob {
            tree: round.subject.tree.clone(),
            trusted_tree: self.trusted_tree.clone(),
            calls,
            evidence: self.reviews(),
        });
        let io = Collector {
            runner: self,
            round,
            state: Mutex::new((record, None)),
        };
        let Outcome::Reviewed { undone } = worker.run(&key, &job, &io)? else {
            return Err(wrong_outcome().into());
        };
        let (_, error) = io
            .state
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        Ok(Asked { undone, error })
    }

    /// The folder of the reviewers' evidence.
    pub(super) fn reviews(&self) -> EvidenceName {
        self.evidence.join("reviews")
    }

    fn calls(&self, round: &Round) -> StepResult<Vec<AgentCall>> {
        if let Some(verifier) = round.due_verifier()? {
            return Ok(vec![self.verifier_call(
                round,
                &spending::agent_to_run(self.services, verifier),
            )?]);
        }
        let settings = &round.settings.review;
        let plan = round.plan();
        let has_tries_left =
            |name: &String| round.progress.faults.get(name).map_or(0, Vec::len) < MAX_TRIES;
        let (due, exhausted): (Vec<String>, Vec<String>) =
            plan.due().into_iter().partition(has_tries_left);
        if let (true, Some(name)) = (due.is_empty(), exhausted.first()) {
            return Err(StepError::Stop(self.no_usable_answer(round, name)));
        }
        for name in &due {
            (self.permit)(reviewer(round, name)?.0)?;
        }
        if let Some(supervisor) = &settings.supervisor
            && settings.auto_select
            && round.state.pick.is_none()
            && due.iter().any(|name| name != SUPERVISOR)
        {
            return Ok(vec![self.selection_call(
                round,
                &spending::agent_to_run(self.services, supervisor),
            )]);
        }
        if round.progress.faults.is_empty() && round.progress.restarted.is_empty() {
            let text = format!("Round {}: review by {}", plan.number(), due.join(", "));
            self.progress.emit(ActivityKind::Step, &text);
        }
        let mut calls = Vec::new();
        for name in &due {
            let (agent, focus) = reviewer(round, name)?;
            let agent = spending::agent_to_run(self.services, agent);
            if let Some(paused) = &agent.stands_in_for {
                let text = format!(
                    "{name}: {} stands in for {paused}, which is paused",
                    agent.label()
                );
                self.progress.emit(ActivityKind::Note, &text);
            }
            let request = request::build(self, round, name, &agent, focus)?;
            let question = Question::Review(Box::new(request));
            let number = round.state.reviewers.run_count(name) + 1;
            let evidence = self.reviews().join(format!("{name}-{number}"));
            calls.push(self.call(round, name, &agent, question, evidence));
        }
        Ok(calls)
    }

    fn verifier_call(&self, round: &Round, agent: &Agent) -> Result<AgentCall> {
        let (findings, other_findings) = round.findings_to_verify()?;
        let ids = some_of(findings.iter().map(|finding| finding.id), 10);
        self.progress.emit(
            ActivityKind::Step,
            &format!("Asking the verifier about {ids}"),
        );
        let question = Question::Verify(Box::new(VerifierRequest {
            goal: self.briefing.goal.clone(),
            base: round.subject.base.clone(),
            tree: round.subject.tree.clone(),
            full_patch: ReviewJob::patch_in(&self.reviews()).as_ref().to_owned(),
            findings,
            other_findings,
        }));
        let number = round.state.reviewers.run_count(VERIFIER) + 1;
        let evidence = self.evidence.join(format!("verifier-{number}"));
        Ok(AgentCall {
            resume: None,
            ..self.call(round, VERIFIER, agent, question, evidence)
        })
    }

    /// One cheap call that picks among the eligible reviewers.
    fn selection_call(&self, round: &Round, agent: &Agent) -> AgentCall {
        let everyone = Panel::new(&round.settings.review, round.paths, None);
        let offered = everyone.members().iter();
        let question = Question::PickReviewers(SelectionRequest {
            goal: self.briefing.goal.clone(),
            answers: self.briefing.answers.clone(),
            changed_paths: round.paths.to_vec(),
            reviewers: offered
                .map(|member| {
                    (
                        member.name.clone(),
                        member.focus.clone().unwrap_or_default(),
                    )
                })
                .collect(),
        });
        let call = self.call(
            round,
            SELECTOR,
            agent,
            question,
            self.evidence.join("selection"),
        );
        AgentCall {
            resume: None,
            ..call
        }
    }

    fn call(
        &self,
        round: &Round,
        name: &str,
        agent: &Agent,
        question: Question,
        evidence: EvidenceName,
    ) -> AgentCall {
        AgentCall {
            name: name.to_owned(),
            agent: agent.clone(),
            question,
            folder: self.folder.clone(),
            evidence,
            permission: Permission::ReadOnly,
            network: false,
            timeout_ms: round.settings.limits.timeout_ms,
            forbidden: round.settings.forbidden_paths.clone(),
            resume: round.state.reviewers.resumable(name, agent),
            shell: galley_work::ShellSettings::of(round.settings),
        }
    }

    fn no_usable_answer(&self, round: &Round, name: &str) -> Failure {
        let who = match name {
            SUPERVISOR => "The supervisor".to_owned(),
            _ => format!("The reviewer {name}"),
        };
        let last_run = format!("{name}-{}", round.state.reviewers.run_count(name));
        let folder = self.evidence_root.join(self.reviews().join(last_run));
        let fault = round
            .progress
            .faults
            .get(name)
            .and_then(|faults| faults.last());
        let mut message = format!(
            "{who} gave no usable answer in two tries. The last, in {}: {}",
            folder.display(),
            fault.map_or("", String::as_str)
        );
        message.extend(others_findings(&round.progress.answers));
        Failure::new(Phase::Supervisor, FailureKind::SupervisorFailed, message)
    }
}

/// The agent and the focus of the reviewer called `name`.
fn reviewer<'a>(round: &'a Round, name: &str) -> Result<(&'a Agent, Option<&'a String>)> {
    let settings = &round.settings.review;
    if name == SUPERVISOR {
        return Ok((required(settings.supervisor.as_ref(), "supervisor")?, None));
    }
    let found = settings
        .reviewers
        .iter()
        .find(|reviewer| reviewer.name == name);
    let reviewer = required(found, "such reviewer")?;
    Ok((&reviewer.agent, reviewer.focus.as_ref()))
}

/// Findings join the ledger only when the round ends, and a person may be deciding before that.
fn others_findings(answers: &[Answer]) -> Option<String> {
    let mut findings: Vec<_> = answers
        .iter()
        .flat_map(|answer| &answer.verdict.findings)
        .collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let named = findings
        .iter()
        .map(|finding| format!("{} ({})", one_line(&finding.title, 100), finding.severity));
    (!findings.is_empty()).then(|| format!("\nThe others have reported: {}.", some_of(named, 10)))
}

/// Takes each reviewer's run from the worker, and has it recorded.
struct Collector<'a, 'r> {
    runner: &'a RoundRunner<'a>,
    round: &'a Round<'a>,
    /// Where runs go, and the first reason why the round cannot go on.
    state: Mutex<(&'a mut RecordRun<'r>, Option<StepError>)>,
}

impl JobIo for Collector<'_, '_> {
    fn emit(&self, kind: ActivityKind, text: &str) {
        self.runner.progress.emit(kind, text);
    }

    fn reviewer_finished(&self, call: &AgentCall, run: Run<Reply>) -> Result {
        let spend_key = self.runner.evidence_root.join(&call.evidence);
        let (run, ending) = settle_run(
            self.runner.services,
            call,
            &spend_key.to_string_lossy(),
            run,
        )?;
        let (result, error) = match &call.question {
            Question::Review(request) => self.verdict(request, ending),
            Question::Verify(_) => self.second_opinion(ending),
            _ => self.pick(ending),
        };
        let (record, first_error) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        *first_error = first_error.take().or(error);
        record(run, result)
    }
}

impl Collector<'_, '_> {
    fn verdict(
        &self,
        request: &galley_contract::ReviewRequest,
        ending: RunEnding,
    ) -> (RunResult, Option<StepError>) {
        let fault = match ending {
            RunEnding::Answered(Reply::Review(verdict)) => {
                match check_answer(request, &verdict, request.reviewer == SUPERVISOR) {
                    Ok(()) => {
                        return (
                            RunResult::Reviewed(Box::new(Answer::new(request, verdict))),
                            None,
                        );
                    }
                    Err(fault) => fault,
                }
            }
            RunEnding::Answered(_) => wrong_outcome().to_string(),
            RunEnding::Unreadable(fault) => fault,
            RunEnding::Crashed(_, what) => format!("it {what}"),
            RunEnding::Void(error) => return (RunResult::Void, error),
        };
        let text = format!(
            "{}: its answer cannot be used: {}",
            request.reviewer,
            one_line(&fault, 300)
        );
        self.emit(ActivityKind::Agent, &text);
        (RunResult::Unusable(fault), None)
    }

    /// If the verifier fails in any way, every finding stands.
    fn second_opinion(&self, ending: RunEnding) -> (RunResult, Option<StepError>) {
        let fault = match ending {
            RunEnding::Answered(Reply::Verify(answer)) => {
                return (RunResult::Verified(answer.rulings), None);
            }
            RunEnding::Void(error @ (None | Some(StepError::Interrupted))) => {
                return (RunResult::Void, error);
            }
            RunEnding::Unreadable(fault) => fault,
            RunEnding::Crashed(_, what) => format!("it {what}"),
            RunEnding::Answered(_) | RunEnding::Void(_) => "it gave no answer".to_owned(),
        };
        let text = format!(
            "The verifier failed, so the findings stand: {}",
            one_line(&fault, 300)
        );
        self.emit(ActivityKind::Warning, &text);
        (RunResult::Verified(Vec::new()), None)
    }

    /// If the pick fails in any way, nobody is left out.
    fn pick(&self, ending: RunEnding) -> (RunResult, Option<StepError>) {
        match ending {
            RunEnding::Answered(Reply::PickReviewers(selection)) => {
                let everyone = Panel::new(&self.round.settings.review, self.round.paths, None);
                (
                    RunResult::Picked(Pick::new(everyone.members(), &selection)),
                    None,
                )
            }
            RunEnding::Void(error @ Some(StepError::Interrupted)) => (RunResult::Void, error),
            _ => {
                self.emit(
                    ActivityKind::Note,
                    "The pick of reviewers failed, so all of them take part",
                );
                (RunResult::Picked(Pick::default()), None)
            }
        }
    }
}
