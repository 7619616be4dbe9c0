//! Running the checks on a submission, and telling the executor's faults from the base's.

use std::fs::File;
use std::time::Duration;

use galley_contract::{CheckResult, ErrorKind, Failure, Phase, head_and_tail};
use galley_store::{repo_key, write_evidence};
use galley_vcs::Guest;
use serde_json::json;

use super::{Halt, Result, Run};
use crate::ActivityKind;
use crate::history::{Cause, Event, Setback};
use crate::shell::Shell;

impl Run<'_> {
    pub(super) fn check(&mut self) -> Result {
        let (settings, order, site) = (self.settings()?, self.order()?, self.site()?);
        if settings.checks.is_empty() {
            return self.record(Event::Checked { results: Vec::new() });
        }
        if !self.submission_stands()? {
            return Ok(());
        }
        let (logs, custody) = (self.attempt_dir()?.join("checks"), self.custody.clone());
        let shell = Shell {
            settings: &settings,
            custody: &custody,
            worktree: &site.path,
            folder: order.folder.as_ref(),
            logs: &logs,
        };
        let _turn = self.wait_for_turn()?;
        let mut results = Vec::new();
        for (check, number) in settings.checks.iter().zip(1..) {
            self.say(ActivityKind::Step, &format!("Checking {}: {}", check.id, check.commands.join(", or ")));
            // Each check starts from the submission, whatever the one before did to it.
            self.worktree()?.admit(Guest::Check)?;
            let result = shell.check(check, number)?;
            let outcome = match (result.passed, result.flaky) {
                (true, true) => "passed when it was run again, so it is flaky",
                (true, false) => "passed",
                (false, _) => "failed",
            };
            self.say(ActivityKind::Note, &format!("{} {outcome}", check.id));
            results.push(result);
        }
        self.worktree()?.tidy()?;
        write_evidence(&logs.with_extension("json"), &json!({"version": 1, "checks": results}))?;
        self.record(Event::Checked { results })
    }

    /// A profile's check that fails twice running may have nothing to do with the change.
    pub(super) fn blame(&mut self) -> Result {
        let (settings, state) = (self.settings()?, &self.task.state);
        let failed: Vec<CheckResult> = self.attempt()?.failed_checks().cloned().collect();
        let earlier = state.attempts.iter().rev().skip(1).find(|attempt| attempt.checks.is_some());
        let failed_before =
            |id: &str| earlier.is_some_and(|earlier| earlier.failed_checks().any(|check| check.id == id));
        let is_criterions =
            |command: &String| settings.checks.iter().any(|it| it.from_criterion && it.commands.contains(command));
        let suspect = settings.checks.iter().find(|check| {
            failed.iter().any(|result| result.id == check.id)
                && failed_before(&check.id)
                && !check.commands.iter().any(is_criterions)
                && !state.passes_on_base.contains(&check.id)
        });
        let Some(suspect) = suspect else { return self.send_back(setback(&failed)) };

        self.say(ActivityKind::Step, &format!("Trying {} on the base, as it has failed twice", suspect.id));
        let (site, logs, custody) = (self.site()?, self.attempt_dir()?.join("checks-on-base"), self.custody.clone());
        let shell = Shell { settings: &settings, custody: &custody, worktree: &site.path, folder: None, logs: &logs };
        let _turn = self.wait_for_turn()?;
        let on_base = self.worktree()?.on_base(|| shell.check(suspect, 1))??;
        if on_base.passed {
            return self.record(Event::PassedOnBase { check: suspect.id.clone() });
        }
        let message = format!(
            "The check {} (`{}`) fails on the base {} too, so this change is not the cause. Mend the check, or waive it \
             by approving the task.\n{}",
            suspect.id,
            on_base.command,
            self.base()?.short(),
            head_and_tail(&on_base.output, 2000)
        );
        Err(Halt::Stop(Failure::new(Phase::Checks, ErrorKind::CheckFailsOnBase, message)))
    }

    /// One repository's checks may share ports and databases, so its tasks take turns unless the profile allows more.
    fn wait_for_turn(&mut self) -> Result<Option<File>> {
        if self.settings()?.parallel_checks {
            return Ok(None);
        }
        let (lock, mut told) = (format!("checks-{}", repo_key(self.repo()?.main_root())), false);
        while !self.custody.should_stop() {
            if let Some(turn) = self.engine.root.try_lock(&lock)? {
                return Ok(Some(turn));
            }
            if !std::mem::replace(&mut told, true) {
                self.say(ActivityKind::Step, "Waiting for another task's checks in this repository");
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(Halt::Interrupted)
    }
}

fn setback(failed: &[CheckResult]) -> Setback {
    let heading = |check: &CheckResult| format!("The check {} failed: {}", check.id, check.command);
    let message = failed.iter().map(heading).collect::<Vec<_>>().join("\n");
    Setback {
        cause: Cause::Check,
        failure: Failure::new(Phase::Checks, ErrorKind::LoopBudgetExhausted, message),
        feedback: failed.iter().map(|check| format!("{}\n{}", heading(check), check.output)).collect(),
    }
}
