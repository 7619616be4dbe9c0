//! What is remembered of one branch or pull request.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use galley_contract::{CommitId, Session, Stored, TreeId, digest, one_line};
use galley_review::{Answer, Ledger, Pick};
use galley_store::{read_versioned, write_versioned};
use galley_task::{Conversations, OpenRound, ReviewState, RoundState};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::target::folder_name;
use crate::Result;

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

/// The history of one line of work.
#[derive(Debug, Clone, Default)]
pub(super) struct Record {
    pub line: Option<Line>,
    /// The main checkout that last reviewed it, and holds its pins.
    pub repo: PathBuf,
    /// When Galley first saw that its pull request was closed, or its branch gone.
    pub ended: Option<Timestamp>,
    pub state: ReviewState,
    /// A digest of what the open round's answers answer.
    pub answers_to: String,
}

/// The stored form of a [`Record`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredRecord {
    line: Option<Line>,
    repo: PathBuf,
    ended: Option<Timestamp>,
    ledger: Ledger,
    pick: Option<Pick>,
    sessions: BTreeMap<String, Session>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    stand_ins: BTreeMap<String, (String, Option<String>)>,
    /// Kept so that a review which broke off need not pay for them again.
    answers: Vec<Answer>,
    answers_to: String,
}

/// Version 2 has the ledger's judges, which version 1 would drop.
impl Stored for StoredRecord {
    const VERSION: u32 = 2;
}

impl Record {
    pub fn read(folder: &Path) -> Result<Option<Self>, galley_store::Error> {
        Ok(
            read_versioned(&folder.join(FILE))?.map(|stored: StoredRecord| Self {
                line: stored.line,
                repo: stored.repo,
                ended: stored.ended,
                state: ReviewState {
                    ledger: stored.ledger,
                    pick: stored.pick,
                    round: RoundState::Open(OpenRound {
                        answers: stored.answers,
                        ..OpenRound::default()
                    }),
                    reviewers: Conversations {
                        sessions: stored.sessions,
                        stand_ins: stored.stand_ins,
                        runs: BTreeMap::new(),
                    },
                },
                answers_to: stored.answers_to,
            }),
        )
    }

    pub fn write(&self, folder: &Path) -> Result {
        let stored = StoredRecord {
            line: self.line.clone(),
            repo: self.repo.clone(),
            ended: self.ended,
            ledger: self.state.ledger.clone(),
            pick: self.state.pick.clone(),
            sessions: self.state.reviewers.sessions.clone(),
            stand_ins: self.state.reviewers.stand_ins.clone(),
            answers: self.state.pending_answers().to_vec(),
            answers_to: self.answers_to.clone(),
        };
        Ok(write_versioned(&folder.join(FILE), &stored)?)
    }

    /// Drops the open round's answers, unless they answer the question with this digest.
    pub fn keep_answers_to(&mut self, question: String) {
        if question != self.answers_to
            && let RoundState::Open(round) = &mut self.state.round
        {
            round.answers.clear();
            round.second_opinion = None;
        }
        self.answers_to = question;
    }

    /// The trees that a later delta may start from.
    pub fn trees(&self) -> Vec<&TreeId> {
        let ledger = &self.state.ledger;
        let ruled_on = ledger
            .standings()
            .values()
            .map(|standing| &standing.subject.tree);
        ruled_on.chain(ledger.anchored_in()).collect()
    }
}
