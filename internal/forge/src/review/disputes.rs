//! Developers' replies to findings.

use galley_contract::{FindingId, OrLog, one_line, printable};
use galley_review::{Finding, Ledger, RulingKind};

use super::threads::{self, REGRESSED};
use crate::commands::{Trust, command_text};
use crate::error::Result;
use crate::forge::{Comment, Forge, PullRequest, Thread};

/// A person's objection to a finding, made in its thread.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dispute {
    pub finding: FindingId,
    pub author: String,
    /// The replies that are not heard yet, oldest first.
    pub reason: String,
}

/// Enters new replies to open findings into the ledger as disputes, and returns them. Only the pull
/// request's author and people with write permission count.
///
/// The ledger itself remembers each reply, so none is heard twice, with or without local history.
pub fn file_disputes(
    forge: &dyn Forge,
    pull: &PullRequest,
    ledger: &mut Ledger,
) -> Result<Vec<Dispute>> {
    let threads = forge.threads(pull.number)?;
    let mut trust = Trust::new(forge, pull);
    let mut found = Vec::new();
    for finding in ledger.findings().iter().filter(|finding| finding.is_open()) {
        let Some(thread) = threads::find(finding, &threads) else {
            continue;
        };
        let mut replies = Vec::new();
        for reply in new_replies(finding, thread, ledger.round()) {
            if reply.marker().is_none()
                && command_text(reply).is_none()
                && trust.allows(&reply.author)?
            {
                replies.push(reply);
            }
        }
        if let Some(last) = replies
            .last()
            .filter(|last| filed_in(finding, last).is_none())
        {
            let reason =
                Vec::from_iter(replies.iter().map(|reply| printable(&reply.body))).join("\n\n");
            let author = one_line(&last.author.name, 100);
            found.push((
                format!("{author}{}", signature(last)),
                Dispute {
                    finding: finding.id,
                    author,
                    reason,
                },
            ));
        }
    }
    let mut filed = Vec::new();
    for (by, dispute) in found {
        let entered = ledger.dispute(dispute.finding, &dispute.reason, &by);
        if entered.or_log("file a dispute").is_some() {
            filed.push(dispute);
        }
    }
    Ok(filed)
}

/// What follows the last reply that a round has heard, or the finding's return.
fn new_replies<'a>(finding: &Finding, thread: &'a Thread, last_round: u32) -> &'a [Comment] {
    let settles = |comment: &Comment| {
        filed_in(finding, comment).is_some_and(|round| round <= last_round)
            || comment
                .marker()
                .is_some_and(|marker| marker.starts_with(REGRESSED))
    };
    thread.comments.rsplit(settles).next().unwrap_or_default()
}

/// The round for which this reply was filed.
fn filed_in(finding: &Finding, reply: &Comment) -> Option<u32> {
    let mut disputes = finding
        .history
        .iter()
        .filter(|ruling| ruling.kind == RulingKind::Disputed);
    disputes
        .find(|ruling| ruling.by.ends_with(&signature(reply)))
        .map(|ruling| ruling.round)
}

fn signature(reply: &Comment) -> String {
    format!(" (reply {})", reply.id)
}
