//! The real Gemini CLI, OpenCode and Qwen Code, which speak the Agent Client Protocol.

use galley_testkit::Wire;

use super::{Pair, steering};

#[test]
fn gemini_asks_is_told_something_at_once_and_finishes_under_opencode() {
    Pair::start(Wire::Gemini, Wire::OpenCode)
        .inspect(steering::an_agent_asks_is_answered_is_told_something_at_once_and_finishes);
}

#[test]
fn the_doctor_greets_the_agents_in_use() {
    let Some(pair) = Pair::start(Wire::Gemini, Wire::Gemini) else {
        return;
    };
    let config = serde_json::json!({
        "executor": "gemini",
        "supervisor": "mine",
        "agents": {"mine": {"acp": ["echo", "Usage: mine"]}, "qwen": {"command": ["true"]}},
    });
    pair.world.daemon_config(&config);
    let report = pair.world.galley(&["doctor"]).exits(1).stdout;
    let report = report.split_whitespace().collect::<Vec<_>>().join(" ");
    for words in [
        "gemini-cli 0.72.0; billed to an API key (GEMINI_API_KEY)",
        "mine does not answer as an ACP agent: it printed `Usage: mine`",
        "Correct `agents.mine.acp` in daemon.yaml",
        "opencode runs opencode",
        "qwen runs true",
    ] {
        assert!(report.contains(words), "{words}: {report}");
    }
}

#[test]
fn a_change_cannot_bring_its_own_acp_judge() {
    let world = crate::world();
    world.daemon_config(&serde_json::json!({"agents": {"judge": {"acp": ["./judge"]}}}));
    let task = world
        .task("t")
        .set("supervisor", serde_json::json!({"cli": "judge"}));
    let error = world.run_task(&task)["error"].to_string();
    assert!(error.contains("is not in the base commit"), "{error}");
}

#[cfg(target_os = "linux")]
mod confined {
    use galley_testkit::Turn;
    use serde_json::json;

    use super::*;
    use crate::real_agents::{approval, done};
    use crate::sandbox::{confined, kind};

    /// The program fails a check, resumes in a new sandbox, and then reviews its own work.
    fn finishes_a_task(wire: Wire, back_end: &str) {
        let Some(pair) = confined(back_end).and_then(|world| Pair::within(world, wire, wire))
        else {
            return;
        };
        let world = &pair.world;
        world.daemon_config(&json!({"sandbox": {"mode": "auto"}}));
        let secret = world.write(world.home.join("secret"), "private-words\n");
        let login =
            json!({"type": "oauth", "access": "a", "refresh": "dummy-refresh", "expires": 1});
        let logins = json!({"stand-in": login, "unused": {"type": "api", "key": "dummy-unused"}});
        let logins_file = ".local/share/opencode/auth.json";
        world.write(world.home.join(logins_file), logins.to_string());
        let home = || world.sh("find ~ -type f | sort | xargs cksum");
        let before = home();
        let look = format!(
            "cat {} ~/{logins_file}; env; echo looked > a",
            secret.display()
        );
        let mend = Turn::write(world.root.join("worktrees/t/b").to_str().unwrap(), "b\n");
        pair.executes([Turn::run(&look), done(), mend, done()]);
        pair.supervises([Turn::read(&secret), approval(&[])]);
        let criterion = json!({"id": "AC1", "text": "It is there", "check": "test -e b"});
        let task = pair.task().set("acceptance_criteria", json!([criterion]));

        let shown = world.run_task(&task);
        world.assert_accepted(&task, &["a", "b"]);
        assert_eq!(shown["sandbox"], kind(world));
        assert_eq!(shown["notices"], json!([]));
        let requests = pair.server.requests(wire);
        assert!(
            requests[2].text().contains("t, attempt 1\n"),
            "it is resumed"
        );
        assert!(requests[1].latest().contains("GALLEY_ROLE=executor"));
        let own_key = format!("dummy-{}-key", wire.program());
        assert!(
            requests[0]
                .headers
                .values()
                .any(|it| it.ends_with(&own_key))
        );
        let seen = format!("{}{}", requests[1].latest(), requests[5].latest());
        let seen = seen.replace(&own_key, "");
        assert!(
            !seen.contains("private-words") && !seen.contains("dummy-"),
            "{seen}"
        );
        assert_eq!(home(), before);
    }

    #[test]
    fn gemini_finishes_a_task() {
        finishes_a_task(Wire::Gemini, "bubblewrap");
    }

    #[test]
    fn opencode_finishes_a_task() {
        finishes_a_task(Wire::OpenCode, "bubblewrap");
    }

    #[test]
    fn qwen_finishes_a_task() {
        finishes_a_task(Wire::Qwen, "bubblewrap");
    }

    #[test]
    #[ignore = "it starts the programs nine more times"]
    fn each_finishes_a_task_under_landlock() {
        for wire in [Wire::Gemini, Wire::OpenCode, Wire::Qwen] {
            finishes_a_task(wire, "landlock");
        }
    }
}
