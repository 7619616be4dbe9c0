//! What `galley hook` needs to know about the run that it is called from.

use std::io;
use std::path::{Path, PathBuf};

use galley_contract::{OrLog, PathRules};
use serde::{Deserialize, Serialize};

/// The content of `guard.json`. The hook is an early warning; the gates after the run are the
/// guarantee.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    pub version: u32,
    pub worktree: PathBuf,
    pub forbidden: PathRules,
    pub read_only: bool,
}

impl Guard {
    pub const VERSION: u32 = 1;
    /// The environment variable that holds the file's path during a run.
    pub const VARIABLE: &str = "GALLEY_GUARD";

    /// Reads the file. One from a newer Galley is refused.
    pub fn read(path: &Path) -> io::Result<Self> {
        let guard: Self = serde_json::from_slice(&fs_err::read(path)?)?;
        if guard.version > Self::VERSION {
            return Err(crate::evidence::too_new(path));
        }
        Ok(guard)
    }
}

/// The shell command that calls the hook, unless `program` is something else that links this crate.
pub(crate) fn hook_command(program: &Path) -> Option<String> {
    // Linux marks the path of a program that has been upgraded while it runs.
    let path = program.to_str()?.trim_end_matches(" (deleted)");
    if Path::new(path).file_name()? != "galley" {
        return None;
    }
    shlex::try_join([path, "hook"]).or_log("quote the path of the hook")
}
