//! Azure DevOps' routes for work items, which keep their text as HTML.

use serde_json::{Value, json};

use super::ME;
use super::azure::{identity, list};
use super::server::{Request, Response};
use super::state::State;

pub fn serve(state: &mut State, request: &Request, route: &[&str]) -> Option<Response> {
    let is_preview = request.query("api-version")?.contains("-preview");
    Some(match (request.method.as_str(), route) {
        ("POST", ["wiql"]) => {
            let query = request.body["query"].as_str()?;
            let (_, rest) = query.split_once("[System.Tags] CONTAINS '")?;
            let found = state.labelled_issues(rest.split_once('\'')?.0);
            let found = found.iter().map(|issue| json!({"id": issue.number}));
            Response::json(200, json!({"workItems": Value::from_iter(found)}))
        }
        ("GET", ["workItems", number, "revisions"]) => {
            let revisions = state.issue(number)?.revisions.iter().map(|revision| {
                json!({"fields": {
                    "System.Title": revision.title,
                    "System.Description": html(&revision.body),
                    "System.Tags": revision.labels.join("; "),
                    "System.State": if revision.open { "Active" } else { "Closed" },
                    "System.ChangedBy": identity(&revision.by),
                }})
            });
            let revisions = revisions.skip(request.number("$skip").unwrap_or(0));
            list(revisions.take(request.number("$top").unwrap_or(200).min(200)))
        }
        (_, ["workItems", _, "comments"]) if !is_preview => {
            Response::error(400, "The requested version is under preview")
        }
        ("GET", ["workItems", number, "comments"]) => {
            let all = &state.issue(number)?.comments;
            let start = request.number("continuationToken").unwrap_or(0);
            let end = all.len().min(start + 200);
            let comments = all[start..end].iter().map(|comment| {
                let text = html(&comment.body);
                json!({"id": comment.id, "createdBy": identity(&comment.author), "text": text})
            });
            let token = (end < all.len()).then(|| end.to_string());
            let comments = Value::from_iter(comments);
            Response::json(
                200,
                json!({"comments": comments, "continuationToken": token}),
            )
        }
        ("POST", ["workItems", number, "comments"]) => {
            let number = state.issue(number)?.number;
            let text = request.body["text"].as_str()?.replace("<br>", "\n");
            if text.contains('<') {
                return Some(Response::error(400, "This markup would be dropped"));
            }
            let text = text.replace("&lt;", "<").replace("&gt;", ">");
            let id = state.comment_on_issue(number, ME, &text.replace("&amp;", "&"));
            Response::json(200, json!({"id": id}))
        }
        _ => return None,
    })
}

fn html(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    format!("<div>{}</div>", text.replace('\n', "<br>"))
}
