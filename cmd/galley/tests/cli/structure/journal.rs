//! A journal that a later version wrote, and one of many rounds.

use std::fs;

use galley_testkit::{World, finding, revise};
use serde_json::json;

use crate::rounds::text;
use crate::world;

#[test]
fn an_unknown_event_says_to_upgrade_and_the_journal_stays_as_it_is() {
    for is_last in [true, false] {
        let world = world();
        world.run_task(&world.task("t").supervisor([revise([])]));
        let journal = world.root.join("runs/t/events.jsonl");
        let known = fs::read_to_string(&journal).unwrap();
        let mut lines: Vec<_> = known.lines().collect();
        let unknown = r#"{"version":1,"at":"2030-01-01T00:00:00Z","event":"from_the_future"}"#;
        lines.insert(if is_last { lines.len() } else { 2 }, unknown);
        let newer = lines.join("\n") + "\n";
        fs::write(&journal, &newer).unwrap();

        for command in ["show", "requeue", "approve", "archive"] {
            assert_says_to_upgrade(&world.galley(&["task", command, "t"]).exits(1).stderr);
        }
        let listed = world.galley(&["task", "list", "-o", "json"]).exits(0);
        assert_says_to_upgrade(text(&listed.json()[0]["error"]["message"]));
        assert_eq!(world.run_task(&world.task("other"))["status"], "accepted");
        assert_eq!(fs::read_to_string(&journal).unwrap(), newer);
    }
}

#[track_caller]
fn assert_says_to_upgrade(message: &str) {
    let message = message.to_lowercase();
    assert!(message.contains("upgrade"), "{message}");
    assert!(!message.contains("delet"), "{message}");
    assert!(!message.contains("damaged"), "{message}");
}

#[test]
fn a_journal_grows_in_step_with_its_rounds() {
    let world = world();
    let short = journal_size(&world, 6);
    let long = journal_size(&world, 18);
    assert!(
        long < short * 7 / 2,
        "6 rounds take {short} bytes, and three times as many take {long}"
    );
}

/// Runs a task whose every round fixes the last two findings and raises two more.
fn journal_size(world: &World, rounds: u32) -> u64 {
    let verdicts = (0..rounds).map(|round| {
        let lines = [10 * round + 1, 10 * round + 6];
        let findings = lines.map(|line| finding("high", "a", line, &format!("Fault {line}")));
        revise(findings).verify("fixed")
    });
    let id = format!("rounds-{rounds}");
    let task = world
        .task(&id)
        .executor(["seq 200 > a; echo $GALLEY_ATTEMPT > b"])
        .supervisor(verdicts)
        .budget(rounds);
    let shown = world.run_task(&task);
    let counts = ["rounds", "findings"].map(|key| shown[key].as_array().unwrap().len());
    assert_eq!(json!(counts), json!([rounds, 2 * rounds]));
    let journal = world.root.join(format!("runs/{id}/events.jsonl"));
    fs::metadata(journal).unwrap().len()
}
