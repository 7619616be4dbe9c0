//! Making a checkout ready for work. Every kind of checkout is prepared by this job.

use galley_contract::{ActivityKind, SetupCommand};
use galley_vcs::{Input, Tool, Worktree};
use serde::{Deserialize, Serialize};

use crate::local::JobSite;
use crate::{EvidenceName, JobInput, Outcome, Result, ShellSettings};

/// The files to place in a checkout, and the commands to run there.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetUpJob {
    /// The inputs to place, along with the `.worktreeinclude` files. With `None` neither is placed.
    pub inputs: Option<Vec<JobInput>>,
    /// They run at the top of the checkout, until one fails.
    pub commands: Vec<SetupCommand>,
    pub shell: ShellSettings,
    /// The folder for their output.
    pub logs: EvidenceName,
}

pub(crate) fn run(site: &JobSite, checkout: &mut Worktree, job: &SetUpJob) -> Result<Outcome> {
    if let Some(inputs) = &job.inputs {
        let locate = |input: &JobInput| Input {
            source: site.evidence.join(&input.copy),
            destination: input.destination.clone(),
            commit: input.commit,
        };
        checkout.place(&inputs.iter().map(locate).collect::<Vec<_>>())?;
    }
    if !job.commands.is_empty() {
        checkout.admit(Tool::Setup)?;
    }
    let failure = first_failure(site, job);
    let tidied = checkout.tidy();
    let failure = failure?;
    tidied?;
    Ok(Outcome::SetUp {
        failure,
        notices: Vec::new(),
    })
}

fn first_failure(site: &JobSite, job: &SetUpJob) -> Result<Option<String>> {
    for (SetupCommand { run, .. }, number) in job.commands.iter().zip(1..) {
        site.io.emit(ActivityKind::Agent, &format!("Running {run}"));
        let log = job.logs.join(format!("{number}.log"));
        let result = job.shell.run(site, run, &site.top, &log)?;
        if !result.passed {
            return Ok(Some(format!(
                "The set-up command `{run}` failed:\n{}",
                result.output
            )));
        }
    }
    Ok(None)
}
