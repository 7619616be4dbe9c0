//! The prompt of the supervisor and of the other reviewers.

use std::path::Path;

use galley_contract::{CheckResult, CriterionStatus, DiffMode, ReviewRequest, one_line};
use galley_review::redact;
use minijinja::context;

use super::markdown::{bullets, code, code_list, fence, join, output};
use super::{MAX_FEEDBACK_BYTES, criteria, findings, inputs, paths, people, render, skeletons};

/// How much of the end of a passing check's output is shown.
const MAX_PASSED_BYTES: usize = 400;

/// The built-in focuses, by name.
const FOCUSES: [(&str, &str); 6] = [
    (
        "correctness",
        include_str!("../../prompts/focus/correctness.md"),
    ),
    ("tests", include_str!("../../prompts/focus/tests.md")),
    ("security", include_str!("../../prompts/focus/security.md")),
    (
        "performance",
        include_str!("../../prompts/focus/performance.md"),
    ),
    (
        "simplicity",
        include_str!("../../prompts/focus/simplicity.md"),
    ),
    (
        "readability",
        include_str!("../../prompts/focus/readability.md"),
    ),
];

pub(super) fn built_in_focus(name: &str) -> Option<&'static str> {
    FOCUSES
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name.trim()))
        .map(|(_, text)| text.trim())
}

/// The request with its secrets masked. The diff stays as it is: it has passed the secret gate, and
/// a reviewer must see what would be committed.
pub(crate) fn without_secrets(request: &ReviewRequest) -> ReviewRequest {
    let mut request = request.clone();
    let outputs = request.checks.iter_mut().map(|check| &mut check.output);
    let reasons = request.proof.iter_mut().flat_map(|proof| &mut proof.reason);
    let others = request.report.iter_mut().chain(&mut request.fault);
    let others = others.chain(&mut request.background.commit_messages);
    for text in outputs.chain(reasons).chain(others) {
        *text = redact(text).into_owned();
    }
    request
}

/// The prompt for one reviewer. `root` is the top of the tree, for a reviewer that starts somewhere
/// else.
pub(crate) fn review(request: &ReviewRequest, supervisor: bool, root: Option<&Path>) -> String {
    let diff = &request.diff;
    let dimensions = request.dimensions.iter().map(|dimension| {
        let required = if dimension.required {
            " (required)"
        } else {
            ""
        };
        format!("{}{required}: {}", code(&dimension.id), dimension.pass)
    });
    let earlier = request.earlier_acceptance.iter().map(|ruling| {
        let status = if ruling.status == CriterionStatus::Satisfied {
            "satisfied"
        } else {
            "not satisfied"
        };
        format!(
            "{} {status}: {}",
            ruling.id,
            one_line(&ruling.evidence, 400)
        )
    });
    let excluded = request
        .excluded
        .iter()
        .map(|left| format!("{}: {}", left.path, left.reason));
    let dismissed = request.dismissed_findings.iter().map(|finding| {
        format!(
            "{} {} (because: {})",
            finding.id,
            one_line(&finding.title, 200),
            one_line(&finding.reason, 400)
        )
    });
    let omitted = diff.omitted.iter().map(|file| {
        let duty = if file.must_open {
            "open it"
        } else {
            "generated; optional"
        };
        format!("{} (+{} -{}, {duty})", file.path, file.added, file.removed)
    });
    let background = &request.background;
    let checks = request
        .checks
        .iter()
        .map(|it| check(it, background.failing_on_base.contains(&it.id)));
    let mut asked = request.acceptance_criteria.iter();
    let model_requests = asked.any(|it| galley_contract::is_from_model(&it.text));
    let model_goal = background.by_model && !background.is_own_work;
    let values = context! {
        models => people::models(model_goal, model_requests, &request.answers),
        own_work => background.is_own_work,
        commits => output(&background.commit_messages.join("\n\n"), MAX_FEEDBACK_BYTES),
        notes => fence("markdown", background.project_notes.as_deref().unwrap_or("")),
        reasons => lines(background.scope_reasons.iter().cloned()),
        round => request.round,
        role => role(request, supervisor).trim().to_owned(),
        supervisor => supervisor,
        tree => request.tree.short(),
        base => request.base.short(),
        root => join(root.map(Path::display), ""),
        blocking => join(&request.blocking_severities, ", "),
        guidance => bullets(&request.guidance),
        rules => fence("markdown", request.rules.as_deref().unwrap_or("")),
        dimensions => bullets(dimensions),
        goal => request.goal.trim(),
        criteria => criteria(&request.acceptance_criteria),
        earlier => lines(earlier),
        answers => people::answers(&request.answers),
        by_hand => paths(&request.edited_by_hand),
        inputs => inputs(&request.inputs),
        skeletons => skeletons(&request.skeletons),
        checks => join(checks, "\n\n"),
        proof => lines(request.proof.iter().map(|proof| format!("{} {proof}", proof.check))),
        warnings => lines(request.warnings.iter().cloned()),
        outside => paths(&request.outside_scope),
        excluded => lines(excluded),
        open => findings(&request.open_findings),
        dismissed => lines(dismissed),
        report => request.report.as_deref().map(report).unwrap_or_default(),
        changed => paths(&request.changed_paths),
        full => diff.mode == DiffMode::Full,
        delta => diff.mode == DiffMode::Delta,
        unchanged => diff.mode == DiffMode::Unchanged,
        full_patch => diff.full_patch.display().to_string(),
        diff => fence("diff", &diff.text),
        omitted => fence("text", &join(omitted, "\n")),
        fault => output(request.fault.as_deref().unwrap_or(""), 4096),
    };
    render(include_str!("../../prompts/review.md"), values)
}

/// The opening of the prompt, which tells the reviewer what its part is.
fn role(request: &ReviewRequest, supervisor: bool) -> String {
    if supervisor && request.background.is_own_work {
        let values = context! { by_model => request.background.by_model };
        return render(include_str!("../../prompts/own_work.md"), values);
    }
    if supervisor {
        return include_str!("../../prompts/supervisor.md").to_owned();
    }
    let focus = match request.focus.as_deref().map(str::trim) {
        None | Some("") => built_in_focus(&request.reviewer).or(built_in_focus("correctness")),
        Some(focus) => built_in_focus(focus).or(Some(focus)),
    };
    let values = context! {
        name => request.reviewer.as_str(),
        own_work => request.background.is_own_work,
        by_model => request.background.by_model,
        focus => focus.unwrap_or_default(),
    };
    render(include_str!("../../prompts/reviewer.md"), values)
}

fn report(text: &str) -> String {
    let text = if text.trim().is_empty() {
        "(The report is empty.)"
    } else {
        text
    };
    output(text, 128 * 1024)
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    output(&join(lines, "\n"), MAX_FEEDBACK_BYTES)
}

fn check(check: &CheckResult, fails_on_base: bool) -> String {
    let result = match (check.passed, check.flaky) {
        (true, false) => "passed",
        (true, true) => "failed, then passed when run again",
        (false, _) if fails_on_base => "FAILED, as it does on the base",
        (false, _) => "FAILED",
    };
    let optional = if check.required { "" } else { " (advisory)" };
    let mut text = format!(
        "**{}**{optional}: {} {result}.",
        check.id,
        code(&check.command)
    );
    if !check.failed_commands.is_empty() {
        text += &format!(
            " Tried first, and failed: {}.",
            code_list(&check.failed_commands)
        );
    }
    // The output of a pass is sent again in every round, and says little.
    let start = if check.passed {
        check.output.len().saturating_sub(MAX_PASSED_BYTES)
    } else {
        0
    };
    let printed = output(
        &check.output[check.output.ceil_char_boundary(start)..],
        6 * 1024,
    );
    if printed.is_empty() {
        text
    } else {
        format!("{text}\n\n{printed}")
    }
}
