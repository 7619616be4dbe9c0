//! What a file is, going by its name.

use galley_contract::RepoPath;

const LOCKFILES: &[&str] = &[
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "go.sum",
    "go.work.sum",
    "package.resolved",
];
const GENERATED_ENDINGS: &[&str] = &[
    ".lock",
    ".lockb",
    ".lockfile",
    ".lock.json",
    ".lock.hcl",
    ".min.js",
    ".min.css",
    ".js.map",
    ".css.map",
    ".pb.go",
    ".pb.cc",
    ".pb.h",
    "_pb2.py",
    "_pb2.pyi",
    "_pb2_grpc.py",
    ".g.dart",
    ".freezed.dart",
    ".designer.cs",
    ".gen.go",
    ".gen.ts",
];
const GENERATED_FOLDERS: &[&str] = &["generated", "__generated__", "node_modules"];
const TEST_FOLDERS: &[&str] = &["test", "tests", "__tests__", "spec", "e2e"];
/// Folders that hold what tests read or share, wherever they lie.
const TEST_DATA_FOLDERS: &[&str] = &[
    "testdata",
    "test_data",
    "test-data",
    "test_fixtures",
    "test-fixtures",
    "testfixtures",
    "__fixtures__",
    "__mocks__",
    "androidtest",
    "integrationtest",
    "cypress",
];
const SNAPSHOT_FOLDERS: &[&str] = &["__snapshots__", "__image_snapshots__", "golden", "goldens"];
const SNAPSHOT_ENDINGS: &[&str] = &[".snap", ".snapshot", ".golden", ".ambr"];
/// Among tests, a folder or an ending of one of these names marks an expected output.
const EXPECTED_WORDS: &[&str] = &["snapshots", "expected", "baselines", "stdout", "stderr"];
const PROSE_ENDINGS: &[&str] = &[".md", ".mdx", ".rst", ".adoc"];

pub(crate) fn lowercase_name(path: &RepoPath) -> String {
    String::from_utf8_lossy(path.file_name()).to_ascii_lowercase()
}

fn lies_in(path: &RepoPath, folders: &[&str]) -> bool {
    let mut parts = path.as_bytes().rsplit(|byte| *byte == b'/').skip(1);
    parts.any(|part| {
        folders
            .iter()
            .any(|folder| part.eq_ignore_ascii_case(folder.as_bytes()))
    })
}

/// Whether the file is a lockfile or a tool's output. A header that says so does not count: anyone
/// can type one.
pub(crate) fn is_generated(path: &RepoPath) -> bool {
    let name = lowercase_name(path);
    LOCKFILES.contains(&name.as_str())
        || GENERATED_ENDINGS
            .iter()
            .any(|ending| name.ends_with(ending))
        || [".generated.", "_generated."]
            .iter()
            .any(|part| name.contains(part))
        || lies_in(path, GENERATED_FOLDERS)
}

pub(crate) fn is_prose(path: &RepoPath) -> bool {
    let name = lowercase_name(path);
    PROSE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether the file belongs to a project's tests: a test, a fixture or a snapshot.
pub fn is_test_file(path: &RepoPath) -> bool {
    is_test(path)
        || is_snapshot(path)
        || lies_in(path, TEST_DATA_FOLDERS)
        || (lies_in(path, TEST_FOLDERS) && !lies_in(path, &["doc", "docs"]))
        || lowercase_name(path) == "conftest.py"
}

/// Whether the file is in a language whose tests usually lie in the source file itself.
pub(crate) fn may_hold_inline_tests(path: &RepoPath) -> bool {
    let name = lowercase_name(path);
    [".rs", ".zig"].iter().any(|ending| name.ends_with(ending))
}

/// Whether the file holds the output that a test expects.
pub(crate) fn is_snapshot(path: &RepoPath) -> bool {
    let name = lowercase_name(path);
    let is_among_tests = lies_in(path, TEST_FOLDERS) || lies_in(path, TEST_DATA_FOLDERS);
    let says_expected = lies_in(path, EXPECTED_WORDS) || name.starts_with("expected");
    let ending = name.rsplit('.').next().unwrap_or_default();
    SNAPSHOT_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || [".approved.", ".verified.", ".golden."]
            .iter()
            .any(|part| name.contains(part))
        || lies_in(path, SNAPSHOT_FOLDERS)
        || (is_among_tests && (says_expected || EXPECTED_WORDS.contains(&ending)))
}

/// Whether the file is the code of a test.
pub(crate) fn is_test(path: &RepoPath) -> bool {
    let name = String::from_utf8_lossy(path.file_name());
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    let named_so = stem.starts_with("test_")
        || stem.starts_with("test-")
        || name.ends_with(".bats")
        || matches!(stem, "test" | "tests")
        || [
            "_test",
            "_tests",
            ".test",
            "-test",
            "_spec",
            ".spec",
            ".cy",
            "_unittest",
            "Test",
            "Tests",
        ]
        .iter()
        .any(|e| stem.ends_with(e));
    (named_so || lies_in(path, TEST_FOLDERS)) && !is_prose(path)
}
