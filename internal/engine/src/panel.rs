//! Putting a tree before its reviewers. A task's rounds and `galley review` share this.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use galley_agent::{Job, Outcome, SelectionRequest, Session};
use galley_contract::{
    Agent, DiffMode, ErrorKind, Failure, Permission, Phase, RepoPath, ReviewRequest, Role, SUPERVISOR, Settings,
    TreeId, one_line,
};
use galley_process::Custody;
use galley_review::{Answer, Ledger, Look, Panel, Pick, Subject, check_answer};
use galley_store::At;
use galley_vcs::{Patch, Repo};

use crate::Engine;
use crate::history::{AgentRun, Hold, RunResult};
use crate::steps::Halt;

const RULES_FILES: [&str; 3] = [".galley/review.md", "REVIEW.md", ".codereview.md"];
const LONGEST_RULES: usize = 32 << 10;

/// A reviewer whose answer cannot be used is asked once more, and no more.
const MOST_TRIES: usize = 2;

/// The name under which `select: auto` runs.
pub(crate) const SELECTOR: &str = "(selection)";

/// One sitting of the reviewers on one tree.
pub(crate) struct Sitting<'a> {
    pub engine: &'a Engine,
    pub repo: &'a Repo,
    pub custody: &'a Custody,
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
    /// From the base.
    pub whole: &'a Patch,
    /// What everyone is told. The parts that differ between reviewers are filled in here.
    pub common: ReviewRequest,
    /// How often each reviewer has run before, and the conversation that it left.
    pub runs: BTreeMap<String, u32>,
    pub sessions: BTreeMap<String, Session>,
    pub tell: &'a (dyn Fn(&str) + Sync),
}

impl Sitting<'_> {
    /// Asks each of `reviewers`, given with the faults of its answers so far, in parallel. `record` gets every run as
    /// soon as it ends, so that one reviewer's failure does not cost another's answer.
    pub fn ask_all(
        &self,
        reviewers: Vec<(String, Vec<String>)>,
        mut record: impl FnMut(AgentRun, RunResult) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let (sender, runs) = mpsc::channel();
        std::thread::scope(|scope| {
            let spawn = |(name, faults): (String, Vec<String>)| {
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
                scope.spawn(move || self.ask(&name, faults, &report))
            };
            let asking: Vec<_> = reviewers.into_iter().map(spawn).collect();
            drop(sender);
            for (run, result, done) in runs {
                let _ = done.send(record(run, result));
            }
            let endings =
                asking.into_iter().map(|asked| asked.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            endings.collect::<Vec<_>>().into_iter().collect()
        })
    }

    fn ask(
        &self,
        name: &str,
        mut faults: Vec<String>,
        report: &dyn Fn(AgentRun, RunResult) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let (role, agent, focus) = self.reviewer(name)?;
        let mut session = self.sessions.get(name).filter(|session| session.fits(agent)).cloned();
        let mut look = self.ledger.look(name, self.subject);
        let mut number = self.runs.get(name).copied().unwrap_or(0);
        while faults.len() < MOST_TRIES {
            number += 1;
            let request = self.request(name, focus, &look, faults.last())?;
            let dir = self.evidence.join(format!("{name}-{number}"));
            let tell = |text: &str| (self.tell)(&format!("{name}: {text}"));
            let job = Job { resume: session.as_ref(), ..self.job(role, agent, &dir, &tell) };
            let run = galley_agent::review(&job, &request).at(&dir)?;
            self.engine.account_for(agent, &dir.to_string_lossy(), &run)?;
            let mut record = AgentRun::of(role, name, agent, &run, session.as_ref());
            let (result, ending) = match run.outcome {
                Outcome::Answered(verdict) => match check_answer(&request, &verdict, role == Role::Supervisor) {
                    Ok(()) => (RunResult::Reviewed(Box::new(Answer::new(&request, verdict))), Some(Ok(()))),
                    Err(fault) => (RunResult::Unusable(fault), None),
                },
                Outcome::BadAnswer(fault) | Outcome::Crashed(fault) => (RunResult::Unusable(fault), None),
                Outcome::TimedOut => (RunResult::Unusable("it ran past `timeout_ms`".into()), None),
                Outcome::Idle => (RunResult::Unusable("it was silent for longer than `idle_timeout`".into()), None),
                Outcome::ResumeFailed(why) if session.is_none() => (RunResult::Unusable(why), None),
                Outcome::ResumeFailed(_) => {
                    (record.session, look) = (None, Look::Full);
                    (RunResult::Void, None)
                }
                Outcome::Limited(_) => (RunResult::Void, Some(Err(Halt::Wait(Hold::Provider(agent.cli.provider()))))),
                Outcome::Stopped => (RunResult::Void, Some(Err(Halt::Interrupted))),
            };
            if let RunResult::Unusable(fault) = &result {
                tell(&format!("its answer cannot be used: {}", one_line(fault, 300)));
                faults.push(fault.clone());
            }
            session = record.session.clone();
            report(record, result)?;
            if let Some(ending) = ending {
                return ending;
            }
        }
        let who = if name == SUPERVISOR { "The supervisor".to_owned() } else { format!("The reviewer {name}") };
        let message =
            format!("{who} gave no usable answer in two tries. The last: {}", faults.pop().unwrap_or_default());
        Err(Halt::Stop(Failure::new(Phase::Supervisor, ErrorKind::SupervisorFailed, message)))
    }

    /// One cheap call that picks among the eligible reviewers. If it fails in any way, nobody is left out.
    pub fn select(&self, agent: &Agent) -> Result<(AgentRun, RunResult), Halt> {
        let everyone = Panel::new(&self.settings.review, &self.common.changed_paths, None);
        let offered =
            everyone.members().iter().map(|member| (member.name.clone(), member.focus.clone().unwrap_or_default()));
        let (goal, changed_paths) = (self.common.goal.clone(), self.common.changed_paths.clone());
        let request = SelectionRequest { goal, changed_paths, reviewers: offered.collect() };
        let dir = self.evidence.with_file_name("selection");
        let run = galley_agent::select(&self.job(Role::Reviewer, agent, &dir, self.tell), &request).at(&dir)?;
        self.engine.account_for(agent, &dir.to_string_lossy(), &run)?;
        let pick = match &run.outcome {
            Outcome::Answered(selection) => Pick::new(everyone.members(), selection),
            Outcome::Stopped => return Err(Halt::Interrupted),
            _ => Pick::default(),
        };
        Ok((AgentRun::of(Role::Reviewer, SELECTOR, agent, &run, None), RunResult::Picked(pick)))
    }

    pub fn reviewer(&self, name: &str) -> Result<(Role, &Agent, Option<&String>), Halt> {
        let review = &self.settings.review;
        let supervisor =
            review.supervisor.as_ref().filter(|_| name == SUPERVISOR).map(|it| (Role::Supervisor, it, None));
        let other = || {
            review.reviewers.iter().find(|it| it.name == name).map(|it| (Role::Reviewer, &it.agent, it.focus.as_ref()))
        };
        supervisor.or_else(other).ok_or_else(|| Halt::Error(format!("the reviewer {name} is no longer configured")))
    }

    fn job<'j>(&'j self, role: Role, agent: &'j Agent, dir: &'j Path, tell: &'j (dyn Fn(&str) + Sync)) -> Job<'j> {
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
            custody: self.custody,
            on_activity: tell,
        }
    }

    fn request(
        &self,
        name: &str,
        focus: Option<&String>,
        look: &Look,
        fault: Option<&String>,
    ) -> Result<ReviewRequest, Halt> {
        let mut request = self.common.clone();
        let delta = self.delta(look)?;
        let (mode, shown) = match (look, &delta) {
            (Look::Unchanged, _) => (DiffMode::Unchanged, None),
            (_, Some(delta)) => (DiffMode::Delta, Some(delta)),
            (Look::Delta { .. }, None) => {
                request.warnings.push(LOST_DELTA.to_owned());
                (self.tell)(LOST_DELTA);
                (DiffMode::Full, Some(self.whole))
            }
            (Look::Full, None) => (DiffMode::Full, Some(self.whole)),
        };
        let files = shown.map_or(&[][..], |patch| &patch.files);
        let section = |file: &_| shown.and_then(|patch| patch.text(file).ok()).unwrap_or_default();
        request.diff = self.ledger.payload(name, mode, files, &self.whole.files, request.diff.full_patch, section);
        (request.reviewer, request.focus, request.fault) = (name.to_owned(), focus.cloned(), fault.cloned());
        request.open_findings = self.ledger.findings_for(name, &self.settings.review);
        request.dismissed_findings = self.ledger.dismissed_findings();
        if name == SUPERVISOR && mode != DiffMode::Full {
            request.earlier_acceptance = self.ledger.acceptance().to_vec();
        }
        Ok(request)
    }

    /// What changed since a reviewer's last look, without what a new base brought in, if that can be told.
    fn delta(&self, look: &Look) -> Result<Option<Patch>, Halt> {
        let Look::Delta { tree, base } = look else { return Ok(None) };
        if !self.repo.objects()?.has_tree(tree) {
            return Ok(None);
        }
        let replayed = || self.repo.replay(tree, base, &self.subject.base).ok().filter(|it| it.conflicts.is_empty());
        let from = if *base == self.subject.base { Some(tree.clone()) } else { replayed().map(|merge| merge.tree) };
        Ok(from.map(|from| self.repo.diff(&from, &self.subject.tree)).transpose()?)
    }
}

const LOST_DELTA: &str =
    "The tree that was last reviewed cannot be replayed onto today's base, so this is a full review.";

/// Moves the findings' anchors to `tree`.
pub(crate) fn carry(ledger: &mut Ledger, repo: &Repo, tree: &TreeId, changed: &[RepoPath]) -> Result<(), Halt> {
    let Some(old) = ledger.anchored_in().filter(|old| *old != tree).cloned() else { return Ok(()) };
    let objects = repo.objects()?;
    if ledger.findings().is_empty() || !objects.has_tree(&old) {
        ledger.carry_by_search(tree, changed, &objects);
    } else {
        ledger.carry(tree, &repo.diff(&old, tree)?.files, &objects);
    }
    Ok(())
}

/// The repository's review rules. They come from the base, so that a change cannot rewrite them for itself.
pub(crate) fn rules(repo: &Repo, base: &TreeId) -> Result<Option<String>, Halt> {
    let (objects, mut found) = (repo.objects()?, Vec::new());
    for path in RULES_FILES.iter().filter_map(|name| name.parse().ok()) {
        found.extend(objects.file(base, &path)?.map(|text| String::from_utf8_lossy(&text).into_owned()));
    }
    Ok((!found.is_empty()).then(|| galley_contract::head_and_tail(&found.join("\n\n"), LONGEST_RULES)))
}

impl AgentRun {
    /// A run that names no conversation leaves the `resumed` one in place.
    pub fn of<A>(role: Role, name: &str, agent: &Agent, run: &galley_agent::Run<A>, resumed: Option<&Session>) -> Self {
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
