//! Placing the inputs and running the project's set-up, with an agent's help if the profile asks for it.

use galley_agent::SetupRequest;
use galley_contract::{Role, SetupCommand};
use galley_vcs::{Guest, Input};

use super::agents::Ended;
use super::{Halt, Result, Run};
use crate::ActivityKind;
use crate::history::{Event, RunResult};
use crate::shell::Shell;

impl Run<'_> {
    pub(super) fn set_up(&mut self) -> Result {
        let (order, settings) = (self.order()?, self.settings()?);
        let inputs = self.task.state.inputs.iter().zip(&order.copies).map(|(input, copy)| Input {
            source: crate::intake::copy_of(&self.task.dir, copy),
            destination: input.path.clone(),
            commit: input.commit,
        });
        let inputs: Vec<Input> = inputs.collect();
        self.worktree()?.place(&inputs)?;

        if !settings.setup.is_empty() || settings.discover_setup {
            self.say(ActivityKind::Step, "Setting up");
            self.worktree()?.admit(Guest::Setup)?;
            let configured = if self.task.state.setup_plan.is_some() { &[][..] } else { &settings.setup };
            let failed = self.run_setup(configured, "setup")?.err();
            match failed {
                _ if settings.discover_setup && (configured.is_empty() || failed.is_some()) => self.discover(failed)?,
                Some(failure) => return Err(Halt::Error(failure)),
                None => {}
            }
            self.worktree()?.tidy()?;
        }
        self.worktree()?.check_hooks_present()?;
        let tree = self.worktree()?.tree().clone();
        self.record(Event::Prepared { tree })
    }

    /// An agent's plan counts only once Galley has run it.
    fn discover(&mut self, failed: Option<String>) -> Result {
        if self.task.state.setup_plan.is_none() {
            self.say(ActivityKind::Step, "Asking an agent how to set this repository up");
            let request = SetupRequest { failed, commands: self.settings()?.commands.clone() };
            let dir = self.task.dir.path().join("setup-agent");
            let (run, ended) = self.run_agent(Role::Setup, &dir, |job| galley_agent::discover_setup(job, &request))?;
            match ended {
                Ended::Answered(plan) => {
                    self.record(Event::AgentRan { run, result: RunResult::SetupPlanned(plan.commands) })?
                }
                Ended::Unreadable(why) | Ended::Crashed(_, why) => {
                    self.record(Event::AgentRan { run, result: RunResult::Void })?;
                    return Err(Halt::Error(format!("No set-up plan was found. {why}")));
                }
            }
        }
        let plan = self.task.state.setup_plan.clone().unwrap_or_default();
        self.run_setup(&plan, "setup-plan")?
            .map_err(|why| Halt::Error(format!("The agent's plan does not work. {why}")))?;
        match self.engine.save_setup_plan(&self.order()?.repo, &plan) {
            Ok(file) => {
                self.say(ActivityKind::Note, &format!("The set-up plan works, and is saved in {}", file.display()))
            }
            Err(why) => self.say(ActivityKind::Warning, &format!("The set-up plan works, but was not saved: {why}")),
        }
        Ok(())
    }

    fn run_setup(&self, commands: &[SetupCommand], logs: &str) -> Result<Result<(), String>> {
        let (settings, site, logs) = (self.settings()?, self.site()?, self.task.dir.path().join(logs));
        let shell =
            Shell { settings: &settings, custody: &self.custody, worktree: &site.path, folder: None, logs: &logs };
        shell.set_up(commands, &|text| self.say(ActivityKind::Agent, text))
    }
}
