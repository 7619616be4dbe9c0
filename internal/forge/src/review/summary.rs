//! The text of the one comment that sums a review up.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use galley_contract::{CommitId, FindingId, FindingState, count};
use galley_review::Finding;

use super::Reviewed;
use super::threads::headline;
use crate::description::{Detail, join};
use crate::forge::Limits;
use crate::sanitize::{code, inline, sanitize};

const NO_RECORD: &str =
    "This review is too large to be kept here, so a run with no history of its own starts afresh.";

pub(super) fn render(
    reviewed: &Reviewed,
    record: &str,
    unplaced: &BTreeSet<FindingId>,
    limits: Limits,
) -> String {
    let ledger = &reviewed.ledger;
    let mut findings: Vec<&Finding> = ledger.findings().iter().collect();
    findings.sort_by_key(|finding| Reverse(finding.severity));
    let text = Detail::fit(
        limits.comment.saturating_sub(record.len() + 100),
        |detail| {
            let list = |heading, explained, wanted: &dyn Fn(&Finding) -> bool| {
                let findings = findings.iter().filter(|finding| wanted(finding));
                detail.list(
                    heading,
                    findings.map(|finding| item(finding, explained, detail.width)),
                )
            };
            join([
                format!(
                    "## Galley's review: {}",
                    if reviewed.passed {
                        "passed"
                    } else {
                        "changes needed"
                    }
                ),
                status_line(reviewed),
                ledger
                    .supervisor()
                    .map(|verdict| sanitize(&verdict.summary, detail.width * 2))
                    .unwrap_or_default(),
                list("Open, with no place in the diff", true, &|finding| {
                    unplaced.contains(&finding.id)
                }),
                list("Open, each in its thread", false, &|finding| {
                    finding.is_open() && !unplaced.contains(&finding.id)
                }),
                list("Uncertain, and not counted", true, &|finding| {
                    finding.state == FindingState::Held
                }),
                detail.timeline(ledger.rounds()),
                if record.is_empty() {
                    NO_RECORD.to_owned()
                } else {
                    String::new()
                },
            ])
        },
    );
    format!("{record}\n\n{text}")
}

pub(super) fn unreviewed(record: &str, head: &CommitId, why: &str) -> String {
    let heading = format!("## Galley's review: {} was not reviewed", head.short());
    format!(
        "{record}\n\n{heading}\n\n{}\n\nEarlier findings stand as they were.",
        inline(why, 1000)
    )
}

fn status_line(reviewed: &Reviewed) -> String {
    let findings = reviewed.ledger.findings();
    let open = findings.iter().filter(|finding| finding.is_open());
    let open = count(open.count(), "open finding");
    let score = reviewed
        .ledger
        .rounds()
        .last()
        .map(|round| match round.score_before {
            Some(before) => format!(", score {before} → **{}**", round.score),
            None => format!(", score **{}**", round.score),
        });
    format!(
        "Round {} at {}: {open}{}.",
        reviewed.ledger.round(),
        reviewed.head.short(),
        score.unwrap_or_default()
    )
}

fn item(finding: &Finding, explained: bool, width: usize) -> String {
    let place = finding
        .place()
        .map(|place| format!(" ({})", code(&place, 300)))
        .unwrap_or_default();
    let detail = inline(&finding.detail, width);
    let detail = if explained && !detail.is_empty() {
        format!("\n  - {detail}")
    } else {
        String::new()
    };
    format!("{}{place}{detail}", headline(finding))
}
