//! `galley report`, and the marks in lists.

use std::fs;

use galley_testkit::{World, accept, answer, finding, revise};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::world;

fn report(world: &World, flags: &[&str]) -> Value {
    let args = [&["report", "-o", "json"], flags].concat();
    world.galley(&args).exits(0).json()
}

fn ids(tasks: &Value) -> Vec<&str> {
    let tasks = tasks.as_array().unwrap().iter();
    let mut ids = Vec::from_iter(tasks.map(|task| task["id"].as_str().unwrap()));
    ids.sort_unstable();
    ids
}

fn marks(world: &World, id: &str) -> Value {
    let listed = world.galley(&["task", "list", id, "-o", "json"]);
    listed.exits(0).json()[0]["marks"].clone()
}

/// Moves each of the task's events to another time, which is given by the number of its line.
fn move_events(world: &World, id: &str, time: impl Fn(usize) -> String) {
    let folder = world.root.join("runs").join(id);
    let journal = fs::read_to_string(folder.join("events.jsonl")).unwrap();
    let moved = journal.lines().enumerate().map(|(number, line)| {
        let mut event: Value = serde_json::from_str(line).unwrap();
        event["at"] = time(number).into();
        format!("{event}\n")
    });
    world.write(folder.join("events.jsonl"), String::from_iter(moved));
    fs::remove_file(folder.join("summary.json")).unwrap();
}

#[test]
fn a_night_is_grouped_measured_and_marked() {
    let world = world();
    let criterion = |check| json!([{"text": "It is there", "check": check}]);
    let proved = world.task("proved").executor(["seq 5 > five"]);
    world.drop_task(&proved.set("acceptance_criteria", criterion("test -e five")));
    let nit = finding("low", "noted.txt", 1, "An odd name");
    let noted = world
        .task("noted")
        .supervisor([accept().with("findings", vec![nit])]);
    let noted = noted.set("scope.allowed_paths", json!(["src"]));
    world.drop_task(&noted.set("acceptance_criteria", criterion("test -d .")));
    let stuck = world.task("stuck").executor(["echo 1 > a", "echo 2 > a"]);
    world.drop_task(&stuck.supervisor([revise([])]).budget(2));
    world.drain();
    world.drop_task(&world.task("later"));
    world.galley(&["task", "new", "Only a draft"]).exits(0);

    let view = report(&world, &[]);
    assert_eq!(ids(&view["needs_you"]), ["stuck"]);
    assert_eq!(ids(&view["ready_to_land"]), ["noted", "proved"]);
    assert_eq!(ids(&view["under_way"]), ["later"]);
    let totals = &view["totals"];
    assert_eq!(
        [&totals["tasks"], &totals["accepted"], &totals["attempts"]],
        [4, 2, 4]
    );
    assert_eq!(
        totals["lines"],
        json!({"added": 6, "removed": 0, "files": 2})
    );
    assert_eq!(marks(&world, "proved"), json!([]));
    assert_eq!(marks(&world, "stuck"), json!([]));
    assert_eq!(
        marks(&world, "noted"),
        json!(["notes", "warnings", "no_proof"])
    );
    let listed = world.galley(&["task", "list"]).stdout;
    assert!(listed.contains("notes, warnings, no proof"), "{listed}");
    for format in ["text", "markdown"] {
        let text = world.galley(&["report", "-o", format]).exits(0).stdout;
        for words in [
            "+5 -0 lines in 1 file",
            "2 attempts",
            "An odd name",
            "outside the expected area: noted.txt",
            "AC1 passes without the change too",
            "galley task land --all",
            view["needs_you"][0]["next"].as_str().unwrap(),
        ] {
            assert!(text.contains(words), "{words}: {text}");
        }
    }
}

#[test]
fn a_landed_task_keeps_its_own_lines_and_proof_and_a_held_one_needs_you() {
    let world = world();
    let criteria = json!([{"text": "It is there", "check": "test -e five"}]);
    let landed = world.task("landed").executor(["seq 5 > five"]);
    world.drop_task(&landed.set("acceptance_criteria", criteria));
    world.run_task(&world.task("held"));
    world.commit(&[("other.txt", "1\n2\n3\n")]);
    world.write("held.txt", "mine\n");
    world.galley(&["task", "land", "--all"]).exits(1);

    let view = report(&world, &[]);
    assert_eq!(ids(&view["ready_to_land"]), [""; 0]);
    assert_eq!(view["needs_you"][0]["next"], "galley task land held");
    assert_eq!(view["finished"][0]["lines"]["added"], 5);
    assert_eq!(marks(&world, "landed"), json!([]));
    let text = world.galley(&["report"]).exits(0).stdout;
    for words in ["Landed on main as", "Not landed: ", "it would overwrite"] {
        assert!(text.contains(words), "{words}: {text}");
    }
}

#[test]
fn a_question_is_shown_with_the_command_that_answers_it() {
    let world = world();
    let asks = json!({"status": "needs_input", "questions": [{"text": "Which currency?"}]});
    world.run_task(&world.task("t").executor([answer(asks)]));
    let text = world.galley(&["report"]).exits(0).stdout;
    for words in ["Needs you", "Which currency?", "galley task answer t"] {
        assert!(text.contains(words), "{words}: {text}");
    }
}

#[test]
fn what_still_waits_is_listed_by_default_and_counted_under_since() {
    let world = world();
    world.drop_task(&world.task("ready"));
    world.drop_task(&world.task("gone"));
    world.run_task(&world.task("stuck").supervisor([revise([])]));
    world.galley(&["task", "archive", "gone"]).exits(0);
    for id in ["ready", "gone", "stuck"] {
        move_events(&world, id, |_| "2020-02-02T00:00:00Z".to_owned());
    }
    let by_default = report(&world, &[]);
    assert_eq!(ids(&by_default["needs_you"]), ["stuck"]);
    assert_eq!(ids(&by_default["ready_to_land"]), ["ready"]);
    assert_eq!(
        by_default["totals"]["attempts"], 0,
        "they are not the period's"
    );
    let lately = report(&world, &["--since", "8h"]);
    assert_eq!(lately["needs_you"], json!([]));
    assert_eq!(
        lately["earlier"],
        json!({"needs_you": 1, "ready_to_land": 1})
    );
    assert_eq!(
        ids(&report(&world, &["--since", "2020-02-01"])["finished"]),
        ["gone"]
    );
    world.galley(&["report", "--since", "soon"]).exits(2);
    world.galley(&["task", "list", "-o", "markdown"]).exits(2);
}

#[test]
fn the_time_leaves_out_the_wait_in_the_queue_and_a_lost_repository_only_the_lines() {
    let world = world();
    world.run_task(&world.task("t"));
    // It is queued an hour before it starts, and each later event takes a second.
    move_events(&world, "t", |number| {
        let second = if number == 0 { 0 } else { 3600 + number as i64 };
        Timestamp::from_second(second).unwrap().to_string()
    });
    fs::remove_dir_all(world.repo.join(".git")).unwrap();
    let task = report(&world, &[])["ready_to_land"][0].clone();
    let seconds = task["duration_ms"].as_u64().unwrap() / 1000;
    assert!((3..60).contains(&seconds), "{seconds}");
    assert_eq!(task["lines"], Value::Null);
}

#[test]
fn a_goal_stays_text_in_a_terminal_and_in_markdown() {
    let world = world();
    let goal = "\x1b[2J<img src=x> ![a](b) @someone #1\n\n# A heading";
    world.run_task(&world.task("t").set("goal", goal));
    assert!(!world.galley(&["report"]).stdout.contains('\x1b'));
    let markdown = world.galley(&["report", "-o", "md"]).exits(0).stdout;
    let line = "- `t` \\<·img src=x> !·\\[a\\](b) @·someone #·1\n".replace('·', "\u{200b}");
    assert!(markdown.contains(&line), "{markdown}");
}

#[test]
fn a_summary_from_before_there_were_marks_is_replaced_and_a_newer_one_is_not() {
    let world = world();
    world.run_task(&world.task("t"));
    let file = world.root.join("runs/t/summary.json");
    let read = || serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap();
    let whole = read();
    for version in [1, 2] {
        let mut old = whole.clone();
        old["summary"].as_object_mut().unwrap().remove("marks");
        old["version"] = version.into();
        world.write(&file, old.to_string());
        assert_eq!(marks(&world, "t"), json!(["no_proof"]));
        assert_eq!(&read(), if version == 1 { &whole } else { &old });
    }
}
