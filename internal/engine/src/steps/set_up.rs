//! Placing the inputs and running the project's set-up, with an agent's help if the profile asks for it.

use galley_agent::SetupRequest;
use galley_contract::{Role, Settings, SetupCommand};
use galley_vcs::{Input, Tool};

use super::agents::Ended;
use super::{Halt, Result, Run};
use crate::ActivityKind;
use crate::history::{Event, RunResult};
use crate::shell::Shell;

impl Run<'_> {
    pub(super) fn set_up(&mut self) -> Result {
        let settings = self.settings()?;
        // Inputs that are part of the change by now may hold the executor's edits.
        let inputs = self.inputs(!self.task.state.holds_inputs)?;
        // A person may have mended the files since, and that must not pass for what set-up wrote.
        if !self.task.state.attempts.is_empty() {
            self.worktree()?.save()?;
        }
        self.worktree()?.place(&inputs)?;

        if !settings.setup.is_empty() || settings.discover_setup {
            self.say(ActivityKind::Step, "Setting up");
            self.worktree()?.admit(Tool::Setup)?;
            let outcome = self.run_or_discover(&settings);
            let tidied = self.worktree()?.tidy();
            outcome?;
            tidied?;
        }
        self.worktree()?.check_hooks_present()?;
        let tree = self.worktree()?.tree().clone();
        self.record(Event::Prepared { tree })
    }

    pub(super) fn inputs(&self, with_committed: bool) -> Result<Vec<Input>> {
        let order = self.order()?;
        let inputs = self
            .task
            .state
            .inputs
            .iter()
            .zip(&order.copies)
            .filter(|(input, _)| with_committed || !input.commit);
        let inputs = inputs.map(|(input, copy)| Input {
            source: crate::intake::copy_of(&self.task.dir, copy),
            destination: input.path.clone(),
            commit: input.commit,
        });
        Ok(inputs.collect())
    }

    fn run_or_discover(&mut self, settings: &Settings) -> Result {
        // After a crash, a plan that was already found takes the place of the commands that had failed.
        let has_plan = settings.discover_setup && self.task.state.setup_plan.is_some();
        let configured = if has_plan { &[][..] } else { &settings.setup };
        match self.run_setup(configured, "setup")?.err() {
            failed if settings.discover_setup && (configured.is_empty() || failed.is_some()) => {
                self.discover(failed)
            }
            failed => failed.map_or(Ok(()), |failure| Err(Halt::Error(failure))),
        }
    }

    /// An agent's plan counts only once Galley has run it.
    fn discover(&mut self, failed: Option<String>) -> Result {
        if self.task.state.setup_plan.is_none() {
            self.say(
                ActivityKind::Step,
                "Asking an agent how to set this repository up",
            );
            let request = SetupRequest {
                failed,
                commands: self.settings()?.commands.clone(),
            };
            let dir = self.task.dir.path().join("setup-agent");
            let (run, ended) = self.run_agent(Role::Setup, &dir, |job| {
                galley_agent::discover_setup(job, &request)
            })?;
            match ended {
                Ended::Answered(plan) => self.record(Event::AgentRan {
                    run,
                    result: RunResult::SetupPlanned(plan.commands),
                })?,
                Ended::Unreadable(why) => {
                    self.record(Event::AgentRan {
                        run,
                        result: RunResult::Void,
                    })?;
                    self.say(
                        ActivityKind::Warning,
                        &format!("The set-up agent gave no plan to save: {why}"),
                    );
                    return self.go_on_without_plan();
                }
                Ended::Crashed(_, why) => {
                    self.record(Event::AgentRan {
                        run,
                        result: RunResult::Void,
                    })?;
                    return Err(Halt::Error(format!("No set-up plan was found. {why}")));
                }
            }
        }
        let plan = self.task.state.setup_plan.clone().unwrap_or_default();
        if plan.is_empty() && !self.settings()?.setup.is_empty() {
            return self.go_on_without_plan();
        }
        self.run_setup(&plan, "setup-plan")?
            .map_err(|why| Halt::Error(format!("The agent's plan does not work. {why}")))?;
        let repo = self.repo()?;
        match self.engine.save_setup_plan(&repo, &plan) {
            Ok(file) => self.say(
                ActivityKind::Note,
                &format!("The set-up plan works, and is saved in {}", file.display()),
            ),
            Err(why) => self.say(
                ActivityKind::Warning,
                &format!("The set-up plan works, but was not saved: {why}"),
            ),
        }
        Ok(())
    }

    /// The agent may have mended this worktree by hand. The user's own commands tell, and they stay in the profile.
    fn go_on_without_plan(&self) -> Result {
        self.run_setup(&self.settings()?.setup, "setup-again")?
            .map_err(|why| Halt::Error(format!("The set-up agent found no other plan. {why}")))
    }

    pub(super) fn run_setup(
        &self,
        commands: &[SetupCommand],
        logs: &str,
    ) -> Result<Result<(), String>> {
        let (settings, site, logs) = (
            self.settings()?,
            self.site()?,
            self.task.dir.path().join(logs),
        );
        let shell = Shell {
            settings: &settings,
            scope: &self.scope,
            worktree: &site.path,
            folder: None,
            logs: &logs,
        };
        shell.set_up(commands, &|text| self.say(ActivityKind::Agent, text))
    }
}
