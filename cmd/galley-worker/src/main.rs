//! The `galley-worker` binary, which takes jobs from a Temporal queue and runs them here.
//!
//! A [`Queue`] is its connection to Temporal. Each slot of a [`Worker`] takes one job at a time
//! from it, and has the engine's `JobHost` run that. A [`Guard`] is a second process, which ends
//! the jobs' programs if the worker dies.

mod args;
mod guard;
mod held_job;
mod output;
mod queue;
mod signals;
mod worker;

use std::process::ExitCode;

use clap::Parser;
use galley_contract::{Error, count, printable};
use galley_engine::JobHost;

use crate::args::Args;
use crate::guard::Guard;
use crate::output::report;
use crate::queue::Queue;
use crate::signals::Shutdown;
use crate::worker::Worker;

type Result<T = (), E = Error> = std::result::Result<T, E>;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let ran = match arguments.next() {
        Some(first) if first == galley_sandbox::Helper::ARGUMENT => {
            return galley_sandbox::helper_main(arguments);
        }
        Some(first) if first == Guard::ARGUMENT => guard::keep_watch(arguments),
        _ => run(&Args::parse()),
    };
    let Err(error) = ran else {
        return ExitCode::SUCCESS;
    };
    output::write_line(&format!("error: {}", printable(error.message())));
    for hint in error.hints() {
        output::write_line(&format!("  {hint}"));
    }
    ExitCode::FAILURE
}

fn run(args: &Args) -> Result {
    output::start_log(args.verbose);
    let settings = args.temporal()?;
    let name = args.name()?;
    let queue = Queue::new(&settings, &name)?;
    let host = JobHost::open(&args.root()?, &name, args.remotes()?)?;
    for (remote, clone) in host.clones() {
        report(&format!("Serving {remote} from {}", clone.display()));
    }
    let shutdown = Shutdown::on_signals()?;
    let worker = Worker {
        guard: Guard::start(&host.spared_programs())?,
        host,
        queue,
        shutdown,
        slots: usize::from(args.slots),
    };
    let unfinished = worker.recover()?;
    if worker.queue.connect(&worker.shutdown)? {
        report(&format!(
            "{name} takes jobs from the queue {} of Temporal at {}, with {}",
            settings.queue,
            settings.url(),
            count(worker.slots, "slot")
        ));
        worker.serve(unfinished)?;
    }
    report("Stopped");
    Ok(())
}
