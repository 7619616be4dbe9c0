//! Gitea's issues. Its API shows no edit of an issue's text, except in the time of the last change.

use galley_contract::one_line;
use serde_json::Value;

use super::threads::read_comment;
use super::{Gitea, user};
use crate::error::{Error, Result};
use crate::forge::{Comment, Forge};
use crate::http::{MAX_PAGES, encode, items, required, text};
use crate::issue::{Issue, IssueText, Issues, Labelling, Stamps, is_label, time};

impl Gitea {
    fn issue_route(&self, number: u64) -> String {
        format!("{}/issues/{number}", self.repo)
    }

    fn read_issue(&self, number: u64) -> Result<Value> {
        let route = self.issue_route(number);
        let issue = self.api.get(&route)?;
        if issue["pull_request"].is_null() {
            return Ok(issue);
        }
        Err(Error::Refused {
            request: format!("GET {route}"),
            status: 404,
            message: "it is a pull request".to_owned(),
        })
    }

    /// What happened to an issue, oldest first. No header says whether this list goes on.
    fn timeline(&self, number: u64) -> Result<Vec<Value>> {
        let route = format!("{}/timeline?limit=50", self.issue_route(number));
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let events = self.api.get(&format!("{route}&page={page}"))?;
            if items(&events)
                .first()
                .is_none_or(|first| all.contains(first))
            {
                return Ok(all);
            }
            all.extend_from_slice(items(&events));
        }
        Err(Error::Unexpected(format!("the pages of {route} never end")))
    }
}

impl Issues for Gitea {
    fn labelled_issues(&self, label: &str) -> Result<Vec<u64>> {
        let query = format!("state=open&type=issues&labels={}", encode(label));
        let mut issues = self.api.list(&format!("{}/issues?{query}", self.repo))?;
        // A label that does not exist filters nothing out.
        issues.retain(|issue| {
            items(&issue["labels"])
                .iter()
                .any(|it| is_label(&it["name"], label))
        });
        issues
            .iter()
            .map(|issue| required(issue["number"].as_u64(), "number"))
            .collect()
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        let issue = self.read_issue(number)?;
        Ok(Issue {
            number,
            url: one_line(&text(&issue["html_url"]), 2_000),
            open: issue["state"] == "open",
            text: present_text(&issue),
        })
    }

    fn labelling(&self, number: u64, label: &str) -> Result<Option<Labelling>> {
        let issue = self.read_issue(number)?;
        let events = self.timeline(number)?;
        // The body of an event that takes a label off is empty.
        let is_labelling =
            |event: &Value| event["body"] == "1" && is_label(&event["label"]["name"], label);
        let Some(index) = events.iter().rposition(is_labelling) else {
            return Ok(None);
        };
        let later = &events[index..];
        let mut then = present_text(&issue);
        if let Some(renaming) = later.iter().find(|event| event["type"] == "change_title") {
            then.title = text(&renaming["old_title"]);
        }
        let event = &events[index];
        let stamps = Stamps {
            labelled: time(&event["created_at"])?,
            updated: time(&issue["updated_at"])?,
            explained: later.iter().flat_map(|it| time(&it["updated_at"])).max(),
        };
        Ok(Some(Labelling {
            id: event["id"].to_string(),
            by: user(&event["user"]),
            text: stamps.vouch_for(then, self)?,
        }))
    }

    fn issue_comments(&self, number: u64) -> Result<Vec<Comment>> {
        let listed = self
            .api
            .list(&format!("{}/comments", self.issue_route(number)))?;
        let me = self.api.me()?;
        Ok(listed
            .iter()
            .map(|it| read_comment("comment", it, me))
            .collect())
    }

    fn comment_on_issue(&self, number: u64, body: &str) -> Result<()> {
        self.comment(number, body)
    }
}

fn present_text(issue: &Value) -> IssueText {
    IssueText {
        title: text(&issue["title"]),
        body: text(&issue["body"]),
        authors: vec![user(&issue["user"])],
    }
}
