//! Waiting until a file in the queue has been written to its end.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use galley_config::{Document, Task, peek_task};
use galley_contract::Folder;
use galley_store::{Place, Root};

use super::modified;
use super::open_files::open_for_writing;

/// An editor may close a file and at once open it again, or rename another over it.
const AFTER_CLOSE: Duration = Duration::from_millis(200);
/// How long a file must stay unchanged when nothing says that its writer is done.
const UNCHANGED: Duration = Duration::from_secs(2);

/// The last thing that happened to a file in the queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileChange {
    RenamedIn,
    Written,
    Closed,
    Gone,
}

/// The files that may still be being written.
pub(super) struct Arrivals {
    /// Whether files are taken as they are, as `--once` does.
    impatient: bool,
    /// By name: the last change, and when to look again.
    unsettled: HashMap<String, (FileChange, Instant)>,
}

impl Arrivals {
    pub fn new(impatient: bool) -> Self {
        Self {
            impatient,
            unsettled: HashMap::new(),
        }
    }

    pub fn notice(&mut self, name: String, change: FileChange) {
        let wait = match change {
            FileChange::RenamedIn | FileChange::Gone => Duration::ZERO,
            FileChange::Closed => AFTER_CLOSE,
            FileChange::Written => UNCHANGED,
        };
        self.unsettled.insert(name, (change, Instant::now() + wait));
    }

    /// Takes in files that a scan found. The fresh ones settle together, so that their priorities
    /// decide which starts first.
    pub fn found(&mut self, root: &Root, places: Vec<Place>) {
        let waits: Vec<Duration> = places
            .iter()
            .map(|place| self.time_left(root, place))
            .collect();
        let longest = waits.iter().copied().max().unwrap_or_default();
        let now = Instant::now();
        for (place, wait) in places.into_iter().zip(waits) {
            let due = if wait.is_zero() { now } else { now + longest };
            self.unsettled
                .entry(place.name)
                .or_insert((FileChange::Written, due));
        }
    }

    pub fn is_unsettled(&self, name: &str) -> bool {
        self.unsettled.contains_key(name)
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.unsettled.values().map(|&(_, due)| due).min()
    }

    /// The files that have gone, and then those that may be read now, oldest first.
    pub fn take_settled(&mut self, root: &Root) -> Vec<Place> {
        let now = Instant::now();
        let due: Vec<_> = self
            .unsettled
            .extract_if(|_, &mut (_, due)| due <= now)
            .collect();
        let open = LazyCell::new(|| open_for_writing(&root.folder(Folder::Queued)));
        let mut settled = Vec::new();
        for (name, (change, _)) in due {
            let place = Place {
                folder: Folder::Queued,
                name,
            };
            let path = root.file(&place);
            let wait = match change {
                FileChange::RenamedIn | FileChange::Gone => Duration::ZERO,
                _ if open.contains(&path) => UNCHANGED,
                FileChange::Closed if looks_whole(&path) => Duration::ZERO,
                _ => self.time_left(root, &place),
            };
            if wait.is_zero() {
                settled.push(place);
            } else {
                self.unsettled
                    .insert(place.name, (FileChange::Written, now + wait));
            }
        }
        settled.sort_by_cached_key(|place| (modified(&root.file(place)), place.name.clone()));
        settled
    }

    /// How much longer a file has to stay unchanged. One that is dated in the future, or that
    /// Galley queued itself, counts as settled.
    fn time_left(&self, root: &Root, place: &Place) -> Duration {
        let path = root.file(place);
        let Some(written) = modified(&path) else {
            return Duration::ZERO;
        };
        let left = written
            .elapsed()
            .map_or(Duration::ZERO, |age| UNCHANGED.saturating_sub(age));
        if self.impatient || left.is_zero() {
            return Duration::ZERO;
        }
        let journaled = modified(&root.run(&peek_task(&path).id).journal());
        if journaled >= Some(written) {
            Duration::ZERO
        } else {
            left
        }
    }
}

/// Whether a file has what a dropped task needs. If not, it may be being saved in several steps.
fn looks_whole(path: &Path) -> bool {
    let task = Document::<Task>::read(path).value;
    task.is_some_and(|task| task.scope.cwd.is_some() && !task.goal.is_empty())
}
