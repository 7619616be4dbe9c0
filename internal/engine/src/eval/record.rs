//! What is remembered of the reviews of one change, so that none is paid for twice.

use std::collections::BTreeMap;
use std::path::Path;

use galley_contract::{Error, RepoPath, ReviewSettings, Stored, Usage, digest};
use galley_review::Answer;
use galley_store::read_versioned;
use serde::{Deserialize, Serialize};

use crate::Result;

/// One round to hold on a change: who takes part, and what they have answered already.
pub(super) struct Lineup {
    pub review: ReviewSettings,
    pub answers: Vec<Answer>,
}

impl Lineup {
    /// The name of its measurement. Another release may have other prompts, so it measures again.
    pub fn key(&self) -> String {
        let parts = serde_json::json!([env!("CARGO_PKG_VERSION"), self.review, self.answers]);
        digest(parts.to_string())
    }
}

/// The measurements of one change, by [`Lineup::key`].
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub measurements: BTreeMap<String, Measurement>,
}

impl Stored for Record {
    const VERSION: u32 = 1;
}

impl Record {
    pub fn read(file: &Path) -> Result<Self> {
        match read_versioned(file) {
            Err(galley_store::Error::Damaged { path, cause, .. }) => Err(Error::needs_user(
                format!("{} is damaged: {cause}", path.display()),
            )
            .hint("Delete it, and that change is reviewed again")),
            read => Ok(read?.unwrap_or_default()),
        }
    }

    pub fn get(&self, lineup: &Lineup) -> Option<&Measurement> {
        self.measurements.get(&lineup.key())
    }

    /// Whether `lineup` is still to be asked, or gave no usable answer when it was.
    pub fn lacks(&self, lineup: &Lineup) -> bool {
        self.get(lineup).is_none_or(|it| it.unanswered)
    }
}

/// What came of one [`Lineup`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Measurement {
    /// The answer of a reviewer that was asked alone.
    pub answer: Option<Answer>,
    /// Whether a reviewer gave no usable answer in two tries.
    pub unanswered: bool,
    pub blockers: Vec<Blocker>,
    pub calls: usize,
    pub usage: Usage,
    pub duration_ms: u64,
}

/// A finding that would have kept the change from passing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Blocker {
    pub file: Option<RepoPath>,
    pub line: Option<u32>,
    pub title: String,
}
