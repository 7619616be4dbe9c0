//! Making a checkout ready for work. Every kind of checkout is prepared by this job.

use galley_contract::{ActivityKind, SetupCommand, first_line, some_of};
use galley_vcs::{Input, Tool, Worktree};
use serde::{Deserialize, Serialize};

use crate::local::JobSite;
use crate::services::Services;
use crate::shell::CommandResult;
use crate::{EvidenceName, JobInput, Outcome, Result, ShellSettings, siblings};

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
    let outcome = run_commands(site, checkout, job);
    let tidied = checkout.tidy();
    let outcome = outcome?;
    tidied?;
    Ok(outcome)
}

fn run_commands(site: &JobSite, checkout: &mut Worktree, job: &SetUpJob) -> Result<Outcome> {
    let mut notices = Vec::new();
    let mut failure = None;
    for (command, number) in job.commands.iter().zip(1..) {
        let line = &command.run;
        let shown = first_line(line);
        let result = run_command(site, checkout, job, command, number)?;
        if !result.ended_strays.is_empty() {
            notices.push(left_running(&shown, &result.ended_strays));
        }
        if !result.passed() {
            let output = &result.output;
            notices.extend(siblings::notice(site, &[line, output]));
            failure = Some(format!("The set-up command `{shown}` failed:\n{output}"));
            break;
        }
    }
    Ok(Outcome::SetUp { failure, notices })
}

fn run_command(
    site: &JobSite,
    checkout: &mut Worktree,
    job: &SetUpJob,
    command: &SetupCommand,
    number: usize,
) -> Result<CommandResult> {
    let line = &command.run;
    let mut site = site.clone();
    let _services = if command.services {
        site = site.beside_services(&job.shell)?;
        let logs = job.logs.join(format!("{number}-services"));
        let services = Services::require(&site, checkout, &job.shell, &logs)?;
        checkout.admit(Tool::Setup)?;
        Some(services)
    } else {
        None
    };
    site.io.emit(
        ActivityKind::Agent,
        &format!("Running {}", first_line(line)),
    );
    let log = job.logs.join(format!("{number}.log"));
    job.shell.run(&site, line, &site.top, &log)
}

fn left_running(command: &str, programs: &[String]) -> String {
    let programs = some_of(programs.iter().map(|name| format!("`{name}`")), 5);
    format!(
        "Galley ended {programs}, which the set-up command `{command}` left running. If agents or \
         checks need a server, list it under `services` in environment.yaml. To let a program \
         outlive its task, name it in `spare_processes` in daemon.yaml."
    )
}
