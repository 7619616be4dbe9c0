//! `/galley` comments: finding them, judging who may give them, and answering each once.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use galley_contract::{head_and_tail, one_line, printable};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::forge::{Comment, Forge, PullRequest, Thread, User};
use crate::marker::{has_marker, post};
use crate::sanitize::sanitize;

/// Editing a comment need not change the pull request's stamp, so comments are read this often
/// whatever it says.
const REREAD_AFTER: Duration = Duration::from_secs(300);
const MAX_REQUEST: usize = 16_000;

/// A `/galley` comment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// The comment's id. Record it before acting, so that the command is handled once.
    pub id: String,
    pub author: String,
    pub request: Request,
}

/// What a `/galley` comment asks for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// What follows `/galley`; empty when nothing does.
    Revise(String),
    /// `/galley update`: merge the base in.
    Update,
    /// The commenter is not the pull request's author, nor known to have write permission. The text
    /// is withheld.
    Denied,
}

/// Polls one pull request's comments, and reads them only when they may have changed.
#[derive(Debug, Default)]
pub struct Inbox {
    threads: Vec<Thread>,
    /// The pull request's stamp at the last reading, and when that was.
    read: Option<(String, Instant)>,
    /// A stamp counts whole seconds, so a reading is trusted only when a second one had the same
    /// stamp.
    settled: bool,
}

impl Inbox {
    /// The commands that are neither `handled` (by id) nor acknowledged on the forge. An error is
    /// never a "no": the same commands come back on a later call.
    pub fn commands(
        &mut self,
        forge: &dyn Forge,
        pull: &PullRequest,
        handled: impl Fn(&str) -> bool,
    ) -> Result<Vec<Command>> {
        let same = self
            .read
            .as_ref()
            .filter(|(stamp, _)| Some(stamp) == pull.activity.as_ref());
        if !(self.settled && same.is_some_and(|(_, at)| at.elapsed() < REREAD_AFTER)) {
            self.threads = forge.threads(pull.number)?;
            self.settled = same.is_some();
            self.read = pull.activity.clone().map(|stamp| (stamp, Instant::now()));
        }
        let mut trust = Trust::new(forge, pull);
        let mut commands = Vec::new();
        for comment in self.threads.iter().flat_map(|thread| &thread.comments) {
            let Some(text) = command_text(comment) else {
                continue;
            };
            if handled(&comment.id) || has_marker(&self.threads, &answer_key(&comment.id)) {
                continue;
            }
            let request = if !trust.allows(&comment.author)? {
                Request::Denied
            } else if text.eq_ignore_ascii_case("update") {
                Request::Update
            } else {
                Request::Revise(head_and_tail(&printable(text), MAX_REQUEST))
            };
            commands.push(Command {
                id: comment.id.clone(),
                author: one_line(&comment.author.name, 100),
                request,
            });
        }
        Ok(commands)
    }
}

/// Answers the comment with this id, unless that is done already or the comment is gone.
pub fn acknowledge(forge: &dyn Forge, number: u64, comment_id: &str, text: &str) -> Result<()> {
    let threads = forge.threads(number)?;
    let key = answer_key(comment_id);
    let thread = threads.iter().find(|thread| {
        thread
            .comments
            .iter()
            .any(|comment| comment.id == comment_id)
    });
    match thread {
        Some(thread) if !has_marker(&threads, &key) => {
            let text = sanitize(text, forge.limits().comment.saturating_sub(200));
            post(forge, number, &key, &text, |body| {
                forge.reply(number, thread, body)
            })
        }
        _ => Ok(()),
    }
}

fn answer_key(comment_id: &str) -> String {
    format!("answer {comment_id}")
}

/// What follows `/galley` in a comment, if the comment starts with that word.
pub(crate) fn command_text(comment: &Comment) -> Option<&str> {
    let (word, rest) = comment
        .body
        .trim_start()
        .split_at_checked("/galley".len())?;
    let whole_word = rest
        .chars()
        .next()
        .is_none_or(|next| next.is_whitespace() || matches!(next, ':' | ','));
    if !word.eq_ignore_ascii_case("/galley") || !whole_word {
        return None;
    }
    Some(rest.trim_start_matches([':', ',']).trim())
}

/// Who may steer Galley on a pull request. Answers are kept for one poll only, since a permission
/// can be withdrawn.
pub(crate) struct Trust<'a> {
    forge: &'a dyn Forge,
    pull: &'a PullRequest,
    known: HashMap<String, bool>,
}

impl<'a> Trust<'a> {
    pub fn new(forge: &'a dyn Forge, pull: &'a PullRequest) -> Self {
        Self {
            forge,
            pull,
            known: [(pull.author.id.clone(), true), (String::new(), false)].into(),
        }
    }

    pub fn allows(&mut self, user: &User) -> Result<bool> {
        if let Some(&allowed) = self.known.get(&user.id) {
            return Ok(allowed);
        }
        let allowed = self.forge.may_write(self.pull, user)?;
        self.known.insert(user.id.clone(), allowed);
        Ok(allowed)
    }
}
