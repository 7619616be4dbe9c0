//! Azure DevOps Services and Server.

mod checks;
mod client;
mod html;
mod identity;
mod work_items;

use std::sync::OnceLock;

use galley_contract::{CommitId, RepoPath, one_line};
use galley_process::ProcessScope;
use serde_json::{Value, json};

use crate::error::{Error, Result, unless_refused};
use crate::forge::{
    Comment, FailedCheck, Forge, Limits, Place, PullRequest, PullState, Repository, Thread,
    ThreadStatus, User,
};
use crate::http::{MAX_PAGES, commit, encode, items, required, text};
use crate::sanitize::bounded_log;
use crate::{Options, Remote};

pub(crate) struct Azure {
    client: client::Client,
    collection: String,
    project: String,
    /// The repository's page, and the API's list of its pull requests.
    page: String,
    pulls: String,
    /// The fork that holds the branches of pull requests, if one does.
    fork: Option<Repository>,
    me: OnceLock<Value>,
}

impl Azure {
    pub fn new(
        remote: &Remote,
        fork: Option<Repository>,
        scope: &ProcessScope,
        options: &Options,
    ) -> Result<Self> {
        let (collection, project) = remote.azure_urls();
        let repo = encode(&remote.repo);
        Ok(Self {
            fork,
            client: client::Client::new(remote, scope, options)?,
            page: format!("{project}/_git/{repo}"),
            pulls: format!("{project}/_apis/git/repositories/{repo}/pullRequests"),
            collection,
            project,
            me: OnceLock::new(),
        })
    }

    fn write(&self, method: &str, route: &str, body: Value) -> Result<Value> {
        self.client
            .call(method, &format!("{}{route}", self.pulls), Some(body))
            .map_err(|e| self.client.explain(e))
    }

    /// The push that brought `head`.
    fn iteration(&self, number: u64, head: &CommitId) -> Result<Option<u64>> {
        let iterations = self
            .client
            .list(&format!("{}/{number}/iterations", self.pulls))?;
        let found = iterations
            .iter()
            .rfind(|iteration| iteration["sourceRefCommit"]["commitId"] == head.as_str());
        Ok(found.and_then(|iteration| iteration["id"].as_u64()))
    }

    /// What lets a thread follow its file through later pushes.
    fn tracking(&self, number: u64, head: &CommitId, path: &str) -> Result<Value> {
        let Some(iteration) = self.iteration(number, head)? else {
            return Ok(Value::Null);
        };
        let mut skip = 0;
        for _ in 0..MAX_PAGES {
            let url = format!(
                "{}/{number}/iterations/{iteration}/changes?$top=2000&$skip={skip}",
                self.pulls
            );
            let page = self.client.get(&url)?;
            if let Some(change) = items(&page["changeEntries"])
                .iter()
                .find(|change| change["item"]["path"] == path)
            {
                return Ok(json!({
                    "changeTrackingId": change["changeTrackingId"],
                    "iterationContext": {
                        "firstComparingIteration": iteration,
                        "secondComparingIteration": iteration,
                    },
                }));
            }
            skip = page["nextSkip"].as_u64().unwrap_or(0);
            if skip == 0 {
                break;
            }
        }
        Ok(Value::Null)
    }
}

impl Forge for Azure {
    fn limits(&self) -> Limits {
        Limits {
            title: 400,
            description: 4_000,
            comment: 150_000,
        }
    }

    fn repository(&self) -> Result<Repository> {
        let url = self.pulls.trim_end_matches("/pullRequests");
        let repository = self.client.get(&format!("{url}?includeParent=true"));
        let repository = repository.map_err(|error| self.client.explain(error))?;
        let full_name = |repository: &Value| {
            let project = text(&repository["project"]["name"]);
            one_line(&format!("{project}/{}", text(&repository["name"])), 300)
        };
        Ok(Repository {
            full_name: full_name(&repository),
            parent: repository.get("parentRepository").map(full_name),
            is_read_only: false,
            id: repository["id"].clone(),
        })
    }

    fn find(&self, branch: &str) -> Result<Vec<u64>> {
        let source = branch_ref(branch);
        let search = match &self.fork {
            Some(fork) => format!("sourceRepositoryId={}", encode(&text(&fork.id))),
            None => format!("sourceRefName={}", encode(&source)),
        };
        let search = format!("searchCriteria.status=all&searchCriteria.{search}");
        let is_own = |pull: &&Value| match &self.fork {
            Some(fork) => {
                let from = &pull["forkSource"];
                from["repository"]["id"] == fork.id && from["name"] == source
            }
            None => pull["forkSource"].is_null(),
        };
        let mut found = Vec::new();
        for page in 0..MAX_PAGES {
            let pulls = self.client.list(&format!(
                "{}?{search}&$top=100&$skip={}",
                self.pulls,
                page * 100
            ));
            let pulls = pulls.map_err(|error| self.client.explain(error))?;
            let own = pulls.iter().filter(is_own);
            found.extend(own.filter_map(|pull| pull["pullRequestId"].as_u64()));
            if pulls.len() < 100 {
                return Ok(found);
            }
        }
        Err(Error::Unexpected(
            "the list of pull requests never ends".into(),
        ))
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        let pull = self
            .client
            .get(&format!("{}/{number}", self.pulls))
            .map_err(|error| self.client.explain(error))?;
        let branch = |name: &Value| {
            text(name)
                .strip_prefix("refs/heads/")
                .unwrap_or_default()
                .to_owned()
        };
        let merged = |key: &str| commit(&pull[key]["commitId"]);
        Ok(PullRequest {
            number,
            url: format!("{}/pullrequest/{number}", self.page),
            title: text(&pull["title"]),
            body: text(&pull["description"]),
            author: user(&pull["createdBy"]),
            state: match pull["status"].as_str() {
                Some("completed") => PullState::Merged {
                    commit: merged("lastMergeCommit"),
                },
                Some("abandoned") => PullState::Closed,
                _ => PullState::Open,
            },
            branch: branch(
                pull.pointer("/forkSource/name")
                    .unwrap_or(&pull["sourceRefName"]),
            ),
            head: required(merged("lastMergeSourceCommit"), "head commit")?,
            fetch_ref: match pull["forkSource"] {
                Value::Null => text(&pull["sourceRefName"]),
                _ => format!("refs/pull/{number}/merge"),
            },
            base_branch: branch(&pull["targetRefName"]),
            base: required(merged("lastMergeTargetCommit"), "base commit")?,
            conflicts: match pull["mergeStatus"].as_str() {
                Some("conflicts") => Some(true),
                Some("succeeded" | "rejectedByPolicy") => Some(false),
                _ => None,
            },
            activity: None,
        })
    }

    fn failing_checks(&self, pull: &PullRequest) -> Result<Vec<FailedCheck>> {
        Ok([self.failed_builds(pull)?, self.failed_statuses(pull)?].concat())
    }

    fn check_log(&self, check: &FailedCheck, limit: usize) -> Result<String> {
        let log = match check.run {
            Some(build) => unless_refused(self.build_log(build))?,
            None => None,
        };
        let log = log.filter(|log| !log.is_empty());
        Ok(bounded_log(log.as_ref().unwrap_or(&check.summary), limit))
    }

    fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        let threads = self
            .client
            .list(&format!("{}/{number}/threads", self.pulls))?;
        let me = &self.me()?["id"];
        let kept = threads.iter().filter(|thread| thread["isDeleted"] != true);
        let mut pushes = None;
        let mut all = Vec::new();
        for listed in kept {
            let mut thread = read_thread(listed, me);
            // A thread's line counts in the push that it was written on.
            let context = &listed["pullRequestThreadContext"]["iterationContext"];
            if let Some(place) = &mut thread.place
                && let Some(id) = context["secondComparingIteration"].as_u64()
            {
                if pushes.is_none() {
                    let url = format!("{}/{number}/iterations", self.pulls);
                    pushes = Some(self.client.list(&url)?);
                }
                let push = pushes.iter().flatten().find(|push| push["id"] == id);
                place.commit = push.and_then(|push| commit(&push["sourceRefCommit"]["commitId"]));
            }
            all.push(thread);
        }
        Ok(all)
    }

    fn may_write(&self, user: &User) -> Result<bool> {
        Ok(unless_refused(self.may_contribute(user))?.unwrap_or(false))
    }

    fn create(
        &self,
        branch: &str,
        base: &str,
        title: &str,
        body: &str,
        draft: bool,
    ) -> Result<u64> {
        let mut pull = json!({
            "sourceRefName": branch_ref(branch), "targetRefName": branch_ref(base),
            "title": title, "description": body, "isDraft": draft,
        });
        if let Some(fork) = &self.fork {
            pull["forkSource"] = json!({"repository": {"id": fork.id}});
        }
        required(
            self.write("POST", "", pull)?["pullRequestId"].as_u64(),
            "number",
        )
    }

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        self.write("PATCH", &format!("/{number}"), json!({"description": body}))?;
        Ok(())
    }

    fn retarget(&self, number: u64, base: &str) -> Result<()> {
        self.write(
            "PATCH",
            &format!("/{number}"),
            json!({"targetRefName": branch_ref(base)}),
        )?;
        Ok(())
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        // With no status, it cannot hold up a merge that waits for every thread to be resolved.
        self.write(
            "POST",
            &format!("/{number}/threads"),
            json!({"comments": [new_comment(0, body)]}),
        )?;
        Ok(())
    }

    fn edit(&self, number: u64, thread: &Thread, body: &str) -> Result<()> {
        let route = format!("/{number}/threads/{}/comments/1", encode(&thread.id));
        self.write("PATCH", &route, json!({"content": body}))?;
        Ok(())
    }

    fn comment_inline(
        &self,
        number: u64,
        head: &CommitId,
        path: &RepoPath,
        line: Option<u32>,
        body: &str,
    ) -> Result<()> {
        let path = format!("/{}", String::from_utf8_lossy(path.as_bytes()));
        let position = line.map(|line| json!({"line": line, "offset": 1}));
        let thread = json!({
            "comments": [new_comment(0, body)],
            "status": "active",
            "threadContext": {
                "filePath": path,
                "rightFileStart": position,
                "rightFileEnd": position,
            },
            "pullRequestThreadContext": self.tracking(number, head, &path)?,
        });
        self.write("POST", &format!("/{number}/threads"), thread)?;
        Ok(())
    }

    fn reply(&self, number: u64, thread: &Thread, body: &str) -> Result<()> {
        let route = format!("/{number}/threads/{}/comments", encode(&thread.id));
        self.write("POST", &route, new_comment(1, body))?;
        Ok(())
    }

    fn set_status(&self, number: u64, thread: &Thread, status: ThreadStatus) -> Result<()> {
        let status = match status {
            ThreadStatus::Active => "active",
            ThreadStatus::Fixed => "fixed",
            ThreadStatus::WontFix => "wontFix",
            ThreadStatus::Closed => "closed",
        };
        let route = format!("/{number}/threads/{}", encode(&thread.id));
        unless_refused(self.write("PATCH", &route, json!({"status": status})))?;
        Ok(())
    }
}

/// A thread with the comments that people wrote in it. `me` is the id of the token's owner.
fn read_thread(thread: &Value, me: &Value) -> Thread {
    let mut comments = Vec::new();
    for comment in items(&thread["comments"]) {
        if comment["isDeleted"] != true && comment["commentType"] != "system" {
            comments.push(Comment {
                id: format!("{}-{}", thread["id"], comment["id"]),
                author: user(&comment["author"]),
                own_login: comment["author"]["id"] == *me,
                body: text(&comment["content"]),
                review: None,
            });
        }
    }
    let status = thread["status"].as_str();
    Thread {
        id: thread["id"].to_string(),
        inline: !thread["threadContext"].is_null(),
        place: place(&thread["threadContext"]),
        resolved: matches!(status, Some("fixed" | "wontFix" | "closed" | "byDesign")),
        can_toggle: true,
        comments,
    }
}

/// Where a thread is, by its context.
fn place(context: &Value) -> Option<Place> {
    let line = |side: &str| u32::try_from(context[side]["line"].as_u64()?).ok();
    let right = line("rightFileEnd").or(line("rightFileStart"));
    let left = line("leftFileEnd").or(line("leftFileStart"));
    Some(Place {
        path: context["filePath"].as_str()?.trim_start_matches('/').into(),
        line: right.or(left),
        old_side: right.is_none() && left.is_some(),
        ..Place::default()
    })
}

fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

fn user(identity: &Value) -> User {
    User {
        id: text(&identity["id"]),
        name: text(&identity["uniqueName"]),
    }
}

fn new_comment(parent: u64, body: &str) -> Value {
    json!({"parentCommentId": parent, "content": body, "commentType": "text"})
}
