//! What a task's pull request says.

use galley_contract::{FindingState, one_line};
use galley_forge::{CriterionReport, Description};
use galley_review::redact;

use crate::history::{Attempt, State};
use crate::{FindingView, TaskView};

const MAX_TITLE: usize = 120;

/// The first commit's subject, so that a revision does not rename the pull request.
pub(crate) fn title(state: &State) -> String {
    let first_commit = state
        .attempts
        .split_inclusive(|attempt| attempt.accepted)
        .next()
        .unwrap_or_default();
    let offered = first_commit
        .iter()
        .rev()
        .filter_map(|attempt| attempt.answer()?.commit_message.as_ref());
    let own = state
        .order
        .as_ref()
        .and_then(|order| order.task.commit_message.as_ref());
    let mut subjects = own
        .into_iter()
        .chain(offered)
        .chain([&state.goal])
        .flat_map(|text| text.trim().lines().next());
    one_line(&redact(subjects.next().unwrap_or_default()), MAX_TITLE)
}

pub(crate) fn description(state: &State, view: TaskView) -> Description {
    let clean = |text: &str| redact(text).to_string();
    let all_clean = |texts: Vec<String>| texts.iter().map(|text| clean(text)).collect::<Vec<_>>();
    let criteria = view.criteria.into_iter().map(|criterion| CriterionReport {
        text: clean(&criterion.text),
        evidence: clean(&criterion.evidence),
        id: criterion.id,
        status: criterion.status,
    });
    let mut checks = state
        .attempts
        .last()
        .and_then(|attempt| attempt.checks.clone())
        .unwrap_or_default();
    checks
        .iter_mut()
        .for_each(|check| check.command = clean(&check.command));

    // One account for each commit: that of the attempt that was accepted.
    let accepted = || {
        state
            .attempts
            .iter()
            .filter(|attempt| attempt.accepted)
            .filter_map(Attempt::answer)
    };
    let summaries: Vec<&str> = accepted()
        .map(|answer| answer.summary.trim())
        .filter(|it| !it.is_empty())
        .collect();
    let approval = view.approval.iter().flat_map(|approval| {
        let why = approval
            .reason
            .as_ref()
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        let overruled = approval
            .overruled
            .iter()
            .map(|what| format!("Overruled: {what}"));
        [format!("Approved by {}{why}", approval.by)]
            .into_iter()
            .chain(overruled)
    });
    let notes = approval
        .chain(view.findings.iter().filter_map(note))
        .chain(view.discussion_items);
    Description {
        task: Some(view.summary.id),
        goal: clean(&state.goal),
        summary: summaries.join("\n\n"),
        criteria: criteria.collect(),
        checks,
        decisions: all_clean(view.decisions),
        risks: all_clean(view.risks),
        outside_scope: view.outside_scope,
        scope_expansions: accepted()
            .flat_map(|answer| answer.scope_expansions.clone())
            .collect(),
        notes: all_clean(notes.collect()),
        rounds: view.rounds,
        usage: state.usage,
    }
}

fn note(finding: &FindingView) -> Option<String> {
    let line = finding
        .line
        .map(|line| format!(":{line}"))
        .unwrap_or_default();
    let place = finding
        .file
        .as_ref()
        .map(|file| format!(" in {file}{line}"))
        .unwrap_or_default();
    let stands = matches!(
        finding.state,
        FindingState::Open | FindingState::Disputed | FindingState::Held
    );
    stands.then(|| {
        format!(
            "{} ({}){place}: {}",
            finding.id, finding.severity, finding.title
        )
    })
}
