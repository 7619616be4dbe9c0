//! Choosing the files that travel with a job, and putting them in place at the other end.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use galley_contract::{Error, OrLog, RepoPath, head_and_tail};
use galley_review::redact;
use galley_vcs::ParcelFiles;
use galley_work::{EvidenceName, Question};

use crate::{JobRequest, Result};

/// A longer file of evidence comes back without its middle.
const MAX_FILE_BYTES: usize = 8 << 20;
/// Once a job's evidence has reached this, each further file keeps only its two ends.
const MAX_TOTAL_BYTES: usize = 64 << 20;
const SHORT_FILE_BYTES: usize = 16 << 10;

/// The files under `evidence` that `request` reads: the task's inputs, and the checks' logs.
pub fn gather_inputs(evidence: &Path, request: &JobRequest) -> Result<ParcelFiles> {
    let mut files = BTreeMap::new();
    for input in &request.checkout.inputs {
        let content = fs_err::read(evidence.join(&input.copy))?;
        files.insert(name_of(input.copy.as_ref())?, content);
    }
    for call in request.calls() {
        let Question::Review(review) = &call.question else {
            continue;
        };
        for check in &review.checks {
            let log = EvidenceName::new(&check.log);
            if let Some(text) = read_masked(&evidence.join(&log), MAX_FILE_BYTES) {
                files.insert(name_of(log.as_ref())?, text);
            }
        }
    }
    Ok(files.into_iter().collect())
}

/// The files in `folders` of `evidence`, with their secrets masked.
pub fn gather_evidence(evidence: &Path, folders: &[EvidenceName]) -> ParcelFiles {
    let mut files = BTreeMap::new();
    let mut total = 0;
    let walks = folders
        .iter()
        .flat_map(|folder| walkdir::WalkDir::new(evidence.join(folder)).follow_root_links(false));
    for entry in walks.flatten().filter(|it| it.file_type().is_file()) {
        let relative = entry.path().strip_prefix(evidence).unwrap_or(entry.path());
        let limit = if total < MAX_TOTAL_BYTES {
            MAX_FILE_BYTES
        } else {
            SHORT_FILE_BYTES
        };
        if let Some(name) = name_of(relative).or_log("name a file of evidence")
            && !files.contains_key(&name)
            && let Some(text) = read_masked(entry.path(), limit)
        {
            total += text.len();
            files.insert(name, text);
        }
    }
    files.into_iter().collect()
}

/// Writes `files` under `evidence`.
pub fn write_files(evidence: &Path, files: &ParcelFiles) -> Result {
    for (name, content) in files {
        let path = evidence.join(name.as_path());
        fs_err::create_dir_all(path.parent().unwrap_or(evidence))?;
        fs_err::write(&path, content)?;
    }
    Ok(())
}

fn read_masked(path: &Path, limit: usize) -> Option<Vec<u8>> {
    let bytes = fs_err::read(path).or_log("read a file of evidence")?;
    let text = String::from_utf8_lossy(&bytes);
    Some(head_and_tail(&redact(&text), limit).into_bytes())
}

fn name_of(relative: &Path) -> Result<RepoPath> {
    RepoPath::new(relative.as_os_str().as_bytes()).map_err(|it| Error::internal(it.to_string()))
}
