//! Which tasks may have an open pull request: an empty file for each under `pulls/`, so that a poll reads no others.
//!
//! The journals hold the truth. Deleting the folder makes the next poll build it again from them.

use std::fs;
use std::path::PathBuf;

use galley_contract::TaskId;
use galley_store::{At, write_atomic};

use crate::{Engine, Result};

/// There once every task has been looked at. Its name is the index's version.
const COMPLETE: &str = ".complete-1";

impl Engine {
    pub(crate) fn follow(&self, id: &TaskId) -> Result<()> {
        self.add_to_index(id.as_str())
    }

    /// The task must be claimed, or it could be publishing at this moment.
    pub(super) fn unfollow(&self, id: &TaskId) {
        // An entry that stays only costs the next poll a look.
        let _ = fs::remove_file(self.index().join(id.as_str()));
    }

    pub(super) fn followed(&self) -> Result<Vec<TaskId>> {
        let index = self.index();
        if !index.join(COMPLETE).exists() {
            let is_open = |id: &&TaskId| {
                self.summary(id)
                    .is_ok_and(|task| task.pr.is_some_and(|pr| pr.is_open()))
            };
            self.root
                .run_ids()?
                .iter()
                .filter(is_open)
                .try_for_each(|id| self.follow(id))?;
            self.add_to_index(COMPLETE)?;
        }
        let names = fs::read_dir(&index)
            .at(&index)?
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut ids: Vec<TaskId> = names
            .filter(|name| !name.starts_with('.'))
            .flat_map(|name| name.parse())
            .collect();
        ids.sort();
        Ok(ids)
    }

    fn add_to_index(&self, name: &str) -> Result<()> {
        let (index, entry) = (self.index(), self.index().join(name));
        if !entry.exists() {
            fs::create_dir_all(&index).at(&index)?;
            write_atomic(&entry, b"")?;
        }
        Ok(())
    }

    fn index(&self) -> PathBuf {
        self.root.path().join("pulls")
    }
}
