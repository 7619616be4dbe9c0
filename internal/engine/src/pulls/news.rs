//! What a look at a pull request adds to its task's history, and what a command is answered with.

use galley_contract::{PrSettings, Status, TaskId, count, one_line};
use galley_forge::{Command, Forge, Inbox, PullRequest, Request};
use galley_review::redact;
use galley_task::{
    CommandReceived, ForgeEvent, MAX_CI_FIXES, Pull, PullHealth, PullRequestCommand,
};

use super::threads::{self, Source};
use crate::Result;

/// How many logs of failing checks the executor is shown.
const MAX_LOGS: usize = 5;
/// How much of each.
const MAX_LOG_BYTES: usize = 16_000;

/// The commands that are not on record yet.
pub(super) fn commands(
    forge: &dyn Forge,
    inbox: &mut Inbox,
    known: &Pull,
    source: &Source,
) -> Result<Vec<ForgeEvent>> {
    let commands = inbox.commands(forge, source.pull, |id| known.received.contains(id))?;
    Ok(commands
        .into_iter()
        .map(|command| received(command, source))
        .collect())
}

fn received(
    Command {
        id,
        author,
        request,
        thread,
    }: Command,
    source: &Source,
) -> ForgeEvent {
    let request = match request {
        Request::Revise(text) => match thread {
            Some(thread) => {
                let request = threads::request(&text, &thread, source);
                PullRequestCommand::Thread(redact(&request).to_string())
            }
            None => PullRequestCommand::Revise(redact(&text).to_string()),
        },
        Request::Threads(count) => PullRequestCommand::Threads(count),
        Request::Update => PullRequestCommand::Update,
        Request::Denied => PullRequestCommand::Denied,
    };
    ForgeEvent::CommandReceived(CommandReceived {
        id,
        author,
        request,
    })
}

/// What is new about the pull request's checks and conflicts.
pub(super) fn health(
    forge: &dyn Forge,
    known: &Pull,
    now: &PullRequest,
    settings: &PrSettings,
    status: Status,
) -> Result<Vec<ForgeEvent>> {
    let mut news = Vec::new();
    // Just after a push, a forge may still be speaking of the commit before.
    if known.published.last() != Some(&now.head) && known.published.contains(&now.head) {
        return Ok(news);
    }
    let failing = forge.failing_checks(now)?;
    let health = PullHealth {
        failing_checks: failing
            .iter()
            .map(|check| one_line(&check.name, 200))
            .collect(),
        conflicts: now.conflicts.unwrap_or(known.health.conflicts),
    };
    if health != known.health {
        news.push(ForgeEvent::HealthChanged(health));
    }
    // A task that has stopped waits for a person.
    let may_fix =
        settings.fix_ci && status == Status::PrOpened && known.ci_fixes.len() < MAX_CI_FIXES;
    if may_fix && !failing.is_empty() && !known.ci_fixes.contains(&now.head) {
        let mut logs = Vec::new();
        for check in failing.iter().take(MAX_LOGS) {
            let name = one_line(&check.name, 200);
            let log = forge.check_log(check, MAX_LOG_BYTES)?;
            logs.push(format!(
                "The pull request's check {name} failed. Its log:\n{}",
                redact(&log)
            ));
        }
        news.push(ForgeEvent::CiFailed {
            head: now.head.clone(),
            logs,
        });
    }
    Ok(news)
}

/// The reply to a command.
pub(super) fn answer(command: &CommandReceived, id: &TaskId) -> String {
    let author = &command.author;
    match &command.request {
        PullRequestCommand::Revise(text) if text.is_empty() => format!(
            "{author}: write what should change after the command, `fix` for every unresolved \
             thread, or `update` to have the base merged in."
        ),
        PullRequestCommand::Threads(0) => format!(
            "{author}: no unresolved thread from someone with write permission waits for Galley."
        ),
        PullRequestCommand::Threads(threads) => format!(
            "Galley has taken {} into the next round of task {id}, as {author} asked.",
            count(*threads, "thread")
        ),
        PullRequestCommand::Revise(_) | PullRequestCommand::Thread(_) => {
            format!("Galley has taken {author}'s request into the next round of task {id}.")
        }
        PullRequestCommand::Update => {
            format!("Galley will merge the base into this branch, as {author} asked.")
        }
        PullRequestCommand::Denied => format!(
            "Galley did not act on {author}'s comment. Only this pull request's author, or someone \
             who is known to have write permission, may give it commands."
        ),
    }
}
