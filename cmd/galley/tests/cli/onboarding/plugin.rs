//! The plugin in the real Claude Code and Codex, which talk to a stand-in for their model services.

use std::path::Path;

use galley_testkit::{ModelServer, Outcome, Running, Turn, Wire, World, tool};
use serde_json::json;

use super::{checkout, files_under, read};

const BAD_TASK: &str = "goal: Add a flag\nscope:\n  forbiden_paths: [.env]\n";
/// Codex offers its patch tool only to models that it knows.
const CODEX_MODEL: &str = "gpt-6.3-astra";

pub(super) fn world_with_agents() -> Option<(World, ModelServer)> {
    let mut world = crate::world();
    let server = ModelServer::start();
    let variables = server.environment(&world.home)?;
    world.env.extend(variables);
    let galley = Path::new(env!("CARGO_BIN_EXE_galley")).with_file_name("");
    let path = std::env::join_paths(
        [galley]
            .into_iter()
            .chain(std::env::split_paths(&world.env["PATH"])),
    )
    .unwrap();
    world.set_env("PATH", path);
    // With plugins on, both programs look for their makers' catalogues. The stand-in gets that too,
    // and refuses it.
    for proxy in ["HTTPS_PROXY", "https_proxy"] {
        world.set_env(proxy, server.url());
    }
    world.set_env("NO_PROXY", "127.0.0.1");
    world.set_env("GIT_ALLOW_PROTOCOL", "file");
    let config = world.home.join(".codex/config.toml");
    world.write(
        &config,
        read(&config).replace("features.plugins = false", "features.plugins = true"),
    );
    Some((world, server))
}

#[track_caller]
pub(super) fn run(world: &World, program: &str, args: &[&str]) -> Outcome {
    let mut command = world.command(tool(program).unwrap());
    command.args(args);
    Running::start(command).wait().exits(0)
}

/// One conversation, and what the model was told before each of its turns.
fn converse(
    world: &World,
    server: &ModelServer,
    wire: Wire,
    prompt: &str,
    turns: &[Turn],
) -> Vec<String> {
    let earlier = server.requests(wire).len();
    server.script(wire, turns.iter().cloned().chain([Turn::prose("Done")]));
    let codex = [
        "exec",
        "--dangerously-bypass-hook-trust",
        "-s",
        "workspace-write",
        "-m",
        CODEX_MODEL,
        prompt,
    ];
    match wire {
        Wire::Claude => run(
            world,
            "claude",
            &["-p", prompt, "--permission-mode", "acceptEdits"],
        ),
        Wire::Codex => run(world, "codex", &codex),
        other => unreachable!("the plugin is not for {other:?}"),
    };
    server.requests(wire)[earlier..]
        .iter()
        .map(|request| request.latest())
        .collect()
}

fn write(world: &World, file: &str, content: &str) -> Turn {
    Turn::write(world.repo.join(file).to_str().unwrap(), content)
}

#[test]
fn init_installs_a_plugin_that_works_in_both_programs() {
    let Some((mut world, server)) = world_with_agents() else {
        return;
    };
    world.run_task(&world.task("stalled").executor(["true"]));
    for _ in ["install", "update"] {
        let done = world
            .galley(&["init", "--plugin", "-o", "json"])
            .exits(0)
            .json();
        assert_eq!(done["plugin_installed_in"], json!(["claude", "codex"]));
    }
    for wire in [Wire::Claude, Wire::Codex] {
        let told = converse(
            &world,
            &server,
            wire,
            "Hello",
            &[write(&world, &format!("{wire:?}.task.yaml"), BAD_TASK)],
        );
        assert!(
            server.requests(wire)[0].text().contains("galley:galley"),
            "{wire:?} has no skill"
        );
        assert!(
            told[0].contains("galley task show stalled"),
            "{wire:?}: {}",
            told[0]
        );
        assert!(
            told[1].contains(".task.yaml:3:3") && told[1].contains("`forbidden_paths`"),
            "{wire:?}: {}",
            told[1]
        );
    }
    let told = converse(&world, &server, Wire::Claude, "/galley:review fresh", &[]);
    assert!(
        told[0].contains("The user's arguments: fresh"),
        "{}",
        told[0]
    );

    let guard =
        json!({"version": 1, "worktree": world.repo, "forbidden": ["secrets"], "read_only": false});
    let file = world.write(world.out.join("guard.json"), guard.to_string());
    world.set_env("GALLEY_GUARD", file);
    for wire in [Wire::Claude, Wire::Codex] {
        let allowed = format!("{wire:?}.txt");
        let turns = [
            write(&world, "secrets/a", "x"),
            Turn::run("git push"),
            write(&world, &allowed, "x"),
        ];
        let told = converse(&world, &server, wire, "Work", &turns);
        assert!(
            told[1].contains("secrets/a is a forbidden path"),
            "{wire:?}: {}",
            told[1]
        );
        assert!(
            told[2].contains("does not let an agent push"),
            "{wire:?}: {}",
            told[2]
        );
        assert!(!world.repo.join("secrets").exists() && world.repo.join(allowed).exists());
    }
}

#[test]
fn a_run_guards_claude_code_with_no_plugin() {
    let Some((world, server)) = world_with_agents() else {
        return;
    };
    let turns = [
        Turn::write("secrets/a", "x"),
        Turn::run("echo x > ../a"),
        Turn::run("echo git push > fine"),
    ];
    server.script(
        Wire::Claude,
        turns
            .into_iter()
            .chain([Turn::Answer(json!({"status": "completed"}))]),
    );
    let task = world
        .task("t")
        .set("executor", json!({"cli": "claude"}))
        .set("scope.forbidden_paths", "secrets");
    world.run_task(&task);
    world.assert_accepted(&task, &["fine"]);
    let requests = server.requests(Wire::Claude);
    assert!(
        requests[1]
            .latest()
            .contains("secrets/a is a forbidden path"),
        "{}",
        requests[1].latest()
    );
    assert!(
        requests[2]
            .latest()
            .contains("outside this task's worktree"),
        "{}",
        requests[2].latest()
    );
}

#[test]
fn claude_code_finds_no_fault_in_the_plugin_or_the_marketplace() {
    let Some((world, _server)) = world_with_agents() else {
        return;
    };
    for folder in [checkout(), &checkout().join("plugins/galley")] {
        run(
            &world,
            "claude",
            &["plugin", "validate", "--strict", folder.to_str().unwrap()],
        );
    }
}

#[test]
fn the_binary_carries_the_whole_plugin_with_this_versions_schemas() {
    let mut world = crate::world();
    let programs = super::bare_path(&mut world);
    world.script(programs.join("claude"), "true");
    world.galley(&["init", "--plugin"]).exits(0);
    let [ours, carried] =
        [checkout(), &world.root.join("marketplace")].map(|top| top.join("plugins/galley"));
    assert_eq!(files_under(&ours), files_under(&carried));
    for file in files_under(&ours) {
        let remedy = "galley schema generate --dir plugins/galley/skills/galley/references/schemas";
        assert!(
            read(ours.join(&file)) == read(carried.join(&file)),
            "{} is stale: run `{remedy}`",
            file.display()
        );
    }
    for manifest in [".claude-plugin/plugin.json", ".codex-plugin/plugin.json"] {
        assert!(read(ours.join(manifest)).contains(concat!(
            "\"version\": \"",
            env!("CARGO_PKG_VERSION"),
            "\""
        )));
    }
}

#[test]
fn the_skills_examples_are_valid() {
    let world = crate::world();
    let page = read(checkout().join("plugins/galley/skills/galley/references/tasks.md"));
    let examples: Vec<&str> = page
        .split("```yaml\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
        .collect();
    assert!(!examples.is_empty());
    for example in examples {
        world
            .galley(&[
                "task",
                "validate",
                world.write("example.yaml", example).to_str().unwrap(),
            ])
            .exits(0);
    }
}
