//! The stored form of a task's history.
//!
//! Users' roots hold these types, so add to them with defaults, and never change a serialized name.

mod forge;
mod landing;
mod parts;

use galley_contract::{
    CheckResult, ChecksCheckout, CommitId, Failure, FindingId, PlacedInput, Proof, RepoPath,
    Settings, Stored, TreeId,
};
use galley_review::{Ledger, LedgerChanges};
use serde::{Deserialize, Serialize};

pub use self::forge::{
    CommandReceived, ForgeEvent, PullEnding, PullHealth, PullRequestCommand, PullTarget,
};
pub use self::landing::{FastForward, Landed, LandingEvent, Replayed};
pub use self::parts::{
    Actor, AdmittedTask, AgentRun, Approval, Cause, Instruction, LeftOut, Position, Rejection,
    RunResult, Staged, WaitReason, WorktreePlan,
};

/// One thing that happened to a task.
///
/// An event about an attempt names it by number. Version 1 named none, which reads as 0 and means
/// the latest attempt.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The task file was read and is valid. It comes again if the file is edited before the start.
    Queued {
        file: String,
        #[serde(rename = "order")]
        admitted: Box<AdmittedTask>,
        reason: Option<String>,
        #[serde(default)]
        actor: Option<Actor>,
    },
    /// The task file has faults.
    Refused {
        file: String,
        goal: String,
        failure: Failure,
    },
    /// The task goes on from its saved work, with a new loop budget.
    Requeued {
        #[serde(rename = "order")]
        admitted: Box<AdmittedTask>,
        reason: Option<String>,
        request: Option<String>,
        /// Whether the base is to be merged in first.
        #[serde(default)]
        update: bool,
        #[serde(default)]
        actor: Option<Actor>,
    },
    /// Someone answered the executor's questions, and the task's file was read again.
    Answered {
        #[serde(rename = "order")]
        admitted: Box<AdmittedTask>,
        text: String,
        actor: Actor,
    },
    /// Someone gave the task an instruction, which the executor has to act on.
    Told(Instruction),
    /// A message in the task's inbox asked for it to stop, so that a person can take it over.
    TakeRequested {
        actor: Actor,
    },
    /// The task is stopped, and its worktree is a person's to edit.
    Taken {
        actor: Actor,
    },
    /// The worktree's files were found changed since the task stopped.
    EditedByHand(galley_contract::HandEdit),
    /// A person queued the worktree's files as an attempt, and the task's file was read again.
    SubmittedByHand {
        #[serde(rename = "order")]
        admitted: Box<AdmittedTask>,
        commit_message: Option<String>,
        actor: Actor,
    },
    /// The task's file has another name now.
    FileRenamed {
        file: String,
    },
    Started,
    /// The task is back in the queue, and will go on from the same step.
    Parked {
        #[serde(rename = "hold")]
        wait: Option<WaitReason>,
    },
    /// The task's daemon died, and another has put it back in the queue.
    Recovered,
    /// A message in the task's inbox asked for a cancellation.
    CancelRequested {
        actor: Actor,
    },
    /// The base is chosen, and the profiles are read.
    Configured {
        base: CommitId,
        settings: Box<Settings>,
        inputs: Vec<PlacedInput>,
        /// A digest of the repository's review rules. Version 1 did not record it.
        #[serde(default)]
        rules: Option<String>,
        /// The first of the ten ports that are the task's own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        first_port: Option<u16>,
    },
    /// From here on the folder and the branch are the task's own, and may be removed.
    WorktreePlanned(WorktreePlan),
    CheckedOut,
    /// Someone deleted the worktree.
    WorktreeLost,
    /// The worktree's files could not be trusted, as after a power cut, and were made again.
    WorktreeRestored {
        /// The ref that holds the files as they were found, if they differed.
        saved_as: Option<String>,
        /// Whether an agent's unstaged work went with them.
        lost_run: bool,
    },
    /// Set-up is about to run, so the profile's teardown is owed from here on.
    TeardownOwed,
    TornDown,
    /// The required checks ran on the base, before the first attempt.
    BaselineChecked {
        passed: Vec<String>,
        failed: Vec<String>,
        /// Why the task is to stop, if it is.
        stop: Option<Failure>,
    },
    /// Set-up fails in a second checkout, so the checks run in the executor's worktree.
    CleanCheckoutFailed,
    /// Something that the user and the reviewers should hear of, and that is about no one attempt.
    TaskNoticed {
        notice: String,
    },
    /// The task's programs are confined in this way from now on. Until the first, they are not.
    Confined {
        sandbox: galley_contract::Confinement,
    },
    /// Someone deleted the hooks that set-up had installed, so it runs again.
    HooksLost,
    /// The remote has commits that the task has to take in, and with `update` so does the base.
    SyncWanted {
        update: bool,
    },
    Synced,
    /// The branch or the base moved on, and the work with it.
    Moved(Position),
    /// The inputs are in place and set-up has run. `tree` is what an attempt has to improve on.
    Prepared {
        tree: TreeId,
    },
    SkeletonsAccepted {
        tree: TreeId,
    },
    AttemptStarted,
    /// An agent ran, in any role.
    AgentRan {
        #[serde(default)]
        attempt: u32,
        run: AgentRun,
        result: RunResult,
    },
    Staged {
        #[serde(default)]
        attempt: u32,
        #[serde(flatten)]
        staged: Box<Staged>,
    },
    /// The files are no longer the submission, so they are staged, checked and reviewed again.
    Unstaged {
        #[serde(default)]
        attempt: u32,
        by_hook: bool,
    },
    /// Something that the user and the reviewers should both hear of.
    Noticed {
        #[serde(default)]
        attempt: u32,
        notice: String,
    },
    Checked {
        #[serde(default)]
        attempt: u32,
        results: Vec<CheckResult>,
        /// Where they ran, if any did.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        checkout: Option<ChecksCheckout>,
        /// The dependency folders that the executor's worktree lent them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        lent: Vec<RepoPath>,
    },
    /// The checks were tried without the change.
    Proved {
        attempt: u32,
        proof: Vec<Proof>,
    },
    /// These reviewers ruled on files that one of them had edited, so they are asked once more.
    AnswersWithdrawn {
        reviewers: Vec<String>,
        edited: Vec<RepoPath>,
    },
    /// A check that fails on the submission passes on the base.
    PassedOnBase {
        check: String,
    },
    /// The reviewers' answers were entered in the ledger.
    RoundClosed {
        attempt: u32,
        changes: Box<LedgerChanges>,
    },
    /// The form of [`Self::RoundClosed`] in version 1, which is only ever read.
    Ruled {
        ledger: Box<Ledger>,
    },
    /// The gate sent for these reviewers, who have not seen the submission.
    CatchUpWanted {
        reviewers: Vec<String>,
    },
    SentBack {
        #[serde(default)]
        attempt: u32,
        #[serde(flatten)]
        rejection: Rejection,
    },
    /// The gate passed, or a person overruled it. A read-only task has no commit.
    Accepted {
        #[serde(default)]
        attempt: u32,
        tree: TreeId,
        commit: Option<CommitId>,
    },
    /// The accepted commit cannot be pushed as it is. With a `rejection`, its attempt goes back to
    /// the executor.
    PushRefused {
        rejection: Option<Rejection>,
    },
    /// After a refused push, the work goes on without the commits that no one else has. `None` if
    /// there are no such commits.
    Withdrawn {
        withdrawal: Option<crate::Withdrawal>,
    },
    /// The branch is free to be checked out. The worktree is gone, unless it was `kept`, and why.
    Released {
        kept: Option<String>,
    },
    Finished,
    Stopped {
        failure: Failure,
    },
    Dismissed {
        finding: FindingId,
        reason: String,
        by: String,
    },
    Approved(Approval),
    Archived,
    /// The task is accepted as it was before: a revision was cancelled before it began, or the task
    /// was taken out of the archive.
    Restored {
        actor: Actor,
    },
    /// The branch, refs and evidence of a merged task have been deleted.
    Pruned,
    #[serde(rename = "pull")]
    Forge(ForgeEvent),
    Landing(LandingEvent),
    Remote(crate::JobEvent),
}

impl Stored for Event {
    const VERSION: u32 = 2;
}
