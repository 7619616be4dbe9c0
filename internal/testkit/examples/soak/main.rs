//! The soak: many tasks through two daemons, with faults at seeded random moments, and then an
//! audit of what came of them. `scripts/soak.sh` builds and starts it.
//!
//! A [`Machine`] is the user, the disks and the daemons. [`Services`] are the stand-ins for the
//! model and the forge. A [`Soak`] feeds the one with tasks, and strikes both with [`Fault`]s.

mod audit;
mod disk;
mod faults;
mod machine;
mod namespaces;
mod options;
mod repository;
mod run_log;
mod services;
mod soak;
mod tasks;

use std::process::ExitCode;

use crate::faults::Fault;
use crate::machine::Machine;
use crate::options::Options;
use crate::services::Services;
use crate::soak::Soak;

fn main() -> ExitCode {
    let mut options = match Options::parse(std::env::args().skip(1)) {
        Ok(options) => options,
        Err(error) => {
            eprintln!("{error}\n{}", options::USAGE);
            return ExitCode::from(2);
        }
    };
    let namespaces = namespaces::enter();
    if let Err(reason) = &namespaces {
        let is_ci = std::env::var("CI").is_ok_and(|value| value == "true");
        if is_ci && cfg!(target_os = "linux") && rustix::process::geteuid().is_root() {
            eprintln!("As root in CI the power has to be cut too, but {reason}.");
            return ExitCode::FAILURE;
        }
        println!("SKIPPED: power cuts and full disks, since {reason}.");
        options.kinds.retain(|kind| !kind.needs_disks());
    }
    let mut machine = Machine::new(&options, namespaces.ok());
    let services = Services::start(&mut machine, options.seed);
    if !services.has_claude {
        println!("SKIPPED: the model's connections, since scripts/tools.sh has not been run.");
        options.kinds.retain(|kind| *kind != Fault::ModelDrop);
    }
    if options.kinds.is_empty() {
        eprintln!("None of the faults that were asked for can be made here.");
        return ExitCode::from(2);
    }

    let mut soak = Soak::new(options, machine, services);
    soak.run();
    audit::audit(&mut soak);
    println!("{}", soak.figures());
    if !soak.violations.is_empty() {
        let count = soak.violations.len();
        let folder = soak.machine.keep();
        eprintln!("{count} violations. The logs and the disks are in {folder}");
        return ExitCode::FAILURE;
    }
    println!(
        "Every task was accepted once, with no attempt lost. Every commit was reviewed, the \
         repositories are sound, and no process is left."
    );
    ExitCode::SUCCESS
}
