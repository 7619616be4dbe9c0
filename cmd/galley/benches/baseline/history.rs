//! What a long history costs, and the hook.

use std::fs::{self, File};
use std::time::Duration;

use serde_json::json;

use crate::figures::{Comparison, runs, time};
use crate::project::Project;
use crate::tasks::{pickup, started_daemon};

const IDLE: Duration = Duration::from_secs(60);

/// One task that really ran, and copies of its file, journal and summary under other ids.
fn with_finished(tasks: usize) -> Project {
    let project = Project::new(100);
    project.by_galley(2, 2);
    let root = &project.world.root;
    for number in 1..tasks {
        let renamed = |text: &str| text.replace("task-00000", &format!("done-{number:05}"));
        for file in [
            "tasks/done/task-00000.yaml",
            "runs/task-00000/events.jsonl",
            "runs/task-00000/summary.json",
        ] {
            project.world.write(
                root.join(renamed(file)),
                renamed(&fs::read_to_string(root.join(file)).unwrap()),
            );
        }
    }
    project.settle();
    project
}

pub fn history() {
    let [none, thousand, many] = [1, 1000, 10_000].map(with_finished);
    let galley = |project: &Project, args: &[&str]| time(project.world.galley_command(args));
    let list = |project| galley(project, &["task", "list"]);
    Comparison::of(runs(15), || (list(&many), list(&thousand)))
        .print("`task list`, 10,000 finished; 1,000", 11.0);
    let read = || {
        let mut cat = many.world.command("find");
        cat.arg(many.world.root.join("tasks"))
            .args(["-type", "f", "-exec", "cat", "{}", "+"]);
        time(cat)
    };
    Comparison::of(runs(15), || (list(&many), read()))
        .print("The same; `cat` of the task files", 5.0);

    let show = |project| galley(project, &["task", "show", "task-00000"]);
    Comparison::of(runs(51), || (show(&many), show(&none)))
        .print("`task show`, 10,000 finished; that task alone", 1.5);
    let start = |project| started_daemon(project).1;
    Comparison::of(runs(51), || (start(&many), start(&none))).print("Daemon start, the same", 1.5);
    let daemons = [&many, &none].map(|project| started_daemon(project).0);
    Comparison::of(runs(31), || (pickup(&many), pickup(&none))).print("Pickup, the same", 1.5);
    idle("An idle daemon, 10,000 finished", daemons[0].pid(), 0.1);
}

/// A chain of tasks, each of which waits for the one before it. The first waits in vain.
pub fn blocked() {
    let project = Project::new(100);
    let world = &project.world;
    let template = world.task("t");
    for number in 1..=1000 {
        let task = template.clone().set("id", format!("t{number}"));
        let task = task.set("depends_on", json!([format!("t{}", number - 1)]));
        let file = world.root.join(format!("tasks/queued/t{number}.yaml"));
        world.write(file, task.yaml());
    }
    time(world.galley_command(&["daemon", "run", "--once"]));
    let daemon = started_daemon(&project).0;
    // The daemon first reads every file.
    std::thread::sleep(Duration::from_secs(5));
    idle("An idle daemon, 1,000 blocked", daemon.pid(), 0.2);
}

/// `target` is in percent of a core.
fn idle(what: &str, pid: u32, target: f64) {
    let busy_ns = || -> f64 {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        let stats =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
        stats
            .map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    };
    std::thread::sleep(Duration::from_secs(1));
    let before = busy_ns();
    std::thread::sleep(IDLE);
    let percent = (busy_ns() - before) / IDLE.as_nanos() as f64 * 100.0;
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kilobytes = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .unwrap()
        .trim()
        .trim_end_matches(" kB");
    let megabytes = kilobytes.parse::<f64>().unwrap() / 1024.0;
    let missed = if megabytes < 30.0 && percent < target {
        ""
    } else {
        ", **missed**"
    };
    println!(
        "| {what} | {megabytes:.1} MB, {percent:.3}% of a core | | | 30 MB, {target}%{missed} |"
    );
}

pub fn hook() {
    let world = Project::new(100).world;
    let input = json!({"file_path": world.repo.join("src/0/0/file-1.txt")});
    let event = json!({
        "hook_event_name": "PostToolUse",
        "cwd": world.repo,
        "tool_name": "Edit",
        "tool_input": input,
    });
    let event = world.write(world.out.join("event"), event.to_string());
    let turn = || {
        let mut hook = world.galley_command(&["hook"]);
        let mut git = world.command("git");
        hook.stdin(File::open(&event).unwrap());
        git.args(["rev-parse", "HEAD"]);
        (time(hook), time(git))
    };
    Comparison::of(runs(201), turn).print(
        "`galley hook` after an ordinary edit; `git rev-parse HEAD`",
        3.0,
    );
}
