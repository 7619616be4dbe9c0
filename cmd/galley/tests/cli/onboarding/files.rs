//! The examples, drafts, and a journal that has been damaged.

use std::path::Path;

use super::{checkout, files_under, read};

#[test]
fn every_example_validates_from_a_checkout() {
    let world = crate::world();
    let examples = checkout().join("examples");
    let mut validated = 0;
    let files = files_under(&examples);
    for file in &files {
        world.write(Path::new("examples").join(file), read(examples.join(file)));
    }
    world.commit(&[]);
    for file in files.iter().filter(|file| {
        file.extension()
            .is_some_and(|extension| extension == "yaml")
    }) {
        let name = file.file_name().unwrap().to_str().unwrap();
        let command = if name.ends_with("task.yaml") {
            "task"
        } else {
            "profile"
        };
        world
            .galley(&[command, "validate", &format!("examples/{}", file.display())])
            .exits(0);
        validated += 1;
    }
    assert!(validated >= 12);
}

#[test]
fn a_draft_keeps_any_goal_and_can_be_queued_as_it_is() {
    let world = crate::world();
    for goal in [
        "Add a flag",
        "Add a flag",
        "no",
        "fix: \"a\" #1 \\ `b`\nand\u{85}more",
        "日本語",
        "2026-01-01 10",
    ] {
        let draft = world
            .galley(&["task", "new", goal, "-o", "json"])
            .exits(0)
            .json();
        let id = draft["id"].as_str().unwrap();
        let file = Path::new(draft["file"].as_str().unwrap());
        assert_eq!(file.parent().unwrap(), world.root.join("tasks/draft"));
        let text = read(file);
        let schema = text
            .lines()
            .next()
            .unwrap()
            .strip_prefix("# yaml-language-server: $schema=")
            .unwrap();
        assert!(read(file.with_file_name(schema)).contains("acceptance_criteria"));
        assert!(text.contains(world.repo.to_str().unwrap()) && !text.contains("reviewers"));
        assert!(
            world
                .galley(&["task", "work-order", id])
                .exits(0)
                .stdout
                .contains("AC1")
        );
        assert_eq!(
            world
                .galley(&["task", "queue", id, "-o", "json"])
                .exits(0)
                .json()["goal"],
            goal
        );
    }
    assert_eq!(world.show("add-a-flag-2")["status"], "queued");
    assert!(
        world
            .galley(&["task", "new", "Again", "--id", "add-a-flag"])
            .exits(1)
            .stderr
            .contains("already")
    );
    assert!(
        world
            .galley(&["task", "new", "Lost", "--cwd", "../out"])
            .exits(1)
            .stderr
            .contains("--cwd")
    );
}

#[test]
fn fuzz_a_damaged_journal_gives_a_view_or_an_error_and_is_left_as_it_is() {
    let world = crate::world();
    world.run_task(&world.task("t"));
    let file = world.root.join("runs/t/events.jsonl");
    let whole = read(&file);
    let mut random = fastrand::Rng::with_seed(7);
    let mut exits = [0, 0];
    for _ in 0..80 {
        let mut lines: Vec<Vec<u8>> = whole.split_inclusive('\n').map(Vec::from).collect();
        for _ in 0..random.usize(1..4) {
            let one = random.usize(..lines.len());
            let other = random.usize(..lines.len());
            let byte = random.usize(..lines[one].len());
            match random.u8(..6) {
                0 => lines.swap(one, other),
                1 => lines.insert(other, lines[one].clone()),
                2 => drop(lines.remove(one)),
                3 => lines[one].truncate(byte + 1),
                4 => lines[one][byte] = random.u8(..),
                _ => {
                    lines[one] = String::from_utf8_lossy(&lines[one])
                        .replace(":1,", ":4294967295,")
                        .into()
                }
            }
        }
        world.write(&file, lines.concat());
        let _ = std::fs::remove_file(file.with_file_name("summary.json"));
        let shown = world.galley(&["task", "show", "t"]);
        assert!(
            shown.code == Some(0) || shown.code == Some(1) && shown.stderr.starts_with("error:"),
            "{shown}"
        );
        exits[usize::from(shown.code == Some(1))] += 1;
        assert_eq!(std::fs::read(&file).unwrap(), lines.concat());
    }
    assert!(exits.iter().all(|&count| count > 5), "{exits:?}");
}
