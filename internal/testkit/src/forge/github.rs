//! GitHub's REST routes.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::server::{Request, Response};
use super::state::State;
use super::{Access, ME, Pull, PullState, TOKEN, ThreadKind, Vendor, graphql};

pub fn serve(state: &mut State, request: &Request) -> Option<Response> {
    if !request.header("authorization").ends_with(TOKEN) {
        return Some(Response::error(401, "Bad credentials"));
    }
    let segments = request.segments();
    let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
    let route = match (state.vendor, segments.as_slice()) {
        (Vendor::GitHub, ["graphql"]) | (Vendor::Enterprise, ["api", "graphql"]) => {
            return Some(graphql::serve(state, &request.body));
        }
        (Vendor::GitHub, ["repos", route @ ..])
        | (Vendor::Enterprise, ["api", "v3", "repos", route @ ..]) => route,
        _ => return None,
    };
    let route = match route {
        ["acme", name, route @ ..] if *name == state.name => route,
        ["acme", "widgets", ..] => return Some(moved(state, request)),
        [ME, "widgets"] if state.fork.is_some() => {
            let fork = json!({
                "id": 2, "full_name": format!("{ME}/widgets"), "fork": true,
                "parent": repository_json(state),
                "permissions": {"pull": true, "push": true},
            });
            return Some(Response::json(200, fork));
        }
        _ => return None,
    };
    for (field, most) in [("body", 65_536), ("title", 256)] {
        if request.body[field]
            .as_str()
            .is_some_and(|text| text.chars().count() > most)
        {
            return Some(invalid(&format!(
                "{field} is too long (maximum is {most} characters)"
            )));
        }
    }
    if request.method != "GET" {
        return write(state, request, route);
    }
    let response = read(state, request, route)?;
    let mut hasher = DefaultHasher::new();
    response.body.hash(&mut hasher);
    let tag = format!("W/\"{:x}\"", hasher.finish());
    let unchanged = request.header("if-none-match") == tag;
    let response = if unchanged {
        Response {
            status: 304,
            headers: Vec::new(),
            body: String::new(),
        }
    } else {
        response
    };
    Some(response.with("ETag", tag))
}

/// The answer to a request under the repository's former name.
fn moved(state: &State, request: &Request) -> Response {
    let status = if request.method == "GET" { 301 } else { 307 };
    let target = request.target.replacen("widgets", &state.name, 1);
    let location = format!("https://{}{target}", request.header("host"));
    Response::error(status, "Moved Permanently").with("Location", location)
}

fn repository_json(state: &State) -> Value {
    json!({
        "id": 1, "full_name": format!("acme/{}", state.name), "fork": false,
        "permissions": {"pull": true, "push": state.access(ME) != Access::Read},
    })
}

fn read(state: &mut State, request: &Request, route: &[&str]) -> Option<Response> {
    Some(match route {
        [] => Response::json(200, repository_json(state)),
        ["pulls"] => {
            state.follow_branches();
            let all = request.query("state").as_deref() == Some("all");
            // Like GitHub, it ignores a filter that names no owner.
            let head = request
                .query("head")
                .filter(|head| head.contains(':'))
                .map(|head| head.trim_start_matches("acme:").to_owned());
            let pulls = state
                .pulls
                .iter()
                .rev()
                .filter(|pull| all || pull.state == PullState::Open);
            let pulls =
                pulls.filter(|pull| head.as_ref().is_none_or(|head| pull.source() == *head));
            page(
                request,
                pulls.map(|pull| json!({"number": pull.number})).collect(),
                |items| items,
            )
        }
        ["pulls", number] => {
            state.follow_branches();
            Response::json(200, pull_json(state.pull(state.number(number)?)))
        }
        ["issues"] => {
            let issues = state.labelled_issues(&request.query("labels")?);
            let issues = issues.iter().map(|issue| json!({"number": issue.number}));
            // This list holds pull requests too.
            let pulls = state.pulls.iter();
            let pulls = pulls.map(|pull| json!({"number": pull.number, "pull_request": {}}));
            page(request, issues.chain(pulls).collect(), |items| items)
        }
        ["collaborators", login, "permission"] => match state.access(login) {
            Access::Read => Response::json(200, json!({"permission": "read"})),
            Access::Write => Response::json(200, json!({"permission": "write"})),
            Access::Unknown => Response::error(
                403,
                "Must have push access to view collaborator permission.",
            ),
        },
        ["commits", commit, "check-runs"] => {
            let runs = state.checks.iter().filter(|run| run.commit == *commit);
            let latest = runs.clone().filter(|run| {
                !runs
                    .clone()
                    .any(|new| new.name == run.name && new.id > run.id)
            });
            let runs = latest.map(|run| {
                json!({
                    "id": run.id, "name": run.name, "status": "completed",
                    "conclusion": if run.log.is_some() { "failure" } else { "success" },
                    "html_url": format!("https://ci.example.test/{}", run.id),
                    "app": {"slug": "github-actions"},
                    "output": {"title": null, "summary": null, "text": null},
                })
            });
            page(
                request,
                runs.collect(),
                |items| json!({"check_runs": items}),
            )
        }
        ["commits", _, "status"] => {
            Response::json(200, json!({"state": "pending", "statuses": []}))
        }
        ["actions", "jobs", id, "logs"] => Response::text(
            state
                .checks
                .iter()
                .find(|run| run.id.to_string() == *id)?
                .log
                .as_ref()?,
        ),
        _ => return None,
    })
}

fn write(state: &mut State, request: &Request, route: &[&str]) -> Option<Response> {
    let field = |name: &str| request.body[name].as_str();
    let body = field("body").unwrap_or_default();
    let created = |id: u64| Response::json(201, json!({"id": id}));
    Some(match (request.method.as_str(), route) {
        ("POST", ["pulls"]) => {
            let branch = field("head")?;
            let base = field("base")?;
            let title = field("title")?;
            if state.is_open(branch, base) {
                return Some(invalid(&format!(
                    "A pull request already exists for acme:{branch}."
                )));
            }
            if title.is_empty() || state.tip(branch) == state.tip(base) {
                return Some(invalid(&format!(
                    "No title, or no commits between {base} and {branch}"
                )));
            }
            match state.open(ME, branch, base, title, body, request.body["draft"] == true) {
                Some(number) => Response::json(201, pull_json(state.pull(number))),
                None => invalid("head or base is invalid"),
            }
        }
        ("PATCH", ["pulls", number]) => {
            if field("base").is_some_and(|base| state.tip(base).is_none()) {
                return Some(invalid("Proposed base branch was not found"));
            }
            let pull = state.pull_mut(state.number(number)?);
            for (name, kept) in [
                ("title", &mut pull.title),
                ("body", &mut pull.body),
                ("base", &mut pull.base),
            ] {
                *kept = field(name).unwrap_or(kept).to_owned();
            }
            Response::json(200, pull_json(pull))
        }
        _ if body.is_empty() => invalid("body cannot be blank"),
        ("POST", ["issues", number, "comments"]) if state.issue(number).is_some() => {
            created(state.comment_on_issue(number.parse().ok()?, ME, body))
        }
        ("POST", ["issues", number, "comments"]) => {
            created(state.start_thread(state.number(number)?, ThreadKind::Conversation, ME, body))
        }
        ("PATCH", ["issues", "comments", id]) => {
            let threads = state.pulls.iter_mut().flat_map(|pull| &mut pull.threads);
            let mut threads = threads.filter(|thread| thread.kind == ThreadKind::Conversation);
            let thread = threads.find(|thread| thread.id.to_string() == *id)?;
            thread.comments[0].body = body.to_owned();
            Response::json(200, json!({"id": thread.id}))
        }
        ("POST", ["pulls", number, "comments"]) => {
            state.follow_branches();
            let number = state.number(number)?;
            let path = field("path")?;
            let line = request.body["line"].as_u64();
            let placed = match line {
                Some(line) => {
                    field("side") == Some("RIGHT") && state.shows_line(number, path, line)
                }
                None => {
                    field("subject_type") == Some("file")
                        && state.changed_paths(number).contains(&path.into())
                }
            };
            if !placed || field("commit_id").is_none() {
                return Some(invalid(
                    "pull_request_review_thread.line must be part of the diff",
                ));
            }
            created(state.start_thread(
                number,
                ThreadKind::Inline {
                    path: path.to_owned(),
                    line,
                },
                ME,
                body,
            ))
        }
        ("POST", ["pulls", number, "comments", first, "replies"]) => {
            let number = state.number(number)?;
            let thread = state
                .pull(number)
                .inline_threads()
                .iter()
                .find(|t| t.id.to_string() == *first)?
                .id;
            created(state.reply(number, thread, ME, body)?)
        }
        _ => return None,
    })
}

fn invalid(reason: &str) -> Response {
    Response::json(
        422,
        json!({"message": "Validation Failed", "errors": [{"code": "custom", "message": reason}]}),
    )
}

fn page(request: &Request, items: Vec<Value>, wrap: fn(Value) -> Value) -> Response {
    let size = request.number("per_page").unwrap_or(30).min(100);
    let page = request.number("page").unwrap_or(1);
    let response = Response::json(
        200,
        wrap(
            items
                .iter()
                .skip((page - 1) * size)
                .take(size)
                .cloned()
                .collect(),
        ),
    );
    if items.len() <= page * size {
        return response;
    }
    let rest = request.target.replace(&format!("&page={page}"), "");
    let rest = if rest.contains('?') {
        rest
    } else {
        format!("{rest}?")
    };
    response.with(
        "Link",
        format!(
            "<https://{}{rest}&page={}>; rel=\"next\"",
            request.header("host"),
            page + 1
        ),
    )
}

fn pull_json(pull: &Pull) -> Value {
    let merge = if let PullState::Merged(commit) = &pull.state {
        Some(commit)
    } else {
        None
    };
    let inline: usize = pull
        .inline_threads()
        .iter()
        .map(|thread| thread.comments.len())
        .sum();
    let threads = pull.threads.len();
    let conversation = pull
        .threads
        .iter()
        .filter(|thread| thread.kind == ThreadKind::Conversation);
    json!({
        "number": pull.number,
        "html_url": format!("https://github.com/acme/widgets/pull/{}", pull.number),
        "title": pull.title,
        "body": Some(&pull.body).filter(|body| !body.is_empty()),
        "user": {"login": pull.author},
        "state": if pull.state == PullState::Open { "open" } else { "closed" },
        "merged": merge.is_some(),
        // Before a merge this names a trial commit, which is on no branch.
        "merge_commit_sha": merge.cloned().unwrap_or("f".repeat(40)),
        "mergeable": !pull.conflict,
        "head": {"ref": pull.branch, "sha": pull.head},
        "base": {"ref": pull.base, "sha": pull.base_commit},
        "comments": conversation.count(),
        "review_comments": inline,
        "updated_at": format!("2030-01-01T00:{:02}:{:02}Z", threads / 60 % 60, threads % 60),
    })
}
