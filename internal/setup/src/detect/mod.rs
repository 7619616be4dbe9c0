//! Telling from a project's files how it is prepared, tested and linted. None of its code is run.

mod make;
mod node;
mod python;
mod rewrites;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;

use galley_contract::OrLog;
use serde::Serialize;

use self::make::Makefile;
use self::node::Package;
use self::rewrites::Scripts;

/// How a project is prepared and checked.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Project {
    /// The names of its tools, such as `Cargo` or `pnpm`.
    pub toolchains: Vec<&'static str>,
    pub setup: Vec<String>,
    pub checks: Vec<ProjectCheck>,
    /// Ignored folders that are worth keeping from one task to the next.
    pub keep: Vec<&'static str>,
    /// The folders that set-up fills with programs, to be put first on PATH.
    pub path: Vec<&'static str>,
    pub skipped: Vec<SkippedCommand>,
}

/// A command that would have been a check, but rewrites files.
#[derive(Debug, Clone, Serialize)]
pub struct SkippedCommand {
    pub command: String,
    /// The command inside it that does the writing.
    pub rewrites_with: String,
}

/// A command that tests or lints a project.
#[derive(Debug, Clone, Serialize)]
pub struct ProjectCheck {
    pub id: String,
    pub command: String,
    /// It is false for a linter that the project may never have passed, which would stop every
    /// task.
    pub required: bool,
}

/// The files of a checkout.
pub(super) struct Files<'a> {
    pub top: &'a Path,
    pub tracked: BTreeSet<String>,
}

impl Files<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.top.join(name).is_file()
    }

    /// The text of a file, which is empty if the file is not there.
    pub fn read(&self, name: &str) -> String {
        if !self.has(name) {
            return String::new();
        }
        let bytes = fs_err::read(self.top.join(name))
            .or_log("read a project file")
            .unwrap_or_default();
        galley_contract::decode_text(&bytes).text
    }
}

impl Project {
    pub(super) fn detect(files: &Files) -> Self {
        let scripts = Scripts {
            packages: Package::read_all(files),
            makefile: Makefile::read(files),
        };
        let mut project = Self::default();
        project.cargo(files);
        project.node(files, &scripts);
        project.python(files);
        project.go(files);
        project.make(&scripts);
        project
    }

    pub fn has_tests(&self) -> bool {
        self.has("tests")
    }

    /// Adds a check. A second of the same name is told apart by its toolchain.
    pub fn check(&mut self, id: &str, command: impl Into<String>, required: bool) {
        let id = match self.toolchains.last() {
            Some(toolchain) if self.has(id) => format!("{}-{id}", toolchain.to_lowercase()),
            _ => id.to_owned(),
        };
        self.checks.push(ProjectCheck {
            id,
            command: command.into(),
            required,
        });
    }

    fn has(&self, id: &str) -> bool {
        self.checks.iter().any(|check| check.id == id)
    }

    /// The first of `commands` that rewrites no files. Those before it are noted as skipped.
    fn first_read_only(
        &mut self,
        commands: impl IntoIterator<Item = String>,
        scripts: &Scripts,
    ) -> Option<String> {
        for command in commands {
            let Some(rewrites_with) = scripts.rewriting_part(&command) else {
                return Some(command);
            };
            self.skipped.push(SkippedCommand {
                command,
                rewrites_with,
            });
        }
        None
    }

    fn cargo(&mut self, files: &Files) {
        if !files.has("Cargo.toml") {
            return;
        }
        // Cargo would otherwise mend a stale lockfile, and pass with one that the commit lacks.
        let locked = if files.tracked.contains("Cargo.lock") {
            " --locked"
        } else {
            ""
        };
        self.toolchains.push("Cargo");
        self.setup.push(format!("cargo fetch{locked}"));
        self.check("tests", format!("cargo test --workspace{locked}"), true);
        let clippy = format!("cargo clippy --workspace --all-targets{locked} -- -D warnings");
        self.check("lint", clippy, false);
        self.check("format", "cargo fmt --all --check", false);
        self.keep.push("target");
    }

    fn go(&mut self, files: &Files) {
        if files.has("go.mod") {
            self.toolchains.push("Go");
            self.setup.push("go mod download".into());
            self.check("tests", "go test ./...", true);
            self.check("lint", "go vet ./...", false);
        }
    }
}

/// `word` as one word of a shell line. Quoting fails only on a NUL, which no path holds.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
