//! The dashboard says what is so, and a form acts only on what its user saw.

use galley_testkit::{Task, World, finding, rate_limited, revise, sh};
use serde_json::json;

use super::Ui;
use super::browser::{Browser, ENTER, ESCAPE};
use crate::world;

/// A task that stops at each submission, and changes its file with each.
fn never_accepted(world: &World) -> Task<'_> {
    let task = world.task("t").executor(["echo more >> a"]);
    task.supervisor([revise([])])
}

fn revise_in_terminal(world: &World) {
    let command = ["task", "requeue", "t", "--revision-request", "More"];
    world.galley(&command).exits(0);
}

#[test]
fn an_open_approval_does_not_move_to_a_newer_submission() {
    let world = world();
    let task = never_accepted(&world);
    world.run_task(&task);
    let Some(browser) = Browser::at(&world, "/tasks/t") else {
        return;
    };
    browser.click("#approve > summary");
    browser.type_in("#approve textarea", "I read the first");
    revise_in_terminal(&world);
    world.drain();
    browser.wait_for("#attempt-2", "Changes requested");
    browser.wait_for("#approve form", "The task has moved on");
    // Even a page whose script lets the form through is refused.
    let unmark = "document.querySelector('#approve').removeAttribute('data-stale')";
    let submit = "document.querySelector('#approve form').requestSubmit()";
    browser.eval(&format!("[{unmark}, {submit}]"));
    browser.wait_for("#approve output", "has moved on since you saw it");
    assert_eq!(world.show("t")["commit"], json!(null));

    browser.visit("/tasks/t");
    browser.act("approve", "");
    browser.wait_for("#status", "Accepted");
    world.assert_accepted(&task, &["a"]);
}

#[test]
fn a_form_that_was_closed_after_its_task_moved_on_works_again_with_its_text() {
    let world = world();
    world.run_task(&never_accepted(&world));
    let Some(browser) = Browser::at(&world, "/tasks/t") else {
        return;
    };
    browser.click("#revise > summary");
    browser.type_in("#revise textarea", "Mine");
    revise_in_terminal(&world);
    world.drain();
    browser.wait_for("#attempt-2", "Changes requested");
    browser.wait_for("#revise form", "The task has moved on");
    browser.press(ESCAPE);
    browser.wait_until("!document.querySelector('[data-stale]')");
    browser.act("revise", "");
    browser.wait_for("#criteria", "Mine");
}

#[test]
fn every_action_is_refused_on_a_version_that_the_task_has_left() {
    let world = world();
    world.run_task(&never_accepted(&world));
    let ui = Ui::start(&world);
    let page = ui.get("/tasks/t").body;
    let seen = &page.split_once("data-seen=\"").unwrap().1[..16];
    revise_in_terminal(&world);
    let before = world.show("t");
    let actions = "answer tell submit revise approve dismiss requeue cancel archive land";
    let form = format!("seen={seen}&text=x&finding=F1&tree={}", "1".repeat(40));
    for action in actions.split(' ') {
        ui.act("t", action, &form).has(409, "has moved on");
    }
    assert_eq!(world.show("t"), before);
}

#[test]
fn an_open_landing_does_not_take_along_a_dependency_that_was_revised_meanwhile() {
    let world = world();
    let before = world.git(&["rev-parse", "main"]);
    world.run_task(&world.task("below").executor(["touch a", "touch b"]));
    world.run_task(&world.task("t").set("depends_on", json!(["below"])));
    let ui = Ui::start(&world);
    let page = ui.get("/tasks/t").body;
    let seen = &page.split_once("data-seen=\"").unwrap().1[..16];
    let revise = ["task", "requeue", "below", "--revision-request", "More"];
    world.galley(&revise).exits(0);
    world.drain();
    ui.act("t", "land", &format!("seen={seen}"))
        .has(409, "below has moved on");
    assert_eq!(world.git(&["rev-parse", "main"]), before);
}

#[test]
fn a_task_whose_daemon_was_killed_needs_the_user_and_has_no_running_clock() {
    let world = world();
    let working = sh(r#"echo > "$OUT/started""#).held_until("never");
    world.drop_task(&world.task("t").executor([working]));
    let daemon = world.start_daemon(&[]);
    world.wait_for("started");
    let Some(browser) = Browser::at(&world, "/") else {
        return;
    };
    browser.wait_for("#running #task-t .stopwatch", "");
    browser.wait_for("#tiles", "all clear");
    daemon.kill();
    browser.wait_for("#attention #task-t", "galley daemon start");
    assert!(!browser.text("#tiles").unwrap().contains("all clear"));
    assert_eq!(browser.text(".stopwatch"), None);
    browser.visit("/tasks/t");
    browser.wait_for("#status", "Interrupted");
    assert_eq!(browser.text(".stopwatch, .icon.busy"), None);
    let overview = world.galley(&["-o", "json"]).json();
    assert_eq!(overview["need_attention"], 1);
    assert!(
        world
            .galley(&["task", "list"])
            .stdout
            .contains("interrupted")
    );
    world.galley(&["task", "cancel", "t"]).exits(0);
}

#[test]
fn a_task_whose_dependency_failed_was_archived_or_is_mistyped_needs_the_user() {
    let world = world();
    for id in ["failed", "archived"] {
        world.run_task(&world.task(id).supervisor([revise([])]));
    }
    world.galley(&["task", "archive", "archived"]).exits(0);
    let remedies = [
        ("failed", "Get failed accepted"),
        ("archived", "Requeue archived"),
        ("mistyped", "Queue mistyped"),
    ];
    for (id, _) in remedies {
        let task = world.task(&format!("after-{id}"));
        world.run_task(&task.set("depends_on", json!([id])));
    }
    world.run_task(
        &world
            .task("last")
            .set("depends_on", json!(["after-failed"])),
    );
    let Some(browser) = Browser::at(&world, "/") else {
        return;
    };
    for (id, remedy) in remedies {
        browser.wait_for(&format!("#attention #task-after-{id}"), remedy);
    }
    let why = "it depends on after-failed, which cannot start until failed is accepted";
    browser.wait_for("#queued #task-last", why);
    let report = world.galley(&["report", "-o", "json"]).json();
    assert_eq!(report["needs_you"].as_array().unwrap().len(), 4);
}

#[test]
fn a_broken_daemon_yaml_a_reached_cap_and_a_long_pause_get_banners() {
    let world = world();
    world.run_task(&world.task("t"));
    super::spend(&world, "");
    let Some(browser) = Browser::at(&world, "/") else {
        return;
    };
    browser.wait_for("#tiles", "all clear");
    world.daemon_config(&json!({"max_concurrent_tasks": "many"}));
    browser.wait_for("#settings", "max_concurrent_tasks");
    world.daemon_config(&json!({"max_daily_cost_usd": 1.5}));
    browser.wait_for("#cap", "$1.50");
    assert_eq!(browser.text("#settings"), None);
    assert!(!browser.text("#tiles").unwrap().contains("all clear"));

    world.daemon_config(&json!({"max_daily_cost_usd": 100}));
    world.run_task(&world.task("limited").executor([rate_limited(6 * 86_400)]));
    browser.wait_for("[id^=provider-]", "is paused until");
    for place in ["[id^=provider-]", "#task-limited"] {
        let text = format!("document.querySelector('{place}')?.innerText");
        browser.wait_until(&format!(r"/ \d{{4}}-\d\d-\d\d /.test({text})"));
    }
}

#[test]
fn cancelling_a_queued_revision_leaves_the_task_accepted_and_its_dependents_free() {
    let world = world();
    let task = world.task("t").executor(["echo more >> a"]);
    let accepted = world.run_task(&task);
    let Some(browser) = Browser::at(&world, "/tasks/t") else {
        return;
    };
    browser.act("revise", "More");
    browser.wait_for("#status", "Queued");
    browser.act("cancel", "");
    browser.wait_for("#status", "Accepted");
    revise_in_terminal(&world);
    world.galley(&["task", "tell", "t", "And more"]).exits(0);
    world.galley(&["task", "cancel", "t"]).exits(0);

    let after = world.task("after").set("depends_on", json!(["t"]));
    assert_eq!(world.run_task(&after)["base"], accepted["commit"]);
    world.assert_accepted(&task, &["a"]);
    assert_eq!(world.show("t")["criteria"], accepted["criteria"]);
    assert_eq!(task.executor.calls().len(), 1);
    world.galley(&["task", "land", "t"]).exits(0);
}

#[test]
fn an_accepted_task_comes_out_of_the_archive_with_no_run_and_counts_all_along() {
    let world = world();
    let task = world.task("t").executor(["echo more >> a"]);
    world.run_task(&task);
    world.galley(&["task", "archive", "t"]).exits(0);
    let Some(browser) = Browser::at(&world, "/") else {
        return;
    };
    browser.wait_for(".tile:nth-child(2) strong", "1");
    browser.visit("/tasks/t");
    browser.act("requeue", "");
    browser.wait_for("#status", "Accepted");
    world.galley(&["task", "archive", "t"]).exits(0);
    world.galley(&["task", "requeue", "t"]).exits(0);
    world.galley(&["task", "archive", "t"]).exits(0);
    world.sh(&format!(
        "cd {}/tasks; mv archived/t.yaml queued",
        world.root.display()
    ));
    world.drain();
    world.assert_accepted(&task, &["a"]);
    assert!(world.root.join("tasks/done/t.yaml").exists());
    assert_eq!(task.executor.calls().len(), 1);

    // A file that asks for something new is a revision.
    world.galley(&["task", "archive", "t"]).exits(0);
    let edited = task.clone().set("goal", "Something else");
    world.write(world.root.join("tasks/archived/t.yaml"), edited.yaml());
    world.galley(&["task", "requeue", "t"]).exits(0);
    world.drain();
    assert_eq!(task.executor.calls().len(), 2);
}

#[test]
fn a_submission_that_nobody_reviewed_has_no_met_criteria_and_no_commit() {
    let world = world();
    let task = world.task("t").executor(["echo a > a", "echo b > b"]);
    let task = task.push("acceptance_criteria", "It reads well");
    let no_b = json!({"text": "No b", "check": "test ! -e b"});
    world.run_task(&task.push("acceptance_criteria", no_b));
    let Some(browser) = Browser::at(&world, "/tasks/t") else {
        return;
    };
    browser.wait_for("#criteria", "2 of 2 met");
    revise_in_terminal(&world);
    world.drain();
    world.galley(&["task", "archive", "t"]).exits(0);
    browser.wait_for("#status", "Archived");
    browser.wait_for("#criteria", "0 of 3 met");
    browser.wait_for("#criteria li", "only on an earlier submission");
    browser.wait_for("#outcome", "is in no commit");
    assert!(!browser.text("#outcome").unwrap().contains("Committed as"));
    browser.visit("/tasks/t/diff");
    browser.wait_for("#uncommitted", "holds an earlier one");
    assert_eq!(world.show("t")["criteria"][0]["status"], json!(null));
}

#[test]
fn the_banner_does_not_call_a_dismissed_finding_open() {
    let world = world();
    let findings =
        [1, 2].map(|line| finding("high", "t.txt", line, ["Short", "Wrong"][line as usize - 1]));
    world.run_task(&world.task("t").supervisor([revise(findings)]));
    let Some(browser) = Browser::at(&world, "/tasks/t") else {
        return;
    };
    let open = || browser.text("#outcome").unwrap().matches("is open").count();
    assert_eq!(open(), 2);
    browser.act("dismiss-F1", "Short is fine");
    browser.wait_for("#outcome", "has been dismissed since");
    assert_eq!(open(), 1);
}

#[test]
fn a_slow_hooks_refusal_of_an_approval_is_shown() {
    let world = world();
    world.run_task(&never_accepted(&world));
    let hook = r#"until [ -e "$OUT/go" ]; do [ -d "$OUT" ] || exit; sleep 0.02; done
        echo "Lint says no"; exit 1"#;
    world.hook("pre-commit", hook);
    let Some(browser) = Browser::at(&world, "/tasks/t") else {
        return;
    };
    browser.act("approve", "");
    browser.wait_for("#status", "Running");
    world.release("go");
    browser.wait_for("#approve output", "Lint says no");
    browser.wait_for("#outcome", "Lint says no");
}

#[test]
fn the_keyboard_keeps_its_place_and_escape_leaves_the_search() {
    let world = world();
    for id in ["a", "b", "c"] {
        world.run_task(&world.task(id));
    }
    let Some(browser) = Browser::at(&world, "/") else {
        return;
    };
    let is_on = |id: &str| {
        browser.wait_until(&format!(
            "document.activeElement.parentElement.id == 'task-{id}'"
        ));
    };
    browser.press(&format!("/{ESCAPE}jj"));
    is_on("b");
    browser.press(ENTER);
    browser.wait_for("#heading .crumbs", "b");
    browser.back();
    is_on("b");
    world
        .galley(&["task", "requeue", "b", "--revision-request", "More"])
        .exits(0);
    browser.wait_for("#queued #task-b", "");
    is_on("b");
    world.galley(&["task", "archive", "b"]).exits(0);
    browser.wait_for("#archived", "");
    is_on("c");
}
