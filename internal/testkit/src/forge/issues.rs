//! The issues that a stand-in forge remembers, in no vendor's words, and what people do to them.

use super::state::State;
use super::{Comment, StandIn};

/// Issues are numbered from here, so that none shares a number with a pull request.
const FIRST_ISSUE: u64 = 101;

#[derive(Debug, Clone)]
pub struct Issue {
    pub number: u64,
    /// The issue after each change, oldest first.
    pub revisions: Vec<Revision>,
    pub comments: Vec<Comment>,
}

/// An issue as one change left it.
#[derive(Debug, Clone)]
pub struct Revision {
    /// Grows with time, as the ids of comments do.
    pub id: u64,
    pub by: String,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub open: bool,
}

impl Issue {
    pub fn author(&self) -> &str {
        &self.revisions[0].by
    }

    pub fn now(&self) -> &Revision {
        self.revisions.last().unwrap()
    }

    /// Each revision but the first, after the one that it changed.
    pub fn changes(&self) -> impl Iterator<Item = (&Revision, &Revision)> {
        self.revisions.iter().zip(&self.revisions[1..])
    }

    pub fn comments_with(&self, text: &str) -> Vec<&Comment> {
        let comments = self.comments.iter();
        comments.filter(|each| each.body.contains(text)).collect()
    }
}

impl Revision {
    /// When it was made, in RFC 3339.
    pub fn time(&self) -> String {
        time(self.id)
    }

    pub fn has_label(&self, label: &str) -> bool {
        let mut labels = self.labels.iter();
        labels.any(|each| each.eq_ignore_ascii_case(label))
    }
}

/// The time, in RFC 3339, at which an id was given out.
pub fn time(id: u64) -> String {
    let seconds = id % 10_000;
    let hours = seconds / 3_600;
    let minutes = seconds / 60 % 60;
    format!("2030-01-01T{hours:02}:{minutes:02}:{:02}Z", seconds % 60)
}

impl State {
    /// The issue that a route names.
    pub fn issue(&self, number: &str) -> Option<&Issue> {
        let mut issues = self.issues.iter();
        issues.find(|issue| issue.number.to_string() == number)
    }

    /// The open issues with this label, newest first.
    pub fn labelled_issues(&self, label: &str) -> Vec<&Issue> {
        let open = self.issues.iter().rev().filter(|issue| issue.now().open);
        open.filter(|issue| issue.now().has_label(label)).collect()
    }

    /// Returns the comment's id.
    pub fn comment_on_issue(&mut self, number: u64, author: &str, body: &str) -> u64 {
        let id = self.next_id();
        self.issue_mut(number).comments.push(Comment {
            id,
            author: author.to_owned(),
            body: body.to_owned(),
        });
        id
    }

    /// Closes the issues that the description of a merged pull request says it closes.
    pub(super) fn close_issues_of(&mut self, pull: u64) {
        let body = self.pull(pull).body.to_lowercase();
        let words = Vec::from_iter(body.split_whitespace());
        for pair in words.windows(2) {
            if matches!(pair[0], "closes" | "fixes")
                && let Some(issue) = pair[1].strip_prefix('#').and_then(|n| self.issue(n))
            {
                self.revise_issue(issue.number, super::ME, |issue| issue.open = false);
            }
        }
    }

    fn issue_mut(&mut self, number: u64) -> &mut Issue {
        &mut self.issues[(number - FIRST_ISSUE) as usize]
    }

    fn revise_issue(&mut self, number: u64, by: &str, change: impl FnOnce(&mut Revision)) {
        let id = self.next_id();
        let issue = self.issue_mut(number);
        let mut revision = Revision {
            id,
            by: by.to_owned(),
            ..issue.now().clone()
        };
        change(&mut revision);
        issue.revisions.push(revision);
    }
}

impl StandIn {
    /// Opens an issue as a person, and returns its number.
    pub fn open_issue(&self, author: &str, title: &str, body: &str) -> u64 {
        let mut state = self.state();
        let number = FIRST_ISSUE + state.issues.len() as u64;
        let first = Revision {
            id: state.next_id(),
            by: author.to_owned(),
            title: title.to_owned(),
            body: body.to_owned(),
            labels: Vec::new(),
            open: true,
        };
        state.issues.push(Issue {
            number,
            revisions: vec![first],
            comments: Vec::new(),
        });
        number
    }

    pub fn issue(&self, number: u64) -> Issue {
        self.state().issue_mut(number).clone()
    }

    pub fn label_issue(&self, number: u64, by: &str, label: &str) {
        self.state()
            .revise_issue(number, by, |issue| issue.labels.push(label.to_owned()));
    }

    pub fn unlabel_issue(&self, number: u64, by: &str, label: &str) {
        self.state().revise_issue(number, by, |issue| {
            issue.labels.retain(|each| each != label);
        });
    }

    pub fn edit_issue(&self, number: u64, by: &str, title: &str, body: &str) {
        self.state().revise_issue(number, by, |issue| {
            issue.title = title.to_owned();
            issue.body = body.to_owned();
        });
    }

    pub fn close_issue(&self, number: u64, by: &str) {
        self.state()
            .revise_issue(number, by, |issue| issue.open = false);
    }

    pub fn comment_on_issue(&self, number: u64, author: &str, body: &str) {
        self.state().comment_on_issue(number, author, body);
    }
}
