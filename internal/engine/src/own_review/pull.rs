//! A pull request under review: its commits, what was posted on it, and what its author replied.

use galley_contract::{CommitId, FileDiff, one_line};
use galley_forge::{Dispute, Forge, Options, PullRequest, PullState, Remote, Reviewed};
use galley_process::ProcessScope;
use galley_review::Ledger;
use galley_vcs::Repo;

use super::PostedView;
use super::record::Record;
use crate::steps::Halt;

pub(super) struct Pull {
    forge: Box<dyn Forge>,
    pub request: PullRequest,
}

impl Pull {
    pub fn open(repo: &Repo, number: u64, scope: &ProcessScope) -> Result<Self, Halt> {
        let url = repo.remote_url()?.ok_or_else(|| {
            Halt::Error(
                "--pr needs a remote named origin, on GitHub or Azure DevOps. Add it with `git remote add`".into(),
            )
        })?;
        let open = || {
            let forge = galley_forge::connect(&Remote::parse(&url)?, scope, Options::default())?;
            Ok(Self {
                request: forge.pull_request(number)?,
                forge,
            })
        };
        open().map_err(|why| unreadable(number, why))
    }

    pub fn is_over(&self) -> bool {
        self.request.state != PullState::Open
    }

    pub fn fetch_head(&self, repo: &Repo) -> Result<CommitId, Halt> {
        let PullRequest {
            number,
            head,
            fetch_ref,
            ..
        } = &self.request;
        if repo.resolve(head.as_str())?.is_none() {
            repo.fetch(fetch_ref)?;
        }
        repo.resolve(head.as_str())?.ok_or_else(|| {
            Halt::Error(format!(
                "origin does not have {}, the head of pull request {number}. If it was just pushed to, try again",
                head.short()
            ))
        })
    }

    pub fn fetch_base(&self, repo: &Repo) -> Result<CommitId, Halt> {
        let PullRequest {
            number,
            base,
            base_branch,
            ..
        } = &self.request;
        let tip = repo.fetch(&format!("refs/heads/{base_branch}"))?;
        // Once it is merged, today's base holds the whole change.
        let then = if self.is_over() {
            repo.resolve(base.as_str())?
        } else {
            None
        };
        then.or(tip).ok_or_else(|| {
            let branch = one_line(base_branch, 200);
            Halt::Error(format!(
                "origin has no branch {branch}, the base of pull request {number}. Name one with --base"
            ))
        })
    }

    /// Takes the ledger from Galley's own summary on the pull request, if that is later than the record's.
    pub fn recall(&self, repo: &Repo, record: &mut Record) -> Result<(), Halt> {
        let number = self.request.number;
        let posted =
            galley_forge::recall(&*self.forge, number).map_err(|why| unreadable(number, why))?;
        let last = |ledger: &Ledger| ledger.rounds().last().map(|round| round.at);
        let Some(posted) = posted.filter(|posted| last(&posted.ledger) > last(&record.ledger))
        else {
            return Ok(());
        };
        // The conversations here have not seen those rounds.
        record.sessions.clear();
        (record.ledger, record.pick) = (posted.ledger, posted.pick);
        if !repo.objects()?.has_tree(&posted.tree) {
            repo.fetch_by_id(&posted.head)?;
        }
        Ok(())
    }

    pub fn file_disputes(&self, ledger: &mut Ledger) -> Result<Vec<Dispute>, Halt> {
        galley_forge::file_disputes(&*self.forge, &self.request, ledger)
            .map_err(|why| unreadable(self.request.number, why))
    }

    pub fn post(&self, reviewed: &Reviewed, diff: &[FileDiff]) -> Result<PostedView, Halt> {
        let PullRequest { number, url, .. } = &self.request;
        let posted = galley_forge::post_review(&*self.forge, *number, reviewed, diff).map_err(|why| {
            Halt::Error(format!("the review was not posted in full: {why}. The same command posts what is missing"))
        })?;
        Ok(PostedView {
            url: url.clone(),
            new_threads: posted.new_threads,
            replies: posted.replies,
        })
    }

    /// False if there is no summary to correct.
    pub fn post_unreviewed(&self, head: &CommitId, why: &str) -> Result<bool, Halt> {
        galley_forge::post_unreviewed(&*self.forge, self.request.number, head, why).map_err(|why| {
            Halt::Error(format!(
                "the summary was not updated: {why}. Run the same command again"
            ))
        })
    }
}

fn unreadable(number: u64, why: galley_forge::Error) -> Halt {
    Halt::Error(format!("pull request {number} cannot be read: {why}"))
}
