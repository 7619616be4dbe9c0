//! `galley hook`, given events by hand. The engine's own tests have the many ways to spell a
//! command or a path.

use std::fs::File;
use std::path::Path;

use galley_testkit::{Running, World};
use serde_json::{Value, json};

use super::{bare_path, checkout, profile_file, read};

/// What the hook prints. It must exit 0 and keep stderr empty, whatever it is given.
#[track_caller]
fn hook(world: &World, input: impl AsRef<[u8]>) -> String {
    let mut command = world.galley_command(&["hook", "--from-a-newer-plugin"]);
    command.stdin(File::open(world.write(world.out.join("event"), input)).unwrap());
    let outcome = Running::start(command).wait().exits(0);
    assert_eq!(outcome.stderr, "");
    outcome.stdout
}

fn event(world: &World, name: &str, tool: &str, input: Value) -> String {
    json!({"hook_event_name": name, "cwd": world.repo, "tool_name": tool, "tool_input": input})
        .to_string()
}

fn after_writing(world: &World, file: impl AsRef<Path>, content: &str) -> String {
    hook(
        world,
        event(
            world,
            "PostToolUse",
            "Write",
            json!({"file_path": world.write(file, content)}),
        ),
    )
}

#[test]
fn a_conversation_starts_with_this_repositorys_stopped_tasks_or_nothing() {
    let world = crate::world();
    let start = |cwd: &Path| {
        hook(
            &world,
            json!({"hook_event_name": "SessionStart", "cwd": cwd}).to_string(),
        )
    };
    world.run_task(&world.task("fine"));
    assert_eq!(start(&world.repo), "");

    world.drop_task(&world.task("typo").set("scope.forbiden_paths", "a"));
    world.run_task(&world.task("idle").executor(["true"]));
    let said = start(&world.repo);
    assert!(
        said.contains("idle (needs_supervisor_review: no_progress)")
            && said.contains("typo (failed"),
        "{said}"
    );
    assert!(!said.contains("fine"));
    world.git(&["init", "-q", "inner"]);
    assert_eq!(start(&world.repo.join("inner")) + &start(&world.out), "");
}

#[test]
fn galleys_files_are_validated_as_what_they_are_and_no_others() {
    let world = crate::world();
    let faulty = [
        (
            world.repo.join("a.task.yaml"),
            "goal: x\nscop: {}",
            "`scope`",
        ),
        (
            world.repo.join(".galley/tasks/quality-pass.yml"),
            "goal: x\nscop: {}",
            "`scope`",
        ),
        (
            world.repo.join(".galley/quality.yaml"),
            "required_check: []",
            "`required_checks`",
        ),
        (
            profile_file(&world, "environment"),
            "executor: {cli: codx}",
            "`codex`",
        ),
        (
            world.root.join("tasks/queued/a.yaml"),
            "goal: x",
            "scope.cwd",
        ),
        (
            world.root.join("daemon.yaml"),
            "poll_intervall: 1s",
            "`poll_interval`",
        ),
    ];
    for (file, content, fault) in faulty {
        let said = after_writing(&world, &file, content);
        assert!(
            said.contains(fault) && said.contains("fix: "),
            "{}: {said}",
            file.display()
        );
    }
    let patch = json!({"command": "*** Begin Patch\n*** Update File: a.task.yaml\n*** End Patch"});
    assert!(
        hook(&world, event(&world, "PostToolUse", "apply_patch", patch))
            .contains("a.task.yaml:2:1")
    );
    let script = json!({"command": "cat > a.task.yaml <<EOF\nEOF"});
    assert!(hook(&world, event(&world, "PostToolUse", "Bash", script)).contains("a.task.yaml:2:1"));

    world.write(profile_file(&world, "environment"), "");
    assert_eq!(
        after_writing(&world, world.out.join("sound.task.yaml"), "goal: x"),
        ""
    );
    for other in [
        world.repo.join("ci.yaml"),
        world.home.join(".galley/worktrees/t/ci.yaml"),
    ] {
        assert_eq!(after_writing(&world, other, "on: push"), "");
    }
}

#[test]
fn a_person_is_never_hindered() {
    let mut world = crate::world();
    let push = event(&world, "PreToolUse", "Bash", json!({"command": "git push"}));
    let start = event(&world, "SessionStart", "", Value::Null);
    world.write(&world.root, "a file where the root should be");
    let nonsense = [
        "",
        "[]",
        "{",
        "{\"hook_event_name\": 3}",
        "{\"hook_event_name\": \"Stop\"}",
        &"[".repeat(100_000),
    ];
    for input in nonsense.into_iter().chain([&*push, &*start]) {
        assert_eq!(hook(&world, input), "");
    }
    let not_a_guard = world.root.clone();
    world.set_env("GALLEY_GUARD", not_a_guard);
    assert_eq!(hook(&world, &push), "");
}

#[test]
fn an_ordinary_event_starts_no_git() {
    let mut world = crate::world();
    let git = bare_path(&mut world).join("git");
    std::fs::remove_file(&git).unwrap();
    world.script(git, "echo > $OUT/git-ran");
    assert_eq!(
        after_writing(&world, "ci.yaml", "")
            + &hook(&world, event(&world, "SessionStart", "", Value::Null)),
        ""
    );
    assert!(!world.out.join("git-ran").exists() && !world.root.exists());
}

#[test]
fn without_galley_the_plugins_hooks_are_silent() {
    let mut world = crate::world();
    bare_path(&mut world);
    let hooks: Value =
        serde_json::from_str(&read(checkout().join("plugins/galley/hooks/hooks.json"))).unwrap();
    for name in ["SessionStart", "PreToolUse", "PostToolUse"] {
        let script = hooks["hooks"][name][0]["hooks"][0]["command"]
            .as_str()
            .unwrap();
        let ran = world.command("sh").args(["-c", script]).output().unwrap();
        assert!(
            ran.status.success() && ran.stdout.is_empty() && ran.stderr.is_empty(),
            "{ran:?}"
        );
    }
}

#[test]
fn a_forbidden_file_may_be_taken_back_but_a_tracked_one_not_removed() {
    let mut world = crate::world();
    world.write("stray.pem", "");
    let guard = json!({
        "version": 1,
        "worktree": world.repo,
        "forbidden": ["*.pem", "README.md"],
        "read_only": false,
    });
    let file = world.write(world.out.join("guard.json"), guard.to_string());
    world.set_env("GALLEY_GUARD", file);
    let before = |command: &str| {
        hook(
            &world,
            event(&world, "PreToolUse", "Bash", json!({"command": command})),
        )
    };
    assert_eq!(before("rm stray.pem"), "");
    assert!(before("rm README.md").contains(r#""permissionDecision":"deny""#));
}
