//! What a look at a pull request adds to its task's history, and what a command is answered with.

use galley_contract::{PrSettings, Status, TaskId, one_line};
use galley_forge::{Command, Forge, Inbox, PullRequest, Request};
use galley_review::redact;

use crate::Result;
use crate::history::{Health, MAX_CI_FIXES, Pull, PullEvent};

/// The executor is shown this many logs, and this much of each.
const MAX_LOGS: usize = 5;
const MAX_LOG: usize = 16_000;

pub(super) fn commands(
    forge: &dyn Forge,
    inbox: &mut Inbox,
    known: &Pull,
    now: &PullRequest,
) -> Result<Vec<PullEvent>> {
    let heard = |command: Command| {
        let request = match command.request {
            Request::Revise(text) => Request::Revise(redact(&text).to_string()),
            other => other,
        };
        PullEvent::Heard(Command { request, ..command })
    };
    Ok(inbox
        .commands(forge, now, |id| known.heard.contains(id))?
        .into_iter()
        .map(heard)
        .collect())
}

pub(super) fn health(
    forge: &dyn Forge,
    known: &Pull,
    now: &PullRequest,
    settings: &PrSettings,
    status: Status,
) -> Result<Vec<PullEvent>> {
    // Just after a push, a forge may still be speaking of the commit before.
    if known.published.last() != Some(&now.head) && known.published.contains(&now.head) {
        return Ok(Vec::new());
    }
    let failing = forge.failing_checks(now)?;
    let health = Health {
        failing_checks: failing
            .iter()
            .map(|check| one_line(&check.name, 200))
            .collect(),
        conflicts: now.conflicts.unwrap_or(known.health.conflicts),
    };
    let mut news = Vec::from_iter((health != known.health).then_some(PullEvent::Seen(health)));
    // A task that has stopped waits for a person.
    let may_fix =
        settings.fix_ci && status == Status::PrOpened && known.ci_fixes.len() < MAX_CI_FIXES;
    if may_fix && !failing.is_empty() && !known.ci_fixes.contains(&now.head) {
        let mut logs = Vec::new();
        for check in failing.iter().take(MAX_LOGS) {
            let (name, log) = (one_line(&check.name, 200), forge.check_log(check, MAX_LOG)?);
            logs.push(format!(
                "The pull request's check {name} failed. Its log:\n{}",
                redact(&log)
            ));
        }
        news.push(PullEvent::CiFailed {
            head: now.head.clone(),
            logs,
        });
    }
    Ok(news)
}

pub(super) fn answer(command: &Command, id: &TaskId) -> String {
    let author = &command.author;
    match &command.request {
        Request::Revise(text) if text.is_empty() => {
            format!(
                "{author}: write what should change after the command, or `update` to have the base merged in."
            )
        }
        Request::Revise(_) => {
            format!("Galley has taken {author}'s request into the next round of task {id}.")
        }
        Request::Update => {
            format!("Galley will merge the base into this branch, as {author} asked.")
        }
        Request::Denied => format!(
            "Galley did not act on {author}'s comment. Only this pull request's author, or someone who is known to \
             have write permission, may give it commands."
        ),
    }
}
