//! Reading git objects by id, in process.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use bstr::ByteSlice;
use galley_contract::{CommitId, OrLog, RepoPath, TreeId};
use gix_hash::{Kind, ObjectId};
use gix_object::tree::EntryMode;
use gix_object::{CommitRefIter, Exists, Find, FindHeader, TreeRefIter};
use gix_odb::Store;

use crate::{Error, Repo, Result, files};

/// Larger files are never held in memory.
const MAX_FILE_BYTES: u64 = 8 << 20;

/// A tree's entries by name, each with its mode and id.
pub(crate) type Listing = HashMap<Vec<u8>, (EntryMode, ObjectId)>;

/// The store of objects that a repository's readers share, since opening one reads every pack's
/// index. It is kept with the time at which the folder of packs had last changed.
#[derive(Default)]
pub(crate) struct SharedStore(Mutex<Option<(Option<SystemTime>, Arc<Store>)>>);

impl SharedStore {
    /// The store in `folder`. It is opened again after a change to its packs, so that an object
    /// which git has collected is not read from a deleted pack.
    fn get(&self, folder: &Path, hash: Kind) -> Result<Arc<Store>> {
        let changed = files::metadata(&folder.join("pack")).and_then(|it| files::changed_at(&it));
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((then, store)) = &*kept
            && *then == changed
        {
            return Ok(store.clone());
        }
        let replacements = &mut std::iter::empty();
        let store = Store::at_opts(folder.to_owned(), hash, replacements, Default::default())
            .map_err(|error| Error::unreadable(format!("{}: {error}", folder.display())))?;
        let (_, store) = kept.insert((changed, Arc::new(store)));
        Ok(store.clone())
    }
}

impl fmt::Debug for SharedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SharedStore")
    }
}

/// A repository's commits, trees and blobs, read by id without starting git.
pub struct Objects<'a> {
    repo: &'a Repo,
    database: gix_odb::HandleArc,
    hash: Kind,
}

impl<'a> Objects<'a> {
    pub(crate) fn open(repo: &'a Repo) -> Result<Self> {
        let hash = if repo.sha256 {
            Kind::Sha256
        } else {
            Kind::Sha1
        };
        let store = repo.store.get(&repo.common.join("objects"), hash)?;
        Ok(Self {
            repo,
            database: store.to_cache_arc(),
            hash,
        })
    }

    /// The tree of `commit`.
    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        let data = self.load("commit", id(commit.as_str())?)?;
        let tree = CommitRefIter::from_bytes(&data, self.hash)
            .tree_id()
            .map_err(Error::unreadable)?;
        tree.to_string().parse().map_err(Error::unreadable)
    }

    /// The parents of `commit`, in order.
    pub fn parents(&self, commit: &CommitId) -> Result<Vec<CommitId>> {
        let data = self.load("commit", id(commit.as_str())?)?;
        let parents = CommitRefIter::from_bytes(&data, self.hash).parent_ids();
        parents
            .map(|parent| parent.to_string().parse().map_err(Error::unreadable))
            .collect()
    }

    /// Like [`Self::parents`], but `None` for a commit that only git could read or fetch.
    pub(crate) fn local_parents(&self, commit: &CommitId) -> Option<Vec<CommitId>> {
        let object = id(commit.as_str()).or_log("read a commit's id")?;
        if !self.database.exists(&object) {
            return None;
        }
        self.parents(commit).or_log("read a commit's parents")
    }

    /// Whether the repository has `tree`. One that is there but damaged is an error.
    pub fn contains_tree(&self, tree: &TreeId) -> Result<bool> {
        let object = id(tree.as_str())?;
        let is_there = self.database.exists(&object)
            || self
                .repo
                .git()
                .args(["cat-file", "-e", tree.as_str()])
                .test()?;
        if is_there {
            self.load("tree", object)?;
        }
        Ok(is_there)
    }

    /// A regular file's content, unless it is absent or over 8 MiB.
    pub fn file(&self, tree: &TreeId, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let Some((mode, blob)) = self.entry(tree, path)? else {
            return Ok(None);
        };
        if !mode.is_blob() || self.size(blob).is_some_and(|size| size > MAX_FILE_BYTES) {
            return Ok(None);
        }
        self.load("blob", blob).map(Some)
    }

    /// A blob's content, unless it has another length, is over 8 MiB, or has yet to be fetched.
    pub(crate) fn blob_of_length(&self, blob: ObjectId, length: u64) -> Result<Option<Vec<u8>>> {
        if length > MAX_FILE_BYTES || self.size(blob) != Some(length) {
            return Ok(None);
        }
        self.load("blob", blob).map(Some)
    }

    /// An object's size, if that can be read here without fetching it.
    fn size(&self, object: ObjectId) -> Option<u64> {
        let header = self
            .database
            .try_header(&object)
            .or_log("read an object's size")?;
        header.map(|header| header.size)
    }

    /// Whether `tree` has a file, a link or a folder at `path`.
    pub fn has(&self, tree: &TreeId, path: &RepoPath) -> Result<bool> {
        Ok(self.entry(tree, path)?.is_some())
    }

    /// The mode and id of what `tree` has at `path`.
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
            // A damaged entry ends the search too, so that it is not taken for an absent file.
            let entry = TreeRefIter::from_bytes(&data, self.hash)
                .find(|entry| entry.as_ref().map_or(true, |entry| entry.filename == name));
            match entry.transpose().map_err(Error::unreadable)? {
                Some(entry) => found = (entry.mode, entry.oid.to_owned()),
                None => return Ok(None),
            }
        }
        Ok(Some(found))
    }

    /// One tree's entries, by name.
    pub(crate) fn listing(&self, tree: ObjectId) -> Result<Listing> {
        let data = self.load("tree", tree)?;
        let mut entries = HashMap::new();
        for entry in TreeRefIter::from_bytes(&data, self.hash) {
            let entry = entry.map_err(Error::unreadable)?;
            entries.insert(entry.filename.to_vec(), (entry.mode, entry.oid.to_owned()));
        }
        Ok(entries)
    }

    pub(crate) fn load(&self, kind: &str, object: ObjectId) -> Result<Vec<u8>> {
        let mut buffer = Vec::new();
        let found = self.database.try_find(&object, &mut buffer);
        if let Some(found) = found.or_log("read an object without git").flatten() {
            return Ok(found.data.to_vec());
        }
        // A partial clone fetches objects on demand, which only git can do.
        self.repo
            .git()
            .args(["cat-file", kind, &object.to_string()])
            .run()
    }
}

impl galley_review::Source for Objects<'_> {
    fn text(&self, tree: &TreeId, path: &RepoPath) -> Option<String> {
        let content = self.file(tree, path).or_log("read a file of a tree")??;
        Some(String::from_utf8_lossy(&content).into_owned())
    }
}

pub(crate) fn id(hex: &str) -> Result<ObjectId> {
    ObjectId::from_hex(hex.as_bytes()).map_err(Error::unreadable)
}
