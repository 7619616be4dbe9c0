//! The ledger, hidden in the summary, for a run that has no history of its own.

use base64::prelude::{BASE64_STANDARD, Engine};
use galley_contract::{CommitId, OrLog, TreeId, head_and_tail};
use galley_review::{Ledger, Pick, redact};
use miniz_oxide::{deflate, inflate};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::forge::{Forge, Thread};

const VERSION: u32 = 1;
const OPENING: &str = "<!-- galley:record ";
const MAX_UNPACKED_BYTES: usize = 32 << 20;
/// The fields that can be shortened without losing an id, a place or a state.
const PROSE: [&str; 4] = ["detail", "reason", "evidence", "summary"];

/// A review as it stands after a round.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reviewed {
    pub head: CommitId,
    /// The merge base that `head` was compared with.
    pub base: CommitId,
    pub tree: TreeId,
    pub passed: bool,
    pub ledger: Ledger,
    #[serde(default)]
    pub pick: Option<Pick>,
}

/// The review that Galley last posted under this login, if any. A copy in anyone else's comment is
/// ignored.
pub fn recall(forge: &dyn Forge, number: u64) -> Result<Option<Reviewed>> {
    Ok(stored(&forge.threads(number)?)?.and_then(unpack))
}

/// The summary's record line.
pub(super) fn stored(threads: &[Thread]) -> Result<Option<&str>> {
    let line = super::summary_thread(threads).and_then(|(_, body)| body.lines().nth(1));
    match line.and_then(split) {
        Some((version, _)) if version > VERSION => Err(Error::setup(
            "a newer Galley reviewed this pull request",
            "Upgrade Galley to go on with it",
        )),
        found => Ok(found.and(line)),
    }
}

/// One line of at most `limit` characters, or nothing if even the bare ledger is larger.
pub(super) fn pack(reviewed: &Reviewed, limit: usize) -> String {
    let mut value = serde_json::to_value(reviewed)
        .or_log("store the review")
        .unwrap_or_default();
    let mut lines = [usize::MAX, 400, 100, 0].into_iter().map(|most| {
        shorten(&mut value, false, most);
        let packed = deflate::compress_to_vec(value.to_string().as_bytes(), 9);
        format!("{OPENING}{VERSION} {} -->", BASE64_STANDARD.encode(packed))
    });
    lines.find(|line| line.len() <= limit).unwrap_or_default()
}

fn split(line: &str) -> Option<(u32, &str)> {
    let (version, packed) = line
        .trim_end()
        .strip_prefix(OPENING)?
        .strip_suffix(" -->")?
        .split_once(' ')?;
    Some((version.parse().ok()?, packed))
}

fn unpack(line: &str) -> Option<Reviewed> {
    let (_, encoded) = split(line)?;
    let packed = BASE64_STANDARD
        .decode(encoded)
        .or_log("decode the stored review")?;
    let json = inflate::decompress_to_vec_with_limit(&packed, MAX_UNPACKED_BYTES)
        .or_log("unpack the stored review")?;
    serde_json::from_slice(&json).or_log("read the stored review")
}

/// Masks the secrets in every text, and cuts each text of prose to about `most` bytes.
fn shorten(value: &mut Value, prose: bool, most: usize) {
    match value {
        Value::String(text) if prose && most == 0 => text.clear(),
        Value::String(text) => {
            *text = head_and_tail(&redact(text), if prose { most } else { usize::MAX })
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shorten(item, false, most)),
        Value::Object(fields) => {
            fields
                .iter_mut()
                .for_each(|(name, field)| shorten(field, PROSE.contains(&name.as_str()), most));
        }
        _ => {}
    }
}
