//! A finding's own thread: how it opens, and what each ruling adds to it.

use galley_contract::digest;
use galley_review::{Finding, RulingKind};

use crate::description::join;
use crate::error::Result;
use crate::forge::{Comment, Forge, Thread, ThreadStatus};
use crate::marker::post;
use crate::sanitize::{code, inline, sanitize};

/// Far above what a ledger keeps of any text, and far below what a forge takes.
const LONGEST: usize = 8_000;
pub(super) const REGRESSED: &str = "regressed";
const CLOSED: &str = "closed";

/// Ids start again with a fresh review; the title tells its F1 from the last one's.
pub(super) fn key(finding: &Finding) -> String {
    format!("finding {} {:.8}", finding.id, digest(&finding.title))
}

pub(super) fn of<'a>(finding: &Finding, threads: &'a [Thread]) -> Option<&'a Thread> {
    let key = key(finding);
    threads
        .iter()
        .find(|thread| thread.comments.first().and_then(Comment::marker) == Some(&key))
}

pub(super) fn headline(finding: &Finding) -> String {
    let age = if finding.pre_existing {
        ", pre-existing"
    } else {
        ""
    };
    format!(
        "**{} {}{age}:** {}",
        finding.id,
        finding.severity,
        inline(&finding.title, 300)
    )
}

pub(super) fn opening(finding: &Finding, on_its_line: bool) -> String {
    let line = finding
        .line
        .filter(|_| !on_its_line)
        .map(|line| format!("At line {line}."));
    let by = inline(&finding.reviewers.join(", "), 300);
    let by = if by.is_empty() {
        by
    } else {
        format!("Raised by {by}. ")
    };
    let footer = format!("_{by}If this is wrong or intended, reply with the reason._");
    join([
        headline(finding),
        line.unwrap_or_default(),
        sanitize(&finding.detail, LONGEST),
        footer,
    ])
}

/// Tells the thread of the latest ruling that changed anything, unless it was told. Returns whether it was now.
pub(super) fn announce(
    forge: &dyn Forge,
    number: u64,
    finding: &Finding,
    thread: &Thread,
) -> Result<bool> {
    let Some(news) = news(finding, thread) else {
        return Ok(false);
    };
    let key = format!("{} {} {}", news.word, key(finding), news.round);
    // Only the last: rounds are counted anew after `review fresh`.
    if thread.comments.iter().rev().find_map(Comment::marker) == Some(&key) {
        return Ok(false);
    }
    // The reply comes last and marks the job as done, so a person who then changes the status is not overruled.
    forge.set_status(number, thread, news.status)?;
    post(forge, number, &key, &news.text, |body| {
        forge.reply(number, thread, body)
    })?;
    Ok(true)
}

struct News {
    word: &'static str,
    round: u32,
    status: ThreadStatus,
    text: String,
}

fn news(finding: &Finding, thread: &Thread) -> Option<News> {
    use RulingKind::*;
    let ruling = finding
        .history
        .iter()
        .rfind(|ruling| !matches!(ruling.kind, Held | StillPresent | Disputed))?;
    let last_told = thread
        .comments
        .iter()
        .rev()
        .find_map(Comment::marker)
        .unwrap_or_default();
    let someone_replied = thread
        .comments
        .iter()
        .any(|comment| comment.marker().is_none());
    let reason = sanitize(&ruling.reason, LONGEST);
    let news = |word, round, status, lead: &str, more| {
        Some(News {
            word,
            round,
            status,
            text: join([lead.to_owned(), reason.clone(), more]),
        })
    };
    let (round, nothing) = (ruling.round, String::new());
    // Advice can be repeated each round; the dispute that it answers is one.
    let disputed_in = finding
        .history
        .iter()
        .rfind(|ruling| ruling.kind == Disputed)
        .map_or(round, |last| last.round);
    match ruling.kind {
        Fixed => news(
            CLOSED,
            round,
            ThreadStatus::Fixed,
            &format!("Fixed, as of round {round}."),
            nothing,
        ),
        NotRelevant => news(
            CLOSED,
            round,
            ThreadStatus::Closed,
            "This no longer applies.",
            nothing,
        ),
        Dismissed => news(
            CLOSED,
            round,
            ThreadStatus::WontFix,
            "Won't fix: the finding is dismissed.",
            rule(finding),
        ),
        _ if last_told.starts_with(CLOSED) => news(
            REGRESSED,
            round,
            ThreadStatus::Active,
            &format!("This is back in round {round}."),
            nothing,
        ),
        DisputeRejected if someone_replied => news(
            "upheld",
            round,
            ThreadStatus::Active,
            "The finding stands.",
            nothing,
        ),
        DismissalAdvised if someone_replied => {
            let lead = "The reviewer agrees, but only a person may dismiss this finding, so it stays open.";
            news("advised", disputed_in, ThreadStatus::Active, lead, nothing)
        }
        _ => None,
    }
}

fn rule(finding: &Finding) -> String {
    let rule = finding.suggested_rule().map(|rule| code(&rule, LONGEST));
    rule.map(|rule| {
        format!("To keep it from coming back, add this to `.galley/review.md`:\n\n{rule}")
    })
    .unwrap_or_default()
}
