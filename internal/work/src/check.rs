//! Running the checks on a tree.

use galley_contract::{ActivityKind, Check, CheckResult, RepoPath, TreeId, head_and_tail, slug};
use galley_process::Ending;
use galley_vcs::{Tool, Worktree};
use serde::{Deserialize, Serialize};

use crate::local::{JobSite, expect_tree};
use crate::services::{NotReady, Services};
use crate::shell::MAX_QUOTED_BYTES;
use crate::{EvidenceName, Outcome, Result, ShellSettings, python, siblings};

/// Some checks, and the tree to run them on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckJob {
    pub tree: TreeId,
    pub checks: Vec<Check>,
    /// The task's folder, where a criterion's check runs. The profile's checks run at the top.
    pub folder: Option<RepoPath>,
    pub shell: ShellSettings,
    /// The folder for their output.
    pub logs: EvidenceName,
}

pub(crate) fn run(site: &JobSite, checkout: &mut Worktree, job: &CheckJob) -> Result<Outcome> {
    expect_tree(checkout, &job.tree)?;
    let mut notices = Vec::new();
    let mut results = Vec::new();
    if job.checks.is_empty() {
        return Ok(Outcome::Checked { results, notices });
    }
    notices.extend(python::notice(site, job));
    let site = &site.beside_services(&job.shell)?;
    match Services::start(site, checkout, &job.shell, &job.logs.join("services"))? {
        Ok(services) => {
            for (check, number) in job.checks.iter().zip(1..) {
                results.push(run_and_report(site, checkout, job, check, number)?);
            }
            checkout.tidy()?;
            services.stop(checkout)?;
        }
        // The change may be what broke the service, so this goes back to the executor.
        Err(failure) => {
            site.io.emit(
                ActivityKind::Note,
                "A service did not become ready, so the checks fail",
            );
            results.extend(job.checks.iter().map(|check| not_run(check, &failure)));
        }
    }
    let failed = results.iter().filter(|result| !result.passed);
    let texts: Vec<&str> = failed.flat_map(|it| [&*it.command, &*it.output]).collect();
    if !texts.is_empty() {
        notices.extend(siblings::notice(site, &texts));
    }
    Ok(Outcome::Checked { results, notices })
}

fn run_and_report(
    site: &JobSite,
    checkout: &mut Worktree,
    job: &CheckJob,
    check: &Check,
    number: usize,
) -> Result<CheckResult> {
    let id = &check.id;
    let commands = check.commands.join(", or ");
    site.io
        .emit(ActivityKind::Step, &format!("Checking {id}: {commands}"));
    let result = run_check(site, checkout, job, check, number)?;
    if result.passed {
        checkout.tidy_after_pass()?;
    }
    let verdict = match (result.passed, result.flaky) {
        (true, true) => "passed when it was run again, so it is flaky",
        (true, false) => "passed",
        (false, _) if result.timed_out => "ran out of time",
        (false, _) => "failed",
    };
    site.io.emit(ActivityKind::Note, &format!("{id} {verdict}"));
    Ok(result)
}

/// Tries the check's commands in order until one passes, and all of them again for each retry. A
/// command that runs out of time ends the check, as each further try could take as long.
fn run_check(
    site: &JobSite,
    checkout: &mut Worktree,
    job: &CheckJob,
    check: &Check,
    number: usize,
) -> Result<CheckResult> {
    let folder = if check.from_criterion {
        job.folder.as_ref()
    } else {
        None
    };
    let mut result = failed(check, &job.logs);
    let mut outputs = Vec::new();
    let mut tries = 0;
    'tries: for retry in 0..=check.retries {
        for command in &check.commands {
            tries += 1;
            // Every try starts from the submission. A formatter that fails, and mends the files as
            // it does so, would otherwise pass its retry on files that will not be committed.
            checkout.admit(Tool::Check)?;
            let log = job
                .logs
                .join(format!("{number}-{:.60}-{tries}.log", slug(&check.id)));
            let ran = job.shell.run(site, command, &site.folder(folder)?, &log)?;
            result.log = log.as_ref().to_owned();
            result.command = command.clone();
            result.duration_ms += ran.elapsed.as_millis() as u64;
            result.exit_code = ran.exit_code();
            result.timed_out = ran.ending == Ending::TimedOut;
            if ran.passed() {
                let flaky = retry > 0;
                return Ok(CheckResult {
                    passed: true,
                    flaky,
                    output: ran.output,
                    ..result
                });
            }
            if retry == 0 {
                result.failed_commands.push(command.clone());
            }
            if retry == 0 || result.timed_out {
                outputs.push(match check.commands.len() {
                    1 => ran.output,
                    _ => format!("$ {command}\n{}", ran.output),
                });
            }
            if result.timed_out {
                break 'tries;
            }
        }
    }
    // The command that decided is named apart from the others.
    result.failed_commands.retain(|it| *it != result.command);
    result.output = head_and_tail(&outputs.join("\n"), MAX_QUOTED_BYTES);
    Ok(result)
}

/// The result of a check that could not run for want of a service.
fn not_run(check: &Check, failure: &NotReady) -> CheckResult {
    CheckResult {
        output: head_and_tail(&failure.text, MAX_QUOTED_BYTES),
        ..failed(check, &failure.log)
    }
}

/// The result of a check before any of its commands has run.
fn failed(check: &Check, log: &EvidenceName) -> CheckResult {
    CheckResult {
        id: check.id.clone(),
        command: check.commands.first().cloned().unwrap_or_default(),
        required: check.required,
        passed: false,
        flaky: false,
        failed_commands: Vec::new(),
        output: String::new(),
        duration_ms: 0,
        log: log.as_ref().to_owned(),
        timed_out: false,
        exit_code: None,
    }
}
