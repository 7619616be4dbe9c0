//! Python, where how to test a project depends on how it is installed.
//!
//! Whatever has to be installed goes into `.venv` in the checkout, the project included. The tests
//! then import the code under test, and never a copy that the user has installed elsewhere.

use std::collections::BTreeSet;
use std::path::Path;

use galley_contract::OrLog;
use serde_json::Value;

use super::{Files, Project, quoted};

const MANIFESTS: [&str; 5] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "pytest.ini",
];
const REQUIREMENTS: [&str; 13] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements-test.txt",
    "requirements_test.txt",
    "test-requirements.txt",
    "test_requirements.txt",
    "requirements/base.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "requirements/testing.txt",
    "tests/requirements.txt",
];
/// The names of the extras and groups that hold what tests need. `dev` serves if there is none.
const TEST_LISTS: [&str; 3] = ["test", "tests", "testing"];
const PIP_INSTALL: &str = ".venv/bin/python -m pip install -q";
/// Poetry would otherwise install into whichever environment is active.
const POETRY_INSTALL: &str = "env -u VIRTUAL_ENV -u CONDA_PREFIX \
    POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction";

/// What a Python project's files say about it.
struct Python<'a> {
    files: &'a Files<'a>,
    /// It is null if the file is missing or is not TOML.
    pyproject: Value,
    uses_pytest: bool,
    uses_ruff: bool,
}

impl Project {
    pub(super) fn python(&mut self, files: &Files) {
        let tracked = files.tracked.iter().map(String::as_str);
        let tests: Vec<&str> = tracked.filter(|path| is_test(path)).collect();
        let described = || MANIFESTS.into_iter().chain(REQUIREMENTS);
        // Another toolchain's project may well hold a Python script or two.
        if !described().any(|name| files.has(name))
            && (tests.is_empty() || !self.toolchains.is_empty())
        {
            return;
        }
        self.toolchains.push("Python");

        let needs_pytest = |test: &&str| {
            let text = files.read(test);
            text.contains("pytest") || text.lines().any(|line| line.starts_with("def test"))
        };
        let pyproject = toml::from_str::<Value>(&files.read("pyproject.toml"));
        let pyproject = pyproject.or_log("read pyproject.toml").unwrap_or_default();
        let python = Python {
            files,
            uses_pytest: described().any(|name| files.read(name).contains("pytest"))
                || files.has("conftest.py")
                || tests.iter().take(50).any(needs_pytest),
            uses_ruff: pyproject["tool"]["ruff"].is_object()
                || files.has("ruff.toml")
                || files.has(".ruff.toml"),
            pyproject,
        };

        let setup = python.setup();
        let mut interpreter = "python3".to_owned();
        if !setup.is_empty() {
            interpreter = "python".to_owned();
            self.path.push(".venv/bin");
        }
        self.setup.extend(setup);
        let is_source = |path: &String| path.starts_with("src/") && path.ends_with(".py");
        if !python.is_package() && files.tracked.iter().any(is_source) {
            interpreter = format!("PYTHONPATH=src {interpreter}");
        }

        if python.uses_pytest {
            self.check("tests", format!("{interpreter} -m pytest"), true);
        } else if !tests.is_empty() {
            self.check("tests", unittest(&interpreter, &tests, files), true);
        }
        if python.uses_ruff {
            // Its settings can turn fixing on.
            self.check("lint", "ruff check --no-fix .", false);
        }
    }
}

impl Python<'_> {
    /// The commands that make `.venv`. A project with nothing to install needs none.
    fn setup(&self) -> Vec<String> {
        if self.files.tracked.contains("uv.lock") {
            self.with_uv()
        } else if self.files.has("poetry.lock") || self.pyproject["tool"]["poetry"].is_object() {
            self.with_poetry()
        } else {
            self.with_pip()
        }
    }

    fn with_uv(&self) -> Vec<String> {
        let mut sync = "uv sync --frozen".to_owned();
        if self.pyproject["tool"]["uv"]["workspace"].is_object() {
            sync += " --all-packages";
        }
        sync += &flags("--extra", &self.extras());
        sync += &flags("--group", &self.groups());
        let mut commands = vec![sync];
        commands.extend(self.add_tools("uv.lock", "uv pip install -q --python .venv"));
        commands
    }

    fn with_poetry(&self) -> Vec<String> {
        let own_groups = &self.pyproject["tool"]["poetry"]["group"];
        let mut groups = test_lists(|name| !own_groups[name].is_null());
        groups.extend(self.groups());
        groups.dedup();
        let extras = flags("--extras", &self.extras());
        let groups = flags("--with", &groups);
        let mut commands = vec![format!("{POETRY_INSTALL}{extras}{groups}")];
        commands.extend(self.add_tools("poetry.lock", PIP_INSTALL));
        commands
    }

    fn with_pip(&self) -> Vec<String> {
        let mut wanted = Vec::new();
        if self.is_package() {
            wanted.push(match self.extras().as_slice() {
                [] => "-e .".to_owned(),
                extras => format!("-e '.[{}]'", extras.join(",")),
            });
        }
        let is_requirement = |line: &str| !line.trim().is_empty() && !line.starts_with('#');
        for name in REQUIREMENTS {
            if self.files.read(name).lines().any(is_requirement) {
                wanted.push(format!("-r {name}"));
            }
        }
        let groups = self.groups();
        wanted.extend(groups.iter().map(|group| format!("--group {group}")));
        if wanted.is_empty() && !self.uses_pytest {
            return Vec::new();
        }
        wanted.extend(self.tools().into_iter().map(String::from));

        let mut commands = vec!["python3 -m venv .venv".to_owned()];
        if !groups.is_empty() {
            // An older pip has no `--group`.
            commands.push(format!("{PIP_INSTALL} 'pip>=25.1'"));
        }
        commands.push(format!("{PIP_INSTALL} {}", wanted.join(" ")));
        commands
    }

    /// The programs that the checks run.
    fn tools(&self) -> Vec<&'static str> {
        let mut tools = Vec::new();
        if self.uses_pytest {
            tools.push("pytest");
        }
        if self.uses_ruff {
            tools.push("ruff");
        }
        tools
    }

    /// The command that installs those of the checks' programs that `lockfile` does not have.
    fn add_tools(&self, lockfile: &str, install: &str) -> Option<String> {
        let locked = self.files.read(lockfile);
        let mut tools = self.tools();
        tools.retain(|tool| !locked.contains(&format!("\nname = \"{tool}\"")));
        if tools.is_empty() {
            return None;
        }
        Some(format!("{install} {}", tools.join(" ")))
    }

    /// Whether the project can be installed, and has a reason to be.
    fn is_package(&self) -> bool {
        let project = &self.pyproject["project"];
        let tool = &self.pyproject["tool"];
        if tool["uv"]["package"] == false || tool["poetry"]["package-mode"] == false {
            return false;
        }
        let is_built = self.pyproject["build-system"].is_object()
            || self.files.has("setup.py")
            || self.files.read("setup.cfg").contains("[options");
        let needs_more = self.uses_pytest
            || !project["dependencies"][0].is_null()
            || !project["dynamic"][0].is_null()
            || project["scripts"].is_object()
            || !self.extras().is_empty()
            || !self.groups().is_empty();
        let is_described = project["version"].is_string() || project["dynamic"].is_array();
        is_built || is_described && needs_more
    }

    fn extras(&self) -> Vec<&'static str> {
        // setup.py is a program, so a name after `extras_require` is as much as can be known.
        let older = self.files.read("setup.cfg") + &self.files.read("setup.py");
        let older = older.split_once("extras_require").unwrap_or_default().1;
        let older = older.replace([' ', '"', '\''], "");
        let keys: Vec<&str> = older.split(['\n', '{', '(', ',']).collect();
        test_lists(|name| {
            let is_key = |text: &&str| {
                text.strip_prefix(name)
                    .is_some_and(|rest| rest.starts_with([':', '=']))
            };
            !self.pyproject["project"]["optional-dependencies"][name].is_null()
                || !self.pyproject["tool"]["poetry"]["extras"][name].is_null()
                || keys.iter().any(is_key)
        })
    }

    fn groups(&self) -> Vec<&'static str> {
        test_lists(|name| !self.pyproject["dependency-groups"][name].is_null())
    }
}

/// Of the lists of dependencies that exist, those that tests need.
fn test_lists(exists: impl Fn(&str) -> bool) -> Vec<&'static str> {
    let mut names = TEST_LISTS.to_vec();
    names.retain(|name| exists(name));
    if names.is_empty() && exists("dev") {
        names.push("dev");
    }
    names
}

fn flags(flag: &str, values: &[&str]) -> String {
    let each = values.iter().map(|value| format!(" {flag} {value}"));
    each.collect()
}

fn is_test(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.starts_with("test") && name.ends_with(".py") || name.ends_with("_test.py")
}

/// Discovery enters only folders that are packages, so it has to start in each of the others.
fn unittest(interpreter: &str, tests: &[&str], files: &Files) -> String {
    let is_package = |folder: &Path| files.has(&folder.join("__init__.py").to_string_lossy());
    let mut starts = BTreeSet::new();
    for test in tests {
        // A newer Python fails where it finds no test, as in a folder of scripts with such names.
        let text = files.read(test);
        if text.contains("unittest") || text.contains("TestCase") {
            let mut folders = Path::new(test).ancestors().skip(1);
            let start = folders.find(|folder| !is_package(folder));
            starts.insert(start.and_then(Path::to_str).unwrap_or_default());
        }
    }
    if starts.is_empty() {
        starts.insert("");
    }
    let discover = |start: &str| match start {
        "" => format!("{interpreter} -m unittest discover"),
        _ => format!("{interpreter} -m unittest discover -s {}", quoted(start)),
    };
    let commands: Vec<String> = starts.into_iter().map(discover).collect();
    commands.join(" && ")
}
