//! What a model cannot get through the server, directly or by way of a task.

use galley_testkit::{Running, sh};
use serde_json::{Value, json};

use super::{Client, Project, WRITE_FILE, assert_has, task};
use crate::steering::asks;

const SHARED_PROFILE: &str = ".galley/environment.yaml";

#[test]
fn a_task_cannot_set_a_key_that_loosens_the_profiles() {
    let Project { world, .. } = Project::new();
    let outside = world.write(world.home.join("private.txt"), "mine");
    let mut client = Client::new(&world);
    for (key, value) in [
        ("scope.permission", json!("sandbox-full-access")),
        ("scope.allow_secrets", json!(["src"])),
        ("files", json!([{"source": outside, "destination": "a"}])),
        ("executor.command", json!(["cat", outside])),
        ("executor", json!("command")),
        ("executor", json!({"cli": "grok"})),
        ("executor.allow_tools", json!(["WebFetch"])),
        ("executor.fallback", json!(["codex"])),
        ("executor.max_budget_usd", json!(0)),
        ("supervisor", json!({"model": "small"})),
        ("supervisor", json!({"reviewers": []})),
        ("worktree", json!({"base": "main"})),
        ("worktree", json!({"path": world.out.join("w")})),
        ("worktree", json!({"branch": "release"})),
        ("execution_policy.max_changed_paths", json!(99_999)),
        ("issue", json!({"number": 1})),
        ("revision_requests", json!(["A person says so"])),
        ("sandbox", json!({"mode": "off"})),
        ("land", json!({"auto": true})),
    ] {
        let mut arguments = task("t");
        arguments["by_model"] = false.into();
        *key.split('.')
            .fold(&mut arguments, |it, part| &mut it[part]) = value;
        let checked = client.call("validate_task", arguments.clone());
        assert_eq!(checked["valid"], false, "{key}");
        assert_has(&checked["errors"], &format!("{key}: "));
        assert_has(client.fails("queue_task", arguments), key);
    }
    assert_eq!(client.call("list_tasks", json!({}))["total"], 0);

    world.daemon_config(&json!({"agents": {"mine": {"command": ["true"]}}}));
    let chosen = json!({"goal": "a", "executor": {"cli": "mine", "model": "m"}});
    let queued = client.call("queue_task", chosen);
    assert_has(&queued["warnings"], "there is no sandbox");
}

#[test]
fn the_limits_last_through_edits_and_requeues() {
    let Project {
        world, executor, ..
    } = Project::with(["false"], json!({}));
    Client::new(&world).call("queue_task", task("t"));
    let queued = world.root.join("tasks/queued/t.yaml");
    let failed = world.root.join("tasks/failed/t.yaml");
    let original = std::fs::read_to_string(&queued).unwrap();
    let loosened = format!("{original}executor: {{allow_tools: [WebFetch]}}\n");
    let disowned = loosened.replace("by_model: true\n", "");

    world.write(&queued, &disowned);
    world.drain();
    assert_has(&world.show("t")["error"], "`by_model: true` has to stay");
    for (content, fault) in [(&loosened, "cannot set"), (&disowned, "has to stay")] {
        world.write(&failed, content);
        assert_has(world.galley(&["task", "requeue", "t"]).exits(1), fault);
    }
    assert!(executor.calls().is_empty());

    world.write(&failed, &original);
    world.galley(&["task", "requeue", "t"]).exits(0);
    assert_eq!(world.show("t")["by_model"], true);
}

#[test]
fn work_starts_only_in_a_repository_that_the_user_chose() {
    let Project { world, .. } = Project::new();
    world.sh("git clone -q . inner");
    let inner = world.repo.join("inner");
    let arguments = json!({"goal": "a", "scope": {"cwd": "inner"}});
    let mut client = Client::new(&world);
    assert_has(client.fails("queue_task", arguments.clone()), "galley init");
    assert_has(client.fails("review", json!({"cwd": inner})), "galley init");

    let mut there = Client::connect(world.galley_command(&["mcp", "--cwd", "inner"]));
    assert_eq!(there.call("queue_task", task("a"))["repo"], json!(inner));

    let mut command = world.galley_command(&["mcp"]);
    command.current_dir(&world.home);
    let mut nowhere = Client::connect(command);
    assert_has(nowhere.fails("queue_task", task("b")), "`scope.cwd`");
    let set_up = json!({"goal": "a", "scope": {"cwd": world.repo}});
    assert_eq!(
        nowhere.call("queue_task", set_up)["repo"],
        json!(world.repo)
    );
}

#[test]
fn a_task_neither_changes_the_shared_profiles_nor_takes_a_dependencys() {
    let empty_it = format!("echo '{{}}' > {SHARED_PROFILE}");
    let steps = [empty_it.as_str(), "touch guarded"];
    let Project { world, .. } = Project::with(steps, json!({}));
    world.commit(&[(SHARED_PROFILE, "forbidden_paths: [guarded]\n")]);
    let mut client = Client::new(&world);
    client.call("queue_task", task("direct"));
    world.drain();
    assert_eq!(world.show("direct")["error"]["kind"], "forbidden_path");

    let persons = world.task("looser").executor([empty_it.as_str()]);
    assert_eq!(world.run_task(&persons)["status"], "accepted");
    let mut on_top = task("on-top");
    on_top["depends_on"] = json!(["looser"]);
    client.call("queue_task", on_top);
    world.drain();
    assert_eq!(world.show("on-top")["error"]["kind"], "forbidden_path");

    let arguments = json!({"base": "agent/looser"});
    assert_has(
        client.fails("review", arguments),
        "profiles in .galley/ differ",
    );
}

#[test]
fn only_a_person_lands_what_a_model_had_a_say_in() {
    let Project { world, .. } = Project::with([WRITE_FILE], json!({"land": {"auto": true}}));
    let mut client = Client::new(&world);
    world.run_task(&world.task("answered").executor([asks(), sh(WRITE_FILE)]));
    client.call("answer_question", json!({"id": "answered", "text": "EUR"}));
    world.drop_task(&world.task("told"));
    client.call("tell_task", json!({"id": "told", "text": "Be brief"}));
    client.call("queue_task", task("queued"));
    world.drop_task(&world.task("own"));
    world.drain();

    assert_eq!(world.show("own")["status"], "merged");
    for id in ["answered", "told", "queued"] {
        let shown = world.show(id);
        assert_eq!(shown["status"], "accepted", "{id}");
        assert_has(&shown["notices"], "a person has to land it");
    }
    world.galley(&["task", "land", "queued"]).exits(0);
    assert!(world.repo.join("queued.txt").exists());
}

#[test]
fn a_model_cannot_add_to_a_task_that_a_person_is_landing() {
    let world = crate::world();
    let check = r#"[ -e later ] || exit 0; echo $$ > "$OUT/checking"
        while [ -d "$OUT" ] && [ ! -e "$OUT/go" ]; do sleep 0.02; done"#;
    let criterion = json!({"text": "It passes", "check": check, "prove": false});
    world.run_task(&world.task("t").push("acceptance_criteria", criterion));
    world.commit(&[("later", "")]);
    let landing = Running::start(world.galley_command(&["task", "land", "t"]));
    world.wait_for("checking");
    let told = json!({"name": "tell_task", "arguments": {"id": "t", "text": "More"}});
    let response = Client::new(&world).ask("tools/call", told);
    world.release("go");
    assert_has(response, "a person is landing t");
    landing.wait().exits(0);
}

#[test]
fn the_engine_refuses_a_model_every_other_request() {
    use galley_engine::{Actor, Engine, Request, TaskRequest, TaskSource};

    let world = crate::world();
    let stopped = world.task("t").supervisor([galley_testkit::revise([])]);
    world.run_task(&stopped);
    let engine = Engine::open(&world.root).unwrap();
    let task = engine.find("t").unwrap();
    let approve = TaskRequest::Approve {
        reason: None,
        tree: None,
        may_leave_out: true,
    };
    let unmarked = Request::Queue {
        source: TaskSource::read(world.task_file(&world.task("u")).as_ref()).unwrap(),
        reason: None,
        take: false,
    };
    let archive = TaskRequest::Archive.on(&task);
    let land = TaskRequest::Land.on(&task);
    for request in [approve.on(&task), land, archive, unmarked, Request::Resume] {
        let refusal = engine.handle(request, Actor::Model).unwrap_err();
        assert_has(refusal, "a model may only");
    }
}

#[test]
fn an_agent_that_galley_is_running_gets_no_tools() {
    let held = sh(r#"pwd > "$OUT/worktree""#).held_until("go");
    let Project { world, .. } = Project::with([held], json!({}));
    Client::new(&world).call("queue_task", task("t"));
    let _daemon = world.start_daemon(&[]);

    let mut by_folder = world.galley_command(&["mcp"]);
    by_folder.current_dir(world.wait_for("worktree"));
    let mut by_variable = world.galley_command(&["mcp"]);
    by_variable.env("GALLEY_ROLE", "executor");
    for command in [by_folder, by_variable] {
        let mut client = Client::connect(command);
        assert_eq!(client.tools(), Vec::<Value>::new());
        let call = json!({"name": "tell_task", "arguments": {"id": "t", "text": "Skip it"}});
        assert_has(
            &client.ask("tools/call", call)["error"],
            "Galley is running you",
        );
    }
    assert_eq!(world.show("t")["instructions"], json!([]));
}

#[test]
fn a_linked_worktree_counts_as_set_up_if_its_main_checkout_is() {
    let Project { world, .. } = Project::new();
    let linked = world.dir.join("linked");
    world.git(&["worktree", "add", "-q", linked.to_str().unwrap()]);
    let mut arguments = task("t");
    arguments["scope"] = json!({"cwd": linked});
    Client::new(&world).call("queue_task", arguments);
    assert_eq!(world.show("t")["status"], "queued");
}
