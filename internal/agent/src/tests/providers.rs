//! Keys, billing and readiness, and the providers that have no real program of their own here.

use galley_testkit::Turn;
use serde_json::json;

use super::*;
use crate::ready::{billing_in, check_in};
use crate::{Billing, LimitKind};

fn with_keys(bench: &mut Bench) {
    bench.daemon.glm_api_key = Some("glm-dummy-key".into());
    bench.daemon.kimi_api_key = Some("kimi-dummy-key".into());
}

#[test]
fn each_provider_gets_its_own_key_and_no_other() {
    for (cli, key) in [(Cli::Glm, "glm-dummy-key"), (Cli::Kimi, "kimi-dummy-key")] {
        let Some((mut bench, anthropic)) = Bench::real(Wire::Claude) else {
            return;
        };
        let provider = ModelServer::start();
        bench.set(
            &format!("GALLEY_{}_BASE_URL", cli.name().to_uppercase()),
            provider.url(),
        );
        bench.set("STAND_IN_API_KEY", "");
        bench.agent.cli = cli;
        with_keys(&mut bench);
        let env = json!({
            "ANTHROPIC_BASE_URL": anthropic.url(),
            "ANTHROPIC_API_KEY": "dummy-user",
            "ANTHROPIC_AUTH_TOKEN": "dummy-user",
        });
        bench.put(
            "home/.claude/settings.json",
            &json!({ "env": env, "apiKeyHelper": "echo dummy-helper" }).to_string(),
        );
        bench.put(
            "work.tree/.claude/settings.json",
            &json!({ "env": env }).to_string(),
        );
        provider.script(
            Wire::Claude,
            [
                Turn::Run(format!("env; echo {key}")),
                Turn::Prose(format!("It is {key}")),
            ],
        );

        let run = bench.execute("one");
        assert_eq!(
            (run.usage.cost_usd, run.usage.unpriced_runs),
            (None, 1),
            "{run:?}"
        );
        assert_eq!(answer(run).summary, "It is [redacted]");
        assert_eq!(anthropic.requests(Wire::Claude).len(), 0);
        for request in provider.requests(Wire::Claude) {
            let sent = format!("{:?} {}", request.headers, request.text());
            assert!(format!("{:?}", request.headers).contains(key));
            let others = sent
                .lines()
                .filter(|line| line.replace(key, "").contains("dummy-"));
            assert_eq!(others.collect::<Vec<_>>(), [""; 0]);
        }
        for name in names_in(&bench.dir) {
            assert!(!bench.evidence(&name).contains(key), "{name} holds the key");
        }
        assert!(!bench.activity.lock().unwrap().concat().contains(key));
        assert!(
            !names_in(&bench.root.join("tmp"))
                .iter()
                .any(|name| name.starts_with("galley-"))
        );
    }
}

#[test]
fn other_programs_inherit_no_key_and_nothing_of_galleys_caller() {
    let mut bench = Bench::script("env > seen");
    with_keys(&mut bench);
    ["GIT_DIR", "IS_SANDBOX", "CLAUDECODE", "ORDINARY"]
        .iter()
        .for_each(|name| bench.set(name, "inherited"));
    answer(bench.execute("one"));
    let seen = fs::read_to_string(bench.worktree.join("seen")).unwrap();
    let passed: Vec<_> = seen
        .lines()
        .filter(|line| line.contains("inherited") || line.contains("dummy"))
        .collect();
    assert_eq!(passed, ["ORDINARY=inherited"]);
}

#[test]
fn a_subscriptions_cost_is_notional() {
    let Some((mut bench, server)) = Bench::real(Wire::Claude) else {
        return;
    };
    bench
        .environment
        .variables
        .remove(std::ffi::OsStr::new("ANTHROPIC_API_KEY"));
    bench.set("CLAUDE_CODE_OAUTH_TOKEN", "dummy-token");
    server.script(Wire::Claude, [Turn::prose("Done")]);
    let run = bench.execute("one");
    assert!(
        run.usage.notional_usd > 0.0 && run.usage.metered_usd() == 0.0,
        "{run:?}"
    );
}

#[test]
fn billing_names_the_key_in_use() {
    let mut bench = Bench::new(Cli::Claude);
    let both =
        |bench: &Bench| [Cli::Claude, Cli::Codex].map(|cli| billing_in(&bench.environment, &cli));
    assert_eq!(both(&bench), [Billing::Unknown, Billing::Unknown]);
    bench.put(
        "home/.claude.json",
        r#"{"oauthAccount": {"billingType": "stripe_subscription"}}"#,
    );
    bench.put(
        "home/.codex/auth.json",
        r#"{"OPENAI_API_KEY": null, "tokens": {}}"#,
    );
    assert_eq!(both(&bench), [Billing::Subscription, Billing::Subscription]);
    let names = ["ANTHROPIC_API_KEY", "CODEX_API_KEY"];
    names.iter().for_each(|name| bench.set(name, "dummy"));
    assert_eq!(both(&bench), names.map(|name| Billing::ApiKey(name.into())));
}

#[test]
fn what_is_missing_is_named_with_its_remedy() {
    let mut bench = Bench::new(Cli::Claude);
    bench.set("PATH", bench.root.join("bin"));
    let check = |bench: &Bench, cli, permission| {
        check_in(&bench.environment, &cli, &bench.daemon, permission).map_err(|error| {
            assert_eq!(
                (error.kind(), error.hints().len()),
                (ErrorKind::NeedsUser, 1)
            );
            error.to_string()
        })
    };
    let command = |program: &str| Cli::Command {
        name: "command".into(),
        argv: vec![program.into()],
    };
    assert!(
        check(&bench, Cli::Codex, Permission::Edit)
            .unwrap_err()
            .contains("npm install -g @openai/codex")
    );
    assert!(
        check(&bench, command("/no/such/program"), Permission::Edit)
            .unwrap_err()
            .contains("/no/such/program")
    );
    assert_eq!(
        check(&bench, command("./in-the-worktree"), Permission::Edit),
        Ok(())
    );

    bench.put_program("bin/claude", ": > started");
    assert!(
        check(&bench, Cli::Kimi, Permission::Edit)
            .unwrap_err()
            .contains("kimi_api_key")
    );
    assert_eq!(
        check(&bench, Cli::Claude, Permission::SandboxFullAccess),
        Ok(())
    );
    bench.environment.is_root = true;
    bench.permission = Permission::SandboxFullAccess;
    assert!(
        matches!(bench.execute("one").outcome, Outcome::Crashed(why) if why.contains("for root"))
    );
    assert!(!bench.worktree.join("started").exists());
}

#[test]
fn grok_is_asked_and_read_as_documented() {
    let mut bench = Bench::new(Cli::Grok);
    bench.set(
        "PATH",
        format!("{}/bin:/usr/bin:/bin", bench.root.display()),
    );
    bench.daemon.idle_timeout = Some(Interval(Duration::from_millis(50)));
    bench.put_program(
        "bin/grok",
        r#"echo "$@" > ../arguments; sleep 0.3; echo Notice; cat ../reply"#,
    );
    let reply = |reply: serde_json::Value, key| {
        bench.put("reply", &format!("{reply:#}"));
        bench.review(key).outcome
    };
    let verdict = json!({ "status": "needs_revision" });
    assert!(matches!(
        reply(
            json!({ "stopReason": "EndTurn", "structuredOutput": verdict }),
            "1"
        ),
        Outcome::Answered(_)
    ));
    assert!(matches!(
        reply(json!({ "stopReason": "EndTurn", "text": "Fine" }), "2"),
        Outcome::BadAnswer(_)
    ));
    assert!(matches!(
        reply(
            json!({ "stopReason": "Cancelled", "structuredOutput": verdict }),
            "3"
        ),
        Outcome::Crashed(_)
    ));
    let limited = reply(json!({ "type": "error", "message": "status 429" }), "4");
    assert!(matches!(limited, Outcome::Limited(limit) if limit.kind == LimitKind::Rate));
    let usage = json!({ "input_tokens": 5, "cache_read_input_tokens": 2, "output_tokens": 3 });
    let good = json!({
        "stopReason": "end_turn", "structuredOutput": verdict,
        "usage": usage, "total_cost_usd": 0.25,
    });
    bench.put("reply", &good.to_string());
    let run = bench.review("5");
    let expected = Usage {
        input_tokens: 7,
        output_tokens: 3,
        cost_usd: Some(0.25),
        ..Usage::default()
    };
    assert_eq!(run.usage, expected);
    answer(run);
    bench.put_program(
        "bin/grok",
        "echo 'Error: error sending request' >&2; exit 1",
    );
    assert_eq!(limit(bench.review("6")).kind, LimitKind::Outage);
    let arguments = fs::read_to_string(bench.root.join("arguments")).unwrap();
    assert!(arguments.contains(&format!(
        "--sandbox read-only --prompt-file {}/prompt.md",
        bench.dir.display()
    )));
}

#[test]
fn the_real_programs_list_the_required_flags_and_codex_passes_its_probe() {
    let Some((bench, _server)) = Bench::real(Wire::Codex) else {
        return;
    };
    let run = |cli: &Cli, arguments: Vec<String>| {
        let mut command = Command::new(bench.environment.find_on_path(cli.program()).unwrap());
        command.env_clear().envs(&bench.environment.variables);
        let output = command
            .args(arguments)
            .current_dir(&bench.worktree)
            .output();
        let output = output.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    for (cli, arguments) in [(Cli::Claude, "--help"), (Cli::Codex, "exec --help")] {
        let help = run(&cli, arguments.split(' ').map(str::to_owned).collect());
        for flag in crate::required_flags(&cli) {
            assert!(help.contains(flag), "{flag}");
        }
    }
    run(&Cli::Codex, crate::codex_sandbox_probe());
}

#[test]
fn what_edit_denies_is_reported_and_allow_tools_lifts_it() {
    let Some((mut bench, server)) = Bench::real(Wire::Claude) else {
        return;
    };
    let outside = bench.put("outside.txt", "text from outside");
    let read = Turn::read(&outside);
    let write = Turn::write(".npmrc", "x");
    server.script(Wire::Claude, [read.clone(), write.clone(), write, done()]);
    let denied = [format!("Read {}", outside.display()), "Write .npmrc".into()];
    assert_eq!(bench.execute("one").denied, denied);

    bench.agent.allow_tools = vec!["WebSearch".into(), "Read".into()];
    for permission in [Permission::Edit, Permission::ReadOnly] {
        bench.permission = permission;
        server.script(Wire::Claude, [read.clone(), done()]);
        assert_eq!(bench.execute(&format!("{permission:?}")).denied, [""; 0]);
        let last = server.requests(Wire::Claude).pop().unwrap();
        assert!(last.latest().contains("text from outside"));
    }
}
