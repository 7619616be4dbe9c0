//! Requests as prompts. The wording is in the minijinja templates in `prompts/`, and this module
//! lays out the data for them.

mod markdown;
mod people;
mod plan;
mod review;
#[cfg(test)]
mod tests;
mod verifier;

use std::collections::BTreeMap;

use galley_contract::{
    Criterion, ExecutorRequest, OpenFinding, Permission, PlacedInput, PlannedCheck, RepoPath,
    Skeleton,
};
use galley_contract::{head_and_tail, one_line};
use galley_review::redact;
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};

use self::markdown::{bullets, code, code_list, fence, join, output};
pub(crate) use self::plan::plan;
pub(crate) use self::review::{review, without_secrets as review_without_secrets};
pub(crate) use self::verifier::verifier;
use crate::{SelectionRequest, SetupRequest, SkeletonRequest};

/// The most bytes of one piece of feedback, such as a failed check's output.
const MAX_FEEDBACK_BYTES: usize = 24 * 1024;
/// The most bytes of an agent's account of earlier work.
const MAX_ACCOUNT_BYTES: usize = 8 * 1024;
/// The most paths in one list. The rest are counted.
const MAX_PATHS: usize = 300;

/// Fills in one of the built-in templates. The values are data: none is escaped or evaluated.
fn render(template: &'static str, values: Value) -> String {
    // Only a mistake in a template can fail, whatever the values hold, and the tests render each.
    try_render(template, values).expect("a built-in prompt is a valid template")
}

fn try_render(template: &str, values: Value) -> Result<String, minijinja::Error> {
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).keep_trailing_newline(true);
    let mut environment = Environment::empty();
    environment.set_syntax(syntax.build()?);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.render_str(template, values)
}

/// The request with the secrets in its feedback masked.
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
    let returned = !(request.conflicts.is_empty()
        && request.revision_requests.is_empty()
        && request.answers.is_empty()
        && request.feedback.is_empty()
        && request.open_findings.is_empty());
    let feedback = request.feedback.iter();
    let feedback = feedback.map(|text| output(text, MAX_FEEDBACK_BYTES));
    let older_requests = request
        .revision_requests
        .iter()
        .filter(|it| !request.new_requests.contains(it));
    let mut other_commands = request.commands.clone();
    other_commands.retain(|_, command| !request.checks.contains(command));
    let parents = request.parents.iter().map(|parent| {
        let text = format!(
            "Goal: {}\nSummary: {}",
            parent.goal.trim(),
            parent.summary.trim()
        );
        format!(
            "{}\n\n{}",
            code(&parent.id),
            output(text.trim_end_matches("\nSummary: "), MAX_ACCOUNT_BYTES)
        )
    });
    let earlier = request.earlier_work.iter().map(|work| {
        let decisions = work
            .decisions
            .iter()
            .map(|text| format!("\nDecided: {text}"));
        output(
            &format!("{}{}", work.summary, join(decisions, "")),
            MAX_ACCOUNT_BYTES,
        )
    });
    let mut requests = request.revision_requests.iter();
    let model_requests = requests.any(|text| galley_contract::is_from_model(text));
    let values = context! {
        model_requests => model_requests,
        models => people::models(request.by_model, model_requests, &request.answers),
        parents => join(parents, "\n\n"),
        earlier => join(earlier, ""),
        task_id => request.task_id.as_str(),
        attempt => request.attempt,
        last_attempt => request.attempts_left == Some(0),
        read_only => request.permission == Permission::ReadOnly,
        goal => request.goal.trim(),
        criteria => criteria(&request.acceptance_criteria),
        answers => people::answers(&request.answers),
        hand_edits => people::hand_edits(&request.hand_edits),
        returned => returned,
        conflicts => paths(&request.conflicts),
        new_requests => bullets(&request.new_requests),
        revision_requests => bullets(older_requests),
        feedback => join(feedback, "\n\n"),
        findings => findings(&request.open_findings),
        inputs => inputs(&request.inputs),
        skeletons => skeletons(&request.skeletons),
        checks => bullets(request.planned_checks.iter().map(planned_check)),
        commands => commands(&other_commands),
        folder => join(&request.folder, ""),
        allowed => code_list(&request.allowed_paths),
        forbidden => code_list(&request.forbidden_paths),
        guidance => bullets(&request.guidance),
    };
    render(include_str!("../../prompts/executor.md"), values)
}

/// The section that ends the prompt of a confined run.
pub(crate) fn sandbox(spec: &galley_sandbox::Spec, is_full: bool) -> String {
    let values = context! {
        writes => spec.worktree_is_writable,
        is_full => is_full,
        denies_network => spec.denies_network,
        hosts => code_list(&spec.hosts),
        ports => join(&spec.ports, ", "),
    };
    render(include_str!("../../prompts/sandbox.md"), values)
}

/// What an agent is told if it ends its turn at a refusal.
pub(crate) fn refused(reason: &str) -> String {
    render(
        include_str!("../../prompts/refused.md"),
        context! { reason },
    )
}

pub(crate) fn selection(request: &SelectionRequest) -> String {
    let reviewers = request.reviewers.iter().map(|(name, focus)| {
        let focus = if focus.trim().is_empty() { name } else { focus };
        let focus = review::built_in_focus(focus).unwrap_or(focus);
        format!("{}: {}", code(name), one_line(focus, 400))
    });
    let values = context! {
        goal => request.goal.trim(),
        answers => people::answers(&request.answers),
        changed => paths(&request.changed_paths),
        reviewers => bullets(reviewers),
    };
    render(include_str!("../../prompts/selection.md"), values)
}

pub(crate) fn setup(request: &SetupRequest) -> String {
    let values = context! {
        commands => commands(&request.commands),
        answers => people::answers(&request.answers),
        failed => output(request.failed.as_deref().unwrap_or(""), MAX_FEEDBACK_BYTES),
    };
    render(include_str!("../../prompts/setup.md"), values)
}

pub(crate) fn skeleton(request: &SkeletonRequest) -> String {
    let values = context! {
        goal => request.goal.trim(),
        criteria => criteria(&request.acceptance_criteria),
        inputs => inputs(&request.inputs),
        allowed => code_list(&request.allowed_paths),
    };
    render(include_str!("../../prompts/skeleton.md"), values)
}

fn planned_check(check: &PlannedCheck) -> String {
    let duty = if check.required {
        "required"
    } else {
        "advisory"
    };
    let folder = check
        .folder
        .as_ref()
        .map_or("the root".to_owned(), |it| code(&it.to_string()));
    let on_base = match check.passes_on_base {
        Some(true) => ", passes on the base",
        Some(false) => ", already fails on the base",
        None => "",
    };
    format!(
        "{} ({duty}, in {folder}{on_base}): {}",
        check.id,
        code(&check.command)
    )
}

fn commands(commands: &BTreeMap<String, String>) -> String {
    bullets(
        commands
            .iter()
            .map(|(purpose, command)| format!("{purpose}: {}", code(command))),
    )
}

/// A list of paths. It is fenced, since an agent chose the names.
fn paths(paths: &[RepoPath]) -> String {
    let shown = paths.iter().take(MAX_PATHS);
    let mut lines: Vec<String> = shown.map(RepoPath::to_string).collect();
    if paths.len() > MAX_PATHS {
        lines.push(format!("… and {} more", paths.len() - MAX_PATHS));
    }
    fence("text", &lines.join("\n"))
}

fn criteria(criteria: &[Criterion]) -> String {
    bullets(criteria.iter().map(|criterion| {
        let mut text = format!("**{}**: {}", criterion.id, criterion.text.trim());
        if let Some(how) = &criterion.verification {
            text += &format!("\nTo verify: {}", how.trim());
        }

        text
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
        let text = output(&join(lines, "\n"), MAX_FEEDBACK_BYTES);
        let not = if finding.blocking { "" } else { "not " };
        let disputed = if dispute.is_some() { ", disputed" } else { "" };
        let OpenFinding { id, severity, .. } = finding;
        format!("**{id}** ({severity}, {not}blocking{disputed})\n\n{text}")
    });
    join(described, "\n\n")
}
