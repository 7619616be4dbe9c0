//! A project's variables and `PATH` reach an agent's commands, and do not change how it starts.

use super::*;

for_both_programs!(the_commands_get_the_project_and_the_program_does_not);

const AWKWARD: &str = "it's \"$(a)\"\n\\ é";

/// Gives the project a tool, and programs that must not be started in place of the real ones.
fn with_project(bench: &mut Bench) {
    bench.put_program("tools/lint", r#"printf %s "$AWKWARD $GALLEY_PORT" > seen"#);
    for name in ["claude", "codex", "node", "sh", "agent"] {
        bench.put_program(&format!("tools/{name}"), "exit 1");
    }
    bench.project.path = vec![bench.root.join("tools")];
    bench.project.variables = vec![
        ("AWKWARD".into(), AWKWARD.into()),
        ("GALLEY_PORT".into(), "4000".into()),
    ];
}

fn assert_seen(bench: &Bench) {
    let seen = fs::read_to_string(bench.worktree.join("seen")).unwrap();
    assert_eq!(seen, format!("{AWKWARD} 4000"));
    assert!(!bench.evidence("command_plan.json").contains("$(a)"));
}

fn the_commands_get_the_project_and_the_program_does_not(
    mut bench: Bench,
    server: &ModelServer,
    wire: Wire,
) {
    with_project(&mut bench);
    bench.project.variables.extend([
        ("NODE_OPTIONS".into(), "--no-such-option".into()),
        ("ANTHROPIC_API_KEY".into(), "key-of-the-project".into()),
    ]);
    server.script(wire, [Turn::run("lint"), done()]);
    answer(bench.execute("one"));
    assert_seen(&bench);
    for request in server.requests(wire) {
        assert!(!format!("{:?}", request.headers).contains("key-of-the-project"));
    }
}

#[test]
fn a_script_and_its_interpreter_are_found_on_galleys_own_path() {
    let mut bench = Bench::new(Cli::Command {
        name: "command".into(),
        argv: vec!["agent".into()],
    });
    with_project(&mut bench);
    let source = bench.put("agent.txt", "#!/usr/bin/env sh\nlint\n");
    let mut install = Command::new("install");
    install.arg(source).arg(bench.root.join("home/agent"));
    assert!(install.status().unwrap().success());
    let path = format!("{}/home:/usr/bin:/bin", bench.root.display());
    bench.set("PATH", path);
    answer(bench.execute("one"));
    assert_seen(&bench);
}

#[test]
fn a_reviewer_gets_the_variables_and_none_of_the_folders() {
    let mut bench = Bench::script(r#"echo "$GALLEY_PORT $PATH" > seen"#);
    with_project(&mut bench);
    bench.set("PATH", "/usr/bin:/bin");
    bench.review("one");
    let seen = fs::read_to_string(bench.worktree.join("seen")).unwrap();
    assert_eq!(seen, "4000 /usr/bin:/bin\n");
}
