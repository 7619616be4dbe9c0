//! What has to be true when the soak is over.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::Task;
use crate::cluster::Cluster;

pub struct Audit {
    pub violations: Vec<String>,
    pub figures: String,
}

/// What the agents, the remote and the soak have logged. A run is its task, role and attempt.
#[derive(Default)]
struct RunLog<'a> {
    started: usize,
    /// Each task and tree that a supervisor accepted, with a space between them.
    approved: BTreeSet<&'a str>,
    /// The commits of the results that reached the remote.
    pushed: BTreeSet<&'a str>,
    /// The finished runs that were started again, each with what had befallen its worker.
    repeated: Vec<(&'a str, Absence)>,
}

/// Whether a worker was out of reach for so long, after a run began, that its job may be lost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Absence {
    None,
    /// It, or Temporal, was dead.
    Killed,
    CutOff,
}

pub fn audit(cluster: &Cluster, tasks: &[Task]) -> Audit {
    let fleet = &cluster.fleet;
    let text = fs::read_to_string(fleet.out.join("runs")).unwrap_or_default();
    let mut log = RunLog::read(&text);
    let mut violations = Vec::new();
    let mut jobs = 0;
    let mut losses = BTreeMap::new();
    for task in tasks {
        if let Err(fault) = audit_task(cluster, task, &log) {
            violations.push(format!("{}: {fault}", task.id));
        }
        for returned in fleet.job_events(&task.id, "returned") {
            log.pushed.retain(|commit| returned["commit"] != *commit);
        }
        jobs += fleet.job_events(&task.id, "queued").len();
        let dropped = fleet.job_events(&task.id, "dropped");
        losses.insert(
            &*task.id,
            dropped.iter().filter(|it| it["lost"] == true).count(),
        );
    }
    // A run whose worker never got to push it is the one kind that cannot be kept.
    for (run, absence) in &log.repeated {
        let task = run.split(' ').next().unwrap_or_default();
        if *absence == Absence::None || losses[task] == 0 {
            violations.push(format!("a finished run was repeated: {run}"));
        }
    }
    let mut each = |what: &str, items: &mut dyn Iterator<Item = &str>| {
        violations.extend(items.map(|item| format!("{what}: {item}")));
    };
    each(
        "a result was pushed and never used",
        &mut log.pushed.iter().copied(),
    );
    each("a ref is left", &mut fleet.job_refs().lines());
    let panics = &mut cluster
        .printed
        .lines()
        .filter(|it| it.contains("panicked at"));
    each("a program panicked", panics);
    let processes = fleet.sh("ps -e -o args=");
    let is_left = |line: &&str| line.contains("/stray") || line.contains("__guard");
    each("a process is left", &mut processes.lines().filter(is_left));
    if cluster.struck.is_empty() {
        violations.push("no fault came while a job was running, so nothing was tested".into());
    }
    let repeated = |after| log.repeated.iter().filter(|it| it.1 == after).count();
    let figures = format!(
        "{jobs} jobs, of which {} lost their worker. {} agent runs. Finished and never pushed, and \
         so repeated: {} on a worker that was killed and stayed away, and {} on one that was \
         cut off.",
        losses.values().sum::<usize>(),
        log.started,
        repeated(Absence::Killed),
        repeated(Absence::CutOff),
    );
    Audit {
        violations,
        figures,
    }
}

/// The task was accepted once, and its one commit holds its work as a supervisor approved it.
fn audit_task(cluster: &Cluster, task: &Task, log: &RunLog) -> Result<(), String> {
    let fleet = &cluster.fleet;
    let id = &task.id;
    let shown = fleet.show(id);
    if shown["status"] != "accepted" {
        return Err(format!(
            "it is {}: {} {}",
            shown["status"], shown["error"], shown["waiting"]
        ));
    }
    let journal = fs::read_to_string(fleet.root.join(format!("runs/{id}/events.jsonl"))).unwrap();
    let times = |event: &str| journal.matches(&format!("\"event\":\"{event}\"")).count();
    let commits = fleet.git(&["log", "--format=%T", &format!("main..agent/{id}")]);
    let paths = fleet.git(&["diff", "--name-only", "main", &format!("agent/{id}")]);
    let is_as_written = |attempt| {
        let lines = (1..=1000).map(|line| format!("{id} {attempt} {line}"));
        let path = format!("{id}-{attempt}.txt");
        paths.contains(&path)
            && fleet.git(&["show", &format!("agent/{id}:{path}")])
                == Vec::from_iter(lines).join("\n")
    };
    let promises = [
        (times("accepted") == 1, "it was not accepted exactly once"),
        (
            times("attempt_started") == task.attempts,
            "an attempt was lost",
        ),
        (
            log.approved.contains(&*format!("{id} {commits}")),
            "its branch is not one approved commit",
        ),
        (
            paths.lines().count() == task.attempts,
            "its commit has other paths",
        ),
        (
            (1..=task.attempts).all(is_as_written),
            "a file is not as the executor wrote it",
        ),
    ];
    let broken = promises.iter().find(|(holds, _)| !holds);
    broken.map_or(Ok(()), |(_, fault)| Err((*fault).to_owned()))
}

impl<'a> RunLog<'a> {
    fn read(text: &'a str) -> Self {
        let mut log = Self::default();
        // For each run's last start: its worker, whether it finished, and that worker's absence.
        let mut runs: BTreeMap<&str, (&str, bool, Absence)> = BTreeMap::new();
        for line in text.lines() {
            let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
            let (worker, run) = rest.split_once(' ').unwrap_or((rest, ""));
            match word {
                "started" => {
                    log.started += 1;
                    if let Some((_, true, absence)) =
                        runs.insert(run, (worker, false, Absence::None))
                    {
                        log.repeated.push((run, absence));
                    }
                }
                "finished" => {
                    if let Some(last) = runs.get_mut(run).filter(|it| it.0 == worker) {
                        last.1 = true;
                    }
                }
                "away" | "cut-off" => {
                    let absence = if word == "away" {
                        Absence::Killed
                    } else {
                        Absence::CutOff
                    };
                    for last in runs.values_mut().filter(|it| it.0 == worker) {
                        last.2 = last.2.max(absence);
                    }
                }
                "approved" => drop(log.approved.insert(rest)),
                "pushed" => drop(log.pushed.insert(rest)),
                _ => {}
            }
        }
        log
    }
}
