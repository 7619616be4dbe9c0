//! Telling of changes outside the worktree that came about while set-up or an agent ran.

use std::path::PathBuf;

use galley_task::Task;

use super::env::StepEnv;
use crate::{ProfileFiles, Result};

/// Notes how the user's profiles, hooks, settings and branches are now.
pub(super) fn start(task: &Task, env: &mut StepEnv) -> Result {
    let root = &env.services.root;
    let repo = env.repo(task)?;
    let mut files: Vec<PathBuf> = Vec::new();
    for top in [repo.root(), repo.main_root()] {
        let profiles = ProfileFiles::of(root, top);
        files.extend([
            profiles.environment_profile_file,
            profiles.quality_profile_file,
        ]);
    }
    files.sort();
    files.dedup();
    Ok(env.worktree(task)?.watch(&files)?)
}

/// A sentence for each change since then. The user may have made it, so nothing is put back.
pub(super) fn changes(task: &Task, env: &mut StepEnv) -> Result<Vec<String>> {
    Ok(env.worktree(task)?.changes_since_watch()?)
}
