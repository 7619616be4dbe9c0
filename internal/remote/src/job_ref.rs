//! A job's one ref on the remote.
//!
//! The daemon makes it with the request, the worker moves it to the result, and the daemon deletes
//! it. Each of those is a compare-and-swap, so a worker that has been given up can push nothing,
//! and a result that has been pushed is never deleted unseen.

use galley_contract::{CommitId, Error, RepoPath, Stored, TreeId};
use galley_vcs::{ParcelFiles, Repo};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::wire::redact_texts;
use crate::{JobRequest, JobResult, Result, decode, encode};

/// The file of a parcel that holds its message.
const MESSAGE: &str = "job.json";

/// A message and the files that came with it.
#[derive(Debug)]
pub struct Parcel<T> {
    pub message: T,
    pub files: ParcelFiles,
}

impl<T: Stored + DeserializeOwned> Parcel<T> {
    pub fn open(repo: &Repo, commit: &CommitId) -> Result<Self> {
        let mut files = repo.objects()?.parcel_files(commit)?;
        let is_message = |(name, _): &(RepoPath, _)| name.as_bytes() == MESSAGE.as_bytes();
        let Some(index) = files.iter().position(is_message) else {
            let message = format!("the commit {} holds no job", commit.short());
            return Err(Error::internal(message));
        };
        let message = decode(&files.remove(index).1)?;
        Ok(Self { message, files })
    }
}

impl Parcel<JobRequest> {
    /// A commit of the request, its files and its tree, on top of the task's own commits.
    pub fn pack(self, repo: &Repo) -> Result<CommitId> {
        let checkout = &self.message.checkout;
        let mut parents = vec![&checkout.head, &checkout.base];
        parents.dedup();
        let message = encode(&self.message)?;
        pack(repo, &parents, &checkout.tree, &message, self.files)
    }
}

impl Parcel<JobResult> {
    /// A commit of the result, its evidence and `tree`, on top of the commit of its `request`.
    pub fn pack(self, repo: &Repo, request: &CommitId, tree: &TreeId) -> Result<CommitId> {
        let mut message = encode(&self.message)?;
        redact_texts(&mut message);
        pack(repo, &[request], tree, &message, self.files)
    }
}

fn pack(
    repo: &Repo,
    parents: &[&CommitId],
    tree: &TreeId,
    message: &Value,
    mut files: ParcelFiles,
) -> Result<CommitId> {
    let name = MESSAGE.parse().map_err(|_| Error::internal("a bad name"))?;
    files.push((name, message.to_string().into_bytes()));
    Ok(repo.pack_parcel(parents, tree, &files)?)
}

/// The ref of one job.
#[derive(Debug)]
pub struct JobRef<'a> {
    repo: &'a Repo,
    remote: &'a str,
    name: String,
}

impl<'a> JobRef<'a> {
    pub fn new(repo: &'a Repo, remote: &'a str, id: &str) -> Self {
        Self {
            repo,
            remote,
            name: format!("refs/galley/jobs/{id}"),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Brings the commit that the ref is at. `None` if the remote has no such ref.
    pub fn fetch(&self) -> Result<Option<CommitId>> {
        Ok(self.repo.fetch_from(self.remote, &self.name)?)
    }

    /// Moves the ref, where `None` is no ref at all. False if it was not at `old`.
    pub fn swap(&self, old: Option<&CommitId>, new: Option<&CommitId>) -> Result<bool> {
        Ok(self
            .repo
            .swap_remote_ref(self.remote, &self.name, old, new)?)
    }
}
