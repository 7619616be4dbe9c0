//! A finding, the same in a list and between the lines of a diff.

use galley_contract::{FindingState, Severity, printable};
use galley_engine::{Action, FindingView, TaskView};
use galley_review::RulingKind;
use maud::{Markup, html};

use super::forms;
use super::parts::{Tone, prose};

pub fn is_open(finding: &FindingView) -> bool {
    matches!(finding.state, FindingState::Open | FindingState::Disputed)
}

/// Open ones first, the worst at the top.
pub fn by_weight(task: &TaskView) -> Vec<&FindingView> {
    let mut findings: Vec<_> = task.findings.iter().collect();
    findings.sort_by_key(|finding| (!is_open(finding), std::cmp::Reverse(finding.severity)));
    findings
}

/// `place` says where it is, unless the page already shows that.
pub fn finding(task: &TaskView, finding: &FindingView, place: Markup) -> Markup {
    let tone = match finding.severity {
        _ if !is_open(finding) => Tone::Quiet,
        Severity::Critical | Severity::High => Tone::Bad,
        Severity::Medium => Tone::Caution,
        Severity::Low => Tone::Busy,
    };
    let (state_tone, is_closed) = match finding.state {
        FindingState::Open | FindingState::Disputed => (Tone::Caution, false),
        FindingState::Held => (Tone::Quiet, false),
        FindingState::Fixed => (Tone::Good, true),
        FindingState::Obsolete | FindingState::Dismissed => (Tone::Quiet, true),
    };
    html! { details id=(finding.id) class={ "finding " (tone.class()) } open[!is_closed] {
        summary data-stop {
            (tone.badge(&finding.severity.to_string()))
            span.title { (prose(&finding.title)) }
            span class={ "state " (state_tone.class()) } { (finding.state) }
        }
        div.account {
            @if !finding.detail.is_empty() { p.text { (prose(&finding.detail)) } }
            @if finding.history.len() > 1 { ol.rulings { @for ruling in &finding.history { li.text {
                // A person's ruling comes between rounds.
                @if ruling.kind == RulingKind::Dismissed {
                    b { "Dismissed" }
                } @else {
                    b { "Round " (ruling.round) } " " (ruled(ruling.kind))
                }
                " by " (printable(&ruling.by))
                @if !ruling.reason.is_empty() { ": " (prose(&ruling.reason)) }
            } } } }
            @if let Some(rule) = &finding.suggested_rule {
                p.muted {
                    "To keep it from coming back, add this to " code { ".galley/review.md" } ":"
                }
                code.command { (rule) }
            }
            div.closing {
                p.meta {
                    span.mono { (finding.id) }
                    (place)
                    @if !finding.category.is_empty() { span { (finding.category) } }
                    span { (finding.reviewers.join(", ")) }
                    @if finding.confidence < 1.0 {
                        span { (format!("{:.0}% sure", finding.confidence * 100.0)) }
                    }
                    @if finding.pre_existing { span { "there before this change" } }
                }
                @if !is_closed && task.actions.contains(&Action::Dismiss) {
                    (forms::dismiss(task, finding))
                }
            }
        }
    } }
}

pub fn place(finding: &FindingView) -> Option<String> {
    let file = finding.file.as_ref()?;
    Some(
        finding
            .line
            .map_or_else(|| file.to_string(), |line| format!("{file}:{line}")),
    )
}

fn ruled(kind: RulingKind) -> &'static str {
    match kind {
        RulingKind::Held => "raised with low confidence",
        RulingKind::Raised => "raised",
        RulingKind::StillPresent => "found still present",
        RulingKind::Regressed => "raised again",
        RulingKind::Fixed => "found fixed",
        RulingKind::NotRelevant => "found no longer relevant",
        RulingKind::Disputed => "disputed",
        RulingKind::DisputeRejected => "upheld",
        RulingKind::DismissalAdvised => "recommended for dismissal",
        RulingKind::Dismissed => "dismissed",
        RulingKind::Confirmed => "confirmed",
        RulingKind::Refuted => "refuted",
        RulingKind::Merged => "merged with another",
    }
}
