//! The part of a forge that keeps issues, which Azure DevOps calls work items.

use crate::error::Result;
use crate::forge::{Comment, User};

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
    /// What the issue said then. `None` if it was edited since, and the forge does not give the
    /// earlier text.
    pub text: Option<IssueText>,
}
