//! Waiting until a file in the queue has been written to its end.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use galley_config::{Document, Task};
use galley_contract::Folder;
use galley_store::{Place, Root};

use super::open_files::open_for_writing;

/// An editor may close a file and at once open it again, or rename another over it.
const AFTER_CLOSE: Duration = Duration::from_millis(200);

/// How long a file must stay unchanged when nothing says that its writer is done.
const UNCHANGED: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FileChange {
    RenamedIn,
    Written,
    Closed,
    Gone,
}

pub(super) struct Arrivals {
    /// `--once` takes files as they are.
    impatient: bool,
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

    /// Files that a scan found, and of which no event has told. The fresh ones settle together, so that their
    /// priorities decide which starts first.
    pub fn found(&mut self, root: &Root, places: Vec<Place>) {
        let wait = |place| {
            if self.impatient {
                Duration::ZERO
            } else {
                time_to_settle(root, place)
            }
        };
        let waits: Vec<Duration> = places.iter().map(wait).collect();
        let (now, longest) = (
            Instant::now(),
            waits.iter().copied().max().unwrap_or_default(),
        );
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

    /// The files that may be read now, oldest first, and those that have gone.
    pub fn take_settled(&mut self, root: &Root) -> Vec<Place> {
        let now = Instant::now();
        let due: Vec<_> = self
            .unsettled
            .extract_if(|_, &mut (_, due)| due <= now)
            .collect();
        let (mut open, mut settled) = (None, Vec::new());
        for (name, (change, _)) in due {
            let place = Place {
                folder: Folder::Queued,
                name,
            };
            let path = root.file(&place);
            let mut is_open = || {
                open.get_or_insert_with(|| open_for_writing(&root.folder(Folder::Queued)))
                    .contains(&path)
            };
            let wait = match change {
                FileChange::RenamedIn | FileChange::Gone => Duration::ZERO,
                _ if is_open() => UNCHANGED,
                // Faults may only mean that the file is being saved in several steps.
                FileChange::Closed
                    if Document::<Task>::read(&path)
                        .value
                        .is_some_and(|task| task.scope.cwd.is_some() && !task.goal.is_empty()) =>
                {
                    Duration::ZERO
                }
                _ if self.impatient => Duration::ZERO,
                _ => time_to_settle(root, &place),
            };
            if wait.is_zero() {
                settled.push((path.metadata().and_then(|file| file.modified()).ok(), place));
            } else {
                self.unsettled
                    .insert(place.name, (FileChange::Written, now + wait));
            }
        }
        settled.sort_by(|(a, one), (b, other)| (a, &one.name).cmp(&(b, &other.name)));
        settled.into_iter().map(|(_, place)| place).collect()
    }
}

/// A file that is dated in the future, or that Galley queued itself, counts as settled.
fn time_to_settle(root: &Root, place: &Place) -> Duration {
    let path = root.file(place);
    let Some(modified) = path.metadata().and_then(|file| file.modified()).ok() else {
        return Duration::ZERO;
    };
    let wait = modified
        .elapsed()
        .map_or(Duration::ZERO, |age| UNCHANGED.saturating_sub(age));
    let journaled = || {
        root.run(&galley_config::peek_task(&path).id)
            .journal()
            .metadata()
            .and_then(|it| it.modified())
    };
    if wait.is_zero() || journaled().is_ok_and(|journaled| journaled >= modified) {
        Duration::ZERO
    } else {
        wait
    }
}
