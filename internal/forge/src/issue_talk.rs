//! What Galley says on an issue, and the commands that answer it.

use galley_contract::one_line;

use crate::commands::{Command, Request, answer_key, command_text, request_text};
use crate::error::Result;
use crate::forge::{Comment, Forge};
use crate::issue::IssueText;
use crate::marker::marked;
use crate::sanitize::sanitize;

const MAX_COMMENT: usize = 8_000;

/// One reading of an issue's comments. A write whose answer is lost shows in the next reading, so
/// none is made twice.
pub struct IssueTalk<'a> {
    forge: &'a dyn Forge,
    number: u64,
    comments: Vec<Comment>,
}

impl<'a> IssueTalk<'a> {
    pub fn read(forge: &'a dyn Forge, number: u64) -> Result<Self> {
        Ok(Self {
            forge,
            number,
            comments: forge.issue_comments(number)?,
        })
    }

    /// Whether Galley has posted under `key`.
    pub fn has_said(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    /// Posts `text`, made safe, unless Galley has already posted under `key`.
    pub fn say(&self, key: &str, text: &str) -> Result<()> {
        if self.has_said(key) {
            return Ok(());
        }
        let body = marked(key, &sanitize(text, MAX_COMMENT));
        self.forge.comment_on_issue(self.number, &body)
    }

    /// Replies to a command, once.
    pub fn answer(&self, command: &Command, text: &str) -> Result<()> {
        self.say(&answer_key(&command.id), text)
    }

    /// The commands that were given after what Galley posted under `key`. Having opened the issue
    /// gives nobody the right to one. A refusal that has been answered is left out.
    pub fn commands_after(&self, key: &str) -> Result<Vec<Command>> {
        let start = self.position(key).unwrap_or(self.comments.len());
        let mut commands = Vec::new();
        for comment in &self.comments[start..] {
            let Some(text) = command_text(comment) else {
                continue;
            };
            let author = &comment.author;
            let request =
                if comment.own_login || !author.id.is_empty() && self.forge.may_write(author)? {
                    Request::Revise(request_text(text))
                } else if !self.has_said(&answer_key(&comment.id)) {
                    Request::Denied
                } else {
                    continue;
                };
            commands.push(Command {
                id: comment.id.clone(),
                author: one_line(&author.name, 100),
                request,
                thread: None,
            });
        }
        Ok(commands)
    }

    fn position(&self, key: &str) -> Option<usize> {
        let mut comments = self.comments.iter();
        comments.position(|comment| comment.marker() == Some(key))
    }
}

impl IssueText {
    /// Whether someone who is not known to have write permission had a hand in it.
    pub fn is_a_strangers(&self, forge: &dyn Forge) -> Result<bool> {
        for author in &self.authors {
            if author.id.is_empty() || !forge.may_write(author)? {
                return Ok(true);
            }
        }
        Ok(self.authors.is_empty())
    }
}
