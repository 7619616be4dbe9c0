//! A merge request's notes and discussions.

use serde_json::{Value, json};

use super::{page, run_quick_actions, user};
use crate::forge::server::{Request, Response};
use crate::forge::state::State;
use crate::forge::{Comment, ME, Pull, Thread, ThreadKind};

/// When everything here happened.
pub const TIME: &str = "2026-01-01T00:00:00.000Z";

pub fn serve(
    state: &mut State,
    request: &Request,
    number: u64,
    kind: &str,
    route: &[&str],
) -> Option<Response> {
    state.follow_branches();
    let sent = request.body["body"].as_str();
    let body = sent.map(|body| run_quick_actions(state.pull_mut(number), body));
    let thread_id = |id: &str| u64::from_str_radix(id, 16).ok();
    let thread = match (request.method.as_str(), kind, route) {
        ("GET", _, []) => {
            let pull = state.pull(number);
            let notice = json!({
                "id": 1, "system": true, "body": "/galley added 1 commit", "author": user(ME),
                "created_at": TIME,
            });
            let mut all = vec![json!({"id": "1", "individual_note": true, "notes": [notice]})];
            all.extend(pull.threads.iter().map(|thread| discussion(pull, thread)));
            if kind == "notes" {
                let notes = all.iter().filter_map(|each| each["notes"].as_array());
                all = notes.flatten().cloned().collect();
            }
            return Some(page(request, all));
        }
        ("POST", "notes", []) => state.start_thread(number, ThreadKind::Conversation, ME, &body?),
        ("PUT", "notes", [id]) => {
            let is_it = |note: &Comment| id.parse() == Ok(note.id) && note.author == ME;
            let mut threads = state.pull_mut(number).threads.iter_mut();
            let thread = threads.find(|thread| thread.comments.iter().any(is_it))?;
            thread.comments.iter_mut().find(|note| is_it(note))?.body = body?;
            thread.id
        }
        ("POST", "discussions", []) => {
            let Some(place) = place(state, number, &request.body["position"]) else {
                return Some(Response::error(
                    400,
                    "400 Bad request - line_code can't be blank",
                ));
            };
            state.start_thread(number, place, ME, &body?)
        }
        ("POST", "discussions", [id, "notes"]) => {
            state.reply(number, thread_id(id)?, ME, &body?)?;
            thread_id(id)?
        }
        ("PUT", "discussions", [_]) if state.restricted => {
            return Some(Response::error(403, "403 Forbidden"));
        }
        ("PUT", "discussions", [id]) => {
            let thread = state.pull_mut(number).thread_mut(thread_id(id)?)?;
            let resolved = request.body["resolved"].as_bool()?;
            thread.status = if resolved { "resolved" } else { "active" }.to_owned();
            thread.id
        }
        _ => return None,
    };
    let pull = state.pull(number);
    let thread = pull.threads.iter().find(|each| each.id == thread)?;
    let answer = if kind == "discussions" && route.len() < 2 {
        discussion(pull, thread)
    } else {
        note(pull, thread, thread.comments.last()?)
    };
    Some(Response::json(
        if request.method == "POST" { 201 } else { 200 },
        answer,
    ))
}

/// The place that a `position` names, if the diff has it. An added line must have only its new
/// number, and an unchanged one both.
fn place(state: &State, number: u64, position: &Value) -> Option<ThreadKind> {
    let pull = state.pull(number);
    let path = position["new_path"].as_str()?.to_owned();
    let is_current = position["head_sha"] == pull.head
        && position["base_sha"] == pull.base_commit
        && position["start_sha"] == pull.base_commit;
    if !is_current || position["old_path"] != path || !state.changed_paths(number).contains(&path) {
        return None;
    }
    if position["position_type"] == "file" {
        return Some(ThreadKind::Inline { path, line: None });
    }
    let line = position["new_line"].as_u64()?;
    if !state.shows_line(number, &path, line) {
        return None;
    }
    let old = position["old_line"].as_u64();
    (old == state.line_in_base(number, &path, line)).then_some(ThreadKind::Inline {
        path,
        line: Some(line),
    })
}

fn is_lone(thread: &Thread) -> bool {
    !matches!(thread.kind, ThreadKind::Inline { .. }) && thread.comments.len() == 1
}

fn discussion(pull: &Pull, thread: &Thread) -> Value {
    let notes = thread
        .comments
        .iter()
        .map(|comment| note(pull, thread, comment));
    json!({
        "id": format!("{:040x}", thread.id),
        "individual_note": is_lone(thread),
        "notes": Value::from_iter(notes),
    })
}

fn note(pull: &Pull, thread: &Thread, comment: &Comment) -> Value {
    let mut note = json!({
        "id": comment.id, "body": comment.body, "author": user(&comment.author), "system": false,
        "created_at": TIME, "updated_at": TIME, "resolvable": !is_lone(thread),
        "noteable_type": "MergeRequest", "noteable_iid": pull.number,
    });
    if !is_lone(thread) {
        note["type"] = "DiscussionNote".into();
        note["resolved"] = (thread.status != "active").into();
    }
    if let ThreadKind::Inline { path, line } = &thread.kind {
        note["type"] = "DiffNote".into();
        note["position"] = json!({
            "position_type": if line.is_some() { "text" } else { "file" },
            "base_sha": pull.base_commit, "start_sha": pull.base_commit, "head_sha": pull.head,
            "old_path": path, "new_path": path, "old_line": null, "new_line": line,
        });
    }
    note
}
