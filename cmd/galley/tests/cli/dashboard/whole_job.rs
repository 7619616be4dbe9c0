//! From writing a task to landing it, with no terminal.

use galley_testkit::{accept, finding, revise, sh};
use serde_json::json;

use super::browser::Browser;
use super::{FORM, Ui};
use crate::steering::asks;
use crate::world;

#[test]
fn a_task_is_written_answered_steered_commented_on_and_landed() {
    let world = world();
    let executor = world.agent([
        asks(),
        sh(r#"echo > "$OUT/working""#).held_until("never"),
        sh(r"printf 'one\ntwo\n' > a"),
        sh(r"printf 'uno\ndos\n' > a"),
    ]);
    let supervisor = world.agent([accept()]);
    world.daemon_config(&json!({"agents": {
        "writer": {"command": executor.command()},
        "reader": {"command": supervisor.command()},
    }}));
    let _daemon = world.start_daemon(&[]);
    let Some(browser) = Browser::at(&world, "/") else {
        return;
    };
    browser.click("#pause button");
    browser.wait_for("#paused", "The queue is paused");

    browser.click("#new-task");
    world.profile("quality", &json!({"required_checkz": []}));
    browser.type_in("[name=goal]", "Count to two");
    browser.wait_for("#preview", "required_checkz");
    world.profile("quality", &json!({"version": 1}));
    browser.type_in("[name=criteria]", "- It counts\n\nIt stops: at two");
    browser.type_in("[name=executor]", "writer");
    browser.type_in("[name=supervisor]", "reader");
    browser.wait_for("#file", "reader");
    browser.wait_for("#verdict", "can be queued");
    browser.click("#writing > button");
    browser.wait_for("#outcome", "the queue is paused");
    browser.wait_for("#criteria", "0 of 2 met");
    let page = browser.eval("location.pathname");
    let page = page.as_str().unwrap();

    browser.visit("/");
    browser.click("#resume button");
    browser.wait_for("#attention", "Has a question");
    browser.visit(page);
    browser.act("answer", "Euros");
    world.wait_for("working");
    browser.wait_for("#status", "Running");
    browser.click("#tell > summary");
    browser.type_in("#tell textarea", "Use words");
    browser.click("#tell [name=now]");
    browser.click("#tell > form > button");
    browser.wait_for("#status", "Accepted");

    browser.visit(&format!("{page}/diff"));
    browser.click(".added:nth-child(2) th");
    browser.press("In <b>Spanish");
    browser.click(".added th");
    browser.press("This too");
    browser.visit(&format!("{page}/diff"));
    browser.wait_for("#comment-count", "2 comments");
    browser.act("comments", "Thanks");
    browser.wait_for("[data-path=a] .added", "uno");
    browser.wait_for("#status", "Accepted");
    assert_eq!(browser.text("tr.comment"), None);
    let request = "Thanks\n\nOn a, line 1:\n> one\nThis too\n\nOn a, line 2:\n> two\nIn <b>Spanish";
    let asked = executor.requests().pop().unwrap();
    assert_eq!(asked["revision_requests"], json!(["Use words", request]));

    browser.visit("/report");
    browser.wait_for("#ready", "+2 -0 lines in 1 file");
    browser.click("#ready a.row");
    browser.act("land", "");
    browser.wait_for("#outcome", "Landed on main");
    assert_eq!(world.git(&["show", "main:a"]), "uno\ndos");
    browser.assert_quiet_console();
}

#[test]
fn the_form_takes_no_repository_or_agent_that_it_did_not_offer() {
    let world = world();
    let other = galley_testkit::Scratch::new();
    let ui = Ui::start(&world);
    let origin = format!("Origin: {}", ui.origin());
    let post = |form: String| ui.send("POST /new", &[&ui.cookie(), &origin, FORM], &form);
    let repo = world.repo.display();
    post(format!("goal=g&repo={}", other.repo.display())).has(409, "Choose a repository");
    post(format!("goal=g&repo={repo}&executor=command")).has(409, "Choose an agent");
    post(format!("goal=+&repo={repo}")).has(409, "Say what should be done");
    assert_eq!(
        world.galley(&["task", "list", "-o", "json"]).json(),
        json!([])
    );
}

#[test]
fn a_comment_outlives_a_newer_submission_and_says_that_it_is_older() {
    let world = world();
    world.commit(&[("a", "old\n")]);
    let task = world
        .task("t")
        .executor(["echo first > a", "echo second > a"]);
    let task = task.supervisor([revise([finding("high", "a", 1, "Poor")])]);
    world.run_task(&task);
    let Some(browser) = Browser::at(&world, "/tasks/t/diff") else {
        return;
    };
    browser.press("jcKeep this");
    browser.wait_for("#comment-count", "1 comment");
    world.galley(&["task", "requeue", "t"]).exits(0);
    world.drain();
    browser.wait_for(".added", "second");
    browser.wait_for("#status", "Needs a decision");
    browser.wait_for(".removed + .comment", "");
    browser.act("comments", "");
    browser.wait_for("#status", "Queued");
    let criteria = world.show("t")["criteria"].to_string();
    let place = "line 1 of the old file, which the change removes, in an earlier submission";
    assert!(criteria.contains(place), "{criteria}");
}

#[test]
fn a_plan_is_drawn_and_its_drafts_are_queued_together() {
    let world = world();
    for (id, needed) in [
        ("a", json!([])),
        ("b", json!(["a"])),
        ("c", json!(["a", "b"])),
    ] {
        let draft = world.task(id).set("depends_on", needed);
        world.write(
            world.root.join(format!("tasks/draft/{id}.yaml")),
            draft.yaml(),
        );
    }
    let Some(browser) = Browser::at(&world, "/plans") else {
        return;
    };
    let tops = "['a', 'b', 'c'].map(id => document.querySelector('#node-' + id)\
                .getBoundingClientRect().top).every((top, at, all) => !at || top > all[at - 1])";
    assert_eq!(browser.eval(tops), true);
    assert_eq!(
        browser.eval("document.querySelectorAll('.arrow').length"),
        3
    );
    browser.click("#queue-a button");
    browser.wait_for("#node-c", "Queued");
    world.drain();
    browser.wait_for("#plan-a", "3 of 3 accepted");
    browser.click("#node-b");
    browser.wait_for("#dependencies [aria-current]", "b");
    browser.act("land", "");
    browser.wait_for("#node-a", "Merged");
    browser.wait_for("#node-b", "Merged");
    browser.assert_quiet_console();
}

#[cfg(target_os = "linux")]
#[test]
fn a_tasks_page_shows_its_proof_and_what_the_sandbox_refused() {
    let Some(world) = crate::sandbox::confined("bubblewrap") else {
        return;
    };
    let server = galley_testkit::ModelServer::start();
    let fetch = format!(
        "curl -s --noproxy '' {} > fetched; echo a > a",
        server.url()
    );
    let task = world.task("t").executor([fetch]);
    let criterion = json!({"text": "It has a", "check": "test -e a"});
    world.run_task(&task.push("acceptance_criteria", criterion));
    let Some(browser) = Browser::at(&world, "/tasks/t") else {
        return;
    };
    browser.wait_for("#notices", "The sandbox refused 127.0.0.1");
    browser.wait_for("#proof", "without the change");
}
