//! What reviewers are told to look at: the ways in which a change can pass its checks without being
//! right.

use std::collections::BTreeSet;

use galley_contract::{Change, Check, FileDiff, RepoPath, count, some_of};

use crate::command::{lists, program_name, run_by, simple_commands};
use crate::file_kind::{is_snapshot, is_test, lowercase_name};
use crate::inspection::FileNotes;
use crate::lost_tests::losses;
use crate::redact;

const MAX_NAMED: usize = 20;

/// Programs, and how the names of the files that configure them start.
const CONFIGURATION: &[(&str, &str)] = &[
    ("make gmake", "makefile gnumakefile"),
    ("just", "justfile .justfile"),
    ("task", "taskfile."),
    (
        "cargo",
        "cargo.toml clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml nextest.toml \
         rust-toolchain",
    ),
    (
        "npm npx pnpm yarn bun jest vitest mocha eslint tsc",
        "package.json jest.config. vitest.config. .mocharc eslint.config. .eslintrc \
         .eslintignore tsconfig. playwright.config. biome.json",
    ),
    (
        "pytest tox nox ruff mypy flake8",
        "pyproject.toml setup.cfg tox.ini pytest.ini conftest.py noxfile.py ruff.toml .ruff.toml \
         mypy.ini .flake8 .coveragerc",
    ),
    ("golangci-lint", ".golangci."),
    ("mvn mvnw", "pom.xml"),
    ("gradle gradlew", "build.gradle settings.gradle"),
    ("rake rspec rubocop", "rakefile .rspec .rubocop.yml"),
    ("cmake ctest", "cmakelists.txt"),
    ("phpunit", "phpunit.xml"),
    ("pre-commit", ".pre-commit-config."),
    ("shellcheck", ".shellcheckrc"),
];

/// Every warning about a change, a sentence each.
pub(crate) fn all(
    files: &[FileNotes],
    diff: &[FileDiff],
    checks: &[Check],
    inputs: &[&RepoPath],
) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut warn = |what: &str, places: Vec<String>| {
        if !places.is_empty() {
            warnings.push(redact(&format!("{what}: {}", some_of(places, MAX_NAMED))).into_owned());
        }
    };

    for (what, places) in weakened_tests(files, diff) {
        warn(what, places);
    }

    let paths: BTreeSet<&RepoPath> = diff
        .iter()
        .flat_map(|file| [&file.path, file.old_path()])
        .collect();
    for check in checks {
        let what = format!(
            "The script or configuration of the check `{}` changed",
            check.id
        );
        warn(&what, own_files(check, &paths));
    }
    let profiles = paths
        .iter()
        .filter(|path| path.as_bytes().starts_with(b".galley/"));
    warn(
        "Galley's own checks or review rules changed",
        profiles.map(ToString::to_string).collect(),
    );

    let copies = files
        .iter()
        .filter_map(|file| Some((file.copy_of.as_ref()?, &file.path)));
    // A binary file has no lines to compare, so only its name can give it away.
    let binaries = diff
        .iter()
        .filter(|file| file.binary && file.change == Change::Added);
    let namesakes = binaries.filter_map(|file| {
        let name = file.path.file_name();
        let input = inputs.iter().find(|input| input.file_name() == name)?;
        Some((*input, &file.path))
    });
    let copies = copies
        .chain(namesakes)
        .map(|(input, copy)| format!("{input} into {copy}"));
    warn(
        "An input that is not to be committed was copied",
        copies.collect(),
    );

    let conflicted = files.iter().filter(|file| file.conflict_marker);
    warn(
        "Conflict markers were added",
        conflicted.map(|file| file.path.to_string()).collect(),
    );
    warnings
}

/// Each way in which tests can be weakened, with the files in which they were.
fn weakened_tests(files: &[FileNotes], diff: &[FileDiff]) -> [(&'static str, Vec<String>); 6] {
    let deleted = diff.iter().filter(|file| {
        file.change == Change::Deleted && is_test(&file.path) && !is_snapshot(&file.path)
    });
    let mut deleted: BTreeSet<&RepoPath> = deleted.map(|file| &file.path).collect();
    let mut fewer_tests = Vec::new();
    let mut fewer_assertions = Vec::new();
    for (FileNotes { path, .. }, loss) in files.iter().zip(losses(files, diff)) {
        if loss.tests == 0 && loss.moved_tests > 0 {
            deleted.remove(path);
        }
        if deleted.contains(path) {
            continue;
        }
        if loss.tests > 0 {
            fewer_tests.push(format!("{path} ({})", count(loss.tests, "test")));
        } else if loss.assertions > 0 {
            fewer_assertions.push(format!("{path} ({})", count(loss.assertions, "assertion")));
        }
    }
    let deleted = deleted.iter().map(ToString::to_string);
    let renamed = diff
        .iter()
        .filter(|file| file.renamed_from.as_ref().is_some_and(is_test) && !is_test(&file.path))
        .map(|file| format!("{} to {}", file.old_path(), file.path));
    let skipping = files.iter().filter(|file| file.tests.skips > 0);
    let skipping = skipping.map(|file| file.path.to_string());
    let snapshots = diff.iter().filter(|file| alters_snapshot(file));
    let snapshots = snapshots.map(|file| file.path.to_string());
    [
        ("Test files were deleted", deleted.collect()),
        (
            "Test files were renamed and may no longer run",
            renamed.collect(),
        ),
        ("Tests were deleted", fewer_tests),
        ("Assertions were removed", fewer_assertions),
        ("Tests are newly skipped", skipping.collect()),
        ("Snapshots or golden files changed", snapshots.collect()),
    ]
}

/// Whether the file is an expected output that the base had, and that now says something else.
fn alters_snapshot(file: &FileDiff) -> bool {
    let is_altered = match file.change {
        Change::Added => false,
        Change::Deleted => true,
        Change::Modified | Change::Renamed => file.binary || file.added + file.removed > 0,
    };
    is_altered && is_snapshot(file.old_path())
}

/// The changed files that a check runs or is configured by, as opposed to those that it examines.
fn own_files(check: &Check, changed: &BTreeSet<&RepoPath>) -> Vec<String> {
    let mut scripts = Vec::new();
    let mut settings = Vec::new();
    for words in check.commands.iter().flat_map(|line| simple_commands(line)) {
        scripts.extend(run_by(&words));
        scripts.extend(
            words
                .iter()
                .filter_map(|word| word.strip_prefix("--config=")),
        );
        scripts.extend(words.iter().skip_while(|word| **word != "--config").nth(1));
        let tools = CONFIGURATION
            .iter()
            .filter(|(tools, _)| words.iter().any(|w| lists(tools, program_name(w))));
        settings.extend(tools.flat_map(|(_, names)| names.split(' ')));
    }
    // A command may change folder first, so a script is known by the end of its path.
    let scripts: Vec<RepoPath> = scripts
        .into_iter()
        .filter_map(|script| RepoPath::new(script).ok())
        .collect();
    let is_own = |path: &RepoPath| {
        let name = lowercase_name(path);
        scripts
            .iter()
            .any(|script| path.as_path().ends_with(script.as_path()))
            || settings.iter().any(|start| name.starts_with(start))
    };
    changed
        .iter()
        .filter(|path| is_own(path))
        .map(ToString::to_string)
        .collect()
}
