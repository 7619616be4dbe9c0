//! Running the checks on a tree.

use galley_contract::{ActivityKind, Check, CheckResult, RepoPath, TreeId, head_and_tail, slug};
use galley_vcs::{Tool, Worktree};
use serde::{Deserialize, Serialize};

use crate::local::{JobSite, expect_tree};
use crate::shell::MAX_QUOTED_BYTES;
use crate::{EvidenceName, Outcome, Result, ShellSettings};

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
    let mut results = Vec::new();
    for (check, number) in job.checks.iter().zip(1..) {
        let commands = check.commands.join(", or ");
        site.io.emit(
            ActivityKind::Step,
            &format!("Checking {}: {commands}", check.id),
        );
        let result = run_check(site, checkout, job, check, number)?;
        if result.passed {
            checkout.tidy_after_pass()?;
        }
        let verdict = match (result.passed, result.flaky) {
            (true, true) => "passed when it was run again, so it is flaky",
            (true, false) => "passed",
            (false, _) => "failed",
        };
        site.io
            .emit(ActivityKind::Note, &format!("{} {verdict}", check.id));
        results.push(result);
    }
    checkout.tidy()?;
    Ok(Outcome::Checked {
        results,
        notices: Vec::new(),
    })
}

/// Tries the check's commands in order until one passes, and all of them again for each retry.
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
    let mut result = CheckResult {
        id: check.id.clone(),
        command: String::new(),
        required: check.required,
        passed: false,
        flaky: false,
        failed_commands: Vec::new(),
        output: String::new(),
        duration_ms: 0,
        timed_out: false,
        exit_code: None,
        log: job.logs.as_ref().to_owned(),
    };
    let mut outputs = Vec::new();
    let mut tries = 0;
    for retry in 0..=check.retries {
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
            if ran.passed {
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
                outputs.push(match check.commands.len() {
                    1 => ran.output,
                    _ => format!("$ {command}\n{}", ran.output),
                });
            }
        }
    }
    // The last command is the one that decided.
    result.failed_commands.pop();
    result.output = head_and_tail(&outputs.join("\n"), MAX_QUOTED_BYTES);
    Ok(result)
}
