//! The state of a task, and the questions that can be asked of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use galley_contract::{
    CommitId, Criterion, ExecutorAnswer, Failure, Permission, PlacedInput, Proof, Settings,
    SetupCommand, Skeleton, Status, TreeId, Usage, digest,
};
use galley_review::Subject;
use jiff::Timestamp;

use crate::{
    Actor, AdmittedTask, Approval, Attempt, AttemptStanding, Cause, CheckState, Checkout,
    Conversations, ForgeState, Freshness, Instructions, LandingState, Position, Questions,
    Rejection, Repeats, ReviewState, Takeover, WaitReason,
};

/// A task, as the fold of its events.
#[derive(Debug, Clone, Default)]
pub struct Task {
    pub lifecycle: Lifecycle,
    /// The name of its file in the queue folders.
    pub file: String,
    pub goal: String,
    /// `None` if its file has never been valid.
    pub admitted: Option<Arc<AdmittedTask>>,
    pub queued_at: Timestamp,
    pub updated_at: Timestamp,
    /// Who asked for a cancellation that has not been carried out yet.
    pub cancellation: Option<Actor>,
    /// What people asked for since the task was written, oldest first.
    pub revision_requests: Vec<String>,
    pub questions: Questions,
    pub instructions: Instructions,
    pub takeover: Takeover,
    /// The logs of the forge's failing checks, until a revision is accepted.
    pub ci_logs: Vec<String>,
    pub configuration: Option<Configuration>,
    pub checkout: Option<Checkout>,
    pub preparation: Preparation,
    pub work: Work,
    pub attempts: Vec<Attempt>,
    /// How many attempts lie before the last renewal of the loop budget.
    pub earlier_attempts: usize,
    /// How many rounds lie before it.
    pub earlier_rounds: u32,
    pub review: ReviewState,
    pub checks: CheckState,
    /// What the user and the reviewers should know that is about no one attempt.
    pub notices: Vec<String>,
    /// How its programs were last confined.
    pub sandbox: galley_contract::Confinement,
    /// How often the daemon has died in one and the same step.
    pub deaths: Repeats,
    /// How often one and the same step has failed in a way that passes by itself.
    pub retries: Repeats,
    pub approval: Option<Approval>,
    pub delivery: Delivery,
    pub unpushed: crate::Unpushed,
    /// How many attempts there were at the last push.
    pub published_attempts: usize,
    pub forge: ForgeState,
    pub landing: LandingState,
    /// The task as it was when it was last accepted and at rest, while a requeue waits to begin.
    pub before_requeue: Option<Arc<Task>>,
    pub remote: crate::RemoteState,
    /// Whether only its history is left, so that it cannot go on.
    pub is_pruned: bool,
    pub usage: Usage,
    /// The runs of the executor's program, in all of its roles.
    pub executor: Conversations,
    /// Everyone whose run came to anything, in order.
    pub participants: Vec<crate::Participant>,
}

/// Where a task stands.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Lifecycle {
    /// It has no events yet.
    #[default]
    New,
    Queued(Option<WaitReason>),
    Running,
    Stopped(Failure),
    /// Its work is accepted. Its landing, or else the forge, says what has become of it.
    Finished,
    /// It was put away, perhaps after it had stopped.
    Archived(Option<Failure>),
}

/// What a task runs with.
#[derive(Debug, Clone)]
pub struct Configuration {
    pub settings: Arc<Settings>,
    pub inputs: Vec<PlacedInput>,
    /// A digest of the repository's review rules, if it was recorded.
    pub rules: Option<String>,
    /// The first of the ten ports that are the task's own.
    pub first_port: Option<u16>,
    /// Outdated from a requeue, or a move of the base, until the profiles are read again.
    pub freshness: Freshness,
}

/// What has been done before the first attempt.
#[derive(Debug, Clone, Default)]
pub struct Preparation {
    /// Whether the work's tree has the `commit: true` inputs. They may have been edited since, so
    /// they must not be placed again.
    pub holds_inputs: bool,
    /// The commands that a set-up agent found.
    pub setup_plan: Option<Vec<SetupCommand>>,
    pub skeletons: Skeletons,
    /// Whether set-up has been started since the profile's teardown last ran.
    pub owes_teardown: bool,
}

/// The test skeletons that an agent writes before the first attempt.
#[derive(Debug, Clone, Default)]
pub enum Skeletons {
    #[default]
    NotWritten,
    Written(Vec<Skeleton>),
    /// They passed the task's rules, and are part of the work.
    Accepted(Vec<Skeleton>),
}

impl Skeletons {
    pub fn list(&self) -> &[Skeleton] {
        match self {
            Self::NotWritten => &[],
            Self::Written(skeletons) | Self::Accepted(skeletons) => skeletons,
        }
    }
}

/// Where a task's work stands in git.
#[derive(Debug, Clone, Default)]
pub struct Work {
    pub base: Option<CommitId>,
    /// The tip of the branch, once that is no longer the base.
    pub tip: Option<CommitId>,
    /// The last tree that stood for the worktree's files.
    pub tree: Option<TreeId>,
    /// The tree that the executor was given. Handing it back is no progress.
    pub seed: Option<TreeId>,
    /// The last move of the branch or the base, until a commit takes it in.
    pub last_move: Option<Move>,
    /// The ref that holds the files of an executor's run which could not be trusted, until the
    /// executor has run again.
    pub lost_run: Option<String>,
    /// What has to be fetched and taken in before the work goes on.
    pub sync: Option<SyncScope>,
}

/// A move of the branch or the base.
#[derive(Debug, Clone)]
pub struct Move {
    pub position: Position,
    /// Outdated while the last submission is from before the move.
    pub submission: Freshness,
}

/// What a sync takes in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SyncScope {
    /// What people pushed to the task's branch.
    Branch,
    BranchAndBase,
}

impl Work {
    /// The commit that the branch should be at.
    pub fn head(&self) -> Option<&CommitId> {
        self.tip.as_ref().or(self.base.as_ref())
    }

    pub fn position(&self) -> Option<&Position> {
        self.last_move.as_ref().map(|last| &last.position)
    }

    /// Further parents of the next commit.
    pub fn merged(&self) -> &[CommitId] {
        self.position().map_or(&[], |position| &position.merged)
    }

    /// Whether `tree` is what the executor was given.
    pub fn is_seed(&self, tree: &TreeId) -> bool {
        self.seed.as_ref() == Some(tree)
    }
}

/// How far the task's last commit has got.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Delivery {
    #[default]
    NoCommit,
    Committed(CommitId),
    /// It has been published, or has no pull request left to go to.
    Delivered(CommitId),
}

impl Task {
    pub fn exists(&self) -> bool {
        self.lifecycle != Lifecycle::New
    }

    pub fn status(&self) -> Status {
        match &self.lifecycle {
            Lifecycle::New | Lifecycle::Queued(_) => Status::Queued,
            Lifecycle::Running => Status::Running,
            Lifecycle::Stopped(failure) => failure.kind.status(),
            Lifecycle::Finished if self.landing.landed.is_some() => Status::Merged,
            Lifecycle::Finished => self.forge.finished_status(),
            Lifecycle::Archived(_) => Status::Archived,
        }
    }

    /// Whether it is queued or running.
    pub fn is_active(&self) -> bool {
        matches!(self.status(), Status::Queued | Status::Running)
    }

    /// Why it stopped.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.lifecycle {
            Lifecycle::Stopped(failure) | Lifecycle::Archived(Some(failure)) => Some(failure),
            _ => None,
        }
    }

    pub fn wait_reason(&self) -> Option<&WaitReason> {
        match &self.lifecycle {
            Lifecycle::Queued(reason) => reason.as_ref(),
            _ => None,
        }
    }

    /// The settings as they were last read.
    pub fn settings(&self) -> Option<&Settings> {
        self.configuration
            .as_ref()
            .map(|configuration| &*configuration.settings)
    }

    /// The first of the ten ports that are its own.
    pub fn first_port(&self) -> Option<u16> {
        self.configuration.as_ref()?.first_port
    }

    /// How the checks of its last submission went without the change. A replay that kept the patch
    /// keeps its proof.
    pub fn proof(&self) -> &[Proof] {
        let is_own = |attempt: &&Attempt| {
            attempt.submission().is_some() && !self.landing.carried.contains(&attempt.number)
        };
        self.attempts
            .iter()
            .rfind(is_own)
            .map_or(&[], Attempt::proof)
    }

    pub fn inputs(&self) -> &[PlacedInput] {
        self.configuration
            .as_ref()
            .map_or(&[], |configuration| &configuration.inputs)
    }

    pub fn is_read_only(&self) -> bool {
        self.settings()
            .is_some_and(|settings| settings.permission == Permission::ReadOnly)
    }

    pub fn has_worktree(&self) -> bool {
        self.checkout.as_ref().is_some_and(Checkout::has_worktree)
    }

    /// The last commit of accepted work.
    pub fn commit(&self) -> Option<&CommitId> {
        match &self.delivery {
            Delivery::NoCommit => None,
            Delivery::Committed(commit) | Delivery::Delivered(commit) => Some(commit),
        }
    }

    /// The last attempt that has not been abandoned.
    pub fn latest_attempt(&self) -> Option<&Attempt> {
        self.attempts
            .iter()
            .rfind(|attempt| attempt.standing != AttemptStanding::Abandoned)
    }

    /// The attempt that the task goes on from, unless it needs a new one.
    pub fn current_attempt(&self) -> Option<&Attempt> {
        self.latest_attempt()
            .filter(|attempt| attempt.standing == AttemptStanding::Current)
    }

    /// The last attempt that has a submission.
    pub fn last_submitted(&self) -> Option<&Attempt> {
        self.attempts
            .iter()
            .rfind(|attempt| attempt.submission().is_some())
    }

    /// The attempts that count against the loop budget.
    pub fn recent_attempts(&self) -> &[Attempt] {
        self.attempts
            .get(self.earlier_attempts..)
            .unwrap_or_default()
    }

    /// The attempts since the last one that was accepted, newest first.
    pub fn unaccepted_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts
            .iter()
            .rev()
            .take_while(|attempt| !attempt.was_accepted())
    }

    /// Whether its work has been accepted, and nothing more has been asked for.
    pub fn is_accepted(&self) -> bool {
        self.current_attempt().is_some_and(Attempt::was_accepted)
    }

    /// The executor's answers, newest first.
    pub fn answers(&self) -> impl Iterator<Item = &ExecutorAnswer> {
        self.attempts.iter().rev().filter_map(Attempt::answer)
    }

    /// The last list of decisions that the executor gave. Each list is whole, so one that was given
    /// up is gone from it.
    pub fn decisions(&self) -> &[String] {
        let mut lists = self.answers().map(|answer| answer.decisions.as_slice());
        lists.find(|list| !list.is_empty()).unwrap_or_default()
    }

    /// The last thing that a check, a reviewer or a hook had against the unaccepted work.
    pub fn last_objection(&self) -> Option<&Rejection> {
        self.unaccepted_attempts()
            .filter_map(Attempt::rejection)
            .find(|rejection| {
                matches!(
                    rejection.cause,
                    Cause::Check | Cause::Review | Cause::Hook | Cause::Escalation
                )
            })
    }

    /// The task's own criteria, then people's requests, which the supervisor rules on in the same
    /// way. A request is `R1`, `R2` and so on, passing over the ids that the task's own have.
    pub fn criteria(&self) -> Vec<Criterion> {
        let own = self
            .admitted
            .as_ref()
            .map(|admitted| admitted.spec.criteria());
        let mut criteria = own.unwrap_or_default();
        let taken: BTreeSet<String> = criteria
            .iter()
            .map(|criterion| criterion.id.trim().to_uppercase())
            .collect();
        let free_ids = (1..)
            .map(|number| format!("R{number}"))
            .filter(|id| !taken.contains(id));
        for (text, id) in self.revision_requests.iter().zip(free_ids) {
            criteria.push(Criterion {
                id,
                text: text.clone(),
                ..Criterion::default()
            });
        }
        criteria
    }

    /// The number of the issue that its goal came from.
    pub fn issue(&self) -> Option<u64> {
        Some(self.admitted.as_ref()?.spec.issue.as_ref()?.number)
    }

    /// A digest that changes whenever the goal, the criteria, the inputs or a person's answers do.
    pub fn brief(&self) -> String {
        let inputs = self
            .admitted
            .as_ref()
            .map(|admitted| (&admitted.spec.files, &admitted.copies));
        let mut text = serde_json::json!([self.goal, self.criteria(), inputs]).to_string();
        // Stored verdicts name this digest, so a task that has no answers keeps the one it had.
        for answered in &self.questions.answered {
            text.extend(answered.answer.iter().map(|answer| format!("\n{answer}")));
        }
        digest(text)
    }

    /// What a read-only task found in `attempt`. It is reviewed in place of a change.
    pub fn report<'a>(&self, attempt: &'a Attempt) -> Option<&'a str> {
        if !self.is_read_only() {
            return None;
        }
        attempt.answer().map(|answer| answer.summary.as_str())
    }

    /// What a verdict on `attempt` is about. `None` if it has no submission.
    pub fn subject(&self, attempt: &Attempt) -> Option<Subject> {
        Some(Subject {
            base: self.work.base.clone()?,
            tree: attempt.tree()?.clone(),
            brief: self.brief(),
            report: self.report(attempt).map(digest),
        })
    }
}
