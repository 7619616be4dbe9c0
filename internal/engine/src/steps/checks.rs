//! Running the checks on a submission.

use std::fs::File;

use galley_contract::{CheckResult, Settings};
use galley_process::ProcessScope;
use galley_store::{repo_key, write_evidence};
use galley_vcs::{Repo, Tool, Worktree};
use serde_json::json;

use super::{Result, Run};
use crate::history::Event;
use crate::shell::Shell;
use crate::{ActivityKind, Engine};

impl Run<'_> {
    pub(super) fn check(&mut self) -> Result {
        let (settings, order, site) = (self.settings()?, self.order()?, self.site()?);
        if settings.checks.is_empty() {
            return self.record(Event::Checked {
                results: Vec::new(),
            });
        }
        if !self.submission_stands()? {
            return Ok(());
        }
        let (logs, scope) = (self.attempt_dir()?.join("checks"), self.scope.clone());
        let shell = Shell {
            settings: &settings,
            scope: &scope,
            worktree: &site.path,
            folder: order.folder.as_ref(),
            logs: &logs,
        };
        let _turn = self.wait_for_turn()?;
        let (engine, id) = (self.engine, self.task.id.clone());
        let results =
            shell.check_all(self.worktree()?, &|kind, text| engine.say(&id, kind, text))?;
        write_evidence(
            &logs.with_extension("json"),
            &json!({"version": 1, "checks": results}),
        )?;
        self.record(Event::Checked { results })
    }

    pub(super) fn wait_for_turn(&mut self) -> Result<Option<File>> {
        let (settings, repo) = (self.settings()?, self.repo()?);
        self.engine
            .wait_to_check(&repo, &settings, &self.scope, &|text| {
                self.say(ActivityKind::Step, text)
            })
    }
}

impl Shell<'_> {
    /// Every try starts from the submission. A formatter that fails, and mends the files as it does so, would
    /// otherwise pass its retry on files that are not the ones to be committed.
    pub fn check_all(
        &self,
        worktree: &mut Worktree,
        tell: &dyn Fn(ActivityKind, &str),
    ) -> Result<Vec<CheckResult>> {
        let mut results = Vec::new();
        for (check, number) in self.settings.checks.iter().zip(1..) {
            tell(
                ActivityKind::Step,
                &format!("Checking {}: {}", check.id, check.commands.join(", or ")),
            );
            let result = self.check(check, number, || Ok(worktree.admit(Tool::Check)?))?;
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
        scope: &ProcessScope,
        tell: &dyn Fn(&str),
    ) -> Result<Option<File>> {
        let lock = format!("checks-{}", repo_key(repo.main_root()));
        let wait = || {
            self.wait_for_lock(&lock, scope, || {
                tell("Waiting for other checks in this repository")
            })
        };
        (!settings.parallel_checks).then(wait).transpose()
    }
}
