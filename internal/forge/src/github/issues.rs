//! GitHub's issues.

use galley_contract::one_line;
use serde_json::{Value, json};

use super::GitHub;
use super::answers::{account, comments};
use crate::error::Result;
use crate::forge::{Comment, Forge};
use crate::http::{encode, required, text};
use crate::issue::{Issue, IssueText, Issues, Labelling, is_label};

impl GitHub {
    fn issue_variables(&self, number: u64) -> Value {
        json!({"owner": self.remote.owner, "name": self.remote.repo, "number": number})
    }

    fn issue_nodes(&self, operation: &str, number: u64) -> Result<Vec<Value>> {
        let variables = self.issue_variables(number);
        self.nodes(operation, variables, "/data/repository/issue/page")
    }

    fn issue_node(&self, number: u64) -> Result<Value> {
        let answer = self.gh.graphql("Issue", &self.issue_variables(number))?;
        let issue = &answer["data"]["repository"]["issue"];
        required(issue.is_object().then(|| issue.clone()), "issue")
    }
}

impl Issues for GitHub {
    fn labelled_issues(&self, label: &str) -> Result<Vec<u64>> {
        let path = format!("{}/issues?state=open&labels={}&", self.repo, encode(label));
        let listed = self.gh.list(&path, "")?;
        let issues = listed.iter().filter(|item| item["pull_request"].is_null());
        issues
            .map(|issue| required(issue["number"].as_u64(), "number"))
            .collect()
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        let issue = self.issue_node(number)?;
        Ok(Issue {
            number,
            url: one_line(&text(&issue["url"]), 2_000),
            open: issue["state"] == "OPEN",
            text: present_text(&issue),
        })
    }

    fn labelling(&self, number: u64, label: &str) -> Result<Option<Labelling>> {
        // The text is read before its history, so that the history knows of every edit in it.
        let issue = self.issue_node(number)?;
        let events = self.issue_nodes("IssueEvents", number)?;
        let is_labelling = |event: &Value| is_label(&event["label"]["name"], label);
        let Some(index) = events.iter().rposition(is_labelling) else {
            return Ok(None);
        };
        let event = &events[index];
        let mut then = present_text(&issue);
        let mut later = events[index..].iter();
        if let Some(title) = later.find_map(|event| event["previousTitle"].as_str()) {
            then.title = title.to_owned();
        }
        // Times are in UTC and in one form, so they compare as text.
        let labelled_at = text(&event["createdAt"]);
        let body = if text(&issue["lastEditedAt"]) < labelled_at {
            Some(then.body.clone())
        } else {
            body_before(
                &self.issue_nodes("IssueEdits", number)?,
                &labelled_at,
                &issue,
            )
        };
        Ok(Some(Labelling {
            id: text(&event["id"]),
            by: account(&event["actor"]),
            text: body.map(|body| IssueText { body, ..then }),
        }))
    }

    fn issue_comments(&self, number: u64) -> Result<Vec<Comment>> {
        let nodes = self.issue_nodes("IssueComments", number)?;
        Ok(comments("comment", &nodes))
    }

    fn comment_on_issue(&self, number: u64, body: &str) -> Result<()> {
        self.comment(number, body)
    }
}

/// Only its author and people with write permission can edit an issue.
fn present_text(issue: &Value) -> IssueText {
    IssueText {
        title: text(&issue["title"]),
        body: text(&issue["body"]),
        authors: vec![account(&issue["author"])],
    }
}

/// The last version of an issue's body from before `time`, or else the one that it was opened with.
/// `None` if that version was deleted.
fn body_before(edits: &[Value], time: &str, issue: &Value) -> Option<String> {
    let edited_at = |edit: &&Value| text(&edit["editedAt"]);
    let earlier = edits.iter().filter(|edit| *edited_at(edit) < *time);
    // Edits are listed newest first, which tells two of the same second apart.
    let last = earlier.rev().max_by_key(edited_at);
    let first = edits
        .last()
        .filter(|edit| edit["editedAt"] == issue["createdAt"]);
    let version = last.or(first).filter(|edit| edit["deletedAt"].is_null())?;
    version["diff"].as_str().map(str::to_owned)
}
