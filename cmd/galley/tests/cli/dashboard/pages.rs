//! What the pages say, and what the forms do, without a browser.

use galley_testkit::{finding, rate_limited, revise, sh};
use serde_json::json;

use super::Ui;
use crate::world;

#[test]
fn the_diff_switches_between_the_whole_change_and_a_round() {
    let world = world();
    let task = world
        .task("t")
        .executor(["echo first > a", "echo second > b"])
        .budget(2);
    world.run_task(&task.supervisor([revise([])]));
    let ui = Ui::start(&world);
    ui.get("/tasks/t/diff")
        .has(200, "<td>first")
        .has(200, "<td>second");
    assert!(
        !ui.get("/tasks/t/diff?since=1")
            .has(200, "<td>second")
            .body
            .contains("<td>first")
    );
    ui.get("/tasks/t/diff?since=2")
        .has(200, "No change since round 2");
    ui.get("/tasks/t/diff?since=3").has(404, "no round 3");
}

#[test]
fn a_finding_follows_its_line_into_an_attempt_that_was_not_reviewed() {
    let world = world();
    let task = world
        .task("t")
        .executor([
            r"printf 'one\nfault\n' > a",
            r"printf 'x\ny\none\nfault\n' > a",
        ])
        .budget(2);
    let task = task.push(
        "acceptance_criteria",
        json!({"text": "No x", "check": "echo looking; ! grep x a"}),
    );
    world.run_task(
        &task
            .input_file("notes.md", "n", false)
            .supervisor([revise([finding("high", "a", 2, "Faulty")])]),
    );
    let ui = Ui::start(&world);
    ui.get("/tasks/t/diff")
        .has(200, r#"<td>fault</td></tr><tr class="said" id="at-F1">"#);
    let page = ui
        .get("/tasks/t")
        .has(200, "A check failed")
        .has(200, "looking\nx");
    page.has(200, "<code>notes.md</code>")
        .has(200, "Round 1</span><b>85</b>");
}

#[test]
fn what_would_hide_code_is_spelled_out() {
    let world = world();
    world.run_task(
        &world
            .task("t")
            .executor([r"printf 'a\342\200\256b\033c\n' > a; printf '\0\1' > b"]),
    );
    Ui::start(&world)
        .get("/tasks/t/diff")
        .has(200, r"a\u{202e}b\u{1b}c")
        .has(200, "A binary file");
}

#[test]
fn the_board_says_why_tasks_wait_and_shows_no_unknown_cost_as_zero() {
    let world = world();
    world.run_task(&world.task("done"));
    world.drop_task(&world.task("later").set("depends_on", json!(["absent"])));
    world.run_task(&world.task("limited").executor([rate_limited(3600)]));
    let board = Ui::start(&world)
        .get("/")
        .has(200, "it depends on absent")
        .has(200, r#"id="provider-"#);
    assert!(!board.has(200, "cost unknown").body.contains("$0"));
}

#[test]
fn a_running_task_is_cancelled_and_requeued() {
    let world = world();
    let task = world.task("t").executor([
        sh(r#"echo > "$OUT/started""#).held_until("never"),
        sh("echo a > a"),
    ]);
    let ui = Ui::start(&world);
    let _daemon = world.start_daemon(&[]);
    world.drop_task(&task);
    world.wait_for("started");
    assert_eq!(ui.act("t", "cancel", "").status, 303);
    world.assert_stopped(&task, "failed", "cancelled");
    ui.act("t", "cancel", "").has(409, "nothing to cancel");
    ui.act("t", "revise", "text=+")
        .has(409, "Say what should change");
    assert_eq!(ui.act("t", "requeue", "").status, 303);
    world.wait_for_status("t", "accepted");
}

#[test]
fn only_the_submission_that_was_on_the_page_is_approved() {
    let world = world();
    let task = world
        .task("t")
        .executor(["echo a > a", "echo b > b"])
        .budget(2)
        .supervisor([revise([])]);
    let shown = world.run_task(&task);
    let ui = Ui::start(&world);
    let tree_of = |attempt: usize| {
        format!(
            "tree={}",
            shown["attempts"][attempt]["tree"].as_str().unwrap()
        )
    };
    ui.act("t", "approve", &tree_of(0)).has(409, "has changed");
    assert_eq!(ui.act("t", "approve", &tree_of(1)).status, 303);
    world.assert_accepted(&task, &["a", "b"]);
}

#[test]
fn a_task_says_how_to_land_it_why_it_has_not_and_which_tree_has() {
    let world = world();
    let reviewed = world.run_task(&world.task("t"))["tree"].clone();
    world.commit(&[("other.txt", "x\n")]);
    let ui = Ui::start(&world);
    ui.get("/tasks/t").has(200, "galley task land t");

    let in_the_way = world.write("t.txt", "mine\n");
    world.galley(&["task", "land", "t"]).exits(1);
    ui.get("/tasks/t")
        .has(200, "Not landed")
        .has(200, "it would overwrite");

    std::fs::remove_file(in_the_way).unwrap();
    world.galley(&["task", "land", "t"]).exits(0);
    ui.get("/tasks/t")
        .has(200, "Landed on main")
        .has(200, "Same patch")
        .has(200, reviewed.as_str().unwrap())
        .has(200, &world.git(&["rev-parse", "main^{tree}"]));
}

#[test]
fn the_board_follows_a_schedules_file() {
    let world = world();
    let ui = Ui::start(&world);
    let file = world.root.join("schedules/nightly.yaml");
    for (times, words) in [("0 0 29 2 *", "is next due on"), ("soon", "cannot run")] {
        ui.get("/").has(200, "Board");
        world.write(&file, world.task("nightly").set("schedule", times).yaml());
        galley_testkit::wait_until(words, || ui.get("/").body.contains(words));
    }
}

#[test]
fn the_board_marks_accepted_work_that_nothing_proves() {
    let world = world();
    world.run_task(&world.task("t"));
    Ui::start(&world).get("/").has(200, "no proof");
}
