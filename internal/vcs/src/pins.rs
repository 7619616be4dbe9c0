//! The refs under `refs/galley/`, which keep a task's work from git's garbage collection.
//!
//! A ref is on disk, with the objects that it adds, by the time it is made. Galley's own git syncs
//! what it writes, but it does not write an object that an agent's git already has, unsynced.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use galley_contract::{CommitId, TaskId, TreeId};
use gix_hash::ObjectId;

use crate::{Objects, Repo, Result, disk, files, objects, stale_locks};

/// Syncing more files than this one by one takes longer than syncing their file system.
const MAX_SYNCED_ONE_BY_ONE: usize = 1000;

/// The system has written an older file to disk by itself.
const WRITE_BACK_TIME: Duration = Duration::from_secs(120);

impl Repo {
    /// Keeps `commit` from git's garbage collection, as `refs/galley/<task>/<name>`.
    ///
    /// A commit that had this name, and would be lost, moves to `refs/galley/<task>/replaced/`.
    pub fn pin(&self, task: &TaskId, name: &str, commit: &CommitId) -> Result<()> {
        if name.starts_with("commits/") {
            self.sync_recent_commits(commit)?;
        }
        let full_name = format!("refs/galley/{task}/{name}");
        // A base is pinned before its task has a history, so no recovery would clear this.
        let lock = self.common.join(format!("{full_name}.lock"));
        stale_locks::remove_stale(vec![lock], self.root());
        let Some(old) = self.create_ref(&full_name, commit)? else {
            return Ok(());
        };
        if old == *commit || self.is_same_record(name, &old, commit)? {
            return Ok(disk::sync_parent(&self.common.join(&full_name))?);
        }
        if !self.is_ancestor(&old, commit)? {
            self.pin(task, &format!("replaced/{old}"), &old)?;
        }
        self.move_ref(&full_name, commit, old.as_str())
    }

    /// The full name of each ref under `refs/galley/<task>/`.
    pub fn pins(&self, task: &TaskId) -> Result<Vec<String>> {
        let pins = self
            .git()
            .args(["for-each-ref", "--format=%(refname)"])
            .arg(format!("refs/galley/{task}/"))
            .run()?;
        let pins = String::from_utf8_lossy(&pins);
        Ok(pins.lines().map(str::to_owned).collect())
    }

    /// Deletes refs that [`Self::pins`] gave, all or none.
    pub fn unpin(&self, pins: &[String]) -> Result<()> {
        if pins.is_empty() {
            return Ok(());
        }
        let deletions: String = pins.iter().flat_map(|pin| ["delete ", pin, "\n"]).collect();
        self.git()
            .set("core.packedRefsTimeout", "10000")
            .args(["update-ref", "--no-deref", "--stdin"])
            .input(deletions)
            .execute()
    }

    /// A commit for Galley's own records. It is never pushed, so it needs no identity, hook or
    /// signature.
    pub(crate) fn record(
        &self,
        tree: &TreeId,
        parent: &CommitId,
        subject: &str,
    ) -> Result<CommitId> {
        let commit: CommitId = self
            .git()
            .env("GIT_AUTHOR_NAME", "Galley")
            .env("GIT_AUTHOR_EMAIL", "galley@localhost")
            .env("GIT_COMMITTER_NAME", "Galley")
            .env("GIT_COMMITTER_EMAIL", "galley@localhost")
            .args(["commit-tree", "--no-gpg-sign", "-p", parent.as_str()])
            .args(["-m", subject, tree.as_str()])
            .parse()?;
        let mut added = BTreeSet::new();
        added_by(&self.objects()?, &commit, parent, &mut added)?;
        self.sync_objects(&added)?;
        Ok(commit)
    }

    /// Deletes the loose objects that a power cut emptied. Git would take each for the real one,
    /// and never write it again.
    pub(crate) fn remove_blank_objects(&self) -> Result<()> {
        let mut folders = files::entries(&self.common.join("objects"));
        folders.retain(|folder| folder.file_name().is_some_and(|name| name.len() == 2));
        for object in folders.iter().flat_map(|folder| files::entries(folder)) {
            // A running git writes to a name that starts with `tmp_`.
            let name = object.file_name().unwrap_or_default().as_encoded_bytes();
            if name.iter().all(u8::is_ascii_hexdigit) && disk::is_blank(&object)? {
                tracing::warn!("removing the empty object {}", object.display());
                files::if_present(fs_err::remove_file(&object))?;
            }
        }
        Ok(())
    }

    /// Makes the ref `name` at `commit`. If it exists already, it stays, and the answer is its
    /// commit.
    fn create_ref(&self, name: &str, commit: &CommitId) -> Result<Option<CommitId>> {
        if let Some(old) = self.loose_ref(name) {
            return Ok(Some(old));
        }
        let Err(refusal) = self.move_ref(name, commit, "") else {
            return Ok(None);
        };
        let file = self.common.join(name);
        if disk::is_blank(&file)? {
            files::remove(&file)?;
            self.move_ref(name, commit, "")?;
            return Ok(None);
        }
        let lookup = ["rev-parse", "--quiet", "--verify", name];
        let old = self.git().args(lookup).ask()?;
        old.map(Some).ok_or(refusal)
    }

    /// Points the ref `name` at `commit`, if it is at `expected`. An empty one means "absent".
    fn move_ref(&self, name: &str, commit: &CommitId, expected: &str) -> Result<()> {
        self.git()
            .args(["update-ref", name, commit.as_str(), expected])
            .execute()?;
        // Git syncs the ref's file, but not the folders that name it.
        let file = self.common.join(name);
        let folders = file.ancestors().skip(1);
        let mut folders = Vec::from_iter(folders.take_while(|folder| *folder != self.common));
        let tables = self.common.join("reftable");
        folders.push(&tables);
        Ok(disk::sync_all(&folders)?)
    }

    /// Whether two commits record the tree that `name` ends in, and differ only in their dates.
    fn is_same_record(&self, name: &str, old: &CommitId, new: &CommitId) -> Result<bool> {
        let objects = self.objects()?;
        let tree = objects.tree_of(new)?;
        Ok(name.ends_with(tree.as_str())
            && objects.tree_of(old)? == tree
            && objects.parents(old)? == objects.parents(new)?)
    }

    /// Syncs `tip` and the commits before it that someone else's git has only just made.
    fn sync_recent_commits(&self, tip: &CommitId) -> Result<()> {
        let objects = self.objects()?;
        let mut added = BTreeSet::new();
        let mut waiting = vec![tip.clone()];
        while let Some(commit) = waiting.pop() {
            let id = objects::id(commit.as_str())?;
            let written =
                files::metadata(&self.loose_file(&id)).and_then(|file| files::changed_at(&file));
            let is_recent =
                written.is_some_and(|time| time.elapsed().unwrap_or_default() < WRITE_BACK_TIME);
            if !is_recent || !added.insert(id) {
                continue;
            }
            let parents = objects.parents(&commit)?;
            if let Some(first) = parents.first() {
                added_by(&objects, &commit, first, &mut added)?;
            }
            waiting.extend(parents);
        }
        self.sync_objects(&added)
    }

    /// Syncs those of `ids` that are loose. Every git syncs the packs that it writes.
    fn sync_objects(&self, ids: &BTreeSet<ObjectId>) -> Result<()> {
        let store = self.common.join("objects");
        let mut loose: Vec<PathBuf> = ids.iter().map(|id| self.loose_file(id)).collect();
        loose.retain(|file| file.exists());
        if loose.len() > MAX_SYNCED_ONE_BY_ONE {
            return Ok(disk::sync_file_system(&store)?);
        }
        let mut paths = BTreeSet::from([store.join("pack"), store]);
        for file in loose {
            paths.extend(file.parent().map(PathBuf::from));
            paths.insert(file);
        }
        Ok(disk::sync_all(&Vec::from_iter(paths))?)
    }

    fn loose_file(&self, id: &ObjectId) -> PathBuf {
        let hex = id.to_string();
        let (folder, name) = hex.split_at(2);
        self.common.join("objects").join(folder).join(name)
    }
}

/// Adds `commit` to `added`, with the trees and blobs in which it differs from `parent`.
fn added_by(
    objects: &Objects,
    commit: &CommitId,
    parent: &CommitId,
    added: &mut BTreeSet<ObjectId>,
) -> Result<()> {
    let tree_of = |commit| objects::id(objects.tree_of(commit)?.as_str());
    added.insert(objects::id(commit.as_str())?);
    let mut waiting = vec![(tree_of(commit)?, Some(tree_of(parent)?))];
    while let Some((tree, old_tree)) = waiting.pop() {
        added.insert(tree);
        let old = old_tree.map_or(Ok(HashMap::new()), |tree| objects.listing(tree))?;
        for (name, (mode, id)) in objects.listing(tree)? {
            let before = old.get(&name);
            if before.is_some_and(|(_, old_id)| *old_id == id) {
                continue;
            }
            if mode.is_tree() {
                let old_tree = before.filter(|(mode, _)| mode.is_tree());
                waiting.push((id, old_tree.map(|(_, id)| *id)));
            } else {
                added.insert(id);
            }
        }
    }
    Ok(())
}
