//! Each kind of job, run from its serialized form.

mod bench;
mod commands;
mod notices;
mod services;

use std::path::Path;

use galley_contract::{ErrorKind, ExecutorRequest};
use galley_work::EvidenceName;
use serde_json::{Value, json};

use crate::bench::Bench;

fn shell() -> Value {
    json!({"program": "/bin/sh", "timeout_ms": 60_000})
}

fn call(name: &str, script: &str, question: Value) -> Value {
    json!({
        "name": name,
        "agent": {"cli": {"command": {"name": "command", "argv": ["sh", "-c", script]}}},
        "question": question, "evidence": name, "permission": "edit", "network": false,
        "timeout_ms": 60_000, "forbidden": [], "shell": shell(),
    })
}

/// Changes `a.txt` and stages it.
fn stage(bench: &mut Bench) -> Value {
    std::fs::write(bench.checkout.path().join("a.txt"), "changed\n").unwrap();
    let task = galley_config::Task::default();
    let resolved = galley_config::resolve(&task, None, &Default::default(), &Default::default());
    let job = json!({"stage": {
        "base": bench.base, "settings": resolved.settings, "context": [], "is_finished": true,
        "evidence": "attempt-1",
    }});
    bench.run("attempt-1", &job).unwrap()["staged"].take()
}

fn check_job(tree: &Value) -> Value {
    let check = |id: &str, command: &str| {
        json!({
            "id": id, "commands": [command], "required": true, "retries": 0,
            "from_criterion": false,
        })
    };
    let checks = [check("good", "cat a.txt"), check("bad", "echo no; exit 1")];
    json!({"check": {"tree": tree, "checks": checks, "shell": shell(), "logs": "checks"}})
}

/// Runs `checks`, each a list of commands that is retried once, on the checkout's tree.
fn check(bench: &mut Bench, shell: &Value, checks: &[&[&str]]) -> Value {
    let describe = |commands: &&[&str]| {
        json!({
            "id": "c", "commands": commands, "required": true, "retries": 1,
            "from_criterion": false,
        })
    };
    let checks: Vec<Value> = checks.iter().map(describe).collect();
    let tree = bench.checkout.tree();
    let job = json!({"check": {"tree": tree, "checks": checks, "shell": shell, "logs": "checks"}});
    bench.run("checks", &job).unwrap()["checked"].take()
}

fn set_up_job(shell: &Value, commands: Value) -> Value {
    json!({"set_up": {"commands": commands, "shell": shell, "logs": "setup"}})
}

/// An executor that runs `script`, and answers if that passes.
fn execute_job(shell: &Value, script: &str) -> Value {
    let script = format!(r#"set -e; {script}; echo '{{"status": "completed"}}'"#);
    let question = json!({"attempt": ExecutorRequest::default()});
    let mut call = call("executor", &script, question);
    call["shell"] = shell.clone();
    json!({"execute": call})
}

fn shell_with(project: Value) -> Value {
    let mut shell = shell();
    shell["project"] = project;
    shell
}

fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is no text"))
}

fn review_job(bench: &Bench, tree: &Value) -> Value {
    let request = json!({
        "round": 1, "reviewer": "supervisor", "goal": "Do it", "acceptance_criteria": [],
        "earlier_acceptance": [], "base": bench.base, "tree": tree, "inputs": [], "skeletons": [],
        "checks": [], "excluded": [], "changed_paths": ["a.txt"], "outside_scope": [],
        "warnings": [], "dimensions": [], "blocking_severities": [], "guidance": [],
        "open_findings": [], "dismissed_findings": [], "proof": [], "answers": [],
        "edited_by_hand": [],
        "diff": {"mode": "full", "text": "", "omitted": [], "full_patch": "r/patch/diff.patch"},
    });
    let script = r#"echo edited >a.txt; echo '{"status": "accepted", "summary": "Fine"}'"#;
    let calls = [call("supervisor", script, json!({"review": request}))];
    json!({"review": {"tree": tree, "trusted_tree": tree, "calls": calls, "evidence": "r"}})
}

#[test]
fn set_up_places_inputs_and_stops_at_a_failing_command() {
    let mut bench = Bench::new();
    std::fs::write(bench.evidence.join("copy"), "the spec\n").unwrap();
    let job = json!({"set_up": {
        "inputs": [{"copy": "copy", "destination": "spec.md", "commit": false}],
        "commands": [{"run": "cat spec.md"}, {"run": "echo broken; exit 3"}, {"run": "echo late"}],
        "shell": shell(), "logs": "setup",
    }});
    let outcome = bench.run("set-up", &job).unwrap();
    assert!(
        outcome["set_up"]["failure"]
            .as_str()
            .unwrap()
            .contains("failed:\nbroken")
    );
    assert_eq!(bench.evidence("setup/1.log"), "the spec\n");
    assert!(!bench.evidence.join("setup/3.log").exists());
}

#[test]
fn an_agent_runs_once_for_each_key() {
    let mut bench = Bench::new();
    let script = r#"echo ran >>a.txt; echo '{"status": "completed", "summary": "Done"}'"#;
    let question = json!({"attempt": ExecutorRequest::default()});
    let job = json!({"execute": call("executor", script, question)});
    let first = bench.run("executor-1", &job).unwrap();
    assert_eq!(
        first["executed"]["outcome"]["answered"]["attempt"]["summary"],
        "Done"
    );
    let again = bench.run("executor-1", &job).unwrap();
    assert_eq!(again["executed"]["outcome"], first["executed"]["outcome"]);
    assert_eq!(bench.file("a.txt"), "base\nran\n");
    bench.run("executor-2", &job).unwrap();
    assert_eq!(bench.file("a.txt"), "base\nran\nran\n");
}

#[test]
fn a_staged_tree_is_checked() {
    let mut bench = Bench::new();
    let staged = stage(&mut bench);
    assert_eq!(staged["paths"], json!(["a.txt"]));
    assert!(bench.evidence("attempt-1/diff.patch").contains("+changed"));
    let outcome = bench.run("checks", &check_job(&staged["tree"])).unwrap();
    let results = &outcome["checked"]["results"];
    assert_eq!(results[0]["passed"], true);
    assert_eq!(results[0]["output"], "changed");
    assert_eq!(results[1]["passed"], false);
    assert_eq!(bench.evidence(results[1]["log"].as_str().unwrap()), "no\n");
}

#[test]
fn a_reviewers_answer_is_handed_over_and_its_edit_undone() {
    let mut bench = Bench::new();
    let staged = stage(&mut bench);
    let outcome = bench
        .run("review-1", &review_job(&bench, &staged["tree"]))
        .unwrap();
    assert_eq!(outcome, json!({"reviewed": {"undone": ["a.txt"]}}));
    assert_eq!(bench.file("a.txt"), "changed\n");
    assert!(bench.evidence("r/patch/diff.patch").contains("+changed"));
    let reviews = bench.reviews.0.lock().unwrap();
    assert_eq!(
        reviews[0]["outcome"]["answered"]["review"]["summary"],
        "Fine"
    );
}

#[test]
fn a_job_for_another_tree_is_refused() {
    let mut bench = Bench::new();
    let earlier = json!(bench.checkout.tree());
    stage(&mut bench);
    for job in [check_job(&earlier), review_job(&bench, &earlier)] {
        assert_eq!(
            bench.run("stale", &job).unwrap_err().kind(),
            ErrorKind::Conflict
        );
    }
    assert!(!bench.evidence.join("checks").exists());
    assert!(bench.reviews.0.lock().unwrap().is_empty());
}

#[test]
fn an_evidence_name_cannot_leave_its_folder() {
    for name in ["../a/b", "/a/b", "a/../../b", "./a/b"] {
        let read: EvidenceName = serde_json::from_value(json!(name)).unwrap();
        assert_eq!(read.as_ref(), Path::new("a/b"));
        assert_eq!(EvidenceName::new(name), read);
        assert_eq!(
            EvidenceName::attempt(1).join(name).as_ref(),
            Path::new("attempt-1/a/b")
        );
    }
}
