//! Putting a tree before its reviewers. A task's rounds and `galley review` share this.

mod agenda;
mod programs;
mod request;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

pub(crate) use agenda::Agenda;
use galley_agent::{Job, Outcome, SelectionRequest, Session};
use galley_contract::{
    Agent, Failure, FailureKind, Permission, Phase, RepoPath, ReviewRequest, Role, SUPERVISOR,
    Settings, TreeId, one_line, some_of,
};
use galley_process::ProcessScope;
use galley_review::{Answer, Ledger, Look, Panel, Pick, Subject, check_answer};
use galley_store::At;
use galley_vcs::{Patch, Repo};
use programs::BaseCopy;
pub(crate) use programs::check_programs;
pub(crate) use request::blank_request;

use crate::history::{AgentRun, Hold, RunResult};
use crate::steps::Halt;
use crate::{ActivityKind, Engine};

/// A reviewer whose answer cannot be used is asked once more, and no more.
const MAX_TRIES: usize = 2;

/// The name under which `select: auto` runs.
pub(crate) const SELECTOR: &str = "(selection)";

/// One sitting of the reviewers on one tree.
pub(crate) struct Sitting<'a> {
    pub engine: &'a Engine,
    pub repo: &'a Repo,
    pub scope: &'a ProcessScope,
    pub settings: &'a Settings,
    /// The task's id, or another name for what is reviewed.
    pub name: &'a str,
    pub attempt: u32,
    pub worktree: &'a Path,
    pub cwd: &'a Path,
    /// Where each reviewer's request and verdict are kept.
    pub evidence: &'a Path,
    /// Already carried to the subject's tree.
    pub ledger: &'a Ledger,
    pub subject: &'a Subject,
    /// The tree that the rules and the reviewers' own programs come from, which the change has had no hand in.
    pub trusted: &'a TreeId,
    /// From the base.
    pub whole: &'a Patch,
    /// What everyone is told. The parts that differ between reviewers are filled in here.
    pub common: ReviewRequest,
    /// How often each reviewer has run before, and the conversation that it left.
    pub runs: BTreeMap<String, u32>,
    pub sessions: BTreeMap<String, Session>,
    /// What was wrong with each reviewer's answers so far.
    pub faults: BTreeMap<String, Vec<String>>,
    /// Whether `select: auto` has had its turn.
    pub picked: bool,
    pub tell: &'a (dyn Fn(ActivityKind, &str) + Sync),
}

impl Sitting<'_> {
    /// Asks those who are `due`; or, if a pick is still to be made among them, makes only that. `record` gets every run
    /// as soon as it ends, so that one reviewer's failure does not cost another's answer.
    pub fn hold(
        mut self,
        due: &[String],
        mut record: impl FnMut(AgentRun, RunResult) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        self.complete_common()?;
        let review = &self.settings.review;
        let wants_pick =
            review.auto_select && !self.picked && due.iter().any(|name| name != SUPERVISOR);
        if let Some(agent) = review.supervisor.as_ref().filter(|_| wants_pick) {
            return self
                .select(agent)
                .and_then(|(run, result)| record(run, result));
        }
        (self.tell)(
            ActivityKind::Step,
            &format!("Round {}: review by {}", self.common.round, due.join(", ")),
        );
        let agents: Vec<&Agent> = due
            .iter()
            .map(|name| Ok(self.reviewer(name)?.1))
            .collect::<Result<_, Halt>>()?;
        let base = self.copy_base(&agents)?;
        self.ask_all(due, base.as_ref(), record)
    }

    fn ask_all(
        &self,
        reviewers: &[String],
        base: Option<&BaseCopy>,
        mut record: impl FnMut(AgentRun, RunResult) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let (sender, runs) = mpsc::channel();
        std::thread::scope(|scope| {
            let spawn = |name: String| {
                let sender = sender.clone();
                // The reviewer waits for the record: a retry must not start before its first run is on disk.
                let report = move |run, result| {
                    let (done, recorded) = mpsc::channel();
                    sender
                        .send((run, result, done))
                        .ok()
                        .and_then(|()| recorded.recv().ok())
                        .unwrap_or(Err(Halt::Interrupted))
                };
                scope.spawn(move || self.ask(&name, base, &report))
            };
            let asking: Vec<_> = reviewers.iter().cloned().map(spawn).collect();
            drop(sender);
            for (run, result, done) in runs {
                let _ = done.send(record(run, result));
            }
            let endings = asking.into_iter().map(|asked| {
                asked
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            endings.collect::<Vec<_>>().into_iter().collect()
        })
    }

    fn ask(
        &self,
        name: &str,
        base: Option<&BaseCopy>,
        report: &dyn Fn(AgentRun, RunResult) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let (role, agent, focus) = self.reviewer(name)?;
        let program = self.as_in_base(agent, base)?;
        let mut faults = self.faults.get(name).cloned().unwrap_or_default();
        let mut session = self
            .sessions
            .get(name)
            .filter(|session| session.fits(agent))
            .cloned();
        let mut look = self.ledger.look(name, self.subject);
        let mut number = self.runs.get(name).copied().unwrap_or(0);
        while faults.len() < MAX_TRIES {
            number += 1;
            let request = self.request(name, focus, &look, faults.last())?;
            let dir = self.evidence.join(format!("{name}-{number}"));
            let tell = |text: &str| (self.tell)(ActivityKind::Agent, &format!("{name}: {text}"));
            let job = Job {
                resume: session.as_ref(),
                ..self.job(role, &program, &dir, &tell)
            };
            let run = galley_agent::review(&job, &request).at(&dir)?;
            self.engine
                .account_for(agent, &dir.to_string_lossy(), &run)?;
            let mut record = AgentRun::of(role, name, agent, &run, session.as_ref());
            let (result, ending) = match run.outcome {
                Outcome::Answered(verdict) => {
                    match check_answer(&request, &verdict, role == Role::Supervisor) {
                        Ok(()) => (
                            RunResult::Reviewed(Box::new(Answer::new(&request, verdict))),
                            Some(Ok(())),
                        ),
                        Err(fault) => (RunResult::Unusable(fault), None),
                    }
                }
                Outcome::BadAnswer(fault) | Outcome::Crashed(fault) => {
                    (RunResult::Unusable(fault), None)
                }
                Outcome::TimedOut => (RunResult::Unusable("it ran past `timeout_ms`".into()), None),
                Outcome::Idle => (
                    RunResult::Unusable("it was silent for longer than `idle_timeout`".into()),
                    None,
                ),
                Outcome::ResumeFailed(why) if session.is_none() => (RunResult::Unusable(why), None),
                Outcome::ResumeFailed(_) => {
                    (record.session, look) = (None, Look::Full);
                    (RunResult::Void, None)
                }
                Outcome::Limited(_) => (
                    RunResult::Void,
                    Some(Err(Halt::Wait(Hold::Provider(agent.cli.provider())))),
                ),
                Outcome::Stopped => (RunResult::Void, Some(Err(Halt::Interrupted))),
            };
            if let RunResult::Unusable(fault) = &result {
                tell(&format!(
                    "its answer cannot be used: {}",
                    one_line(fault, 300)
                ));
                faults.push(fault.clone());
            }
            session = record.session.clone();
            report(record, result)?;
            if let Some(ending) = ending {
                return ending;
            }
        }
        let who = if name == SUPERVISOR {
            "The supervisor".to_owned()
        } else {
            format!("The reviewer {name}")
        };
        let (fault, dir) = (
            faults.pop().unwrap_or_default(),
            self.evidence.join(format!("{name}-{number}")),
        );
        let message = format!(
            "{who} gave no usable answer in two tries. The last, in {}: {fault}",
            dir.display()
        );
        Err(Halt::Stop(Failure::new(
            Phase::Supervisor,
            FailureKind::SupervisorFailed,
            message,
        )))
    }

    /// One cheap call that picks among the eligible reviewers. If it fails in any way, nobody is left out.
    fn select(&self, agent: &Agent) -> Result<(AgentRun, RunResult), Halt> {
        let everyone = Panel::new(&self.settings.review, &self.common.changed_paths, None);
        let offered = everyone.members().iter().map(|member| {
            (
                member.name.clone(),
                member.focus.clone().unwrap_or_default(),
            )
        });
        let (goal, changed_paths) = (self.common.goal.clone(), self.common.changed_paths.clone());
        let request = SelectionRequest {
            goal,
            changed_paths,
            reviewers: offered.collect(),
        };
        let dir = self.evidence.with_file_name("selection");
        let (base, tell) = (self.copy_base(&[agent])?, |text: &str| {
            (self.tell)(ActivityKind::Agent, text)
        });
        let program = self.as_in_base(agent, base.as_ref())?;
        let run = galley_agent::select(&self.job(Role::Reviewer, &program, &dir, &tell), &request)
            .at(&dir)?;
        self.engine
            .account_for(agent, &dir.to_string_lossy(), &run)?;
        let pick = match &run.outcome {
            Outcome::Answered(selection) => Pick::new(everyone.members(), selection),
            Outcome::Stopped => return Err(Halt::Interrupted),
            _ => {
                (self.tell)(
                    ActivityKind::Note,
                    "The pick of reviewers failed, so all of them take part",
                );
                Pick::default()
            }
        };
        Ok((
            AgentRun::of(Role::Reviewer, SELECTOR, agent, &run, None),
            RunResult::Picked(pick),
        ))
    }

    pub fn reviewer(&self, name: &str) -> Result<(Role, &Agent, Option<&String>), Halt> {
        let review = &self.settings.review;
        let supervisor = review
            .supervisor
            .as_ref()
            .filter(|_| name == SUPERVISOR)
            .map(|it| (Role::Supervisor, it, None));
        let other = || {
            review
                .reviewers
                .iter()
                .find(|it| it.name == name)
                .map(|it| (Role::Reviewer, &it.agent, it.focus.as_ref()))
        };
        supervisor
            .or_else(other)
            .ok_or_else(|| Halt::Error(format!("the reviewer {name} is no longer configured")))
    }

    fn job<'j>(
        &'j self,
        role: Role,
        agent: &'j Agent,
        dir: &'j Path,
        tell: &'j (dyn Fn(&str) + Sync),
    ) -> Job<'j> {
        Job {
            agent,
            role,
            task_id: self.name,
            attempt: self.attempt,
            cwd: self.cwd,
            worktree: self.worktree,
            dir,
            key: format!("{}-{}", self.subject.tree, self.subject.brief),
            permission: Permission::ReadOnly,
            network: false,
            timeout: Duration::from_millis(self.settings.limits.timeout_ms),
            daemon: &self.engine.config,
            resume: None,
            forbidden: &self.settings.forbidden_paths,
            scope: self.scope,
            on_activity: tell,
        }
    }
}

/// Moves the findings' anchors to `tree`.
pub(crate) fn carry(
    ledger: &mut Ledger,
    repo: &Repo,
    tree: &TreeId,
    changed: &[RepoPath],
) -> Result<(), Halt> {
    let Some(old) = ledger.anchored_in().filter(|old| *old != tree).cloned() else {
        return Ok(());
    };
    let objects = repo.objects()?;
    if ledger.findings().is_empty() || !objects.has_tree(&old) {
        ledger.carry_by_search(tree, changed, &objects);
    } else {
        ledger.carry(tree, &repo.diff(&old, tree)?.files, &objects);
    }
    Ok(())
}

/// What to say of the edits that were undone after a sitting, if there were any.
pub(crate) fn undone_edits(undone: Vec<RepoPath>) -> Option<String> {
    (!undone.is_empty()).then(|| {
        format!(
            "A reviewer edited {}. The edits were undone.",
            some_of(undone, 10)
        )
    })
}

/// Each reviewer's name and program, the supervisor first.
pub(crate) fn seats(settings: &Settings) -> Vec<(String, String)> {
    let supervisor = settings
        .review
        .supervisor
        .as_ref()
        .map_or("checks", |agent| agent.cli.name());
    let others = settings
        .review
        .reviewers
        .iter()
        .map(|it| (it.name.as_str(), it.agent.cli.name()));
    [(SUPERVISOR, supervisor)]
        .into_iter()
        .chain(others)
        .map(|(name, cli)| (name.to_owned(), cli.to_owned()))
        .collect()
}

impl AgentRun {
    /// A run that names no conversation leaves the `resumed` one in place.
    pub fn of<A>(
        role: Role,
        name: &str,
        agent: &Agent,
        run: &galley_agent::Run<A>,
        resumed: Option<&Session>,
    ) -> Self {
        Self {
            role,
            name: name.to_owned(),
            cli: agent.cli.name().to_owned(),
            usage: run.usage,
            duration_ms: run.duration_ms,
            session: run.session.clone().or(resumed.cloned()),
        }
    }
}
