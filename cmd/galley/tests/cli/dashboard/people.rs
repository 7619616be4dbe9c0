//! Answering, telling and submitting from the dashboard.

use galley_testkit::sh;
use serde_json::json;

use super::Ui;
use crate::steering::asks;
use crate::world;

#[test]
fn a_task_is_answered_told_and_submitted_and_the_words_stay_text() {
    let world = world();
    let working = sh(r#"echo a > a; echo > "$OUT/working""#).held_until("never");
    let task = world.task("t").executor([asks(), working, asks()]);
    world.run_task(&task);
    let ui = Ui::start(&world);
    ui.get("/tasks/t")
        .has(200, "Which currency?")
        .has(200, "actions/answer");
    assert_eq!(ui.act("t", "answer", "text=%3Cb%3EEUR").status, 303);

    let daemon = world.start_daemon(&["--once"]);
    world.wait_for("working");
    ui.get("/tasks/t")
        .has(200, "actions/tell")
        .has(200, r#"name="now""#);
    assert_eq!(ui.act("t", "tell", "text=%3Ci%3EStop&now=on").status, 303);
    daemon.wait();
    ui.get("/tasks/t")
        .has(200, "&lt;b&gt;EUR")
        .has(200, "&lt;i&gt;Stop");

    world.galley(&["task", "take", "t"]).exits(0);
    ui.get("/tasks/t").has(200, "actions/submit");
    assert_eq!(ui.act("t", "submit", "text=").status, 303);
    world.drain();
    world.assert_accepted(&task, &["a"]);
    assert_eq!(world.show("t")["attempts"][1]["author"], json!("person"));
}
