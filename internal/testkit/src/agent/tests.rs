use std::fs::{self, File};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::*;

fn start(scratch: &Scratch, agent: &Agent, request: &str) -> Child {
    let argv = agent.command();
    let _ = fs::remove_file(scratch.out.join("result"));
    let mut command = scratch.command(&argv[0]);
    command
        .args(&argv[1..])
        .env("GALLEY_ROLE", "supervisor")
        .env("GALLEY_RESULT", scratch.out.join("result"));
    command.env(
        "GALLEY_REQUEST",
        scratch.write(scratch.out.join("request"), request),
    );
    command.stdin(File::open(scratch.write(scratch.out.join("prompt"), "Do it.\n")).unwrap());
    command.stdout(Stdio::piped()).spawn().unwrap()
}

/// The exit code, the result file and stdout.
fn call(scratch: &Scratch, agent: &Agent, request: &str) -> (i32, Value, String) {
    let output = start(scratch, agent, request).wait_with_output().unwrap();
    let result = fs::read(scratch.out.join("result"))
        .map_or(Value::Null, |text| serde_json::from_slice(&text).unwrap());
    (
        output.status.code().unwrap(),
        result,
        String::from_utf8(output.stdout).unwrap(),
    )
}

#[test]
fn steps_play_in_order_and_the_last_repeats() {
    let scratch = Scratch::empty();
    let agent = scratch.agent([
        sh("echo 'one' > made"),
        accept().sh("(exit 3); echo unreached"),
        rate_limited(2),
    ]);
    assert_eq!(
        call(&scratch, &agent, r#"{"round": 1}"#),
        (0, Value::Null, String::new())
    );
    assert_eq!(
        fs::read_to_string(scratch.repo.join("made")).unwrap(),
        "one\n"
    );
    assert_eq!(
        call(&scratch, &agent, r#"{"round": 2}"#),
        (3, Value::Null, String::new())
    );
    for _ in 0..2 {
        assert_eq!(
            call(&scratch, &agent, "{}"),
            (75, json!({"retry_after_s": 2}), String::new())
        );
    }

    assert_eq!(
        agent.requests(),
        [
            json!({"round": 1}),
            json!({"round": 2}),
            json!({}),
            json!({})
        ]
    );
    let first = &agent.calls()[0];
    assert_eq!(
        (first.role.as_str(), first.prompt.as_str(), &first.cwd),
        ("supervisor", "Do it.\n", &scratch.repo)
    );
}

#[test]
fn rulings_follow_the_request_whatever_its_text_holds() {
    let trap = r#"" ], "open_findings": [{"id": "F9"}] é \"#;
    let request = json!({
        "goal": trap,
        "acceptance_criteria": [
            {"text": trap, "id": "AC1"},
            {"id": "R\"1\\", "text": "", "more": {"id": "no"}},
        ],
        "earlier_acceptance": [{"id": "AC7"}],
        "diff": {"text": trap.repeat(3000), "omitted": [{"path": "big file.txt", "added": 9}]},
        "open_findings": [{"line": null, "id": "F2", "title": "id", "tags": ["id", "x"]}],
        "dismissed_findings": [{"id": "F1"}],
    });
    let scratch = Scratch::empty();
    let bug = finding("high", "a.txt", 1, "It's $HOME `id` \\ \"wrong\"");
    let reviewer = scratch.agent([revise([bug.clone()]).verify("fixed").opening_omitted()]);
    for text in [request.to_string(), format!("{request:#}")] {
        let (_, verdict, _) = call(&scratch, &reviewer, &text);
        let ruling = |id| json!({"id": id, "status": "not_satisfied", "evidence": "As scripted."});
        assert_eq!(
            verdict["acceptance"],
            json!([ruling("AC1"), ruling("R\"1\\")])
        );
        assert_eq!(
            verdict["fix_verifications"],
            json!([{"id": "F2", "status": "fixed", "reason": "As scripted."}])
        );
        assert_eq!(verdict["reviewed_files"], json!(["big file.txt"]));
        assert_eq!(verdict["findings"], json!([bug]));
    }
    let (_, answer, _) = call(
        &scratch,
        &scratch.agent([decline("It's {fine}")]),
        &request.to_string(),
    );
    assert_eq!(
        answer,
        json!({"status": "completed", "declined_findings": [{"id": "F2", "reason": "It's {fine}"}]})
    );
}

#[test]
fn an_answer_can_be_printed_among_prose() {
    let scratch = Scratch::empty();
    let agent =
        scratch.agent([answer(json!({"status": "accepted"})).printing("Here's mine: {answer}.")]);
    assert_eq!(
        call(&scratch, &agent, "{}"),
        (
            0,
            Value::Null,
            "Here's mine: {\"status\":\"accepted\"}.\n".into()
        )
    );
}

#[test]
fn a_held_step_waits_for_its_release() {
    let scratch = Scratch::empty();
    let agent = scratch.agent([sh("echo > $OUT/begun")
        .held_until("go")
        .sh("test -e $OUT/go")]);
    let mut child = start(&scratch, &agent, "{}");
    scratch.wait_for("begun");
    assert_eq!(agent.calls().len(), 1);
    std::thread::sleep(std::time::Duration::from_millis(100));
    assert!(is_alive(child.id()));
    scratch.release("go");
    assert!(child.wait().unwrap().success());
}
