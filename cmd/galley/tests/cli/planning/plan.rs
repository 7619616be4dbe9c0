//! `galley plan`, with a script as the planner.

use std::io::{Read, Write};

use galley_testkit::{Agent, Running, Step, World, accept, answer, rate_limited, sh, wait_until};
use serde_json::{Value, json};

use super::statuses;
use crate::world;

/// Makes `steps` the agent called `thinker`, and gives the tasks agents that do what they ask.
fn planner(world: &World, steps: impl IntoIterator<Item = Step>) -> Agent {
    let planner = world.agent(steps);
    world.daemon_config(&json!({"agents": {"thinker": {"command": planner.command()}}}));
    let executor = world
        .agent([r#"echo done > "$GALLEY_TASK_ID.txt""#])
        .config();
    let supervisor = world.agent([accept()]).config();
    world.profile(
        "environment",
        &json!({"executor": executor, "supervisor": supervisor}),
    );
    planner
}

const PLAN: [&str; 4] = ["plan", "Add an export", "--planner", "thinker"];

fn plan(world: &World, flags: &[&str]) -> galley_testkit::Outcome {
    world.galley(&[&PLAN, flags].concat())
}

fn task(id: &str, depends_on: &[&str]) -> Value {
    json!({
        "id": id,
        "goal": format!("Write {id}.txt"),
        "acceptance_criteria": [{"text": "It is there", "check": format!("test -e {id}.txt")}, "It is short"],
        "depends_on": depends_on,
    })
}

fn tasks(tasks: impl IntoIterator<Item = Value>) -> Step {
    answer(json!({"summary": "As small as can be", "tasks": Vec::from_iter(tasks)}))
}

fn all(status: &str, ids: &[&str]) -> Vec<(String, String)> {
    Vec::from_iter(ids.iter().map(|id| ((*id).to_owned(), status.to_owned())))
}

#[test]
fn a_plan_stays_drafts_until_the_command_that_it_names_is_run() {
    let world = world();
    let planner = planner(&world, [tasks([task("b", &["a"]), task("a", &[])])]);
    world.write("README.md", "an unsaved edit");
    let said = plan(&world, &["--tag", "export"]).exits(0).stdout;
    for words in [
        "As small as",
        "b  after a",
        "$ test -e b.txt",
        "It is short",
    ] {
        assert!(said.contains(words), "{said}");
    }
    assert!(said.ends_with("galley task queue a b\n"), "{said}");
    world.drain();
    assert_eq!(statuses(&world), all("draft", &["a", "b"]));

    let [call] = &planner.calls()[..] else {
        panic!("the planner is asked once");
    };
    assert_eq!(call.role, "planner");
    assert_eq!(call.request["goal"], "Add an export");
    assert!(call.cwd != world.repo && !call.cwd.exists());
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(world.git(&["status", "--porcelain"]).trim(), "M README.md");

    world.galley(&["task", "queue", "a", "b"]).exits(0);
    world.drain();
    assert_eq!(statuses(&world), all("accepted", &["a", "b"]));
    assert_eq!(world.git(&["show", "agent/b:a.txt"]), "done");
    assert_eq!(world.show("b")["tags"], json!(["export"]));
}

#[test]
fn ids_that_are_taken_are_numbered_and_the_dependencies_follow() {
    let world = world();
    planner(&world, [tasks([task("a", &[]), task("b", &["a"])])]);
    plan(&world, &[]).exits(0);
    world.git(&["branch", "agent/a-2"]);
    let planned = plan(&world, &["--yes", "-o", "json"]).exits(0).json();
    assert_eq!(planned["queued"], true);
    assert_eq!(world.show("b-2")["depends_on"], json!(["a-3"]));
    let mut expected = [all("draft", &["a", "b"]), all("queued", &["a-3", "b-2"])].concat();
    expected.sort();
    assert_eq!(statuses(&world), expected);
    assert_eq!(
        world.root.join("tasks/draft").read_dir().unwrap().count(),
        2
    );
}

#[test]
fn each_kind_of_fault_goes_back_once_with_the_answer_that_had_it() {
    let world = world();
    let with = |id, key: &str, value| {
        let mut task = task(id, &[]);
        task[key] = value;
        task
    };
    let faulty = tasks([
        task("round", &["about"]),
        task("about", &["round"]),
        task("lost", &["nowhere"]),
        task("twin", &[]),
        task("twin", &[]),
        with("bare", "acceptance_criteria", json!([])),
        with("aimless", "goal", json!("")),
        with("outside", "allowed_paths", json!(["../other"])),
        with(
            "hidden",
            "acceptance_criteria",
            json!([{"text": "x", "check": "ls\rpwd"}]),
        ),
    ]);
    let planner = planner(&world, [faulty, tasks([task("a", &[])])]);
    plan(&world, &["--yes"]).exits(0);
    assert_eq!(statuses(&world), all("queued", &["a"]));
    let second = &planner.calls()[1];
    assert_eq!(second.request["previous"]["tasks"][0]["id"], "round");
    for words in [
        "round, about: `depends_on` leads round in a cycle",
        "lost: `depends_on` names \"nowhere\"",
        "twin: another task has the same `id`",
        "bare: it has no `acceptance_criteria`",
        "aimless: `goal` is required",
        "outside: ",
        "hidden: a `check` holds a control character",
    ] {
        assert!(second.prompt.contains(words), "{words}: {}", second.prompt);
    }
}

#[test]
fn a_plan_that_stays_faulty_keeps_its_valid_part_and_queues_nothing() {
    let faulty = || tasks([task("a", &[]), task("b", &["z"]), task("c", &["b"])]);
    for second in [faulty(), sh("echo Sorry"), sh("exit 3")] {
        let world = world();
        let planner = planner(&world, [faulty(), second]);
        let planned = plan(&world, &["--yes", "-o", "json"]).exits(1).json();
        assert_eq!(
            planned["faults"][1],
            "c: it depends on a task that has errors"
        );
        assert_eq!(planner.calls().len(), 2);
        assert_eq!(statuses(&world), all("draft", &["a"]));
    }
}

#[test]
fn a_planner_that_gives_no_tasks_leaves_nothing_and_says_why() {
    for (step, calls, words) in [
        (sh("echo Hello"), 2, "no usable answer in two tries"),
        (sh("echo Broken; exit 3"), 1, "Broken"),
        (rate_limited(600), 1, "has to wait: thinker is paused"),
        (tasks([]), 1, "No task was drafted"),
        (
            tasks((0..51).map(|it| task(&format!("t{it}"), &[]))),
            2,
            "at most 50",
        ),
    ] {
        let world = world();
        let planner = planner(&world, [step]);
        let said = plan(&world, &["--yes"]).exits(1).to_string();
        assert!(said.contains(words), "{said}");
        assert_eq!((planner.calls().len(), statuses(&world).len()), (calls, 0));
    }
}

#[test]
fn a_list_is_read_from_a_file_and_a_mistake_reaches_no_agent() {
    let world = world();
    let planner = planner(&world, [tasks([task("a", &[])])]);
    world.write("empty.md", "\n");
    world.write("image.png", [0x89, b'P', 0, 0xff]);
    world.write("huge.txt", "x".repeat(300_000));
    for (args, words) in [
        (&["plan", "TODO.md"][..], "no file called TODO.md"),
        (&["plan", "empty.md"], "the goal is empty"),
        (&["plan", "image.png"], "is not UTF-8 text"),
        (&["plan", "huge.txt"], "more than 256 KiB"),
        (&["plan", "."], "is a folder"),
        (&["plan", "Do it", "--planner", "thinkr"], "thinkr"),
        (
            &[
                "plan",
                "Do it",
                "--planner",
                "thinker",
                "--executor",
                "nobody",
            ],
            "nobody",
        ),
    ] {
        let said = world.galley(args).exits(1).stderr;
        assert!(said.contains(words), "{said}");
    }
    assert!(planner.calls().is_empty());
    world.write("TODO.md", "\u{feff}- [ ] Export\r\n- [x] Import\r\n");
    world
        .galley(&["plan", "TODO.md", "--planner", "thinker"])
        .exits(0);
    assert_eq!(
        planner.requests()[0]["goal"],
        "- [ ] Export\n- [x] Import\n"
    );
}

#[test]
fn an_interrupted_plan_ends_its_agent_and_removes_its_checkout() {
    let world = world();
    planner(&world, [sh("echo $$ > $OUT/pid; exec sleep 600")]);
    let planning = Running::start(world.galley_command(&PLAN));
    let pid = world.pid("pid");
    planning.interrupt();
    assert!(planning.wait().exits(1).stderr.contains("interrupted"));
    assert!(!galley_testkit::is_alive(pid));
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn on_a_terminal_only_a_yes_queues_and_an_edit_before_it_counts() {
    for (typed, status) in [
        (Some("y\n"), "queued"),
        (Some("\n"), "draft"),
        (None, "draft"),
    ] {
        let world = world();
        planner(&world, [tasks([task("a", &[])])]);
        let (screen, terminal) = crate::terminal::open_terminal(100);
        let mut command = world.galley_command(&PLAN);
        command.stdin(terminal.try_clone().unwrap());
        command.stdout(terminal.try_clone().unwrap());
        let mut galley = command.stderr(terminal).spawn().unwrap();
        rustix::fs::fcntl_setfl(&screen, rustix::fs::OFlags::NONBLOCK).unwrap();
        let mut shown = Vec::new();
        wait_until("the question", || {
            // It fails once there is nothing more to read, and keeps what it has read.
            let _ = (&screen).read_to_end(&mut shown);
            String::from_utf8_lossy(&shown).contains("Queue 1 task? [y/N]")
        });
        world.sh("sed -i.old 's/Write a.txt/Edited/' \"$GALLEY_ROOT/tasks/draft/a.yaml\"");
        match typed {
            Some(line) => (&screen).write_all(line.as_bytes()).unwrap(),
            None => drop(world.sh(&format!("kill -INT {}", galley.id()))),
        }
        assert!(galley.wait().unwrap().success());
        let shown = world.show("a");
        assert_eq!([&shown["status"], &shown["goal"]], [status, "Edited"]);
    }
}
