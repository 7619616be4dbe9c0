//! Reading a verdict against the request that it answers.

use std::collections::BTreeSet;

use galley_contract::{FindingId, RepoPath, ReviewRequest, Verdict, VerdictStatus, some_of};
use serde::{Deserialize, Serialize};

/// One reviewer's verdict, ready for the ledger.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub reviewer: String,
    pub verdict: Verdict,
    /// The omitted files that it had to open and did not.
    pub unopened: Vec<RepoPath>,
}

impl Answer {
    /// The verdict that answers `request`.
    pub fn new(request: &ReviewRequest, verdict: Verdict) -> Self {
        Self {
            reviewer: request.reviewer.clone(),
            unopened: unopened(request, &verdict),
            verdict,
        }
    }
}

/// Checks that an approval rules on everything that was put to it. The error names what is missing,
/// so that the reviewer can be asked once more.
pub fn check_answer(
    request: &ReviewRequest,
    verdict: &Verdict,
    is_supervisor: bool,
) -> Result<(), String> {
    if verdict.status != VerdictStatus::Accepted {
        return Ok(());
    }
    let mut gaps = Vec::new();
    let criteria = request
        .acceptance_criteria
        .iter()
        .map(|criterion| &criterion.id);
    let unruled: Vec<_> = criteria
        .filter(|id| !verdict.acceptance.iter().any(|r| same_id(&r.id, id)))
        .collect();
    if is_supervisor && !unruled.is_empty() {
        gaps.push(format!(
            "`acceptance` has no ruling on {}",
            some_of(unruled, 50)
        ));
    }
    let verified: Vec<_> = verdict
        .fix_verifications
        .iter()
        .filter_map(|ruling| finding_id(&ruling.id))
        .collect();
    let blocking = request
        .open_findings
        .iter()
        .filter(|finding| finding.blocking)
        .map(|finding| finding.id);
    let unverified: Vec<_> = blocking.filter(|id| !verified.contains(id)).collect();
    if !unverified.is_empty() {
        gaps.push(format!(
            "`fix_verifications` has no ruling on {}",
            some_of(unverified, 50)
        ));
    }
    let unopened = unopened(request, verdict);
    if !unopened.is_empty() {
        let files = some_of(unopened, 20);
        gaps.push(format!(
            "`reviewed_files` lacks {files}, which the diff omitted and you have to open"
        ));
    }
    if gaps.is_empty() {
        Ok(())
    } else {
        Err(format!(
            "The answer says `accepted`, but {}.",
            gaps.join("; ")
        ))
    }
}

fn unopened(request: &ReviewRequest, verdict: &Verdict) -> Vec<RepoPath> {
    let owed = request
        .diff
        .omitted
        .iter()
        .filter(|file| file.must_open)
        .map(|file| &file.path);
    let known: BTreeSet<&RepoPath> = request.changed_paths.iter().chain(owed.clone()).collect();
    let resolve = |text: &String| {
        let (readings, _) = path_readings(text);
        readings.into_iter().find(|path| known.contains(path))
    };
    let opened: BTreeSet<RepoPath> = verdict.reviewed_files.iter().filter_map(resolve).collect();
    owed.filter(|path| !opened.contains(path))
        .cloned()
        .collect()
}

pub(crate) fn same_id(a: &str, b: &str) -> bool {
    a.trim().eq_ignore_ascii_case(b.trim())
}

/// Reads an id as a model may write it: `F1`, and also `f1`, `#F1`, `F-1`, `[F1]` and `1`.
pub(crate) fn finding_id(text: &str) -> Option<FindingId> {
    let bare: String = text
        .chars()
        .filter(|character| !" #[]`-".contains(*character))
        .collect();
    bare.parse()
        .ok()
        .or_else(|| bare.parse().ok().map(FindingId))
}

/// The paths that a model may mean by `text`, the most literal first, and a line number written
/// after the name.
pub(crate) fn path_readings(text: &str) -> (Vec<RepoPath>, Option<u32>) {
    let tidy = text
        .trim()
        .trim_matches(['`', '\'', '"'])
        .replace('\\', "/");
    let tidy = tidy.strip_prefix("file://").unwrap_or(&tidy);
    let is_position = |rest: &str| {
        rest.chars()
            .all(|c| c.is_ascii_digit() || ":-L".contains(c))
    };
    let position = tidy
        .match_indices([':', '#'])
        .map(|(at, _)| tidy.split_at(at))
        .find(|(_, r)| is_position(&r[1..]));
    let (name, position) = position.unwrap_or((tidy, ""));
    let line = position
        .split(|c: char| !c.is_ascii_digit())
        .find_map(|digits| digits.parse().ok());

    let mut spellings = vec![text, name];
    spellings.extend(name.strip_prefix("a/").or(name.strip_prefix("b/")));
    if name.starts_with('/') || name.starts_with("../") {
        // The checkout's own place is not known here, so each tail is a reading.
        spellings.extend(name.match_indices('/').map(|(at, _)| &name[at + 1..]));
    }
    let paths = spellings
        .iter()
        .filter_map(|spelling| spelling.parse().ok());
    (paths.collect(), line)
}
