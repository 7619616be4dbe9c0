//! Telling tests and assertions that were removed from those that were moved or reformatted.
//!
//! A removed line is accounted for by an added one that reads the same, wherever a test can run, or
//! else by an added one of its kind in the same place. For a test that place is the file, since it
//! may have been renamed. For an assertion it is the hunk, so that a new test makes up for nothing.

use std::collections::{BTreeMap, HashMap};

use galley_contract::{FileDiff, Hunk, RepoPath};

use crate::file_kind::{is_test_file, may_hold_inline_tests};
use crate::inspection::FileNotes;
use crate::test_marks::{Mark, MarkKind};

/// What one file lost.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Loss {
    pub tests: usize,
    pub assertions: usize,
    /// The tests that it no longer has in the same place, and that are found in another.
    pub moved_tests: usize,
}

/// One part of a hunk. The lines before its first test definition belong to an older test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    file: usize,
    hunk: usize,
    follows_definition: bool,
}

/// The loss of each of `files`, in order.
pub(crate) fn losses(files: &[FileNotes], diff: &[FileDiff]) -> Vec<Loss> {
    let marks = placed_marks(files, diff);
    let can_run: Vec<bool> = files
        .iter()
        .map(|file| is_test_file(&file.path) || may_hold_inline_tests(&file.path))
        .collect();
    // The added lines that no removed one has claimed, by their text.
    let mut unclaimed: HashMap<(MarkKind, u64), Vec<Place>> = HashMap::new();
    let mut spare_tests = vec![0_usize; files.len()];
    let mut removed = Vec::new();
    for (place, mark) in marks {
        if !mark.added {
            removed.push((place, mark));
        } else if can_run[place.file] {
            let places = unclaimed.entry((mark.kind, mark.key)).or_default();
            places.push(place);
        } else if mark.kind == MarkKind::Test {
            spare_tests[place.file] += 1;
        }
    }

    let mut losses = vec![Loss::default(); files.len()];
    let mut moved_to: BTreeMap<Place, Vec<Place>> = BTreeMap::new();
    let mut unmatched = Vec::new();
    // A line that stayed where it was has the first claim to its twin.
    removed.retain(|(place, mark)| {
        let twins = unclaimed.get_mut(&(mark.kind, mark.key));
        !twins.is_some_and(|twins| take(twins, place))
    });
    for (place, mark) in removed {
        let twin = unclaimed.get_mut(&(mark.kind, mark.key)).and_then(Vec::pop);
        match twin {
            Some(twin) if mark.kind == MarkKind::Test => {
                losses[place.file].moved_tests += 1;
                moved_to.entry(place).or_default().push(twin);
            }
            Some(_) => {}
            None => unmatched.push((place, mark.kind)),
        }
    }

    let mut spare_assertions: BTreeMap<Place, usize> = BTreeMap::new();
    for ((kind, _), places) in unclaimed {
        for place in places {
            match kind {
                MarkKind::Test => spare_tests[place.file] += 1,
                MarkKind::Assertion => *spare_assertions.entry(place).or_default() += 1,
            }
        }
    }
    moved_to.values_mut().for_each(Vec::dedup);
    for (place, kind) in unmatched {
        let loss = &mut losses[place.file];
        if kind == MarkKind::Test {
            if !take_one(Some(&mut spare_tests[place.file])) {
                loss.tests += 1;
            }
            continue;
        }
        // A test may have been reformatted as it was moved.
        let destinations = moved_to.get(&place).into_iter().flatten();
        let mut candidates = [&place].into_iter().chain(destinations);
        if !candidates.any(|candidate| take_one(spare_assertions.get_mut(candidate))) {
            loss.assertions += 1;
        }
    }
    losses
}

/// Every mark with its place. The added ones come in the order of their places.
fn placed_marks<'a>(files: &'a [FileNotes], diff: &[FileDiff]) -> Vec<(Place, &'a Mark)> {
    let hunks: BTreeMap<&RepoPath, &[Hunk]> = diff
        .iter()
        .map(|file| (&file.path, file.hunks.as_slice()))
        .collect();
    let mut placed = Vec::new();
    for (file, notes) in files.iter().enumerate() {
        let hunks = hunks.get(&notes.path).copied().unwrap_or_default();
        let mut last_definition = None;
        for mark in &notes.tests.marks {
            let hunk = hunks.partition_point(|hunk| {
                let lines = if mark.added { &hunk.new } else { &hunk.old };
                lines.end <= mark.line
            });
            if mark.kind == MarkKind::Test {
                last_definition = Some((hunk, mark.added));
            }
            let place = Place {
                file,
                hunk,
                follows_definition: last_definition == Some((hunk, mark.added)),
            };
            placed.push((place, mark));
        }
    }
    placed
}

/// Takes `place` out of the sorted `places`, and says whether it was there.
fn take(places: &mut Vec<Place>, place: &Place) -> bool {
    let Ok(index) = places.binary_search(place) else {
        return false;
    };
    places.remove(index);
    true
}

/// Lowers `spare` by one, and says whether there was one to take.
fn take_one(spare: Option<&mut usize>) -> bool {
    match spare {
        Some(spare) if *spare > 0 => {
            *spare -= 1;
            true
        }
        _ => false,
    }
}
