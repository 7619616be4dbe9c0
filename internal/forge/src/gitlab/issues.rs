//! GitLab's issues, which go by their `iid`. Only a paid plan keeps their earlier texts.

use galley_contract::one_line;
use serde_json::Value;

use super::{GitLab, read_note, user};
use crate::error::Result;
use crate::forge::Comment;
use crate::http::{encode, items, required, text};
use crate::issue::{Issue, IssueText, Issues, Labelling, Stamps, is_label, time};

impl GitLab {
    fn issue_route(&self, number: u64) -> String {
        format!("{}/issues/{number}", self.project)
    }

    /// The notes that people wrote on an issue, oldest first.
    fn issue_notes(&self, number: u64) -> Result<Vec<Value>> {
        let route = format!("{}/notes?sort=asc", self.issue_route(number));
        let mut notes = self.api.list(&route)?;
        notes.retain(|note| note["system"] != true);
        Ok(notes)
    }
}

impl Issues for GitLab {
    fn labelled_issues(&self, label: &str) -> Result<Vec<u64>> {
        let query = format!("state=opened&labels={}", encode(label));
        let mut issues = self.api.list(&format!("{}/issues?{query}", self.project))?;
        // The filter gives the names `Any` and `None` a meaning of its own.
        issues.retain(|issue| items(&issue["labels"]).iter().any(|it| is_label(it, label)));
        issues
            .iter()
            .map(|issue| required(issue["iid"].as_u64(), "number"))
            .collect()
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        let issue = self.api.get(&self.issue_route(number))?;
        Ok(Issue {
            number,
            url: one_line(&text(&issue["web_url"]), 2_000),
            open: issue["state"] == "opened",
            text: present_text(&issue),
        })
    }

    fn labelling(&self, number: u64, label: &str) -> Result<Option<Labelling>> {
        let route = self.issue_route(number);
        let issue = self.api.get(&route)?;
        let mut events = self.api.list(&format!("{route}/resource_label_events"))?;
        events.retain(|event| event["action"] == "add" && is_label(&event["label"]["name"], label));
        let Some(event) = events.iter().max_by_key(|event| event["id"].as_u64()) else {
            return Ok(None);
        };
        let notes = self.issue_notes(number)?;
        let stamps = Stamps {
            labelled: time(&event["created_at"])?,
            updated: time(&issue["updated_at"])?,
            explained: notes.iter().flat_map(|it| time(&it["updated_at"])).max(),
        };
        Ok(Some(Labelling {
            id: event["id"].to_string(),
            by: user(&event["user"]),
            text: stamps.vouch_for(present_text(&issue), self)?,
        }))
    }

    fn issue_comments(&self, number: u64) -> Result<Vec<Comment>> {
        let me = self.api.me()?;
        let notes = self.issue_notes(number)?;
        Ok(notes.iter().map(|note| read_note(note, me)).collect())
    }

    fn comment_on_issue(&self, number: u64, body: &str) -> Result<()> {
        let route = format!("{}/notes", self.issue_route(number));
        self.note("POST", &route, body, None)
    }
}

fn present_text(issue: &Value) -> IssueText {
    IssueText {
        title: text(&issue["title"]),
        body: text(&issue["description"]),
        authors: vec![user(&issue["author"])],
    }
}
