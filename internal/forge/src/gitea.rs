//! Gitea.

mod access;
mod checks;
mod issues;
mod threads;

use galley_contract::{CommitId, RepoPath, one_line};
use galley_process::ProcessScope;
use serde_json::{Value, json};

use self::checks::Conflicts;
use crate::actions_log::failure_in;
use crate::draft::{DraftMarks, MARK_ROOM};
use crate::error::{Result, unless_refused};
use crate::forge::{
    FailedCheck, Forge, Limits, PullRequest, PullState, Repository, Thread, ThreadStatus, User,
};
use crate::http::{commit, encode, items, required, text};
use crate::rest::{Dialect, Rest};
use crate::sanitize::bounded_log;
use crate::{Options, Remote};

const DIALECT: Dialect = Dialect {
    vendor: "Gitea",
    variable: "GITEA_TOKEN",
    scopes: "the scopes write:repository, write:issue, read:user and read:organization",
    page_size: "limit=50",
};
const DRAFT: DraftMarks = DraftMarks(&["WIP:", "[WIP]"]);

pub(crate) struct Gitea {
    api: Rest,
    /// The repository's route: `repos/OWNER/NAME`.
    repo: String,
    /// The fork that holds the branches of pull requests, if one does.
    fork: Option<Repository>,
    conflicts: Conflicts,
}

impl Gitea {
    pub fn new(
        remote: &Remote,
        fork: Option<Repository>,
        scope: &ProcessScope,
        options: &Options,
    ) -> Result<Self> {
        // A server may be installed under a path, which then comes before the owner.
        let mut path: Vec<String> = remote.owner.split('/').map(encode).collect();
        let owner = path.pop().unwrap_or_default();
        path.push("api/v1".to_owned());
        let root = format!("{}/{}", remote.site(), path.join("/"));
        Ok(Self {
            fork,
            api: Rest::new(&DIALECT, root, remote, scope, options)?,
            repo: format!("repos/{owner}/{}", encode(&remote.repo)),
            conflicts: Conflicts::default(),
        })
    }

    fn pull_route(&self, number: u64) -> String {
        format!("{}/pulls/{number}", self.repo)
    }
}

impl Forge for Gitea {
    fn limits(&self) -> Limits {
        Limits {
            title: 255 - MARK_ROOM,
            // Gitea sets no limit of its own.
            description: 65_536,
            comment: 65_536,
        }
    }

    fn repository(&self) -> Result<Repository> {
        Repository::from_answer(&self.api.get(&self.repo)?)
    }

    fn find(&self, branch: &str) -> Result<Vec<u64>> {
        // Gitea cannot search by branch, so of those that have ended only the latest are read.
        let mut pulls = self.api.list(&format!("{}/pulls?state=open", self.repo))?;
        let latest = "state=closed&sort=recentupdate&limit=50";
        let ended = self.api.get(&format!("{}/pulls?{latest}", self.repo))?;
        pulls.extend_from_slice(items(&ended));
        let mut found = Vec::new();
        for pull in pulls {
            let head = &pull["head"];
            let holder = self
                .fork
                .as_ref()
                .map_or(&pull["base"]["repo_id"], |fork| &fork.id);
            if head["label"] == branch && head["repo_id"] == *holder {
                found.push(required(pull["number"].as_u64(), "number")?);
            }
        }
        found.sort_unstable_by(|a, b| b.cmp(a));
        Ok(found)
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        let pull = self.api.get(&self.pull_route(number))?;
        let head = required(commit(&pull["head"]["sha"]), "head commit")?;
        // A base branch that was deleted has no tip.
        let base = commit(&pull["base"]["sha"]).or_else(|| commit(&pull["merge_base"]));
        Ok(PullRequest {
            number,
            url: one_line(&text(&pull["html_url"]), 2_000),
            title: DRAFT.bare(&text(&pull["title"])).to_owned(),
            body: text(&pull["body"]),
            author: user(&pull["user"]),
            state: match pull["state"].as_str() {
                _ if pull["merged"] == true => PullState::Merged {
                    commit: commit(&pull["merge_commit_sha"]),
                },
                Some("closed") => PullState::Closed,
                _ => PullState::Open,
            },
            // `ref` stops naming the branch once that is deleted.
            branch: text(&pull["head"]["label"]),
            head,
            fetch_ref: format!("refs/pull/{number}/head"),
            base_branch: text(&pull["base"]["ref"]),
            base: required(base, "base commit")?,
            conflicts: self.conflicts.judge(&pull, std::time::Instant::now()),
            activity: Some(format!(
                "{} {} {}",
                pull["updated_at"], pull["comments"], pull["review_comments"]
            )),
        })
    }

    fn failing_checks(&self, pull: &PullRequest) -> Result<Vec<FailedCheck>> {
        self.failed_statuses(&pull.head)
    }

    fn check_log(&self, check: &FailedCheck, limit: usize) -> Result<String> {
        let log = match check.run {
            Some(job) => {
                let route = format!("{}/actions/jobs/{job}/logs", self.repo);
                unless_refused(self.api.text(&route))?.map(|log| failure_in(&log))
            }
            None => None,
        };
        Ok(bounded_log(log.as_ref().unwrap_or(&check.summary), limit))
    }

    fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        self.read_threads(number)
    }

    fn may_write(&self, user: &User) -> Result<bool> {
        self.may_push(user)
    }

    fn create(
        &self,
        branch: &str,
        base: &str,
        title: &str,
        body: &str,
        draft: bool,
    ) -> Result<u64> {
        let title = DRAFT.opening(title, draft);
        let head = match &self.fork {
            Some(fork) => format!("{}:{branch}", fork.owner_and_name().0),
            None => branch.to_owned(),
        };
        let pull = json!({"head": head, "base": base, "title": title, "body": body});
        let route = format!("{}/pulls", self.repo);
        required(
            self.api.write("POST", &route, pull)?["number"].as_u64(),
            "number",
        )
    }

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        let route = self.pull_route(number);

        self.api.write("PATCH", &route, json!({"body": body}))?;
        Ok(())
    }

    fn retarget(&self, number: u64, base: &str) -> Result<()> {
        self.api
            .write("PATCH", &self.pull_route(number), json!({"base": base}))?;
        Ok(())
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        let route = format!("{}/issues/{number}/comments", self.repo);
        self.api.write("POST", &route, json!({"body": body}))?;
        Ok(())
    }

    fn edit(&self, _: u64, thread: &Thread, body: &str) -> Result<()> {
        let route = format!("{}/issues/comments/{}", self.repo, thread.first_number()?);
        self.api.write("PATCH", &route, json!({"body": body}))?;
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
        self.start_thread(number, head, path, line, body)
    }

    fn reply(&self, number: u64, thread: &Thread, body: &str) -> Result<()> {
        if thread.inline {
            self.reply_on_line(number, thread, body)
        } else {
            self.comment(number, body)
        }
    }

    /// Gitea's API cannot resolve a thread.
    fn set_status(&self, _: u64, _: &Thread, _: ThreadStatus) -> Result<()> {
        Ok(())
    }
}

fn user(account: &Value) -> User {
    // Deleted accounts, imported authors and the Actions user have no positive id.
    let id = account["id"].as_u64().filter(|id| *id > 0);
    User {
        id: id.map(|id| id.to_string()).unwrap_or_default(),
        name: text(&account["login"]),
    }
}
