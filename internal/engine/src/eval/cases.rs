//! Finding the bug fixes in a history, and making a case of each.

use galley_contract::{CommitId, RepoPath, Settings, TreeId, one_line};
use galley_review::{Inspection, check_inspected, is_test_file, redact};
use galley_vcs::{LoggedCommit, Patch, Repo};
use serde::Serialize;

use crate::Result;

pub(super) const MAX_COMMITS: usize = 20_000;
/// A larger fix holds more than its fault, so its lines would not say where that is.
pub(super) const MAX_LINES: u64 = 40;
pub(super) const MAX_FILES: usize = 3;
/// How far from a planted line a finding may be, and still count.
const TOLERANCE: u32 = 3;

const FIX_WORDS: &str = "fix fixes fixed bug bugfix hotfix crash regression";
/// A subject with one of these is about something that no run of the program would show.
const COSMETIC_WORDS: &str = "typo typos spelling wording doc docs docstring docstrings \
    documentation comment comments readme changelog lint lints linter linting style formatting \
    whitespace warning warnings typing mypy pyright flake8 clippy eslint rustfmt ci revert";
const SOURCE_ENDINGS: &str = "c cc cjs clj cpp cs cxx dart erl ex go h hpp hs java jl js jsx kt \
    lua m mjs ml mm php pl py r rb rs scala sh sql svelte swift ts tsx vue zig";
const OTHER_FOLDERS: &str = "doc docs example examples vendor node_modules dist";

/// One bug fix, without its tests, its prose or its message.
#[derive(Debug, Clone)]
pub(super) struct Case {
    pub commit: CommitId,
    pub subject: String,
    /// The tree of the fix's parent.
    pub faulty: TreeId,
    /// The same, with the fix's source code.
    pub fixed: TreeId,
    pub paths: Vec<RepoPath>,
    pub fault: Vec<PlantedLines>,
}

/// Lines of the faulty tree that the fix changed, or those around a gap that it filled.
#[derive(Debug, Clone, Serialize)]
pub struct PlantedLines {
    pub file: RepoPath,
    pub first: u32,
    pub last: u32,
}

impl PlantedLines {
    pub(super) fn are_near(&self, file: &RepoPath, line: u32) -> bool {
        let near = self.first.saturating_sub(TOLERANCE)..=self.last.saturating_add(TOLERANCE);
        self.file == *file && near.contains(&line)
    }
}

/// The latest `wanted` cases in the history of `tip`, or as many as there are.
pub(super) fn find(
    repo: &Repo,
    tip: &CommitId,
    settings: &Settings,
    wanted: usize,
) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for commit in repo.latest_commits(tip, MAX_COMMITS)? {
        if cases.len() == wanted {
            break;
        }
        if is_about_a_bug(commit.subject()) {
            cases.extend(case_of(repo, &commit, settings)?);
        }
    }
    Ok(cases)
}

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

fn is_about_a_bug(subject: &str) -> bool {
    let words = || subject.split(|it: char| !it.is_alphanumeric() && it != '_');
    words().any(|word| lists(FIX_WORDS, word)) && !words().any(|word| lists(COSMETIC_WORDS, word))
}

fn is_source(path: &RepoPath) -> bool {
    let ending = path.as_path().extension().unwrap_or_default();
    let is_elsewhere = path
        .folders()
        .any(|folder| lists(OTHER_FOLDERS, &String::from_utf8_lossy(folder.file_name())));
    lists(SOURCE_ENDINGS, &ending.to_string_lossy()) && !is_elsewhere && !is_test_file(path)
}

fn case_of(repo: &Repo, commit: &LoggedCommit, settings: &Settings) -> Result<Option<Case>> {
    let objects = repo.objects()?;
    let Some(parent) = objects.parents(&commit.id)?.pop() else {
        return Ok(None);
    };
    let faulty = objects.tree_of(&parent)?;
    let whole_fix = objects.tree_of(&commit.id)?;
    let mut sources = repo.changed_paths(&faulty, &whole_fix)?;
    sources.retain(is_source);
    if !(1..=MAX_FILES).contains(&sources.len()) {
        return Ok(None);
    }
    let mut files = Vec::new();
    for path in sources {
        let Some(old) = objects.file(&faulty, &path)? else {
            return Ok(None);
        };
        let Some(new) = objects.file(&whole_fix, &path)? else {
            return Ok(None);
        };
        let code = &new[..start_of_inline_tests(&new)];
        let old_tests = &old[start_of_inline_tests(&old)..];
        files.push((path, [code, old_tests].concat()));
    }
    let fixed = repo.tree_with(&faulty, &files)?;
    let Some(planted) = usable_patch(repo, &fixed, &faulty, settings)? else {
        return Ok(None);
    };
    if usable_patch(repo, &faulty, &fixed, settings)?.is_none() {
        return Ok(None);
    }
    let mut fault = Vec::new();
    for file in &planted.files {
        for hunk in &file.hunks {
            let before_end = hunk.new.end.saturating_sub(1).max(1);
            fault.push(PlantedLines {
                file: file.path.clone(),
                first: hunk.new.start.min(before_end),
                last: hunk.new.start.max(before_end),
            });
        }
    }
    Ok(Some(Case {
        commit: commit.id.clone(),
        subject: one_line(&redact(commit.subject()), 200),
        faulty,
        fixed,
        paths: planted.changed_paths(),
        fault,
    }))
}

/// Where the module of tests at the end of a Rust file starts, or else the end of the file.
fn start_of_inline_tests(content: &[u8]) -> usize {
    let mut offset = 0;
    let mut lines = content.split_inclusive(|&byte| byte == b'\n').peekable();
    while let Some(line) = lines.next() {
        let opens_module = |it: &&[u8]| it.starts_with(b"mod ") && it.contains(&b'{');
        if line.starts_with(b"#[cfg(test)]") && lines.peek().is_some_and(opens_module) {
            break;
        }
        offset += line.len();
    }
    offset
}

/// The patch, if it is small, changes code and no test, and passes the gates that any review has.
fn usable_patch(
    repo: &Repo,
    from: &TreeId,
    to: &TreeId,
    settings: &Settings,
) -> Result<Option<Patch>> {
    let mut inspection = Inspection::new([]);
    let mut has_code = false;
    let mut has_test = false;
    let patch = repo.inspect_diff(from, to, None, &mut |line| {
        let text = String::from_utf8_lossy(line.text);
        let first_word = text.split_whitespace().next().unwrap_or("#");
        let is_comment = matches!(first_word, "#" | "#:" | "*" | "*/" | "--")
            || first_word.starts_with("//")
            || first_word.starts_with("/*");
        has_code |= !is_comment;
        has_test |= first_word.starts_with("#[") && first_word.ends_with("test]");
        inspection.feed(line);
    })?;
    let inspected = inspection.finish(&patch.files, &settings.checks);
    let lines: u64 = patch.files.iter().map(|it| it.added + it.removed).sum();
    let is_usable = has_code
        && !has_test
        && (1..=MAX_LINES).contains(&lines)
        && check_inspected(to, &patch.changed_paths(), &inspected, settings).is_ok();
    Ok(is_usable.then_some(patch))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_is_about_a_bug_by_its_whole_words() {
        for subject in ["fix(parser): keep the sign", "Avoid a crash on ''"] {
            assert!(is_about_a_bug(subject), "{subject}");
        }
        for subject in ["Add a prefix", "Fix a typo", "Call fix_up", "", "Debug"] {
            assert!(!is_about_a_bug(subject), "{subject}");
        }
    }

    #[test]
    fn a_finding_counts_within_three_lines_in_the_same_file() {
        let file: RepoPath = "a.py".parse().unwrap();
        let planted = PlantedLines {
            file: file.clone(),
            first: 10,
            last: 11,
        };
        let near: Vec<u32> = (1..30).filter(|&it| planted.are_near(&file, it)).collect();
        assert_eq!(near, Vec::from_iter(7..=14));
        assert!(!planted.are_near(&"b.py".parse().unwrap(), 10));
    }
}
