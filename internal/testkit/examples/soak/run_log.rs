//! The log that the agents and the soak both append to, which no fault reaches.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;

use crate::machine::Machine;

/// The line for a fault that may take a finished run's files with it: a cut or a full disk.
pub const LOSS: &str = "loss";

pub fn append(machine: &Machine, line: &str) {
    let path = machine.scratch.out.join("runs");
    let mut log = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .unwrap();
    log.write_all(format!("{line}\n").as_bytes()).unwrap();
    machine.give_to_user(&path);
}

/// What the log says. A run is named by its task, role and attempt.
#[derive(Default)]
pub struct RunLog {
    pub started: usize,
    /// Each task and tree that a supervisor accepted, with a space between them.
    pub approved: BTreeSet<String>,
    /// The runs that were started again with no excuse.
    pub repeated: Vec<String>,
    /// How many finished runs were started again because a fault took their unstaged work.
    pub lost: usize,
    /// The reviews that found other files than the submission's.
    pub misled: Vec<String>,
}

impl RunLog {
    pub fn read(machine: &Machine) -> Self {
        let text = fs::read_to_string(machine.scratch.out.join("runs")).unwrap_or_default();
        let mut log = Self::default();
        let mut losses = 0;
        let mut losses_at_start = BTreeMap::new();
        let mut finished = BTreeSet::new();
        let mut staged = BTreeSet::new();
        for line in text.lines() {
            let (word, run) = line.split_once(' ').unwrap_or((line, ""));
            match word {
                LOSS => losses += 1,
                "started" => {
                    log.started += 1;
                    let had_loss = losses_at_start.insert(run, losses) != Some(losses);
                    let had_finished = finished.remove(run);
                    if staged.contains(run) || had_finished && !had_loss {
                        log.repeated.push(run.to_owned());
                    } else if had_finished {
                        log.lost += 1;
                    }
                }
                "finished" => drop(finished.insert(run)),
                "staged" => drop(staged.insert(run)),
                "approved" => drop(log.approved.insert(run.to_owned())),
                "misled" => log.misled.push(run.to_owned()),
                _ => {}
            }
        }
        log
    }
}
