//! The sections of `task show` that follow the outcome.

use galley_contract::{
    ChecksCheckout, CriterionStatus, Proof, ProofResult, count, head_and_tail, one_line, printable,
    some_of,
};
use galley_engine::{AttemptView, TaskView};

use crate::terminal::style::{BAD, FAINT, GOOD, STRONG, paint};
use crate::terminal::table::{self, paragraph};
use crate::terminal::{self, review, words};

/// Every section that has something to show, and then the task's paths and cost.
pub fn details(task: &TaskView) -> String {
    let last = task.attempts.iter().rfind(|attempt| attempt.tree.is_some());
    let left_out = last
        .iter()
        .flat_map(|it| &it.excluded)
        .map(|it| format!("{}: {}", it.path, it.reason));
    let outside = (!task.outside_scope.is_empty()).then(|| {
        format!(
            "Changed outside allowed_paths: {}",
            some_of(&task.outside_scope, 10)
        )
    });
    let warnings = last
        .iter()
        .flat_map(|attempt| attempt.warnings.clone())
        .chain(outside);
    let overruled = task.approval.iter().flat_map(|approval| {
        approval
            .reason
            .iter()
            .map(|why| format!("Their reason: {why}"))
            .chain(approval.overruled.clone())
    });
    let overruler = format!(
        "Overruled by {}",
        one_line(
            task.approval.as_ref().map_or("", |approval| &approval.by),
            80
        )
    );
    let sections = [
        (
            "Goal",
            paragraph(&head_and_tail(&task.summary.goal, 2000), 2),
        ),
        ("Criteria", criteria(task)),
        ("Questions", answers(task)),
        (
            "Edited by hand",
            paragraph(&galley_contract::some_of(&task.edited_by_hand, 20), 2),
        ),
        (
            match task.checks_checkout {
                Some(ChecksCheckout::Clean) => "Checks, in a clean checkout",
                Some(ChecksCheckout::Worktree) => "Checks, in the executor's worktree",
                None => "Checks",
            },
            task.attempts
                .iter()
                .rfind(|attempt| !attempt.checks.is_empty())
                .map(checks)
                .unwrap_or_default(),
        ),
        ("Proof", task.proof.iter().map(proof).collect()),
        ("Findings", review::findings(&task.findings)),
        (
            "Review",
            review::timeline(&task.rounds, &task.findings, &task.reviewers, 2),
        ),
        (&overruler, bullets(overruled)),
        ("Left out", bullets(left_out)),
        ("Warnings", bullets(warnings)),
        ("Decisions", bullets(task.decisions.clone())),
        ("Risks", bullets(task.risks.clone())),
        ("To discuss", bullets(task.discussion_items.clone())),
        (
            "Attempts",
            attempts(&task.attempts, task.summary.error.is_some()),
        ),
    ];
    let sections = sections.iter().filter(|(_, body)| !body.is_empty());
    sections
        .map(|(name, body)| format!("\n{}\n{body}", paint(STRONG, name)))
        .collect::<String>()
        + "\n"
        + &facts(task)
}

fn bullets(items: impl IntoIterator<Item = String>) -> String {
    items
        .into_iter()
        .map(|item| paragraph(&item, 4).replacen("    ", "  - ", 1))
        .collect()
}

fn mark(passed: Option<bool>) -> String {
    match passed {
        Some(true) => paint(GOOD, "✓"),
        Some(false) => paint(BAD, "✗"),
        None => paint(FAINT, "·"),
    }
}

fn criteria(task: &TaskView) -> String {
    let line = |criterion: &galley_engine::CriterionView| {
        let mark = mark(
            criterion
                .status
                .map(|status| status == CriterionStatus::Satisfied),
        );
        let text = paragraph(
            &format!("{}  {}", criterion.id, one_line(&criterion.text, 400)),
            4,
        );
        let evidence = paragraph(&criterion.evidence, 6)
            .lines()
            .map(|line| paint(FAINT, line) + "\n")
            .collect::<String>();
        format!("  {mark} {}{evidence}", text.trim_start())
    };
    task.criteria.iter().map(line).collect()
}

fn proof(proof: &Proof) -> String {
    let mark = mark(match proof.result {
        ProofResult::FailsWithoutChange => Some(true),
        ProofResult::PassesWithoutChange => Some(false),
        ProofResult::Inconclusive => None,
    });
    let text = paragraph(&format!("{} {proof}", proof.check), 4);
    format!("  {mark} {}", text.trim_start())
}

fn answers(task: &TaskView) -> String {
    let mut text = String::new();
    for answered in &task.answers {
        text += &bullets(answered.questions.iter().map(ToString::to_string));
        let answer = answered.answer.as_deref().unwrap_or("none was given");
        text += &paragraph(&format!("Answer: {answer}"), 4);
    }
    text
}

fn checks(attempt: &AttemptView) -> String {
    let names = attempt
        .checks
        .iter()
        .map(|check| table::width(&one_line(&check.id, 30)))
        .max()
        .unwrap_or(0);
    let room = terminal::width().map_or(50, |columns| {
        columns.saturating_sub(names + 16).clamp(8, 50)
    });
    let row = |check: &galley_engine::CheckView| {
        let notes = [
            (check.flaky, "flaky: passed when run again"),
            (!check.required, "not required"),
        ];
        let notes: Vec<&str> = notes
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, note)| note)
            .collect();
        let name = one_line(&check.id, 30);
        let time = words::duration((check.duration_ms / 1000) as i64);
        vec![
            format!("  {} {name}", mark(Some(check.passed))),
            table::fit(&check.command, room),
            time,
            paint(FAINT, notes.join(", ")),
        ]
    };
    let with_log = |(line, check): (String, &galley_engine::CheckView)| match check.passed {
        true => format!("{}\n", line.trim_end()),
        false => format!(
            "{}\n      {}\n",
            line.trim_end(),
            paint(FAINT, words::path(&check.log))
        ),
    };
    table::align(attempt.checks.iter().map(row))
        .into_iter()
        .zip(&attempt.checks)
        .map(with_log)
        .collect()
}

fn attempts(attempts: &[AttemptView], has_stopped: bool) -> String {
    let row = |attempt: &AttemptView| {
        let staged = attempt.tree.as_ref().map(|tree| {
            format!(
                "tree {}, {}",
                tree.short(),
                count(attempt.changed_paths.len(), "path")
            )
        });
        let by_hand = if attempt.author == "person" {
            ", by hand"
        } else {
            ""
        };
        let time = attempt
            .ended_at
            .map(|ended| words::duration(ended.duration_since(attempt.started_at).as_secs()));
        vec![
            format!("  {}", attempt.number),
            staged.unwrap_or("nothing staged".into()) + by_hand,
            time.unwrap_or_default(),
            String::new(),
        ]
    };
    let line = |(start, attempt): (String, &AttemptView)| {
        let room = terminal::width()
            .unwrap_or(100)
            .saturating_sub(table::width(&start));
        let fate = match (&attempt.sent_back, &attempt.error) {
            _ if attempt.same_patch => paint(GOOD, "the same patch on a newer base, checked again"),
            _ if attempt.accepted => paint(GOOD, "accepted"),
            (Some(why), _) if has_stopped && attempt.number as usize == attempts.len() => {
                table::fit(&format!("stopped: {why}"), room)
            }
            (Some(why), _) => table::fit(&format!("sent back: {why}"), room),
            (None, Some(error)) => format!("stopped: {}", error.kind),
            (None, None) => String::new(),
        };
        format!("{}\n", (start + &fate).trim_end())
    };
    table::align(attempts.iter().map(row))
        .into_iter()
        .zip(attempts)
        .map(line)
        .collect()
}

fn facts(task: &TaskView) -> String {
    let summary = &task.summary;
    let reviewers = task
        .reviewers
        .iter()
        .map(|(name, cli)| format!("{name}: {cli}"))
        .collect::<Vec<_>>()
        .join(", ");
    let mut stand_ins = Vec::new();
    for ran in &task.ran {
        if let Some(paused) = &ran.stands_in_for {
            let model = ran
                .model
                .as_ref()
                .map(|model| format!(" {model}"))
                .unwrap_or_default();
            stand_ins.push(format!(
                "{}: {}{model} ran in place of {paused}",
                ran.name, ran.cli
            ));
        }
    }
    let kept = task
        .worktree_kept_because
        .as_ref()
        .map(|why| format!(" (kept, as {why})"))
        .unwrap_or_default();
    let facts = [
        (
            "Cost",
            (!task.attempts.is_empty()).then(|| words::cost(&summary.usage)),
        ),
        (
            "Agents",
            task.executor
                .as_ref()
                .map(|executor| format!("executor: {executor}, {reviewers}")),
        ),
        (
            "Fallback",
            (!stand_ins.is_empty()).then(|| one_line(&stand_ins.join("; "), 400)),
        ),
        (
            "Vendor",
            task.same_vendor
                .as_ref()
                .map(|cli| format!("the same one, {cli}, both wrote and reviewed this")),
        ),
        (
            "Tags",
            (!summary.tags.is_empty()).then(|| summary.tags.join(", ")),
        ),
        ("Sandbox", task.sandbox.map(|kind| kind.to_string())),
        ("Runs on", summary.workers.as_ref().map(|it| it.words())),
        ("Repo", summary.repo.as_deref().map(words::path)),
        ("Branch", summary.branch.clone()),
        (
            "Base",
            task.base.as_ref().map(|base| base.short().to_owned()),
        ),
        (
            "Worktree",
            summary
                .worktree
                .as_deref()
                .map(|path| words::path(path) + &kept),
        ),
        ("File", Some(words::path(&task.task_file))),
        (
            "Evidence",
            task.run_dir.is_dir().then(|| words::path(&task.run_dir)),
        ),
    ];
    let line = |(name, value): (&str, Option<String>)| {
        Some(table::hang(
            &paint(FAINT, format!("{name:<10}")),
            &printable(&value?),
        ))
    };
    facts.into_iter().filter_map(line).collect()
}
