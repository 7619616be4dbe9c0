//! What is remembered of one branch or pull request.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use galley_agent::Session;
use galley_contract::{CommitId, TreeId, digest, one_line};
use galley_review::{Answer, Ledger, Pick};
use galley_store::{Error, read_versioned, write_versioned};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::target::folder_name;
use crate::history::{AgentRun, RunResult};

pub(super) const FILE: &str = "review.json";

/// A line of work that has a history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Line {
    /// By its full ref.
    Branch(String),
    Pull(u64),
    /// One that is no branch's tip.
    Commit(CommitId),
}

impl Line {
    pub fn folder(&self) -> String {
        match self {
            // A digest, since `Fix` and `fix` are one folder on some systems.
            Self::Branch(name) => {
                format!(
                    "branch-{:.60}-{:.8}",
                    folder_name(&short(name).replace('/', "-")),
                    digest(name)
                )
            }
            Self::Pull(number) => format!("pr-{number}"),
            Self::Commit(commit) => format!("commit-{commit:.12}"),
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Branch(name) => write!(f, "the branch {}", one_line(short(name), 200)),
            Self::Pull(number) => write!(f, "pull request {number}"),
            Self::Commit(commit) => write!(f, "the commit {}", commit.short()),
        }
    }
}

fn short(branch: &str) -> &str {
    branch.splitn(3, '/').nth(2).unwrap_or(branch)
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub line: Option<Line>,
    /// The main checkout that last reviewed it, and holds its pins.
    pub repo: PathBuf,
    /// When Galley first saw that its pull request was closed, or its branch gone.
    pub ended: Option<Timestamp>,
    pub ledger: Ledger,
    pub pick: Option<Pick>,
    pub sessions: BTreeMap<String, Session>,
    /// Answers that the ledger does not hold yet, so that a review that broke off need not pay for them again.
    pub answers: Vec<Answer>,
    /// A digest of what they answer.
    pub answers_to: String,
}

impl Record {
    pub fn read(folder: &Path) -> Result<Option<Self>, Error> {
        read_versioned(&folder.join(FILE))
    }

    pub fn write(&self, folder: &Path) -> Result<(), Error> {
        write_versioned(&folder.join(FILE), self)
    }

    pub fn note(&mut self, run: AgentRun, result: RunResult) {
        match run.session {
            Some(session) => drop(self.sessions.insert(run.name, session)),
            None => drop(self.sessions.remove(&run.name)),
        }
        match result {
            RunResult::Reviewed(answer) => self.answers.push(*answer),
            RunResult::Picked(pick) => self.pick = Some(pick),
            _ => {}
        }
    }

    /// The trees that a later delta may start from.
    pub fn trees(&self) -> Vec<&TreeId> {
        let ruled_on = self
            .ledger
            .standings()
            .values()
            .map(|standing| &standing.subject.tree);
        ruled_on.chain(self.ledger.anchored_in()).collect()
    }
}
