//! Keeping a released worktree for the pool, and making from it a new one that cannot be told from
//! a fresh one.
//!
//! Only files and Galley's index of them are reused. Git's own folder for the worktree, with its
//! config, flags and half-done operations, is always made anew.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fs_err as fs;
use galley_contract::{OrLog, RepoPath, TreeId, digest};
use serde::{Deserialize, Serialize};

use super::clean::{Cleaner, Depth};
use super::{Site, Worktree, admin};
use crate::{Repo, Result, disk, files};

const VERSION: u32 = 2;
const RECORD: &str = "spare.json";

/// How a worktree's files were first written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Checkout {
    pub tree: TreeId,
    /// A digest of everything but the tree that decides a checked-out file's bytes and mode.
    pub conditions: String,
    /// When it ended, by the file system's clock. A file whose inode changed before this is still
    /// as git wrote it.
    pub finished: SystemTime,
    pub folder_mode: u32,
}

/// The record of a released worktree's files, stored beside them and their index.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct PooledWorktree {
    version: u32,
    checkout: Checkout,
    /// The tree in its index.
    indexed: TreeId,
    kept: Vec<RepoPath>,
    pub former_path: Option<String>,
    /// The mounting under which the files were written. They are never synced, so under any other
    /// they may be damaged. The first version did not record it.
    #[serde(default)]
    mounting: String,
}

/// A pooled worktree that has been moved to a site.
pub(super) struct Reused {
    /// The tree in its index.
    pub indexed: TreeId,
    /// The files of that tree that are missing or have other content.
    pub stale: BTreeSet<RepoPath>,
    pub kept: Vec<RepoPath>,
}

impl PooledWorktree {
    /// Where a task holds its pooled worktree, between the pool and its worktree.
    pub fn folder_in(run: &Path) -> PathBuf {
        run.join("spare")
    }

    /// The record in `folder`, unless the worktree may be damaged or is of another version.
    pub fn load(folder: &Path) -> Option<Self> {
        let bytes = files::read(&folder.join(RECORD))?;
        let pooled: Self = serde_json::from_slice(&bytes).or_log("read a pooled worktree")?;
        let mounting = disk::mounting(folder).or_log("identify a file system")?;
        let has_index = files::is_whole_index(&folder.join("index")).or_log("read an index")?;
        if pooled.version == VERSION && pooled.mounting == mounting && has_index {
            Some(pooled)
        } else {
            None
        }
    }

    /// When it was released, or `None` for one of a newer version, which is not ours to remove. One
    /// whose record is lost counts as the oldest.
    pub fn released_at(folder: &Path) -> Option<SystemTime> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let record = folder.join(RECORD);
        let bytes = files::if_present(fs::read(&record)).or_log("read a pooled worktree")?;
        let header = serde_json::from_slice::<Header>(&bytes.unwrap_or_default());
        match header.or_log("read a pooled worktree") {
            Some(header) if header.version > VERSION => None,
            Some(_) => files::metadata(&record)?
                .modified()
                .or_log("date a pooled worktree"),
            None => Some(SystemTime::UNIX_EPOCH),
        }
    }

    /// Removes from `top` whatever has been touched since the checkout, and gives the files that
    /// have to be written to match the index.
    fn clean(&self, repo: &Repo, top: &Path) -> Result<BTreeSet<RepoPath>> {
        let cleaner = Cleaner {
            repo,
            top,
            checkout: &self.checkout,
            keep: &self.kept,
            depth: Depth::EveryFile,
        };
        let mut stale = BTreeSet::from_iter(cleaner.run(&self.indexed)?);
        let objects = repo.objects()?;
        // A checkout that began with work in it wrote these files, but not as the base has them.
        for path in repo.changed_paths(&self.checkout.tree, &self.indexed)? {
            let entry = objects.entry(&self.indexed, &path)?;
            if entry.is_some_and(|(mode, _)| !mode.is_tree()) {
                stale.insert(path);
            }
        }
        Ok(stale)
    }

    pub fn keep_only(&mut self, folder: &Path, keep: &[RepoPath]) -> Result<()> {
        for unwanted in self.kept.extract_if(.., |kept| !keep.contains(kept)) {
            files::remove_with_empty_folders(&folder.join("files"), &unwanted)?;
        }
        self.save(folder)
    }

    fn save(&self, folder: &Path) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(std::io::Error::from)?;
        Ok(fs::write(folder.join(RECORD), json)?)
    }

    /// Moves the task's pooled worktree to the site and its index to `index`, if it has one that
    /// checking `tree` out can finish.
    pub(super) fn move_in(
        repo: &Repo,
        site: &Site,
        tree: &TreeId,
        conditions: &str,
        index: &Path,
    ) -> Result<Option<Reused>> {
        let folder = site.pooled_folder();
        let mut moved = None;
        if let Some(pooled) = Self::load(&folder)
            && pooled.fits(repo, tree, conditions)
            && let Some(stale) = pooled
                .clean(repo, &folder.join("files"))
                .or_log("clean a pooled worktree")
        {
            let renamed = files::create_parent(&site.path)
                .and_then(|()| fs::rename(folder.join("files"), &site.path));
            if renamed.or_log("reuse a pooled worktree").is_some() {
                fs::rename(folder.join("index"), index)?;
                moved = Some(Reused {
                    indexed: pooled.indexed,
                    stale,
                    kept: pooled.kept,
                });
            }
        }
        site.clear_away(&folder)?;
        Ok(moved)
    }

    /// Whether its files are as a fresh checkout of `tree` would write them, where they are the
    /// same files.
    fn fits(&self, repo: &Repo, tree: &TreeId, conditions: &str) -> bool {
        if self.checkout.conditions != conditions {
            return false;
        }
        if self.checkout.tree == *tree {
            return true;
        }
        // Git rewrites no file just because its attributes changed.
        let is_attributes = |path: &RepoPath| path.file_name() == b".gitattributes";
        repo.changed_paths(&self.checkout.tree, tree)
            .or_log("compare a pooled worktree's tree")
            .is_some_and(|changed| !changed.iter().any(is_attributes))
    }
}

/// The value for [`Checkout::conditions`]. `probe` is a folder that this process has just made,
/// whose mode shows the umask.
pub(super) fn conditions(repo: &Repo, probe: &Path, sparse: &[RepoPath]) -> Result<String> {
    let config = repo.config()?;
    let settings = config.starting_with(&[
        "core.autocrlf",
        "core.eol",
        "core.symlinks",
        "core.checkroundtrip",
        "filter.",
        "lfs.",
    ]);
    let rules = [
        Some(repo.common.join("info/attributes")),
        config.users_file("core.attributesfile", "attributes"),
    ];
    let rules = rules.map(|file| files::read(&file?));
    let skips_lfs = std::env::var_os("GIT_LFS_SKIP_SMUDGE");
    let mode = fs::metadata(probe)?.mode();
    Ok(digest(format!(
        "{settings:?} {rules:?} {skips_lfs:?} {mode:o} {sparse:?}"
    )))
}

impl Worktree {
    /// Moves the files out of the site, and leaves those of the base, and the `keep` folders, as a
    /// pooled worktree.
    ///
    /// Whoever takes it has to look at every file anyway, so that is not done here.
    pub(super) fn keep_for_pool(&self, keep: &[RepoPath]) -> Result<()> {
        let Some(checkout) = self.state.notes.checkout.clone() else {
            return Ok(());
        };
        if !self.is_trusted() {
            return Ok(());
        }
        let folder = self.site.pooled_folder();
        let top = folder.join("files");
        self.site.clear_away(&folder)?;
        fs::create_dir_all(&folder)?;
        self.repo
            .lock()
            .and_then(|_held| admin::forget(&self.repo, &self.site.path))?;
        fs::rename(&self.site.path, &top)?;
        // An input may lie inside a kept folder, and is not the next task's to read.
        for path in self.state.notes.placed.keys().chain(&self.state.changed) {
            if files::is_stageable(&top, path) {
                files::remove(&top.join(path.as_path()))?;
            }
        }
        let tree = self.repo.objects()?.tree_of(&self.state.base)?;
        let cleaner = Cleaner {
            repo: &self.repo,
            top: &top,
            checkout: &checkout,
            keep,
            depth: Depth::Additions,
        };
        cleaner.run(&tree)?;
        let is_folder = |path: &RepoPath| files::is_folder(&top.join(path.as_path()));
        let mut kept = keep.to_vec();
        kept.retain(|path| is_folder(path) && path.folders().all(|folder| is_folder(&folder)));
        fs::rename(self.base_index(), folder.join("index"))?;
        PooledWorktree {
            version: VERSION,
            checkout,
            indexed: tree,
            kept,
            former_path: self.site.path.to_str().map(str::to_owned),
            mounting: disk::mounting(&folder)?,
        }
        .save(&folder)
    }

    /// Writes the `stale` files as `index` has them.
    pub(super) fn refill(&self, index: &Path, stale: &BTreeSet<RepoPath>) -> Result<()> {
        self.git(index)
            .args(["checkout-index", "--force", "--index", "-z", "--stdin"])
            .paths(stale)
            .execute()
    }

    /// Removes each kept folder that this tree does not ignore, because it would pass for the
    /// executor's work.
    pub(super) fn drop_unignored(&self, kept: &[RepoPath]) -> Result<()> {
        for folder in kept {
            let index = self.submission_index();
            let name = [b"./", folder.as_bytes(), b"\0"].concat();
            let check = self.git(&index).args(["check-ignore", "-z", "--stdin"]);
            // Git also refuses a path beyond a link or in a submodule, which is no place to keep
            // it.
            if check.input(name).try_run()?.is_none() {
                let clean = self.git(&index).args(["clean", "-ffdxq"]);
                clean.pathspecs([folder]).run()?;
            }
        }
        Ok(())
    }
}
