//! GitLab's REST routes, for a project in a subgroup.

mod issues;
mod notes;
mod pipelines;

use serde_json::{Value, json};

use super::server::{Request, Response};
use super::state::{IN_FORK, State};
use super::{Access, ME, Pull, PullState, TOKEN};

pub const PATH: &str = "acme/shop/widgets";
pub const FORK_PATH: &str = "me/widgets";
const PROJECT_ID: u64 = 7;
const FORK_ID: u64 = 8;
const DRAFT: &str = "Draft: ";

pub fn serve(state: &mut State, request: &Request) -> Option<Response> {
    let bearer = request.header("authorization").strip_prefix("Bearer ");
    if bearer.unwrap_or(request.header("private-token")) != TOKEN {
        return Some(Response::error(401, "401 Unauthorized"));
    }
    let segments = request.segments();
    let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
    match segments.strip_prefix(&["api", "v4"])? {
        ["user"] => Some(Response::json(200, user(ME))),
        ["projects", id, route @ ..] if *id == path(state) || id.parse() == Ok(PROJECT_ID) => {
            project(state, request, route)
        }
        ["projects", PATH, ..] if request.method == "GET" => {
            let target =
                request
                    .target
                    .replacen(&PATH.replace('/', "%2F"), &PROJECT_ID.to_string(), 1);
            let location = format!("http://{}{target}", request.header("host"));
            Some(Response::error(301, "This resource has been moved").with("Location", location))
        }
        ["projects", PATH, ..] => Some(Response::error(
            405,
            "Non GET methods are not allowed for moved projects",
        )),
        ["projects", FORK_PATH, route @ ..] if state.fork.is_some() => fork(state, request, route),
        _ => None,
    }
}

fn path(state: &State) -> String {
    PATH.replace("widgets", &state.name)
}

fn project_json(state: &State) -> Value {
    json!({
        "id": PROJECT_ID, "path": state.name, "path_with_namespace": path(state),
        "default_branch": "main",
    })
}

fn fork(state: &mut State, request: &Request, route: &[&str]) -> Option<Response> {
    match route {
        [] => {
            let fork = json!({
                "id": FORK_ID, "path": "widgets", "path_with_namespace": FORK_PATH,
                "forked_from_project": project_json(state),
            });
            Some(Response::json(200, fork))
        }
        ["merge_requests"] if request.body["target_project_id"] == PROJECT_ID => {
            open(state, request, IN_FORK)
        }
        _ => None,
    }
}

/// Opens a merge request from a branch of `holder`, which is empty or [`IN_FORK`].
fn open(state: &mut State, request: &Request, holder: &str) -> Option<Response> {
    let source = format!("{holder}{}", request.body["source_branch"].as_str()?);
    let target = request.body["target_branch"].as_str()?;
    if state.is_open(&source, target) {
        let message = ["Another open merge request already exists for this source branch"];
        return Some(Response::json(409, json!({"message": message})));
    }
    let number = state.open(ME, &source, target, "", "", false)?;
    update(state, number, request);
    let mut pull = pull_json(state, state.pull(number));
    pull["diff_refs"] = Value::Null;
    Some(Response::json(201, pull))
}

fn project(state: &mut State, request: &Request, route: &[&str]) -> Option<Response> {
    match route {
        [] => Some(Response::json(200, project_json(state))),
        ["issues", route @ ..] => issues::serve(state, request, route),
        ["members", "all", id] => member(state, id),
        ["repository", "branches", name] => Some(Response::json(
            200,
            json!({"name": name, "commit": {"id": state.tip(name)?}}),
        )),
        [
            "merge_requests",
            number,
            route @ ("notes" | "discussions"),
            rest @ ..,
        ] => notes::serve(state, request, state.number(number)?, route, rest),
        ["merge_requests", route @ ..] => merge_requests(state, request, route),
        _ => pipelines::serve(state, request, route),
    }
}

fn member(state: &State, id: &str) -> Option<Response> {
    let (login, access) = state
        .access
        .iter()
        .find(|(login, _)| id.parse() == Ok(user_id(login)))?;
    let mut member = user(login);
    member["access_level"] = match access {
        Access::Read => 20.into(),
        Access::Write => 30.into(),
        Access::Unknown => return Some(Response::error(403, "403 Forbidden")),
    };
    Some(Response::json(200, member))
}

fn merge_requests(state: &mut State, request: &Request, route: &[&str]) -> Option<Response> {
    state.follow_branches();
    let field = |name: &str| request.body[name].as_str();
    if field("title").is_some_and(|title| title.chars().count() > 255) {
        return Some(Response::json(
            400,
            json!({"message": {"title": ["is too long"]}}),
        ));
    }
    Some(match (request.method.as_str(), route) {
        ("GET", []) => {
            let wanted = request.query("state").filter(|wanted| wanted != "all");
            let source = request.query("source_branch");
            let mut pulls =
                Vec::from_iter(state.pulls.iter().rev().map(|pull| pull_json(state, pull)));
            pulls.retain(|pull| {
                wanted
                    .as_ref()
                    .is_none_or(|wanted| pull["state"] == *wanted)
            });
            pulls.retain(|pull| {
                source
                    .as_ref()
                    .is_none_or(|name| pull["source_branch"] == *name)
            });
            page(request, pulls)
        }
        ("POST", []) => open(state, request, "")?,
        ("GET", [number]) => {
            Response::json(200, pull_json(state, state.pull(state.number(number)?)))
        }
        ("PUT", [number]) => {
            let number = state.number(number)?;
            update(state, number, request);
            Response::json(200, pull_json(state, state.pull(number)))
        }
        ("GET", [number, "versions"]) => {
            page(request, [version(state.pull(state.number(number)?))])
        }
        ("GET", [number, "versions", "1"]) => {
            let number = state.number(number)?;
            let diffs = state.changed_paths(number).into_iter().map(|path| {
                json!({"old_path": path, "new_path": path, "diff": state.hunks(number, &path)})
            });
            let mut version = version(state.pull(number));
            version["diffs"] = diffs.collect();
            Response::json(200, version)
        }
        _ => return None,
    })
}

fn update(state: &mut State, number: u64, request: &Request) {
    let field = |name: &str| request.body[name].as_str();
    let pull = state.pull_mut(number);
    if let Some(title) = field("title") {
        pull.draft = title.starts_with(DRAFT);
        pull.title = title.strip_prefix(DRAFT).unwrap_or(title).to_owned();
    }
    if let Some(base) = field("target_branch") {
        pull.base = base.to_owned();
    }
    if let Some(description) = field("description") {
        pull.body = run_quick_actions(pull, description);
    }
}

/// Returns `text` as GitLab keeps it: without its quick actions, of which only `/close` acts here.
fn run_quick_actions(pull: &mut Pull, text: &str) -> String {
    let mut kept = Vec::new();
    for line in text.split('\n') {
        match line.replace('\r', "").to_lowercase().split(' ').next() {
            Some("/close") => pull.state = PullState::Closed,
            Some("/merge" | "/approve" | "/label" | "/assign") => {}
            _ => kept.push(line),
        }
    }
    kept.join("\n").trim_end().to_owned()
}

/// The page of `items` that the request asks for, with GitLab's headers.
fn page(request: &Request, items: impl IntoIterator<Item = Value>) -> Response {
    let items = Vec::from_iter(items);
    let size = request.number("per_page").unwrap_or(20).clamp(1, 100);
    let page = request.number("page").unwrap_or(1).max(1);
    let shown = items.iter().skip((page - 1) * size).take(size).cloned();
    let response = Response::json(200, shown.collect())
        .with("X-Page", page)
        .with("X-Total", items.len());
    if page * size >= items.len() {
        return response;
    }
    let query = request
        .target
        .split_once('?')
        .unwrap_or_default()
        .1
        .split('&');
    let others = query.filter(|pair| !pair.is_empty() && !pair.starts_with("page="));
    let others: String = others.map(|pair| format!("&{pair}")).collect();
    let next = page + 1;
    let url = format!(
        "http://{}{}?page={next}{others}",
        request.header("host"),
        request.path()
    );
    response
        .with("X-Next-Page", next)
        .with("Link", format!("<{url}>; rel=\"next\""))
}

fn user_id(login: &str) -> u64 {
    login
        .bytes()
        .fold(1, |id, byte| (id * 257 + u64::from(byte)) % 1_000_000_007)
}

fn user(login: &str) -> Value {
    json!({"id": user_id(login), "username": login, "name": login, "state": "active"})
}

fn version(pull: &Pull) -> Value {
    json!({
        "id": 1, "head_commit_sha": pull.head,
        "base_commit_sha": pull.base_commit, "start_commit_sha": pull.base_commit,
    })
}

fn pull_json(state: &State, pull: &Pull) -> Value {
    let (name, merge) = match &pull.state {
        PullState::Open => ("opened", None),
        PullState::Closed => ("closed", None),
        PullState::Merged(commit) => ("merged", Some(commit)),
    };
    let mark = if pull.draft { DRAFT } else { "" };
    json!({
        "id": 9_000 + pull.number,
        "iid": pull.number,
        "project_id": PROJECT_ID,
        "source_project_id": if pull.from_fork { FORK_ID } else { PROJECT_ID },
        "target_project_id": PROJECT_ID,
        "web_url": format!("https://gitlab.example.test/{PATH}/-/merge_requests/{}", pull.number),
        "title": format!("{mark}{}", pull.title),
        "description": pull.body,
        "draft": pull.draft,
        "author": user(&pull.author),
        "created_at": notes::TIME,
        "updated_at": notes::TIME,
        "state": name,
        "source_branch": pull.branch,
        "target_branch": pull.base,
        "sha": pull.head,
        "merge_commit_sha": merge,
        "diff_refs": {
            "base_sha": pull.base_commit, "start_sha": pull.base_commit, "head_sha": pull.head,
        },
        "has_conflicts": pull.conflict,
        "detailed_merge_status": if pull.conflict { "conflict" } else { "mergeable" },
        "head_pipeline": pipelines::latest(state, pull.number),
    })
}
