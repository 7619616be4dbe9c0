//! Undoing what set-up did outside the checkout.

use galley_contract::{ActivityKind, first_line};
use serde::{Deserialize, Serialize};

use crate::local::JobSite;
use crate::{EvidenceName, Outcome, Result, ShellSettings};

/// The commands to run once a checkout is no longer needed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TearDownJob {
    /// They all run, at the top of the checkout, whichever of them fail.
    pub commands: Vec<String>,
    pub shell: ShellSettings,
    /// The folder for their output.
    pub logs: EvidenceName,
}

/// A stop does not end these commands, since they also have to run after a cancel.
pub(crate) fn run(site: &JobSite, job: &TearDownJob) -> Result<Outcome> {
    let scope = site.scope.unstoppable();
    let site = &site.in_scope(&scope);
    let mut notices = Vec::new();
    for (command, number) in job.commands.iter().zip(1..) {
        let shown = first_line(command);
        site.io
            .emit(ActivityKind::Agent, &format!("Running {shown}"));
        let log = job.logs.join(format!("{number}.log"));
        let fault = match job.shell.run(site, command, &site.top, &log) {
            Ok(result) if result.passed() => continue,
            Ok(result) => result.output,
            Err(error) => error.to_string(),
        };
        notices.push(format!("The teardown command `{shown}` failed:\n{fault}"));
    }
    Ok(Outcome::TornDown { notices })
}
