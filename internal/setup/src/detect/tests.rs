use serde_json::json;

use super::*;

const PYTEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass");
const PIP: &str = "python3 -m venv .venv; .venv/bin/python -m pip install -q";

/// What is found in a project that tracks these files.
fn detect(files: &[(&str, &str)]) -> Project {
    let top = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let file = top.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, content).unwrap();
    }
    Project::detect(&Files {
        top: top.path(),
        tracked: files.iter().map(|(name, _)| name.to_string()).collect(),
    })
}

/// Its set-up and its checks, on one line.
fn commands(files: &[(&str, &str)]) -> String {
    let project = detect(files);
    let mut commands = project.setup;
    for check in project.checks {
        commands.push(format!("{}: {}", check.id, check.command));
    }
    commands.join("; ")
}

fn package(scripts: serde_json::Value) -> String {
    json!({"scripts": scripts}).to_string()
}

#[test]
fn each_toolchain_gets_its_own_commands() {
    let tested = package(json!({"test": "vitest", "lint": "eslint ."}));
    assert_eq!(
        commands(&[
            ("package.json", &tested),
            ("pnpm-lock.yaml", ""),
            ("go.mod", "")
        ]),
        "pnpm install --frozen-lockfile; go mod download; tests: CI=true pnpm test; lint: pnpm \
         run lint; go-tests: go test ./...; go-lint: go vet ./..."
    );
    let untested = package(json!({"test": "echo \"Error: no test specified\" && exit 1"}));
    assert_eq!(
        commands(&[("package.json", &untested), ("package-lock.json", "")]),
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
fn cargo_is_held_to_a_committed_lockfile() {
    assert!(!commands(&[("Cargo.toml", "")]).contains("--locked"));
    let locked = commands(&[("Cargo.toml", ""), ("Cargo.lock", "")]);
    assert!(
        locked.contains("tests: cargo test --workspace --locked;"),
        "{locked}"
    );
}

#[test]
fn a_workspace_runs_its_members_scripts_after_any_build_that_they_import() {
    let library =
        |main: &str| json!({"name": "lib", "main": main, "scripts": {"build": "tsc"}}).to_string();
    let app = json!({"dependencies": {"lib": "workspace:*"}, "scripts": {"test": "vitest"}});
    let workspace = |library: &str| {
        commands(&[
            ("package.json", "{}"),
            ("pnpm-workspace.yaml", "packages: ['*']"),
            ("app/package.json", &app.to_string()),
            (
                "new/package.json",
                &package(json!({"test": "echo no test specified; exit 1"})),
            ),
            ("lib/package.json", library),
            ("lib/index.js", ""),
        ])
    };
    let test = "CI=true pnpm -r --filter '!./new' run test";
    assert_eq!(
        workspace(&library("./index.js")),
        format!("pnpm install; tests: {test}")
    );
    assert_eq!(
        workspace(&library("dist/index.js")),
        format!("pnpm install; tests: pnpm -r run build && {test}")
    );
}

#[test]
fn a_script_that_rewrites_files_is_no_check() {
    let is_check = |line: &str| {
        let scripts = package(json!({
            "lint": line,
            "unit": "jest",
            "style:js": "eslint --fix .",
            "hooked": "true",
            "prehooked": "black .",
            "loop": "npm run loop -- -x && npm run lint",
        }));
        let member = package(json!({"tidy": "prettier -w .", "unit": "jest -u"}));
        let makefile = "FORMAT := gofmt\nFLAGS = -l \\\n  -w\nall: fmt\nfmt:\n\t@$(FORMAT) \
                        ${FLAGS} .\nagain: ; $(MAKE) all\nvet:\n\t# black .\n\tgo vet\n";
        let project = detect(&[
            ("package.json", &scripts),
            ("a/package.json", &member),
            ("Makefile", makefile),
        ]);
        assert_eq!(project.has("lint"), project.skipped.is_empty(), "{line}");
        project.has("lint")
    };
    for line in [
        "prettier --write .",
        "tsc && npx eslint --fix src",
        "ruff check --fix",
        "ruff format",
        "python -m black .",
        "gofmt -w .",
        "cargo +nightly fmt --all",
        "./node_modules/.bin/jest -u",
        "sh -c 'isort .'",
        "npm run style:js",
        "yarn style:js",
        "run-p style:*",
        "concurrently \"npm:style:*\"",
        "pnpm run /^style:/",
        "npm run unit -- -u",
        "npm run hooked",
        "pnpm -r tidy",
        "turbo run tidy",
        "make all",
        "make again",
    ] {
        assert!(!is_check(line), "{line}");
    }
    for line in [
        "prettier --check .",
        "eslint --fix-dry-run .",
        "black --check . && ruff format --diff",
        "cargo fmt --all -- --check",
        "gofmt -l .",
        "pip install black && echo try eslint --fix",
        "npm run unit",
        "npm run loop",
        "make vet",
    ] {
        assert!(is_check(line), "{line}");
    }
}

#[test]
fn a_script_that_only_reports_takes_the_place_of_one_that_rewrites() {
    let scripts = package(json!({"lint": "eslint --fix", "lint:check": "eslint"}));
    assert_eq!(
        commands(&[("package.json", &scripts)]),
        "lint: npm run lint:check"
    );
    let makefile = "test: fmt\n\tgo test\ncheck:\n\tgo test\nfmt:\n\tgo fmt ./...\n";
    assert_eq!(commands(&[("Makefile", makefile)]), "tests: make check");
}

#[test]
fn python_gets_an_environment_only_if_it_needs_one() {
    let unit = ("tests/test_a.py", "import unittest");
    assert_eq!(
        commands(&[unit]),
        "tests: python3 -m unittest discover -s tests"
    );
    assert!(detect(&[unit]).path.is_empty());
    assert_eq!(
        commands(&[
            ("app/__init__.py", ""),
            ("app/test_a.py", unit.1),
            ("tests/my unit/test_a.py", unit.1)
        ]),
        "tests: python3 -m unittest discover && python3 -m unittest discover -s 'tests/my unit'"
    );
    let files = [("requirements.txt", "flask"), PYTEST];
    assert_eq!(
        commands(&files),
        format!("{PIP} -r requirements.txt pytest; tests: python -m pytest")
    );
    assert_eq!(detect(&files).path, [".venv/bin"]);
}

#[test]
fn a_python_project_is_installed_with_what_its_tests_need() {
    let setup = |tables: &str, other: (&str, &str)| {
        let pyproject = format!("[project]\nname = 'a'\nversion = '1'\n{tables}");
        detect(&[("pyproject.toml", &pyproject), other, PYTEST])
            .setup
            .join("; ")
    };
    let extra = "[project.optional-dependencies]\ndocs = []\ndev = []\ntesting = []\n";
    let group = "[dependency-groups]\ntests = []\n";
    let none = ("README", "");
    assert_eq!(setup("", none), format!("{PIP} -e . pytest"));
    assert_eq!(setup(extra, none), format!("{PIP} -e '.[testing]' pytest"));
    assert_eq!(
        setup(group, none),
        format!("{PIP} 'pip>=25.1'; .venv/bin/python -m pip install -q -e . --group tests pytest")
    );
    let script = (
        "setup.py",
        "setup(extras_require={'dev': ['x'], 'latest': []})",
    );
    assert_eq!(setup("", script), format!("{PIP} -e '.[dev]' pytest"));

    let locked = "[[package]]\nname = \"pytest\"\n";
    assert_eq!(
        setup(&format!("{extra}{group}[tool.ruff]"), ("uv.lock", locked)),
        "uv sync --frozen --extra testing --group tests; uv pip install -q --python .venv ruff"
    );
    let poetry = setup(
        "[tool.poetry.group.test]\noptional = true",
        ("poetry.lock", locked),
    );
    assert!(
        poetry.ends_with("=true poetry install --no-interaction --with test"),
        "{poetry}"
    );
}

#[test]
fn a_workspace_that_builds_before_its_tests_is_not_built_twice() {
    let top = package(json!({"pretest": "pnpm -r build", "test": "pnpm -r test"}));
    let library = json!({"name": "lib", "main": "dist/a.js", "scripts": {"build": "tsc"}});
    let found = commands(&[
        ("package.json", &top),
        ("pnpm-workspace.yaml", ""),
        (
            "app/package.json",
            r#"{"dependencies": {"lib": "workspace:*"}}"#,
        ),
        ("lib/package.json", &library.to_string()),
    ]);
    assert_eq!(found, "pnpm install; tests: pnpm test");
}

#[test]
fn any_project_file_is_read() {
    let samples = [
        "A := $(B) c\nB = $(A)\n.PHONY: test\ntest lint: test\n\t@$(MAKE) -C a ${A} \\\n --fix\n",
        r#"{"workspaces":["a/*"],"scripts":{"test":"run-s t:* && npm run test","t:a":"eslint --fix ."}}"#,
        "[project]\nname = 'a'\ndependencies = ['pytest>=1; b']\n[dependency-groups]\ndev = ['ruff']\n",
    ];
    galley_testkit::fuzz(&samples, |text| {
        let names = [
            "Makefile",
            "package.json",
            "pyproject.toml",
            "requirements.txt",
        ];
        detect(&names.map(|name| (name, text)));
    });
}
