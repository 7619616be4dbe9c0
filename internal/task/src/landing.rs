//! What a task's [`LandingEvent`]s fold to, and when a replayed change needs no second review.

use std::collections::BTreeSet;

use galley_contract::{CheckResult, CommitId, Settings, TreeId};
use jiff::Timestamp;

use crate::{
    Approval, Attempt, Author, Event, FastForward, Freshness, Landed, LandingEvent, Lifecycle,
    Repeats, Replayed, Task,
};

/// What is known of a task's way onto a local branch.
#[derive(Debug, Clone, Default)]
pub struct LandingState {
    /// The branch that was last asked for, since the task was last requeued.
    pub branch: Option<String>,
    pub run: LandingRun,
    /// The task's last commit, and the judgement that it rests on.
    pub acceptance: Option<Acceptance>,
    /// The replay that has yet to be committed.
    pub replay: Option<Replayed>,
    /// How often the change has been replayed since it was last asked to land.
    pub replays: u32,
    /// The attempts that were accepted on the judgement of an earlier one.
    pub carried: BTreeSet<u32>,
    /// A move of the branch whose end is not on record.
    pub moving: Option<FastForward>,
    pub landed: Option<Landed>,
    /// Why the last try left the task accepted.
    pub held: Option<String>,
}

/// Whether a person's command is landing the task.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LandingRun {
    #[default]
    Idle,
    Requested,
    /// The command has gone. A daemon may finish the task's work, but not move the branch for it.
    Interrupted,
}

/// A commit of accepted work.
#[derive(Debug, Clone)]
pub struct Acceptance {
    pub attempt: u32,
    pub base: CommitId,
    pub tree: TreeId,
    pub commit: CommitId,
    /// It is about an earlier tree if a replay has kept the patch as it was.
    pub judgement: Judgement,
}

/// What the reviewers, or a person, last accepted.
#[derive(Debug, Clone)]
pub struct Judgement {
    pub base: CommitId,
    pub tree: TreeId,
    /// The [`Task::brief`] that it was judged against.
    pub brief: String,
    pub approval: Option<Approval>,
    /// The failing checks that the approval overruled.
    pub waived: Vec<CheckResult>,
}

impl Judgement {
    /// Whether a person has accepted this patch although the check of `result` fails.
    pub fn waives(&self, result: &CheckResult) -> bool {
        let mut waived = self.waived.iter();
        waived.any(|it| it.id == result.id && it.command == result.command)
    }
}

impl Task {
    /// The branch that the task lands on unless another is named, if it started from a local one.
    pub fn starting_branch(&self) -> Option<&str> {
        let branch = self.admitted.as_ref()?.base_branch.as_ref()?;
        branch.strip_prefix("refs/heads/")
    }

    /// The judgement that holds for `attempt` with no new review.
    ///
    /// It does only if git alone made the attempt's tree, by a replay that kept the patch as it
    /// was, and nothing more has been asked of the task since.
    pub fn carried_judgement(&self, attempt: &Attempt) -> Option<&Judgement> {
        let replay = self.landing.replay.as_ref()?;
        let judgement = &self.landing.acceptance.as_ref()?.judgement;
        let holds = replay.same_patch
            && attempt.author == Author::Merge
            && attempt.tree() == Some(&replay.position.tree)
            && self.work.base.as_ref() == Some(&replay.position.base)
            && judgement.brief == self.brief();
        holds.then_some(judgement)
    }

    /// The failing required checks of `attempt` that nobody has waived.
    pub fn unwaived_failures<'a>(
        &'a self,
        attempt: &'a Attempt,
    ) -> impl Iterator<Item = &'a CheckResult> {
        let carried = self.carried_judgement(attempt);
        let is_open = move |result: &&CheckResult| carried.is_none_or(|it| !it.waives(result));
        attempt.failed_checks().filter(is_open)
    }

    /// Whether the task's last commit stands for all that has been asked of it.
    pub fn has_final_commit(&self) -> bool {
        let Some(acceptance) = &self.landing.acceptance else {
            return false;
        };
        let is_replaying = self.landing.replay.is_some();
        self.is_accepted() || (is_replaying && acceptance.judgement.brief == self.brief())
    }

    /// Whether a replayed change has to leave the task's earlier commits before it is committed.
    pub fn awaits_rebase(&self) -> bool {
        self.landing.replay.is_some() && self.work.head() != self.work.base.as_ref()
    }

    /// Whether the accepted work is to be landed now, or a move of the branch seen to its end.
    pub(crate) fn is_due_to_land(&self, settings: &Settings) -> bool {
        let landing = &self.landing;
        let is_open = landing.landed.is_none() && landing.held.is_none();
        landing.moving.is_some() || (is_open && self.may_move_branch(settings))
    }

    /// Whether this run has the user's leave to move a branch of theirs.
    pub fn may_move_branch(&self, settings: &Settings) -> bool {
        let is_automatic = settings.auto_land && !settings.pr.enabled && !self.has_model_input();
        self.commit().is_some()
            && self.forge.pull.is_none()
            && (self.landing.run == LandingRun::Requested || is_automatic)
    }

    /// What the executor is told of the commits that its change has been replayed on.
    pub(crate) fn incoming_commits(&self) -> Option<String> {
        let replay = self.landing.replay.as_ref()?;
        (!replay.incoming.is_empty()).then(|| {
            format!(
                "Your change was accepted, and is now being landed on {}, which has moved on. The \
                 worktree holds your change on top of these incoming commits. Keep what they do, \
                 and make your change work with them.\n{}",
                replay.branch,
                replay.incoming.join("\n")
            )
        })
    }

    /// Takes in what one of the task's other events means for its landing, before it is applied.
    pub(crate) fn follow_in_landing(&mut self, event: &Event) {
        let landing = &mut self.landing;
        match event {
            Event::Parked { .. } | Event::Recovered if landing.run == LandingRun::Requested => {
                landing.run = LandingRun::Interrupted;
            }
            Event::Finished | Event::Stopped { .. } | Event::Taken { .. } | Event::Archived => {
                landing.run = LandingRun::Idle;
            }
            // The person who asked for the landing has not seen what this will change.
            Event::Told(told) if told.actor == crate::Actor::Model => {
                landing.run = LandingRun::Idle;
            }
            Event::Requeued { .. } | Event::SubmittedByHand { .. } => {
                landing.run = LandingRun::Idle;
                landing.held = None;
                landing.replays = 0;
                if landing.replay.is_none() {
                    landing.branch = None;
                }
            }
            _ => {}
        }
    }

    /// Notes what the commit of attempt `number` rests on.
    pub(crate) fn note_acceptance(
        &mut self,
        number: u32,
        tree: &TreeId,
        commit: Option<&CommitId>,
    ) {
        let attempt = self.attempts.iter().rfind(|it| it.number == number);
        let acceptance = attempt.and_then(|attempt| {
            Some(Acceptance {
                attempt: number,
                base: self.work.base.clone()?,
                tree: tree.clone(),
                commit: commit?.clone(),
                judgement: self.judgement_of(attempt, tree)?,
            })
        });
        if let Some(acceptance) = &acceptance {
            self.approval = acceptance.judgement.approval.clone();
            if acceptance.judgement.tree != *tree {
                self.landing.carried.insert(number);
            }
        }
        self.landing.acceptance = acceptance;
        self.landing.replay = None;
        self.landing.landed = None;
        self.landing.held = None;
    }

    fn judgement_of(&self, attempt: &Attempt, tree: &TreeId) -> Option<Judgement> {
        if self.approval.is_none()
            && let Some(carried) = self.carried_judgement(attempt)
        {
            return Some(carried.clone());
        }
        Some(Judgement {
            base: self.work.base.clone()?,
            tree: tree.clone(),
            brief: self.brief(),
            approval: self.approval.clone(),
            waived: attempt.failed_checks().cloned().collect(),
        })
    }

    pub(crate) fn apply_landing_event(&mut self, event: LandingEvent, at: Timestamp) {
        match event {
            LandingEvent::Requested { branch, .. } => {
                self.lifecycle = Lifecycle::Running;
                self.deaths = Repeats::default();
                self.landing.branch = Some(branch);
                self.landing.run = LandingRun::Requested;
                self.landing.replays = 0;
                self.landing.held = None;
            }
            LandingEvent::Replayed(replay) => {
                self.move_to(replay.position.clone(), at);
                self.landing.branch = Some(replay.branch.clone());
                self.landing.replay = Some(*replay);
                self.landing.replays += 1;
                self.landing.moving = None;
            }
            LandingEvent::Rebased => self.rebase(),
            LandingEvent::Moving(fast_forward) => self.landing.moving = Some(fast_forward),
            LandingEvent::Landed(landed) => {
                self.drop_replay(at);
                self.landing.landed = Some(landed);
                self.landing.moving = None;
                self.landing.held = None;
                if self.lifecycle != Lifecycle::Running {
                    self.lifecycle = Lifecycle::Finished;
                }
            }
            LandingEvent::Held { reason } => {
                self.landing.held = Some(reason);
                self.landing.moving = None;
            }
        }
    }

    fn rebase(&mut self) {
        self.work.tip = self.work.base.clone();
        if let (Some(last_move), Some(base)) = (&mut self.work.last_move, &self.work.base) {
            last_move.position.head = base.clone();
            last_move.position.merged.clear();
        }
        self.change_checkout(|checkout| checkout.set_files(Freshness::Outdated));
    }

    /// Goes back to the last commit, since a person has merged that and the replay is of no use.
    fn drop_replay(&mut self, at: Timestamp) {
        if self.landing.replay.is_none() {
            return;
        }
        let Some(acceptance) = self.landing.acceptance.clone() else {
            return;
        };
        let attempt = self
            .attempts
            .iter()
            .rfind(|it| it.number == acceptance.attempt);
        let accepted_at = attempt.and_then(|it| it.accepted_at).unwrap_or(at);
        let Acceptance {
            attempt,
            base,
            tree,
            commit,
            judgement,
        } = acceptance.clone();
        self.work.base = Some(base);
        self.work.sync = None;
        self.approval = judgement.approval;
        self.accept(attempt, tree, Some(commit), accepted_at);
        self.landing.acceptance = Some(acceptance);
        self.change_checkout(|checkout| checkout.set_files(Freshness::Outdated));
    }
}
