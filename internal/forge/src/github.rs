//! GitHub and GitHub Enterprise.

mod gh;

use galley_contract::{CommitId, RepoPath, one_line};
use galley_process::ProcessScope;
use serde_json::{Value, json};

use crate::error::{Error, Result, unless_refused};
use crate::forge::{
    Comment, FailedCheck, Forge, Limits, PullRequest, PullState, Thread, ThreadStatus, User,
};
use crate::http::{MAX_PAGES, commit, encode, items, required, text};
use crate::sanitize::bounded_log;
use crate::{Options, Remote};

pub(crate) struct GitHub {
    gh: gh::Gh,
    remote: Remote,
    /// `repos/OWNER/NAME`
    repo: String,
}

impl GitHub {
    pub fn new(remote: &Remote, scope: &ProcessScope, options: Options) -> Result<Self> {
        if remote.host.contains(':') {
            return Err(Error::setup(
                format!("gh cannot reach {}", remote.host),
                "Use a remote URL with no port",
            ));
        }
        let repo = format!("repos/{}/{}", encode(&remote.owner), encode(&remote.repo));
        Ok(Self {
            gh: gh::Gh::new(&remote.host, scope, options),
            remote: remote.clone(),
            repo,
        })
    }

    /// Every node of the connection at `pointer`.
    fn nodes(&self, operation: &str, mut variables: Value, pointer: &str) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        variables["first"] = 100.into();
        for _ in 0..MAX_PAGES {
            let answer = self.gh.graphql(operation, &variables)?;
            let page = required(answer.pointer(pointer), "list of comments")?;
            all.extend_from_slice(items(&page["nodes"]));
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok(all);
            }
            variables["after"] = page["pageInfo"]["endCursor"].clone();
        }
        Err(Error::Unexpected(format!(
            "the pages of {operation} never end"
        )))
    }
}

impl Forge for GitHub {
    fn limits(&self) -> Limits {
        Limits {
            title: 256,
            description: 65_536,
            comment: 65_536,
        }
    }

    fn find(&self, branch: &str) -> Result<Vec<u64>> {
        let head = encode(&format!("{}:{branch}", self.remote.owner));
        let pulls = self
            .gh
            .list(&format!("{}/pulls?state=all&head={head}&", self.repo), "")?;
        pulls
            .iter()
            .map(|pull| required(pull["number"].as_u64(), "number"))
            .collect()
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        let pull = self
            .gh
            .get(&format!("{}/pulls/{number}", self.repo))?
            .json()?;
        let login = text(&pull["user"]["login"]);
        Ok(PullRequest {
            number,
            url: one_line(&text(&pull["html_url"]), 2_000),
            title: text(&pull["title"]),
            body: text(&pull["body"]),
            author: User {
                id: login.clone(),
                name: login,
            },
            state: match pull["state"].as_str() {
                _ if pull["merged"] == true => PullState::Merged {
                    commit: commit(&pull["merge_commit_sha"]),
                },
                Some("closed") => PullState::Closed,
                _ => PullState::Open,
            },
            branch: text(&pull["head"]["ref"]),
            head: required(commit(&pull["head"]["sha"]), "head commit")?,
            fetch_ref: format!("refs/pull/{number}/head"),
            base_branch: text(&pull["base"]["ref"]),
            base: required(commit(&pull["base"]["sha"]), "base commit")?,
            conflicts: pull["mergeable"].as_bool().map(|mergeable| !mergeable),
            activity: Some(format!(
                "{} {} {}",
                pull["updated_at"], pull["comments"], pull["review_comments"]
            )),
        })
    }

    fn failing_checks(&self, pull: &PullRequest) -> Result<Vec<FailedCheck>> {
        // A fine-grained token may be allowed only one of the two lists.
        let list = |route: &str, pointer| {
            let listed = self.gh.list(
                &format!("{}/commits/{}/{route}?", self.repo, pull.head),
                pointer,
            );
            unless_refused(listed).map(Option::unwrap_or_default)
        };
        let (runs, statuses) = (
            list("check-runs", "/check_runs")?,
            list("status", "/statuses")?,
        );
        let runs = runs
            .iter()
            .filter(|run| matches!(run["conclusion"].as_str(), Some("failure" | "timed_out")));
        let runs = runs.map(|run| FailedCheck {
            name: one_line(&text(&run["name"]), 200),
            url: run["html_url"].as_str().map(|url| one_line(url, 2_000)),
            summary: bounded_log(
                &["title", "summary", "text"]
                    .map(|key| text(&run["output"][key]))
                    .join("\n"),
                4_000,
            ),
            run: run["id"]
                .as_u64()
                .filter(|_| run["app"]["slug"] == "github-actions"),
        });
        let statuses = statuses
            .iter()
            .filter(|status| matches!(status["state"].as_str(), Some("failure" | "error")));
        let statuses = statuses.map(|status| FailedCheck {
            name: one_line(&text(&status["context"]), 200),
            url: status["target_url"]
                .as_str()
                .map(|url| one_line(url, 2_000)),
            summary: bounded_log(&text(&status["description"]), 4_000),
            run: None,
        });
        Ok(runs.chain(statuses).collect())
    }

    fn check_log(&self, check: &FailedCheck, limit: usize) -> Result<String> {
        let log = check.run.map(|job| {
            unless_refused(
                self.gh
                    .log(&format!("{}/actions/jobs/{job}/logs", self.repo)),
            )
        });
        Ok(bounded_log(
            log.transpose()?
                .flatten()
                .as_ref()
                .unwrap_or(&check.summary),
            limit,
        ))
    }

    fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        let variables =
            json!({"owner": self.remote.owner, "name": self.remote.repo, "number": number});
        let nodes = |operation| {
            self.nodes(
                operation,
                variables.clone(),
                "/data/repository/pullRequest/page",
            )
        };
        let mut threads = Vec::new();
        for (operation, kind) in [("Conversation", "comment"), ("Reviews", "review")] {
            threads.extend(
                comments(kind, &nodes(operation)?)
                    .into_iter()
                    .map(|comment| Thread {
                        id: comment.id.clone(),
                        inline: false,
                        resolved: false,
                        can_toggle: false,
                        comments: vec![comment],
                    }),
            );
        }
        for thread in nodes("Threads")? {
            let mut said = items(&thread["page"]["nodes"]).to_vec();
            if thread["page"]["pageInfo"]["hasNextPage"] == true {
                let rest = json!({"thread": thread["id"], "after": thread["page"]["pageInfo"]["endCursor"]});
                said.extend(self.nodes("Replies", rest, "/data/node/page")?);
            }
            let resolved = thread["isResolved"] == true;
            threads.push(Thread {
                id: text(&thread["id"]),
                inline: true,
                resolved,
                can_toggle: thread[if resolved {
                    "viewerCanUnresolve"
                } else {
                    "viewerCanResolve"
                }] == true,
                comments: comments("inline", &said),
            });
        }
        Ok(threads)
    }

    fn may_write(&self, _: &PullRequest, user: &User) -> Result<bool> {
        let path = format!(
            "{}/collaborators/{}/permission",
            self.repo,
            encode(&user.id)
        );
        let Some(answer) = unless_refused(self.gh.get(&path))? else {
            return Ok(false);
        };
        Ok(matches!(
            answer.json()?["permission"].as_str(),
            Some("admin" | "write")
        ))
    }

    fn create(
        &self,
        branch: &str,
        base: &str,
        title: &str,
        body: &str,
        draft: bool,
    ) -> Result<u64> {
        let pull =
            json!({"head": branch, "base": base, "title": title, "body": body, "draft": draft});
        required(
            self.gh.post(&format!("{}/pulls", self.repo), pull)?["number"].as_u64(),
            "number",
        )
    }

    fn describe(&self, number: u64, title: &str, body: &str) -> Result<()> {
        self.gh.patch(
            &format!("{}/pulls/{number}", self.repo),
            json!({"title": title, "body": body}),
        )
    }

    fn retarget(&self, number: u64, base: &str) -> Result<()> {
        self.gh.patch(
            &format!("{}/pulls/{number}", self.repo),
            json!({"base": base}),
        )
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        self.gh
            .post(
                &format!("{}/issues/{number}/comments", self.repo),
                json!({"body": body}),
            )
            .map(drop)
    }

    fn edit(&self, _: u64, thread: &Thread, body: &str) -> Result<()> {
        self.gh.patch(
            &format!("{}/issues/comments/{}", self.repo, first_comment(thread)?),
            json!({"body": body}),
        )
    }

    fn comment_inline(
        &self,
        number: u64,
        head: &CommitId,
        path: &RepoPath,
        line: Option<u32>,
        body: &str,
    ) -> Result<()> {
        let path = String::from_utf8_lossy(path.as_bytes());
        let comment = match line {
            Some(line) => {
                json!({"body": body, "commit_id": head, "path": path, "line": line, "side": "RIGHT"})
            }
            None => json!({"body": body, "commit_id": head, "path": path, "subject_type": "file"}),
        };
        self.gh
            .post(&format!("{}/pulls/{number}/comments", self.repo), comment)
            .map(drop)
    }

    fn reply(&self, number: u64, thread: &Thread, body: &str) -> Result<()> {
        if !thread.inline {
            return self.comment(number, body);
        }
        let path = format!(
            "{}/pulls/{number}/comments/{}/replies",
            self.repo,
            first_comment(thread)?
        );
        self.gh.post(&path, json!({"body": body})).map(drop)
    }

    fn set_status(&self, _: u64, thread: &Thread, status: ThreadStatus) -> Result<()> {
        let resolve = status != ThreadStatus::Active;
        if thread.can_toggle && thread.resolved != resolve {
            let operation = if resolve {
                "ResolveThread"
            } else {
                "UnresolveThread"
            };
            unless_refused(self.gh.graphql(operation, &json!({"thread": thread.id})))?;
        }
        Ok(())
    }
}

/// Leaves out the drafts of a review that is not submitted yet, which their author's token can see.
fn comments(kind: &str, nodes: &[Value]) -> Vec<Comment> {
    let submitted = nodes.iter().filter(|node| node["state"] != "PENDING");
    Vec::from_iter(submitted.map(|node| {
        // REST spells an app's login so; without it an app could pass for the person of the same name.
        let suffix = if node["author"]["__typename"] == "Bot" {
            "[bot]"
        } else {
            ""
        };
        let login = text(&node["author"]["login"]) + suffix;
        Comment {
            id: format!(
                "{kind}-{}",
                node["fullDatabaseId"].to_string().trim_matches('"')
            ),
            author: User {
                id: login.clone(),
                name: login,
            },
            own_login: node["viewerDidAuthor"] == true,
            body: text(&node["body"]),
        }
    }))
}

/// The id by which REST knows a thread's first comment.
fn first_comment(thread: &Thread) -> Result<u64> {
    required(
        thread
            .comments
            .first()
            .and_then(|first| first.id.rsplit('-').next()?.parse().ok()),
        "comment id",
    )
}
