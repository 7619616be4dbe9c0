//! One pass over a change's lines, in bounded memory.

use std::collections::{BTreeSet, HashMap};

use galley_contract::{Change, ChangedLine, Check, FileDiff, RepoPath};
use serde::{Deserialize, Serialize};

use crate::credentials::{self, Credential};
use crate::file_kind::is_test_file;
use crate::private_key::{self, Follows};
use crate::secrets::{Sign, signs};
use crate::test_marks::TestMarks;
use crate::{dependency_folders, warnings};

const MAX_HITS_IN_A_FILE: usize = 5;
/// A key's body starts within this many lines of its header.
const KEY_FIELD_LINES: u32 = 5;
/// A file is a copy of an input when it holds this share of it, or this much.
const COPIED_PERCENT: usize = 60;
const COPIED_BYTES: usize = 2000;

/// Where a secret is. The value is never kept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretHit {
    pub path: RepoPath,
    pub line: u32,
    /// The kind of secret, such as `GitHub token` or `private key`.
    pub kind: String,
}

/// What an [`Inspection`] found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inspected {
    /// The first few secrets of each file, whatever `allow_secrets` says.
    pub secrets: Vec<SecretHit>,
    /// What reviewers should look at closely, a sentence each.
    pub warnings: Vec<String>,
    /// The files that gained a conflict marker.
    pub conflict_markers: Vec<RepoPath>,
    /// The source files in which the change adds or alters tests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inline_tests: Vec<RepoPath>,
    /// The `node_modules` folders and virtual environments, or links of such a name, in which the
    /// change only adds files. A diff cannot show whether the base has such a folder already, so
    /// the caller takes out those that it has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub new_dependency_folders: Vec<RepoPath>,
}

/// Reads every changed line of a diff, a file's lines together and in order.
#[derive(Debug, Default)]
pub struct Inspection<'a> {
    /// Each context-only input, and the size of its lines in `input_lines`.
    inputs: Vec<(&'a RepoPath, usize)>,
    input_lines: HashMap<&'a [u8], Vec<usize>>,
    files: Vec<FileNotes>,
    /// The line of a key's header that waits for its body. This field and the next two are about
    /// the file that is being read.
    key_header: Option<u32>,
    copied_lines: BTreeSet<&'a [u8]>,
    copied_bytes: Vec<usize>,
}

/// What the lines of one file showed.
#[derive(Debug)]
pub(crate) struct FileNotes {
    pub path: RepoPath,
    pub tests: TestMarks,
    pub conflict_marker: bool,
    pub copy_of: Option<RepoPath>,
    secrets: Vec<(u32, &'static str)>,
    /// What the lines of a `.env` file hold, or `None` for another file.
    credentials: Option<Vec<(u32, Credential)>>,
}

impl<'a> Inspection<'a> {
    /// Starts an inspection. `inputs` are the `commit: false` inputs: where each lies in the
    /// worktree, and its bytes.
    pub fn new(inputs: impl IntoIterator<Item = (&'a RepoPath, &'a [u8])>) -> Self {
        let mut inspection = Self::default();
        for (index, (path, bytes)) in inputs.into_iter().enumerate() {
            let lines = bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
            let lines: BTreeSet<&[u8]> = lines.filter(|line| line.len() >= 4).collect();
            inspection
                .inputs
                .push((path, lines.iter().map(|line| line.len()).sum()));
            for line in lines {
                inspection.input_lines.entry(line).or_default().push(index);
            }
        }
        inspection
    }

    /// Reads the next changed line.
    pub fn feed(&mut self, line: ChangedLine<'_>) {
        if self.files.last().is_none_or(|file| file.path != *line.path) {
            self.files.push(FileNotes {
                path: line.path.clone(),
                tests: TestMarks::of(line.path),
                conflict_marker: false,
                copy_of: None,
                secrets: Vec::new(),
                credentials: credentials::is_env_file(line.path).then(Vec::new),
            });
            self.key_header = None;
            self.copied_lines.clear();
            self.copied_bytes = vec![0; self.inputs.len()];
        }
        let Some(file) = self.files.last_mut() else {
            return;
        };
        let text = line.text.trim_ascii();
        file.tests.note(&line);
        if !line.added {
            return;
        }
        file.conflict_marker |=
            line.text.starts_with(b"<<<<<<< ") || line.text.starts_with(b">>>>>>> ");
        file.note_secrets(text, line.number, &mut self.key_header);
        file.note_credential(text, line.number);

        let Some((text, owners)) = self.input_lines.get_key_value(text) else {
            return;
        };
        if self.copied_lines.insert(text) {
            for &index in owners {
                let (Some(copied), Some((input, size))) =
                    (self.copied_bytes.get_mut(index), self.inputs.get(index))
                else {
                    continue;
                };
                *copied += text.len();
                if *copied >= COPIED_BYTES || *copied * 100 >= size * COPIED_PERCENT {
                    file.copy_of = Some((*input).clone());
                }
            }
        }
    }

    /// Sums up what was found. `diff` describes the files whose lines were fed.
    pub fn finish(self, diff: &[FileDiff], checks: &[Check]) -> Inspected {
        let inputs: Vec<&RepoPath> = self.inputs.iter().map(|(path, _)| *path).collect();
        let mut found = Inspected {
            warnings: warnings::all(&self.files, diff, checks, &inputs),
            new_dependency_folders: dependency_folders::added_by(diff),
            ..Inspected::default()
        };
        let modified = diff.iter().filter(|file| file.change == Change::Modified);
        let modified: BTreeSet<&RepoPath> = modified.map(|file| &file.path).collect();
        for file in self.files {
            found
                .secrets
                .extend(file.hits(!modified.contains(&file.path)));
            if file.tests.adds_or_alters_tests() && !is_test_file(&file.path) {
                found.inline_tests.push(file.path.clone());
            }
            if file.conflict_marker {
                found.conflict_markers.push(file.path);
            }
        }
        found
    }
}

impl FileNotes {
    /// The first few secrets. A `.env` file that is meant to be shared, or that the base has, holds
    /// defaults and placeholders, so only a random value counts there.
    fn hits(&self, is_new: bool) -> Vec<SecretHit> {
        let is_private = is_new && !credentials::is_shared_env_file(&self.path);
        let mut secrets = self.secrets.clone();
        for (line, credential) in self.credentials.iter().flatten() {
            let is_known = self.secrets.iter().any(|(known, _)| known == line);
            if (is_private || credential.is_random) && !is_known {
                secrets.push((*line, credential.kind));
            }
        }
        secrets.truncate(MAX_HITS_IN_A_FILE);
        let hit = |(line, kind): (u32, &str)| SecretHit {
            path: self.path.clone(),
            line,
            kind: kind.to_owned(),
        };
        secrets.into_iter().map(hit).collect()
    }

    fn note_credential(&mut self, text: &[u8], number: u32) {
        let Some(found) = &mut self.credentials else {
            return;
        };
        let Some(credential) = credentials::on_env_line(&String::from_utf8_lossy(text)) else {
            return;
        };
        let alike = found.iter().filter(|(_, known)| *known == credential);
        if alike.count() < MAX_HITS_IN_A_FILE {
            found.push((number, credential));
        }
    }

    fn note_secrets(&mut self, text: &[u8], number: u32, key_header: &mut Option<u32>) {
        let mut note = |hit| {
            if self.secrets.len() < MAX_HITS_IN_A_FILE && !self.secrets.contains(&hit) {
                self.secrets.push(hit);
            }
        };
        let mut after_header = key_header
            .take()
            .filter(|at| number.abs_diff(*at) <= KEY_FIELD_LINES)
            .map(|at| (at, text));
        let mut signs = signs(text);
        loop {
            if let Some((header, rest)) = after_header.take() {
                match private_key::follows(rest) {
                    Follows::Body => note((header, "private key")),
                    Follows::Nothing => *key_header = Some(header),
                    Follows::OtherText => {}
                }
            }
            match signs.next() {
                Some(Sign::Token(kind, _)) => note((number, kind)),
                Some(Sign::KeyMarker(at)) => {
                    after_header = private_key::after_header(text, &at).map(|r| (number, r))
                }
                None => return,
            }
        }
    }
}
