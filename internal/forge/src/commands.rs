//! `/galley` comments: finding them, judging who may give them, and answering each once.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use galley_contract::{head_and_tail, one_line, printable};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::forge::{Comment, Forge, Place, PullRequest, Thread, ThreadStatus, User};
use crate::marker::{has_marker, post};
use crate::sanitize::sanitize;

/// Editing a comment need not change the pull request's stamp, so comments are read this often
/// whatever it says.
const REREAD_AFTER: Duration = Duration::from_secs(300);
const MAX_REQUEST: usize = 16_000;
/// How the key of a reply to a command starts.
const ANSWER: &str = "answer ";

/// A `/galley` comment, or the last comment of a thread that one took.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Command {
    /// The comment's id. Record it before acting, so that the command is handled once.
    pub id: String,
    pub author: String,
    pub request: Request,
    /// For a request that was made in a review thread.
    pub thread: Option<ThreadContext>,
}

/// What a request in a review thread is about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ThreadContext {
    pub place: Option<Place>,
    /// The comments before it, each after its author's name. Strangers' are left out.
    pub earlier: Vec<String>,
}

/// What a `/galley` comment asks for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// What follows `/galley`; empty when nothing does.
    Revise(String),
    /// It asks only for threads, and there are this many. Each is a command of its own.
    Threads(usize),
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
        let mut reading = Reading {
            threads: &self.threads,
            trust: Trust::new(forge, pull),
            handled: &handled,
            taken: HashSet::new(),
            commands: Vec::new(),
        };
        for thread in &self.threads {
            for (index, comment) in thread.comments.iter().enumerate() {
                if let Some(text) = command_text(comment)
                    && !handled(&comment.id)
                    && !reading.is_answered(comment)
                {
                    reading.hear(thread, index, text)?;
                }
            }
        }
        Ok(reading.commands)
    }
}

/// One pass over a pull request's comments.
struct Reading<'a> {
    threads: &'a [Thread],
    trust: Trust<'a>,
    handled: &'a dyn Fn(&str) -> bool,
    /// The ids of `commands`.
    taken: HashSet<&'a str>,
    commands: Vec<Command>,
}

impl<'a> Reading<'a> {
    /// Adds the command in one comment. The threads that it takes come before it, so that a crash
    /// while they are recorded leaves it to be heard again.
    fn hear(&mut self, thread: &'a Thread, index: usize, text: &str) -> Result<()> {
        let comment = &thread.comments[index];
        if !self.trust.allows(&comment.author)? {
            self.add(comment, Request::Denied, None);
            return Ok(());
        }
        if text.eq_ignore_ascii_case("update") {
            self.add(comment, Request::Update, None);
            return Ok(());
        }
        let is_fix = text
            .trim_end_matches(['.', '!'])
            .eq_ignore_ascii_case("fix");
        let mut count = 0;
        for other in self.threads {
            let first = other.comments.first();
            let review = first.and_then(|first| first.review.as_ref());
            if is_fix || review == Some(&comment.id) {
                count += usize::from(self.take(other)?);
            }
        }
        let context = self.context(thread, index)?;
        // A reply to what people said without a command is about that, even off the diff.
        let first = &thread.comments[0];
        let is_reply = !context.earlier.is_empty() && is_remark(first);
        let has_subject = !context.earlier.is_empty() || !(is_fix || text.is_empty());
        if (thread.inline || is_reply) && has_subject {
            self.add(comment, Request::Revise(request_text(text)), Some(context));
        } else if is_fix || text.is_empty() && count > 0 {
            self.add(comment, Request::Threads(count), None);
        } else {
            self.add(comment, Request::Revise(request_text(text)), None);
        }
        Ok(())
    }

    /// Takes a thread that is unresolved, and in which someone who may give commands has spoken
    /// since Galley last did. Says whether it is such a thread.
    fn take(&mut self, thread: &'a Thread) -> Result<bool> {
        let Some(first) = thread.comments.first() else {
            return Ok(false);
        };
        let is_discussion = thread.can_toggle && is_remark(first);
        if thread.resolved || !(thread.inline || is_discussion) {
            return Ok(false);
        }
        if !self.trust.allows(&first.author)? {
            return Ok(false);
        }
        for (index, comment) in thread.comments.iter().enumerate().rev() {
            if is_galleys_reply(comment) || !self.trust.allows(&comment.author)? {
                continue;
            }
            if self.is_answered(comment) {
                return Ok(false);
            }
            // A command is heard in its own right.
            if command_text(comment).is_none()
                && !(self.handled)(&comment.id)
                && !self.taken.contains(comment.id.as_str())
            {
                let request = Request::Revise(request_text(comment.text()));
                let context = self.context(thread, index)?;
                self.add(comment, request, Some(context));
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn context(&mut self, thread: &Thread, index: usize) -> Result<ThreadContext> {
        let mut earlier = Vec::new();
        for comment in &thread.comments[..index] {
            if !is_galleys_reply(comment) && self.trust.allows(&comment.author)? {
                let author = one_line(&comment.author.name, 100);
                earlier.push(format!("{author}: {}", request_text(comment.text())));
            }
        }
        Ok(ThreadContext {
            place: thread.place.clone(),
            earlier,
        })
    }

    fn add(&mut self, comment: &'a Comment, request: Request, thread: Option<ThreadContext>) {
        self.taken.insert(&comment.id);
        self.commands.push(Command {
            id: comment.id.clone(),
            author: one_line(&comment.author.name, 100),
            request,
            thread,
        });
    }

    fn is_answered(&self, comment: &Comment) -> bool {
        has_marker(self.threads, &answer_key(&comment.id))
    }
}

/// Whether a person wrote this, and not as a command.
fn is_remark(comment: &Comment) -> bool {
    comment.marker().is_none() && command_text(comment).is_none()
}

fn is_galleys_reply(comment: &Comment) -> bool {
    comment.marker().is_some_and(|key| key.starts_with(ANSWER))
}

/// A person's words, as the executor may be given them.
pub(crate) fn request_text(text: &str) -> String {
    head_and_tail(printable(text).trim(), MAX_REQUEST)
}

/// Answers the comment with this id, unless that is done already or the comment is gone.
pub fn acknowledge(forge: &dyn Forge, number: u64, comment_id: &str, text: &str) -> Result<()> {
    answer(forge, number, comment_id, text, false)
}

/// Like [`acknowledge`], and resolves the thread where the forge allows. A thread in which someone
/// has written since stays open.
pub fn acknowledge_and_resolve(
    forge: &dyn Forge,
    number: u64,
    comment_id: &str,
    text: &str,
) -> Result<()> {
    answer(forge, number, comment_id, text, true)
}

fn answer(forge: &dyn Forge, number: u64, id: &str, text: &str, resolve: bool) -> Result<()> {
    let threads = forge.threads(number)?;
    let key = answer_key(id);
    let is_it = |comment: &Comment| comment.id == id;
    let Some(thread) = threads
        .iter()
        .find(|thread| thread.comments.iter().any(is_it))
    else {
        return Ok(());
    };
    if has_marker(&threads, &key) {
        return Ok(());
    }
    // The reply comes last: once it is there, a thread that a person opens again stays open.
    let last = thread.comments.iter().rfind(|each| !is_galleys_reply(each));
    if resolve && !thread.resolved && last.is_some_and(is_it) {
        forge.set_status(number, thread, ThreadStatus::Fixed)?;
    }
    let text = sanitize(text, forge.limits().comment.saturating_sub(200));
    post(forge, number, &key, &text, |body| {
        forge.reply(number, thread, body)
    })
}

pub(crate) fn answer_key(comment_id: &str) -> String {
    format!("{ANSWER}{comment_id}")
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
    known: HashMap<String, bool>,
}

impl<'a> Trust<'a> {
    pub fn new(forge: &'a dyn Forge, pull: &PullRequest) -> Self {
        Self {
            forge,
            known: [(pull.author.id.clone(), true), (String::new(), false)].into(),
        }
    }

    pub fn allows(&mut self, user: &User) -> Result<bool> {
        if let Some(&allowed) = self.known.get(&user.id) {
            return Ok(allowed);
        }
        let allowed = self.forge.may_write(user)?;
        self.known.insert(user.id.clone(), allowed);
        Ok(allowed)
    }
}
