//! One tree's way through the path rules, the checks, the reviewers and the gate.

pub(super) mod single_round;

use std::path::{Path, PathBuf};

use galley_contract::{
    ActivityKind, Agent, CheckResult, Error, Exclusion, FailureKind, Permission, RepoPath,
    ReviewBackground, Settings, Usage, count, digest,
};
use galley_review::{
    Decision, Gate, Inspected, Inspection, PathsCleared, Subject, check_inspected,
};
use galley_task::{RoundState, RunResult, WaitReason};
use galley_vcs::{Patch, Snapshot, Start, Worktree};
use galley_work::{EvidenceName, LocalWorker, TaskContext, leave_out_tracked_folders};

use super::record::Record;
use super::{BranchReview, ReviewView, view};
use crate::checks::{OneRun, reserve_ports};
use crate::error::StepResult;
use crate::rounds::{self, Briefing, Round, RoundRunner};
use crate::{Result, spending};

/// The brief of a change for which no goal was given.
const BRIEF: &str = "own work";

/// The change under review.
pub(super) struct Change {
    pub subject: Subject,
    pub patch: Patch,
    pub paths: Vec<RepoPath>,
    pub excluded: Vec<Exclusion>,
    inspected: Inspected,
}

/// What this run of the command has done.
#[derive(Default)]
pub(super) struct Effort {
    pub checks: Vec<CheckResult>,
    pub agent_runs: usize,
    pub usage: Usage,
    /// How long the agents ran, added up.
    pub duration_ms: u64,
    /// The folder of evidence. A review with nothing new needs none.
    pub evidence: Option<PathBuf>,
    /// The reviewers' checkout, once one has been asked.
    checkout: Option<Worktree>,
}

struct Judge<'a> {
    review: &'a BranchReview<'a>,
    settings: &'a Settings,
    change: &'a Change,
    record: Record,
    effort: Effort,
}

pub(super) fn judge(
    review: &BranchReview,
    record: Record,
    settings: &Settings,
) -> StepResult<ReviewView> {
    let change = read_change(review, settings)?;
    let mut judge = Judge {
        review,
        settings,
        change: &change,
        record,
        effort: Effort::default(),
    };
    let reasons = judge.reasons_against()?;
    Ok(view::conclude(
        review,
        settings,
        &change,
        &judge.record.state,
        &judge.effort,
        reasons,
    )?)
}

fn read_change(review: &BranchReview, settings: &Settings) -> Result<Change> {
    let BranchReview { repo, target, .. } = review;
    let Snapshot { tree, excluded } = if target.is_working_tree {
        repo.snapshot(review.services.root.path())?
    } else {
        Snapshot {
            tree: repo.objects()?.tree_of(&target.head)?,
            excluded: Vec::new(),
        }
    };
    if review.options.fix && tree != repo.objects()?.tree_of(&target.head)? {
        return Err(Error::invalid(
            "a task would not see your uncommitted changes, so --fix cannot work on them",
        )
        .hint("Commit them first, or review without --fix"));
    }
    let base_tree = repo.objects()?.tree_of(&target.base)?;
    let mut inspection = Inspection::new([]);
    let patch = repo.inspect_diff(&base_tree, &tree, None, &mut |line| inspection.feed(line))?;
    let mut inspected = inspection.finish(&patch.files, &settings.checks);
    leave_out_tracked_folders(&mut inspected, repo, &target.base)?;
    Ok(Change {
        subject: Subject {
            base: target.base.clone(),
            tree,
            brief: review
                .options
                .goal
                .as_ref()
                .map_or(BRIEF.to_owned(), digest),
            report: None,
        },
        inspected,
        paths: patch.changed_paths(),
        patch,
        excluded,
    })
}

impl Judge<'_> {
    /// Why the tree does not pass. It passes if there is no reason.
    fn reasons_against(&mut self) -> StepResult<Vec<String>> {
        let Change {
            subject,
            paths,
            excluded,
            inspected,
            ..
        } = self.change;
        let progress = self.review.progress();
        for left_out in excluded {
            progress.emit(
                ActivityKind::Note,
                &format!("Left out {}: {}", left_out.path, left_out.reason),
            );
        }
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let size = count(paths.len(), "path");
        let text = format!(
            "Reviewing {}: {size} since {}",
            self.review.target.name,
            subject.base.short()
        );
        progress.emit(ActivityKind::Step, &text);
        let cleared = match check_inspected(&subject.tree, paths, inspected, self.settings) {
            Ok(cleared) => cleared,
            Err(failure) => return Ok(vec![failure.message + flag_for(failure.kind)]),
        };
        if self.review.options.checks {
            self.run_checks()?;
        }
        if !self
            .effort
            .checks
            .iter()
            .any(|check| check.required && !check.passed)
        {
            self.bring_ledger_up()?;
            self.finish_round()?;
        }
        loop {
            match self.decide(&cleared) {
                Decision::CatchUp(reviewers) => {
                    self.record.state.call_back(reviewers);
                    self.finish_round()?;
                }
                Decision::Accept(_) => return Ok(Vec::new()),
                Decision::Revise { feedback } => return Ok(feedback),
                Decision::HardStop(reason) | Decision::NeedsPerson(reason) => {
                    return Ok(vec![reason]);
                }
            }
        }
    }

    fn run_checks(&mut self) -> Result {
        let BranchReview {
            services,
            repo,
            scope,
            scratch,
            ..
        } = self.review;
        let settings = self.settings;
        let progress = self.review.progress();
        if settings.checks.is_empty() {
            let text = "The quality profile has no `required_checks`, so none is run";
            progress.emit(ActivityKind::Warning, text);
            return Ok(());
        }
        let evidence = open_evidence(&mut self.effort.evidence, self.review)?;
        let run = OneRun {
            services,
            scratch,
            repo,
            scope,
            settings,
            evidence,
        };
        // The change may be a stranger's, so it gets none of the user's `.worktreeinclude` files.
        let checked = run.check(&start_of(&self.change.subject), None)?;
        for notice in &checked.notices {
            progress.emit(ActivityKind::Warning, notice);
        }
        if let Some(failure) = checked.setup_failure {
            return Err(Error::needs_user(failure));
        }
        self.effort.checks = checked.results;
        Ok(())
    }

    /// Moves the findings to this tree, files the replies that they have had, and notes who the
    /// reviewers are now.
    fn bring_ledger_up(&mut self) -> Result {
        let BranchReview {
            options,
            repo,
            target,
            scratch,
            ..
        } = self.review;
        let Change { subject, paths, .. } = self.change;
        let state = &mut self.record.state;
        if !options.no_history {
            repo.pin_tree(&scratch.id, &subject.tree, &subject.base)?;
        }
        rounds::carry(&mut state.ledger, repo, subject, paths)?;
        if let Some(pull) = &target.pull {
            for dispute in pull.file_disputes(&mut state.ledger)? {
                let text = format!("{} disputes {}", dispute.author, dispute.finding);
                self.review.progress().emit(ActivityKind::Note, &text);
            }
        }
        let rules = rounds::rules_digest(repo, &repo.objects()?.tree_of(&target.base_tip)?)?;
        state.seat_reviewers(&self.settings.review, Some(&rules));
        Ok(())
    }

    /// Asks the reviewers until nobody is due, and enters their answers.
    fn finish_round(&mut self) -> StepResult {
        let BranchReview {
            options,
            repo,
            scratch,
            ..
        } = self.review;
        let Change { subject, paths, .. } = self.change;
        let question = serde_json::json!([subject, self.record.state.ledger, self.settings.review]);
        self.record.keep_answers_to(digest(question.to_string()));
        loop {
            let state = self.record.state.clone();
            let round = Round::open(
                repo.clone(),
                self.settings,
                &state,
                subject.clone(),
                paths,
                false,
            )?;
            let has_money = |_: &&Agent| {
                spending::wait_while(self.review.services, WaitReason::DailySpend).is_ok()
            };
            if round.plan().due().is_empty() && round.due_verifier()?.filter(has_money).is_none() {
                self.record.state.ledger = round.close()?;
                break;
            }
            self.ask(&round)?;
        }
        self.record.state.round = RoundState::Closed;
        self.review.save(&self.record)?;
        if !options.no_history {
            repo.unpin_trees(&scratch.id, &self.record.trees())?;
        }
        Ok(())
    }

    fn ask(&mut self, round: &Round) -> StepResult {
        let review = self.review;
        let BranchReview {
            services,
            repo,
            scope,
            target,
            ..
        } = review;
        // A paused provider is tried all the same, as the waiting person may just have logged in.
        let permit = |agent: &Agent| {
            galley_agent::check_ready(agent, &services.config, Permission::ReadOnly)
                .map_err(Error::needs_user)?;
            spending::wait_while(services, WaitReason::DailySpend)
        };
        let Effort {
            checks,
            agent_runs,
            usage,
            duration_ms,
            evidence,
            checkout,
        } = &mut self.effort;
        let evidence_root = open_evidence(evidence, review)?;
        let checkout = match checkout {
            Some(checkout) => checkout,
            None => {
                self.change
                    .patch
                    .save_as(&evidence_root.join("diff.patch"))?;
                let start = start_of(&self.change.subject);
                checkout.insert(Worktree::create_sparse(
                    repo,
                    review.scratch.site(),
                    &start,
                    &self.settings.sparse,
                )?)
            }
        };
        let ports = reserve_ports(services, &review.scratch.id)?;
        let context = TaskContext {
            first_port: Some(ports.0),
            ..TaskContext::default()
        };
        let commits = repo.own_commits_since(&target.base, &target.head)?;
        let runner = RoundRunner {
            services,
            progress: review.progress(),
            owner: &review.scratch.id,
            attempt: round.plan().number(),
            folder: None,
            evidence_root,
            evidence: EvidenceName::default(),
            trusted_tree: repo.objects()?.tree_of(&target.base_tip)?,
            whole_patch: &self.change.patch,
            briefing: Briefing {
                goal: target.goal(review.options.goal.as_deref()),
                background: ReviewBackground {
                    is_own_work: true,
                    by_model: review.options.by_model,
                    commit_messages: commits.into_iter().map(|commit| commit.message).collect(),
                    ..ReviewBackground::default()
                },
                checks: checks.clone(),
                excluded: self.change.excluded.clone(),
                warnings: self.change.inspected.warnings.clone(),
                ..Briefing::default()
            },
            permit: &permit,
        };
        let worker = LocalWorker::new(checkout, evidence_root, &services.config, scope)
            .with_context(context);
        let record = &mut self.record;
        let mut answered = Vec::new();
        let asked = runner.ask(round, &worker, &mut |run, result| {
            *usage += run.usage;
            *agent_runs += 1;
            *duration_ms += run.duration_ms;
            if let RunResult::Reviewed(_) | RunResult::Verified(_) = result {
                answered.push(run.name.clone());
            }
            record.state.record_run(&run, result);
            review.save(record)
        })?;
        if let Some(notice) = rounds::undone_edits_notice(&asked.undone) {
            review.progress().emit(ActivityKind::Warning, &notice);
            let reviewers = record.state.answers_to_withdraw(answered);
            record.state.withdraw_answers(&reviewers, &asked.undone);
            review.save(record)?;
        }
        asked.error.map_or(Ok(()), Err)
    }

    fn decide(&self, cleared: &PathsCleared) -> Decision {
        let state = &self.record.state;
        let gate = Gate {
            ledger: &state.ledger,
            subject: &self.change.subject,
            panel: &state.panel(&self.settings.review, &self.change.paths),
            criteria: &[],
            checks: if self.review.options.checks {
                &self.settings.checks
            } else {
                &[]
            },
            results: &self.effort.checks,
            since_round: 0,
        };
        gate.decide(cleared)
    }
}

/// The folder of evidence, made on first use.
fn open_evidence<'a>(evidence: &'a mut Option<PathBuf>, review: &BranchReview) -> Result<&'a Path> {
    match evidence {
        Some(folder) => Ok(folder),
        None => Ok(evidence.insert(review.scratch.new_evidence(!review.options.no_history)?)),
    }
}

/// HEAD is the base and the index holds the tree, so `git diff --cached` shows the change.
fn start_of(subject: &Subject) -> Start {
    let Subject { base, tree, .. } = subject.clone();
    Start {
        head: base.clone(),
        base,
        tree,
        conflicts: Vec::new(),
    }
}

/// Names the flag that stands in for the task file's key which a closed gate mentions.
fn flag_for(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::SecretDetected => " For a review, that setting is --allow-secrets.",
        FailureKind::TooManyChanges => " For a review, that setting is --max-changed-paths.",
        _ => "",
    }
}
