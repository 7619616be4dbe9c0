//! Python, where how to test a project depends on how it is installed.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use galley_contract::OrLog;
use galley_process::{Policy, ProcessScope, Program};

use super::detect::{Files, Project};

const MANIFESTS: [&str; 5] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "pytest.ini",
];
const REQUIREMENTS: [&str; 4] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements-test.txt",
    "dev-requirements.txt",
];

impl Project {
    pub(super) fn python(&mut self, files: &Files) {
        let is_test = |path: &&str| {
            let name = path.rsplit('/').next().unwrap_or_default();
            name.starts_with("test") && name.ends_with(".py") || name.ends_with("_test.py")
        };
        let tests: Vec<&str> = files
            .tracked
            .iter()
            .map(String::as_str)
            .filter(is_test)
            .collect();
        let described = || MANIFESTS.into_iter().chain(REQUIREMENTS);
        // Another toolchain's project may well hold a Python script or two.
        if !described().any(|name| files.has(name))
            && (tests.is_empty() || !self.toolchains.is_empty())
        {
            return;
        }
        self.toolchains.push("Python");
        let settings: String = described().map(|name| files.read(name)).collect();
        let needs_pytest = |test: &&str| {
            let text = files.read(test);
            text.contains("pytest") || text.lines().any(|line| line.starts_with("def test"))
        };
        let pytest = settings.contains("pytest")
            || files.has("conftest.py")
            || tests.iter().take(50).any(needs_pytest);

        let (python, tools) = if files.tracked.contains("uv.lock") {
            self.setup.push("uv sync --frozen --all-extras".into());
            ("uv run --frozen python".to_owned(), "uv run --frozen ")
        } else if files.has("poetry.lock") {
            self.setup.push("poetry install --no-interaction".into());
            ("poetry run python".to_owned(), "poetry run ")
        } else {
            (self.pip(files, pytest), "")
        };
        if pytest {
            self.check("tests", format!("{python} -m pytest"), true);
        } else if !tests.is_empty() {
            // Discovery enters only folders that are packages, so it has to start in each of the
            // others.
            let is_package =
                |folder: &&Path| files.has(&folder.join("__init__.py").to_string_lossy());
            // A newer Python fails where it finds no test, as in a folder of scripts with such
            // names.
            let cases = tests.iter().filter(|test| {
                ["unittest", "TestCase"]
                    .iter()
                    .any(|it| files.read(test).contains(it))
            });
            let starts = cases.map(|test| {
                Path::new(test)
                    .ancestors()
                    .skip(1)
                    .find(|it| !is_package(it))
            });
            let mut starts: BTreeSet<&str> = starts
                .map(|it| it.and_then(Path::to_str).unwrap_or_default())
                .collect();
            if starts.is_empty() {
                starts.insert("");
            }
            let discover = |start: &str| match start {
                "" => format!("{python} -m unittest discover"),
                _ => {
                    // Quoting fails only on a NUL, which no path holds.
                    let folder = shlex::try_quote(start).unwrap_or_default();
                    format!("{python} -m unittest discover -s {folder}")
                }
            };
            self.check(
                "tests",
                starts
                    .into_iter()
                    .map(discover)
                    .collect::<Vec<_>>()
                    .join(" && "),
                true,
            );
        }
        if settings.contains("[tool.ruff") || files.has("ruff.toml") || files.has(".ruff.toml") {
            self.check("lint", format!("{tools}ruff check ."), false);
        }
    }

    /// Gives the command that starts Python. A project with nothing to install needs no environment
    /// and no network.
    fn pip(&mut self, files: &Files, pytest: bool) -> String {
        let lists_any = |name: &&str| {
            files
                .read(name)
                .lines()
                .any(|it| !it.trim().is_empty() && !it.starts_with('#'))
        };
        let mut wanted: Vec<String> = REQUIREMENTS
            .into_iter()
            .filter(lists_any)
            .map(|it| format!("-r {it}"))
            .collect();
        let manifest = MANIFESTS
            .map(|name| files.read(name))
            .join("\n")
            .replace(' ', "");
        let declares = |key: &str| {
            manifest.matches(key).count() > manifest.matches(&format!("{key}[]")).count()
        };
        if declares("\ndependencies=") || declares("install_requires=") {
            let is_extra = |name: &&str| {
                manifest.contains("optional-dependencies]") && declares(&format!("\n{name}="))
            };
            let extras: Vec<&str> = ["dev", "test", "tests"]
                .into_iter()
                .filter(is_extra)
                .collect();
            wanted.push(if extras.is_empty() {
                "-e .".into()
            } else {
                format!("-e '.[{}]'", extras.join(","))
            });
        }
        if pytest && (!wanted.is_empty() || !is_installed("pytest")) {
            wanted.push("pytest".into());
        }
        let has_src = files
            .tracked
            .iter()
            .any(|path| path.starts_with("src/") && path.ends_with(".py"));
        let path = if has_src { "PYTHONPATH=src " } else { "" };
        if wanted.is_empty() {
            return format!("{path}python3");
        }
        self.setup.push("python3 -m venv .venv".into());
        self.setup.push(format!(
            ".venv/bin/python -m pip install -q {}",
            wanted.join(" ")
        ));
        format!("{path}.venv/bin/python")
    }
}

fn is_installed(module: &str) -> bool {
    let mut python = Command::new("python3");
    // Away from the project, whose own files Python would import first.
    python
        .args(["-c", &format!("import {module}")])
        .current_dir("/");
    Program::new(python, &ProcessScope::new(), &Policy::trusted())
        .timeout(Duration::from_secs(15))
        .run()
        .or_log("start python3")
        .is_some_and(|ran| ran.success())
}
