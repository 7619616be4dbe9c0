//! A ledger on a pull request: one thread for each finding, and one summary that also holds the
//! ledger.

mod disputes;
mod record;
mod summary;
mod threads;

use std::collections::BTreeSet;

use galley_contract::{Change, CommitId, FileDiff, FindingId, RepoPath};
use galley_review::Finding;

pub use disputes::{Dispute, file_disputes};
pub use record::{Reviewed, recall};

use crate::error::{Error, Result};
use crate::forge::{Forge, Thread};
use crate::marker::{marked, post};

/// The lines that a forge shows around a change.
const CONTEXT: u32 = 3;
const SUMMARY: &str = "summary";

/// What one call of [`post_review`] did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Posted {
    pub new_threads: usize,
    pub replies: usize,
    /// Open findings that have no place in the diff.
    pub in_summary: Vec<FindingId>,
}

/// Makes the pull request show the ledger. `diff` leads from the reviewed base to the reviewed
/// tree.
///
/// It writes only what is missing, so call it again after any failure.
pub fn post_review(
    forge: &dyn Forge,
    number: u64,
    reviewed: &Reviewed,
    diff: &[FileDiff],
) -> Result<Posted> {
    let mut threads = forge.threads(number)?;
    let findings = reviewed.ledger.findings();
    let open = findings.iter().filter(|finding| finding.is_open());
    let unposted: Vec<&Finding> = open
        .filter(|finding| threads::find(finding, &threads).is_none())
        .collect();
    let mut unplaced: BTreeSet<FindingId> = unposted
        .iter()
        .filter(|finding| places(finding, diff).is_empty())
        .map(|finding| finding.id)
        .collect();

    // The ledger goes first. If this run dies, the next one finds the same ids and has only posting
    // left to do.
    let record = record::pack(reviewed, forge.limits().comment * 2 / 3);
    if record::stored(&threads)?.is_none_or(|stored| stored != record) {
        write_summary(
            forge,
            number,
            &threads,
            &summary::render(reviewed, &record, &unplaced, forge.limits()),
        )?;
        threads = forge.threads(number)?;
    }

    let mut posted = Posted::default();
    for finding in findings {
        if let Some(thread) = threads::find(finding, &threads) {
            posted.replies += usize::from(threads::post_ruling(forge, number, finding, thread)?);
        }
    }
    for finding in unposted {
        if start_thread(forge, number, reviewed, finding, diff)? {
            posted.new_threads += 1;
        } else {
            unplaced.insert(finding.id);
        }
    }
    write_summary(
        forge,
        number,
        &threads,
        &summary::render(reviewed, &record, &unplaced, forge.limits()),
    )?;
    Ok(Posted {
        in_summary: unplaced.into_iter().collect(),
        ..posted
    })
}

/// Keeps an earlier summary from passing for a verdict on `head`, which no reviewer has seen. False
/// if there is none.
pub fn post_unreviewed(forge: &dyn Forge, number: u64, head: &CommitId, why: &str) -> Result<bool> {
    let threads = forge.threads(number)?;
    if summary_thread(&threads).is_none() {
        return Ok(false);
    }
    let text = summary::unreviewed(record::stored(&threads)?.unwrap_or_default(), head, why);
    write_summary(forge, number, &threads, &text).map(|()| true)
}

fn summary_thread(threads: &[Thread]) -> Option<(&Thread, &str)> {
    threads.iter().find_map(|thread| {
        let first = thread
            .comments
            .first()
            .filter(|first| first.marker() == Some(SUMMARY))?;
        Some((thread, first.body.as_str()))
    })
}

fn write_summary(forge: &dyn Forge, number: u64, threads: &[Thread], text: &str) -> Result<()> {
    match summary_thread(threads) {
        Some((_, body)) if body == marked(SUMMARY, text) => Ok(()),
        Some((thread, _)) => forge.edit(number, thread, &marked(SUMMARY, text)),
        None => post(forge, number, SUMMARY, text, |body| {
            forge.comment(number, body)
        }),
    }
}

/// Starts a finding's thread. Returns `false` when the forge takes it nowhere in the diff.
fn start_thread(
    forge: &dyn Forge,
    number: u64,
    reviewed: &Reviewed,
    finding: &Finding,
    diff: &[FileDiff],
) -> Result<bool> {
    for (path, line) in places(finding, diff) {
        let send = |body: &str| forge.comment_inline(number, &reviewed.head, path, line, body);
        match post(
            forge,
            number,
            &threads::key(finding),
            &threads::opening(finding, line.is_some()),
            send,
        ) {
            // The forge's own diff can differ from git's, and it leaves out very large files.
            Err(
                refusal @ Error::Refused {
                    status: 400 | 422, ..
                },
            ) => {
                tracing::debug!("could not start a thread on {path}: {refusal}");
            }
            sent => return sent.map(|()| true),
        }
    }
    Ok(false)
}

/// Where a thread can go, best first: on the line if the diff shows it, then on the file if that
/// changed.
fn places<'a>(finding: &Finding, diff: &'a [FileDiff]) -> Vec<(&'a RepoPath, Option<u32>)> {
    let Some(file) = diff
        .iter()
        .find(|file| Some(&file.path) == finding.file.as_ref())
    else {
        return Vec::new();
    };
    let shown = |line: &u32| {
        let mut hunks = file.hunks.iter().map(|hunk| &hunk.new);
        hunks.any(|new| {
            (new.start.saturating_sub(CONTEXT)..new.end.saturating_add(CONTEXT)).contains(line)
        })
    };
    let line = finding
        .line
        .filter(|line| file.change != Change::Deleted && shown(line));
    match line {
        Some(line) => vec![(&file.path, Some(line)), (&file.path, None)],
        None => vec![(&file.path, None)],
    }
}
