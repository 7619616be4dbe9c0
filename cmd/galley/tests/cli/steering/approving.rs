//! An approval names the edits that it leaves out.

use std::fs;
use std::io::{Read, Write};

use galley_testkit::{World, revise};
use serde_json::json;

use super::{act, take};
use crate::rounds::text;
use crate::terminal::open_terminal;
use crate::world;

fn stop(world: &World) {
    world.run_task(
        &world
            .task("t")
            .executor(["echo bad > a"])
            .supervisor([revise([])]),
    );
}

/// Approves `t` on a terminal at which `typed` is typed. Gives the exit code and the screen.
fn approve_typing(world: &World, flags: &[&str], typed: &str) -> (Option<i32>, String) {
    let (mut screen, terminal) = open_terminal(200);
    screen.write_all(typed.as_bytes()).unwrap();
    let mut command = world.galley_command(&[&["task", "approve", "t"], flags].concat());
    command
        .stdin(terminal.try_clone().unwrap())
        .stderr(terminal.try_clone().unwrap())
        .stdout(terminal);
    let mut galley = command.spawn().unwrap();
    drop(command);
    let mut printed = Vec::new();
    // The end of a terminal's output is an error on Linux.
    let _ = screen.read_to_end(&mut printed);
    (
        galley.wait().unwrap().code(),
        String::from_utf8_lossy(&printed).into_owned(),
    )
}

#[test]
fn edits_and_commits_are_named_and_saved() {
    for deletes_worktree in [false, true] {
        let world = world();
        stop(&world);
        let worktree = take(&world);
        world.write(worktree.join("a"), "mine\n");
        world.git_in(&worktree, &["commit", "-qam", "My fix"]);
        world.write(worktree.join("new"), "unsaved\n");
        if deletes_worktree {
            fs::remove_dir_all(&worktree).unwrap();
        }
        let said = act(&world, "approve", &[]).stdout;
        let left_out = &world.show("t")["approval"]["left_out"];
        let paths = if deletes_worktree {
            json!(["a"])
        } else {
            json!(["a", "new"])
        };
        assert_eq!(left_out["paths"], paths);
        let saved_as = text(&left_out["saved_as"]);
        assert!(said.contains(saved_as), "{said}");
        assert_eq!(world.git(&["show", &format!("{saved_as}:a")]), "mine");
        assert_eq!(world.git(&["show", "agent/t:a"]), "bad");
        assert_eq!(world.show("t")["edited_by_hand"], json!([]));
    }
}

#[test]
fn a_terminal_is_asked_first() {
    let world = world();
    stop(&world);
    world.write(take(&world).join("a"), "mine\n");
    let (code, screen) = approve_typing(&world, &[], "\n");
    assert_eq!(code, Some(1), "{screen}");
    assert!(screen.contains("refs/galley/t/saved/") && screen.contains("galley task submit t"));
    assert_eq!(world.show("t")["commit"], json!(null));
    assert_eq!(approve_typing(&world, &[], "y\n").0, Some(0));
    assert_eq!(
        world.show("t")["approval"]["left_out"]["paths"],
        json!(["a"])
    );
}

#[test]
fn nothing_is_asked_with_no_edits_or_with_yes() {
    for flags in [&[][..], &["--yes"]] {
        let world = world();
        stop(&world);
        if !flags.is_empty() {
            world.write(take(&world).join("a"), "mine\n");
        }
        let (code, screen) = approve_typing(&world, flags, "n\n");
        assert_eq!(code, Some(0), "{screen}");
        assert_eq!(screen.contains("leaves out"), !flags.is_empty());
    }
}
