//! The one interface to a forge, and the types that it uses.

use galley_contract::{CommitId, RepoPath, one_line};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::http::required;
use crate::issue::Issues;

/// One repository on a forge. Lists are whole: every page is read.
///
/// The writes here send text as it is, and happen as often as they are called. Go through
/// [`crate::publish`], [`crate::acknowledge`] and [`crate::post_review`], which make text safe and
/// a write repeatable.
pub trait Forge: Issues + Send + Sync {
    fn limits(&self) -> Limits;
    /// What the forge says of the repository, which it finds by a former name too.
    fn repository(&self) -> Result<Repository>;
    /// The pull requests from this branch, in any state, newest first. The branch is the fork's if
    /// [`crate::locate`] was given one, and else the repository's own.
    fn find(&self, branch: &str) -> Result<Vec<u64>>;
    fn pull_request(&self, number: u64) -> Result<PullRequest>;
    /// What failed on the present head.
    fn failing_checks(&self, pull: &PullRequest) -> Result<Vec<FailedCheck>>;
    /// The part of a check's log that holds the failure, in about `limit` printable bytes; its
    /// summary if there is no log to be had.
    fn check_log(&self, check: &FailedCheck, limit: usize) -> Result<String>;
    /// Every comment: the conversation, the bodies of reviews, and inline threads.
    fn threads(&self, number: u64) -> Result<Vec<Thread>>;
    /// Whether `user` may push. It is `false` also when the forge will not say. An error means that
    /// the question must be asked again.
    fn may_write(&self, user: &User) -> Result<bool>;

    /// Opens a pull request, and returns its number.
    fn create(&self, branch: &str, base: &str, title: &str, body: &str, draft: bool)
    -> Result<u64>;
    /// Replaces the description, and nothing else.
    fn describe(&self, number: u64, body: &str) -> Result<()>;
    /// Changes the base branch. Safe to repeat.
    fn retarget(&self, number: u64, base: &str) -> Result<()>;
    /// Comments in the conversation.
    fn comment(&self, number: u64, body: &str) -> Result<()>;
    /// Rewrites the first comment of a thread that [`Forge::comment`] made.
    fn edit(&self, number: u64, thread: &Thread, body: &str) -> Result<()>;
    /// Starts a thread on a line of `head`, or on the whole file.
    fn comment_inline(
        &self,
        number: u64,
        head: &CommitId,
        path: &RepoPath,
        line: Option<u32>,
        body: &str,
    ) -> Result<()>;
    /// Answers in the thread, or after it where the forge has no replies.
    fn reply(&self, number: u64, thread: &Thread, body: &str) -> Result<()>;
    /// Resolves or reopens a thread. It does nothing where the token may not.
    fn set_status(&self, number: u64, thread: &Thread, status: ThreadStatus) -> Result<()>;
}

/// A repository, as the forge describes it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Repository {
    /// Its present path, such as `acme/widgets`.
    pub full_name: String,
    /// The full name of the repository that it was forked from.
    pub parent: Option<String>,
    /// Whether the forge says that this login may not push to it.
    pub is_read_only: bool,
    /// The forge's own id for it.
    pub(crate) id: serde_json::Value,
}

impl Repository {
    /// The parts of the full name before and after its last slash.
    pub(crate) fn owner_and_name(&self) -> (&str, &str) {
        self.full_name.rsplit_once('/').unwrap_or_default()
    }

    /// Reads the answer of GitHub or Gitea, which have the same form.
    pub(crate) fn from_answer(answer: &serde_json::Value) -> Result<Self> {
        let full_name = |repository: &serde_json::Value| {
            repository["full_name"]
                .as_str()
                .map(|name| one_line(name, 300))
        };
        // For the token of an app or a CI job, every permission is false.
        let permissions = &answer["permissions"];
        Ok(Self {
            full_name: required(full_name(answer), "repository name")?,
            parent: full_name(&answer["parent"]),
            is_read_only: permissions["push"] == false && permissions["pull"] != false,
            id: answer["id"].clone(),
        })
    }
}

/// The longest texts that a forge takes, in UTF-16 units.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub title: usize,
    pub description: usize,
    pub comment: usize,
}

/// A pull request, as the forge last described it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    pub author: User,
    pub state: PullState,
    pub branch: String,
    pub head: CommitId,
    /// Fetching this ref from the remote brings `head`, even from a fork. Its tip may be another
    /// commit.
    pub fetch_ref: String,
    pub base_branch: String,
    /// The base's tip when the forge last looked, not the merge base.
    pub base: CommitId,
    /// Whether it conflicts with its base; `None` until the forge has worked that out.
    pub conflicts: Option<bool>,
    /// Changes when comments do, on a forge that keeps such a stamp.
    pub(crate) activity: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PullState {
    Open,
    Merged { commit: Option<CommitId> },
    Closed,
}

/// An account on a forge.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct User {
    /// Empty for a deleted account.
    pub id: String,
    pub name: String,
}

/// A build or status that failed on a pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedCheck {
    pub name: String,
    pub url: Option<String>,
    pub summary: String,
    /// The job or build whose log the forge holds.
    pub run: Option<u64>,
    /// The project that holds `run`, on a forge where that can be a fork or another project.
    #[serde(default)]
    pub project: Option<u64>,
}

/// A comment and its replies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Thread {
    pub id: String,
    pub inline: bool,
    /// Where an inline thread is.
    pub place: Option<Place>,
    pub resolved: bool,
    /// Whether the token may resolve it, or reopen it if it is resolved.
    pub can_toggle: bool,
    /// Oldest first.
    pub comments: Vec<Comment>,
}

impl Thread {
    /// The forge's own number for the first comment, with which that comment's id ends.
    pub(crate) fn first_number(&self) -> Result<u64> {
        let first = self.comments.first();
        let number = first.and_then(|first| first.id.rsplit('-').next()?.parse().ok());
        required(number, "comment id")
    }
}

/// The part of a change that an inline thread is about.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Place {
    /// From the repository's root, with no slash before it.
    pub path: String,
    /// The last line that it is on, counted from 1. `None` for a whole file.
    pub line: Option<u32>,
    /// Whether `line` counts in the file as it was before the change.
    pub old_side: bool,
    /// The lines of the diff that lead up to it. Empty where the forge gives none; the caller then
    /// takes them from git.
    pub hunk: String,
    /// The head that `line` counts in, if the forge says.
    pub commit: Option<CommitId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    /// Unique within the pull request.
    pub id: String,
    pub author: User,
    /// Written under the login that Galley uses: by Galley, or by the person whose login it is.
    pub own_login: bool,
    pub body: String,
    /// For an inline comment, the [`Comment::id`] of the body of the review that it came with.
    pub review: Option<String>,
}

/// The state of a thread. Only Azure DevOps knows more than whether it is active.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ThreadStatus {
    Active,
    Fixed,
    WontFix,
    Closed,
}
