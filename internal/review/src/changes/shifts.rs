//! Findings whose lines moved together, so that the cost goes by hunks and not by findings.

use std::collections::BTreeMap;

use galley_contract::RepoPath;
use serde::{Deserialize, Serialize};

use crate::Finding;

/// Every finding in `file` on the lines from `first` to `last` moves down by `by` lines.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Shift {
    file: RepoPath,
    first: u32,
    last: u32,
    by: i64,
}

/// The shifts that lead from `old` to `new`, which hold the same findings in the same order. Of
/// two findings that shared a line and parted, only the first is covered.
pub(super) fn between(old: &[Finding], new: &[Finding]) -> Vec<Shift> {
    let mut moves: BTreeMap<(&RepoPath, u32), i64> = BTreeMap::new();
    for (old, new) in old.iter().zip(new) {
        if let (Some(file), Some(from), Some(to)) = (&old.file, old.line, new.line) {
            let by = i64::from(to) - i64::from(from);
            moves.entry((file, from)).or_insert(by);
        }
    }
    let mut shifts: Vec<Shift> = Vec::new();
    for ((file, line), by) in moves {
        match shifts.last_mut() {
            Some(shift) if shift.file == *file && shift.by == by => shift.last = line,
            _ => shifts.push(Shift {
                file: file.clone(),
                first: line,
                last: line,
                by,
            }),
        }
    }
    shifts.retain(|shift| shift.by != 0);
    shifts
}

/// The line of `finding` after the shifts.
pub(super) fn line_after(shifts: &[Shift], finding: &Finding) -> Option<u32> {
    let line = finding.line?;
    let covers = |shift: &&Shift| {
        (shift.first..=shift.last).contains(&line) && finding.file.as_ref() == Some(&shift.file)
    };
    let by = shifts.iter().find(covers).map_or(0, |shift| shift.by);
    let moved = i64::from(line).saturating_add(by);
    Some(u32::try_from(moved).unwrap_or(line))
}

pub(super) fn apply(shifts: &[Shift], findings: &mut [Finding]) {
    for finding in findings {
        finding.line = line_after(shifts, finding);
    }
}
