//! Telling cheaply whether a view has to be made again.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::Duration;

use galley_contract::{Folder, OrLog};
use galley_store::Root;

/// Two changes this close together may get the same modification time.
const CLOCK_GRAIN: Duration = Duration::from_secs(1);

/// A digest that changes when what it was made from does. It costs a few `stat` calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Stamp(u64);

impl Stamp {
    /// A stamp that also changes with `value`.
    #[must_use]
    pub fn with(self, value: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.0, value).hash(&mut hasher);
        Self(hasher.finish())
    }

    /// A stamp that also changes with a file. It changes once more when the file has been still for
    /// a moment, which covers a change that kept the modification time.
    pub(crate) fn with_file(self, path: &Path) -> Self {
        let modified = crate::folders::modified(path);
        let age = modified.and_then(|time| time.elapsed().ok());
        self.with((modified, age.is_some_and(|age| age < CLOCK_GRAIN)))
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

impl Stamp {
    /// Changes when a task file moves, or with a schedule or anything that a task can wait for.
    pub(crate) fn of_queue(root: &Root) -> Self {
        let daemons = root.daemons().or_log("list the daemons");
        let mut stamp = Stamp::default()
            .with(daemons.map(|daemons| daemons.len()))
            .with(root.is_paused())
            .with_file(&root.config_file());
        let pauses = root.provider_pauses().or_log("read the providers' pauses");
        for pause in pauses.unwrap_or_default() {
            stamp = stamp.with((pause.provider, pause.until));
        }
        for &folder in Folder::ALL {
            stamp = stamp.with_file(&root.folder(folder));
        }
        let schedules = crate::schedules::files(root).or_log("list the schedules");
        for file in schedules.unwrap_or_default() {
            stamp = stamp.with(&file).with_file(&file);
        }
        stamp
    }
}
