//! Telling a check that the change broke from one that the base fails too.

use galley_contract::{
    Check, CheckResult, Failure, FailureKind, Phase, Settings, SetupCommand, head_and_tail,
};
use galley_vcs::{Site, Start, Tool, Worktree};

use super::{Halt, Result, Run};
use crate::ActivityKind;
use crate::history::{Cause, Event, Setback};
use crate::shell::Shell;

impl Run<'_> {
    /// A profile's check that fails twice running may have nothing to do with the change.
    pub(super) fn blame(&mut self) -> Result {
        let (settings, state) = (self.settings()?, &self.task.state);
        let failed: Vec<CheckResult> = self.attempt()?.failed_checks().cloned().collect();
        let earlier = state
            .attempts
            .iter()
            .rev()
            .skip(1)
            .find(|attempt| attempt.checks.is_some());
        let failed_before = |id: &str| {
            earlier.is_some_and(|earlier| earlier.failed_checks().any(|check| check.id == id))
        };
        let is_criterions = |command: &String| {
            settings
                .checks
                .iter()
                .any(|it| it.from_criterion && it.commands.contains(command))
        };
        let suspect = settings.checks.iter().find(|check| {
            failed.iter().any(|result| result.id == check.id)
                && failed_before(&check.id)
                && !check.commands.iter().any(is_criterions)
                && !state.passes_on_base.contains(&check.id)
        });
        let Some(suspect) = suspect else {
            return self.send_back(setback(&failed));
        };

        self.say(
            ActivityKind::Step,
            &format!("Trying {} on the base, as it has failed twice", suspect.id),
        );
        let _turn = self.wait_for_turn()?;
        let failure = self.failure_on_base(&settings, suspect);
        self.discard_base_checkout()?;
        let failure = failure?;
        self.set_up_again(&settings)?;
        let Some(on_base) = failure else {
            return self.record(Event::PassedOnBase {
                check: suspect.id.clone(),
            });
        };
        let message = format!(
            "The check {} (`{}`) fails on the base {} too, so this change is not the cause. Mend the check, or waive it \
             by approving the task.\n{}",
            suspect.id,
            on_base.command,
            self.base()?.short(),
            head_and_tail(&on_base.output, 2000)
        );
        Err(Halt::Stop(Failure::new(
            Phase::Checks,
            FailureKind::CheckFailsOnBase,
            message,
        )))
    }

    /// In a checkout of its own: the task's holds ignored files that were built from the change.
    fn failure_on_base(
        &mut self,
        settings: &Settings,
        suspect: &Check,
    ) -> Result<Option<CheckResult>> {
        let (repo, base, site) = (self.repo()?, self.base()?, self.base_site());
        let (top, logs) = (
            site.path.clone(),
            self.attempt_dir()?.join("checks-on-base"),
        );
        let start = Start {
            tree: repo.objects()?.tree_of(&base)?,
            head: base.clone(),
            base,
            conflicts: Vec::new(),
        };
        let mut checkout = Worktree::create(&repo, site, &start)?;
        checkout.run_checkout_hook()?;
        checkout.place(&self.inputs(false)?)?;

        // An earlier check may build what this one needs.
        let earlier = settings
            .checks
            .iter()
            .take_while(|check| check.id != suspect.id)
            .filter(|it| !it.from_criterion);
        let settings = Settings {
            checks: earlier.chain([suspect]).cloned().collect(),
            ..settings.clone()
        };
        let shell = Shell {
            settings: &settings,
            scope: &self.scope,
            worktree: &top,
            folder: None,
            logs: &logs,
        };
        checkout.admit(Tool::Setup)?;
        if let Err(why) = shell.set_up(&self.setup_commands(&settings), &|_| {})? {
            self.say(
                ActivityKind::Warning,
                &format!("The base cannot be set up, so the check stands. {why}"),
            );
            return Ok(None);
        }
        Ok(shell
            .check_all(&mut checkout, &|_, _| {})?
            .pop()
            .filter(|result| !result.passed))
    }

    /// Set-up may have pointed something shared, such as a hook or an editable install, at the base's folder. It need
    /// not be fit to run twice, so a command that fails now is no fault.
    fn set_up_again(&mut self, settings: &Settings) -> Result {
        for (command, number) in self.setup_commands(settings).into_iter().zip(1..) {
            self.worktree()?.admit(Tool::Setup)?;
            let ran = self.run_setup(&[command], &format!("setup-after-base/{number}"));
            self.worktree()?.tidy()?;
            drop(ran?);
        }
        Ok(())
    }

    fn setup_commands(&self, settings: &Settings) -> Vec<SetupCommand> {
        self.task
            .state
            .setup_plan
            .clone()
            .filter(|plan| !plan.is_empty())
            .unwrap_or_else(|| settings.setup.clone())
    }

    /// A crash may have left it.
    pub(super) fn discard_base_checkout(&mut self) -> Result {
        let site = self.base_site();
        if site.private.exists() {
            Ok(Worktree::discard(&self.repo()?, &site)?)
        } else {
            Ok(())
        }
    }

    /// No task's id has a `+`.
    fn base_site(&self) -> Site {
        let path = self
            .engine
            .root
            .worktrees()
            .join(format!("{}+base", self.task.id));
        Site {
            task: self.task.id.clone(),
            path,
            branch: None,
            private: self.task.dir.path().join("on-base/git"),
        }
    }
}

fn setback(failed: &[CheckResult]) -> Setback {
    let heading = |check: &CheckResult| format!("The check {} failed: {}", check.id, check.command);
    let message = failed.iter().map(heading).collect::<Vec<_>>().join("\n");
    Setback {
        cause: Cause::Check,
        failure: Failure::new(Phase::Checks, FailureKind::LoopBudgetExhausted, message),
        feedback: failed
            .iter()
            .map(|check| format!("{}\n{}", heading(check), check.output))
            .collect(),
    }
}
