//! Telling whether a command rewrites files, also through the scripts and targets that it runs.
//!
//! Such a command is no check: it passes by mending the files, and the commit lacks the mending.

use std::collections::BTreeSet;

use super::make::Makefile;
use super::node::Package;

/// These ask any tool to write.
const WRITING_FLAGS: [&str; 12] = [
    "--fix",
    "--fix=true",
    "--fix-only",
    "--write",
    "--apply",
    "--apply-unsafe",
    "--autocorrect",
    "--in-place",
    "--updateSnapshot",
    "--update-snapshot",
    "--update-snapshots",
    "--snapshot-update",
];
/// These make a formatter report, where it would otherwise write.
const REPORTING_FLAGS: [&str; 8] = [
    "--check",
    "--check-only",
    "-check",
    "--diff",
    "-diff",
    "--no-fix",
    "--help",
    "--version",
];
/// A tool's name after one of these words is only mentioned, and not run.
const MENTIONS: [&str; 6] = ["echo", "printf", "install", "add", "which", "command"];
const SCRIPT_RUNNERS: [&str; 9] = [
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "node",
    "run-s",
    "run-p",
    "npm-run-all",
    "concurrently",
];
const WORKSPACE_RUNNERS: [&str; 3] = ["turbo", "lerna", "nx"];
/// With one of these words, a line may run the scripts of other packages.
const WORKSPACE_WORDS: [&str; 14] = [
    "cd",
    "-r",
    "--recursive",
    "-F",
    "--filter",
    "-C",
    "--dir",
    "--cwd",
    "--prefix",
    "-w",
    "-ws",
    "--workspace",
    "--workspaces",
    "workspaces",
];
/// How far scripts that run scripts are followed.
const MAX_DEPTH: usize = 32;

/// The named commands of a project, which other commands can run.
pub(super) struct Scripts {
    /// The package at the top, if there is one, and those in folders.
    pub packages: Vec<Package>,
    pub makefile: Makefile,
}

impl Scripts {
    /// The part of `line`, or of what it runs, that rewrites files.
    pub fn rewriting_part(&self, line: &str) -> Option<String> {
        let mut search = Search {
            scripts: self,
            followed: BTreeSet::new(),
        };
        search.line(line, "", 0)
    }
}

struct Search<'a> {
    scripts: &'a Scripts,
    /// Each line that has been read, with its folder, since scripts may run each other.
    followed: BTreeSet<(String, String)>,
}

impl Search<'_> {
    fn line(&mut self, line: &str, folder: &str, depth: usize) -> Option<String> {
        if depth > MAX_DEPTH || !self.followed.insert((folder.into(), line.into())) {
            return None;
        }
        let reaches_members = words(line).iter().any(|word| {
            let name = word.split('=').next().unwrap_or_default();
            WORKSPACE_WORDS.contains(&name) || WORKSPACE_RUNNERS.contains(&name)
        });
        for command in line.split(['\n', ';', '&', '|', '(', ')', '`']) {
            let words = words(command);
            for (index, word) in words.iter().enumerate() {
                let program = word.rsplit('/').next().unwrap_or_default();
                let arguments = &words[index + 1..];
                if MENTIONS.contains(word) {
                    break;
                }
                if WRITING_FLAGS.contains(word) || rewrites(program, arguments) {
                    return Some(words.join(" "));
                }
                let mut called = Vec::new();
                if program == "make" {
                    let recipes = self.scripts.makefile.recipes(arguments);
                    called.extend(recipes.into_iter().map(|recipe| (String::new(), recipe)));
                } else if SCRIPT_RUNNERS.contains(&program) || WORKSPACE_RUNNERS.contains(&program)
                {
                    for package in &self.scripts.packages {
                        if reaches_members || package.folder == folder {
                            let lines = package.lines_run_by(arguments).into_iter();
                            called.extend(lines.map(|line| (package.folder.clone(), line)));
                        }
                    }
                }
                for (folder, line) in called {
                    if let Some(part) = self.line(&line, &folder, depth + 1) {
                        return Some(part);
                    }
                }
            }
        }
        None
    }
}

/// Quotes only part words here, so that the command inside `sh -c "…"` is read too.
fn words(command: &str) -> Vec<&str> {
    let words = command.split([' ', '\t', '\r', '\n', '"', '\'']);
    words.filter(|word| !word.is_empty()).collect()
}

/// Whether a tool writes by default, or is told to by a flag of its own.
fn rewrites(program: &str, arguments: &[&str]) -> bool {
    let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(word));
    let only_reports = has(&REPORTING_FLAGS);
    let verb = arguments.iter().find(|word| !word.starts_with(['-', '+']));
    match (program, verb.copied().unwrap_or_default()) {
        ("prettier" | "gofmt" | "gofumpt" | "goimports" | "shfmt", _) => has(&["-w", "-lw"]),
        ("jest" | "vitest" | "ava" | "playwright" | "react-scripts", _) => has(&["-u", "--update"]),
        ("clang-format" | "yapf" | "autopep8" | "autoflake" | "sed", _) => has(&["-i"]),
        ("rubocop", _) => has(&["-a", "-A"]),
        ("isort", _) => !only_reports && !has(&["-c"]),
        ("black" | "rustfmt", _)
        | ("cargo" | "go", "fmt" | "fix")
        | ("deno" | "dprint" | "terraform", "fmt")
        | ("ruff", "format")
        | ("vue-cli-service", "lint")
        | ("pre-commit", "run") => !only_reports,
        ("go", "mod") => has(&["tidy"]) && !only_reports,
        _ => false,
    }
}
