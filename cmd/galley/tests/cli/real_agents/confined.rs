//! The real programs inside Galley's sandbox, under each back end of Linux.

#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Write};

use galley_testkit::{ModelServer, Turn, Wire};
use serde_json::json;

use super::{Pair, approval, done, objection, steering};
use crate::rounds::{FIX, MAKE};
use crate::sandbox::{confined, kind};

fn pairs(executor: Wire, supervisor: Wire) -> impl Iterator<Item = Pair> {
    ["bubblewrap", "landlock"]
        .into_iter()
        .filter_map(move |back_end| {
            let world = confined(back_end)?;
            world.daemon_config(&json!({"sandbox": {"mode": "auto"}}));
            Pair::within(world, executor, supervisor)
        })
}

fn finishes_two_rounds(executor: Wire, supervisor: Wire) {
    for pair in pairs(executor, supervisor) {
        let world = &pair.world;
        let secret = world.write(world.home.join("secret"), "private-words\n");
        world.profile("environment", &json!({"env": {"WORD": "of the project"}}));
        let home = || world.sh("find ~ -type f | sort | xargs cksum");
        let before = home();
        let look = format!("{MAKE}; echo $WORD > word; cat {}; env", secret.display());
        pair.executes([Turn::run(&look), done(), Turn::run(FIX), done()]);
        pair.supervises([Turn::read(&secret), objection(), approval(&[])]);
        let task = pair.task();
        let shown = world.run_task(&task);
        world.assert_accepted(&task, &["calc.txt", "word"]);
        assert_eq!(
            [&shown["sandbox"], &shown["notices"]],
            [&json!(kind(world)), &json!([])]
        );
        assert_eq!(world.git(&["show", "agent/t:word"]), "of the project");
        assert_eq!(
            shown["usage"]["input_tokens"],
            7 * ModelServer::INPUT_TOKENS
        );

        let order = pair.server.requests(executor).pop().unwrap().text();
        let review = pair.reviews().pop().unwrap();
        assert!(
            order.contains("seq -f") && order.contains("calc.txt:30"),
            "the executor is resumed"
        );
        assert!(review.text().contains("+line 50 ") && !review.latest().contains("+line 50 "));
        assert!(!order.contains("private-words") && !review.text().contains("private-words"));
        let others_key = if executor == Wire::Claude {
            "dummy-codex-key"
        } else {
            "dummy-anthropic-key"
        };
        assert!(!order.contains(others_key));
        assert!(
            !world
                .evidence("t", 1, "command_plan.json")
                .contains("set.WORD")
        );
        assert_eq!(
            world
                .root
                .join("runs/t/conversations")
                .read_dir()
                .unwrap()
                .count(),
            2
        );
        assert_eq!(home(), before);
    }
}

#[test]
fn claude_executes_and_codex_supervises_two_rounds() {
    finishes_two_rounds(Wire::Claude, Wire::Codex);
}

#[test]
fn codex_executes_and_claude_supervises_two_rounds() {
    finishes_two_rounds(Wire::Codex, Wire::Claude);
}

#[test]
fn claude_may_write_any_file_but_a_forbidden_one_and_gets_no_refresh_token() {
    for mut pair in pairs(Wire::Claude, Wire::Claude) {
        pair.world.env.remove("ANTHROPIC_API_KEY");
        let world = &pair.world;
        let login = json!({"claudeAiOauth": {
            "accessToken": "dummy-access",
            "refreshToken": "dummy-refresh",
            "expiresAt": 4_000_000_000_000_u64,
            "scopes": ["user:inference"],
        }});
        let file = world.write(
            world.home.join(".claude/.credentials.json"),
            login.to_string(),
        );
        pair.executes([
            Turn::write(".npmrc", "fund=false\n"),
            Turn::write(".vscode/settings.json", "{}\n"),
            Turn::write("forbidden", "no\n"),
            Turn::run("cat ~/.claude/.credentials.json"),
            done(),
            approval(&[]),
        ]);
        let task = pair
            .task()
            .set("scope.forbidden_paths", json!(["forbidden"]));
        world.run_task(&task);
        world.assert_accepted(&task, &[".npmrc", ".vscode/settings.json"]);
        let request = &pair.server.requests(Wire::Claude)[4];
        assert_eq!(request.headers["authorization"], "Bearer dummy-access");
        assert!(
            request.latest().contains("dummy-access") && !request.text().contains("dummy-refresh")
        );
        assert_eq!(std::fs::read_to_string(file).unwrap(), login.to_string());
    }
}

#[test]
fn codex_renews_its_login_outside_and_its_refresh_token_never_enters() {
    // Web tokens with no claims but an end: in 2001, and in 2096.
    let old = "e30.eyJleHAiOjEwMDAwMDAwMDB9.old";
    let new = "e30.eyJleHAiOjQwMDAwMDAwMDB9.new";
    for mut pair in pairs(Wire::Codex, Wire::Claude) {
        let issuer = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", issuer.local_addr().unwrap());
        std::thread::spawn(move || {
            let body = json!({"access_token": new, "refresh_token": "second-refresh"});
            for stream in issuer.incoming().flatten() {
                let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
                lines.find(String::is_empty);
                let head = format!(
                    "HTTP/1.1 200 OK\r\ncontent-length: {}",
                    body.to_string().len()
                );
                write!(&stream, "{head}\r\nconnection: close\r\n\r\n{body}").ok();
                lines.count();
            }
        });
        pair.world.set_env("CODEX_REFRESH_TOKEN_URL_OVERRIDE", url);
        let world = &pair.world;
        let model = pair.server.url();
        world.sh(&format!(
            r#"sed -i -e '1i chatgpt_base_url = "{model}"' \
               -e 's/^env_key.*/requires_openai_auth = true/' ~/.codex/config.toml"#
        ));
        let tokens = json!({"id_token": old, "access_token": old, "refresh_token": "first-refresh", "account_id": "a"});
        let login = json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2001-01-01T00:00:00Z"});
        let file = world.write(world.home.join(".codex/auth.json"), login.to_string());
        pair.executes([
            Turn::run("cat ~/.codex/auth.json; echo | tee a ~/.codex/auth.json"),
            done(),
        ]);
        pair.supervises([approval(&[])]);
        let task = pair.task();
        world.run_task(&task);
        world.assert_accepted(&task, &["a"]);
        let seen = pair.server.requests(Wire::Codex)[1].latest();
        assert!(seen.contains(new) && !seen.contains("-refresh"), "{seen}");
        assert!(
            std::fs::read_to_string(file)
                .unwrap()
                .contains("second-refresh")
        );
    }
}

#[test]
fn a_person_steers_claude_and_goes_on_with_its_conversation() {
    is_steered(Wire::Claude, Wire::Codex);
}

#[test]
fn a_person_steers_codex_and_goes_on_with_its_conversation() {
    is_steered(Wire::Codex, Wire::Claude);
}

fn is_steered(executor: Wire, supervisor: Wire) {
    for story in [
        steering::an_agent_asks_is_answered_is_told_something_at_once_and_finishes,
        steering::a_person_goes_on_with_the_conversation_and_hands_it_back,
    ] {
        pairs(executor, supervisor).for_each(|pair| story(&pair));
    }
}
