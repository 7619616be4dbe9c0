//! What a stand-in forge remembers, in no vendor's words.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Exchange, Fault, Issue, ME, Vendor, When};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// The forge refuses to say.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PullState {
    Open,
    Merged(String),
    Closed,
}

#[derive(Debug, Clone)]
pub struct Pull {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub branch: String,
    /// Whether the branch is in the fork.
    pub from_fork: bool,
    pub base: String,
    pub head: String,
    pub base_commit: String,
    pub draft: bool,
    pub state: PullState,
    pub conflict: bool,
    pub threads: Vec<Thread>,
}

#[derive(Debug, Clone)]
pub struct Thread {
    pub id: u64,
    pub kind: ThreadKind,
    /// `active`; or `resolved` on GitHub and GitLab; or one of Azure DevOps' statuses, such as `fixed` and
    /// `wontFix`.
    pub status: String,
    /// The id of the review that its first comment came with.
    pub review: Option<u64>,
    /// The pull request's head when it was started.
    pub commit: String,
    pub comments: Vec<Comment>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ThreadKind {
    Conversation,
    Review,
    /// With no line, it is on the whole file.
    Inline {
        path: String,
        line: Option<u64>,
    },
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
}

/// What comes before the name of a branch that is in the fork.
pub const IN_FORK: &str = "me:";

impl Pull {
    /// Its branch, after [`IN_FORK`] if it is there.
    pub(super) fn source(&self) -> String {
        let holder = if self.from_fork { IN_FORK } else { "" };
        format!("{holder}{}", self.branch)
    }

    pub fn comments(&self) -> impl Iterator<Item = &Comment> {
        self.threads.iter().flat_map(|thread| &thread.comments)
    }

    pub fn comments_with(&self, text: &str) -> Vec<&Comment> {
        self.comments()
            .filter(|comment| comment.body.contains(text))
            .collect()
    }

    pub fn inline_threads(&self) -> Vec<&Thread> {
        self.threads
            .iter()
            .filter(|thread| matches!(thread.kind, ThreadKind::Inline { .. }))
            .collect()
    }

    pub(super) fn thread_mut(&mut self, id: u64) -> Option<&mut Thread> {
        self.threads.iter_mut().find(|thread| thread.id == id)
    }
}

pub struct Check {
    pub id: u64,
    pub number: u64,
    pub commit: String,
    pub name: String,
    /// Only a failed run has one.
    pub log: Option<String>,
}

pub struct State {
    pub vendor: Vendor,
    bare: PathBuf,
    /// The bare repository of [`ME`]'s fork, if there is one.
    pub fork: Option<PathBuf>,
    /// The repository's present name. It began as `widgets`.
    pub name: String,
    /// The newest `api-version` that Azure DevOps takes.
    pub api_version: f32,
    last_id: u64,
    pub pulls: Vec<Pull>,
    pub issues: Vec<Issue>,
    pub checks: Vec<Check>,
    pub access: BTreeMap<String, Access>,
    pub restricted: bool,
    pub down: bool,
    pub faults: Vec<(When, Fault)>,
    pub exchanges: Vec<Exchange>,
}

impl State {
    pub fn new(vendor: Vendor, bare: PathBuf) -> Self {
        Self {
            vendor,
            bare,
            fork: None,
            name: "widgets".to_owned(),
            api_version: 7.1,
            // GitHub's ids no longer fit in 32 bits.
            last_id: if vendor == Vendor::Azure {
                100
            } else {
                5_000_000_000
            },
            pulls: Vec::new(),
            issues: Vec::new(),
            checks: Vec::new(),
            access: BTreeMap::from([(ME.to_owned(), Access::Write)]),
            restricted: false,
            down: false,
            faults: Vec::new(),
            exchanges: Vec::new(),
        }
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// The number in a route, if there is such a pull request.
    pub fn number(&self, text: &str) -> Option<u64> {
        text.parse()
            .ok()
            .filter(|number| (1..=self.pulls.len() as u64).contains(number))
    }

    pub fn pull(&self, number: u64) -> &Pull {
        &self.pulls[number as usize - 1]
    }

    pub fn pull_mut(&mut self, number: u64) -> &mut Pull {
        &mut self.pulls[number as usize - 1]
    }

    pub fn access(&self, login: &str) -> Access {
        self.access.get(login).copied().unwrap_or(Access::Read)
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        git(
            &self.bare,
            &["rev-parse", "--verify", &format!("refs/heads/{branch}")],
        )
        .ok()
    }

    pub fn is_open(&self, branch: &str, base: &str) -> bool {
        self.pulls.iter().any(|pull| {
            pull.source() == branch && pull.base == base && pull.state == PullState::Open
        })
    }

    pub fn open(
        &mut self,
        by: &str,
        branch: &str,
        base: &str,
        title: &str,
        body: &str,
        draft: bool,
    ) -> Option<u64> {
        let number = self.pulls.len() as u64 + 1;
        let (from_fork, branch) = match branch.strip_prefix(IN_FORK) {
            Some(branch) => (true, branch),
            None => (false, branch),
        };
        let holder = if from_fork {
            self.fork.as_ref()?
        } else {
            &self.bare
        };
        git(
            holder,
            &["show-ref", "--verify", &format!("refs/heads/{branch}")],
        )
        .ok()?;
        self.pulls.push(Pull {
            number,
            author: by.to_owned(),
            title: title.to_owned(),
            body: body.to_owned(),
            branch: branch.to_owned(),
            from_fork,
            base: base.to_owned(),
            head: String::new(),
            base_commit: self.tip(base)?,
            draft,
            state: PullState::Open,
            conflict: false,
            threads: Vec::new(),
        });
        self.follow_branches();
        Some(number)
    }

    /// Brings open pull requests, and the refs to their heads, up to what was pushed.
    pub fn follow_branches(&mut self) {
        if let Some(fork) = &self.fork {
            let fork = fork.to_string_lossy();
            git(
                &self.bare,
                &["fetch", "--quiet", &fork, "+refs/heads/*:refs/fork/*"],
            )
            .unwrap();
        }
        let refs = git(
            &self.bare,
            &["for-each-ref", "--format=%(refname) %(objectname)"],
        );
        let refs = refs.unwrap_or_default();
        let tips: BTreeMap<_, _> = refs
            .lines()
            .filter_map(|line| line.split_once(' '))
            .collect();
        for pull in self
            .pulls
            .iter_mut()
            .filter(|pull| pull.state == PullState::Open)
        {
            if let Some(tip) = tips.get(format!("refs/heads/{}", pull.base).as_str()) {
                pull.base_commit = tip.to_string();
            }
            let holder = if pull.from_fork { "fork" } else { "heads" };
            if let Some(tip) = tips
                .get(format!("refs/{holder}/{}", pull.branch).as_str())
                .filter(|tip| **tip != pull.head)
            {
                pull.head = tip.to_string();
                let kind = if self.vendor == Vendor::GitLab {
                    "merge-requests"
                } else {
                    "pull"
                };
                if self.vendor != Vendor::Azure {
                    git(
                        &self.bare,
                        &[
                            "update-ref",
                            &format!("refs/{kind}/{}/head", pull.number),
                            tip,
                        ],
                    )
                    .unwrap();
                }
            }
        }
    }

    pub fn start_thread(&mut self, number: u64, kind: ThreadKind, author: &str, body: &str) -> u64 {
        let id = self.next_id();
        // Azure DevOps counts comments within their thread.
        let first = if self.vendor == Vendor::Azure { 1 } else { id };
        let comments = vec![Comment {
            id: first,
            author: author.to_owned(),
            body: body.to_owned(),
        }];
        let commit = self.pull(number).head.clone();
        self.pull_mut(number).threads.push(Thread {
            id,
            kind,
            status: "active".to_owned(),
            review: None,
            commit,
            comments,
        });
        id
    }

    pub fn reply(&mut self, number: u64, thread: u64, author: &str, body: &str) -> Option<u64> {
        let global = self.next_id();
        let vendor = self.vendor;
        let comments = &mut self.pull_mut(number).thread_mut(thread)?.comments;
        let id = if vendor == Vendor::Azure {
            comments.len() as u64 + 1
        } else {
            global
        };
        comments.push(Comment {
            id,
            author: author.to_owned(),
            body: body.to_owned(),
        });
        Some(id)
    }

    pub fn changed_paths(&self, number: u64) -> Vec<String> {
        self.diff(number, &["--name-only", "-z"])
            .split_terminator('\0')
            .map(str::to_owned)
            .collect()
    }

    /// Whether the diff shows this line of the new file, as a change or as context.
    pub fn shows_line(&self, number: u64, path: &str, line: u64) -> bool {
        self.diff(number, &["--", path]).lines().any(|header| {
            let range = header
                .strip_prefix("@@ ")
                .and_then(|rest| rest.split(' ').nth(1))
                .unwrap_or("0,0");
            let (start, length) = range.split_once(',').unwrap_or((range, "1"));
            let start: u64 = start.parse().unwrap();
            (start..start + length.parse::<u64>().unwrap()).contains(&line)
        })
    }

    /// One file's diff, from its first `@@` on.
    pub fn hunks(&self, number: u64, path: &str) -> String {
        let diff = self.diff(number, &["--", path]);
        diff.find("\n@@")
            .map(|start| diff[start + 1..].to_owned())
            .unwrap_or_default()
    }

    /// The number that a line of the new file has in the base, unless the pull request wrote it.
    pub fn line_in_base(&self, number: u64, path: &str, line: u64) -> Option<u64> {
        let pull = self.pull(number);
        let range = format!("{}..{}", pull.base_commit, pull.head);
        let lines = format!("-L{line},{line}");
        let blame = git(
            &self.bare,
            &["blame", "--porcelain", &lines, &range, "--", path],
        )
        .ok()?;
        blame.lines().find(|line| *line == "boundary")?;
        blame.split(' ').nth(1)?.parse().ok()
    }

    /// The diff from the start of the hunk that shows this line of the new file, to that line.
    pub fn hunk(&self, number: u64, path: &str, line: u64) -> String {
        let diff = self.diff(number, &["--", path]);
        let mut hunk = Vec::new();
        let mut next = 0;
        for text in diff.lines().skip_while(|text| !text.starts_with("@@ ")) {
            if let Some(header) = text.strip_prefix("@@ ") {
                let range = header.split(' ').nth(1).unwrap();
                next = range.split(',').next().unwrap().parse().unwrap();
                hunk.clear();
            } else if text.starts_with(['+', ' ']) {
                next += 1;
            }
            hunk.push(text);
            if next == line + 1 && hunk.len() > 1 {
                return hunk.join("\n");
            }
        }
        String::new()
    }

    fn diff(&self, number: u64, more: &[&str]) -> String {
        let range = format!(
            "{}...{}",
            self.pull(number).base_commit,
            self.pull(number).head
        );
        git(
            &self.bare,
            &[&["--literal-pathspecs", "diff", &range], more].concat(),
        )
        .unwrap()
    }
}

pub fn git(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new("git")
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .args([
            "-c",
            "user.name=Forge",
            "-c",
            "user.email=forge@example.test",
        ])
        .args(arguments)
        .current_dir(folder)
        .output()
        .map_err(|error| error.to_string())?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    }
}
