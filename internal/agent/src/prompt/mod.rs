//! Requests as prompts. The wording is in `prompts/`; this module lays the data out.

mod review;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use galley_contract::{
    Criterion, ExecutorRequest, OpenFinding, Permission, PlacedInput, RepoPath, Skeleton,
};
use galley_contract::{head_and_tail, one_line, printable};
use galley_review::redact;

pub(crate) use self::review::{review, without_secrets as review_without_secrets};
use self::template::{bullets, fence, fill, flag, join};
use crate::{SelectionRequest, SetupRequest, SkeletonRequest};

/// Bytes of one piece of feedback, such as a failed check's output.
const FEEDBACK_LIMIT: usize = 24 * 1024;
/// Paths in one list. The rest are counted.
const PATH_LIMIT: usize = 300;

pub(crate) fn without_secrets(request: &ExecutorRequest) -> ExecutorRequest {
    let feedback = request
        .feedback
        .iter()
        .map(|text| redact(text).into_owned())
        .collect();
    ExecutorRequest {
        feedback,
        ..request.clone()
    }
}

pub(crate) fn work_order(request: &ExecutorRequest) -> String {
    let read_only = request.permission == Permission::ReadOnly;
    let returned = !(request.conflicts.is_empty()
        && request.revision_requests.is_empty()
        && request.feedback.is_empty()
        && request.open_findings.is_empty());
    let values = [
        ("task_id", request.task_id.clone()),
        ("attempt", request.attempt.to_string()),
        ("last_attempt", flag(request.attempts_left == Some(0))),
        ("read_only", flag(read_only)),
        ("editing", flag(!read_only)),
        ("goal", request.goal.trim().to_owned()),
        ("criteria", criteria(&request.acceptance_criteria)),
        ("returned", flag(returned)),
        ("conflicts", paths(&request.conflicts)),
        ("revision_requests", bullets(&request.revision_requests)),
        (
            "feedback",
            join(
                request
                    .feedback
                    .iter()
                    .map(|text| output(text, FEEDBACK_LIMIT)),
                "\n\n",
            ),
        ),
        ("findings", findings(&request.open_findings)),
        ("inputs", inputs(&request.inputs)),
        ("skeletons", skeletons(&request.skeletons)),
        (
            "checks",
            bullets(request.checks.iter().map(|command| code(command))),
        ),
        ("commands", commands(&request.commands)),
        ("folder", join(&request.folder, "")),
        ("allowed", code_list(&request.allowed_paths)),
        ("forbidden", code_list(&request.forbidden_paths)),
        ("guidance", bullets(&request.guidance)),
    ];
    fill(include_str!("../../prompts/executor.md"), &values)
}

pub(crate) fn selection(request: &SelectionRequest) -> String {
    let reviewers = request.reviewers.iter().map(|(name, focus)| {
        let focus = if focus.trim().is_empty() { name } else { focus };
        format!(
            "{}: {}",
            code(name),
            one_line(review::built_in_focus(focus).unwrap_or(focus), 400)
        )
    });
    let values = [
        ("goal", request.goal.trim().to_owned()),
        ("changed", paths(&request.changed_paths)),
        ("reviewers", bullets(reviewers)),
    ];
    fill(include_str!("../../prompts/selection.md"), &values)
}

pub(crate) fn setup(request: &SetupRequest) -> String {
    let failed = output(request.failed.as_deref().unwrap_or(""), FEEDBACK_LIMIT);
    fill(
        include_str!("../../prompts/setup.md"),
        &[
            ("commands", commands(&request.commands)),
            ("failed", failed),
        ],
    )
}

pub(crate) fn skeleton(request: &SkeletonRequest) -> String {
    let values = [
        ("goal", request.goal.trim().to_owned()),
        ("criteria", criteria(&request.acceptance_criteria)),
        ("inputs", inputs(&request.inputs)),
        ("allowed", code_list(&request.allowed_paths)),
    ];
    fill(include_str!("../../prompts/skeleton.md"), &values)
}

/// What a program or an agent wrote, as bounded data.
fn output(text: &str, limit: usize) -> String {
    fence("text", &head_and_tail(&printable(text), limit))
}

fn code(text: &str) -> String {
    if text.contains('`') {
        format!("`` {text} ``")
    } else {
        format!("`{text}`")
    }
}

fn code_list(items: &[String]) -> String {
    join(items.iter().map(|item| code(item)), ", ")
}

fn commands(commands: &BTreeMap<String, String>) -> String {
    bullets(
        commands
            .iter()
            .map(|(purpose, command)| format!("{purpose}: {}", code(command))),
    )
}

/// Fenced, since an agent chose the names.
fn paths(paths: &[RepoPath]) -> String {
    let more = paths
        .len()
        .checked_sub(PATH_LIMIT)
        .filter(|more| *more > 0)
        .map(|more| format!("… and {more} more"));
    fence(
        "text",
        &join(
            paths
                .iter()
                .take(PATH_LIMIT)
                .map(RepoPath::to_string)
                .chain(more),
            "\n",
        ),
    )
}

fn criteria(criteria: &[Criterion]) -> String {
    bullets(criteria.iter().map(|criterion| {
        let verification = criterion
            .verification
            .iter()
            .map(|how| format!("\nTo verify: {}", how.trim()));
        let check = criterion
            .check
            .iter()
            .map(|command| format!("\nIts check: {}", code(command)));
        format!(
            "**{}**: {}{}",
            criterion.id,
            criterion.text.trim(),
            join(verification.chain(check), "")
        )
    }))
}

fn inputs(inputs: &[PlacedInput]) -> String {
    bullets(inputs.iter().map(|input| {
        let fate = if input.commit {
            "part of the change"
        } else {
            "for reference only; never committed"
        };
        let description = input
            .description
            .as_ref()
            .map(|text| format!(": {text}"))
            .unwrap_or_default();
        format!("{} ({fate}){description}", code(&input.path.to_string()))
    }))
}

fn skeletons(skeletons: &[Skeleton]) -> String {
    let lines = skeletons
        .iter()
        .map(|skeleton| one_line(&format!("{}: {}", skeleton.criterion, skeleton.path), 400));
    fence("text", &join(lines, "\n"))
}

/// Galley's own facts about each finding, then what agents wrote of it as data.
fn findings(findings: &[OpenFinding]) -> String {
    let described = findings.iter().map(|finding| {
        let place = match (&finding.file, finding.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            (Some(file), None) => file.to_string(),
            (None, _) => String::new(),
        };
        let dispute = finding.dispute.as_deref();
        let fields = [
            ("Title", finding.title.as_str()),
            ("Where", &place),
            ("Category", &finding.category),
            ("Detail", &finding.detail),
            ("Disputed because", dispute.unwrap_or("")),
        ];
        let lines = fields.iter().filter(|(_, text)| !text.is_empty());
        let lines = lines.map(|(label, text)| format!("{label}: {}", head_and_tail(text, 4096)));
        format!(
            "**{}** ({}, {}{})\n\n{}",
            finding.id,
            finding.severity,
            if finding.blocking {
                "blocking"
            } else {
                "not blocking"
            },
            if dispute.is_some() { ", disputed" } else { "" },
            output(&join(lines, "\n"), FEEDBACK_LIMIT)
        )
    });
    join(described, "\n\n")
}
