//! One round of review, or the catching up that ends one.

use galley_contract::{
    DiffMode, DiffPayload, Permission, Phase, ReviewRequest, SUPERVISOR, Settings, count, digest, some_of,
};
use galley_review::{Ledger, Panel, Subject};
use galley_store::write_evidence;
use galley_vcs::{Guest, Repo};
use jiff::Timestamp;

use super::{Result, Run, known};
use crate::ActivityKind;
use crate::history::{Attempt, Event, State};
use crate::panel::{self, Sitting};

impl Run<'_> {
    pub(super) fn review(&mut self) -> Result {
        if !self.submission_stands()? {
            return Ok(());
        }
        let (settings, repo, attempt) = (self.settings()?, self.repo()?, self.attempt()?.clone());
        let (subject, paths) = (self.subject(&attempt)?, &known(attempt.staged.as_ref(), "submission")?.paths);
        let mut ledger = self.task.state.ledger.clone();
        panel::carry(&mut ledger, &repo, &subject.tree, paths)?;

        let panel = Panel::new(&settings.review, paths, self.task.state.pick.as_ref());
        // A person who requeues a task wants it looked at again, even if nothing has changed.
        let is_first_since_requeue =
            ledger.round() == self.task.state.earlier_rounds && !self.task.state.recent_attempts().is_empty();
        let opens_round =
            attempt.review.catch_up.is_empty() && (ledger.needs_round(&subject, &panel) || is_first_since_requeue);
        let mut due = if opens_round { ledger.due(&subject, &panel) } else { attempt.review.catch_up.clone() };
        due.retain(|name| attempt.review.answers.iter().all(|answer| answer.reviewer != *name));
        due.retain(|name| {
            name == SUPERVISOR || settings.review.reviewers.iter().any(|reviewer| reviewer.name == *name)
        });
        if !due.is_empty() {
            let round = ledger.round() + u32::from(opens_round);
            return self.ask_reviewers(&settings, &repo, &ledger, &subject, round, due);
        }

        let mut answers = attempt.review.answers;
        // Ids must not depend on who happened to finish first.
        answers.sort_by_key(|answer| {
            settings.review.reviewers.iter().position(|reviewer| reviewer.name == answer.reviewer)
        });
        if opens_round {
            ledger.record_round(&subject, &panel, Timestamp::now(), &answers, &repo.objects()?);
        } else if !answers.is_empty() {
            ledger.record_catch_up(&subject, &panel, Timestamp::now(), &answers, &repo.objects()?);
        }
        if let Some(answer) = answers.iter().find(|answer| answer.reviewer == SUPERVISOR) {
            write_evidence(&self.attempt_dir()?.join("supervisor_verdict.json"), &answer.verdict)?;
        }
        if !answers.is_empty() {
            let open = count(ledger.open_findings(&settings.review).len(), "open finding");
            self.say(ActivityKind::Note, &format!("Score {}, {open}", ledger.score(&settings.review)));
        }
        self.record(Event::Ruled { ledger: Box::new(ledger) })
    }

    /// Records each run as it ends. The step then comes again, and finds nobody left to ask.
    fn ask_reviewers(
        &mut self,
        settings: &Settings,
        repo: &Repo,
        ledger: &Ledger,
        subject: &Subject,
        round: u32,
        due: Vec<String>,
    ) -> Result {
        self.notice_shared_changes()?;
        let (attempt, id, custody) = (self.attempt()?.clone(), self.task.id.clone(), self.custody.clone());
        let (engine, cwd, site, dir) = (self.engine, self.cwd()?, self.site()?, self.attempt_dir()?);
        let base_tree = repo.objects()?.tree_of(&subject.base)?;
        let mut common = common_request(&self.task.state, &attempt, settings, subject, round)?;
        (common.rules, common.diff.full_patch) = (panel::rules(repo, &base_tree)?, dir.join("diff.patch"));
        // What the checks wrote came after staging.
        let late = self
            .worktree()?
            .exclusions()
            .into_iter()
            .filter(|late| common.excluded.iter().all(|it| it.path != late.path));
        common.excluded.extend(late.collect::<Vec<_>>());
        let sitting = Sitting {
            engine,
            repo,
            custody: &custody,
            settings,
            name: id.as_str(),
            attempt: attempt.number,
            worktree: &site.path,
            cwd: &cwd,
            evidence: &dir.join("reviews"),
            ledger,
            subject,
            whole: &repo.diff(&base_tree, &subject.tree)?,
            common,
            runs: self.task.state.runs.clone(),
            sessions: self.task.state.sessions.clone(),
            tell: &|text| engine.say(&id, ActivityKind::Agent, text),
        };
        for name in &due {
            self.check_spending(Phase::Supervisor, sitting.reviewer(name)?.1)?;
        }

        self.worktree()?.admit(Guest::Reviewer)?;
        let wants_pick =
            settings.review.auto_select && self.task.state.pick.is_none() && due.iter().any(|name| name != SUPERVISOR);
        let asked = match settings.review.supervisor.as_ref().filter(|_| wants_pick) {
            Some(agent) => sitting.select(agent).and_then(|(run, result)| self.record(Event::AgentRan { run, result })),
            None => {
                self.say(ActivityKind::Step, &format!("Round {round}: review by {}", due.join(", ")));
                let with_faults = due
                    .into_iter()
                    .map(|name| (name.clone(), attempt.review.faults.get(&name).cloned().unwrap_or_default()));
                sitting.ask_all(with_faults.collect(), |run, result| self.record(Event::AgentRan { run, result }))
            }
        };
        let undone = self.worktree()?.tidy()?;
        if !undone.is_empty() {
            self.notice(format!("A reviewer edited {}. The edits were undone.", some_of(undone, 10)))?;
        }
        asked
    }

    pub(super) fn subject(&self, attempt: &Attempt) -> Result<Subject> {
        Ok(Subject {
            base: self.base()?,
            tree: known(attempt.tree().cloned(), "submission")?,
            brief: self.task.state.brief(),
            report: report(attempt, &*self.settings()?).map(digest),
        })
    }
}

fn report(attempt: &Attempt, settings: &Settings) -> Option<String> {
    attempt.answer().filter(|_| settings.permission == Permission::ReadOnly).map(|answer| answer.summary.clone())
}

/// Nothing that the executor claims is in it: being told that a finding is fixed invites agreement.
fn common_request(
    state: &State,
    attempt: &Attempt,
    settings: &Settings,
    subject: &Subject,
    round: u32,
) -> Result<ReviewRequest> {
    let staged = known(attempt.staged.as_ref(), "submission")?;
    Ok(ReviewRequest {
        round,
        reviewer: String::new(),
        focus: None,
        goal: state.goal.clone(),
        acceptance_criteria: state.criteria(),
        earlier_acceptance: Vec::new(),
        base: subject.base.clone(),
        tree: subject.tree.clone(),
        report: report(attempt, settings),
        inputs: state.inputs.clone(),
        skeletons: state.skeletons.clone().unwrap_or_default(),
        checks: attempt.checks.clone().unwrap_or_default(),
        excluded: staged.excluded.clone(),
        changed_paths: staged.paths.clone(),
        outside_scope: staged.outside(settings),
        warnings: staged.seen.warnings.iter().chain(&attempt.notices).cloned().collect(),
        rules: None,
        dimensions: settings.review.dimensions.clone(),
        blocking_severities: settings.review.policy.blocking_severities.clone(),
        guidance: settings.review.guidance.clone(),
        diff: DiffPayload {
            mode: DiffMode::Full,
            text: String::new(),
            omitted: Vec::new(),
            full_patch: Default::default(),
        },
        open_findings: Vec::new(),
        dismissed_findings: Vec::new(),
        fault: None,
    })
}
