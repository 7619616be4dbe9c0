//! One round of review, or the catching up that ends one.

use galley_contract::{
    Permission, Phase, ReviewRequest, SUPERVISOR, Settings, count, digest, one_line, some_of,
};
use galley_review::{Answer, Ledger, Panel, Subject};
use galley_store::write_evidence;
use galley_vcs::{Repo, Tool};

use super::{Halt, Result, Run, known};
use crate::ActivityKind;
use crate::history::{Attempt, Event};
use crate::panel::{self, Agenda, Sitting};

impl Run<'_> {
    pub(super) fn review(&mut self) -> Result {
        if self.submission_stands()? {
            self.hold_round(true)
        } else {
            Ok(())
        }
    }

    /// Before a person approves: what the others reported is overruled too, even if one reviewer never answered.
    pub fn enter_partial_round(&mut self) -> Result {
        if self.attempt()?.review.answers.is_empty() {
            Ok(())
        } else {
            self.hold_round(false)
        }
    }

    fn hold_round(&mut self, may_ask: bool) -> Result {
        let (settings, repo, attempt) = (self.settings()?, self.repo()?, self.attempt()?.clone());
        let (subject, paths) = (
            self.subject(&attempt)?,
            &known(attempt.staged.as_ref(), "submission")?.paths,
        );
        let mut ledger = self.task.state.ledger.clone();
        panel::carry(&mut ledger, &repo, &subject.tree, paths)?;

        let (state, answers) = (&self.task.state, &attempt.review.answers);
        let agenda = Agenda {
            settings: &settings.review,
            subject: &subject,
            panel: &Panel::new(&settings.review, paths, state.pick.as_ref()),
            catch_up: &attempt.review.catch_up,
            // A person who requeues a task wants it looked at again, even if nothing has changed.
            insist: ledger.round() == state.earlier_rounds && !state.recent_attempts().is_empty(),
            answers,
        };
        let due = agenda.due(&ledger);
        if may_ask && !due.is_empty() {
            return self.ask_reviewers(
                &settings,
                &repo,
                &ledger,
                &subject,
                agenda.round(&ledger),
                &due,
            );
        }

        agenda.close(&mut ledger, &repo.objects()?);
        if let Some(answer) = answers.iter().find(|answer| answer.reviewer == SUPERVISOR) {
            write_evidence(
                &self.attempt_dir()?.join("supervisor_verdict.json"),
                &answer.verdict,
            )?;
        }
        if !answers.is_empty() {
            let open = count(ledger.open_findings(&settings.review).len(), "open finding");
            self.say(
                ActivityKind::Note,
                &format!("Score {}, {open}", ledger.score(&settings.review)),
            );
        }
        if settings.review.supervisor.is_none() && !self.task.state.requests.is_empty() {
            self.notice(
                "Nobody has judged whether the revision requests were met: the supervisor is `checks`.".into(),
            )?;
        }
        self.record(Event::Ruled {
            ledger: Box::new(ledger),
        })
    }

    /// Records each run as it ends. The step then comes again, and finds nobody left to ask.
    fn ask_reviewers(
        &mut self,
        settings: &Settings,
        repo: &Repo,
        ledger: &Ledger,
        subject: &Subject,
        round: u32,
        due: &[String],
    ) -> Result {
        self.notice_shared_changes()?;
        let (attempt, id, scope) = (
            self.attempt()?.clone(),
            self.task.id.clone(),
            self.scope.clone(),
        );
        let (engine, cwd, site, dir) =
            (self.engine, self.cwd()?, self.site()?, self.attempt_dir()?);
        let base_tree = repo.objects()?.tree_of(&subject.base)?;
        let whole = self.worktree()?.patch()?;
        let mut common = self.common_request(&attempt, settings, subject, round)?;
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
            scope: &scope,
            settings,
            name: id.as_str(),
            attempt: attempt.number,
            worktree: &site.path,
            cwd: &cwd,
            evidence: &dir.join("reviews"),
            ledger,
            subject,
            trusted: &base_tree,
            whole: &whole,
            common,
            runs: self.task.state.runs.clone(),
            sessions: self.task.state.sessions.clone(),
            faults: attempt.review.faults.clone(),
            picked: self.task.state.pick.is_some(),
            tell: &|kind, text| engine.say(&id, kind, text),
        };
        for name in due {
            self.check_spending(Phase::Supervisor, sitting.reviewer(name)?.1)?;
        }

        self.worktree()?.admit(Tool::Reviewer)?;
        let asked = sitting.hold(due, |run, result| {
            self.record(Event::AgentRan { run, result })
        });
        if let Some(notice) = panel::undone_edits(self.worktree()?.tidy()?) {
            self.notice(notice)?;
        }
        match asked {
            Err(Halt::Stop(mut failure)) => {
                failure
                    .message
                    .extend(unentered_findings(&self.attempt()?.review.answers));
                Err(Halt::Stop(failure))
            }
            other => other,
        }
    }

    /// Nothing that the executor claims is in it: being told that a finding is fixed invites agreement.
    fn common_request(
        &self,
        attempt: &Attempt,
        settings: &Settings,
        subject: &Subject,
        round: u32,
    ) -> Result<ReviewRequest> {
        let (state, staged) = (
            &self.task.state,
            known(attempt.staged.as_ref(), "submission")?,
        );
        Ok(ReviewRequest {
            goal: state.goal.clone(),
            acceptance_criteria: state.criteria(),
            report: report(attempt, settings),
            inputs: state.inputs.clone(),
            skeletons: state.skeletons.clone().unwrap_or_default(),
            checks: attempt.checks.clone().unwrap_or_default(),
            excluded: staged.excluded.clone(),
            changed_paths: staged.paths.clone(),
            outside_scope: staged.outside(settings),
            warnings: staged
                .seen
                .warnings
                .iter()
                .chain(&attempt.notices)
                .cloned()
                .collect(),
            ..panel::blank_request(
                &settings.review,
                subject,
                round,
                self.attempt_dir()?.join("diff.patch"),
            )
        })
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
    attempt
        .answer()
        .filter(|_| settings.permission == Permission::ReadOnly)
        .map(|answer| answer.summary.clone())
}

/// They join the ledger only when the round ends, and a person may be deciding before that.
fn unentered_findings(answers: &[Answer]) -> Option<String> {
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
