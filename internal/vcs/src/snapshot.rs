//! The trees of a review: making one of the user's files, keeping it, and writing one out. No
//! checkout's index is used.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use fs_err as fs;
use galley_contract::{CommitId, Exclusion, RepoPath, TaskId, TreeId};

use crate::git::{Git, fields};
use crate::{Error, Repo, Result, files};

/// The user's files as they were at one moment.
#[derive(Debug, Clone)]
pub struct Snapshot {
    pub tree: TreeId,
    pub excluded: Vec<Exclusion>,
}

impl Repo {
    /// The tree that `git add --all` would stage, without anything new under the folder `skip`. It
    /// writes objects and nothing else.
    pub fn snapshot(&self, skip: &Path) -> Result<Snapshot> {
        let folder = tempfile::tempdir()?;
        let index = folder.path().join("index");
        let git = || self.on_index(&index).set("core.safecrlf", "false");
        let real = self
            .git()
            .args(["rev-parse", "--path-format=absolute", "--git-path", "index"])
            .run()?;
        let real = Path::new(OsStr::from_bytes(real.trim_ascii_end()));
        if fs::exists(real)? {
            files::copy_index(real, &index)?;

            git().args(["add", "--update"]).run()?;
        }

        let mut new = Vec::new();
        let mut excluded = Vec::new();
        let untracked = git()
            .args(["ls-files", "-z", "--others", "--exclude-standard"])
            .run()?;
        for name in fields(&untracked) {
            let path = RepoPath::new(name).map_err(Error::unreadable)?;
            if self.root().join(path.as_path()).starts_with(skip) {
                continue;
            }
            if name.ends_with(b"/") {
                excluded.push(Exclusion {
                    path,
                    reason: "it is a repository of its own".into(),
                });
            } else {
                new.push(path);
            }
        }
        if !new.is_empty() {
            git()
                .args([
                    "update-index",
                    "--add",
                    "--remove",
                    "--replace",
                    "-z",
                    "--stdin",
                ])
                .paths(&new)
                .run()?;
        }
        Ok(Snapshot {
            tree: git().arg("write-tree").parse()?,
            excluded,
        })
    }

    /// Writes the files of `tree` into `folder`, which does not become a worktree.
    pub fn export(&self, tree: &TreeId, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        let private = tempfile::tempdir()?;
        let git = self
            .on_index(&private.path().join("index"))
            .env("GIT_DIR", &self.common)
            .env("GIT_WORK_TREE", folder);
        let git = git
            .set("core.sparseCheckout", "false")
            .set("submodule.recurse", "false");
        git.args(["read-tree", "--reset", "-u", tree.as_str()])
            .execute()
    }

    /// Keeps `tree` and its `base` from git's garbage collection, as `refs/galley/<owner>/<tree>`.
    pub fn pin_tree(&self, owner: &TaskId, tree: &TreeId, base: &CommitId) -> Result<()> {
        let commit = self.record(tree, base, "A reviewed tree")?;
        self.pin(owner, tree.as_str(), &commit)
    }

    /// Deletes all the refs that [`Self::pin_tree`] made for `owner`, except those of `kept`.
    pub fn unpin_trees(&self, owner: &TaskId, kept: &[&TreeId]) -> Result<()> {
        let is_unwanted = |pin: &String| {
            pin.rsplit('/')
                .next()
                .and_then(|name| name.parse().ok())
                .is_some_and(|tree: TreeId| !kept.contains(&&tree))
        };
        let mut pins = self.pins(owner)?;
        pins.retain(is_unwanted);
        self.unpin(&pins)
    }

    /// Git on a private `index`. A split index would leave its shared half in the user's git
    /// folder.
    fn on_index(&self, index: &Path) -> Git<'_> {
        self.git()
            .set("core.splitIndex", "false")
            .env("GIT_INDEX_FILE", index)
    }
}
