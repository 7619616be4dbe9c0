//! Telling whoever queues a task of the changes in their checkout that it will not see.

use std::path::{Path, PathBuf};

use galley_config::{Diagnostic, Report};
use galley_contract::some_of;

use super::{TaskSource, ValidatedTask};
use crate::Result;
use crate::services::Services;
use crate::steps::wanted_folder;

/// A warning if the checkout of `task` has such changes. The task's inputs and worktree, the files
/// in `queued` and other task files do not count.
pub(crate) fn uncommitted_warning(
    services: &Services,
    task: &ValidatedTask,
    queued: &[TaskSource],
) -> Result<Report> {
    // This comes first: the task may make its worktree meanwhile, and only a path that exists can
    // be resolved below.
    let mut unseen = task.repo.uncommitted_paths()?;
    let worktree = wanted_folder(&task.admitted)?;
    let mut own: Vec<&Path> = queued.iter().map(|source| source.path.as_path()).collect();
    own.extend(task.sources.iter().flatten().map(PathBuf::as_path));
    own.extend(worktree.as_deref());
    own.push(services.root.path());
    let own: Vec<PathBuf> = own.iter().flat_map(|path| path.canonicalize()).collect();
    unseen.retain(|path| {
        let path = task.repo.root().join(path.as_path());
        let is_task_file = path.to_string_lossy().ends_with(".task.yaml");
        !is_task_file && own.iter().all(|own| !own.starts_with(&path))
    });
    let mut report = Report::default();
    if !unseen.is_empty() {
        let message = format!(
            "{} has uncommitted changes, which the task won't see: {}",
            task.repo.root().display(),
            some_of(&unseen, 5)
        );
        let fix = "If it needs them, commit them and queue it afterwards";
        report.warnings.push(Diagnostic::new("", message, fix));
    }
    Ok(report)
}
