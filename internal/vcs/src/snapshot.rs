//! The trees of a review: making one of the user's files, keeping it, and writing one out. No checkout's index is used.

use std::fs::{self, File};
use std::path::Path;

use galley_contract::{CommitId, Exclusion, RepoPath, TaskId, TreeId};

use crate::error::At;
use crate::git::{Git, fields};
use crate::{Error, Repo, Result};

/// The user's files as they were at one moment.
#[derive(Debug, Clone)]
pub struct Snapshot {
    pub tree: TreeId,
    pub excluded: Vec<Exclusion>,
}

impl Repo {
    /// The tree that `git add --all` would stage, without anything new under the folder `skip`. It writes objects and
    /// nothing else.
    pub fn snapshot(&self, skip: &Path) -> Result<Snapshot> {
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let index = folder.path().join("index");
        let git = || self.on_index(&index).set("core.safecrlf", "false");
        let real = self
            .git()
            .args(["rev-parse", "--path-format=absolute", "--git-path", "index"])
            .run()?;
        let real =
            Path::new(std::str::from_utf8(real.trim_ascii_end()).map_err(Error::unreadable)?);
        if let Ok(mut real) = File::open(real) {
            // With its time, by which git knows whose timestamps are too fresh to trust.
            let mut copy = File::create(&index).at(&index)?;
            std::io::copy(&mut real, &mut copy)
                .and_then(|_| copy.set_modified(real.metadata()?.modified()?))
                .at(&index)?;
            git().args(["add", "--update"]).run()?;
        }

        let (mut new, mut excluded) = (Vec::new(), Vec::new());
        for name in fields(
            &git()
                .args(["ls-files", "-z", "--others", "--exclude-standard"])
                .run()?,
        ) {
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
        fs::create_dir_all(folder).at(folder)?;
        let private = tempfile::tempdir().at(&std::env::temp_dir())?;
        let git = self
            .on_index(&private.path().join("index"))
            .env("GIT_DIR", &self.common)
            .env("GIT_WORK_TREE", folder);
        let git = git
            .set("core.sparseCheckout", "false")
            .set("submodule.recurse", "false");
        git.args(["read-tree", "--reset", "-u", tree.as_str()])
            .run()
            .map(drop)
    }

    /// Keeps `tree` and its `base` from git's garbage collection, as `refs/galley/<owner>/<tree>`.
    pub fn pin_tree(&self, owner: &TaskId, tree: &TreeId, base: &CommitId) -> Result<()> {
        self.pin(
            owner,
            tree.as_str(),
            &self.record(tree, base, "A reviewed tree")?,
        )
    }

    /// Lets go of all that [`Self::pin_tree`] kept for `owner`, but for `kept`.
    pub fn unpin_trees(&self, owner: &TaskId, kept: &[&TreeId]) -> Result<()> {
        let pins = self
            .git()
            .args([
                "for-each-ref",
                "--format=%(refname)",
                &format!("refs/galley/{owner}/"),
            ])
            .run()?;
        let is_spare = |pin: &&str| {
            pin.rsplit('/')
                .next()
                .and_then(|name| name.parse().ok())
                .is_some_and(|tree: TreeId| !kept.contains(&&tree))
        };
        let pins = String::from_utf8_lossy(&pins);
        let orders: String = pins
            .lines()
            .filter(is_spare)
            .flat_map(|pin| ["delete ", pin, "\n"])
            .collect();
        if orders.is_empty() {
            return Ok(());
        }
        self.git()
            .set("core.packedRefsTimeout", "10000")
            .args(["update-ref", "--stdin"])
            .input(orders)
            .run()
            .map(drop)
    }

    /// Asks `origin` for a commit that no branch holds any more. A remote is free to refuse, and that is no error.
    pub fn fetch_by_id(&self, commit: &CommitId) -> Result<()> {
        let quietly = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--recurse-submodules=no",
            "origin",
        ];
        self.git()
            .args(quietly)
            .arg(commit.as_str())
            .finish()
            .map(drop)
    }

    /// A split index would leave its shared half in the user's git folder.
    fn on_index(&self, index: &Path) -> Git<'_> {
        self.git()
            .set("core.splitIndex", "false")
            .env("GIT_INDEX_FILE", index)
    }
}
