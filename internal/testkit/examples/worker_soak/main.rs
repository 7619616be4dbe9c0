//! The soak of remote jobs: many tasks through three workers, while they, the daemon and Temporal
//! are killed at seeded random moments. `scripts/soak.sh --workers` builds and starts it.
//!
//! A [`Cluster`] is the programs, each worker in a [`network::Network`] of its own. The soak feeds
//! it with tasks, strikes it with [`Fault`]s, and then audits what came of them.

mod audit;
mod cluster;
mod network;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::json;

use crate::cluster::{Cluster, Fault};

const USAGE: &str =
    "usage: scripts/soak.sh --workers [--short] [--seed N] [--tasks N] [--faults N]";
/// How long the soak waits for the next task to end.
const PATIENCE: Duration = Duration::from_secs(300);
const TICK: Duration = Duration::from_millis(50);
/// How many tasks are in the queue at a time.
const IN_FLIGHT: usize = 5;

struct Options {
    worker: PathBuf,
    seed: u64,
    tasks: usize,
    faults: usize,
}

/// One task. It has no attempt to spare, so a fault that costs one fails it.
pub struct Task {
    pub id: String,
    /// Two if its supervisor sends the first back.
    pub attempts: usize,
}

fn main() -> ExitCode {
    let options = match parse(std::env::args().skip(1)) {
        Ok(options) => options,
        Err(error) => {
            eprintln!("{error}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    let cluster = network::enter().and_then(|inside| Cluster::start(&options.worker, &inside));
    let mut cluster = match cluster {
        Ok(cluster) => cluster,
        Err(reason) => {
            let is_ci = std::env::var("CI").is_ok_and(|value| value == "true");
            if is_ci && cfg!(target_os = "linux") {
                eprintln!("In CI the workers have to be soaked, but {reason}.");
                return ExitCode::FAILURE;
            }
            println!("SKIPPED: the soak of the workers, since {reason}.");
            return ExitCode::SUCCESS;
        }
    };
    let began = Instant::now();
    let tasks = run(&mut cluster, &options);
    cluster.stop();
    let audit = audit::audit(&cluster, &tasks);
    println!(
        "{} tasks in {:.0?}, with seed {}. Faults: {:?}. {}",
        tasks.len(),
        began.elapsed(),
        options.seed,
        cluster.struck,
        audit.figures
    );
    if audit.violations.is_empty() {
        println!(
            "Every task was accepted once, with no attempt lost, and no ref or process is left."
        );
        return ExitCode::SUCCESS;
    }
    eprintln!("{}", audit.violations.join("\n"));
    eprintln!(
        "The roots and the logs are in {}",
        cluster.fleet.dir.display()
    );
    // Dropping it would delete them.
    std::mem::forget(cluster);
    ExitCode::FAILURE
}

/// Keeps the queue fed, and spreads the faults over the tasks.
fn run(cluster: &mut Cluster, options: &Options) -> Vec<Task> {
    let mut rng = Rng::with_seed(options.seed);
    let mut task_rng = rng.fork();
    let mut tasks = Vec::new();
    let mut faults = Vec::new();
    while faults.len() < options.faults {
        let mut round = Fault::ROUND;
        rng.shuffle(&mut round);
        faults.extend(round);
    }
    let mut struck = 0;
    let mut next_fault = Instant::now();
    let mut ended = 0;
    let mut last_end = Instant::now();
    while ended < options.tasks && last_end.elapsed() < PATIENCE {
        while tasks.len() < options.tasks.min(ended + IN_FLIGHT) {
            tasks.push(queue(cluster, tasks.len() + 1, &mut task_rng));
        }
        let due = (options.faults * tasks.len()).div_ceil(options.tasks);
        if struck < due && Instant::now() >= next_fault && cluster.strike(faults[struck], &mut rng)
        {
            struck += 1;
            next_fault = Instant::now() + Duration::from_millis(rng.u64(200..1500));
        }
        cluster.tend();
        std::thread::sleep(TICK);
        let now_ended = cluster.tasks_in("done") + cluster.tasks_in("failed");
        if now_ended > ended {
            ended = now_ended;
            last_end = Instant::now();
        }
    }
    tasks
}

fn queue(cluster: &Cluster, number: usize, rng: &mut Rng) -> Task {
    let id = format!("t{number}");
    let attempts = if rng.u8(..4) == 0 { 2 } else { 1 };
    let agent = |kind: &str| json!({"cli": "command", "command": ["bash", cluster.agent, kind]});
    let kind = if attempts == 2 { "strict" } else { "lenient" };
    let mut task = cluster.fleet.task(&id).budget(attempts as u32);
    task = task
        .set("executor", agent("writing"))
        .set("supervisor", agent(kind));
    if rng.u8(..3) == 0 {
        let check = format!("grep -q ' 1000$' {id}-1.txt");
        task = task.push(
            "acceptance_criteria",
            json!({"text": "It is whole", "check": check}),
        );
    }
    if rng.u8(..3) == 0 {
        let mut reviewer = agent("lenient");
        reviewer["name"] = json!("second");
        task = task.push("supervisor.reviewers", reviewer);
    }
    cluster.fleet.drop_task(&task);
    Task { id, attempts }
}

fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Options, String> {
    let worker = std::env::var_os("GALLEY_WORKER").ok_or("GALLEY_WORKER is not set")?;
    let mut options = Options {
        worker: worker.into(),
        seed: 1,
        tasks: 100,
        faults: 150,
    };
    while let Some(flag) = arguments.next() {
        let mut number = || {
            let value = arguments.next().and_then(|it| it.parse::<usize>().ok());
            value.ok_or(format!("{flag} needs a number"))
        };
        match flag.as_str() {
            "--workers" => {}
            "--short" => {
                options.tasks = 12;
                options.faults = Fault::ROUND.len() * 2;
            }
            "--seed" => options.seed = number()? as u64,
            "--tasks" => options.tasks = number()?.max(1),
            "--faults" => options.faults = number()?,
            _ => return Err(format!("{flag} is not a flag of this soak")),
        }
    }
    Ok(options)
}
