//! Azure DevOps' REST routes, as a Server installation lays them out.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::server::{Request, Response};
use super::state::{IN_FORK, State};
use super::{Access, ME, Pull, PullState, TOKEN, Thread, ThreadKind};

const FORK_ID: &str = "fork-id";
const STATUSES: [&str; 7] = [
    "unknown", "active", "fixed", "wontFix", "closed", "byDesign", "pending",
];

pub fn serve(state: &mut State, request: &Request) -> Option<Response> {
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!(":{TOKEN}")));
    if ![basic, format!("Bearer {TOKEN}")].contains(&request.header("authorization").to_owned()) {
        // The service does not answer a bad token with 401.
        return Some(Response {
            status: 203,
            ..Response::text("<html>Sign in</html>")
        });
    }
    let Some(version) = request.query("api-version") else {
        return Some(Response::error(400, "No api-version was supplied"));
    };
    if version.trim_end_matches("-preview").parse::<f32>().ok()? > state.api_version {
        let message = format!("The requested REST API version of {version} is out of range");
        let refusal = json!({"message": message, "typeKey": "VssVersionOutOfRangeException"});
        return Some(Response::json(400, refusal));
    }
    let segments = request.segments();
    match segments
        .iter()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .as_slice()
    {
        ["acme", "_apis", route @ ..] => security(state, request, route),
        ["acme", "Big Shop", "_apis", "wit", route @ ..] => {
            super::work_items::serve(state, request, route)
        }
        [
            "acme",
            "Big Shop",
            "_apis",
            "git",
            "repositories",
            "widgets",
        ] => Some(Response::json(
            200,
            repository_json("repository-id", "widgets"),
        )),
        ["acme", "Big Shop", "_apis", "git", "repositories", "fork"] if state.fork.is_some() => {
            let mut fork = repository_json(FORK_ID, "fork");
            if request.query("includeParent").is_some() {
                fork["parentRepository"] = repository_json("repository-id", "widgets");
            }
            Some(Response::json(200, fork))
        }
        ["acme", "Big Shop", "_apis", "build", "builds", route @ ..] => {
            builds(state, request, route)
        }
        [
            "acme",
            "Big Shop",
            "_apis",
            "git",
            "repositories",
            "widgets",
            "pullRequests",
            route @ ..,
        ] => match route {
            [number, "threads", route @ ..] => {
                threads(state, request, state.number(number)?, route)
            }
            _ => pulls(state, request, route),
        },
        _ => None,
    }
}

fn repository_json(id: &str, name: &str) -> Value {
    json!({"id": id, "name": name, "project": {"id": "project-id", "name": "Big Shop"}})
}

fn security(state: &State, request: &Request, route: &[&str]) -> Option<Response> {
    Some(match route {
        ["connectionData"] => Response::json(
            200,
            json!({"authenticatedUser": {"id": format!("id-{ME}")}}),
        ),
        ["identities"] => {
            let id = request.query("identityIds")?;
            list([json!({"id": id, "descriptor": format!("Windows;{}", id.strip_prefix("id-")?)})])
        }
        ["accesscontrollists", "2e9eb7ed-3c0a-47d4-87c1-0ffdd275fd87"] => {
            request
                .query("token")
                .filter(|token| token == "repoV2/project-id/repository-id")?;
            let descriptor = request.query("descriptors")?;
            let allowed = match state.access(descriptor.strip_prefix("Windows;")?) {
                Access::Read => 2 | 16_384,
                Access::Write => 2 | 4 | 16_384,
                Access::Unknown => return Some(Response::error(401, "The token lacks the scope")),
            };
            list([json!({
                "acesDictionary": {descriptor: {"extendedInfo": {"effectiveAllow": allowed}}},
            })])
        }
        _ => return None,
    })
}

/// Whether a failed build's text is a fault in its pipeline's file. Such a build never started.
fn is_invalid_yaml(log: &str) -> bool {
    log.starts_with("/azure-pipelines.yml")
}

fn builds(state: &State, request: &Request, route: &[&str]) -> Option<Response> {
    let Some((id, route)) = route.split_first() else {
        let branch = request.query("branchName")?;
        let runs = state
            .checks
            .iter()
            .rev()
            .filter(|run| branch == format!("refs/pull/{}/merge", run.number));
        return Some(list(runs.map(|run| {
            json!({
                "id": run.id, "definition": {"name": run.name}, "status": "completed",
                "result": if run.log.is_some() { "failed" } else { "succeeded" },
                "validationResults": Vec::from_iter(
                    run.log.iter().filter(|log| is_invalid_yaml(log)).map(|log| json!({"result": "error", "message": log}))
                ),
                "parameters": json!({"system.pullRequest.sourceCommitId": run.commit}).to_string(),
                "_links": {"web": {"href": format!("https://ci.example.test/{}", run.id)}},
            })
        })));
    };
    let log = state
        .checks
        .iter()
        .find(|run| run.id.to_string() == *id)?
        .log
        .as_ref()?;
    match route {
        ["timeline"] if is_invalid_yaml(log) => Some(Response {
            status: 204,
            ..Response::text("")
        }),
        ["timeline"] => {
            let step = |kind, result, log| {
                json!({
                    "type": kind,
                    "name": "Test",
                    "result": result,
                    "log": {"id": log},
                })
            };
            let records = [
                step("Task", "succeeded", 1),
                step("Job", "failed", 2),
                step("Task", "failed", 3),
            ];
            Some(Response::json(200, json!({"records": records})))
        }
        ["logs", "3"] => Some(list(log.lines().map(Value::from))),
        _ => None,
    }
}

fn pulls(state: &mut State, request: &Request, route: &[&str]) -> Option<Response> {
    state.follow_branches();
    let field = |name: &str| request.body[name].as_str();
    let branch = |name: &str| field(name)?.strip_prefix("refs/heads/");
    if too_long(field("description"), 4_000) || too_long(field("title"), 400) {
        return Some(Response::error(400, "The title or description is too long"));
    }
    Some(match (request.method.as_str(), route) {
        ("GET", []) => {
            let all = request.query("searchCriteria.status").as_deref() == Some("all");
            let source = request.query("searchCriteria.sourceRefName");
            let holder = request.query("searchCriteria.sourceRepositoryId");
            let pulls = state
                .pulls
                .iter()
                .rev()
                .filter(|pull| all || pull.state == PullState::Open);
            let pulls = pulls
                .filter(|pull| {
                    holder
                        .as_ref()
                        .is_none_or(|id| pull.from_fork == (id == FORK_ID))
                })
                .map(pull_json)
                .filter(|pull| {
                    source
                        .as_ref()
                        .is_none_or(|name| pull["sourceRefName"] == *name)
                });
            let pulls = pulls
                .skip(request.number("$skip").unwrap_or(0))
                .take(request.number("$top").unwrap_or(100));
            list(pulls)
        }
        ("POST", []) => {
            let from_fork = request.body["forkSource"]["repository"]["id"] == FORK_ID;
            let holder = if from_fork { IN_FORK } else { "" };
            let source = &format!("{holder}{}", branch("sourceRefName")?);
            let target = branch("targetRefName")?;
            if state.is_open(source, target) {
                return Some(Response::error(
                    409,
                    "TF401179: An active pull request already exists.",
                ));
            }
            match state.open(
                ME,
                source,
                target,
                field("title")?,
                field("description")?,
                request.body["isDraft"] == true,
            ) {
                Some(number) => Response::json(201, pull_json(state.pull(number))),
                None => Response::error(
                    400,
                    "TF401398: The source or the target branch does not exist.",
                ),
            }
        }
        ("GET", [number]) => Response::json(200, pull_json(state.pull(state.number(number)?))),
        ("PATCH", [number]) => {
            let pull = state.pull_mut(state.number(number)?);
            pull.title = field("title").unwrap_or(&pull.title).to_owned();
            pull.body = field("description").unwrap_or(&pull.body).to_owned();
            pull.base = branch("targetRefName").unwrap_or(&pull.base).to_owned();
            Response::json(200, pull_json(pull))
        }
        ("GET", [_, "statuses"]) => list([]),
        ("GET", [number, "iterations"]) => list([json!({
            "id": 1,
            "sourceRefCommit": {"commitId": state.pull(state.number(number)?).head},
        })]),
        ("GET", [number, "iterations", "1", "changes"]) => {
            let paths = state.changed_paths(state.number(number)?);
            let skip = request.number("$skip").unwrap_or(0);
            let top = request.number("$top").unwrap_or(100).min(2_000);
            let entries = paths.iter().zip(1..).skip(skip).take(top);
            let entries = entries.map(
                |(path, id)| json!({"changeTrackingId": id, "item": {"path": format!("/{path}")}}),
            );
            let next = if skip + top < paths.len() {
                skip + top
            } else {
                0
            };
            Response::json(
                200,
                json!({"changeEntries": Value::from_iter(entries), "nextSkip": next}),
            )
        }
        _ => return None,
    })
}

fn threads(state: &mut State, request: &Request, number: u64, route: &[&str]) -> Option<Response> {
    let body = &request.body;
    let content = body["content"]
        .as_str()
        .or(body["comments"][0]["content"].as_str());
    let status = body["status"].as_str();
    if too_long(content, 150_000) || status.is_some_and(|status| !STATUSES.contains(&status)) {
        return Some(Response::error(
            400,
            "The comment is too long, or the status is unknown",
        ));
    }
    let id = match (request.method.as_str(), route) {
        ("GET", []) => {
            let notice = json!({
                "id": 1,
                "comments": [{"id": 1, "commentType": "system", "content": "Updated"}],
            });
            return Some(list(
                [notice]
                    .into_iter()
                    .chain(state.pull(number).threads.iter().map(thread_json)),
            ));
        }
        ("POST", []) => {
            let mut kind = ThreadKind::Conversation;
            if let Some(path) = body["threadContext"]["filePath"].as_str() {
                let path = path.strip_prefix('/')?.to_owned();
                let index = state
                    .changed_paths(number)
                    .iter()
                    .position(|changed| *changed == path);
                if index.is_none_or(|index| {
                    body["pullRequestThreadContext"]["changeTrackingId"] != index + 1
                }) {
                    return Some(Response::error(
                        400,
                        "The changeTrackingId does not name that file",
                    ));
                }
                kind = ThreadKind::Inline {
                    path,
                    line: body["threadContext"]["rightFileStart"]["line"].as_u64(),
                };
            }
            let id = state.start_thread(number, kind, ME, content?);
            state.pull_mut(number).thread_mut(id)?.status = status.unwrap_or("unknown").to_owned();
            id
        }
        ("PATCH", [id]) => {
            let thread = state.pull_mut(number).thread_mut(id.parse().ok()?)?;
            thread.status = status?.to_owned();
            thread.id
        }
        ("POST", [id, "comments"]) => {
            if state
                .pull_mut(number)
                .thread_mut(id.parse().ok()?)?
                .comments
                .len()
                >= 500
            {
                return Some(Response::error(400, "A thread holds 500 comments at most"));
            }
            state.reply(number, id.parse().ok()?, ME, content?)?
        }
        ("PATCH", [id, "comments", comment]) => {
            let comments = &mut state
                .pull_mut(number)
                .thread_mut(id.parse().ok()?)?
                .comments;
            let comment = comments
                .iter_mut()
                .find(|kept| kept.id.to_string() == *comment && kept.author == ME)?;
            comment.body = content?.to_owned();
            comment.id
        }
        _ => return None,
    };
    Some(Response::json(200, json!({"id": id})))
}

fn too_long(text: Option<&str>, most: usize) -> bool {
    text.is_some_and(|text| text.encode_utf16().count() > most)
}

pub(super) fn list(items: impl IntoIterator<Item = Value>) -> Response {
    let items = Vec::from_iter(items);
    Response::json(200, json!({"count": items.len(), "value": items}))
}

pub(super) fn identity(login: &str) -> Value {
    json!({"id": format!("id-{login}"), "uniqueName": login})
}

fn thread_json(thread: &Thread) -> Value {
    let comments = thread.comments.iter().map(|comment| {
        json!({
            "id": comment.id,
            "author": identity(&comment.author),
            "content": comment.body,
            "commentType": "text",
        })
    });
    let context = match &thread.kind {
        ThreadKind::Inline { path, line } => {
            let position = line.map(|line| json!({"line": line, "offset": 1}));
            let path = format!("/{path}");
            json!({"filePath": path, "rightFileStart": position, "rightFileEnd": position})
        }
        _ => Value::Null,
    };
    json!({
        "id": thread.id,
        "status": thread.status,
        "threadContext": context,
        "pullRequestThreadContext": {"iterationContext": {"secondComparingIteration": 1}},
        "comments": Value::from_iter(comments),
    })
}

fn pull_json(pull: &Pull) -> Value {
    let (status, merge) = match &pull.state {
        PullState::Open => ("active", "f".repeat(40)),
        PullState::Closed => ("abandoned", "f".repeat(40)),
        PullState::Merged(commit) => ("completed", commit.clone()),
    };
    let mut answer = json!({
        "pullRequestId": pull.number,
        "repository": {"id": "repository-id", "project": {"id": "project-id"}},
        "title": pull.title,
        "description": pull.body,
        "createdBy": identity(&pull.author),
        "status": status,
        "mergeStatus": if pull.conflict { "conflicts" } else { "succeeded" },
        "sourceRefName": format!("refs/heads/{}", pull.branch),
        "targetRefName": format!("refs/heads/{}", pull.base),
        "lastMergeSourceCommit": {"commitId": pull.head},
        "lastMergeTargetCommit": {"commitId": pull.base_commit},
        "lastMergeCommit": {"commitId": merge},
    });
    if pull.from_fork {
        answer["forkSource"] =
            json!({"name": answer["sourceRefName"], "repository": {"id": FORK_ID}});
        answer["sourceRefName"] = format!("refs/pull/{}/source", pull.number).into();
    }
    answer
}
