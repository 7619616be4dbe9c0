//! Turning a released worktree into a spare, and a spare into a worktree that cannot be told from a fresh one.
//!
//! Only files and Galley's index of them are reused. Git's own folder for the worktree, with its config, flags and
//! half-done operations, is always made anew.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use galley_contract::{RepoPath, TreeId, digest};
use serde::{Deserialize, Serialize};

use super::scrub::Scrub;
use super::{Site, Worktree, files, link};
use crate::config::Config;
use crate::error::At;
use crate::{Repo, Result};

const VERSION: u32 = 1;
const RECORD: &str = "spare.json";

/// How a worktree's files were first written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Checkout {
    pub tree: TreeId,
    /// A digest of everything but the tree that decides a checked-out file's bytes and mode.
    pub conditions: String,
    /// By the file system's clock. A file whose inode changed before this is still as git wrote it.
    pub finished: SystemTime,
    pub folder_mode: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Spare {
    version: u32,
    checkout: Checkout,
    /// The tree in its index.
    pub(super) indexed: TreeId,
    pub(super) kept: Vec<RepoPath>,
    pub former_path: Option<String>,
}

impl Spare {
    /// Where a task holds its spare, between the pool and its worktree.
    pub fn folder_in(run: &Path) -> PathBuf {
        run.join("spare")
    }

    pub fn load(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?)
            .ok()
            .filter(|spare: &Self| spare.version == VERSION)
    }

    /// `None` for a folder that is not a spare of this version, and so not ours to use or remove.
    pub fn released_at(folder: &Path) -> Option<SystemTime> {
        Self::load(folder).and_then(|_| folder.join(RECORD).metadata().ok()?.modified().ok())
    }

    /// The record goes last, so that what an interruption leaves is still known to be Galley's.
    pub fn delete(folder: &Path) -> Result<()> {
        files::remove(&folder.join("files")).and_then(|()| files::remove(folder))
    }

    pub fn keep_only(&mut self, folder: &Path, keep: &[RepoPath]) -> Result<()> {
        for unwanted in self.kept.extract_if(.., |kept| !keep.contains(kept)) {
            files::remove_with_empty_folders(&folder.join("files"), &unwanted)?;
        }
        self.save(folder)
    }

    fn save(&self, folder: &Path) -> Result<()> {
        serde_json::to_vec(self)
            .map_err(Into::into)
            .and_then(|json| fs::write(folder.join(RECORD), json))
            .at(folder)
    }

    /// Moves the task's spare to the site and its index to `index`, if it has one that checking `tree` out can finish.
    pub(super) fn move_in(
        repo: &Repo,
        site: &Site,
        tree: &TreeId,
        conditions: &str,
        index: &Path,
    ) -> Result<Option<Self>> {
        let folder = site.spare();
        // Git rewrites no file just because its attributes changed.
        let same_attributes = |old: &TreeId| {
            let no_rules = |paths: Vec<RepoPath>| {
                paths
                    .iter()
                    .all(|path| path.file_name() != b".gitattributes")
            };
            old == tree || repo.changed_paths(old, tree).is_ok_and(no_rules)
        };
        let fits = |spare: &Self| {
            spare.checkout.conditions == conditions && same_attributes(&spare.checkout.tree)
        };
        let moved = Self::load(&folder).filter(fits).filter(|_| {
            let parent = site.path.parent().map_or(Ok(()), fs::create_dir_all);
            parent
                .and_then(|()| fs::rename(folder.join("files"), &site.path))
                .is_ok()
        });
        if moved.is_some() {
            fs::rename(folder.join("index"), index).at(index)?;
        }
        files::remove(&folder)?;
        Ok(moved)
    }
}

/// See [`Checkout::conditions`]. `probe` is a folder that this process has just made, whose mode shows the umask.
pub(super) fn conditions(repo: &Repo, config: &Config, probe: &Path) -> Result<String> {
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
    let rules = rules.map(|file| fs::read(file?).ok());
    let skips_lfs = std::env::var_os("GIT_LFS_SKIP_SMUDGE");
    Ok(digest(format!(
        "{settings:?} {rules:?} {skips_lfs:?} {:o}",
        probe.metadata().at(probe)?.mode()
    )))
}

impl Worktree {
    /// Moves the files out of the site, and leaves those that nothing has touched, and the `keep` folders, as a spare.
    pub(super) fn retire(&self, keep: &[RepoPath]) -> Result<()> {
        let Some(checkout) = self.memory.notes.checkout.clone() else {
            return Ok(());
        };
        let (folder, top) = (self.site.spare(), self.site.spare().join("files"));
        files::remove(&folder)?;
        fs::create_dir_all(&folder).at(&folder)?;
        self.repo
            .lock()
            .and_then(|_held| link::forget(&self.repo, &self.site.path))?;
        fs::rename(&self.site.path, &top).at(&self.site.path)?;
        // An input may lie inside a kept folder, and is not the next task's to read.
        for path in self
            .memory
            .notes
            .placed
            .keys()
            .filter(|path| files::is_stageable(&top, path))
        {
            files::remove(&top.join(path.as_path()))?;
        }
        let tree = self.repo.objects()?.tree_of(&self.memory.base)?;
        let kept = Scrub {
            repo: &self.repo,
            top: &top,
            checkout: &checkout,
            keep,
        }
        .run(&tree)?;
        fs::rename(self.base_index(), folder.join("index")).at(&folder)?;
        Spare {
            version: VERSION,
            checkout,
            indexed: tree,
            kept,
            former_path: self.site.path.to_str().map(str::to_owned),
        }
        .save(&folder)
    }

    /// Writes the files of `index` that are missing or changed. Git looks for them on every core, which a checkout
    /// does not.
    pub(super) fn refill(&self, index: &Path) -> Result<()> {
        let stale = [
            "diff-files",
            "-z",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=none",
        ];
        let stale = self.git(index).args(stale).run()?;
        self.git(index)
            .args(["checkout-index", "--force", "--index", "-z", "--stdin"])
            .input(stale)
            .run()
            .map(drop)
    }

    /// A kept folder that this tree does not ignore would pass for the executor's work.
    pub(super) fn drop_unignored(&self, kept: &[RepoPath]) -> Result<()> {
        for folder in kept {
            let index = self.submission_index();
            let name = [b"./", folder.as_bytes(), b"\0"].concat();
            if !self
                .git(&index)
                .args(["check-ignore", "-z", "--stdin"])
                .input(name)
                .finish()?
                .success()
            {
                let clean = self
                    .git(&index)
                    .env("GIT_LITERAL_PATHSPECS", "1")
                    .args(["clean", "-ffdxq", "--"]);
                clean.arg(folder.as_path()).run()?;
            }
        }
        Ok(())
    }
}
