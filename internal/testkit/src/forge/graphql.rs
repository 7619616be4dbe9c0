//! The GraphQL operations that Galley sends to GitHub, told apart by name.

use serde_json::{Value, json};

use super::server::Response;
use super::state::State;
use super::{Comment, ME, Thread, ThreadKind};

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
    let size = size?;
    if variables["owner"] != "acme" || variables["name"] != "widgets" {
        return Err("NOT_FOUND");
    }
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
            json!({
                "id": node_id(thread), "isResolved": resolved, "page": comments(thread, size, 0),
                "viewerCanResolve": !restricted && !resolved,
                "viewerCanUnresolve": !restricted && resolved,
            })
        })),
        _ => return Err("UNKNOWN_OPERATION"),
    };
    Ok(json!({"repository": {"pullRequest": {"page": connection(nodes, size, after)}}}))
}

fn node_id(thread: &Thread) -> String {
    format!("PRRT_{}", thread.id)
}

fn comments(thread: &Thread, size: u64, after: usize) -> Value {
    connection(thread.comments.iter().map(comment).collect(), size, after)
}

fn comment(comment: &Comment) -> Value {
    let (kind, login) = comment
        .author
        .strip_suffix("[bot]")
        .map_or(("User", &*comment.author), |app| ("Bot", app));
    json!({
        "fullDatabaseId": comment.id.to_string(), "body": comment.body,
        "author": {"__typename": kind, "login": login}, "viewerDidAuthor": comment.author == ME,
    })
}

fn connection(nodes: Vec<Value>, size: u64, after: usize) -> Value {
    let end = nodes.len().min(after + size as usize);
    json!({
        "nodes": nodes[after..end],
        "pageInfo": {"hasNextPage": end < nodes.len(), "endCursor": end.to_string()},
    })
}
