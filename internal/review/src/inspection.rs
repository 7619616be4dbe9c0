//! One pass over a change's lines, in bounded memory.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use galley_contract::{ChangedLine, Check, FileDiff, OrLog, RepoPath};
use serde::{Deserialize, Serialize};

use crate::file_kind::{is_prose, is_test_file};
use crate::private_key::{self, Follows};
use crate::secrets::{Sign, signs};
use crate::warnings;

const MAX_HITS_IN_A_FILE: usize = 5;
/// A key's body starts within this many lines of its header.
const KEY_FIELD_LINES: u32 = 5;
/// A file is a copy of an input when it holds this share of it, or this much.
const COPIED_PERCENT: usize = 60;
const COPIED_BYTES: usize = 2000;
/// Test definitions and skip marks are looked for this far into a line.
const MARK_REACH: usize = 160;

/// How a line that defines a test starts.
const TEST_MARKS: &[&str] = &[
    "#[test]",
    "#[tokio::test",
    "#[rstest",
    "def test",
    "async def test",
    "func Test",
    "it(",
    "test(",
    "it '",
    "it \"",
    "test \"",
    "@Test",
    "@test ",
    "[Fact",
    "[Theory",
    "[Test]",
    "[TestMethod",
    "TEST(",
    "TEST_F(",
    "func test",
];
/// What switches a test off, or all the others.
const SKIP_MARKS: &[&str] = &[
    "#[ignore",
    "pytest.mark.skip",
    "pytest.mark.xfail",
    "pytest.skip(",
    "unittest.skip",
    "unittest.expectedFailure",
    "@skip",
    "self.skipTest(",
    "t.Skip",
    "it.skip",
    "test.skip",
    "describe.skip",
    "it.only",
    "test.only",
    "describe.only",
    "xit(",
    "xit '",
    "xit \"",
    "xtest(",
    "xdescribe",
    "fdescribe(",
    "@Disabled",
    "@Ignore",
    "[Ignore",
    "[Fact(Skip",
    "GTEST_SKIP",
    "XCTSkip",
    "markTestSkipped",
];

static MARKS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .build(TEST_MARKS.iter().chain(SKIP_MARKS))
        .or_log("build the search for test marks")
});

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
    /// The tests that were added, less those that were removed.
    pub tests: i64,
    pub skips: i64,
    pub touches_tests: bool,
    pub conflict_marker: bool,
    pub copy_of: Option<RepoPath>,
    secrets: Vec<(u32, &'static str)>,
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
                tests: 0,
                skips: 0,
                touches_tests: false,
                conflict_marker: false,
                copy_of: None,
                secrets: Vec::new(),
            });
            self.key_header = None;
            self.copied_lines.clear();
            self.copied_bytes = vec![0; self.inputs.len()];
        }
        let Some(file) = self.files.last_mut() else {
            return;
        };
        let text = line.text.trim_ascii();
        file.note_marks(text, if line.added { 1 } else { -1 });
        if !line.added {
            return;
        }
        file.conflict_marker |=
            line.text.starts_with(b"<<<<<<< ") || line.text.starts_with(b">>>>>>> ");
        file.note_secrets(text, line.number, &mut self.key_header);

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
            ..Inspected::default()
        };
        for FileNotes {
            path,
            secrets,
            conflict_marker,
            touches_tests,
            ..
        } in self.files
        {
            let hit = |(line, kind): (u32, &str)| SecretHit {
                path: path.clone(),
                line,
                kind: kind.to_owned(),
            };
            found.secrets.extend(secrets.into_iter().map(hit));
            if touches_tests && !is_test_file(&path) && !is_prose(&path) {
                found.inline_tests.push(path.clone());
            }
            if conflict_marker {
                found.conflict_markers.push(path);
            }
        }
        found
    }
}

impl FileNotes {
    fn note_marks(&mut self, text: &[u8], step: i64) {
        let text = text.get(..MARK_REACH).unwrap_or(text);
        for mark in MARKS.iter().flat_map(|marks| marks.find_iter(text)) {
            let before = text.get(..mark.start()).and_then(<[u8]>::last);
            if mark.pattern().as_usize() < TEST_MARKS.len() {
                self.tests += if before.is_none() { step } else { 0 };
                self.touches_tests |= before.is_none() && step > 0;
            } else if before
                .is_none_or(|byte| !byte.is_ascii_alphanumeric() && !b"_\"'`".contains(byte))
            {
                self.skips += step;
            }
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
