//! A task's state: the fold of its events.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use galley_agent::Session;
use galley_contract::{
    CommitId, Criterion, ExecutorAnswer, Failure, PlacedInput, Settings, SetupCommand, Skeleton,
    Status, TreeId, Usage, digest,
};
use galley_review::{Ledger, Pick};
use galley_store::Entry;
use jiff::Timestamp;

use super::attempt::Review;
use super::{
    AgentRun, Approval, Attempt, Event, Forged, Hold, Order, Plan, Position, PullEvent, RunResult,
};

#[derive(Debug, Clone, Default)]
pub(crate) struct State {
    /// `None` until the first event.
    pub(super) status: Option<Status>,
    pub file: String,
    pub goal: String,
    pub order: Option<Arc<Order>>,
    pub queued_at: Timestamp,
    pub updated_at: Timestamp,
    pub hold: Option<Hold>,
    pub failure: Option<Failure>,
    /// What people asked for since the task was written, oldest first.
    pub requests: Vec<String>,
    /// The logs of the forge's failing checks, until a revision is accepted.
    pub ci_logs: Vec<String>,

    pub settings: Option<Arc<Settings>>,
    /// False from a requeue until the profiles have been read again.
    pub configured: bool,
    pub inputs: Vec<PlacedInput>,
    pub base: Option<CommitId>,
    pub plan: Option<Plan>,
    /// The last move of the branch or the base, until a commit takes it in.
    pub position: Option<Position>,
    /// The remote's branch has to be looked at before the work goes on, and the base merged in.
    pub sync_due: bool,
    pub update_due: bool,
    /// The worktree's files, and the last submission, are from before the last move.
    pub files_lag: bool,
    pub submission_is_stale: bool,
    /// The tip of the branch, once that is no longer the base.
    pub head: Option<CommitId>,
    /// The last tree that stood for the worktree's files.
    pub tree: Option<TreeId>,
    /// Whatever is at the planned folder is Galley's, even if it is only half a worktree.
    pub owns_folder: bool,
    pub has_worktree: bool,
    /// The branch has been handed to the user, who may have checked it out or added to it.
    pub released: bool,
    pub kept_because: Option<String>,
    pub prepared: bool,
    /// `tree` has the `commit: true` inputs in it, perhaps edited since, so they must not be placed again.
    pub holds_inputs: bool,
    pub setup_plan: Option<Vec<SetupCommand>>,
    pub skeletons: Option<Vec<Skeleton>>,
    pub skeletons_accepted: bool,
    /// The tree that the executor was given. Handing it back is no progress.
    pub seed: Option<TreeId>,

    pub attempts: Vec<Attempt>,
    /// How many attempts and rounds lie before the last requeue.
    pub earlier_attempts: usize,
    pub earlier_rounds: u32,
    pub ledger: Ledger,
    pub pick: Option<Pick>,
    pub passes_on_base: BTreeSet<String>,
    pub approval: Option<Approval>,
    pub commit: Option<CommitId>,
    /// The last commit has been published, or has no pull request left to go to.
    pub delivered: bool,
    /// How many attempts there were at the last push.
    pub published_attempts: usize,
    pub forged: Forged,

    pub usage: Usage,
    /// How often each agent has run, by name, and the conversation that it left.
    pub runs: BTreeMap<String, u32>,
    pub sessions: BTreeMap<String, Session>,
}

impl State {
    pub fn fold(entries: Vec<Entry<Event>>) -> Self {
        let mut state = Self::default();
        entries.into_iter().for_each(|entry| state.apply(entry));
        state
    }

    /// A task that has not been queued, for a preview of its work order.
    pub fn with_inputs(inputs: Vec<PlacedInput>) -> Self {
        Self {
            inputs,
            ..Self::default()
        }
    }

    pub fn exists(&self) -> bool {
        self.status.is_some()
    }

    pub fn status(&self) -> Status {
        self.status.unwrap_or(Status::Queued)
    }

    pub fn head(&self) -> Option<&CommitId> {
        self.head.as_ref().or(self.base.as_ref())
    }

    /// Further parents of the next commit.
    pub fn merged(&self) -> &[CommitId] {
        self.position
            .as_ref()
            .map_or(&[], |position| &position.merged)
    }

    /// The attempts that count against the loop budget.
    pub fn recent_attempts(&self) -> &[Attempt] {
        self.attempts
            .get(self.earlier_attempts..)
            .unwrap_or_default()
    }

    /// The gate passed on the last attempt, and nothing more has been asked for.
    pub fn is_accepted(&self) -> bool {
        self.attempts
            .last()
            .is_some_and(|attempt| attempt.accepted && !attempt.superseded)
    }

    /// The executor's answers, newest first.
    pub fn answers(&self) -> impl Iterator<Item = &ExecutorAnswer> {
        self.attempts.iter().rev().filter_map(Attempt::answer)
    }

    /// The task's own, then people's requests, which the supervisor rules on in the same way.
    pub fn criteria(&self) -> Vec<Criterion> {
        let requests = self
            .requests
            .iter()
            .zip(1..)
            .map(|(text, number)| Criterion {
                id: format!("R{number}"),
                text: text.clone(),
                ..Criterion::default()
            });
        self.order
            .iter()
            .flat_map(|order| order.task.criteria())
            .chain(requests)
            .collect()
    }

    /// Changes whenever the goal, the criteria or the inputs do.
    pub fn brief(&self) -> String {
        let inputs = self
            .order
            .as_ref()
            .map(|order| (&order.task.files, &order.copies));
        digest(serde_json::json!([self.goal, self.criteria(), inputs]).to_string())
    }

    pub fn apply(&mut self, Entry { at, event }: Entry<Event>) {
        self.updated_at = at;
        match event {
            Event::Queued { file, order, .. } => {
                self.file = file;
                self.enqueue(*order, at);
            }
            Event::Refused {
                file,
                goal,
                failure,
            } => {
                self.file = file;
                self.goal = if goal.is_empty() {
                    std::mem::take(&mut self.goal)
                } else {
                    goal
                };
                (self.status, self.failure) = (Some(Status::Failed), Some(failure));
            }
            Event::Requeued {
                order,
                request,
                update,
                ..
            } => self.requeue(*order, request, update, at),
            Event::FileRenamed { file } => self.file = file,
            Event::Started => (self.status, self.hold) = (Some(Status::Running), None),
            Event::Parked { hold } => (self.status, self.hold) = (Some(Status::Queued), hold),
            Event::Configured {
                base,
                settings,
                inputs,
            } => {
                (self.base, self.settings, self.inputs) =
                    (Some(base), Some(Arc::new(*settings)), inputs);
                self.configured = true;
            }
            Event::WorktreePlanned(plan) => (self.plan, self.owns_folder) = (Some(plan), true),
            Event::WorktreeLost => {
                (self.has_worktree, self.owns_folder, self.prepared) = (false, false, false)
            }
            Event::HooksLost => self.prepared = false,
            Event::CheckedOut => {
                (
                    self.has_worktree,
                    self.released,
                    self.kept_because,
                    self.files_lag,
                ) = (true, false, None, false);
            }
            Event::SyncWanted { update } => self.want_sync(update),
            Event::Synced => (self.sync_due, self.update_due) = (false, false),
            Event::Moved(position) => self.move_to(position, at),
            Event::Pull(event) => self.apply_to_pull(event),
            Event::Prepared { tree } => {
                (self.prepared, self.holds_inputs) = (true, true);
                self.start_from(tree);
            }
            Event::SkeletonsAccepted { tree } => {
                self.skeletons_accepted = true;
                self.start_from(tree);
            }
            Event::AttemptStarted => {
                self.attempts.push(Attempt {
                    number: self.attempts.len() as u32 + 1,
                    started: at,
                    ..Attempt::default()
                });
            }
            Event::AgentRan { run, result } => self.count_run(run, result),
            Event::PassedOnBase { check } => drop(self.passes_on_base.insert(check)),
            Event::Released { kept } => {
                (self.released, self.has_worktree, self.prepared) =
                    (true, kept.is_some(), self.prepared && kept.is_some());
                (self.owns_folder, self.kept_because) = (kept.is_some(), kept);
            }
            Event::Finished => self.status = Some(self.forged.resting_status()),
            Event::Stopped { failure } => {
                if let Some(attempt) = self
                    .attempts
                    .last_mut()
                    .filter(|attempt| attempt.ended.is_none())
                {
                    attempt.failure = Some(failure.clone());
                }
                (self.status, self.failure) = (Some(failure.kind.status()), Some(failure));
            }
            Event::Dismissed {
                finding,
                reason,
                by,
            } => drop(self.ledger.dismiss(finding, &reason, &by)),
            Event::Approved(approval) => {
                (self.status, self.failure, self.approval) =
                    (Some(Status::Running), None, Some(approval));
                (self.sync_due, self.update_due) = (false, false);
                self.attempts
                    .iter_mut()
                    .for_each(|attempt| attempt.superseded = false);
            }
            Event::Archived => self.status = Some(Status::Archived),
            event => self.apply_to_attempt(event, at),
        }
    }

    fn apply_to_attempt(&mut self, event: Event, at: Timestamp) {
        let Some(attempt) = self.attempts.last_mut() else {
            return;
        };
        match event {
            Event::Staged(staged) => {
                (self.tree, self.submission_is_stale) = (Some(staged.tree.clone()), false);
                (attempt.staged, attempt.checks, attempt.review) =
                    (Some(*staged), None, Review::default());
            }
            Event::Unstaged { by_hook } => {
                attempt.staged = None;
                attempt.rewrites += u32::from(by_hook);
            }
            Event::Noticed { notice } => attempt.notices.push(notice),
            Event::Checked { results } => attempt.checks = Some(results),
            Event::Ruled { ledger } => {
                self.ledger = *ledger;
                attempt.review = Review {
                    ruled: true,
                    ..Review::default()
                };
                attempt.verdict = self.ledger.supervisor().map(|standing| standing.status);
            }
            Event::CatchUpWanted { reviewers } => {
                attempt.review = Review {
                    catch_up: reviewers,
                    ..Review::default()
                }
            }
            Event::SentBack(setback) => {
                (attempt.setback, attempt.ended) = (Some(setback), Some(at))
            }
            Event::Accepted { tree, commit } => {
                (attempt.accepted, attempt.ended, attempt.failure) = (true, Some(at), None);
                (self.seed, self.tree, self.position) = (Some(tree.clone()), Some(tree), None);
                self.head = commit.clone().or(self.head.take());
                (self.commit, self.delivered, self.ci_logs) = (commit, false, Vec::new());
            }
            _ => {}
        }
    }

    fn apply_to_pull(&mut self, event: PullEvent) {
        match &event {
            PullEvent::Published { .. } => {
                (self.delivered, self.published_attempts) = (true, self.attempts.len())
            }
            // A running task has its worktree to release first, and an archived one stays put away.
            PullEvent::Ended(_) if matches!(self.status(), Status::Running | Status::Archived) => {
                self.delivered = true
            }
            PullEvent::Ended(ending) => {
                (self.status, self.failure, self.delivered) = (Some(ending.status()), None, true)
            }
            _ => {}
        }
        self.forged.apply(event);
    }

    fn start_from(&mut self, tree: TreeId) {
        if self.attempts.is_empty() {
            self.seed = Some(tree.clone());
        }
        self.tree = Some(tree);
    }

    fn count_run(&mut self, run: AgentRun, result: RunResult) {
        self.usage += run.usage;
        *self.runs.entry(run.name.clone()).or_default() += 1;
        match run.session {
            Some(session) => drop(self.sessions.insert(run.name.clone(), session)),
            None => drop(self.sessions.remove(&run.name)),
        }
        match (result, self.attempts.last_mut()) {
            (RunResult::Executed(answer), Some(attempt)) => {
                for declined in &answer.declined_findings {
                    // Declining a finding that is not open means nothing.
                    let _ = declined
                        .id
                        .parse()
                        .map(|id| self.ledger.dispute(id, &declined.reason, "executor"));
                }
                attempt.executed = Some(Ok(*answer));
            }
            (RunResult::Crashed(failure), Some(attempt)) => attempt.executed = Some(Err(failure)),
            (RunResult::Reviewed(answer), Some(attempt)) => attempt.review.answers.push(*answer),
            (RunResult::Unusable(fault), Some(attempt)) => attempt
                .review
                .faults
                .entry(run.name)
                .or_default()
                .push(fault),
            (RunResult::Picked(pick), _) => self.pick = Some(pick),
            (RunResult::SetupPlanned(commands), _) => self.setup_plan = Some(commands),
            (RunResult::SkeletonsWritten(skeletons), _) => self.skeletons = Some(skeletons),
            _ => {}
        }
    }
}
