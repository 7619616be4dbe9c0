//! The real programs, with commands that outlast a turn.

use serde_json::json;

use super::*;

/// Outlasts the three seconds that a program gets to exit in once its result is in.
const BUILD: &str = "sleep 5; touch built";

fn slow(command: &str) -> Turn {
    Turn::Tool("Bash".into(), json!({ "command": command, "timeout": 500 }))
}

fn in_background(command: &str) -> Turn {
    let input = json!({ "command": command, "run_in_background": true });
    Turn::Tool("Bash".into(), input)
}

#[test]
fn claude_is_left_to_wait_for_its_build() {
    let scripts = [
        [slow(BUILD), Turn::prose("Waiting"), done()],
        [in_background(BUILD), Turn::prose("Waiting"), done()],
        [slow(BUILD), done(), Turn::prose("It built")],
    ];
    for script in scripts {
        let Some((bench, server)) = Bench::real(Wire::Claude) else {
            return;
        };
        server.script(Wire::Claude, script);
        let run = bench.execute("one");
        let replies = server.requests(Wire::Claude).len() as u64;
        assert_eq!(run.usage.input_tokens, replies * ModelServer::INPUT_TOKENS);
        assert_eq!(answer(run).summary, "Done");
        assert!(bench.worktree.join("built").exists());
    }
}

#[test]
fn claude_is_not_left_to_wait_for_a_server_once_it_has_answered() {
    let Some((bench, server)) = Bench::real(Wire::Claude) else {
        return;
    };
    server.script(
        Wire::Claude,
        [in_background("sleep 60; touch served"), done()],
    );
    assert_eq!(answer(bench.execute("one")).summary, "Done");
    assert!(!bench.worktree.join("served").exists());
}

#[test]
fn what_claude_says_while_it_waits_is_no_answer_after_a_crash() {
    let Some((mut bench, server)) = Bench::real(Wire::Claude) else {
        return;
    };
    let script = [in_background("sleep 600"), Turn::prose("Waiting"), done()];
    server.script(Wire::Claude, script);
    let log = bench.dir.join("agent_stdout.log");
    bench.scope = ProcessScope::new().stop_when(move || {
        fs::read_to_string(&log).is_ok_and(|log| log.contains(r#""type":"result""#))
    });
    assert_eq!(bench.execute("one").outcome, Outcome::Stopped);
    fs::remove_file(bench.dir.join("run_result.json")).unwrap();
    bench.scope = ProcessScope::new();
    assert_eq!(answer(bench.execute("one")).summary, "Done");
}

#[test]
fn codexs_hard_stop_stands_though_a_command_is_still_running() {
    let Some((bench, server)) = Bench::real(Wire::Codex) else {
        return;
    };
    let input = json!({ "cmd": "sleep 600", "login": false, "yield_time_ms": 250 });
    let stop = json!({ "status": "hard_stop", "summary": "No key" });
    let script = [Turn::Tool("exec_command".into(), input), Turn::Answer(stop)];
    server.script(Wire::Codex, script);
    assert_eq!(answer(bench.execute("one")).summary, "No key");
}
