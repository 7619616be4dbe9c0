//! What each role is allowed when its agent asks.

use super::*;

const ALLOW_ONCE: &str = "2";
const REJECT_ONCE: &str = "3";

/// What is asked: a name for the test, the kind of tool, and its path.
const TOOLS: [(&str, &str, &str); 11] = [
    ("read", "read", "/elsewhere/a"),
    ("search", "search", "."),
    ("edit", "edit", "src/a"),
    ("forbidden", "edit", "src/../secrets/a"),
    ("git", "edit", ".git"),
    ("undo", "delete", "secrets/a"),
    ("outside", "edit", "../a"),
    ("link", "edit", "link/a"),
    ("run", "execute", "."),
    ("fetch", "fetch", "."),
    ("unknown", "teleport", "."),
];

fn asking_for_everything() -> Bench {
    let mut script = Script::prompted();
    for (name, kind, path) in TOOLS {
        let locations = if path == "." {
            json!([])
        } else {
            json!([{"path": path}])
        };
        let tool = json!({"toolCallId": name, "title": name, "kind": kind, "locations": locations});
        script = script.ask(tool);
    }
    let mut bench = script.complete().bench();
    bench.forbidden.forbid("secrets", None).unwrap();
    std::os::unix::fs::symlink(bench.root.join("home"), bench.worktree.join("link")).unwrap();
    bench
}

fn allowed(bench: &Bench) -> String {
    let rulings = &heard(bench)[3..];
    assert_eq!(rulings.len(), TOOLS.len());
    let mut allowed = Vec::new();
    for ((name, ..), ruling) in TOOLS.iter().zip(rulings) {
        match ruling["result"]["outcome"]["optionId"].as_str() {
            Some(ALLOW_ONCE) => allowed.push(*name),
            other => assert_eq!(other, Some(REJECT_ONCE)),
        }
    }
    allowed.join(" ")
}

#[test]
fn a_reviewer_may_only_read_whatever_the_task_allows() {
    let mut bench = asking_for_everything();
    bench.permission = Permission::SandboxFullAccess;
    bench.agent.allow_tools = vec!["execute".into()];
    bench.review("one");
    assert_eq!(allowed(&bench), "read search");
}

#[test]
fn an_executor_gets_what_its_permission_and_its_list_allow() {
    let cases = [
        (Permission::ReadOnly, &[][..], "read search"),
        (
            Permission::ReadOnly,
            &["edit", "fetch"],
            "read search fetch",
        ),
        (
            Permission::Edit,
            &["Fetch"],
            "read search edit undo run fetch",
        ),
        (
            Permission::SandboxFullAccess,
            &[],
            "read search edit undo outside link run fetch unknown",
        ),
    ];
    for (permission, listed, expected) in cases {
        let mut bench = asking_for_everything();
        bench.permission = permission;
        bench.agent.allow_tools = listed.iter().map(|it| it.to_string()).collect();
        bench.execute("one");
        assert_eq!(allowed(&bench), expected, "{permission:?}");
    }
}

#[test]
fn an_editors_denials_are_reported_in_the_words_of_the_list() {
    let bench = asking_for_everything();
    let run = bench.execute("one");
    assert_eq!(allowed(&bench), "read search edit undo run");
    assert_eq!(
        run.denied,
        [
            "edit (../a)",
            "edit (link/a)",
            "fetch (fetch)",
            "other (unknown)"
        ]
    );
    let refusal = "Refused edit (secrets/a), as the task forbids that path";
    assert!(activity(&bench).contains(&refusal.to_owned()));
}

#[test]
fn a_refusal_never_takes_an_option_that_allows() {
    let options = json!([{"optionId": "reject", "name": "Reject", "kind": "allow_once"}]);
    let tool = json!({"toolCallId": "1", "kind": "edit"});
    let params = json!({"sessionId": "s1", "toolCall": tool, "options": options});
    let request = json!({"id": 0, "method": "session/request_permission", "params": params});
    let bench = Script::prompted().send(request).hear().complete().bench();
    bench.review("one");
    assert_eq!(
        heard(&bench)[3]["result"]["outcome"],
        json!({"outcome": "cancelled"})
    );
}

#[test]
fn an_agent_that_stops_at_a_refusal_is_told_to_go_on_but_not_for_ever() {
    let stops = |script: Script| {
        script
            .ask(json!({"toolCallId": "1", "kind": "edit"}))
            .end_turn()
    };
    let bench = stops(Script::prompted())
        .hear()
        .say(r#"{"status": "accepted"}"#)
        .end_turn()
        .bench();
    assert_eq!(answer(bench.review("one")).status, VerdictStatus::Accepted);
    let reminder = &heard(&bench)[4]["params"]["prompt"][0]["text"];
    assert!(reminder.as_str().unwrap().contains("this run is read-only"));

    let bench = stops(Script::prompted().sh("while true; do"))
        .hear()
        .sh("done")
        .bench();
    assert!(matches!(bench.review("one").outcome, Outcome::BadAnswer(_)));
}
