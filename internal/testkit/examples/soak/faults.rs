//! The faults, and how each is made.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use crate::disk::{Disk, Resource};
use crate::machine::{DAEMONS, Holding};
use crate::run_log;
use crate::soak::Soak;

/// Something that goes wrong in the night.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// SIGKILL for one daemon, whose programs live on.
    Kill,
    PowerCut,
    Shortage(Holding, Resource),
    ModelDrop,
    /// A request to the forge's API fails.
    ForgeDrop,
    /// A fetch or a push breaks off.
    GitDrop,
}

impl Fault {
    pub const ALL: [Self; 9] = [
        Self::Kill,
        Self::PowerCut,
        Self::Shortage(Holding::Root, Resource::Bytes),
        Self::Shortage(Holding::Root, Resource::Inodes),
        Self::Shortage(Holding::Repositories, Resource::Bytes),
        Self::Shortage(Holding::Repositories, Resource::Inodes),
        Self::ModelDrop,
        Self::ForgeDrop,
        Self::GitDrop,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Kill => "kill",
            Self::PowerCut => "cut",
            Self::Shortage(Holding::Root, Resource::Bytes) => "root-bytes",
            Self::Shortage(Holding::Root, Resource::Inodes) => "root-inodes",
            Self::Shortage(Holding::Repositories, Resource::Bytes) => "repo-bytes",
            Self::Shortage(Holding::Repositories, Resource::Inodes) => "repo-inodes",
            Self::ModelDrop => "model",
            Self::ForgeDrop => "forge",
            Self::GitDrop => "git",
        }
    }

    pub fn needs_disks(self) -> bool {
        matches!(self, Self::PowerCut | Self::Shortage(..))
    }

    /// How often it comes in each round of faults.
    fn weight(self) -> usize {
        match self {
            Self::Kill | Self::PowerCut => 4,
            Self::Shortage(..) | Self::ForgeDrop => 2,
            Self::ModelDrop | Self::GitDrop => 1,
        }
    }
}

/// `count` faults in shuffled rounds, so that a short soak has every kind too.
pub fn schedule(kinds: &[Fault], count: usize, rng: &mut Rng) -> Vec<Fault> {
    let mut faults = Vec::new();
    while faults.len() < count {
        let weighted = kinds.iter().flat_map(|kind| vec![*kind; kind.weight()]);
        let mut round = Vec::from_iter(weighted);
        rng.shuffle(&mut round);
        faults.extend(round);
    }
    faults.truncate(count);
    faults
}

impl Soak {
    /// Makes a fault. A shortage lasts until [`Self::end_shortages`].
    pub fn strike(&mut self, fault: Fault) {
        match fault {
            Fault::Kill => {
                let victim = self.rng.usize(..DAEMONS);
                self.machine.end_daemon(victim, Signal::KILL);
                self.note_staged();
                self.machine.start_daemons();
            }
            Fault::PowerCut => {
                self.machine.cut_power();
                run_log::append(&self.machine, run_log::LOSS);
                self.end_shortages();
                self.note_staged();
                // Before Galley has had a chance to mend anything.
                self.use_repositories();
                self.machine.start_daemons();
            }
            Fault::Shortage(holding, resource) => {
                let slack = self.rng.u64(..12) * self.rng.u64(..2);
                self.is_short = true;
                run_log::append(&self.machine, run_log::LOSS);
                self.machine.disks[holding as usize].fill(resource, slack);
                sleep(Duration::from_millis(self.rng.u64(100..700)));
            }
            Fault::ModelDrop => self.services.model_drops.add(),
            Fault::ForgeDrop => self.services.drop_forge_request(&mut self.rng),
            Fault::GitDrop => self.services.git_drops.add(),
        }
    }

    pub fn end_shortages(&mut self) {
        self.machine.disks.iter_mut().for_each(Disk::make_room);
        if std::mem::take(&mut self.is_short) {
            run_log::append(&self.machine, run_log::LOSS);
        }
    }

    /// Logs the attempts that the journals show as staged, which may never run again.
    fn note_staged(&self) {
        for id in self.machine.tasks_in("running") {
            for event in self.machine.events(&id) {
                if event["event"] == "staged" {
                    let line = format!("staged {id} executor {}", event["attempt"]);
                    run_log::append(&self.machine, &line);
                }
            }
        }
    }
}
