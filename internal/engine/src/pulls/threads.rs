//! Requests in review threads: what the executor is told, and the reply once the work is published.

use galley_contract::{
    CommitId, CriterionStatus, OrLog, decode_text, head_and_tail, one_line, printable,
};
use galley_forge::{
    Forge, Place, PullRequest, ThreadContext, acknowledge, acknowledge_and_resolve,
};
use galley_task::{Attempt, CommandReceived, PullRequestCommand, Task};
use galley_vcs::Repo;

use crate::{Result, view};

/// How many lines of a hunk are shown. It ends at the commented line.
const HUNK_LINES: usize = 8;
const MAX_LINE_CHARS: usize = 300;
const MAX_EARLIER_BYTES: usize = 8_000;
const MAX_REPLY_BYTES: usize = 2_000;

/// Where the lines that a thread is on can be read, if the forge does not give them.
pub(super) struct Source<'a> {
    pub repo: &'a dyn Fn() -> Result<Repo>,
    pub pull: &'a PullRequest,
    pub base: Option<&'a CommitId>,
}

/// The revision request for `text`, which was said in `thread`. It starts with the person's words,
/// since its first line can become a commit's subject.
pub(super) fn request(text: &str, thread: &ThreadContext, source: &Source) -> String {
    let mut parts = vec![match text {
        "" => "Do what this review thread asks".to_owned(),
        text => text.to_owned(),
    }];
    if let Some(place) = &thread.place {
        parts.push(describe(place, source));
    }
    if !thread.earlier.is_empty() {
        let earlier = head_and_tail(&thread.earlier.join("\n"), MAX_EARLIER_BYTES);
        parts.push(format!("Earlier in the thread:\n{earlier}"));
    }
    parts.join("\n\n")
}

fn describe(place: &Place, source: &Source) -> String {
    let path = one_line(&place.path, 1_000);
    let Some(line) = place.line else {
        return format!("This was said of the file {path}.");
    };
    let side = if place.old_side {
        " before the change"
    } else {
        ""
    };
    let mut hunk = place.hunk.clone();
    if hunk.is_empty() {
        let read = source.lines(place, line).or_log("read a commented line");
        hunk = read.flatten().unwrap_or_default();
    }
    let mut text = format!("This was said of {path}, line {line}{side}");
    text += if hunk.is_empty() {
        "."
    } else {
        ", which is the last of these:"
    };
    let lines = Vec::from_iter(hunk.lines());
    for line in &lines[lines.len().saturating_sub(HUNK_LINES)..] {
        text += "\n    ";
        text.extend(printable(line).chars().take(MAX_LINE_CHARS));
    }
    text
}

impl Source<'_> {
    /// The file up to `line`. `None` if it has no such line.
    fn lines(&self, place: &Place, line: u32) -> Result<Option<String>> {
        let repo = (self.repo)()?;
        let commit = if place.old_side {
            self.base
        } else {
            place.commit.as_ref().or(Some(&self.pull.head))
        };
        let (Some(commit), Ok(path)) = (commit, place.path.parse()) else {
            return Ok(None);
        };
        if repo.resolve(commit.as_str())?.is_none() {
            repo.fetch(&self.pull.fetch_ref)?;
        }
        let objects = repo.objects()?;
        let content = objects.file(&objects.tree_of(commit)?, &path)?;
        let text = decode_text(&content.unwrap_or_default()).text;
        let lines = Vec::from_iter(text.lines().take(line as usize));
        Ok((lines.len() == line as usize).then(|| lines.join("\n")))
    }
}

/// Replies in the thread of `command`, if `commit` was made for it, and says whether it was. The
/// thread is resolved unless the supervisor found the request unmet.
pub(super) fn reply(
    forge: &dyn Forge,
    number: u64,
    task: &Task,
    commit: &CommitId,
    command: &CommandReceived,
) -> Result<bool> {
    let PullRequestCommand::Thread(request) = &command.request else {
        return Ok(false);
    };
    let criteria = view::criteria(task);
    let Some(ruling) = criteria.iter().rfind(|each| each.text == *request) else {
        return Ok(false);
    };
    if task.forge.pending.revisions.contains(request) {
        return Ok(false);
    }
    let account = match ruling.evidence.trim() {
        "" => last_summary(task),
        evidence => evidence,
    };
    let account = head_and_tail(account, MAX_REPLY_BYTES);
    let commit = commit.short();
    match ruling.status {
        Some(CriterionStatus::NotSatisfied) => {
            let text =
                format!("This is not done in {commit}, which a person approved.\n\n{account}");
            acknowledge(forge, number, &command.id, &text)?;
        }
        _ => {
            let text = format!("Done in {commit}.\n\n{account}");
            acknowledge_and_resolve(forge, number, &command.id, &text)?;
        }
    }
    Ok(true)
}

/// Replies in each thread that `commit`, just published, was made for. The next poll makes up for
/// a reply that fails, and records them all.
pub(crate) fn reply_to_all(forge: &dyn Forge, task: &Task, commit: &CommitId) {
    let (Some(pull), Some(settings)) = (task.forge.open_pull(), task.settings()) else {
        return;
    };
    if settings.pr.reply {
        let mut commands = pull.unanswered.iter();
        commands
            .try_for_each(|command| reply(forge, pull.number, task, commit, command).map(drop))
            .or_log("reply in a review thread");
    }
}

fn last_summary(task: &Task) -> &str {
    let answers = task.attempts.iter().rev().filter_map(Attempt::answer);
    let mut summaries = answers.map(|answer| answer.summary.trim());
    summaries
        .find(|summary| !summary.is_empty())
        .unwrap_or_default()
}
