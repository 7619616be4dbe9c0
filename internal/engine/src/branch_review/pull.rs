//! A pull request under review: its commits, what was posted on it, and what its author replied.

use galley_contract::{CommitId, Error, FileDiff, Remotes, one_line};
use galley_forge::{Dispute, Forge, Options, PullRequest, PullState, Reviewed};
use galley_process::ProcessScope;
use galley_review::Ledger;
use galley_store::Root;
use galley_task::ReviewState;
use galley_vcs::Repo;

use super::PostedView;
use crate::{Result, profiles, pulls};

/// A pull request, and the forge that it is on.
pub(super) struct Pull {
    forge: Box<dyn Forge>,
    remotes: Remotes,
    pub request: PullRequest,
}

impl Pull {
    pub fn open(root: &Root, repo: &Repo, number: u64, scope: &ProcessScope) -> Result<Self> {
        let pr = profiles::at_head(root, repo)?.pr();
        let repo = pulls::with_chosen_remotes(repo, &pr, scope)?;
        let remote = repo.remotes().base.clone();
        if repo.remote_url(&remote)?.is_none() {
            let message = format!("--pr needs a remote named {remote}, on a forge");
            return Err(Error::needs_user(message).hint("Add it with `git remote add`"));
        }
        let open = || -> Result<Self> {
            let address = pulls::address(&repo, &remote, pr.forge, scope)?;
            let forge = galley_forge::locate(&address, None, scope, Options::default())?.forge;
            Ok(Self {
                request: forge.pull_request(number)?,
                forge,
                remotes: repo.remotes().clone(),
            })
        };
        open().map_err(|error| unreadable(number, error))
    }

    /// `repo`, fetching from the remote that has this pull request.
    fn source(&self, repo: &Repo) -> Repo {
        repo.clone().with_remotes(self.remotes.clone())
    }

    pub fn is_over(&self) -> bool {
        self.request.state != PullState::Open
    }

    pub fn fetch_head(&self, repo: &Repo) -> Result<CommitId> {
        let PullRequest {
            number,
            head,
            fetch_ref,
            ..
        } = &self.request;
        if repo.resolve(head.as_str())?.is_none() {
            self.source(repo).fetch(fetch_ref)?;
        }
        repo.resolve(head.as_str())?.ok_or_else(|| {
            let head = head.short();
            Error::transient(format!(
                "{} does not have {head}, the head of pull request {number}",
                self.remotes.base
            ))
            .hint("If it was just pushed to, try again")
        })
    }

    pub fn fetch_base(&self, repo: &Repo) -> Result<CommitId> {
        let PullRequest {
            number,
            base,
            base_branch,
            ..
        } = &self.request;
        let tip = self
            .source(repo)
            .fetch(&format!("refs/heads/{base_branch}"))?;
        // Once it is merged, today's base holds the whole change.
        let base_then = if self.is_over() {
            repo.resolve(base.as_str())?
        } else {
            None
        };
        base_then.or(tip).ok_or_else(|| {
            let branch = one_line(base_branch, 200);
            Error::not_found(format!(
                "{} has no branch {branch}, the base of pull request {number}",
                self.remotes.base
            ))
            .hint("Name one with --base")
        })
    }

    /// Takes the ledger from Galley's own summary on the pull request, if that is the later one.
    pub fn recall(&self, repo: &Repo, state: &mut ReviewState) -> Result {
        let number = self.request.number;
        let posted = galley_forge::recall(&*self.forge, number)
            .map_err(|error| unreadable(number, error))?;
        let last_round = |ledger: &Ledger| ledger.rounds().last().map(|round| round.at);
        let Some(posted) =
            posted.filter(|posted| last_round(&posted.ledger) > last_round(&state.ledger))
        else {
            return Ok(());
        };
        // The conversations here have not seen those rounds.
        state.reviewers.sessions.clear();
        state.ledger = posted.ledger;
        state.pick = posted.pick;
        if !repo.objects()?.contains_tree(&posted.tree)? {
            self.source(repo).fetch_by_id(&posted.head)?;
        }
        Ok(())
    }

    pub fn file_disputes(&self, ledger: &mut Ledger) -> Result<Vec<Dispute>> {
        galley_forge::file_disputes(&*self.forge, &self.request, ledger)
            .map_err(|error| unreadable(self.request.number, error))
    }

    pub fn post(&self, reviewed: &Reviewed, diff: &[FileDiff]) -> Result<PostedView> {
        let PullRequest { number, url, .. } = &self.request;
        let posted =
            galley_forge::post_review(&*self.forge, *number, reviewed, diff).map_err(|error| {
                Error::from(error)
                    .context("the review was not posted in full")
                    .hint("The same command posts what is missing")
            })?;
        Ok(PostedView {
            url: url.clone(),
            new_threads: posted.new_threads,
            replies: posted.replies,
        })
    }

    /// False if there is no summary to correct.
    pub fn post_unreviewed(&self, head: &CommitId, reason: &str) -> Result<bool> {
        galley_forge::post_unreviewed(&*self.forge, self.request.number, head, reason).map_err(
            |error| {
                Error::from(error)
                    .context("the summary was not updated")
                    .hint("Run the same command again")
            },
        )
    }
}

fn unreadable(number: u64, error: impl Into<Error>) -> Error {
    error
        .into()
        .context(format!("pull request {number} cannot be read"))
}
