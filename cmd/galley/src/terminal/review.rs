//! Review rounds and findings, as `task show` and `galley review` print them.

use anstyle::Style;
use galley_contract::{FindingId, FindingState, SUPERVISOR, Severity, one_line};
use galley_engine::FindingView;
use galley_engine::RoundView;

use super::style::{BAD, CAUTION, FAINT, GOOD, STRONG, paint};
use super::table::{self, hang, paragraph};
use super::words;

/// What each round changed, after `indent` spaces. `reviewers` gives each reviewer's name and
/// program.
pub fn timeline(
    rounds: &[RoundView],
    findings: &[FindingView],
    reviewers: &[(String, String)],
    indent: usize,
) -> String {
    let mut text = String::new();
    let margin = " ".repeat(indent);
    for (index, round) in rounds.iter().enumerate() {
        let earlier = index.checked_sub(1).and_then(|index| rounds.get(index));
        let was = earlier.map(|it| {
            format!(
                " (round {} was {}, {})",
                it.number,
                it.subject.tree.short(),
                words::ago(it.at)
            )
        });
        let heading = format!(
            "Round {}, tree {}{}",
            round.number,
            round.subject.tree.short(),
            was.unwrap_or_default()
        );
        let is_shown = |_: &u32| earlier.is_none_or(|it| it.shown_score.is_some());
        let before = round
            .score_before
            .filter(is_shown)
            .map(|score| format!("{score} → "))
            .unwrap_or_default();
        let score = match round.shown_score {
            Some(score) => format!("score {before}{}", paint(STRONG, score)),
            None => paint(CAUTION, "a criterion is unmet"),
        };
        let line = format!("{margin}{heading:<56}  {score}");
        let fits = super::width().is_none_or(|columns| table::width(&line) <= columns);
        text += &if fits {
            line + "\n"
        } else {
            hang(&margin, &format!("{heading}: {score}"))
        };
        let groups = [
            ("addressed", GOOD, &round.addressed),
            ("dismissed", FAINT, &round.dismissed),
            ("persistent", CAUTION, &round.persistent),
            ("regressed", BAD, &round.regressed),
            ("new", CAUTION, &round.new),
        ];
        for (name, style, ids) in groups.into_iter().filter(|(.., ids)| !ids.is_empty()) {
            let named: Vec<String> = ids
                .iter()
                .map(|&id| finding_label(id, findings, reviewers))
                .collect();
            let on_one_line = named.join(" · ");
            let lead = format!(
                "{margin}  {}  {:<4}",
                paint(style, format!("{name:<10}")),
                ids.len()
            );
            let fits =
                table::width(&lead) + table::width(&on_one_line) <= super::width().unwrap_or(120);
            text += &hang(&lead, &if fits { on_one_line } else { named.join("\n") });
        }
    }
    text
}

fn finding_label(
    id: FindingId,
    findings: &[FindingView],
    reviewers: &[(String, String)],
) -> String {
    let Some(finding) = findings.iter().find(|finding| finding.id == id) else {
        return id.to_string();
    };
    let credit = |name: &String| match reviewers.iter().find(|(known, _)| known == name) {
        Some((_, cli)) if finding.reviewers.len() == 1 => one_line(&format!("{name}, {cli}"), 60),
        _ => one_line(name, 60),
    };
    let by = finding
        .reviewers
        .iter()
        .map(credit)
        .collect::<Vec<_>>()
        .join(", ");
    let by = if finding.reviewers == [SUPERVISOR] {
        String::new()
    } else {
        paint(FAINT, format!(" ({by})"))
    };
    format!(
        "{id} {}{}{by}",
        place(finding),
        one_line(&finding.title, 100)
    )
}

/// The findings that are still open, in full, and then the others in a line each.
pub fn findings(findings: &[FindingView]) -> String {
    let is_open = |finding: &FindingView| {
        matches!(finding.state, FindingState::Open | FindingState::Disputed)
    };
    let mut ordered: Vec<&FindingView> = findings.iter().collect();
    ordered.sort_by_key(|finding| {
        (
            !is_open(finding),
            std::cmp::Reverse(finding.severity),
            finding.id,
        )
    });
    let mut text = String::new();
    for finding in ordered {
        let style = match finding.severity {
            _ if !is_open(finding) => FAINT,
            Severity::Critical | Severity::High => BAD,
            Severity::Medium => CAUTION,
            Severity::Low => Style::new(),
        };
        let label = paint(
            style,
            format!("{:<8} {:<9}", finding.severity, finding.state),
        );
        let age = if finding.pre_existing {
            paint(FAINT, " (there before this change)")
        } else {
            String::new()
        };
        let title = format!("{}{}{age}", place(finding), one_line(&finding.title, 200));
        text += &hang(&format!("  {:<4}{label} ", finding.id), &title);
        if is_open(finding) {
            text += &paragraph(&finding.detail, 6);
            text.extend(
                finding
                    .dispute
                    .iter()
                    .map(|reason| paragraph(&format!("Disputed: {reason}"), 6)),
            );
        }
        text.extend(
            finding
                .refutation
                .iter()
                .map(|reason| paragraph(&format!("Refuted by the verifier: {reason}"), 6)),
        );
        text.extend(
            finding
                .suggested_rule
                .iter()
                .map(|rule| paragraph(&format!("For .galley/review.md: {rule}"), 6)),
        );
    }
    text
}

/// With a space after it, unless there is none.
fn place(finding: &FindingView) -> String {
    match (&finding.file, finding.line) {
        (Some(file), Some(line)) => format!("{file}:{line} "),
        (Some(file), None) => format!("{file} "),
        (None, _) => String::new(),
    }
}
