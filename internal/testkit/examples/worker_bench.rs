//! How a queue's time falls with more workers, and what a job costs for being remote.
//! `scripts/bench.sh workers` builds and starts it.
//!
//! Temporal, the remote, the daemon and the workers are all on this machine.

use std::process::Stdio;
use std::time::Instant;

use galley_testkit::{Fleet, accept};
use serde_json::json;

const TASKS: usize = 16;
const AGENT_SECONDS: u32 = 5;
const SPEED_UP_TARGET: f64 = 3.5;

const TURNS: usize = 11;
/// Execute, check and review.
const JOBS_OF_A_TASK: f64 = 3.0;
const EXTRA_SECONDS_TARGET: f64 = 1.0;

fn main() {
    println!("| what | measured | target |\n|---|---|---|");
    let (local, remote) = one_task();
    let extra = (remote - local) / JOBS_OF_A_TASK;
    println!(
        "| A task of three jobs: {local:.2} s here, {remote:.2} s on a worker | {extra:.2} s more \
         for a job | under {EXTRA_SECONDS_TARGET} s{} |",
        missed_unless(extra < EXTRA_SECONDS_TARGET)
    );
    let one = queue(1);
    let four = queue(4);
    let speed_up = one / four;
    println!(
        "| {TASKS} tasks: {one:.1} s on 1 worker, {four:.1} s on 4 | {speed_up:.2} times as fast \
         | {SPEED_UP_TARGET}{} |",
        missed_unless(speed_up >= SPEED_UP_TARGET)
    );
}

fn missed_unless(is_met: bool) -> &'static str {
    if is_met { "" } else { ", **missed**" }
}

/// A repository of 100 files, which the remote has too.
fn fleet() -> Fleet {
    let worker = std::env::var_os("GALLEY_WORKER").expect("GALLEY_WORKER is set");
    let fleet = Fleet::start(worker).expect("scripts/tools.sh has installed Temporal");
    fleet.sh("for number in $(seq 100); do seq $number 500 > $number.txt; done");
    fleet.commit(&[]);
    fleet.git(&["push", "--quiet", fleet.remote.to_str().unwrap(), "main"]);
    fleet
}

/// The seconds that `workers` of one slot take for tasks whose executor and supervisor both sleep.
fn queue(workers: usize) -> f64 {
    let fleet = fleet();
    fleet.configure(json!({"max_concurrent_tasks": 8}));
    let _workers = Vec::from_iter((0..workers).map(|number| fleet.worker(&format!("w{number}"))));
    let sleep = format!("sleep {AGENT_SECONDS}");
    for number in 0..TASKS {
        let task = fleet.task(&format!("t{number}"));
        let task = task.executor([format!("{sleep}; echo new > new.txt").as_str()]);
        fleet.drop_task(&task.supervisor([accept().sh(&sleep)]));
    }
    let seconds = time(&fleet, &["daemon", "run", "--once"]);
    assert_eq!(
        fleet.root.join("tasks/done").read_dir().unwrap().count(),
        TASKS
    );
    seconds
}

/// The median seconds of a task whose agents and check return at once, here and on a worker.
fn one_task() -> (f64, f64) {
    let fleet = fleet();
    let _worker = fleet.worker("one");
    let run = |place: &str, turn: usize| {
        let criterion = json!({"text": "It passes", "check": "true", "prove": false});
        let task = fleet.task(&format!("{place}-{turn}")).set("run_on", place);
        let task = task.push("acceptance_criteria", criterion);
        time(&fleet, &["run", &fleet.task_file(&task)])
    };
    let turns = (0..TURNS).map(|turn| (run("local", turn), run("workers", turn)));
    let (local, remote) = turns.unzip();
    (median(local), median(remote))
}

fn time(fleet: &Fleet, arguments: &[&str]) -> f64 {
    let began = Instant::now();
    let mut command = fleet.galley_command(arguments);
    let ran = command.stdout(Stdio::null()).output().unwrap();
    assert!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
    began.elapsed().as_secs_f64()
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
