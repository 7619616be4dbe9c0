//! Telling from a project's files how it is prepared, tested and linted. None of its code is run.

use std::collections::BTreeSet;
use std::path::Path;

use galley_contract::OrLog;
use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Project {
    /// Such as `Cargo` or `pnpm`.
    pub toolchains: Vec<&'static str>,
    pub setup: Vec<String>,
    pub checks: Vec<ProjectCheck>,
    /// Ignored folders that are worth keeping from one task to the next.
    pub keep: Vec<&'static str>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ProjectCheck {
    pub id: String,
    pub command: String,
    /// False for a linter that the project may never have passed: it would stop every task.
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
        let mut project = Self::default();
        project.cargo(files);
        project.node(files);
        project.python(files);
        project.go(files);
        project.make(files);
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

    fn cargo(&mut self, files: &Files) {
        if files.has("Cargo.toml") {
            self.toolchains.push("Cargo");
            self.setup.push("cargo fetch".into());
            self.check("tests", "cargo test --workspace", true);
            self.check(
                "lint",
                "cargo clippy --workspace --all-targets -- -D warnings",
                false,
            );
            self.check("format", "cargo fmt --all --check", false);
            self.keep.push("target");
        }
    }

    fn node(&mut self, files: &Files) {
        let Ok(package) = serde_json::from_str::<Value>(&files.read("package.json")) else {
            return;
        };
        let managers = [
            ("pnpm", "pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
            ("yarn", "yarn.lock", "yarn install --frozen-lockfile"),
            ("bun", "bun.lock", "bun install --frozen-lockfile"),
            ("npm", "package-lock.json", "npm ci"),
        ];
        let declared = package["packageManager"]
            .as_str()
            .and_then(|it| it.split('@').next());
        let found = managers.iter().find(|(name, ..)| declared == Some(name));
        let found = found.or_else(|| managers.iter().find(|(_, lockfile, _)| files.has(lockfile)));
        let manager = found.map_or("npm", |(name, ..)| name);
        self.toolchains.push(manager);

        let lists = |key: &str| {
            package[key]
                .as_object()
                .is_some_and(|list| !list.is_empty())
        };
        // A worktree gets only the lockfile that is committed.
        if let Some((.., install)) =
            found.filter(|(_, lockfile, _)| files.tracked.contains(*lockfile))
        {
            self.setup.push((*install).into());
        } else if lists("dependencies")
            || lists("devDependencies")
            || !package["workspaces"].is_null()
        {
            self.setup.push(format!("{manager} install"));
        }

        let script = |name: &str| {
            package["scripts"][name]
                .as_str()
                .filter(|it| !it.contains("no test specified"))
        };
        if let Some(test) = script("test") {
            // These wait for changes unless they think that they run in CI.
            let watches = ["react-scripts", "craco", "vitest"]
                .iter()
                .any(|runner| test.contains(runner));
            let verb = if manager == "bun" { "run test" } else { "test" };
            self.check(
                "tests",
                format!("{}{manager} {verb}", if watches { "CI=true " } else { "" }),
                true,
            );
        }
        for name in ["lint", "typecheck", "type-check"]
            .into_iter()
            .filter(|name| script(name).is_some())
        {
            self.check(name, format!("{manager} run {name}"), true);
        }
    }

    fn go(&mut self, files: &Files) {
        if files.has("go.mod") {
            self.toolchains.push("Go");
            self.setup.push("go mod download".into());
            self.check("tests", "go test ./...", true);
            self.check("lint", "go vet ./...", false);
        }
    }

    /// Only for what no other toolchain covers, since a target usually runs the same thing.
    fn make(&mut self, files: &Files) {
        let makefile = ["GNUmakefile", "makefile", "Makefile"]
            .map(|name| files.read(name))
            .join("\n");
        let rules = makefile
            .lines()
            .filter(|line| !line.starts_with(['\t', '#']))
            .filter_map(|it| it.split_once(':'));
        let rules = rules.filter(|(names, rest)| {
            !names.contains('=') && !rest.trim_start_matches(':').starts_with('=')
        });
        let targets: BTreeSet<&str> = rules
            .flat_map(|(names, _)| names.split_whitespace())
            .collect();
        let first = |names: &[&str]| {
            names
                .iter()
                .find(|name| targets.contains(*name))
                .map(|it| format!("make {it}"))
        };

        let missing =
            |is_covered: bool, names: &[&str]| if is_covered { None } else { first(names) };
        let setup = missing(!self.setup.is_empty(), &["setup", "deps", "bootstrap"]);
        let tests = missing(self.has("tests"), &["test", "tests", "check"]);
        let lint = missing(self.has("lint"), &["lint"]);
        if setup.is_some() || tests.is_some() || lint.is_some() {
            self.toolchains.push("Make");
        }
        self.setup.extend(setup);
        if let Some(command) = tests {
            self.check("tests", command, true);
        }
        if let Some(command) = lint {
            self.check("lint", command, true);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every command for a project that tracks these files.
    fn commands(files: &[(&str, &str)]) -> String {
        let top = tempfile::tempdir().unwrap();
        for (name, content) in files {
            galley_store::write_atomic(&top.path().join(name), content.as_bytes()).unwrap();
        }
        let tracked = files.iter().map(|(name, _)| name.to_string()).collect();
        let project = Project::detect(&Files {
            top: top.path(),
            tracked,
        });
        let checks = project
            .checks
            .iter()
            .map(|check| format!("{}: {}", check.id, check.command));
        project
            .setup
            .iter()
            .cloned()
            .chain(checks)
            .collect::<Vec<_>>()
            .join("; ")
    }

    #[test]
    fn each_toolchain_gets_its_own_commands() {
        let package = (
            "package.json",
            r#"{"scripts": {"test": "vitest", "lint": "eslint ."}}"#,
        );
        assert_eq!(
            commands(&[package, ("pnpm-lock.yaml", ""), ("go.mod", "")]),
            "pnpm install --frozen-lockfile; go mod download; tests: CI=true pnpm test; lint: \
             pnpm run lint; go-tests: go test ./...; go-lint: go vet ./..."
        );
        let untested = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        assert_eq!(
            commands(&[("package.json", untested), ("package-lock.json", "")]),
            "npm ci"
        );
        assert_eq!(
            commands(&[
                ("package.json", "[1"),
                ("Makefile", "lint := x\nall check: a\n")
            ]),
            "tests: make check"
        );
    }

    #[test]
    fn python_gets_an_environment_only_if_it_needs_one() {
        let bare = ("test_a.py", "def test_a(): pass");
        let unit = ("tests/test_a.py", "import unittest");
        assert_eq!(
            commands(&[unit]),
            "tests: python3 -m unittest discover -s tests"
        );
        assert_eq!(
            commands(&[
                ("app/__init__.py", ""),
                ("app/test_a.py", unit.1),
                ("tests/my unit/test_a.py", unit.1)
            ]),
            "tests: python3 -m unittest discover && python3 -m unittest discover -s 'tests/my unit'"
        );
        assert_eq!(
            commands(&[
                ("pyproject.toml", "[tool.ruff]\n[tool.pytest]"),
                ("uv.lock", ""),
                bare
            ]),
            "uv sync --frozen --all-extras; tests: uv run --frozen python -m pytest; lint: uv run \
             --frozen ruff check ."
        );
        assert_eq!(
            commands(&[("requirements.txt", "flask"), bare]),
            "python3 -m venv .venv; .venv/bin/python -m pip install -q -r requirements.txt pytest; \
             tests: .venv/bin/python -m pytest"
        );
    }
}
