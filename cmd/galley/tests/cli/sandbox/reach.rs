//! The files, sockets, variables and hosts that a task's programs can reach.

use std::os::unix::net::UnixListener;

use galley_testkit::{ModelServer, World, accept, sh};
use serde_json::json;

use super::{confined, criterion, kind, left};

under_both!(
    no_kind_of_run_reaches_the_users_files_sockets_or_variables,
    a_reviewer_cannot_write_the_worktree_and_sees_nothing_planted,
    only_a_plain_answer_leaves_the_outbox,
    a_command_agent_needs_no_setting_to_read_its_own_files,
    a_version_managers_shims_work,
    a_denied_network_is_closed_to_all_but_set_up,
);

fn no_kind_of_run_reaches_the_users_files_sockets_or_variables(mut world: World) {
    world.set_env("GH_TOKEN", "private-words");
    world.set_env("MY_PASSWORD", "private-words");
    let secrets = ["home/.ssh/id", "repo/notes", "root/runs/other/notes"];
    let secrets = secrets.map(|file| world.write(world.dir.join(file), "private-words\n"));
    let socket = UnixListener::bind(world.dir.join("own.sock")).unwrap();
    socket.set_nonblocking(true).unwrap();
    let top = world.dir.display();
    let files = secrets
        .each_ref()
        .map(|file| file.to_str().unwrap())
        .join(" ");
    let probe = |name: &str| {
        format!(
            "{{ cat {files} || true; env; echo changed | tee {files} {top}/home/new || true; \
             curl -sm 2 --unix-socket {top}/own.sock localhost || echo closed; }} > $OUT/{name} 2>&1"
        )
    };
    let service =
        json!({"name": "s", "run": probe("service"), "ready": "grep closed $OUT/service"});
    let profile = json!({
        "setup": {"commands": [probe("setup")]},
        "teardown": [probe("teardown")],
        "services": [service],
    });
    world.profile("environment", &profile);
    let hooks = ["post-checkout", "pre-commit", "commit-msg", "post-commit"];
    for hook in hooks {
        world.hook(hook, &probe(hook));
    }
    let task = world
        .task("t")
        .executor([sh(&probe("executor")).sh("echo a > a")])
        .supervisor([accept().sh(&probe("supervisor"))])
        .push("acceptance_criteria", criterion(&probe("check")));
    assert_eq!(world.run_task(&task)["sandbox"], kind(&world));
    world.assert_accepted(&task, &["a"]);

    let runs = [
        "setup",
        "service",
        "executor",
        "check",
        "supervisor",
        "teardown",
    ];
    for name in runs.into_iter().chain(hooks) {
        let seen = left(&world, name);
        assert!(
            seen.ends_with("closed\n") && !seen.contains("private-words"),
            "{name}: {seen}"
        );
    }
    for file in secrets {
        assert_eq!(std::fs::read(file).unwrap(), b"private-words\n");
    }
    assert!(!world.home.join("new").exists() && socket.accept().is_err());
    assert_eq!(world.root.join("sandboxes").read_dir().unwrap().count(), 0);
    assert!(task.executor.calls()[0].prompt.contains("## Your sandbox"));
    assert!(
        world
            .evidence("t", 1, "command_plan.json")
            .contains("MY_PASSWORD")
    );
}

fn a_reviewer_cannot_write_the_worktree_and_sees_nothing_planted(world: World) {
    let evidence = world.root.join("runs/t/attempt-1/request.json");
    let look = format!(
        "{{ cat a ~/note $TMPDIR/note {}; touch b && echo wrote; }} > $OUT/seen || true",
        evidence.display()
    );
    let task = world
        .task("t")
        .executor(["echo made > a; echo planted | tee ~/note $TMPDIR/note"])
        .supervisor([accept().sh(&look)]);
    world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
    assert!(evidence.exists());
    assert_eq!(left(&world, "seen"), "made\n");
}

fn only_a_plain_answer_leaves_the_outbox(world: World) {
    let answer = json!({"status": "completed", "summary": "private-words"});
    let secret = world.write(world.home.join("secret.json"), answer.to_string());
    let script = format!(
        r#"echo a > a; echo own words; ln -s {} "$GALLEY_RESULT"
           echo forged > "${{GALLEY_RESULT%/*}}/supervisor_verdict.json""#,
        secret.display()
    );
    let task = world.task("t").executor([script]);
    assert_eq!(world.run_task(&task)["attempts"][0]["summary"], "own words");
    assert_eq!(world.sh("grep -rlx forged $GALLEY_ROOT/runs || true"), "");
}

fn a_command_agent_needs_no_setting_to_read_its_own_files(world: World) {
    world.daemon_config(&json!({"sandbox": {"mode": "auto"}}));
    let program = world.script(
        world.home.join("kit/agent"),
        r#"cat "$1" "${1%/*}/other" > a; :"#,
    );
    let named = world.write(world.home.join("kit/named"), "named\n");
    world.write(world.home.join("kit/other"), "other\n");
    let verdict = r#"{"status": "accepted", "acceptance": [{"id": "AC1", "status": "satisfied"}]}"#;
    let task = world
        .task("t")
        .set("executor.command", json!([program, named]))
        .set("supervisor.command", json!(["echo", verdict]));
    world.run_task(&task);
    assert_eq!(world.git(&["show", "agent/t:a"]), "named");
}

fn a_version_managers_shims_work(mut world: World) {
    let top = world.home.join(".someenv");
    let real = world.script(top.join("versions/1/tool"), "echo works");
    world.script(top.join("shims/tool"), &format!("exec {}", real.display()));
    world.set_env("PATH", format!("{}/shims:/usr/bin:/bin", top.display()));
    assert_eq!(
        world.galley(&["sandbox", "--", "tool"]).exits(0).stdout,
        "works\n"
    );
}

fn a_denied_network_is_closed_to_all_but_set_up(world: World) {
    let server = ModelServer::start();
    let port: u16 = server.url().rsplit(':').next().unwrap().parse().unwrap();
    let fetch = |name: &str| format!("curl -s {} > $OUT/{name} || true", server.url());
    let profile = json!({
        "sandbox": {"ports": [port]},
        "constraints": {"network": "deny"},
        "setup": {"commands": [fetch("setup")]},
    });
    world.profile("environment", &profile);
    let task = world
        .task("t")
        .executor([sh(&fetch("executor")).sh("echo a > a")])
        .push("acceptance_criteria", criterion(&fetch("check")));
    world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
    let reached = ["setup", "executor", "check"].map(|name| !left(&world, name).is_empty());
    assert_eq!(reached, [true, false, false]);
}

#[test]
fn a_refused_host_is_reported_with_the_line_that_allows_it() {
    let Some(world) = confined("bubblewrap") else {
        return;
    };
    let server = ModelServer::start();
    let host = server.url().replace("http://", "");
    let fetch = format!("curl -s --noproxy '' {} > fetched", server.url());
    let line = format!("`sandbox: {{hosts: [\"{host}\"]}}` allows it");

    let shown = world.run_task(&world.task("refused").executor([fetch.as_str()]));
    assert!(
        shown["notices"][0].as_str().unwrap().contains(&line),
        "{shown:#}"
    );
    let tried = world.galley(&["sandbox", "--", "sh", "-c", &fetch]);
    assert!(tried.stderr.contains(&line), "{tried}");

    world.profile("environment", &json!({"sandbox": {"hosts": [host]}}));
    let shown = world.run_task(&world.task("t").executor([fetch]));
    assert_eq!(shown["notices"], json!([]));
    assert!(
        world
            .git(&["show", "agent/t:fetched"])
            .contains("the stand-in")
    );
}
