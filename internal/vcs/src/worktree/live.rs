//! Reading a worktree's files while someone else may be working there.

use fs_err as fs;
use galley_contract::{OrLog, TreeId};

use super::state::{Stored, WorktreeState};
use super::{Site, Worktree, admin};
use crate::{Repo, Result, files};

impl Worktree {
    /// The tree that the files at `site` would be staged as just now, or `None` if there is no
    /// worktree. It writes objects and nothing else, so it needs no claim on the task.
    pub fn live_tree(repo: &Repo, site: Site) -> Result<Option<TreeId>> {
        let Stored::State(state) = WorktreeState::load(&site.private)? else {
            return Ok(None);
        };
        if !site.path.is_dir() {
            return Ok(None);
        }
        let mut worktree = Self {
            repo: repo.clone(),
            site,
            state: *state,
            is_unchanged: false,
            last_folder_change: None,
            patch: None,
        };
        // Git gets a folder of its own, since the agent may be changing the worktree's.
        let folder = tempfile::tempdir()?;
        let agents_index = worktree.real_index();
        worktree.state.admin = folder.path().to_owned();
        fs::write(folder.path().join("HEAD"), admin::NO_HEAD)?;
        let common = repo.common.as_os_str().as_encoded_bytes();
        fs::write(folder.path().join("commondir"), common)?;
        admin::share_keys(repo, folder.path())?;
        files::copy_index(&agents_index, &worktree.real_index()).or_log("copy a worktree's index");
        let index = folder.path().join("live.index");
        files::copy_index(&worktree.base_index(), &index)?;

        let mut scan = worktree.scan_as_it_is(&index)?;
        worktree.add_forced_paths(&mut scan)?;
        let set = worktree.paths_to_stage(&scan)?;
        worktree.write_tree(&index, &set).map(Some)
    }
}
