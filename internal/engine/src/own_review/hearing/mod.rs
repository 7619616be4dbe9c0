//! One tree's way through the path gates, the checks, the reviewers and the gate.

mod outcome;

use std::collections::BTreeMap;
use std::path::PathBuf;

use galley_contract::{
    CheckResult, FailureKind, Permission, RepoPath, ReviewRequest, Settings, TreeId, Usage, count,
    digest,
};
use galley_review::{
    Decision, Gate, Inspected, Inspection, Panel, PathsCleared, Subject, check_paths,
};
use galley_vcs::{Patch, Snapshot, Start, Tool, Worktree};

use super::{Case, ReviewView};
use crate::ActivityKind;
use crate::history::Hold;
use crate::panel::{self, Agenda, Sitting};
use crate::shell::Shell;
use crate::steps::Halt;

type Result<T = ()> = std::result::Result<T, Halt>;

/// A person's change has no goal or criteria that could be edited, so nothing but its files calls for a new look.
const BRIEF: &str = "own work";

pub(super) struct Hearing<'a, 'c> {
    case: &'a mut Case<'c>,
    settings: &'a Settings,
    snapshot: Snapshot,
    subject: Subject,
    base_tree: TreeId,
    paths: Vec<RepoPath>,
    whole: Patch,
    seen: Inspected,
    checks: Vec<CheckResult>,
    // Both are made on first use: a review with nothing new needs neither.
    checkout: Option<Worktree>,
    evidence: Option<PathBuf>,
    runs: BTreeMap<String, u32>,
    usage: Usage,
}

impl<'a, 'c> Hearing<'a, 'c> {
    pub fn hold(case: &'a mut Case<'c>, settings: &'a Settings) -> Result<ReviewView> {
        let mut hearing = Self::open(case, settings)?;
        let reasons = hearing.judge()?;
        let posted = hearing.post(&reasons)?;
        Ok(hearing.view(reasons, posted))
    }

    fn open(case: &'a mut Case<'c>, settings: &'a Settings) -> Result<Self> {
        let (repo, target) = (&case.repo, &case.target);
        let snapshot = match target.is_working_tree {
            true => repo.snapshot(case.engine.root.path())?,
            false => Snapshot {
                tree: repo.objects()?.tree_of(&target.head)?,
                excluded: Vec::new(),
            },
        };
        let (base_tree, tree) = (
            repo.objects()?.tree_of(&target.base)?,
            snapshot.tree.clone(),
        );
        let mut inspection = Inspection::new([]);
        let whole =
            repo.inspect_diff(&base_tree, &tree, None, &mut |line| inspection.feed(line))?;
        Ok(Self {
            subject: Subject {
                base: target.base.clone(),
                tree,
                brief: BRIEF.to_owned(),
                report: None,
            },
            seen: inspection.finish(&whole.files, &settings.checks),
            paths: whole.changed_paths(),
            case,
            settings,
            snapshot,
            base_tree,
            whole,
            checks: Vec::new(),
            checkout: None,
            evidence: None,
            runs: BTreeMap::new(),
            usage: Usage::default(),
        })
    }

    /// Why the tree does not pass.
    fn judge(&mut self) -> Result<Vec<String>> {
        for left_out in &self.snapshot.excluded {
            self.say(
                ActivityKind::Note,
                &format!("Left out {}: {}", left_out.path, left_out.reason),
            );
        }
        if self.paths.is_empty() {
            return Ok(Vec::new());
        }
        let (name, base) = (&self.case.target.name, self.subject.base.short());
        self.say(
            ActivityKind::Step,
            &format!(
                "Reviewing {name}: {} since {base}",
                count(self.paths.len(), "path")
            ),
        );
        let cleared = match check_paths(
            &self.subject.tree,
            &self.paths,
            &self.seen.secrets,
            self.settings,
        ) {
            Ok(cleared) => cleared,
            Err(failure) => {
                let flag = match failure.kind {
                    FailureKind::SecretDetected => {
                        " For a review, that setting is --allow-secrets."
                    }
                    FailureKind::TooManyChanges => {
                        " For a review, that setting is --max-changed-paths."
                    }
                    _ => "",
                };
                return Ok(vec![failure.message + flag]);
            }
        };
        if self.case.order.checks {
            self.run_checks()?;
        }
        if !self
            .checks
            .iter()
            .any(|check| check.required && !check.passed)
        {
            self.bring_ledger_up()?;
            self.hold_round(&[])?;
        }
        loop {
            match self.decide(&cleared) {
                Decision::CatchUp(reviewers) => self.hold_round(&reviewers)?,
                Decision::Accept(_) => return Ok(Vec::new()),
                Decision::Revise { feedback } => return Ok(feedback),
                Decision::HardStop(why) | Decision::NeedsPerson(why) => return Ok(vec![why]),
            }
        }
    }

    fn run_checks(&mut self) -> Result {
        let (engine, settings, scope) = (self.case.engine, self.settings, self.case.scope.clone());
        if settings.checks.is_empty() {
            self.say(
                ActivityKind::Warning,
                "The quality profile has no `required_checks`, so none is run",
            );
            return Ok(());
        }
        let (top, evidence) = (self.case.desk.site().path, self.evidence()?);
        let (set_up_logs, logs) = (evidence.join("setup"), evidence.join("checks"));
        let shell = Shell {
            settings,
            scope: &scope,
            worktree: &top,
            folder: None,
            logs: &set_up_logs,
        };
        self.checkout()?.admit(Tool::Setup)?;
        shell
            .set_up(&settings.setup, &|text| {
                engine.mention(ActivityKind::Step, text)
            })?
            .map_err(Halt::Error)?;

        let shell = Shell {
            logs: &logs,
            ..shell
        };
        let tell = |text: &str| engine.mention(ActivityKind::Step, text);
        let _turn = engine.wait_to_check(&self.case.repo, settings, &scope, &tell)?;
        self.checks =
            shell.check_all(self.checkout()?, &|kind, text| engine.mention(kind, text))?;
        Ok(())
    }

    /// Moves the findings to this tree, and files the replies that they have had.
    fn bring_ledger_up(&mut self) -> Result {
        let Case {
            engine,
            order,
            repo,
            target,
            desk,
            record,
            ..
        } = &mut *self.case;
        if !order.no_history {
            repo.pin_tree(&desk.id, &self.subject.tree, &self.subject.base)?;
        }
        panel::carry(&mut record.ledger, repo, &self.subject.tree, &self.paths)?;
        for dispute in target.pull.as_ref().map_or(Ok(Vec::new()), |pull| {
            pull.file_disputes(&mut record.ledger)
        })? {
            engine.mention(
                ActivityKind::Note,
                &format!("{} disputes {}", dispute.author, dispute.finding),
            );
        }
        Ok(())
    }

    fn hold_round(&mut self, catch_up: &[String]) -> Result {
        let (record, review) = (&mut self.case.record, &self.settings.review);
        let question = digest(serde_json::json!([self.subject, record.ledger, review]).to_string());
        if std::mem::replace(&mut record.answers_to, question) != record.answers_to {
            record.answers.clear();
        }
        loop {
            let record = &mut self.case.record;
            let agenda = Agenda {
                settings: review,
                subject: &self.subject,
                panel: &Panel::new(review, &self.paths, record.pick.as_ref()),
                catch_up,
                insist: false,
                answers: &record.answers,
            };
            let (due, round) = (agenda.due(&record.ledger), agenda.round(&record.ledger));
            if due.is_empty() {
                agenda.close(&mut record.ledger, &self.case.repo.objects()?);
                break;
            }
            // A pick may pass over those whom the gate sent for, so the gate has to be asked again.
            let had_pick = record.pick.is_some();
            self.ask(round, &due)?;
            if !catch_up.is_empty() && had_pick != self.case.record.pick.is_some() {
                return Ok(());
            }
        }
        self.case.record.answers.clear();
        self.case.save()?;
        if !self.case.order.no_history {
            self.case
                .repo
                .unpin_trees(&self.case.desk.id, &self.case.record.trees())?;
        }
        Ok(())
    }

    fn ask(&mut self, round: u32, due: &[String]) -> Result {
        let (engine, repo, scope) = (
            self.case.engine,
            self.case.repo.clone(),
            self.case.scope.clone(),
        );
        let (before, site, evidence) = (
            self.case.record.clone(),
            self.case.desk.site(),
            self.evidence()?,
        );
        let (subject, patch) = (self.subject.clone(), evidence.join("diff.patch"));
        let sitting = Sitting {
            engine,
            repo: &repo,
            scope: &scope,
            settings: self.settings,
            name: site.task.as_str(),
            attempt: round,
            worktree: &site.path,
            cwd: &site.path,
            evidence: &evidence.join("reviews"),
            ledger: &before.ledger,
            subject: &subject,
            trusted: &repo.objects()?.tree_of(&self.case.target.base_tip)?,
            whole: &repo.diff_at(&self.base_tree, &subject.tree, &patch)?,
            common: ReviewRequest {
                goal: self.case.target.goal(),
                checks: self.checks.clone(),
                excluded: self.snapshot.excluded.clone(),
                changed_paths: self.paths.clone(),
                warnings: self.seen.warnings.clone(),
                ..panel::blank_request(&self.settings.review, &subject, round, patch.clone())
            },
            runs: self.runs.clone(),
            sessions: before.sessions,
            faults: BTreeMap::new(),
            picked: before.pick.is_some(),
            tell: &|kind, text| engine.mention(kind, text),
        };
        for name in due {
            galley_agent::check_ready(
                sitting.reviewer(name)?.1,
                &engine.config,
                Permission::ReadOnly,
            )
            .map_err(Halt::Error)?;
        }
        // A paused provider is tried all the same: the person who is waiting may just have logged in.
        if engine.held_by(&Hold::DailySpend).is_some() {
            return Err(Halt::Wait(Hold::DailySpend));
        }

        self.checkout()?.admit(Tool::Reviewer)?;
        sitting.hold(due, |run, result| {
            self.usage += run.usage;
            *self.runs.entry(run.name.clone()).or_default() += 1;
            self.case.record.note(run, result);
            Ok(self.case.save()?)
        })?;
        if let Some(notice) = panel::undone_edits(self.checkout()?.tidy()?) {
            self.say(ActivityKind::Warning, &notice);
        }
        Ok(())
    }

    fn decide(&self, cleared: &PathsCleared) -> Decision {
        let record = &self.case.record;
        let gate = Gate {
            ledger: &record.ledger,
            subject: &self.subject,
            panel: &Panel::new(&self.settings.review, &self.paths, record.pick.as_ref()),
            criteria: &[],
            checks: if self.case.order.checks {
                &self.settings.checks
            } else {
                &[]
            },
            results: &self.checks,
            since_round: 0,
        };
        gate.decide(cleared)
    }

    /// HEAD is the base and the index holds the tree, so `git diff --cached` shows a reviewer the change.
    fn checkout(&mut self) -> Result<&mut Worktree> {
        let Subject { base, tree, .. } = self.subject.clone();
        let start = Start {
            head: base.clone(),
            base,
            tree,
            conflicts: Vec::new(),
        };
        let create = || Worktree::create(&self.case.repo, self.case.desk.site(), &start);
        let checkout = self.checkout.take().map_or_else(create, Ok)?;
        Ok(self.checkout.insert(checkout))
    }

    fn evidence(&mut self) -> Result<PathBuf> {
        let create = || self.case.desk.new_evidence(!self.case.order.no_history);
        let folder = self.evidence.take().map_or_else(create, Ok)?;
        Ok(self.evidence.insert(folder).clone())
    }

    fn say(&self, kind: ActivityKind, text: &str) {
        self.case.engine.mention(kind, text);
    }
}
