//! The plugin's MCP server in the real Claude Code and Codex, against a stand-in for their models.

use galley_testkit::{ModelServer, Turn, Wire, World};
use serde_json::json;

use super::plugin::{run, world_with_agents};
use super::read;

fn with_plugin() -> Option<(World, ModelServer)> {
    let (world, server) = world_with_agents()?;
    world.galley(&["init", "--plugin"]).exits(0);
    Some((world, server))
}

/// Has the model list the tasks and then queue `id`, and gives what it was told last.
///
/// Neither program waits long for a server to start, so the model lists until it gets a list.
fn list_and_queue(server: &ModelServer, wire: Wire, id: &str, converse: impl FnOnce()) -> String {
    let prefix = match wire {
        Wire::Claude => "mcp__plugin_galley_galley",
        _ => "mcp__galley",
    };
    let mut task = Some(json!({"id": id, "goal": "Add a flag"}));
    server.improvise(move |request| {
        let has_list = request.latest().contains(r#""total":0"#);
        match task.take_if(|_| has_list) {
            Some(task) => Turn::Tool(format!("{prefix}__queue_task"), task),
            None if task.is_some() => Turn::Tool(format!("{prefix}__list_tasks"), json!({})),
            None => Turn::prose("Done"),
        }
    });
    converse();
    server.requests(wire).pop().unwrap().latest()
}

#[track_caller]
fn assert_queued(world: &World, id: &str, told: &str) {
    assert!(told.contains("No daemon is running"), "{told}");
    let shown = world.show(id);
    assert_eq!(shown["status"], "queued");
    assert_eq!(shown["by_model"], true);
    assert_eq!(shown["repo"], json!(world.repo));
}

#[test]
fn claude_code_queues_a_task_once_the_user_allows_it() {
    let Some((world, server)) = with_plugin() else {
        return;
    };
    let converse = |id: &str, allowed: &str| {
        let allowed = format!("--allowedTools={allowed}");
        list_and_queue(&server, Wire::Claude, id, || {
            run(
                &world,
                "claude",
                &[
                    "-p",
                    "Queue it",
                    "--permission-mode",
                    "acceptEdits",
                    &allowed,
                ],
            );
        })
    };
    converse("unasked", "mcp__plugin_galley_galley__list_tasks");
    world.galley(&["task", "show", "unasked"]).exits(1);

    let queued = converse("t", "mcp__plugin_galley_galley");
    assert_queued(&world, "t", &queued);
}

#[test]
fn codex_in_its_own_sandbox_reads_unasked_and_queues_once_the_user_allows_it() {
    let Some((world, server)) = with_plugin() else {
        return;
    };
    let converse = |id: &str| {
        list_and_queue(&server, Wire::Codex, id, || {
            run(&world, "codex", &["exec", "Queue it"]);
        })
    };
    converse("unasked");
    world.galley(&["task", "show", "unasked"]).exits(1);

    // `codex exec` has nobody to ask, so the user's agreement has to be in its settings.
    let allowed = "[plugins.\"galley@galley\".mcp_servers.galley.tools.queue_task]\n\
                   approval_mode = \"approve\"\n";
    let config = world.home.join(".codex/config.toml");
    world.write(&config, format!("{}\n{allowed}", read(&config)));
    let queued = converse("t");
    assert_queued(&world, "t", &queued);
    let request = server.requests(Wire::Codex).pop().unwrap();
    let metadata = &request.headers["x-codex-turn-metadata"];
    assert!(
        metadata.contains(r#""sandbox_mode":"read-only""#),
        "{metadata}"
    );
}
