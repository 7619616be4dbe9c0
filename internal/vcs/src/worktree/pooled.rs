//! Keeping a released worktree for the pool, and making from it a new one that cannot be told from
//! a fresh one.
//!
//! Only files and Galley's index of them are reused. Git's own folder for the worktree, with its
//! config, flags and half-done operations, is always made anew.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fs_err as fs;
use galley_contract::{OrLog, RepoPath, TreeId, digest};
use serde::{Deserialize, Serialize};

use super::clean::{Cleaned, Cleaner};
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
    pub(super) indexed: TreeId,
    pub(super) kept: Vec<RepoPath>,
    pub former_path: Option<String>,
    /// The mounting under which the files were written. They are never synced, so under any other
    /// they may be damaged. The first version did not record it.
    #[serde(default)]
    mounting: String,
    /// The folders that were left, but for the top and the kept ones.
    #[serde(default)]
    folders: Vec<RepoPath>,
    /// A digest of when each folder last changed, which shows a file that was put there since.
    #[serde(default)]
    folder_times: String,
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

    /// Cleans the files at `top` again, if anything was added to one of their folders.
    fn remove_strays(&self, repo: &Repo, top: &Path) -> Result<()> {
        if folder_times(top, &self.folders) != self.folder_times {
            let cleaner = Cleaner {
                repo,
                top,
                checkout: &self.checkout,
                keep: &self.kept,
            };
            cleaner.run(&self.indexed)?;
        }
        Ok(())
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
    ) -> Result<Option<Self>> {
        let folder = site.pooled_folder();
        let mut moved = None;
        if let Some(pooled) = Self::load(&folder)
            && pooled.fits(repo, tree, conditions)
            && pooled
                .remove_strays(repo, &folder.join("files"))
                .or_log("clean a pooled worktree")
                .is_some()
        {
            let renamed = files::create_parent(&site.path)
                .and_then(|()| fs::rename(folder.join("files"), &site.path));
            if renamed.or_log("reuse a pooled worktree").is_some() {
                fs::rename(folder.join("index"), index)?;
                moved = Some(pooled);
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

/// The value for [`PooledWorktree::folder_times`].
fn folder_times(top: &Path, folders: &[RepoPath]) -> String {
    let changed_at = |folder: &Path| files::changed_at(&files::metadata(folder)?);
    let mut times = vec![changed_at(top)];
    times.extend(
        folders
            .iter()
            .map(|folder| changed_at(&top.join(folder.as_path()))),
    );
    digest(format!("{times:?}"))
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
    /// Moves the files out of the site, and leaves those that nothing has touched, and the `keep`
    /// folders, as a pooled worktree.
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
        for path in self.state.notes.placed.keys() {
            if files::is_stageable(&top, path) {
                files::remove(&top.join(path.as_path()))?;
            }
        }
        let tree = self.repo.objects()?.tree_of(&self.state.base)?;
        let Cleaned { kept, folders } = Cleaner {
            repo: &self.repo,
            top: &top,
            checkout: &checkout,
            keep,
        }
        .run(&tree)?;
        fs::rename(self.base_index(), folder.join("index"))?;
        PooledWorktree {
            version: VERSION,
            checkout,
            indexed: tree,
            kept,
            former_path: self.site.path.to_str().map(str::to_owned),
            mounting: disk::mounting(&folder)?,
            folder_times: folder_times(&top, &folders),
            folders,
        }
        .save(&folder)
    }

    /// Writes the files of `index` that are missing or changed. Git looks for them on every core,
    /// which a checkout does not.
    pub(super) fn refill(&self, index: &Path) -> Result<()> {
        let stale = [
            "diff-files",
            "-z",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=dirty",
        ];
        let stale = self.git(index).args(stale).run()?;
        self.git(index)
            .args(["checkout-index", "--force", "--index", "-z", "--stdin"])
            .input(stale)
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
