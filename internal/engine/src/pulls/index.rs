//! Which tasks may have a pull request or an issue to follow, so that a poll reads no others.
//!
//! Each has an empty file under `pulls/`. The journals hold the truth: deleting the folder makes
//! the next poll build it again from them.

use std::path::PathBuf;

use galley_contract::{OrLog, Status, TaskId};
use galley_store::{Root, write_atomic};

use crate::Result;
use crate::services::Services;

/// The file that is there once every task has been looked at. Its name is the index's version.
const COMPLETE: &str = ".complete-2";

pub(crate) fn follow(root: &Root, id: &TaskId) -> Result {
    add(root, id.as_str())
}

/// The caller must hold the task's claim, or the task could be publishing at this moment.
pub(crate) fn unfollow(root: &Root, id: &TaskId) {
    // An entry that stays only costs the next poll a look.
    galley_store::remove_if_present(&folder(root).join(id.as_str()))
        .or_log("stop following a task");
}

/// The ids in the index, in order.
pub(super) fn followed(services: &Services) -> Result<Vec<TaskId>> {
    let root = &services.root;
    if !folder(root).join(COMPLETE).exists() {
        for id in root.run_ids()? {
            let Some(task) = services.tasks.summary_if_readable(&id) else {
                continue;
            };
            if task.pr.is_some_and(|pull| pull.is_open())
                || task.status == Status::Closed
                || task.issue.is_some()
            {
                follow(root, &id)?;
            }
        }
        add(root, COMPLETE)?;
    }
    // No id starts with a dot.
    let names = galley_store::names_in(&folder(root))?;
    let mut ids: Vec<TaskId> = names.iter().flat_map(|name| name.parse()).collect();
    ids.sort();
    Ok(ids)
}

fn add(root: &Root, name: &str) -> Result {
    let entry = folder(root).join(name);
    if !entry.exists() {
        write_atomic(&entry, b"")?;
    }
    Ok(())
}

fn folder(root: &Root) -> PathBuf {
    root.path().join("pulls")
}
