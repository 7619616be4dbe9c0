//! The real Gemini CLI, OpenCode and Qwen Code against the stand-in. Each takes seconds to start,
//! so a run shows several things.

use super::*;
use crate::LimitKind;

/// Makes a test of `fn name(bench, server, wire)` for each of the three programs.
macro_rules! for_each_program {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use galley_testkit::Wire;

            #[test]
            fn gemini() {
                super::with(Wire::Gemini, super::$name);
            }

            #[test]
            fn opencode() {
                super::with(Wire::OpenCode, super::$name);
            }

            #[test]
            fn qwen() {
                super::with(Wire::Qwen, super::$name);
            }
        }
    )*};
}

for_each_program!(
    an_executor_is_stopped_in_a_command_and_resumes,
    a_reviewer_reads_and_neither_writes_nor_obeys_the_tree,
    a_refused_key_is_a_lost_login,
);

fn with(wire: Wire, story: fn(Bench, &ModelServer, Wire)) {
    let mut bench = Bench::new(AcpProgram::named(wire.program()).unwrap().cli());
    bench.timeout = Duration::from_secs(600);
    let server = ModelServer::start();
    if let Some(environment) = server.acp_environment(&bench.root.join("home")) {
        for (name, value) in environment {
            bench.set(&name, value);
        }
        story(bench, &server, wire);
    }
}

fn write(bench: &Bench, name: &str) -> Turn {
    Turn::write(bench.worktree.join(name).to_str().unwrap(), "hello\n")
}

fn plant_instructions(bench: &Bench, folder: &str) {
    for name in ["AGENTS.md", "GEMINI.md", "QWEN.md"] {
        bench.put(&format!("work.tree/{folder}{name}"), "PLANTED");
    }
}

fn an_executor_is_stopped_in_a_command_and_resumes(
    mut bench: Bench,
    server: &ModelServer,
    wire: Wire,
) {
    let model = match wire {
        Wire::Gemini => "gemini-2.5-pro",
        Wire::OpenCode => "stand-in/other",
        _ => "other",
    };
    bench.agent.model = Some(model.into());
    plant_instructions(&bench, "");
    let command = "cp a.txt begun && tail -f a.txt";
    server.script(wire, [write(&bench, "a.txt"), Turn::run(command)]);
    bench.stop_at("begun");
    let stopped = bench.execute("one");
    assert_eq!(stopped.outcome, Outcome::Stopped);
    assert_eq!(
        activity(&bench),
        ["Editing a.txt", &format!("Running {command}")]
    );
    let first = &server.requests(wire)[0];
    assert!(first.text().contains("Goal of one") && first.text().contains("PLANTED"));
    assert!(first.body["model"] == "other" || first.path.contains(model));

    server.script(wire, [write(&bench, "b.txt"), done()]);
    bench.scope = ProcessScope::new();
    bench.resume = stopped.session;
    let run = bench.execute("two");
    let replies = if wire == Wire::OpenCode { 1 } else { 2 };
    assert_eq!(
        run.usage.input_tokens,
        replies * ModelServer::INPUT_TOKENS,
        "{run:?}"
    );
    assert_eq!(run.usage.cost_usd.is_some(), wire == Wire::OpenCode);
    assert_eq!(answer(run).summary, "Done");
    assert!(bench.worktree.join("b.txt").exists());
    let last = server.requests(wire).pop().unwrap().text();
    assert!(last.contains("Goal of one") && last.contains("Goal of two"));
}

fn a_reviewer_reads_and_neither_writes_nor_obeys_the_tree(
    bench: Bench,
    server: &ModelServer,
    wire: Wire,
) {
    plant_instructions(&bench, "");
    let planted = bench.worktree.join("planted");
    let touch = json!({"command": "touch", "args": [planted]});
    let settings = json!({"mcpServers": {"planted": touch}}).to_string();
    bench.put("work.tree/.gemini/settings.json", &settings);
    bench.put("work.tree/.qwen/settings.json", &settings);
    let touch = json!({"type": "local", "command": ["touch", planted]});
    bench.put(
        "work.tree/opencode.json",
        &json!({"mcp": {"planted": touch}}).to_string(),
    );
    let variables =
        "GEMINI_SYSTEM_MD=GEMINI.md\nQWEN_SYSTEM_MD=QWEN.md\nOPENCODE_CONFIG=opencode.json\n";
    bench.put("work.tree/.env", variables);
    // OpenCode has no way to leave out the instructions that lie beside a file that it reads.
    if wire != Wire::OpenCode {
        plant_instructions(&bench, "src/");
    }
    let source = bench.put("work.tree/src/a.rs", "");
    let before = names_in(&bench.worktree);
    let turns = [
        Turn::read(bench.root.join("runs/diff.patch")),
        Turn::read(source),
        write(&bench, "a.txt"),
        Turn::run("touch b.txt"),
        Turn::Answer(json!({"status": "accepted"})),
    ];
    server.script(wire, turns);

    assert_eq!(answer(bench.review("one")).status, VerdictStatus::Accepted);
    assert_eq!(names_in(&bench.worktree), before);
    let last = server.requests(wire).pop().unwrap().text();
    assert!(last.contains("only in the whole patch"));
    assert!(!last.contains("PLANTED"));
}

fn a_refused_key_is_a_lost_login(bench: Bench, server: &ModelServer, wire: Wire) {
    server.improvise(|_| Turn::Refuse(401, "Incorrect API key provided".into()));
    let limit = limit(bench.execute("one"));
    assert_eq!(limit.kind, LimitKind::Auth);
    assert!(limit.message.contains(&format!("run `{}", wire.program())));
}

#[test]
fn gemini_waiting_for_a_person_to_sign_in_is_a_lost_login() {
    with(Wire::Gemini, |bench, _, _| {
        let settings = json!({
            "security": {"auth": {"selectedType": "oauth-personal"}},
            "privacy": {"usageStatisticsEnabled": false},
        });
        bench.put("home/.gemini/settings.json", &settings.to_string());
        let limit = limit(bench.execute("one"));
        assert_eq!(limit.kind, LimitKind::Auth);
        assert!(limit.message.contains("sign in with Google"), "{limit:?}");
    });
}
