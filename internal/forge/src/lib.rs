//! Galley's pull requests on GitHub, GitLab, Gitea and Azure DevOps.
//!
//! [`locate`] gives a [`Forge`] for a [`Remote`]. The functions beside it work on any forge, make
//! their text safe with [`sanitize`], and are safe to repeat after a crash or a lost answer. This
//! crate runs `gh api`, or calls the host that the remote names. It runs no git and writes no
//! file. Gitea is tested against a real server, and the others only against stand-ins.
//!
//! For a task, [`publish`] opens or updates the pull request after each push. An [`Inbox`] finds
//! each [`Command`] among its comments, and [`acknowledge`] answers one. Keep the forge between
//! polls, because it holds the ETags and the wait that a rate limit asked for. After an error that
//! [`Error::is_temporary`], change nothing and poll again later.
//!
//! [`Issues`] reads labelled issues, and an [`IssueTalk`] posts on one and hears the answers.
//!
//! For a review, [`recall`] reads the last [`Reviewed`] back from the pull request,
//! [`file_disputes`] enters people's replies into its ledger, and [`post_review`] shows the next
//! round.

mod actions_log;
mod alias;
mod azure;
mod closing;
mod commands;
mod connection;
mod description;
mod draft;
mod error;
mod forge;
mod gitea;
mod github;
mod gitlab;
mod http;
mod issue;
mod issue_talk;
mod marker;
mod publish;
mod remote;
mod rest;
mod review;
mod sanitize;
mod template;
mod transport;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

pub use alias::without_ssh_alias;
pub use closing::closing_references;
pub use commands::{Command, Inbox, Request, ThreadContext, acknowledge, acknowledge_and_resolve};
pub use connection::{Located, connect, locate};
pub use description::{CriterionReport, Description};
pub use error::Error;
pub use forge::{
    Comment, FailedCheck, Forge, Limits, Place, PullRequest, PullState, Repository, Thread,
    ThreadStatus, User,
};
pub use galley_contract::Vendor;
pub use issue::{Issue, IssueText, Issues, Labelling};
pub use issue_talk::IssueTalk;
pub use publish::{Proposal, publish};
pub use remote::Remote;
pub use review::{Dispute, Posted, Reviewed, file_disputes, post_review, post_unreviewed, recall};
pub use sanitize::{defuse_commit_message, inline as sanitize_line, sanitize};
pub use template::template_paths;

/// How to reach a forge. It is not `Debug`, since the environment holds tokens.
#[derive(Clone)]
pub struct Options {
    /// What `gh` runs in, and where other forges' tokens are looked for. By default, this
    /// process's.
    pub environment: BTreeMap<OsString, OsString>,
    /// The time limit of one request.
    pub timeout: Duration,
    /// How long one request may sleep for a rate limit; a longer wait is [`Error::RateLimited`].
    /// Zero suits a poll.
    pub longest_wait: Duration,
}

impl Default for Options {
    fn default() -> Self {
        let environment = std::env::vars_os().collect();
        Self {
            environment,
            timeout: Duration::from_secs(45),
            longest_wait: Duration::from_secs(90),
        }
    }
}
