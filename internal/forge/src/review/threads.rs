//! A finding's own thread: how it opens, and what each ruling adds to it.

use galley_contract::digest;
use galley_review::{Finding, RulingKind};

use crate::description::join;
use crate::error::Result;
use crate::forge::{Comment, Forge, Thread, ThreadStatus};
use crate::marker::post;
use crate::sanitize::{code, inline, sanitize};

/// The limit on one text. It is far above what a ledger keeps of any text, and far below what a
/// forge takes.
const MAX_TEXT: usize = 8_000;
pub(super) const REGRESSED: &str = "regressed";
const CLOSED: &str = "closed";

/// The marker of a finding's thread. Ids start again with a fresh review; the title tells its F1
/// from the last one's.
pub(super) fn key(finding: &Finding) -> String {
    format!("finding {} {:.8}", finding.id, digest(&finding.title))
}

pub(super) fn find<'a>(finding: &Finding, threads: &'a [Thread]) -> Option<&'a Thread> {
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
    let line = match finding.line {
        Some(line) if !on_its_line => format!("At line {line}."),
        _ => String::new(),
    };
    let by = inline(&finding.reviewers.join(", "), 300);
    let by = if by.is_empty() {
        by
    } else {
        format!("Raised by {by}. ")
    };
    let footer = format!("_{by}If this is wrong or intended, reply with the reason._");
    join([
        headline(finding),
        line,
        sanitize(&finding.detail, MAX_TEXT),
        footer,
    ])
}

/// Tells the thread of the latest ruling that changed anything, unless it was told. Returns whether
/// it was now.
pub(super) fn post_ruling(
    forge: &dyn Forge,
    number: u64,
    finding: &Finding,
    thread: &Thread,
) -> Result<bool> {
    let Some(reply) = reply_for(finding, thread) else {
        return Ok(false);
    };
    let key = format!("{} {} {}", reply.word, key(finding), reply.round);
    // Only the last: rounds are counted anew after `review fresh`.
    if thread.comments.iter().rev().find_map(Comment::marker) == Some(&key) {
        return Ok(false);
    }
    // The reply comes last and marks the job as done, so a person who then changes the status is
    // not overruled.
    forge.set_status(number, thread, reply.status)?;
    post(forge, number, &key, &reply.text, |body| {
        forge.reply(number, thread, body)
    })?;
    Ok(true)
}

/// What a thread is told about a ruling.
struct Reply {
    /// The first word of the reply's marker.
    word: &'static str,
    round: u32,
    status: ThreadStatus,
    text: String,
}

/// The reply for the latest ruling that changed anything, if that ruling calls for one.
fn reply_for(finding: &Finding, thread: &Thread) -> Option<Reply> {
    use RulingKind::*;
    let history = &finding.history;
    let ruling = history.iter().rfind(|ruling| {
        !matches!(
            ruling.kind,
            Held | StillPresent | Disputed | Confirmed | Refuted
        )
    })?;
    let comments = &thread.comments;
    let last_marker = comments.iter().rev().find_map(Comment::marker);
    let was_closed = last_marker.is_some_and(|marker| marker.starts_with(CLOSED));
    let someone_replied = comments.iter().any(|comment| comment.marker().is_none());
    let round = ruling.round;
    let reply = |word, status, lead: &str| Reply {
        word,
        round,
        status,
        text: join([lead.to_owned(), sanitize(&ruling.reason, MAX_TEXT)]),
    };
    match ruling.kind {
        Fixed => {
            let lead = format!("Fixed, as of round {round}.");
            Some(reply(CLOSED, ThreadStatus::Fixed, &lead))
        }
        NotRelevant => {
            let lead = "This no longer applies.";
            Some(reply(CLOSED, ThreadStatus::Closed, lead))
        }
        Dismissed => {
            let lead = "Won't fix: the finding is dismissed.";
            let mut reply = reply(CLOSED, ThreadStatus::WontFix, lead);
            reply.text = join([reply.text, rule(finding)]);
            Some(reply)
        }
        _ if was_closed => {
            let lead = format!("This is back in round {round}.");
            Some(reply(REGRESSED, ThreadStatus::Active, &lead))
        }
        DisputeRejected if someone_replied => {
            Some(reply("upheld", ThreadStatus::Active, "The finding stands."))
        }
        DismissalAdvised if someone_replied => {
            let lead = "The reviewer agrees, but only a person may dismiss this finding, \
                        so it stays open.";
            let mut reply = reply("advised", ThreadStatus::Active, lead);
            // Advice can be repeated each round, but the dispute is answered only once.
            if let Some(dispute) = history.iter().rfind(|ruling| ruling.kind == Disputed) {
                reply.round = dispute.round;
            }
            Some(reply)
        }
        _ => None,
    }
}

fn rule(finding: &Finding) -> String {
    let rule = finding.suggested_rule().map(|rule| code(&rule, MAX_TEXT));
    rule.map(|rule| {
        format!("To keep it from coming back, add this to `.galley/review.md`:\n\n{rule}")
    })
    .unwrap_or_default()
}
