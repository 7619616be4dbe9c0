//! The part of a forge that keeps issues, which Azure DevOps calls work items.

use jiff::Timestamp;
use serde_json::Value;

use crate::error::Result;
use crate::forge::{Comment, Forge, User};
use crate::http::required;

/// The issues of one repository. Like those of [`crate::Forge`], its writes send text as it is.
pub trait Issues {
    /// The numbers of the open issues that carry this label, whatever its case. No pull request is
    /// among them.
    fn labelled_issues(&self, label: &str) -> Result<Vec<u64>>;
    /// An issue as it is now. The number of a pull request is refused as not found.
    fn issue(&self, number: u64) -> Result<Issue>;
    /// The last time that this label was put on an issue. `None` if the forge does not say.
    fn labelling(&self, number: u64, label: &str) -> Result<Option<Labelling>>;
    /// The comments that people wrote on an issue, oldest first.
    fn issue_comments(&self, number: u64) -> Result<Vec<Comment>>;
    fn comment_on_issue(&self, number: u64, body: &str) -> Result<()>;
    /// The line of a pull request's description that has its merge close this issue.
    fn closing_reference(&self, number: u64) -> String {
        format!("Closes #{number}")
    }
}

/// An issue, as the forge last described it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Issue {
    pub number: u64,
    pub url: String,
    pub open: bool,
    pub text: IssueText,
}

/// What an issue said at one time.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct IssueText {
    pub title: String,
    pub body: String,
    /// Who wrote it: the issue's author, and each editor who need not have write permission.
    pub authors: Vec<User>,
}

/// One time that a label was put on an issue.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Labelling {
    /// Differs each time, and holds no white space.
    pub id: String,
    pub by: User,
    /// What the issue said then. `None` if it may have been edited since, and the forge does not give the
    /// earlier text.
    pub text: Option<IssueText>,
}

/// When things happened to an issue, on a forge that keeps no earlier texts and stamps an issue at
/// each change.
pub(crate) struct Stamps {
    pub labelled: Timestamp,
    pub updated: Timestamp,
    /// The last thing that is known not to be an edit, such as a comment.
    pub explained: Option<Timestamp>,
}

impl Stamps {
    /// `text`, if it is taken to be what was labelled. A comment can hide an edit before it, so a
    /// stranger's issue must not have changed at all.
    pub fn vouch_for(&self, text: IssueText, forge: &dyn Forge) -> Result<Option<IssueText>> {
        let is_unedited = self.updated <= self.labelled
            || Some(self.updated) <= self.explained && !text.is_a_strangers(forge)?;
        Ok(is_unedited.then_some(text))
    }
}

pub(crate) fn time(value: &Value) -> Result<Timestamp> {
    required(value.as_str().and_then(|text| text.parse().ok()), "time")
}

/// Whether `name` is this label, whatever its case.
pub(crate) fn is_label(name: &Value, label: &str) -> bool {
    name.as_str()
        .is_some_and(|name| name.to_lowercase() == label.to_lowercase())
}
