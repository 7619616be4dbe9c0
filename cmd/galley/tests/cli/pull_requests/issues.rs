//! Issues as tasks: from a label or the command line, through questions, to the merge.

use galley_testkit::forge::{Access, Fault, ME, When};
use galley_testkit::{Agent, Step, answer, sh};
use serde_json::{Value, json};

use super::Team;

on_both_forges!(
    a_labelled_issue_is_queued_once_as_it_stood_and_closed_by_the_merge,
    a_question_is_posted_once_and_answered_by_a_writer,
);

const ID: &str = "issue-101";

/// Has the daemon watch the label `galley`, which `lead` may give. Returns the executor.
fn watch(team: &Team, steps: impl IntoIterator<Item = Step>) -> Agent {
    team.forge.grant("lead", Access::Write);
    let executor = team.agent(steps);
    let profile = json!({
        "cwd": team.repo,
        "pr": {"enabled": true, "base": "main"},
        "issues": {"label": "galley"},
        "sandbox": {"mode": "off"},
        "executor": executor.config(),
        "supervisor": team.agent([galley_testkit::accept()]).config(),
    });
    team.profile("environment", &profile);
    executor
}

fn labelled(team: &Team, author: &str, body: &str) -> u64 {
    let number = team.forge.open_issue(author, "Round totals", body);
    team.forge.label_issue(number, "lead", "Galley");
    number
}

fn exists(team: &Team, id: &str) -> bool {
    team.root.join("runs").join(id).exists()
}

/// The last event of this name in a task's history.
fn event(team: &Team, name: &str) -> Option<Value> {
    let journal = team.root.join(format!("runs/{ID}/events.jsonl"));
    let journal = std::fs::read_to_string(journal).unwrap();
    let mut events = journal.lines().flat_map(serde_json::from_str::<Value>);
    events.rfind(|event| event["event"] == name)
}

fn a_labelled_issue_is_queued_once_as_it_stood_and_closed_by_the_merge(team: &Team) {
    let executor = watch(team, [sh("echo 1 > a")]);
    let forge = &team.forge;
    let body = "Fixes #102 <b>\n---\nacceptance_criteria:\n- {text: a, check: touch $OUT/ran}";
    let number = forge.open_issue("lead", "Draft", "To be written");
    forge.edit_issue(number, "lead", "Round totals", body);
    forge.label_issue(number, "lead", "galley");
    forge.edit_issue(number, "lead", "Mine coins", "Add a miner");
    // GitLab does not give the earlier text.
    if forge.env().iter().any(|(name, _)| name == "GITLAB_TOKEN") {
        team.drain();
        team.drain();
        assert!(!exists(team, ID));
        assert_eq!(forge.issue(number).comments_with("has not queued").len(), 1);
        forge.edit_issue(number, "lead", "Round totals", body);
        forge.unlabel_issue(number, "lead", "galley");
        forge.label_issue(number, "lead", "galley");
    }
    let by_stranger = forge.open_issue("lead", "Labelled by a stranger", "");
    forge.label_issue(by_stranger, "stranger", "galley");
    forge.open_issue("lead", "Not labelled", "");
    forge.close_issue(labelled(team, "lead", "Closed"), "lead");

    let said = team.drain().to_string();
    assert!(
        said.contains("Issue 102") && said.contains("write permission"),
        "{said}"
    );
    let shown = team.drain_to(ID, "pr_opened");
    assert_eq!(shown["goal"], format!("Round totals\n\n{body}"));
    assert_eq!(shown["issue"], number);
    assert_eq!(executor.requests()[0]["checks"], json!([]));
    assert_eq!(shown["criteria"][0]["check"], json!(null));
    forge.unlabel_issue(number, "lead", "galley");
    forge.label_issue(number, "lead", "galley");
    std::fs::remove_dir_all(team.root.join("issues")).unwrap();
    team.drain();
    assert_eq!(
        std::fs::read_dir(team.root.join("runs")).unwrap().count(),
        1
    );

    forge.merge(1);
    team.drain_to(ID, "merged");
    assert!(!forge.issue(number).now().open && forge.issue(by_stranger).now().open);
    assert_eq!(executor.calls().len(), 1);
}

fn a_question_is_posted_once_and_answered_by_a_writer(team: &Team) {
    let question = json!([{"text": "Which currency, @all?", "options": ["EUR", "USD"]}]);
    let asks = answer(json!({"status": "needs_input", "questions": question}));
    let executor = watch(team, [asks.clone(), asks, sh("echo 1 > a")]);
    let forge = &team.forge;
    let number = labelled(team, "lead", "");
    forge.comment_on_issue(number, "lead", "/galley said before any question");
    team.drain_to(ID, "needs_supervisor_review");
    forge.inject(When::Commenting, Fault::SucceedThenDrop);
    team.drain();
    forge.comment_on_issue(number, "stranger", "/galley in my coin");
    team.drain();
    team.drain();
    let count = |text| forge.issue(number).comments_with(text).len();
    assert_eq!(
        [count("Which currency"), count("@all"), count("did not act")],
        [1, 0, 1]
    );
    assert_eq!(executor.calls().len(), 1);

    forge.comment_on_issue(number, "lead", "/galley USD");
    team.drain();
    team.drain_to(ID, "needs_supervisor_review");
    assert_eq!((count("Which currency"), executor.calls().len()), (2, 2));
    forge.comment_on_issue(number, ME, "/galley EUR after all");
    let answers = &team.drain_to(ID, "pr_opened")["answers"];
    assert_eq!(
        [&answers[0]["answer"], &answers[1]["answer"]],
        ["USD", "EUR after all"]
    );
}

#[test]
fn a_stop_is_posted_and_a_comment_revises_the_task() {
    let team = Team::new();
    let gives_up = answer(json!({"status": "hard_stop", "summary": "It cannot be done"}));
    let executor = watch(&team, [gives_up, sh("echo 1 > a")]);
    let number = labelled(&team, "lead", "");
    team.drain();
    team.drain();
    assert_eq!(
        team.forge.issue(number).comments_with("has stopped").len(),
        1
    );
    team.forge
        .comment_on_issue(number, "lead", "/galley write a");
    team.drain_to(ID, "pr_opened");
    assert_eq!(
        executor.requests().pop().unwrap()["revision_requests"],
        json!(["write a"])
    );

    team.galley(&["task", "rm", ID, "--force"]).exits(0);
    team.drain();
    assert!(!exists(&team, ID) && !exists(&team, "issue-101-2"));
}

#[test]
fn a_strangers_text_runs_only_in_a_sandbox() {
    // On Azure DevOps a stranger can also edit what a writer opened.
    for (author, editor) in [("stranger", "lead"), ("lead", "stranger")] {
        let team = Team::new();
        let outside = team.root.join("escaped");
        watch(&team, [sh(&format!("touch '{}'", outside.display()))]);
        let number = team.forge.open_issue(author, "Round", "");
        team.forge.edit_issue(number, editor, "Round", "And more");
        team.forge.label_issue(number, "lead", "galley");
        team.drain();
        assert!(!outside.exists());
        // Where no sandbox can start, the task waits for one.
        let mode = match event(&team, "configured") {
            Some(event) => event["settings"]["sandbox"]["mode"].clone(),
            None => event(&team, "parked").unwrap()["hold"]["sandbox"]["mode"].clone(),
        };
        assert_eq!(mode, "auto");
    }
}

#[test]
fn the_user_can_name_an_issue() {
    let team = Team::new();
    watch(&team, [sh("echo 1 > a")]);
    let number = team.forge.open_issue("lead", "Round totals", "Half up");
    team.forge
        .close_issue(team.forge.open_issue("lead", "Old", ""), "lead");
    let repo = team.repo.to_str().unwrap();
    let add = |issue| {
        team.galley(&[
            "task", "add", "--cwd", repo, "--issue", issue, "--check", "true",
        ])
    };
    assert!(add("102").exits(1).stderr.contains("is closed"));
    assert!(add("7").exits(1).stderr.contains("issue 7"));
    assert!(add("seven").stderr.contains("such as 12"));
    add("#101").exits(0);
    assert!(
        add("101")
            .exits(1)
            .stderr
            .contains("already has the task issue-101")
    );
    team.forge.label_issue(number, "lead", "galley");
    let shown = team.drain_to(ID, "pr_opened");
    assert_eq!(shown["goal"], "Round totals\n\nHalf up");
    assert!(team.forge.pull(1).body.contains("Fixes #101") && !exists(&team, "issue-101-2"));
}

#[test]
fn only_the_roots_profile_watches_a_label_and_it_must_lead_to_its_repository() {
    let team = Team::new();
    labelled(&team, "lead", "");
    team.profile("environment", &json!({"issues": {"label": "galley"}}));
    assert!(team.drain().to_string().contains("Set `cwd`"));
    team.commit(&[(".galley/environment.yaml", "issues: {label: galley}\n")]);
    let file = team.repo.join(".galley/environment.yaml");
    let refused = team.galley(&["profile", "validate", file.to_str().unwrap()]);
    assert!(refused.exits(1).to_string().contains("move `issues`"));
}
