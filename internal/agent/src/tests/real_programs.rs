//! The real Claude Code and Codex at work, against the stand-in.

use galley_testkit::{Turn, wait_until};
use serde_json::json;

use super::*;
use crate::{LimitKind, SelectionRequest, SetupRequest, SkeletonRequest};

for_both_programs!(
    an_executor_edits_runs_and_answers,
    the_small_roles_answer,
    a_resumed_run_counts_only_its_own_tokens,
    a_lost_conversation_is_told_from_a_crash,
    prose_completes_an_attempt_and_is_never_a_limit,
    refusals_are_limits_with_a_remedy,
    a_stop_in_mid_command_leaves_nothing_behind,
    silence_is_idleness_only_outside_a_tool_call,
    a_finished_run_is_recovered_from_its_log,
    tokens_spent_before_a_crash_are_counted,
);

fn tokens(replies: u64) -> (u64, u64) {
    (
        replies * ModelServer::INPUT_TOKENS,
        replies * ModelServer::OUTPUT_TOKENS,
    )
}

fn an_executor_edits_runs_and_answers(mut bench: Bench, server: &ModelServer, wire: Wire) {
    let model = if wire == Wire::Claude {
        "claude-opus-5-6"
    } else {
        "gpt-6.3-astra"
    };
    bench.agent.model = Some(model.into());
    bench.agent.effort = Some("high".into());
    server.script(
        wire,
        [
            Turn::write("src/a.txt", "hello\n"),
            Turn::run("cp src/a.txt b.txt"),
            done(),
        ],
    );
    let run = bench.execute("one");
    assert_eq!(
        (run.usage.input_tokens, run.usage.output_tokens),
        tokens(3),
        "{run:?}"
    );
    assert_eq!(run.usage.metered_usd() > 0.0, wire == Wire::Claude);
    assert_eq!(
        (run.usage.cost_usd.is_none(), run.usage.unpriced_runs == 1),
        (wire == Wire::Codex, wire == Wire::Codex)
    );
    assert_eq!(answer(run).summary, "Done");
    assert_eq!(
        fs::read_to_string(bench.worktree.join("b.txt")).unwrap(),
        "hello\n"
    );

    let first = &server.requests(wire)[0];
    assert!(
        first
            .latest()
            .contains(bench.evidence("work_order.md").trim())
    );
    assert_eq!(first.body["model"], model);
    assert!(
        first.body["reasoning"]["effort"] == "high"
            || first.body["output_config"]["effort"] == "high"
    );
    let verb = if wire == Wire::Claude {
        "Writing"
    } else {
        "Editing"
    };
    assert_eq!(
        *bench.activity.lock().unwrap(),
        [&format!("{verb} src/a.txt"), "Running cp src/a.txt b.txt"]
    );
    assert!(bench.evidence("executor_result.json").contains("Done"));
    assert!(!bench.evidence("command_plan.json").contains("dummy"));
}

fn the_small_roles_answer(bench: Bench, server: &ModelServer, wire: Wire) {
    let answers = [
        json!({ "reviewers": ["security"] }),
        json!({ "commands": [{ "run": "npm ci", "why": null }] }),
        json!({ "skeletons": [{ "criterion": "AC1", "path": "tests/a.rs" }] }),
    ];
    server.script(wire, answers.map(Turn::Answer));
    let picked = bench.try_ask(Role::Reviewer, "pick", |_| {
        Question::select(&SelectionRequest::default())
    });
    assert_eq!(answer(picked.unwrap()).reviewers, ["security"]);
    let cheap = &server.requests(wire)[0].body;
    assert!(
        cheap["model"].as_str().unwrap().contains("haiku") || cheap["reasoning"]["effort"] == "low"
    );
    let plan = bench.try_ask(Role::Setup, "setup", |_| {
        Question::discover_setup(&SetupRequest::default())
    });
    assert_eq!(answer(plan.unwrap()).commands[0].run, "npm ci");
    let written = bench.try_ask(Role::Skeleton, "tests", |_| {
        Question::write_skeletons(&SkeletonRequest::default())
    });
    assert_eq!(answer(written.unwrap()).skeletons[0].path, "tests/a.rs");
}

fn a_resumed_run_counts_only_its_own_tokens(mut bench: Bench, server: &ModelServer, wire: Wire) {
    server.script(
        wire,
        [
            Turn::run("true"),
            done(),
            Turn::Http(429),
            Turn::write("again.txt", "x"),
            done(),
            done(),
        ],
    );
    let first = bench.execute("one");
    bench.resume = first.session;
    let limited = bench.execute("two");
    assert!(
        matches!(limited.outcome, Outcome::Limited(_)) && limited.usage.tokens() == 0,
        "{limited:?}"
    );
    bench.resume = limited.session;
    let second = bench.execute("two");
    bench.resume = second.session;
    let third = bench.execute("three");

    assert!(
        bench.worktree.join("again.txt").exists(),
        "a resumed run keeps its permission"
    );
    assert!(
        server
            .requests(wire)
            .last()
            .unwrap()
            .text()
            .contains("Goal of one")
    );
    assert_eq!(
        (second.usage.input_tokens, second.usage.output_tokens),
        tokens(2)
    );
    assert_eq!(
        (third.usage.input_tokens, third.usage.output_tokens),
        tokens(1)
    );
    assert!((second.usage.metered_usd() - first.usage.metered_usd()).abs() < 1e-9);
    assert!((third.usage.metered_usd() * 2.0 - first.usage.metered_usd()).abs() < 1e-9);
}

fn a_lost_conversation_is_told_from_a_crash(mut bench: Bench, server: &ModelServer, wire: Wire) {
    let lost = Session {
        provider: bench.agent.cli.provider(),
        id: "5e0c7a52-1c0b-4f0e-9d55-3f6a2b1c9e77".into(),
        cwd: bench.worktree.display().to_string(),
        counted: Default::default(),
    };
    bench.resume = Some(lost.clone());
    let run = bench.execute("one");
    assert!(
        matches!(run.outcome, Outcome::ResumeFailed(_)) && run.session.is_none(),
        "{run:?}"
    );

    server.script(wire, [done(), done()]);
    bench.resume = Some(Session {
        cwd: "/elsewhere".into(),
        ..lost.clone()
    });
    answer(bench.execute("one"));
    bench.resume = Some(Session {
        provider: "glm".into(),
        ..lost
    });
    answer(bench.execute("two"));
    let run = bench.execute("three");
    assert!(
        matches!(&run.outcome, Outcome::Crashed(why) if why.contains("script has run out")),
        "{run:?}"
    );
}

fn prose_completes_an_attempt_and_is_never_a_limit(bench: Bench, server: &ModelServer, wire: Wire) {
    let prose = "You've hit your usage limit. API Error: status 429, rate_limit";
    server.script(
        wire,
        [
            Turn::prose(prose),
            Turn::prose("Looks good to me. Accepted."),
        ],
    );
    assert_eq!(
        answer(bench.execute("one")),
        ExecutorAnswer {
            summary: prose.into(),
            ..ExecutorAnswer::default()
        }
    );
    assert!(
        matches!(bench.review("two").outcome, Outcome::BadAnswer(fault)
            if fault.contains("no answer"))
    );
}

fn refusals_are_limits_with_a_remedy(bench: Bench, server: &ModelServer, wire: Wire) {
    for (status, kind, words) in [
        (401, LimitKind::Auth, " login`"),
        (429, LimitKind::Rate, "rate limited"),
    ] {
        server.script(wire, [Turn::Http(status)]);
        let run = bench.execute("one");
        assert!(
            matches!(&run.outcome, Outcome::Limited(l)
                if l.kind == kind && l.message.contains(words)),
            "{run:?}"
        );
        assert_eq!(run.usage, Usage::default());
    }
}

fn a_stop_in_mid_command_leaves_nothing_behind(mut bench: Bench, server: &ModelServer, wire: Wire) {
    // A sandbox has pids of its own, so the command is known by a name that only this test gives
    // it.
    let name = format!("{}/napping", bench.root.display());
    bench.put("home/.npm/cached", "");
    server.script(
        wire,
        [
            Turn::run(&format!("sh -c 'touch started; sleep 600; true' {name}")),
            done(),
        ],
    );
    bench.stop_at("started");
    let stopped = bench.execute("one");
    assert_eq!(stopped.outcome, Outcome::Stopped);
    wait_until("the command to be gone", || {
        let processes = Command::new("ps")
            .args(["-Aww", "-o", "args="])
            .output()
            .unwrap();
        !String::from_utf8_lossy(&processes.stdout).contains(&name)
    });
    assert_eq!(names_in(&bench.worktree), [".git", "started"]);
    assert_eq!(names_in(&bench.root.join("home/.npm")), ["cached"]);
    assert!(
        !names_in(&bench.root.join("tmp"))
            .iter()
            .any(|name| name.starts_with("galley-"))
    );

    bench.scope = ProcessScope::new();
    bench.resume = stopped.session;
    let resumed = bench.execute("one");
    assert!(
        server.requests(wire)[1].text().contains("napping"),
        "the stopped conversation goes on"
    );
    assert_eq!(
        stopped.usage.input_tokens + resumed.usage.input_tokens,
        tokens(2).0,
        "{:?}",
        stopped.usage
    );
}

fn silence_is_idleness_only_outside_a_tool_call(
    mut bench: Bench,
    server: &ModelServer,
    wire: Wire,
) {
    // The limit has to outlast the program's start on a busy machine.
    bench.daemon.idle_timeout = Some(Interval(Duration::from_secs(6)));
    server.script(wire, [Turn::run("sleep 8 && touch slept"), Turn::Hang]);
    let run = bench.execute("one");
    assert_eq!(
        (run.outcome, run.usage.input_tokens),
        (Outcome::Idle, tokens(1).0)
    );
    assert!(bench.worktree.join("slept").exists());
}

fn a_finished_run_is_recovered_from_its_log(mut bench: Bench, server: &ModelServer, wire: Wire) {
    server.script(wire, [done(), done(), done()]);
    bench.resume = bench.execute("one").session;
    let run = bench.execute("two");
    fs::remove_file(bench.dir.join("run_result.json")).unwrap();
    let recovered = bench.execute("two");
    assert_eq!(
        Run {
            duration_ms: run.duration_ms,
            ..recovered
        },
        run
    );
    assert_eq!(server.requests(wire).len(), 2);

    let log = bench.evidence("agent_stdout.log");
    fs::write(bench.dir.join("agent_stdout.log"), &log[..log.len() - 10]).unwrap();
    fs::remove_file(bench.dir.join("run_result.json")).unwrap();
    answer(bench.execute("two"));
    assert_eq!(
        server.requests(wire).len(),
        3,
        "without its last event, a run has not finished"
    );
}

fn tokens_spent_before_a_crash_are_counted(bench: Bench, server: &ModelServer, wire: Wire) {
    server.script(wire, [Turn::run("true"), Turn::Http(429), done()]);
    bench.execute("one");
    fs::remove_file(bench.dir.join("run_result.json")).unwrap();
    let usage = bench.execute("one").usage;
    assert_eq!((usage.input_tokens, usage.output_tokens), tokens(2));
}

#[test]
fn claude_is_not_left_to_retry_a_refused_login_for_minutes() {
    let Some((mut bench, server)) = Bench::real(Wire::Claude) else {
        return;
    };
    bench.set("CLAUDE_CODE_MAX_RETRIES", "10");
    server.script(Wire::Claude, vec![Turn::Http(401); 11]);
    assert!(
        matches!(bench.execute("one").outcome, Outcome::Limited(limit)
            if limit.kind == LimitKind::Auth)
    );
    assert!(server.requests(Wire::Claude).len() < 11);
}

#[test]
fn claude_calls_the_hook_with_the_guard() {
    let Some((mut bench, server)) = Bench::real(Wire::Claude) else {
        return;
    };
    let hook = r#"[ "$1" = hook ] && cat "$GALLEY_GUARD" >&2 && exit 2"#;
    bench.environment.program = Some(bench.put_program("it's here/galley", hook));
    bench.forbidden.forbid("secrets.env", None).unwrap();
    server.script(Wire::Claude, [Turn::write("a.txt", "x"), done()]);
    answer(bench.execute("one"));
    assert!(!bench.worktree.join("a.txt").exists());
    assert!(
        server.requests(Wire::Claude)[1]
            .latest()
            .contains("secrets.env")
    );
    let guard = crate::Guard::read(&bench.dir.join("guard.json")).unwrap();
    assert_eq!((guard.worktree, guard.read_only), (bench.worktree, false));
    assert_eq!(crate::guard::hook_command(Path::new("/bin/other")), None);
}

#[test]
fn codex_writes_only_where_it_may_and_has_the_network_only_if_allowed() {
    let Some((mut bench, server)) = Bench::real(Wire::Codex) else {
        return;
    };
    bench.put("home/.npm/cached", "");
    let own_port = server
        .url()
        .replace("http://", "/dev/tcp/")
        .replace(':', "/");
    let writes = "touch ../outside ~/.npm/new; mktemp && touch temp";
    let command = Turn::Run(format!("{writes}; bash -c ': <{own_port}' && touch online"));
    server.script(Wire::Codex, [command.clone(), done(), command, done()]);
    answer(bench.execute("one"));
    assert_eq!(names_in(&bench.worktree), [".git", "temp"]);
    assert!(bench.root.join("home/.npm/new").exists() && !bench.root.join("outside").exists());
    bench.network = true;
    answer(bench.execute("two"));
    assert!(bench.worktree.join("online").exists());
}
