//! GitLab, hosted or self-managed. Its merge requests go by their `iid`.

mod checks;
mod issues;
mod position;
mod quick_actions;

use galley_contract::{CommitId, RepoPath, one_line};
use galley_process::ProcessScope;
use serde_json::{Value, json};

use self::quick_actions::disarm;
use crate::draft::{DraftMarks, MARK_ROOM};
use crate::error::{Result, unless_refused};
use crate::forge::{
    Comment, FailedCheck, Forge, Limits, Place, PullRequest, PullState, Repository, Thread,
    ThreadStatus, User,
};
use crate::http::{commit, encode, items, required, text};
use crate::rest::{Dialect, Rest};
use crate::sanitize::bounded_log;
use crate::{Options, Remote};

const DIALECT: Dialect = Dialect {
    vendor: "GitLab",
    variable: "GITLAB_TOKEN",
    scopes: "the scope api",
    page_size: "per_page=100",
};
const DRAFT: DraftMarks = DraftMarks(&["Draft:", "[Draft]", "(Draft)"]);
/// The lowest access level that may push.
const DEVELOPER: u64 = 30;

pub(crate) struct GitLab {
    api: Rest,
    /// The project's route: `projects/GROUP%2FNAME`.
    project: String,
    /// The fork that holds the branches of pull requests, if one does.
    fork: Option<Repository>,
}

impl GitLab {
    pub fn new(
        remote: &Remote,
        fork: Option<Repository>,
        scope: &ProcessScope,
        options: &Options,
    ) -> Result<Self> {
        let root = format!("{}/api/v4", remote.site());
        let path = format!("{}/{}", remote.owner, remote.repo);
        Ok(Self {
            fork,
            api: Rest::new(&DIALECT, root, remote, scope, options)?,
            project: format!("projects/{}", encode(&path)),
        })
    }

    fn pull_route(&self, number: u64) -> String {
        format!("{}/merge_requests/{number}", self.project)
    }

    /// The commit that a merge request names, or else the tip of `side`'s branch: GitLab fills the
    /// commits in only some time after it has opened one.
    fn commit_or_tip(&self, named: &Value, pull: &Value, side: &str) -> Result<CommitId> {
        if let Some(named) = commit(named) {
            return Ok(named);
        }
        let project = &pull[format!("{side}_project_id")];
        let branch = encode(&text(&pull[format!("{side}_branch")]));
        let found = self
            .api
            .get(&format!("projects/{project}/repository/branches/{branch}"))?;
        required(commit(&found["commit"]["id"]), "commit")
    }

    /// Writes a note. Every note goes through here, so that none runs a quick action.
    fn note(&self, method: &str, route: &str, body: &str, position: Option<Value>) -> Result<()> {
        let mut note = json!({"body": disarm(body, "")});
        if let Some(position) = position {
            note["position"] = position;
        }
        self.api.write(method, route, note)?;
        Ok(())
    }
}

impl Forge for GitLab {
    fn limits(&self) -> Limits {
        Limits {
            title: 255 - MARK_ROOM,
            // GitLab takes a megabyte, and one unit can be three bytes.
            description: 300_000,
            comment: 300_000,
        }
    }

    fn repository(&self) -> Result<Repository> {
        let project = self.api.get(&self.project)?;
        let path = |project: &Value| {
            project["path_with_namespace"]
                .as_str()
                .map(|path| one_line(path, 1_000))
        };
        Ok(Repository {
            full_name: required(path(&project), "project path")?,
            parent: path(&project["forked_from_project"]),
            // Rights can come through a shared group, which this answer does not show.
            is_read_only: false,
            id: project["id"].clone(),
        })
    }

    fn find(&self, branch: &str) -> Result<Vec<u64>> {
        let query = format!("state=all&source_branch={}", encode(branch));
        let pulls = self
            .api
            .list(&format!("{}/merge_requests?{query}", self.project))?;
        pulls
            .iter()
            .filter(|pull| {
                let fork = self.fork.as_ref().map(|fork| &fork.id);
                pull["source_project_id"] == *fork.unwrap_or(&pull["target_project_id"])
            })
            .map(|pull| required(pull["iid"].as_u64(), "number"))
            .collect()
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        let pull = self.api.get(&self.pull_route(number))?;
        let is_being_checked = matches!(
            pull["detailed_merge_status"].as_str(),
            Some("checking" | "unchecked" | "preparing")
        );
        Ok(PullRequest {
            number,
            url: one_line(&text(&pull["web_url"]), 2_000),
            title: DRAFT.bare(&text(&pull["title"])).to_owned(),
            body: text(&pull["description"]),
            author: user(&pull["author"]),
            state: match pull["state"].as_str() {
                // A fast-forward makes no commit of its own.
                Some("merged") => PullState::Merged {
                    commit: ["merge_commit_sha", "squash_commit_sha", "sha"]
                        .into_iter()
                        .find_map(|key| commit(&pull[key])),
                },
                Some("closed") => PullState::Closed,
                _ => PullState::Open,
            },
            branch: text(&pull["source_branch"]),
            head: self.commit_or_tip(&pull["sha"], &pull, "source")?,
            fetch_ref: format!("refs/merge-requests/{number}/head"),
            base_branch: text(&pull["target_branch"]),
            base: self.commit_or_tip(&pull["diff_refs"]["start_sha"], &pull, "target")?,
            conflicts: if is_being_checked {
                None
            } else {
                pull["has_conflicts"].as_bool()
            },
            // GitLab moves `updated_at` at most once a minute, so it cannot stand for the notes.
            activity: None,
        })
    }

    fn failing_checks(&self, pull: &PullRequest) -> Result<Vec<FailedCheck>> {
        self.failures(pull)
    }

    fn check_log(&self, check: &FailedCheck, limit: usize) -> Result<String> {
        let log = unless_refused(self.trace(check))?.filter(|log| !log.is_empty());
        Ok(bounded_log(log.as_ref().unwrap_or(&check.summary), limit))
    }

    fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        let discussions = self
            .api
            .list(&format!("{}/discussions", self.pull_route(number)))?;
        let me = self.api.me()?;
        Ok(discussions
            .iter()
            .filter_map(|discussion| read_thread(discussion, me))
            .collect())
    }

    fn may_write(&self, user: &User) -> Result<bool> {
        let route = format!("{}/members/all/{}", self.project, encode(&user.id));
        let member = unless_refused(self.api.get(&route))?.unwrap_or_default();
        Ok(member["state"] == "active" && member["access_level"].as_u64() >= Some(DEVELOPER))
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
            "source_branch": branch, "target_branch": base,
            "title": DRAFT.opening(title, draft), "description": disarm(body, ""),
        });
        let route = match &self.fork {
            Some(fork) => {
                pull["target_project_id"] = self.repository()?.id;
                format!("projects/{}/merge_requests", encode(&fork.full_name))
            }
            None => format!("{}/merge_requests", self.project),
        };
        required(
            self.api.write("POST", &route, pull)?["iid"].as_u64(),
            "number",
        )
    }

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        let route = self.pull_route(number);
        let old = self.api.get(&route)?;
        let change = json!({
            "description": disarm(body, &text(&old["description"])),
        });
        self.api.write("PUT", &route, change)?;
        Ok(())
    }

    fn retarget(&self, number: u64, base: &str) -> Result<()> {
        self.api.write(
            "PUT",
            &self.pull_route(number),
            json!({"target_branch": base}),
        )?;
        Ok(())
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        self.note(
            "POST",
            &format!("{}/notes", self.pull_route(number)),
            body,
            None,
        )
    }

    fn edit(&self, number: u64, thread: &Thread, body: &str) -> Result<()> {
        let route = format!(
            "{}/notes/{}",
            self.pull_route(number),
            thread.first_number()?
        );
        self.note("PUT", &route, body, None)
    }

    fn comment_inline(
        &self,
        number: u64,
        head: &CommitId,
        path: &RepoPath,
        line: Option<u32>,
        body: &str,
    ) -> Result<()> {
        let position = self.position(number, head, path, line)?;
        let route = format!("{}/discussions", self.pull_route(number));
        self.note("POST", &route, body, Some(position))
    }

    fn reply(&self, number: u64, thread: &Thread, body: &str) -> Result<()> {
        // A reply would turn a lone note into an unresolved thread, which can hold up the merge.
        if !thread.can_toggle {
            return self.comment(number, body);
        }
        let route = format!(
            "{}/discussions/{}/notes",
            self.pull_route(number),
            encode(&thread.id)
        );
        self.note("POST", &route, body, None)
    }

    fn set_status(&self, number: u64, thread: &Thread, status: ThreadStatus) -> Result<()> {
        let resolved = status != ThreadStatus::Active;
        if thread.can_toggle && thread.resolved != resolved {
            let route = format!(
                "{}/discussions/{}",
                self.pull_route(number),
                encode(&thread.id)
            );
            unless_refused(self.api.write("PUT", &route, json!({"resolved": resolved})))?;
        }
        Ok(())
    }
}

/// A discussion with the notes that people wrote in it, if there are any.
fn read_thread(discussion: &Value, me: u64) -> Option<Thread> {
    let notes = items(&discussion["notes"]).iter();
    let notes: Vec<&Value> = notes.filter(|note| note["system"] != true).collect();
    let first = notes.first()?;
    let comments = notes.iter().map(|note| read_note(note, me));
    Some(Thread {
        id: text(&discussion["id"]),
        inline: first["position"].is_object(),
        place: place(&first["position"]),
        resolved: first["resolved"] == true,
        can_toggle: first["resolvable"] == true,
        comments: comments.collect(),
    })
}

fn read_note(note: &Value, me: u64) -> Comment {
    Comment {
        id: format!("note-{}", note["id"]),
        author: user(&note["author"]),
        own_login: note["author"]["id"] == me,
        body: text(&note["body"]),
        // The API does not say which notes were submitted together.
        review: None,
    }
}

/// Where a note is. One on a removed line has only the old number.
fn place(position: &Value) -> Option<Place> {
    let line = |key: &str| u32::try_from(position[key].as_u64()?).ok();
    let new = line("new_line");
    let old = line("old_line");
    Some(Place {
        path: position["new_path"].as_str()?.to_owned(),
        line: new.or(old),
        old_side: new.is_none() && old.is_some(),
        hunk: String::new(),
        commit: commit(&position["head_sha"]),
    })
}

fn user(account: &Value) -> User {
    let id = account["id"].as_u64();
    User {
        id: id.map(|id| id.to_string()).unwrap_or_default(),
        name: text(&account["username"]),
    }
}
