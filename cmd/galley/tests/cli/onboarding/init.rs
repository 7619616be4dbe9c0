use std::path::PathBuf;

use galley_testkit::{World, tool, wait_until};

use super::{admit_scripted_agents, bare_path, profile_file, read};

/// Under the profiles that `init` writes, a change that breaks the tests is sent back and a sound
/// one is accepted.
fn assert_profiles_work(
    world: &World,
    files: &[(&str, &str)],
    source: &str,
    [broken, sound]: [&str; 2],
) {
    world.commit(files);
    admit_scripted_agents(world);
    world.galley(&["init", "--yes"]).exits(0);
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    let steps = [broken, sound].map(|text| format!("echo '{text}' > {source}"));
    let task = world
        .task("t")
        .executor(steps.iter().map(String::as_str))
        .budget(2);
    world.run_task(&task);
    world.assert_accepted(&task, &[source]);
    assert_eq!(
        (task.executor.calls().len(), task.supervisor.calls().len()),
        (2, 1)
    );
}

#[test]
fn a_rust_project_gets_working_profiles() {
    let mut world = crate::world();
    // The toolchain that built this test, since rustup would look for one in the scratch home.
    let toolchain = PathBuf::from(env!("CARGO")).with_file_name("");
    let path = [toolchain]
        .into_iter()
        .chain(std::env::split_paths(&world.env["PATH"]));
    let path = std::env::join_paths(path).unwrap();
    world.set_env("PATH", path);
    world.set_env("CARGO_NET_OFFLINE", "true");
    let files = [
        (
            "Cargo.toml",
            "[package]\nname = \"app\"\nedition = \"2021\"\n[lib]\ndoctest = false\ntest = false\n",
        ),
        ("src/lib.rs", "pub const N: u8 = 2;\n"),
        (
            "tests/even.rs",
            "#[test]\nfn even() { assert_eq!(app::N % 2, 0) }\n",
        ),
    ];
    assert_profiles_work(
        &world,
        &files,
        "src/lib.rs",
        ["pub const N: u8 = 3;", "pub const N: u8 = 4;"],
    );
}

#[test]
fn a_node_project_gets_working_profiles() {
    let Some(_) = tool("npm") else { return };
    let mut world = crate::world();
    world.set_env("npm_config_offline", "true");
    world.set_env("npm_config_update_notifier", "false");
    let files = [
        (
            "package.json",
            r#"{"name": "app", "scripts": {"test": "node test.js", "lint": "node --check n.js"}}"#,
        ),
        (
            "package-lock.json",
            r#"{"name": "app", "lockfileVersion": 3, "packages": {"": {"name": "app"}}}"#,
        ),
        ("n.js", "exports.n = 2\n"),
        ("test.js", "process.exit(require('./n').n % 2)\n"),
    ];
    assert_profiles_work(&world, &files, "n.js", ["exports.n = 3", "exports.n = 4"]);
}

#[test]
fn a_python_project_gets_working_profiles() {
    let Some(_) = tool("python3") else { return };
    let test = "import unittest, app\n\
                class Even(unittest.TestCase):\n    def test_n(self): assert app.N % 2 == 0\n";
    let files = [
        (
            "pyproject.toml",
            "[project]\nname = \"app\"\ndependencies = []\n",
        ),
        ("src/app.py", "N = 2\n"),
        ("tests/test_app.py", test),
    ];
    assert_profiles_work(&crate::world(), &files, "src/app.py", ["N = 3", "N = 44"]);
}

#[test]
fn the_profiles_try_the_base_and_name_what_is_no_check() {
    let world = crate::world();
    let scripts = r#"{"scripts": {"lint": "npm run tidy", "tidy": "prettier --write ."}}"#;
    world.commit(&[("package.json", scripts), ("requirements.txt", "pytest")]);
    let said = world.galley(&["init", "--yes"]).exits(0).stdout;
    assert!(
        said.contains("`prettier --write .` rewrites files"),
        "{said}"
    );
    assert!(!read(profile_file(&world, "quality")).contains("npm run lint"));
    let file = profile_file(&world, "environment");
    assert!(read(&file).contains("\nrequired_checks:\n  baseline: true\n"));
    assert!(read(&file).contains("\npath: [.venv/bin]\n"));
    world
        .galley(&["profile", "validate", file.to_str().unwrap()])
        .exits(0);
}

#[test]
fn the_name_of_a_text_file_is_neither_a_task_nor_a_goal() {
    let world = crate::world();
    let missing = world.galley(&["run", "TODO.md"]).exits(1).stderr;
    assert!(
        missing.contains("no file called TODO.md") && missing.contains("hint:"),
        "{missing}"
    );
    world.write("TODO.md", "goal: This is also YAML\n");
    let present = world.galley(&["run", "TODO.md"]).exits(1).stderr;
    assert!(present.contains("$(cat TODO.md)"), "{present}");
    assert!(!world.root.join("runs/todo").exists());
}

#[test]
fn nothing_is_overwritten_unasked() {
    let world = crate::world();
    let said = world.galley(&["init", "--yes"]).exits(0).stdout;
    assert!(
        said.contains("root/reviews") && said.contains("GALLEY_REVIEW_HISTORY=0"),
        "{said}"
    );
    for kind in ["quality", "environment"] {
        world
            .galley(&[
                "profile",
                "validate",
                profile_file(&world, kind).to_str().unwrap(),
            ])
            .exits(0);
    }
    let quality = world.write(profile_file(&world, "quality"), "id: mine\n");
    assert!(
        world
            .galley(&["init", "--yes"])
            .exits(0)
            .stdout
            .contains("--force")
    );
    assert_eq!(read(&quality), "id: mine\n");
    world.galley(&["init", "--force"]).exits(0);
    assert!(read(&quality).contains("pass_policy"));
    assert_eq!(read(quality.with_extension("yaml.old-1")), "id: mine\n");
}

#[test]
fn shared_profiles_name_the_installed_agent_and_are_not_outranked_later() {
    let mut world = crate::world();
    let programs = bare_path(&mut world);
    world.script(programs.join("codex"), "exit 1");
    world.galley(&["init", "--yes", "--shared"]).exits(0);
    assert!(read(world.repo.join(".galley/environment.yaml")).contains("\nexecutor: {cli: codex}"));
    world.galley(&["init", "--yes"]).exits(0);
    assert!(!profile_file(&world, "quality").exists());
    assert!(
        world
            .galley(&["init", "--plugin"])
            .exits(1)
            .stderr
            .contains("not installed in Codex")
    );
}

#[test]
fn ignored_settings_reach_a_task_only_on_request_and_are_never_committed() {
    let world = crate::world();
    world.commit(&[(".gitignore", ".env*\n"), ("app/[id]/page", "")]);
    world.sh("echo A=1 | tee .env .env.production 'app/[id]/.env.local'");
    assert!(
        world
            .galley(&["init", "--yes"])
            .exits(0)
            .stdout
            .contains("--worktreeinclude")
    );
    assert!(!world.repo.join(".worktreeinclude").exists());
    admit_scripted_agents(&world);
    world.galley(&["init", "--worktreeinclude"]).exits(0);
    let task = world
        .task("t")
        .executor(["test ! -e .env.production; cat .env 'app/[id]/.env.local' > seen"]);
    world.run_task(&task);
    world.assert_accepted(&task, &["seen"]);
}

#[test]
fn on_a_terminal_it_asks() {
    let mut world = crate::world();
    bare_path(&mut world);
    world.commit(&[(".gitignore", ".env\n"), (".env", "")]);
    let environment = world.write(profile_file(&world, "environment"), "id: mine\n");
    let answers = [
        ("runs the tests?", "./check: all"),
        ("Replace it?", ""),
        ("read it.", "y"),
        ("in a clean checkout?", "n"),
    ];
    if init_on_a_terminal(&world, &answers).is_none() {
        return;
    }
    assert!(read(profile_file(&world, "quality")).contains("- \"./check: all\""));
    assert_eq!(read(environment), "id: mine\n");
    assert!(read(world.repo.join(".worktreeinclude")).ends_with("\n/.env\n"));
}

#[test]
fn in_a_fork_it_asks_where_pull_requests_go() {
    let mut world = crate::world();
    bare_path(&mut world);
    world.git(&["remote", "add", "origin", "https://example.test/me/app.git"]);
    world.git(&[
        "remote",
        "add",
        "project",
        "https://example.test/acme/app.git",
    ]);
    let answers = [("runs the tests?", ""), ("go to project?", "y")];
    if init_on_a_terminal(&world, &answers).is_none() {
        return;
    }
    let shown = world
        .galley(&["profile", "show", "-o", "json"])
        .exits(0)
        .json();
    let settings = shown["settings"].as_array().unwrap();
    let remote = settings
        .iter()
        .find(|setting| setting["key"] == "pr.remote");
    assert_eq!(remote.unwrap()["value"], "project");
}

/// Runs `galley init` to its end, answering each question. `None` if there is no tmux.
fn init_on_a_terminal(world: &World, answers: &[(&str, &str)]) -> Option<()> {
    let tmux = tool("tmux")?;
    let tmux = |args: &[&str]| {
        let ran = world
            .command(&tmux)
            .arg("-S")
            .arg(world.dir.join("tmux"))
            .args(args)
            .output()
            .unwrap();
        String::from_utf8_lossy(&ran.stdout).into_owned()
    };
    tmux(&[
        "new-session",
        "-d",
        "-x",
        "300",
        env!("CARGO_BIN_EXE_galley"),
        "init",
    ]);
    for (question, answer) in answers {
        wait_until(question, || {
            tmux(&["capture-pane", "-p"]).contains(question)
        });
        tmux(&["send-keys", answer, "Enter"]);
    }
    wait_until("init to end", || tmux(&["list-sessions"]).is_empty());
    Some(())
}

#[test]
fn the_executor_of_daemon_yaml_is_named_and_not_overridden() {
    let world = crate::world();
    world.script(world.out.join("bin/codex"), "true");
    let config = "agents: {mine: {command: ['true']}}\nexecutor: {cli: mine}\n";
    world.write(world.root.join("daemon.yaml"), config);
    let mut init = world.galley_command(&["init", "--shared", "--yes"]);
    let folder = world.out.join("bin");
    let path = format!("{}:{}", folder.display(), world.env["PATH"].display());
    let said = init.env("PATH", path).output().unwrap();
    let said = String::from_utf8_lossy(&said.stdout);
    assert!(said.contains("mine, as daemon.yaml says"), "{said}");
    let profile = std::fs::read_to_string(world.repo.join(".galley/environment.yaml")).unwrap();
    assert!(!profile.contains("\nexecutor:"), "{profile}");
}
