//! Galley's pull requests on GitHub and Azure DevOps.
//!
//! [`connect`] gives a [`Forge`] for a [`Remote`]. The functions beside it work on any forge, make their text safe
//! with [`sanitize`], and are safe to repeat after a crash or a lost answer. This crate runs `gh api`, and calls the
//! Azure DevOps host that the remote names. It runs no git and writes no file. Both forges have been run only against
//! stand-in servers.
//!
//! Following a task's pull request:
//!
//! ```ignore
//! // Keep the forge between polls: it holds the ETags, and the wait that a rate limit asked for.
//! let forge = connect(&Remote::parse(configured_url)?, &scope, Options::default())?;
//!
//! // After each push. Any error is `publish_failed`. A new `base` retargets, and so does `forge.retarget`.
//! let pull = publish(&*forge, &Proposal { branch, head, base, title, draft, description })?;
//!
//! // On each poll. If `error.is_temporary()`, change nothing and poll again later.
//! let pull = forge.pull_request(number)?; // state, head, conflicts
//! for command in inbox.commands(&*forge, &pull, |id| journal.has(id))? {
//!     journal.append(&command); // Request::Revise(text), Update or Denied
//! }
//! for command in journal.unacknowledged() {
//!     acknowledge(&*forge, number, &command.id, "Queued for the next round.")?;
//! }
//! for check in forge.failing_checks(&pull)? {
//!     let log = forge.check_log(&check, 16_000)?; // only with `pr.fix_ci`
//! }
//! ```
//!
//! Reviewing any pull request:
//!
//! ```ignore
//! let pull = forge.pull_request(number)?; // fetch `fetch_ref` and `base_branch`, then review `head`
//! let mut ledger = recall(&*forge, number)?.map(|last| last.ledger).unwrap_or_default(); // or a later, local one
//! file_disputes(&*forge, &pull, &mut ledger)?;
//! // … a round, if the ledger needs one …
//! post_review(&*forge, number, &Reviewed { head, base, tree, passed, ledger, pick }, &whole_diff)?;
//! ```

mod azure;
mod commands;
mod description;
mod error;
mod forge;
mod github;
mod http;
mod marker;
mod publish;
mod remote;
mod review;
mod sanitize;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use galley_process::ProcessScope;

pub use commands::{Command, Inbox, Request, acknowledge};
pub use description::{CriterionReport, Description};
pub use error::Error;
pub use forge::{
    Comment, FailedCheck, Forge, Limits, PullRequest, PullState, Thread, ThreadStatus, User,
};
pub use publish::{Proposal, publish};
pub use remote::{Remote, Vendor};
pub use review::{Dispute, Posted, Reviewed, file_disputes, post_review, post_unreviewed, recall};
pub use sanitize::{defuse_commit_message, sanitize};

/// It is not `Debug`, since the environment holds tokens.
#[derive(Clone)]
pub struct Options {
    /// What `gh` runs in, and where the Azure DevOps token is looked for. By default, this process's.
    pub environment: BTreeMap<OsString, OsString>,
    /// For one request.
    pub timeout: Duration,
    /// How long one request may sleep for a rate limit; a longer wait is [`Error::RateLimited`]. Zero suits a poll.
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

/// Sends nothing yet.
pub fn connect(
    remote: &Remote,
    scope: &ProcessScope,
    options: Options,
) -> Result<Box<dyn Forge>, Error> {
    Ok(match remote.vendor {
        Vendor::GitHub => Box::new(github::GitHub::new(remote, scope, options)?),
        Vendor::AzureDevOps => Box::new(azure::Azure::new(remote, scope, &options)?),
    })
}
