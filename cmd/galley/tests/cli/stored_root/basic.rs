//! The basic root: four tasks and a round of `galley review`.

use std::fs;

use galley_testkit::World;
use serde_json::json;

use super::{Kind, recorded_roots, restore};

fn each_root() -> impl Iterator<Item = World> {
    let roots = recorded_roots(Kind::Basic);
    roots.into_iter().map(|recorded| restore(&recorded))
}

#[test]
fn a_stored_root_lists_shows_and_resumes() {
    for world in each_root() {
        let listed = world
            .galley(&["task", "list", "-o", "json"])
            .exits(0)
            .json();
        let statuses: Vec<_> = listed
            .as_array()
            .unwrap()
            .iter()
            .map(|task| json!([task["id"], task["status"]]))
            .collect();
        let expected = [
            ["stopped", "needs_supervisor_review"],
            ["interrupted", "running"],
            ["limited", "queued"],
            ["accepted"; 2],
        ];
        assert_eq!(json!(statuses), json!(expected));
        assert_eq!(
            world.show("accepted")["commit"],
            world.git(&["rev-parse", "agent/accepted"])
        );
        assert!(
            world
                .galley(&["task", "diff", "accepted"])
                .exits(0)
                .stdout
                .contains("+1")
        );
        assert!(
            world
                .galley(&["task", "logs", "accepted"])
                .exits(0)
                .stdout
                .contains("Accepted")
        );
        assert!(
            world
                .galley(&["task", "show", "stopped"])
                .exits(0)
                .stdout
                .contains("numbers.txt:2 Off by one")
        );

        world.galley(&["task", "requeue", "stopped"]).exits(0);
        world.galley(&["daemon", "resume"]).exits(0);
        world.drain().exits(0);
        assert_eq!(
            world.show("stopped")["rounds"][1]["addressed"],
            json!(["F1"])
        );
        let committed = ["stopped", "interrupted", "limited"]
            .map(|id| world.git(&["show", &format!("agent/{id}:{id}.txt")]));
        assert_eq!(committed, ["2", "1", "The spec"]);
        let calls = fs::read_to_string(world.dir.join("calls")).unwrap();
        assert!(
            calls.contains("interrupted supervisor") && !calls.contains("interrupted executor"),
            "{calls}"
        );

        world.write("mine.txt", "2\n");
        let review = world
            .galley(&["review", "--base", "main", "-o", "json"])
            .exits(0)
            .json();
        assert_eq!(
            (&review["round"], &review["rounds"][1]["addressed"]),
            (&json!(2), &json!(["F1"]))
        );
    }
}

#[test]
fn a_newer_history_is_refused_and_left_as_it_is() {
    for world in each_root() {
        let journal = world.root.join("runs/stopped/events.jsonl");
        let newer =
            fs::read_to_string(&journal).unwrap() + "{\"version\":999,\"event\":\"unheard_of\"}\n";
        fs::write(&journal, &newer).unwrap();
        for command in ["show", "requeue", "archive"] {
            assert!(
                world
                    .galley(&["task", command, "stopped"])
                    .exits(1)
                    .stderr
                    .contains("newer Galley")
            );
        }
        assert_eq!(
            world
                .galley(&["task", "list", "-o", "json"])
                .exits(0)
                .json()
                .as_array()
                .unwrap()
                .len(),
            4
        );
        assert_eq!(fs::read_to_string(&journal).unwrap(), newer);
    }
}
