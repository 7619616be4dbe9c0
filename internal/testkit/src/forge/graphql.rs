//! The GraphQL operations that Galley sends to GitHub, told apart by name.

use serde_json::{Value, json};

use super::server::Response;
use super::state::State;
use super::{Comment, Issue, ME, Thread, ThreadKind};

pub fn serve(state: &mut State, body: &Value) -> Response {
    let operation = body["operationName"].as_str().unwrap_or_default();
    match run(state, operation, &body["variables"]) {
        Ok(data) => Response::json(200, json!({"data": data})),
        Err(kind) => Response::json(
            200,
            json!({"errors": [{"type": kind, "message": format!("{operation}: {kind}")}]}),
        ),
    }
}

fn run(state: &mut State, operation: &str, variables: &Value) -> Result<Value, &'static str> {
    let restricted = state.restricted;
    let size = variables["first"]
        .as_u64()
        .filter(|size| (1..=100).contains(size))
        .ok_or("EXCESSIVE_PAGINATION");
    let after = variables["after"]
        .as_str()
        .map_or(0, |cursor| cursor.parse().unwrap());
    if let Some(id) = variables["thread"].as_str() {
        let mut threads = state.pulls.iter_mut().flat_map(|pull| &mut pull.threads);
        let thread = threads
            .find(|thread| node_id(thread) == id)
            .ok_or("NOT_FOUND")?;
        let status = match operation {
            "Replies" => return Ok(json!({"node": {"page": comments(thread, size?, after)}})),
            _ if restricted => return Err("FORBIDDEN"),
            "ResolveThread" => "resolved",
            "UnresolveThread" => "active",
            _ => return Err("UNKNOWN_OPERATION"),
        };
        thread.status = status.to_owned();
        return Ok(json!({"changed": {"thread": {"id": id}}}));
    }
    if variables["owner"] != "acme" || variables["name"] != "widgets" {
        return Err("NOT_FOUND");
    }
    if operation.starts_with("Issue") {
        let number = variables["number"].to_string();
        let issue = state.issue(&number).ok_or("NOT_FOUND")?;
        let node = match operation {
            "Issue" => issue_node(issue),
            _ => json!({"page": connection(issue_nodes(issue, operation)?, size?, after)}),
        };
        return Ok(json!({"repository": {"issue": node}}));
    }
    let size = size?;
    let number = state.number(&variables["number"].to_string());
    let pull = state.pull(number.ok_or("NOT_FOUND")?);
    let firsts = |kind| {
        pull.threads
            .iter()
            .filter(|t| t.kind == kind)
            .map(|t| comment(&t.comments[0]))
            .collect()
    };
    let nodes = match operation {
        "Conversation" => firsts(ThreadKind::Conversation),
        "Reviews" => firsts(ThreadKind::Review),
        "Threads" => Vec::from_iter(pull.inline_threads().into_iter().map(|thread| {
            let resolved = thread.status != "active";
            let ThreadKind::Inline { path, line } = &thread.kind else {
                unreachable!()
            };
            let mut page = comments(thread, size, 0);
            let first = &mut page["nodes"][0];
            first["diffHunk"] = state.hunk(pull.number, path, line.unwrap_or(0)).into();
            if let Some(review) = thread.review {
                first["pullRequestReview"] = json!({"fullDatabaseId": review.to_string()});
            }
            json!({
                "id": node_id(thread), "isResolved": resolved, "page": page,
                "path": path, "line": line, "originalLine": line, "diffSide": "RIGHT",
                "subjectType": if line.is_some() { "LINE" } else { "FILE" },
                "viewerCanResolve": !restricted && !resolved,
                "viewerCanUnresolve": !restricted && resolved,
            })
        })),
        _ => return Err("UNKNOWN_OPERATION"),
    };
    Ok(json!({"repository": {"pullRequest": {"page": connection(nodes, size, after)}}}))
}

fn issue_node(issue: &Issue) -> Value {
    let now = issue.now();
    let edits = issue.changes().filter(|(old, new)| old.body != new.body);
    json!({
        "url": format!("https://github.com/acme/widgets/issues/{}", issue.number),
        "state": if now.open { "OPEN" } else { "CLOSED" },
        "title": now.title, "body": now.body, "author": actor(issue.author()),
        "createdAt": issue.revisions[0].time(),
        "lastEditedAt": edits.last().map(|(_, new)| new.time()),
    })
}

fn issue_nodes(issue: &Issue, operation: &str) -> Result<Vec<Value>, &'static str> {
    let mut nodes = Vec::new();
    match operation {
        "IssueComments" => nodes.extend(issue.comments.iter().map(comment)),
        "IssueEvents" => {
            for (old, new) in issue.changes() {
                if old.title != new.title {
                    nodes.push(json!({"previousTitle": old.title}));
                }
                for label in new.labels.iter().filter(|label| !old.has_label(label)) {
                    nodes.push(json!({
                        "id": format!("LE_{}", new.id), "createdAt": new.time(),
                        "label": {"name": label}, "actor": actor(&new.by),
                    }));
                }
            }
        }
        "IssueEdits" => {
            let mut versions = issue.revisions.clone();
            versions.dedup_by_key(|version| version.body.clone());
            for version in versions.iter().rev() {
                nodes.push(json!({"editedAt": version.time(), "diff": version.body}));
            }
        }
        _ => return Err("UNKNOWN_OPERATION"),
    }
    Ok(nodes)
}

fn actor(name: &str) -> Value {
    match name.strip_suffix("[bot]") {
        Some(app) => json!({"__typename": "Bot", "login": app}),
        None => json!({"__typename": "User", "login": name}),
    }
}

fn node_id(thread: &Thread) -> String {
    format!("PRRT_{}", thread.id)
}

fn comments(thread: &Thread, size: u64, after: usize) -> Value {
    connection(thread.comments.iter().map(comment).collect(), size, after)
}

fn comment(comment: &Comment) -> Value {
    json!({
        "fullDatabaseId": comment.id.to_string(), "body": comment.body,
        "author": actor(&comment.author), "viewerDidAuthor": comment.author == ME,
    })
}

fn connection(nodes: Vec<Value>, size: u64, after: usize) -> Value {
    let end = nodes.len().min(after + size as usize);
    json!({
        "nodes": nodes[after..end],
        "pageInfo": {"hasNextPage": end < nodes.len(), "endCursor": end.to_string()},
    })
}
