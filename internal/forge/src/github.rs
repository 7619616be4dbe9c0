//! GitHub and GitHub Enterprise.

mod answers;
mod gh;
mod issues;

use galley_contract::{CommitId, RepoPath, one_line};
use galley_process::ProcessScope;
use serde_json::{Value, json};

use self::answers::{comments, failed_run, failed_status, place};
use crate::actions_log::failure_in;
use crate::error::{Error, Result, unless_refused};
use crate::forge::{
    FailedCheck, Forge, Limits, PullRequest, PullState, Repository, Thread, ThreadStatus, User,
};
use crate::http::{MAX_PAGES, commit, encode, items, required, text};
use crate::sanitize::bounded_log;
use crate::{Options, Remote};

pub(crate) struct GitHub {
    gh: gh::Gh,
    remote: Remote,
    /// The repository's path in the API: `repos/OWNER/NAME`.
    repo: String,
    /// The fork that holds the branches of pull requests, if one does.
    fork: Option<Repository>,
}

impl GitHub {
    pub fn new(
        remote: &Remote,
        fork: Option<Repository>,
        scope: &ProcessScope,
        options: Options,
    ) -> Result<Self> {
        if remote.host.contains(':') {
            return Err(Error::setup(
                format!("gh cannot reach {}", remote.host),
                "Use a remote URL with no port",
            ));
        }
        let repo = format!("repos/{}/{}", encode(&remote.owner), encode(&remote.repo));
        Ok(Self {
            fork,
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

    fn repository(&self) -> Result<Repository> {
        Repository::from_answer(&self.gh.get(&self.repo)?.json()?)
    }

    fn find(&self, branch: &str) -> Result<Vec<u64>> {
        let fork = self.fork.as_ref();
        let owner = fork.map_or(self.remote.owner.as_str(), |fork| fork.owner_and_name().0);
        let head = encode(&format!("{owner}:{branch}"));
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
        let runs = list("check-runs", "/check_runs")?;
        let statuses = list("status", "/statuses")?;
        let failed_runs = runs.iter().filter_map(failed_run);
        let failed_statuses = statuses.iter().filter_map(failed_status);
        Ok(failed_runs.chain(failed_statuses).collect())
    }

    fn check_log(&self, check: &FailedCheck, limit: usize) -> Result<String> {
        let log = match check.run {
            Some(job) => {
                let path = format!("{}/actions/jobs/{job}/logs", self.repo);
                unless_refused(self.gh.log(&path))?.map(|log| failure_in(&log))
            }
            None => None,
        };
        Ok(bounded_log(log.as_ref().unwrap_or(&check.summary), limit))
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
            for comment in comments(kind, &nodes(operation)?) {
                threads.push(Thread {
                    id: comment.id.clone(),
                    inline: false,
                    place: None,
                    resolved: false,
                    can_toggle: false,
                    comments: vec![comment],
                });
            }
        }
        for thread in nodes("Threads")? {
            let mut replies = items(&thread["page"]["nodes"]).to_vec();
            if thread["page"]["pageInfo"]["hasNextPage"] == true {
                let cursor = &thread["page"]["pageInfo"]["endCursor"];
                let rest = json!({"thread": thread["id"], "after": cursor});
                replies.extend(self.nodes("Replies", rest, "/data/node/page")?);
            }
            let resolved = thread["isResolved"] == true;
            let permission = if resolved {
                "viewerCanUnresolve"
            } else {
                "viewerCanResolve"
            };
            threads.push(Thread {
                id: text(&thread["id"]),
                inline: true,
                place: Some(place(&thread)),
                resolved,
                can_toggle: thread[permission] == true,
                comments: comments("inline", &replies),
            });
        }
        Ok(threads)
    }

    fn may_write(&self, user: &User) -> Result<bool> {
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
        let mut pull =
            json!({"head": branch, "base": base, "title": title, "body": body, "draft": draft});
        if let Some((owner, name)) = self.fork.as_ref().map(Repository::owner_and_name) {
            pull["head"] = format!("{owner}:{branch}").into();
            if owner == self.remote.owner {
                pull["head_repo"] = name.into();
            }
        }
        required(
            self.gh.post(&format!("{}/pulls", self.repo), pull)?["number"].as_u64(),
            "number",
        )
    }

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        self.gh.patch(
            &format!("{}/pulls/{number}", self.repo),
            json!({"body": body}),
        )
    }

    fn retarget(&self, number: u64, base: &str) -> Result<()> {
        self.gh.patch(
            &format!("{}/pulls/{number}", self.repo),
            json!({"base": base}),
        )
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        self.gh.post(
            &format!("{}/issues/{number}/comments", self.repo),
            json!({"body": body}),
        )?;
        Ok(())
    }

    fn edit(&self, _: u64, thread: &Thread, body: &str) -> Result<()> {
        self.gh.patch(
            &format!("{}/issues/comments/{}", self.repo, thread.first_number()?),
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
        let mut comment = json!({"body": body, "commit_id": head, "path": path});
        match line {
            Some(line) => {
                comment["line"] = line.into();
                comment["side"] = "RIGHT".into();
            }
            None => comment["subject_type"] = "file".into(),
        }
        self.gh
            .post(&format!("{}/pulls/{number}/comments", self.repo), comment)?;
        Ok(())
    }

    fn reply(&self, number: u64, thread: &Thread, body: &str) -> Result<()> {
        if !thread.inline {
            return self.comment(number, body);
        }
        let path = format!(
            "{}/pulls/{number}/comments/{}/replies",
            self.repo,
            thread.first_number()?
        );
        self.gh.post(&path, json!({"body": body}))?;
        Ok(())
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
