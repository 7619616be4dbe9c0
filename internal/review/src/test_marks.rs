//! What a changed line does to a file's tests: it defines one, asserts something or skips one.

use std::hash::{DefaultHasher, Hasher};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use galley_contract::{ChangedLine, OrLog, RepoPath};

use crate::file_kind::{is_prose, is_snapshot, is_test, may_hold_inline_tests};

/// Marks are looked for this far into a line.
const REACH: usize = 160;
/// The most definitions and assertions that are remembered of one file.
const MAX_MARKS: usize = 20_000;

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
    "public function test",
    "test '",
    "it.each",
    "test.each",
    "@ParameterizedTest",
    "TEST_CASE(",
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
/// How the word starts that asserts something.
const ASSERTION_MARKS: &[&str] = &[
    "assert",
    "Assert.",
    "ASSERT_",
    "EXPECT_",
    "XCTAssert",
    "REQUIRE(",
    "CHECK(",
    "expect(",
    "expect {",
    "is_expected.",
    "require.",
    "refute",
    "pytest.raises",
    "should.",
    "should(",
    "Should()",
    "t.Error",
    "t.Fatal",
    "t.Fail",
];
/// How a line starts that may name an assertion without making one.
const OTHER_STARTS: &[&str] = &[
    "import ", "from ", "use ", "using ", "const ", "def ", "fn ", "func ", "* ", "-- ", "\"", "'",
];
/// Assertions that cannot fail, as [`essence`] spells them.
const EMPTY_ASSERTIONS: &[&str] = &[
    "asserttrue",
    "assert1",
    "assert(true)",
    "assert!(true)",
    "assert.ok(true)",
    "assert.true(true)",
    "asserttrue(true)",
    "expect(true).tobe(true)",
    "expect(true).tobetruthy()",
];

static MARKS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .build(TEST_MARKS.iter().chain(SKIP_MARKS).chain(ASSERTION_MARKS))
        .or_log("build the search for test marks")
});

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum MarkKind {
    Test,
    Assertion,
}

/// A changed line that defines a test or asserts something.
#[derive(Debug)]
pub(crate) struct Mark {
    pub kind: MarkKind,
    pub added: bool,
    pub line: u32,
    /// A hash of the text that indentation and the style of quotes do not change.
    pub key: u64,
}

/// The marks on the changed lines of one file.
#[derive(Debug, Default)]
pub(crate) struct TestMarks {
    pub marks: Vec<Mark>,
    /// The skips that were added, less those that were removed.
    pub skips: i64,
    /// Whether a line of a documentation test was added.
    adds_doctest: bool,
    /// Prose and snapshots only quote code.
    is_code: bool,
    /// Outside tests, an assertion is part of the program.
    counts_assertions: bool,
    is_rust: bool,
    /// The last mark is an attribute such as `#[test]`, and the test's name is still to come.
    awaits_name: bool,
}

impl TestMarks {
    pub fn of(path: &RepoPath) -> Self {
        Self {
            is_code: !is_prose(path) && !is_snapshot(path),
            counts_assertions: is_test(path) || may_hold_inline_tests(path),
            is_rust: path.as_bytes().ends_with(b".rs"),
            ..Self::default()
        }
    }

    /// Whether the change adds a test or alters what one asserts.
    pub fn adds_or_alters_tests(&self) -> bool {
        self.adds_doctest || self.marks.iter().any(|mark| mark.added)
    }

    pub fn note(&mut self, line: &ChangedLine<'_>) {
        if !self.is_code {
            return;
        }
        let whole = line.text.trim_ascii();
        let text = whole.get(..REACH).unwrap_or(whole);
        self.adds_doctest |= line.added && text.starts_with(b">>> ");
        self.take_name(line, text);
        let mut has_asserted = false;
        for found in MARKS.iter().flat_map(|marks| marks.find_iter(text)) {
            let (before, rest) = text.split_at(found.start());
            let starts_word = before
                .last()
                .is_none_or(|byte| !byte.is_ascii_alphanumeric() && !b"_\"'`".contains(byte));
            let index = found.pattern().as_usize();
            if index < TEST_MARKS.len() {
                if before.is_empty() {
                    self.push(MarkKind::Test, line, text);
                    self.awaits_name = is_attribute(text);
                }
            } else if index < TEST_MARKS.len() + SKIP_MARKS.len() {
                if starts_word {
                    self.skips += if line.added { 1 } else { -1 };
                }
            } else if starts_word && !has_asserted && self.is_assertion(before, rest) {
                self.push(MarkKind::Assertion, line, text);
                has_asserted = true;
            }
        }
    }

    /// Makes the key of an attribute that of the function under it, which tells tests apart.
    fn take_name(&mut self, line: &ChangedLine<'_>, text: &[u8]) {
        if !self.awaits_name || is_attribute(text) {
            return;
        }
        self.awaits_name = false;
        if let Some(mark) = self.marks.last_mut()
            && mark.added == line.added
        {
            mark.key = key(text);
        }
    }

    /// Whether the line asserts something, given its text `before` a mark and the `rest`.
    fn is_assertion(&self, before: &[u8], rest: &[u8]) -> bool {
        let before = String::from_utf8_lossy(before);
        let is_comment = ["//", "/*", "# "].iter().any(|sign| before.contains(sign))
            || (before == "#" && !rest.starts_with(b"expect("));
        let only_names_it = OTHER_STARTS.iter().any(|start| before.starts_with(start))
            || rest.starts_with(b"assertion")
            || rest.starts_with(b"asserts");
        // In Rust, `expect` unwraps a value.
        let is_other_call = self.is_rust && !rest.starts_with(b"assert");
        let essence = essence(rest);
        let cannot_fail = EMPTY_ASSERTIONS
            .iter()
            .any(|empty| essence.eq_ignore_ascii_case(empty.as_bytes()));
        self.counts_assertions && !(is_comment || only_names_it || is_other_call || cannot_fail)
    }

    fn push(&mut self, kind: MarkKind, line: &ChangedLine<'_>, text: &[u8]) {
        if self.marks.len() < MAX_MARKS {
            self.marks.push(Mark {
                kind,
                added: line.added,
                line: line.number,
                key: key(text),
            });
        }
    }
}

fn is_attribute(text: &[u8]) -> bool {
    matches!(text.first(), Some(b'#' | b'@' | b'[')) && !text.contains(&b'{')
}

/// `text` without what a formatter may change.
fn essence(text: &[u8]) -> Vec<u8> {
    let is_style = |byte: &u8| byte.is_ascii_whitespace() || b"\"'`;,".contains(byte);
    let kept = text.iter().filter(|byte| !is_style(byte));
    kept.copied().collect()
}

fn key(text: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(&essence(text));
    hasher.finish()
}
