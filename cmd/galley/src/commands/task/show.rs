use galley_contract::{FailureKind, Folder, Status, count, some_of};
use galley_engine::{Action, TaskView};

use super::Named;
use super::details::details;
use crate::context::{Context, Result};
use crate::terminal::style::{CAUTION, COMMAND, FAINT, STRONG, paint, status_label};
use crate::terminal::table::{self, paragraph};
use crate::terminal::{self, words};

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
    let error = match summary.status {
        Status::Archived => None,
        _ => summary.error.as_ref(),
    };
    let kind = summary
        .unlabelled_kind()
        .map(|kind| format!(" ({kind})"))
        .unwrap_or_default();
    let mut text = table::hang(
        "",
        &format!(
            "{}  {}{kind}",
            paint(STRONG, &summary.id),
            status_label(summary)
        ),
    );
    text += &paragraph(
        &error.map_or_else(|| status_text(task), |error| error.message.clone()),
        2,
    );
    if summary.accepted
        && let Some(report) = &task.report
    {
        text += &format!("\n{}", paragraph(report, 2));
    }
    if let Some(why) = summary.why_not_landed() {
        text += &caution(&why);
    }
    if summary.pruned {
        text += &paragraph("`galley gc` has removed its branch, refs and evidence.", 2);
    }
    if task.actions.contains(&Action::Submit)
        && let Some(worktree) = &summary.worktree
    {
        text += &format!("  Its worktree is {}\n", words::path(worktree));
    }
    if let Some(edits) = task.approval.as_ref().and_then(|it| it.left_out.as_ref()) {
        text += &caution(&edits.to_string());
    }
    for told in task.instructions.iter().filter(|told| told.waiting) {
        let words = galley_contract::one_line(&told.text, 300);
        text += &paragraph(&format!("The executor's next run is told: {words}"), 2);
    }
    if let Some(pr) = &summary.pr {
        text += &paragraph(&format!("Pull request, {}: {}", pr.status, pr.url), 2);
        if !pr.failing_checks.is_empty() {
            let failing = some_of(&pr.failing_checks, 8);
            text += &caution(&format!("Its CI is failing: {failing}"));
        }
        if pr.conflicts {
            text += &caution("It conflicts with its base.");
        }
    }
    text.extend(
        task.attempts
            .iter()
            .flat_map(|attempt| &attempt.notices)
            .chain(&task.notices)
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
    let leads = std::iter::once("Next").chain(std::iter::repeat("or"));
    steps.iter().zip(leads).map(choice).collect()
}

fn caution(text: &str) -> String {
    paint(CAUTION, paragraph(text, 2).trim_end()) + "\n"
}

fn status_text(task: &TaskView) -> String {
    let summary = &task.summary;
    match (summary.status, &summary.commit, &summary.branch) {
        (Status::Queued, ..) => match (&summary.waiting, task.attempts.is_empty()) {
            (None, true) => "It is about to start.".to_owned(),
            (None, false) => "It is about to go on.".to_owned(),
            (Some(why), true) => format!("It has not started: {}.", why.trim_end_matches('.')),
            (Some(why), false) => format!("It is waiting to go on: {}.", why.trim_end_matches('.')),
        },
        (Status::Running, ..) => {
            let doing = task.doing.clone().unwrap_or_default();
            match &summary.waiting {
                Some(why) => format!("{doing}\nIt waits: {why}."),
                None => doing,
            }
        }
        (Status::Draft, ..) => format!("A draft, in {}", words::path(&task.task_file)),
        (Status::Archived, ..) if summary.pruned => "Put away.".to_owned(),
        (Status::Archived, ..) => match &task.worktree_kept_because {
            Some(why) => format!("Put away. Its worktree stays, as {why}."),
            None => {
                "Put away. Its evidence stays, and so does any work, under refs/galley/.".to_owned()
            }
        },
        (Status::Merged, ..) if summary.landed().is_some() => super::land::record(task),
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
            let is_replayed = summary
                .landing
                .as_ref()
                .is_some_and(|it| Some(&it.reviewed_tree) != task.tree.as_ref());
            let base = if is_replayed { ", on a newer base" } else { "" };
            format!(
                "Commit {} on {branch} changes {}, exactly as {how}{base}.",
                commit.short(),
                count(paths, "path")
            )
        }
        _ if task.report.is_some() => {
            "The task was read-only, so there is no commit. Its report:".to_owned()
        }
        _ if summary.accepted => {
            let words = task.attempts.last().and_then(|it| it.summary.as_deref());
            let words = words.map(|words| {
                format!(
                    " The executor says: {}",
                    galley_contract::head_and_tail(words, 1500)
                )
            });
            format!(
                "There was nothing to change, so there is no commit.{}",
                words.unwrap_or_default()
            )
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
    // Nor has a task that found nothing to do.
    if task.summary.accepted && task.summary.commit.is_none() && task.report.is_none() {
        return Vec::new();
    }
    let id = &task.summary.id;
    let kind = match &task.summary.error {
        Some(error) if task.summary.status.folder() == Folder::Failed => Some(error.kind),
        _ => None,
    };
    let file = words::path(&task.task_file);
    let why = match kind {
        Some(FailureKind::InvalidTask) => format!("after editing {file}"),
        Some(FailureKind::SpendLimit | FailureKind::Timeout) => {
            format!("after raising the limit in {file}")
        }
        Some(kind) if kind.is_path_rule() => {
            format!("for the executor to fix it; or first allow it in {file}")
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
        Some(FailureKind::Taken) => "to have your edits checked and reviewed".to_owned(),
        Some(FailureKind::SupervisorFailed) => "to review it again".to_owned(),
        Some(FailureKind::LoopBudgetExhausted) => "for more attempts at what is open".to_owned(),
        Some(FailureKind::Cancelled) => "to go on from its saved work".to_owned(),
        Some(FailureKind::MergeConflict) if task.attempts.is_empty() => {
            format!("after naming a merged base in {file}")
        }
        Some(FailureKind::MergeConflict) => "for the executor to resolve it".to_owned(),
        Some(FailureKind::CheckFailsOnBase) if task.attempts.is_empty() => {
            "to go on although the check fails".to_owned()
        }
        Some(FailureKind::CheckFailsOnBase) => "to waive the check".to_owned(),
        Some(
            FailureKind::WorkspaceFailed
            | FailureKind::SetupFailed
            | FailureKind::FinalizeFailed
            | FailureKind::PublishFailed,
        ) => "once that is fixed".to_owned(),
        _ => String::new(),
    };
    let mut steps: Vec<(String, String)> = task
        .next
        .iter()
        .map(|next| (next.clone(), why.clone()))
        .collect();
    if let Some(FailureKind::LoopBudgetExhausted | FailureKind::HumanDecision) = kind {
        let revise = format!("galley task requeue {id} --revision-request");
        if steps
            .iter()
            .all(|(command, _)| !command.starts_with(&revise))
        {
            steps.push((
                format!("{revise} \"what to do differently\""),
                String::new(),
            ));
        }
    }
    match kind {
        Some(FailureKind::Taken) => steps.push((
            format!("galley task requeue {id}"),
            "to hand it back to the executor".into(),
        )),
        Some(_) if task.actions.contains(&Action::Submit) => steps.push((
            format!("galley task submit {id}"),
            "once you have fixed it".into(),
        )),
        Some(FailureKind::Cancelled | FailureKind::HardStop | FailureKind::NoProgress) => {
            steps.push((format!("galley task archive {id}"), "to put it away".into()));
        }
        Some(FailureKind::Question) => steps.push((
            format!("galley task requeue {id}"),
            "to leave the choice to the executor".into(),
        )),
        // A task keeps its base, so it does not see a later commit by itself.
        Some(
            FailureKind::CheckFailsOnBase
            | FailureKind::WorkspaceFailed
            | FailureKind::SetupFailed
            | FailureKind::ExecutorFailed,
        ) => steps.push((
            format!("galley task requeue {id} --update"),
            "if you fix it with a new commit".into(),
        )),
        Some(
            FailureKind::HumanDecision
            | FailureKind::LoopBudgetExhausted
            | FailureKind::SupervisorFailed,
        ) if task.actions.contains(&Action::Approve) => {
            steps.push((
                format!("galley task approve {id}"),
                "to commit it as it is".into(),
            ));
        }
        None if task.summary.is_ready_to_land() && task.summary.landing.is_none() => {
            steps.push((
                task.summary.land_command(),
                "to put it on your branch".into(),
            ));
        }
        _ => {}
    }
    steps
}
