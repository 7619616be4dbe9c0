//! Stateful stand-ins for GitHub, GitLab and Azure DevOps, behind one handle, and a real [`Gitea`].
//!
//! GitHub is served on a unix socket, for the real `gh`; the others on loopback. Branches live in
//! a bare repository of the stand-in's own. All enforce the vendors' paging, length limits and
//! rules for inline comments.

mod azure;
mod gitea;
mod github;
mod gitlab;
mod graphql;
mod issues;
mod repositories;
mod server;
mod state;
mod work_items;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use gitea::Gitea;
pub use issues::{Issue, Revision};
use server::Server;
pub use server::{Exchange, Fault, When};
pub use state::{Access, Comment, Pull, PullState, Thread, ThreadKind};
use state::{State, git};

/// The login that Galley's token belongs to.
pub const ME: &str = "me";
pub const TOKEN: &str = "dummy-forge-token";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    GitHub,
    /// GitHub on a host of its own, where the API lies under `/api`.
    Enterprise,
    Azure,
    /// Its URL does not give it away, so `pr.forge` has to name it.
    GitLab,
}

/// A running stand-in. It stops when dropped. Pull requests are numbered from 1.
pub struct StandIn {
    vendor: Vendor,
    state: Arc<Mutex<State>>,
    server: Server,
    folder: tempfile::TempDir,
}

impl StandIn {
    /// `None` when the test must be skipped because `gh` is missing.
    pub fn start(vendor: Vendor) -> Option<Self> {
        if matches!(vendor, Vendor::GitHub | Vendor::Enterprise) {
            crate::tool("gh")?;
        }
        let folder = tempfile::tempdir().unwrap();
        git(
            folder.path(),
            &[
                "init",
                "--quiet",
                "--bare",
                "--initial-branch=main",
                "remote.git",
            ],
        )
        .unwrap();
        let state = Arc::new(Mutex::new(State::new(
            vendor,
            folder.path().join("remote.git"),
        )));
        let server = if vendor == Vendor::Azure {
            Server::on_loopback(state.clone(), azure::serve)
        } else if vendor == Vendor::GitLab {
            Server::on_loopback(state.clone(), gitlab::serve)
        } else {
            let socket = folder.path().join("s");
            std::fs::write(
                folder.path().join("config.yml"),
                format!("http_unix_socket: {}\n", socket.display()),
            )
            .unwrap();
            Server::on_socket(&socket, state.clone(), github::serve)
        };
        Some(Self {
            vendor,
            state,
            server,
            folder,
        })
    }

    /// What to add to Galley's environment. `gh` must be on its `PATH`.
    pub fn env(&self) -> Vec<(String, String)> {
        let config = (
            "GH_CONFIG_DIR".to_owned(),
            self.folder.path().display().to_string(),
        );
        let token = |name: &str| (name.to_owned(), TOKEN.to_owned());
        match self.vendor {
            Vendor::GitHub => vec![config, token("GH_TOKEN")],
            Vendor::Enterprise => vec![config, token("GH_ENTERPRISE_TOKEN")],
            Vendor::Azure => vec![token("AZURE_DEVOPS_EXT_PAT")],
            Vendor::GitLab => vec![token("GITLAB_TOKEN")],
        }
    }

    pub fn remote_url(&self) -> String {
        match self.vendor {
            Vendor::GitHub => "https://github.com/acme/widgets.git".to_owned(),
            Vendor::Enterprise => "git@git.example.test:acme/widgets.git".to_owned(),
            Vendor::GitLab => format!("http://{}/{}.git", self.server.address(), gitlab::PATH),
            Vendor::Azure => format!(
                "http://{}/acme/Big%20Shop/_git/widgets",
                self.server.address()
            ),
        }
    }

    /// The value that `pr.forge` must have, if any.
    pub fn named(&self) -> Option<&'static str> {
        (self.vendor == Vendor::GitLab).then_some("gitlab")
    }

    pub fn bare(&self) -> PathBuf {
        self.folder.path().join("remote.git")
    }

    /// Makes the stand-in `origin` of `repository`, through `insteadOf`, and pushes its `HEAD` as
    /// `main`.
    pub fn attach(&self, repository: &Path) {
        let url = self.remote_url();
        git(repository, &["remote", "add", "origin", &url]).unwrap();
        git(
            repository,
            &[
                "config",
                &format!("url.{}.insteadOf", self.bare().display()),
                &url,
            ],
        )
        .unwrap();
        git(
            repository,
            &["push", "--quiet", "origin", "HEAD:refs/heads/main"],
        )
        .unwrap();
    }

    /// Commits `files` to a branch of the remote, as a person would. A new branch starts from
    /// `main`.
    pub fn push(&self, branch: &str, files: &[(&str, &str)]) -> String {
        let work = tempfile::tempdir().unwrap();
        let run = |arguments: &[&str]| git(work.path(), arguments);
        run(&["clone", "--quiet", &self.bare().display().to_string(), "."]).unwrap();
        run(&["checkout", "--quiet", branch]).ok();
        for (name, text) in files {
            let path = work.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        run(&["add", "--all"]).unwrap();
        run(&[
            "commit",
            "--quiet",
            "--allow-empty",
            "--message",
            "A change by hand",
        ])
        .unwrap();
        run(&[
            "push",
            "--quiet",
            "origin",
            &format!("HEAD:refs/heads/{branch}"),
        ])
        .unwrap();
        run(&["rev-parse", "HEAD"]).unwrap()
    }

    pub fn pulls(&self) -> Vec<Pull> {
        let mut state = self.state();
        state.follow_branches();
        state.pulls.clone()
    }

    pub fn pull(&self, number: u64) -> Pull {
        self.pulls().swap_remove(number as usize - 1)
    }

    /// Opens a pull request as a person.
    pub fn open(&self, author: &str, branch: &str, base: &str, body: &str) -> u64 {
        self.state()
            .open(author, branch, base, "Opened by hand", body, false)
            .unwrap()
    }

    /// People have [`Access::Read`] until they are granted something else.
    pub fn grant(&self, login: &str, access: Access) {
        self.state().access.insert(login.to_owned(), access);
    }

    /// Comments in the conversation. Returns the thread's id.
    pub fn comment(&self, number: u64, author: &str, body: &str) -> u64 {
        self.state()
            .start_thread(number, ThreadKind::Conversation, author, body)
    }

    /// Submits a review that has only a body. Azure DevOps has none, and shows a comment.
    pub fn review(&self, number: u64, author: &str, body: &str) -> u64 {
        self.state()
            .start_thread(number, ThreadKind::Review, author, body)
    }

    /// Submits a review with comments, each a path, a line and a text. Returns their threads' ids.
    pub fn review_with(
        &self,
        number: u64,
        author: &str,
        body: &str,
        comments: &[(&str, u64, &str)],
    ) -> Vec<u64> {
        let mut state = self.state();
        let review = state.start_thread(number, ThreadKind::Review, author, body);
        let mut threads = Vec::new();
        for (path, line, text) in comments {
            let kind = ThreadKind::Inline {
                path: (*path).to_owned(),
                line: Some(*line),
            };
            let id = state.start_thread(number, kind, author, text);
            state.pull_mut(number).thread_mut(id).unwrap().review = Some(review);
            threads.push(id);
        }
        threads
    }

    /// Changes a pull request's title, description, base or draft state, as a person would.
    pub fn edit_pull(&self, number: u64, change: impl FnOnce(&mut Pull)) {
        change(self.state().pull_mut(number));
    }

    pub fn comment_inline(
        &self,
        number: u64,
        author: &str,
        path: &str,
        line: u64,
        body: &str,
    ) -> u64 {
        self.state().start_thread(
            number,
            ThreadKind::Inline {
                path: path.to_owned(),
                line: Some(line),
            },
            author,
            body,
        )
    }

    pub fn reply(&self, number: u64, thread: u64, author: &str, body: &str) {
        self.state().reply(number, thread, author, body).unwrap();
    }

    /// Sets a thread's [`Thread::status`], as a person would.
    pub fn set_status(&self, number: u64, thread: u64, status: &str) {
        self.state()
            .pull_mut(number)
            .thread_mut(thread)
            .unwrap()
            .status = status.to_owned();
    }

    /// Merges in the bare repository too, and returns the merge commit.
    pub fn merge(&self, number: u64) -> String {
        let pull = self.pull(number);
        let run = |arguments: &[&str]| git(&self.bare(), arguments).unwrap();
        let tree = run(&["merge-tree", "--write-tree", &pull.base_commit, &pull.head]);
        let commit = run(&[
            "commit-tree",
            &tree,
            "-p",
            &pull.base_commit,
            "-p",
            &pull.head,
            "-m",
            "Merge",
        ]);
        run(&["update-ref", &format!("refs/heads/{}", pull.base), &commit]);
        self.state().pull_mut(number).state = PullState::Merged(commit.clone());
        self.state().close_issues_of(number);
        commit
    }

    pub fn close(&self, number: u64) {
        self.state().pull_mut(number).state = PullState::Closed;
    }

    pub fn reopen(&self, number: u64) {
        self.state().pull_mut(number).state = PullState::Open;
    }

    pub fn set_conflict(&self, number: u64, conflict: bool) {
        self.state().pull_mut(number).conflict = conflict;
    }

    /// Finishes a CI run on the pull request's present head: it fails with this log, or passes with
    /// `None`.
    pub fn set_check(&self, number: u64, name: &str, failure_log: Option<&str>) {
        let commit = self.pull(number).head;
        let mut state = self.state();
        let id = state.next_id();
        state.checks.push(state::Check {
            id,
            number,
            commit,
            name: name.into(),
            log: failure_log.map(Into::into),
        });
    }

    /// Like the token of a CI job on GitHub, which may not resolve threads.
    pub fn restrict_token(&self) {
        self.state().restricted = true;
    }

    /// While down, every request gets 503.
    pub fn set_down(&self, down: bool) {
        self.state().down = down;
    }

    /// Spoils the next request that matches, once.
    pub fn inject(&self, when: When, fault: Fault) {
        self.state().faults.push((when, fault));
    }

    /// How many injected faults have not met their request yet.
    pub fn pending_faults(&self) -> usize {
        self.state().faults.len()
    }

    /// Every request so far, with its answer.
    pub fn exchanges(&self) -> Vec<Exchange> {
        self.state().exchanges.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
