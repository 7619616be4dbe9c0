//! Running the checks on a submission, and telling the executor's faults from the base's.

use std::fs::File;

use galley_contract::{Check, CheckResult, ErrorKind, Failure, Phase, Settings, head_and_tail};
use galley_process::Custody;
use galley_store::{repo_key, write_evidence};
use galley_vcs::{Guest, Repo, Worktree};
use serde_json::json;

use super::{Halt, Result, Run};
use crate::history::{Cause, Event, Setback};
use crate::shell::Shell;
use crate::{ActivityKind, Engine};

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
        let (engine, id) = (self.engine, self.task.id.clone());
        let results = shell.check_all(self.worktree()?, &|kind, text| engine.say(&id, kind, text))?;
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
        // The base's files are put back for each retry, as the submission's are.
        let (once, worktree) = (Check { retries: 0, ..suspect.clone() }, self.worktree()?);
        let mut try_on_base = |number| worktree.on_base(|| shell.check(&once, number, || Ok(())))?;
        let mut on_base = try_on_base(1)?;
        for retry in 1..=suspect.retries as usize {
            if !on_base.passed {
                on_base = try_on_base(retry + 1)?;
            }
        }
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

    fn wait_for_turn(&mut self) -> Result<Option<File>> {
        let (settings, repo) = (self.settings()?, self.repo()?);
        self.engine.wait_to_check(&repo, &settings, &self.custody, &|text| self.say(ActivityKind::Step, text))
    }
}

impl Shell<'_> {
    /// Every try starts from the submission. A formatter that fails, and mends the files as it does so, would
    /// otherwise pass its retry on files that are not the ones to be committed.
    pub fn check_all(&self, worktree: &mut Worktree, tell: &dyn Fn(ActivityKind, &str)) -> Result<Vec<CheckResult>> {
        let mut results = Vec::new();
        for (check, number) in self.settings.checks.iter().zip(1..) {
            tell(ActivityKind::Step, &format!("Checking {}: {}", check.id, check.commands.join(", or ")));
            let result = self.check(check, number, || Ok(worktree.admit(Guest::Check)?))?;
            if result.passed {
                worktree.tidy_after_pass()?;
            }
            let outcome = match (result.passed, result.flaky) {
                (true, true) => "passed when it was run again, so it is flaky",
                (true, false) => "passed",
                (false, _) => "failed",
            };
            tell(ActivityKind::Note, &format!("{} {outcome}", check.id));
            results.push(result);
        }
        worktree.tidy()?;
        Ok(results)
    }
}

impl Engine {
    /// One repository's checks may share ports and databases, so they take turns unless the profile allows more.
    pub(crate) fn wait_to_check(
        &self,
        repo: &Repo,
        settings: &Settings,
        custody: &Custody,
        tell: &dyn Fn(&str),
    ) -> Result<Option<File>> {
        let lock = format!("checks-{}", repo_key(repo.main_root()));
        let wait = || self.wait_for_lock(&lock, custody, || tell("Waiting for other checks in this repository"));
        (!settings.parallel_checks).then(wait).transpose()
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
