//! Knowing whether a worktree's files outlived a power cut, and making them again if not.
//!
//! The files themselves are not synced while a task runs, as that would cost seconds. Trees, refs
//! and the state are. So the files are trusted only while their file system has stayed mounted, or
//! once [`Worktree::leave`] has synced them.

use std::path::PathBuf;

use galley_contract::{CommitId, OrLog, TreeId};
use serde::{Deserialize, Serialize};

use super::state::Notes;
use super::{Start, Worktree, admin};
use crate::{Error, Result, disk, files};

/// What [`Worktree::restore`] did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Restored {
    /// The full name of the ref that holds the files as they were found, if they differed.
    pub saved_as: Option<String>,
    /// Whether an attempt had begun since the restored tree was made.
    pub lost_run: bool,
}

/// The record that the files cannot be trusted. It stays until they have been restored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Distrust {
    /// The last tree that was made from trusted files.
    tree: TreeId,
    lost_run: bool,
    /// The files have been saved, so what is on disk now may be half deleted.
    is_saved: bool,
    saved_as: Option<String>,
}

impl Worktree {
    /// Whether the files are as they were written. If not, call [`Self::restore`] before anything
    /// is built on them.
    pub fn is_trusted(&self) -> bool {
        self.state.notes.distrust.is_none()
    }

    /// Records on disk that the executor is about to change the files.
    pub(super) fn note_run_begun(&mut self) -> Result<()> {
        self.state.notes.run_began = Some(self.file_clock()?);
        self.save_state()
    }

    /// Saves what is on disk, and says what [`Self::restore`] will take away.
    ///
    /// Once the files are restored nothing shows that any more, so record it before then.
    pub fn prepare_restore(&mut self) -> Result<Restored> {
        let mut distrust = self.distrust()?;
        if !distrust.is_saved {
            distrust.saved_as = self.save_distrusted(&distrust.tree)?;
            distrust.is_saved = true;
            self.state.notes.distrust = Some(distrust.clone());
            self.save_state()?;
        }
        Ok(Restored {
            saved_as: distrust.saved_as,
            lost_run: distrust.lost_run,
        })
    }

    /// Saves what is on disk, and makes the files those of the last tree that can be trusted.
    ///
    /// What set-up and other tools wrote is gone afterwards. Files that no ref can hold are moved
    /// to `rescued/`.
    pub fn restore(&mut self) -> Result<Restored> {
        let restored = self.prepare_restore()?;
        let distrust = self.distrust()?;
        let moves_branch = !self.handed_over().exists() && !self.has_own_commit(&distrust.tree)?;
        if moves_branch && let Some(tip) = self.branch_tip()? {
            self.keep_commit(&tip)?;
        }
        self.site.clear_away(&self.site.path)?;
        self.state.admin = admin::attach(&self.repo, &self.site.path, self.state.head.as_str())?;
        let old = std::mem::take(&mut self.state.notes);
        self.state.notes = Notes {
            checkout: None,
            tool: None,
            tool_output: Default::default(),
            tool_runs: Vec::new(),
            edited_context: Default::default(),
            nested: Default::default(),
            run_began: None,
            ..old
        };
        let start = Start {
            base: self.state.base.clone(),
            head: self.state.head.clone(),
            tree: distrust.tree,
            conflicts: Vec::new(),
        };
        self.write_anew(&start, moves_branch)?;
        self.restore_context(|_| true)?;
        self.state.notes.distrust = None;
        self.state.notes.mounting = Some(disk::mounting(&self.site.path)?);
        self.is_unchanged = false;
        self.save_state()?;
        if moves_branch && self.site.branch.is_some() {
            self.run_checkout_hook()?;
        }
        Ok(restored)
    }

    /// Makes the folder again if a restore was cut short after it had removed the old one.
    pub(super) fn resume_restore(&mut self) -> Result<()> {
        let path = &self.site.path;
        let Some(distrust) = &mut self.state.notes.distrust else {
            return Ok(());
        };
        let is_vacant = files::metadata(path).is_none() || files::is_empty_folder(path);
        if self.site.branch.is_none() || !is_vacant {
            return Ok(());
        }
        distrust.is_saved = true;
        self.state.admin = admin::attach(&self.repo, path, self.state.head.as_str())?;
        self.save_state()
    }

    /// Saves the work, takes unreviewed commits off the branch, and syncs the files, so that they
    /// are still trusted after a restart of the machine.
    ///
    /// Files that are not trusted now stay so.
    pub fn leave(&mut self) -> Result<()> {
        // Neither of these waits for the other to succeed.
        let reset = self.put_branch_back();
        let saved = self.save();
        self.save_state()?;
        disk::sync_file_system(&self.site.path)?;
        disk::sync_file_system(&self.state.admin)?;
        disk::sync_file_system(&self.site.private)?;
        disk::write(&self.synced_mark(), b"")?;
        saved.and(reset)
    }

    /// A file that exists from when the files are synced until the state next changes.
    pub(super) fn synced_mark(&self) -> PathBuf {
        self.site.private.join("synced")
    }

    /// Whether files that were written here may have been lost since.
    pub(super) fn may_have_lost_files(&self) -> Result<bool> {
        let admin = &self.state.admin;
        let own_files = [
            self.site.path.join(".git"),
            admin.join(admin::MARK),
            admin.join("commondir"),
            admin.join("gitdir"),
            self.base_index(),
            self.submission_index(),
        ];
        for file in own_files {
            if disk::is_blank(&file)? {
                return Ok(true);
            }
        }
        if admin.join(admin::DAMAGED).exists() {
            return Ok(true);
        }
        // The first version of the state did not record the mounting.
        let Some(then) = &self.state.notes.mounting else {
            return Ok(false);
        };
        Ok(*then != disk::mounting(&self.site.path)? && !self.synced_mark().exists())
    }

    /// Records that the files cannot be trusted, unless that is known already.
    pub(super) fn distrust(&mut self) -> Result<Distrust> {
        if let Some(known) = &self.state.notes.distrust {
            return Ok(known.clone());
        }
        // Each staging puts a new index in place, which dates the tree unless it was damaged.
        let index = self.submission_index();
        let mut staged = None;
        if files::is_whole_index(&index)? {
            staged = files::metadata(&index).and_then(|index| files::changed_at(&index));
        }
        let began = self.state.notes.run_began;
        let distrust = Distrust {
            tree: self.state.tree.clone(),
            lost_run: began.is_some() && began >= staged,
            is_saved: false,
            saved_as: None,
        };
        self.state.notes.distrust = Some(distrust.clone());
        self.save_state()?;
        Ok(distrust)
    }

    /// Mends what the executor's own git, which syncs little, may have left in the repository.
    pub(super) fn mend_after_cut(&mut self) -> Result<()> {
        self.repo.remove_blank_objects()?;
        // These were not synced either, and may have holes anywhere.
        files::remove(&self.base_index())?;
        files::remove(&self.real_index())?;
        self.repair_link()?;
        if self.handed_over().exists() {
            return Ok(());
        }
        let mut refs = Vec::new();
        if let Some(branch) = &self.site.branch {
            refs.push((&self.repo.common, format!("refs/heads/{branch}")));
        }
        refs.push((&self.state.admin, "HEAD".to_owned()));
        for (folder, name) in refs {
            let git = || self.git(&self.real_index());
            let walk = git().args(["rev-list", "--objects", "--quiet"]).args([
                &name,
                "--not",
                self.state.head.as_str(),
                "--",
            ]);
            if walk.try_run()?.is_some() {
                continue;
            }
            tracing::warn!("putting {name} back, as its commit did not reach the disk");
            if disk::is_blank(&folder.join(&name))? {
                files::remove(&folder.join(&name))?;
            }
            git()
                .args(["update-ref", "--no-deref", &name, self.state.head.as_str()])
                .execute()?;
            // The logs name the lost commit, which `git fsck` would report.
            files::remove(&folder.join("logs").join(&name))?;
            files::remove(&self.state.admin.join("logs/HEAD"))?;
        }
        Ok(())
    }

    /// Saves the files, and names the ref if they are not those of `trusted`.
    fn save_distrusted(&mut self, trusted: &TreeId) -> Result<Option<String>> {
        let tree = match self.save() {
            Err(error) if matches!(error, Error::Stopped) || error.is_shortage() => {
                return Err(error);
            }
            saved => saved.or_log("save a damaged worktree"),
        };
        let is_all_saved = tree.is_some()
            && self.irreplaceable_work()?.is_none()
            && self.rescue_unsaved().or_log("move files out").is_some();
        if !is_all_saved {
            self.site.rescue_whole(&self.repo)?;
        }
        let Some(tree) = tree.filter(|tree| tree != trusted) else {
            return Ok(None);
        };
        let name = format!("saved/{tree}");
        self.pin_tree(&name, &tree)?;
        Ok(Some(format!("refs/galley/{}/{name}", self.site.task)))
    }

    /// Whether the branch is at a commit of `tree` that Galley made and has not yet recorded.
    fn has_own_commit(&self, tree: &TreeId) -> Result<bool> {
        if !self.state.notes.committing {
            return Ok(false);
        }
        let Some(tip) = self.branch_tip()?.filter(|tip| *tip != self.state.head) else {
            return Ok(false);
        };
        Ok(self.repo.objects()?.tree_of(&tip)? == *tree)
    }

    fn branch_tip(&self) -> Result<Option<CommitId>> {
        match &self.site.branch {
            Some(branch) => self.repo.branch_tip(branch),
            None => Ok(None),
        }
    }

    fn keep_commit(&self, tip: &CommitId) -> Result<()> {
        if *tip == self.state.head {
            return Ok(());
        }
        self.repo
            .pin(&self.site.task, &format!("commits/{tip}"), tip)
    }
}
