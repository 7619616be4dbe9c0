//! What a person sees.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use galley_testkit::{World, accept, answer, finding, revise};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use serde_json::json;

use crate::world;

/// A terminal of this width: the user's end, and the program's.
pub fn open_terminal(columns: u16) -> (File, File) {
    let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    rustix::io::fcntl_setfd(&screen, rustix::io::FdFlags::CLOEXEC).unwrap();
    pty::grantpt(&screen)
        .and_then(|()| pty::unlockpt(&screen))
        .unwrap();
    let name = pty::ptsname(&screen, Vec::new()).unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    let terminal = rustix::fs::open(name, flags, rustix::fs::Mode::empty()).unwrap();
    tcsetwinsize(
        &terminal,
        Winsize {
            ws_row: 40,
            ws_col: columns,
            ws_xpixel: 0,
            ws_ypixel: 0,
        },
    )
    .unwrap();
    (screen.into(), terminal.into())
}

/// What `galley` prints to a terminal of this width, escape codes and all.
fn on_terminal(world: &World, columns: u16, args: &[&str]) -> String {
    let (mut screen, terminal) = open_terminal(columns);
    let mut command = world.galley_command(args);
    command
        .env("TERM", "xterm")
        .stdin(Stdio::null())
        .stderr(terminal.try_clone().unwrap())
        .stdout(terminal);
    let mut galley = command.spawn().unwrap();
    drop(command);
    let mut printed = Vec::new();
    // The end of a terminal's output is an error on Linux.
    let _ = screen.read_to_end(&mut printed);
    galley.wait().unwrap();
    String::from_utf8_lossy(&printed).replace('\r', "")
}

/// With what differs from run to run blanked out.
fn steady(world: &World, text: &str) -> String {
    let text = text.replace(world.dir.to_str().unwrap(), "[tmp]");
    let is_time = |word: &str| {
        word.strip_suffix('s')
            .is_some_and(|number| number.parse::<u8>().is_ok())
    };
    let blank = |piece: &str| match piece.trim_end_matches([' ', '\n', ',']) {
        word if word.len() == 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            piece.replace(word, "[  id ]")
        }
        word if is_time(word) => piece.replace(word, "Ns"),
        _ => piece.to_owned(),
    };
    text.split_inclusive([' ', '\n'])
        .map(blank)
        .collect::<String>()
        .replace("1m ago", "just now")
}

#[test]
fn show_leads_with_the_outcome_the_reason_and_the_next_command() {
    let world = world();
    let bugs = [
        finding("high", "a.txt", 2, "Division by zero"),
        finding("medium", "a.txt", 9, "Unclear error text"),
    ];
    let second = revise([]).with(
        "fix_verifications",
        json!([{"id": "F1", "status": "fixed"}, {"id": "F2", "status": "still_present"}]),
    );
    let task = world
        .task("t")
        .budget(2)
        .executor(["seq 9 > a.txt", "(echo 0; seq 9) > a.txt"])
        .supervisor([revise(bugs), second]);
    world.run_task(&task.push(
        "acceptance_criteria",
        json!({"text": "It counts", "check": "grep -q 9 a.txt"}),
    ));
    let shown = world.galley(&["task", "show", "t"]).exits(0);
    insta::assert_snapshot!(steady(&world, &shown.stdout), @r#"
    t  needs you (loop_budget_exhausted)
      Not accepted after 2 attempts. The supervisor says: The change needs more work.
      AC1 (It counts) is not satisfied: As scripted.
      F2 a.txt:10 Unclear error text (medium) is still present.

      Next  galley task requeue t  for more attempts at what is open
      or    galley task requeue t --revision-request "what to do differently"
      or    galley task approve t  to commit it as it is

    Goal
      Follow the script

    Criteria
      ✗ AC1  It counts
          As scripted.

    Checks, in a clean checkout
      ✓ AC1  grep -q 9 a.txt  Ns

    Proof
      ✓ AC1 fails without the change

    Findings
      F2  medium   open      a.txt:10 Unclear error text
      F1  high     fixed     a.txt:3 Division by zero

    Review
      Round 1, tree [  id ]                                     score 80
        new         2   F1 a.txt:3 Division by zero · F2 a.txt:10 Unclear error text
      Round 2, tree [  id ] (round 1 was [  id ], just now)     score 80 → 95
        addressed   1   F1 a.txt:3 Division by zero
        persistent  1   F2 a.txt:10 Unclear error text

    Attempts
      1  tree [  id ], 1 path  Ns  sent back: The supervisor says: The change needs more work. AC1 (It …
      2  tree [  id ], 1 path  Ns  stopped: The supervisor says: The change needs more work. AC1 (It co…

    Cost      no cost reported
    Agents    executor: command, supervisor: command
    Sandbox   off
    Repo      [tmp]/repo
    Branch    agent/t
    Base      [  id ]
    Worktree  [tmp]/root/worktrees/t
    File      [tmp]/root/tasks/failed/t.yaml
    Evidence  [tmp]/root/runs/t
    "#);
}

#[test]
fn the_list_puts_trouble_first_filters_and_fits_the_terminal() {
    let world = world();
    world.run_task(&world.task("broken").executor(["exit 1"]));
    world.run_task(&world.task("fine").set("goal", "長い目標 ".repeat(40)));
    let ids = |args: &[&str]| {
        let listed = world
            .galley(&[&["task", "list", "-o", "json"], args].concat())
            .exits(0)
            .json();
        listed
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["id"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(ids(&[]), ["broken", "fine"]);
    assert_eq!(ids(&["--status", "done", "--repo", "."]), ["fine"]);
    assert_eq!(ids(&["--repo", "elsewhere"]), [""; 0]);
    world
        .galley(&["task", "list", "--status", "finished"])
        .exits(2);

    for columns in [40, 80, 120] {
        let screen = galley_contract::printable(&on_terminal(&world, columns, &["task", "list"]));
        let widest = screen
            .lines()
            .map(unicode_width::UnicodeWidthStr::width)
            .max()
            .unwrap();
        assert!(
            (usize::from(columns) - 2..=usize::from(columns)).contains(&widest),
            "{screen}"
        );
    }
    assert!(
        world
            .galley(&[])
            .exits(0)
            .stdout
            .starts_with("1 task needs you · 0 running · 0 queued · 1 done")
    );
}

#[test]
fn a_narrow_list_keeps_costs_and_ids_that_can_be_typed_and_puts_a_cancelled_task_last() {
    let world = world();
    let id = |end| format!("add-the-findings-to-the-long-list-{end}-and-more");
    world.run_task(&world.task(&id("a")).executor(["true"]));
    world.run_task(&world.task(&id("b")));
    world.drop_task(&world.task("dropped"));
    world.galley(&["task", "cancel", "dropped"]).exits(0);
    let screen = galley_contract::printable(&on_terminal(&world, 80, &["task", "list"]));
    let starts: Vec<&str> = screen
        .lines()
        .filter_map(|line| line.split([' ', '…']).next())
        .collect();
    assert_eq!(
        starts,
        ["ID", &id("a")[..35], &id("b")[..35], "dropped"],
        "{screen}"
    );
    assert!(
        screen.contains("COST") && screen.contains("needs you"),
        "{screen}"
    );
    assert!(
        world
            .galley(&[])
            .exits(0)
            .stdout
            .starts_with("1 task needs you")
    );
}

#[test]
fn a_narrow_terminal_folds_no_line_of_a_run_or_its_result() {
    let mut world = world();
    world.set_env("NO_COLOR", "1");
    let long = finding("high", "a.txt", 1, &"A title that goes on ".repeat(4));
    let file = world.task_file(
        &world
            .task("t")
            .budget(1)
            .executor(["echo 1 > a.txt"])
            .supervisor([revise([long])]),
    );
    let screen = on_terminal(&world, 80, &["run", &file]);
    assert_eq!(
        screen.matches("loop_budget_exhausted").count(),
        1,
        "the outcome is told once: {screen}"
    );
    let narrow = on_terminal(&world, 40, &["task", "show", "t"]);
    let review = narrow
        .lines()
        .skip_while(|line| !line.starts_with("Findings"))
        .take_while(|it| !it.starts_with("Cost"));
    assert_eq!(
        review.map(|line| line.chars().count()).max(),
        Some(40),
        "{narrow}"
    );
    let screen = screen + &on_terminal(&world, 80, &["task", "show", "t"]);
    let has_no_path = |line: &&str| !line.contains(world.dir.to_str().unwrap());
    assert!(
        screen
            .lines()
            .filter(has_no_path)
            .all(|line| line.chars().count() <= 80),
        "{screen}"
    );
}

#[test]
fn a_slip_gets_a_hint_and_json_gets_its_errors_as_json() {
    let world = world();
    assert!(
        world
            .galley(&["list"])
            .exits(2)
            .stderr
            .contains("galley task list")
    );
    assert!(
        world
            .galley(&["run", " "])
            .exits(1)
            .stderr
            .contains("the goal is empty")
    );
    world
        .galley(&["task", "new", "A real goal", "--id", "mine"])
        .exits(0);
    assert!(
        world
            .galley(&["run", "mine"])
            .exits(1)
            .stderr
            .contains("galley task queue mine")
    );
    let refused = world
        .galley(&["task", "show", "nope", "-o", "json"])
        .exits(1);
    let error: serde_json::Value = serde_json::from_str(&refused.stderr).unwrap();
    assert!(
        refused.stdout.is_empty() && error["error"]["message"].as_str().unwrap().contains("nope")
    );
}

#[test]
fn colour_is_for_terminals_and_an_agents_escape_codes_for_nobody() {
    let mut world = world();
    let evil = "\x1b]0;pwned\x07\x1b[2J";
    let script = r"printf '\033]0;pwned\007\033[2Jhello\n' | tee $'a\033[2J.txt'";
    let executor =
        answer(json!({"status": "completed", "summary": evil, "risks": [evil]})).sh(script);
    let supervisor = accept().with(
        "findings",
        json!([{"severity": "low", "title": format!("Odd {evil}"), "detail": evil}]),
    );
    let file = world.task_file(
        &world
            .task("t")
            .set("goal", format!("Goal {evil}"))
            .executor([executor])
            .supervisor([supervisor]),
    );
    world.set_env("GALLEY_PAGER", "cat");

    let views: [&[&str]; 5] = [
        &["run", &file],
        &["task", "show", "t"],
        &["task", "list"],
        &["task", "logs", "t"],
        &["task", "diff", "t"],
    ];
    for args in views {
        let screen = on_terminal(&world, 100, args);
        assert!(
            screen.contains("\x1b[") && !screen.contains("\x1b[2J") && !screen.contains("\x1b]"),
            "{args:?}: {screen:?}"
        );
    }
    assert!(
        views[1..4]
            .iter()
            .all(|args| !world.galley(args).exits(0).stdout.contains('\x1b'))
    );
    world.set_env("NO_COLOR", "1");
    assert!(
        views[1..]
            .iter()
            .all(|args| !on_terminal(&world, 100, args).contains('\x1b'))
    );
}

#[test]
fn a_piped_diff_is_the_patch_and_a_closed_pipe_is_quiet() {
    let world = world();
    world.run_task(
        &world
            .task("t")
            .budget(2)
            .executor(["seq 9000 > a", "echo new > b"])
            .supervisor([revise([]), accept()]),
    );
    let diff = |args: &[&str]| {
        world
            .galley(&[&["task", "diff", "t"], args].concat())
            .exits(0)
            .stdout
    };
    assert_eq!(
        (diff(&[]), diff(&["--attempt", "1"])),
        (
            world.evidence("t", 2, "diff.patch"),
            world.evidence("t", 1, "diff.patch")
        )
    );
    assert!(diff(&["--since", "1"]).starts_with("diff --git a/b b/b"));
    world
        .galley(&["task", "diff", "t", "--attempt", "3"])
        .exits(1);

    for args in [
        ["task", "diff", "t"],
        ["task", "show", "t"],
        ["task", "logs", "t"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let closed = world
            .galley_command(&args)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(
            (closed.status.code(), closed.stderr),
            (Some(0), Vec::new()),
            "{args:?}"
        );
    }
}

#[test]
fn logs_follow_a_task_to_its_end() {
    let world = world();
    world.drop_task(
        &world
            .task("t")
            .executor([galley_testkit::sh("echo x > a").held_until("go")]),
    );
    let daemon = world.start_daemon(&["--once"]);
    world.wait_for_status("t", "running");
    let logs = galley_testkit::Running::start(world.galley_command(&["task", "logs", "t", "-f"]));
    galley_testkit::wait_until("the attempt to be shown", || {
        logs.stdout().contains("Attempt 1")
    });
    assert!(
        world
            .galley(&["task", "show", "t"])
            .stdout
            .contains("Attempt 1")
    );
    world.release("go");
    assert!(
        logs.wait()
            .exits(0)
            .stdout
            .lines()
            .last()
            .unwrap()
            .contains("Accepted")
    );
    daemon.wait().exits(0);
}
