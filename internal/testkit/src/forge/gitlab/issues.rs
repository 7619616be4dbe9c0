//! GitLab's routes for issues.

use serde_json::{Value, json};

use super::{PATH, page, user};
use crate::forge::issues::time;
use crate::forge::server::{Request, Response};
use crate::forge::state::State;
use crate::forge::{Issue, ME};

pub fn serve(state: &mut State, request: &Request, route: &[&str]) -> Option<Response> {
    Some(match (request.method.as_str(), route) {
        ("GET", []) => {
            let issues = state.labelled_issues(&request.query("labels")?);
            page(request, issues.into_iter().map(issue_json))
        }
        ("GET", [number]) => Response::json(200, issue_json(state.issue(number)?)),
        ("GET", [number, "resource_label_events"]) => {
            let mut events = Vec::new();
            for (old, new) in state.issue(number)?.changes() {
                for (action, with, without) in [("add", new, old), ("remove", old, new)] {
                    for label in with.labels.iter().filter(|it| !without.has_label(it)) {
                        events.push(json!({
                            "id": new.id, "user": user(&new.by), "created_at": new.time(),
                            "action": action, "label": {"name": label},
                        }));
                    }
                }
            }
            page(request, events)
        }
        ("GET", [number, "notes"]) => {
            let mut notes = Vec::from_iter(state.issue(number)?.comments.iter().map(|note| {
                json!({
                    "id": note.id, "body": note.body, "author": user(&note.author),
                    "system": false, "created_at": time(note.id), "updated_at": time(note.id),
                })
            }));
            if request.query("sort").as_deref() != Some("asc") {
                notes.reverse();
            }
            page(request, notes)
        }
        ("POST", [number, "notes"]) => {
            let number = state.issue(number)?.number;
            let id = state.comment_on_issue(number, ME, request.body["body"].as_str()?);
            Response::json(201, json!({"id": id}))
        }
        _ => return None,
    })
}

fn issue_json(issue: &Issue) -> Value {
    let now = issue.now();
    let last_change = issue.comments.iter().fold(now.id, |id, it| id.max(it.id));
    json!({
        "iid": issue.number, "title": now.title, "description": now.body, "labels": now.labels,
        "state": if now.open { "opened" } else { "closed" }, "author": user(issue.author()),
        "web_url": format!("https://gitlab.example.test/{PATH}/-/issues/{}", issue.number),
        "updated_at": time(last_change),
    })
}
