//! Reading git objects by id, in process.

use std::collections::HashMap;

use bstr::ByteSlice;
use galley_contract::{CommitId, RepoPath, TreeId};
use gix_hash::{Kind, ObjectId};
use gix_object::tree::EntryMode;
use gix_object::{CommitRefIter, Find, FindHeader, TreeRefIter};

use crate::error::At;
use crate::{Error, Repo, Result};

/// Larger files are never held in memory.
const LARGEST_FILE: u64 = 8 << 20;

pub struct Objects<'a> {
    repo: &'a Repo,
    database: gix_odb::Handle,
    hash: Kind,
}

impl<'a> Objects<'a> {
    pub(crate) fn open(repo: &'a Repo) -> Result<Self> {
        let hash = if repo.sha256 {
            Kind::Sha256
        } else {
            Kind::Sha1
        };
        let folder = repo.common.join("objects");
        Ok(Self {
            repo,
            database: gix_odb::at(&folder, hash).at(&folder)?,
            hash,
        })
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        let data = self.load("commit", id(commit.as_str())?)?;
        let tree = CommitRefIter::from_bytes(&data, self.hash)
            .tree_id()
            .map_err(Error::unreadable)?;
        tree.to_string().parse().map_err(Error::unreadable)
    }

    pub fn parents(&self, commit: &CommitId) -> Result<Vec<CommitId>> {
        let data = self.load("commit", id(commit.as_str())?)?;
        let parents = CommitRefIter::from_bytes(&data, self.hash).parent_ids();
        parents
            .map(|parent| parent.to_string().parse().map_err(Error::unreadable))
            .collect()
    }

    pub fn has_tree(&self, tree: &TreeId) -> bool {
        id(tree.as_str()).is_ok_and(|tree| self.load("tree", tree).is_ok())
    }

    /// A regular file's content, unless it is absent or over 8 MiB.
    pub fn file(&self, tree: &TreeId, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let Some((mode, blob)) = self.entry(tree, path)? else {
            return Ok(None);
        };
        let too_large = self
            .database
            .try_header(&blob)
            .ok()
            .flatten()
            .is_some_and(|header| header.size > LARGEST_FILE);
        (mode.is_blob() && !too_large)
            .then(|| self.load("blob", blob))
            .transpose()
    }

    /// `None` if it has another length, is over 8 MiB, or has yet to be fetched.
    pub(crate) fn blob_of_length(&self, blob: ObjectId, length: u64) -> Option<Vec<u8>> {
        self.database
            .try_header(&blob)
            .ok()?
            .filter(|header| header.size == length && length <= LARGEST_FILE)?;
        self.load("blob", blob).ok()
    }

    pub(crate) fn entry(
        &self,
        tree: &TreeId,
        path: &RepoPath,
    ) -> Result<Option<(EntryMode, ObjectId)>> {
        let mut found = (gix_object::tree::EntryKind::Tree.into(), id(tree.as_str())?);
        for name in path.as_bytes().split_str("/") {
            if !EntryMode::is_tree(&found.0) {
                return Ok(None);
            }
            let data = self.load("tree", found.1)?;
            match TreeRefIter::from_bytes(&data, self.hash)
                .map_while(Result::ok)
                .find(|entry| entry.filename == name)
            {
                Some(entry) => found = (entry.mode, entry.oid.to_owned()),
                None => return Ok(None),
            }
        }
        Ok(Some(found))
    }

    /// One tree's entries, by name.
    pub(crate) fn listing(
        &self,
        tree: ObjectId,
    ) -> Result<HashMap<Vec<u8>, (EntryMode, ObjectId)>> {
        let data = self.load("tree", tree)?;
        let entries = TreeRefIter::from_bytes(&data, self.hash).map_while(Result::ok);
        Ok(entries
            .map(|entry| (entry.filename.to_vec(), (entry.mode, entry.oid.to_owned())))
            .collect())
    }

    fn load(&self, kind: &str, object: ObjectId) -> Result<Vec<u8>> {
        match self.database.try_find(&object, &mut Vec::new()) {
            Ok(Some(found)) => Ok(found.data.to_vec()),
            // A partial clone fetches objects on demand, which only git can do.
            _ => self
                .repo
                .git()
                .args(["cat-file", kind, &object.to_string()])
                .run(),
        }
    }
}

impl galley_review::Source for Objects<'_> {
    fn text(&self, tree: &TreeId, path: &RepoPath) -> Option<String> {
        Some(String::from_utf8_lossy(&self.file(tree, path).ok()??).into_owned())
    }
}

pub(crate) fn id(hex: &str) -> Result<ObjectId> {
    ObjectId::from_hex(hex.as_bytes()).map_err(Error::unreadable)
}
