//! Remembering how the required checks went on a base, so that the next task need not run them.

use std::path::PathBuf;

use galley_contract::{CheckResult, OrLog, Settings, SetupCommand, Stored, TreeId, digest};
use galley_store::{Root, read_versioned, write_versioned};
use galley_vcs::Repo;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// How long a red result holds. Its cause may lie in the machine, and be mended at any time.
const RED_HOLDS_FOR: SignedDuration = SignedDuration::from_mins(15);

/// The place of one baseline under `baselines/`, by repository, tree and profile.
pub(crate) struct BaselineCache(PathBuf);

#[derive(Serialize, Deserialize)]
struct Entry {
    at: Timestamp,
    results: Vec<CheckResult>,
}

impl Stored for Entry {
    const VERSION: u32 = 1;
}

impl BaselineCache {
    pub fn new(
        root: &Root,
        repo: &Repo,
        tree: &TreeId,
        settings: &Settings,
        setup: &[SetupCommand],
    ) -> Self {
        let key = serde_json::json!([
            repo.main_root().to_string_lossy(),
            tree,
            galley_task::baseline_checks(settings),
            setup,
            settings.project,
            settings.shell.to_string_lossy(),
            settings.sparse,
        ]);
        Self(folder(root).join(format!("{:.32}.json", digest(key.to_string()))))
    }

    pub fn read(&self) -> Option<Vec<CheckResult>> {
        let entry: Entry = read_versioned(&self.0).or_log("read a cached baseline")??;
        let is_green = entry.results.iter().all(|result| result.passed);
        let is_fresh = Timestamp::now().duration_since(entry.at) < RED_HOLDS_FOR;
        (is_green || is_fresh).then_some(entry.results)
    }

    /// A result that ran into the time limit is not kept, as the next task's limit may be longer.
    pub fn write(&self, results: &[CheckResult]) {
        if results.iter().all(|result| !result.timed_out) {
            let entry = Entry {
                at: Timestamp::now(),
                results: results.to_vec(),
            };
            write_versioned(&self.0, &entry).or_log("cache a baseline");
        }
    }
}

/// Every cached baseline.
pub(crate) fn baseline_files(root: &Root) -> Vec<PathBuf> {
    let names = galley_store::names_in(&folder(root)).or_log("list the cached baselines");
    names
        .unwrap_or_default()
        .iter()
        .map(|name| folder(root).join(name))
        .collect()
}

fn folder(root: &Root) -> PathBuf {
    root.path().join("baselines")
}
