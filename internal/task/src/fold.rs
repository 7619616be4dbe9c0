//! What each event does to a task.

use std::sync::Arc;

use galley_contract::{CommitId, ExecutorStatus, Failure, OrLog, Role, TreeId};
use jiff::Timestamp;

use crate::repeats::Point;
use crate::{
    AgentRun, Attempt, AttemptStanding, Author, Baseline, BranchOwner, CheckRun, Checkout,
    Configuration, Delivery, Event, FolderState, ForgeEvent, Freshness, Lifecycle, Progress,
    Repeats, RoundState, RunResult, Skeletons, Staged, Task, WaitReason, WorktreePlan,
};

/// The number by which an event of version 1 names its attempt.
const LATEST_ATTEMPT: u32 = 0;

impl Task {
    /// Takes in an event that happened `at`. One that does not fit the state changes nothing.
    pub fn apply(&mut self, at: Timestamp, event: Event) {
        // Tidying up after a task is no news of it.
        if !matches!(event, Event::Pruned) {
            self.updated_at = at;
        }
        self.keep_accepted_state(&event);
        self.follow_in_landing(&event);
        self.follow_in_takeover(&event);
        self.remote.apply(&event);
        match event {
            Event::Queued { file, admitted, .. } => {
                self.file = file;
                self.enqueue(*admitted, at);
            }
            Event::Refused {
                file,
                goal,
                failure,
            } => {
                self.file = file;
                if !goal.is_empty() {
                    self.goal = goal;
                }
                self.lifecycle = Lifecycle::Stopped(failure);
            }
            Event::Requeued {
                admitted,
                request,
                update,
                ..
            } => {
                self.requeue(*admitted, request, update, at);
            }
            Event::Answered {
                admitted,
                text,
                actor,
            } => self.answer(*admitted, actor.attribute(&text), at),
            Event::Told(instruction) => self.instruct(instruction, at),
            Event::TakeRequested { .. } => self.takeover.turn = crate::Turn::Requested,
            Event::Taken { .. } => self.take(),
            Event::EditedByHand(edit) => self.takeover.edits.push(edit),
            Event::SubmittedByHand {
                admitted,
                commit_message,
                ..
            } => self.submit_by_hand(*admitted, commit_message, at),
            Event::FileRenamed { file } => self.file = file,
            Event::Started => self.lifecycle = Lifecycle::Running,
            Event::Parked { wait } => {
                if let Some(WaitReason::Retry { .. }) = wait {
                    self.retries.add(Point::of(self));
                }
                // The remedy may be another setting.
                if let Some(WaitReason::Sandbox { .. }) = wait {
                    self.outdate_configuration();
                }
                self.lifecycle = Lifecycle::Queued(wait);
            }
            Event::Recovered => {
                self.deaths.add(Point::of(self));
                self.lifecycle = Lifecycle::Queued(None);
            }
            Event::CancelRequested { actor } => self.cancellation = Some(actor),
            Event::Configured {
                base,
                settings,
                inputs,
                rules,
                first_port,
            } => {
                self.work.base = Some(base);
                self.configuration = Some(Configuration {
                    settings: Arc::new(*settings),
                    inputs,
                    rules,
                    first_port,
                    freshness: Freshness::Current,
                });
                self.seat_reviewers();
            }
            Event::WorktreePlanned(plan) => self.plan_worktree(plan),
            Event::CheckedOut => self.change_checkout(Checkout::check_out),
            Event::WorktreeLost => {
                self.change_checkout(|checkout| checkout.folder = FolderState::Absent);
            }
            Event::WorktreeRestored { saved_as, lost_run } => {
                self.set_setup(Freshness::Outdated);
                if lost_run {
                    self.discard_unstaged_run(saved_as);
                }
            }
            Event::TeardownOwed => self.preparation.owes_teardown = true,
            Event::TornDown => {
                self.preparation.owes_teardown = false;
                self.set_setup(Freshness::Outdated);
            }
            Event::BaselineChecked {
                passed,
                failed,
                stop,
            } => {
                let tried = &mut self.checks.tried_on_base;
                tried.extend(passed.into_iter().map(|id| (id, true)));
                tried.extend(failed.into_iter().map(|id| (id, false)));
                self.checks.baseline = stop.map_or(Baseline::Settled, Baseline::Red);
            }
            Event::CleanCheckoutFailed => self.checks.clean_checkout_failed = true,
            Event::Confined { sandbox } => self.sandbox = sandbox,
            Event::TaskNoticed { notice } => {
                if !self.notices.contains(&notice) {
                    self.notices.push(notice);
                }
            }
            Event::HooksLost => self.set_setup(Freshness::Outdated),
            Event::SyncWanted { update } => self.want_sync(update),
            Event::Synced => self.work.sync = None,
            Event::Moved(position) => self.move_to(position, at),
            Event::Prepared { tree } => {
                self.set_setup(Freshness::Current);
                self.preparation.holds_inputs = true;
                self.start_from(tree);
            }
            Event::SkeletonsAccepted { tree } => {
                let written = self.preparation.skeletons.list().to_vec();
                self.preparation.skeletons = Skeletons::Accepted(written);
                self.start_from(tree);
            }
            Event::AttemptStarted => self.start_attempt(Author::Executor, Progress::Executing, at),
            Event::AgentRan {
                attempt,
                run,
                result,
            } => self.record_run(attempt, &run, result),
            Event::Staged { attempt, staged } => self.submit(attempt, *staged),
            Event::Unstaged { attempt, by_hook } => self.change_attempt(attempt, |attempt| {
                attempt.unstage();
                attempt.rewrites += u32::from(by_hook);
            }),
            Event::Noticed { attempt, notice } => {
                self.change_attempt(attempt, |attempt| attempt.notices.push(notice));
            }
            Event::Checked {
                attempt,
                results,
                checkout,
                lent,
            } => {
                let run = CheckRun {
                    results,
                    checkout,
                    lent,
                    proof: None,
                };
                self.change_attempt(attempt, |attempt| attempt.set_checks(Some(run)));
            }
            Event::Proved { attempt, proof } => {
                self.change_attempt(attempt, |attempt| attempt.set_proof(proof));
            }
            Event::AnswersWithdrawn { reviewers, edited } => {
                self.review.withdraw_answers(&reviewers, &edited)
            }
            Event::PassedOnBase { check } => {
                self.checks.tried_on_base.insert(check, true);
            }
            Event::RoundClosed { attempt, changes } => {
                self.review.ledger.apply(*changes);
                self.close_round(attempt);
            }
            Event::Ruled { ledger } => {
                self.review.ledger = *ledger;
                self.seat_reviewers();
                self.close_round(LATEST_ATTEMPT);
            }
            Event::CatchUpWanted { reviewers } => self.review.call_back(reviewers),
            Event::SentBack { attempt, rejection } => {
                self.change_attempt(attempt, |attempt| attempt.sent_back = Some((at, rejection)));
            }
            Event::Accepted {
                attempt,
                tree,
                commit,
            } => self.accept(attempt, tree, commit, at),
            Event::PushRefused { rejection } => self.refuse_push(rejection, at),
            Event::Withdrawn { withdrawal } => self.withdraw(withdrawal),
            Event::Released { kept } => self.change_checkout(|checkout| checkout.release(kept)),
            Event::Finished => self.lifecycle = Lifecycle::Finished,
            Event::Stopped { failure } => self.stop(failure),
            Event::Dismissed {
                finding,
                reason,
                by,
            } => self.dismiss(finding, &reason, &by),
            Event::Approved(approval) => self.approve(approval),
            Event::Archived => self.lifecycle = Lifecycle::Archived(self.failure().cloned()),
            Event::Restored { .. } => self.restore(),
            Event::Pruned => self.is_pruned = true,
            Event::Forge(event) => self.apply_forge_event(event),
            Event::Landing(event) => self.apply_landing_event(event, at),
            Event::Remote(_) => {}
        }
        if !matches!(self.lifecycle, Lifecycle::Queued(_)) {
            self.before_requeue = None;
        }
    }

    pub(crate) fn change_attempt(&mut self, number: u32, change: impl FnOnce(&mut Attempt)) {
        let number = match self.latest_attempt() {
            Some(latest) if number == LATEST_ATTEMPT => latest.number,
            _ => number,
        };
        if let Some(attempt) = self
            .attempts
            .iter_mut()
            .rfind(|attempt| attempt.number == number)
        {
            change(attempt);
        }
    }

    pub(crate) fn change_checkout(&mut self, change: impl FnOnce(&mut Checkout)) {
        if let Some(checkout) = &mut self.checkout {
            change(checkout);
        }
    }

    pub(crate) fn set_setup(&mut self, freshness: Freshness) {
        self.change_checkout(|checkout| checkout.set_setup(freshness));
    }

    pub(crate) fn start_attempt(&mut self, author: Author, progress: Progress, at: Timestamp) {
        let number = self.attempts.len() as u32 + 1;
        self.attempts.push(Attempt {
            progress,
            ..Attempt::new(number, author, at)
        });
        self.review.round = RoundState::default();
    }

    fn seat_reviewers(&mut self) {
        if let Some(Configuration {
            settings, rules, ..
        }) = &self.configuration
        {
            self.review
                .seat_reviewers(&settings.review, rules.as_deref());
        }
    }

    fn plan_worktree(&mut self, plan: WorktreePlan) {
        let branch = self
            .checkout
            .take()
            .map_or(BranchOwner::Task, |earlier| earlier.branch);
        self.checkout = Some(Checkout {
            plan,
            folder: FolderState::Reserved,
            branch,
        });
    }

    fn start_from(&mut self, tree: TreeId) {
        if self.attempts.is_empty() {
            self.work.seed = Some(tree.clone());
        }
        self.work.tree = Some(tree);
    }

    fn record_run(&mut self, attempt: u32, run: &AgentRun, result: RunResult) {
        self.usage += run.usage;
        if !matches!(result, RunResult::Void) {
            self.note_participant(run);
        }
        if matches!(run.role, Role::Supervisor | Role::Reviewer | Role::Verifier) {
            return self.review.record_run(run, result);
        }
        self.executor.record(run);
        if matches!(result, RunResult::Executed(_) | RunResult::Crashed(_)) {
            self.instructions.mark_heard();
        }
        let execution = match result {
            RunResult::Executed(answer) if answer.status == ExecutorStatus::NeedsInput => {
                return self.questions.ask(*answer);
            }
            RunResult::Executed(answer) => Ok(*answer),
            RunResult::Crashed(failure) => Err(failure),
            RunResult::SetupPlanned(plan) => return self.preparation.setup_plan = Some(plan),
            RunResult::SkeletonsWritten(skeletons) => {
                return self.preparation.skeletons = Skeletons::Written(skeletons);
            }
            _ => return,
        };
        self.work.lost_run = None;
        for declined in execution
            .iter()
            .flat_map(|answer| &answer.declined_findings)
        {
            if let Some(id) = declined
                .id
                .parse()
                .or_log("read the id of a declined finding")
            {
                let disputed = self.review.ledger.dispute(id, &declined.reason, "executor");
                disputed.or_log("file the executor's dispute");
            }
        }
        self.change_attempt(attempt, |attempt| {
            attempt.progress = Progress::Executed(execution)
        });
    }

    /// Has an agent whose files were lost start again, in a new conversation.
    fn discard_unstaged_run(&mut self, saved_as: Option<String>) {
        if self
            .latest_attempt()
            .is_some_and(|attempt| attempt.submission().is_some())
        {
            return;
        }
        for role in [Role::Executor, Role::Skeleton] {
            self.executor.forget(&AgentRun::name_for(role));
        }
        if let Skeletons::Written(_) = self.preparation.skeletons {
            self.preparation.skeletons = Skeletons::NotWritten;
        }
        self.work.lost_run = saved_as;
        self.change_attempt(LATEST_ATTEMPT, |attempt| {
            if attempt.author == Author::Executor {
                attempt.progress = Progress::Executing;
            }
        });
    }

    fn submit(&mut self, attempt: u32, staged: Staged) {
        self.work.tree = Some(staged.tree.clone());
        if let Some(last_move) = &mut self.work.last_move {
            last_move.submission = Freshness::Current;
        }
        self.review.round = RoundState::default();
        self.change_attempt(attempt, |attempt| attempt.submit(staged));
        self.make_way_for_instructions();
    }

    fn close_round(&mut self, attempt: u32) {
        self.review.round = RoundState::Closed;
        let verdict = self
            .review
            .ledger
            .supervisor()
            .map(|standing| standing.status);
        self.change_attempt(attempt, |attempt| attempt.verdict = verdict);
    }

    pub(crate) fn accept(
        &mut self,
        attempt: u32,
        tree: TreeId,
        commit: Option<CommitId>,
        at: Timestamp,
    ) {
        let number = match self.last_submitted() {
            Some(submitted) if attempt == LATEST_ATTEMPT => submitted.number,
            _ => attempt,
        };
        self.note_acceptance(number, &tree, commit.as_ref());
        self.note_unpushed(number, commit.as_ref());
        for attempt in &mut self.attempts {
            if attempt.number == number {
                attempt.accepted_at = Some(at);
                attempt.standing = AttemptStanding::Current;
                attempt.failure = None;
            } else if attempt.number > number {
                attempt.standing = AttemptStanding::Abandoned;
            }
        }
        self.work.seed = Some(tree.clone());
        self.work.tree = Some(tree);
        self.work.last_move = None;
        self.work.tip = commit.clone().or(self.work.tip.take());
        self.delivery = commit.map_or(Delivery::NoCommit, Delivery::Committed);
        self.ci_logs.clear();
    }

    fn stop(&mut self, failure: Failure) {
        self.change_attempt(LATEST_ATTEMPT, |attempt| {
            if attempt.ended_at().is_none() {
                attempt.failure = Some(failure.clone());
            }
        });
        if failure.kind == galley_contract::FailureKind::CheckFailsOnBase {
            self.checks.baseline = Baseline::Settled;
        }
        self.cancellation = None;
        self.deaths = Repeats::default();
        self.lifecycle = Lifecycle::Stopped(failure);
    }

    fn apply_forge_event(&mut self, event: ForgeEvent) {
        if let ForgeEvent::Published { .. } | ForgeEvent::Ended(_) = event
            && let Some(commit) = self.commit()
        {
            self.delivery = Delivery::Delivered(commit.clone());
        }
        match (&event, &self.lifecycle) {
            (ForgeEvent::Pushed { .. }, _) => {
                self.unpushed.commits.clear();
                self.unpushed.is_refused = false;
            }
            (ForgeEvent::Published { .. }, _) => self.published_attempts = self.attempts.len(),
            // A running task has its worktree to release first, and an archived one stays put away.
            (ForgeEvent::Ended(_), Lifecycle::Running | Lifecycle::Archived(_)) => {}
            (ForgeEvent::Ended(_), _) => self.lifecycle = Lifecycle::Finished,
            _ => {}
        }
        self.forge.apply(event);
    }
}
