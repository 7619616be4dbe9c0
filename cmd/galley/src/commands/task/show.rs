use galley_contract::{
    CriterionStatus, FailureKind, Folder, Status, count, head_and_tail, one_line, printable,
    some_of,
};
use galley_engine::{AttemptView, TaskView};

use super::Named;
use crate::context::{Context, Result};
use crate::terminal::style::{BAD, CAUTION, COMMAND, FAINT, GOOD, STRONG, of_status, paint};
use crate::terminal::table::{self, paragraph};
use crate::terminal::{self, review, words};

/// Show where a task stands, why, and what to type next
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let task = engine.show(&self.task.find(&engine)?)?;
        context.print(&task, || outcome(&task) + &details(&task))
    }
}

/// The outcome, the reason and the next command.
pub fn outcome(task: &TaskView) -> String {
    let summary = &task.summary;
    let error = summary
        .error
        .as_ref()
        .filter(|_| summary.status != Status::Archived);
    let kind = error
        .map(|error| format!(" ({})", error.kind))
        .unwrap_or_default();
    let mut text = table::hang(
        "",
        &format!(
            "{}  {}{kind}",
            paint(STRONG, &summary.id),
            paint(of_status(summary.status), summary.status)
        ),
    );
    text += &paragraph(
        &error.map_or_else(|| standing(task), |error| error.message.clone()),
        2,
    );
    text.extend(
        task.report
            .iter()
            .filter(|_| summary.accepted)
            .map(|report| format!("\n{}", paragraph(report, 2))),
    );
    if let Some(pr) = &summary.pr {
        text += &paragraph(&format!("Pull request, {}: {}", pr.status, pr.url), 2);
        let failing = (!pr.failing_checks.is_empty())
            .then(|| format!("Its CI is failing: {}", some_of(&pr.failing_checks, 8)));
        let conflict = pr
            .conflicts
            .then(|| "It conflicts with its base.".to_owned());
        text.extend(
            failing
                .iter()
                .chain(&conflict)
                .map(|trouble| caution(trouble)),
        );
    }
    text.extend(
        task.attempts
            .iter()
            .flat_map(|attempt| &attempt.notices)
            .map(|notice| caution(notice)),
    );
    match next_steps(task).as_slice() {
        [] => text,
        steps => format!("{text}\n{}", choices(steps)),
    }
}

/// Each command has its reason beside it, or under it if the terminal is too narrow for that.
fn choices(steps: &[(String, String)]) -> String {
    let choice = |((command, why), lead): (&(String, String), &str)| {
        let command = format!("  {lead:<6}{}", paint(COMMAND, command));
        let fits = terminal::width()
            .is_none_or(|columns| table::width(&command) + 2 + table::width(why) <= columns);
        match why.as_str() {
            "" => command + "\n",
            why if fits => format!("{command}  {}\n", paint(FAINT, why)),
            why => format!(
                "{command}\n{}",
                table::hang(&" ".repeat(8), &paint(FAINT, why))
            ),
        }
    };
    steps.iter().zip(["Next", "or", "or"]).map(choice).collect()
}

fn caution(text: &str) -> String {
    paint(CAUTION, paragraph(text, 2).trim_end()) + "\n"
}

fn standing(task: &TaskView) -> String {
    let summary = &task.summary;
    match (summary.status, &summary.commit, &summary.branch) {
        (Status::Queued, ..) => {
            let lead = if task.attempts.is_empty() {
                "It has not started"
            } else {
                "It is waiting to go on"
            };
            format!(
                "{lead}: {}.",
                summary
                    .waiting
                    .as_deref()
                    .unwrap_or("it is next")
                    .trim_end_matches('.')
            )
        }
        (Status::Running, ..) => task.doing.clone().unwrap_or_default(),
        (Status::Draft, ..) => format!("A draft, in {}", words::path(&task.task_file)),
        (Status::Archived, ..) => match &task.worktree_kept_because {
            Some(why) => format!("Put away. Its worktree stays, as {why}."),
            None => {
                "Put away. Its evidence stays, and so does any work, under refs/galley/.".to_owned()
            }
        },
        (_, Some(commit), Some(branch)) => {
            let paths = task
                .attempts
                .iter()
                .rfind(|attempt| attempt.tree.is_some())
                .map_or(0, |it| it.changed_paths.len());
            let how = task
                .approval
                .as_ref()
                .map_or("reviewed".to_owned(), |approval| {
                    format!("approved by {}", approval.by)
                });
            format!(
                "Commit {} on {branch} changes {}, exactly as {how}.",
                commit.short(),
                count(paths, "path")
            )
        }
        _ if task.report.is_some() => {
            "The task was read-only, so there is no commit. Its report:".to_owned()
        }
        _ => "It has no history in this root; this is what its file says.".to_owned(),
    }
}

/// Each command, with when to choose it.
fn next_steps(task: &TaskView) -> Vec<(String, String)> {
    // A file from the Go program has no change here to look at.
    if task.summary.status.folder() == Folder::Done && task.attempts.is_empty() {
        return Vec::new();
    }
    let (id, kind) = (
        &task.summary.id,
        task.summary.error.as_ref().map(|error| error.kind),
    );
    let file = words::path(&task.task_file);
    let why = match kind.filter(|_| task.summary.status.folder() == Folder::Failed) {
        Some(FailureKind::InvalidTask) => format!("after editing {file}"),
        Some(FailureKind::SpendLimit | FailureKind::Timeout) => {
            format!("after raising the limit in {file}")
        }
        Some(kind) if kind.is_path_gate() => {
            format!("for the executor to mend it; or first allow it in {file}")
        }
        Some(FailureKind::ExecutorFailed | FailureKind::IdleTimeout) => {
            match task.attempts.last() {
                Some(attempt) => format!(
                    "to try again; its output is in {}",
                    words::path(&attempt.dir)
                ),
                None => "to try again".to_owned(),
            }
        }
        Some(FailureKind::SupervisorFailed) => "to review it again".to_owned(),
        Some(FailureKind::CheckFailsOnBase) => "to waive the check".to_owned(),
        Some(
            FailureKind::WorkspaceFailed
            | FailureKind::SetupFailed
            | FailureKind::FinalizeFailed
            | FailureKind::PublishFailed,
        ) => "once that is mended".to_owned(),
        _ => String::new(),
    };
    let mut steps: Vec<(String, String)> = task
        .next
        .iter()
        .map(|next| (next.clone(), why.clone()))
        .collect();
    match kind.filter(|_| task.summary.status.folder() == Folder::Failed) {
        Some(FailureKind::CheckFailsOnBase) => steps.push((
            format!("galley task requeue {id}"),
            "once the check is mended".into(),
        )),
        Some(
            FailureKind::HumanDecision
            | FailureKind::LoopBudgetExhausted
            | FailureKind::SupervisorFailed,
        ) => {
            steps.push((
                format!("galley task approve {id}"),
                "to commit it as it is".into(),
            ));
        }
        _ => {}
    }
    steps
}

fn details(task: &TaskView) -> String {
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
        (
            "Checks",
            task.attempts
                .iter()
                .rfind(|attempt| !attempt.checks.is_empty())
                .map(checks)
                .unwrap_or_default(),
        ),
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
    let row = |check: &galley_contract::CheckResult| {
        let notes = [
            (check.flaky, "flaky: passed when run again"),
            (!check.required, "not required"),
        ];
        let notes: Vec<&str> = notes
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, note)| note)
            .collect();
        let (name, time) = (
            one_line(&check.id, 30),
            words::duration((check.duration_ms / 1000) as i64),
        );
        vec![
            format!("  {} {name}", mark(Some(check.passed))),
            table::fit(&check.command, room),
            time,
            paint(FAINT, notes.join(", ")),
        ]
    };
    let with_log = |(line, check): (String, &galley_contract::CheckResult)| match check.passed {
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
        let time = attempt
            .ended_at
            .map(|ended| words::duration(ended.duration_since(attempt.started_at).as_secs()));
        vec![
            format!("  {}", attempt.number),
            staged.unwrap_or("nothing staged".into()),
            time.unwrap_or_default(),
            String::new(),
        ]
    };
    let line = |(start, attempt): (String, &AttemptView)| {
        let room = terminal::width()
            .unwrap_or(100)
            .saturating_sub(table::width(&start));
        let fate = match (&attempt.sent_back, &attempt.error) {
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
