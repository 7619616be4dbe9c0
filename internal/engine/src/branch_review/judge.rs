//! One tree's way through the path gates, the checks, the reviewers and the gate.

use std::path::PathBuf;

use galley_contract::{
    ActivityKind, Agent, CheckResult, Error, Exclusion, FailureKind, Permission, RepoPath,
    Settings, Usage, count, digest,
};
use galley_review::{Decision, Gate, Inspected, Inspection, PathsCleared, Subject, check_paths};
use galley_task::{RoundState, WaitReason};
use galley_vcs::{Patch, Snapshot, Start, Worktree};
use galley_work::{
    CheckJob, EvidenceName, Job, JobKey, LocalWorker, Outcome, SetUpJob, ShellSettings, Worker,
};

use super::record::Record;
use super::{BranchReview, ReviewView, view};
use crate::error::{StepResult, wrong_outcome};
use crate::rounds::{self, Briefing, Round, RoundRunner};
use crate::{Result, spending, steps};

/// A person's change has no goal or criteria to edit, so only its files call for a new look.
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
    /// The checkout and the folder of evidence. A review with nothing new needs neither.
    pub site: Option<(Worktree, PathBuf)>,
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
    let base_tree = repo.objects()?.tree_of(&target.base)?;
    let mut inspection = Inspection::new([]);
    let patch = repo.inspect_diff(&base_tree, &tree, None, &mut |line| inspection.feed(line))?;
    Ok(Change {
        subject: Subject {
            base: target.base.clone(),
            tree,
            brief: BRIEF.to_owned(),
            report: None,
        },
        inspected: inspection.finish(&patch.files, &settings.checks),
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
        let cleared = match check_paths(&subject.tree, paths, &inspected.secrets, self.settings) {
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
            ..
        } = self.review;
        let settings = self.settings;
        let progress = self.review.progress();
        if settings.checks.is_empty() {
            let text = "The quality profile has no `required_checks`, so none is run";
            progress.emit(ActivityKind::Warning, text);
            return Ok(());
        }
        let key = JobKey {
            owner: self.review.scratch.id.clone(),
            attempt: 0,
            name: "checks".into(),
        };
        let (checkout, evidence) =
            open_site(&mut self.effort.site, self.review, &self.change.subject)?;
        let worker = LocalWorker::new(checkout, evidence, &services.config, scope);
        let shell = ShellSettings::of(settings);
        // The change may be a stranger's, so it gets none of the user's `.worktreeinclude` files.
        let set_up = SetUpJob {
            inputs: None,
            commands: settings.setup.clone(),
            shell: shell.clone(),
            logs: EvidenceName::new("setup"),
        };
        if let Outcome::SetUp {
            failure: Some(failure),
            ..
        } = worker.run(&key, &Job::SetUp(set_up), &progress)?
        {
            return Err(Error::needs_user(failure));
        }
        let job = CheckJob {
            tree: self.change.subject.tree.clone(),
            checks: settings.checks.clone(),
            folder: None,
            shell,
            logs: EvidenceName::new("checks"),
        };
        let _turn = steps::wait_to_check(services, repo, settings, scope, progress)?;
        let Outcome::Checked { results, .. } = worker.run(&key, &Job::Check(job), &progress)?
        else {
            return Err(wrong_outcome());
        };
        self.effort.checks = results;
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
            if round.plan().due().is_empty() {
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
            site,
        } = &mut self.effort;
        let (checkout, evidence_root) = open_site(site, review, &self.change.subject)?;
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
                goal: target.goal(),
                checks: checks.clone(),
                excluded: self.change.excluded.clone(),
                warnings: self.change.inspected.warnings.clone(),
                ..Briefing::default()
            },
            permit: &permit,
        };
        let worker = LocalWorker::new(checkout, evidence_root, &services.config, scope);
        let record = &mut self.record;
        let asked = runner.ask(round, &worker, &mut |run, result| {
            *usage += run.usage;
            *agent_runs += 1;
            record.state.record_run(&run, result);
            review.save(record)
        })?;
        if let Some(notice) = rounds::undone_edits_notice(&asked.undone) {
            review.progress().emit(ActivityKind::Warning, &notice);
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

/// The checkout and the folder of evidence, made on first use.
///
/// HEAD is the base and the index holds the tree, so `git diff --cached` shows the change.
fn open_site<'a>(
    site: &'a mut Option<(Worktree, PathBuf)>,
    review: &BranchReview,
    subject: &Subject,
) -> Result<&'a mut (Worktree, PathBuf)> {
    if let Some(opened) = site {
        return Ok(opened);
    }
    let Subject { base, tree, .. } = subject.clone();
    let start = Start {
        head: base.clone(),
        base,
        tree,
        conflicts: Vec::new(),
    };
    let evidence = review.scratch.new_evidence(!review.options.no_history)?;
    let checkout = Worktree::create(&review.repo, review.scratch.site(), &start)?;
    checkout.patch()?.save_as(&evidence.join("diff.patch"))?;
    Ok(site.insert((checkout, evidence)))
}

/// Names the flag that stands in for the task file's key which a closed gate mentions.
fn flag_for(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::SecretDetected => " For a review, that setting is --allow-secrets.",
        FailureKind::TooManyChanges => " For a review, that setting is --max-changed-paths.",
        _ => "",
    }
}
