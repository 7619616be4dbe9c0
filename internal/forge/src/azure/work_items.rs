//! Work items as issues, and their tags as labels. They belong to a project, not a repository.

use serde_json::{Value, json};

use super::{Azure, html, user};
use crate::error::{Error, Result};
use crate::forge::Comment;
use crate::http::{MAX_PAGES, encode, items, required, text};
use crate::issue::{Issue, IssueText, Issues, Labelling};

const TITLE: &str = "System.Title";
const TAGS: &str = "System.Tags";
/// The fields that hold a work item's text. A bug has its own, in place of a description.
const BODY: [&str; 3] = [
    "System.Description",
    "Microsoft.VSTS.TCM.ReproSteps",
    "Microsoft.VSTS.Common.AcceptanceCriteria",
];
/// The states in which the standard processes take a work item to be over.
const ENDED: [&str; 4] = ["Closed", "Done", "Removed", "Resolved"];
const PAGE: usize = 200;

impl Azure {
    fn work_item(&self, number: u64) -> String {
        format!("{}/_apis/wit/workItems/{number}", self.project)
    }

    fn comments_url(&self, number: u64) -> String {
        format!("{}/comments", self.work_item(number))
    }

    /// The fields of each revision of a work item, oldest first.
    fn revisions(&self, number: u64) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for _ in 0..MAX_PAGES {
            let item = self.work_item(number);
            let url = format!("{item}/revisions?$top={PAGE}&$skip={}", all.len());
            let page = self.client.list(&url).map_err(explain)?;
            all.extend(page.iter().map(|revision| revision["fields"].clone()));
            if page.len() < PAGE {
                return Ok(all);
            }
        }
        Err(Error::Unexpected("the revisions never end".into()))
    }
}

impl Issues for Azure {
    fn labelled_issues(&self, label: &str) -> Result<Vec<u64>> {
        let query = format!(
            "SELECT [System.Id] FROM WorkItems WHERE [System.TeamProject] = @project AND [{TAGS}] \
             CONTAINS '{}' AND [System.State] NOT IN ('{}')",
            label.replace('\'', "''"),
            ENDED.join("', '")
        );
        let url = format!("{}/_apis/wit/wiql", self.project);
        let found = self
            .client
            .call("POST", &url, Some(json!({"query": query})));
        items(&found.map_err(explain)?["workItems"])
            .iter()
            .map(|item| required(item["id"].as_u64(), "id"))
            .collect()
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        let revisions = self.revisions(number)?;
        let now = required(revisions.last(), "revision")?;
        Ok(Issue {
            number,
            url: format!("{}/_workitems/edit/{number}", self.project),
            open: !ENDED.iter().any(|state| now["System.State"] == *state),
            text: text_after(&revisions),
        })
    }

    fn labelling(&self, number: u64, label: &str) -> Result<Option<Labelling>> {
        let revisions = self.revisions(number)?;
        let has_tag = |fields: &Value| {
            let tags = text(&fields[TAGS]).to_lowercase();
            tags.split(';')
                .any(|tag| tag.trim() == label.to_lowercase())
        };
        let without = revisions.iter().rposition(|fields| !has_tag(fields));
        let index = without.map_or(0, |index| index + 1);
        Ok(revisions.get(index).map(|fields| Labelling {
            id: (index + 1).to_string(),
            by: user(&fields["System.ChangedBy"]),
            text: Some(text_after(&revisions[..=index])),
        }))
    }

    fn issue_comments(&self, number: u64) -> Result<Vec<Comment>> {
        let me = &self.me()?["id"];
        let first = format!("{}?$top={PAGE}&order=asc", self.comments_url(number));
        let mut url = first.clone();
        let mut all = Vec::new();
        for _ in 0..MAX_PAGES {
            let page = self.client.get(&url).map_err(explain)?;
            all.extend(items(&page["comments"]).iter().map(|comment| Comment {
                id: comment["id"].to_string(),
                author: user(&comment["createdBy"]),
                own_login: comment["createdBy"]["id"] == *me,
                body: html::to_text(&text(&comment["text"])),
                review: None,
            }));
            match page["continuationToken"].as_str() {
                Some(token) => url = format!("{first}&continuationToken={}", encode(token)),
                None => return Ok(all),
            }
        }
        Err(Error::Unexpected("the comments never end".into()))
    }

    fn comment_on_issue(&self, number: u64, body: &str) -> Result<()> {
        let comment = json!({"text": html::from_text(body)});
        let url = self.comments_url(number);
        let sent = self.client.call("POST", &url, Some(comment));
        sent.map(drop).map_err(explain)
    }

    fn closing_reference(&self, number: u64) -> String {
        format!("Fixes #{number}")
    }
}

/// The text that these revisions add up to. People who may not push can edit any work item, so
/// everyone who changed the text is among its authors.
fn text_after(revisions: &[Value]) -> IssueText {
    let mut result = IssueText::default();
    for fields in revisions {
        let title = text(&fields[TITLE]);
        let mut parts = BODY
            .map(|name| html::to_text(&text(&fields[name])))
            .to_vec();
        parts.retain(|part| !part.is_empty());
        let body = parts.join("\n\n");
        let editor = user(&fields["System.ChangedBy"]);
        if (title != result.title || body != result.body) && !result.authors.contains(&editor) {
            result.authors.push(editor);
        }
        result.title = title;
        result.body = body;
    }
    result
}

fn explain(error: Error) -> Error {
    match error {
        Error::Refused { status: 401, .. } => Error::setup(
            "Azure DevOps does not let the token at work items",
            "Give it the scope Work Items (read & write)",
        ),
        other => other,
    }
}
