//! Placing the inputs and running the project's set-up, with an agent's help if that is asked for.

use galley_agent::SetupRequest;
use galley_config::setup_command_warning;
use galley_contract::{ActivityKind, Error, OrLog, SetupCommand};
use galley_task::{Event, RunResult, Task};
use galley_work::{EvidenceName, Job, JobInput, Outcome, Question, Reply, SetUpJob, ShellSettings};

use super::env::{Expected, StepEnv};
use super::execute::{Ending, call_executor};
use super::{remote, watch, wind_down};
use crate::error::{StepResult, wrong_outcome};
use crate::{Result, intake, profiles};

pub(super) fn set_up(task: &Task, env: &mut StepEnv) -> StepResult {
    let settings = task.run_settings()?;
    // What an earlier set-up made outside the worktree may stand in the way of this one.
    if task.preparation.owes_teardown {
        return wind_down::tear_down(task, env);
    }
    if !settings.teardown.is_empty() && runs_here(task, env)? {
        env.record(Event::TeardownOwed)?;
    }
    let warnings = settings
        .setup
        .iter()
        .filter_map(|command| setup_command_warning(&command.run));
    env.task_notices(
        task,
        warnings.map(|warning| format!("In the set-up, {warning}.")),
    )?;
    if settings.setup.is_empty() && !settings.discover_setup {
        return prepare(task, env);
    }
    env.emit(ActivityKind::Step, "Setting up");
    watch::start(task, env)?;
    let prepared = prepare(task, env);
    let changes = watch::changes(task, env).or_log("look for changes after set-up");
    env.task_notices(task, changes.unwrap_or_default())?;
    prepared
}

fn prepare(task: &Task, env: &mut StepEnv) -> StepResult {
    let settings = task.run_settings()?;
    // A person may have mended the files since, and that must not pass for what set-up wrote.
    if !task.attempts.is_empty() {
        env.worktree(task)?.save()?;
    }
    // After a crash, a plan that was already found takes the place of the commands that had failed.
    let found = if settings.discover_setup {
        task.preparation.setup_plan.as_deref()
    } else {
        None
    };
    let configured = if found.is_some() {
        &[]
    } else {
        settings.setup.as_slice()
    };
    // Inputs that are part of the change by now may hold the executor's edits.
    let inputs = Some(inputs(task, !task.preparation.holds_inputs)?);
    let job = SetUpJob {
        inputs,
        ..commands_job(task, configured, "setup")?
    };
    match (run(task, env, job)?, found) {
        (_, Some(plan)) => try_plan(task, env, plan)?,
        (failure, None)
            if settings.discover_setup && (configured.is_empty() || failure.is_some()) =>
        {
            discover(task, env, failure)?;
        }
        (Some(failure), None) => return Err(Error::needs_user(failure).into()),
        (None, None) => {}
    }
    let worktree = env.worktree(task)?;
    worktree.check_hooks_present()?;
    let tree = worktree.tree().clone();
    env.record(Event::Prepared { tree })
}

/// The task's inputs. Those that are part of the change come only `with_committed`.
pub(super) fn inputs(task: &Task, with_committed: bool) -> Result<Vec<JobInput>> {
    let mut inputs = Vec::new();
    for (input, copy) in task.inputs().iter().zip(&task.admission()?.copies) {
        if with_committed || !input.commit {
            let copy = intake::input_copy(copy);
            inputs.push(JobInput {
                copy,
                destination: input.path.clone(),
                commit: input.commit,
            });
        }
    }
    Ok(inputs)
}

/// A job that only runs `commands`, with their output in the folder `logs`.
fn commands_job(task: &Task, commands: &[SetupCommand], logs: &str) -> Result<SetUpJob> {
    Ok(SetUpJob {
        inputs: None,
        commands: commands.to_vec(),
        shell: ShellSettings::of(task.run_settings()?),
        logs: EvidenceName::new(logs),
    })
}

/// Gives the command that failed, with its output.
fn run(task: &Task, env: &mut StepEnv, mut job: SetUpJob) -> StepResult<Option<String>> {
    let commands = job.commands.clone();
    if !runs_here(task, env)? {
        job.commands.clear();
    }
    let Outcome::SetUp { failure, notices } = env.run_job(task, "set-up", &Job::SetUp(job))? else {
        return Err(wrong_outcome().into());
    };
    env.task_notices(task, notices)?;
    if failure.is_some() {
        env.wait_if_disk_is_full(task)?;
    } else if remote::is_in_use(task) && !commands.is_empty() {
        return remote::set_up(task, env, &commands);
    }
    Ok(failure)
}

/// Whether the set-up commands run on this machine. With workers, only git's hooks need them here.
fn runs_here(task: &Task, env: &mut StepEnv) -> Result<bool> {
    Ok(!remote::is_in_use(task) || env.worktree(task)?.has_commit_hooks()?)
}

fn discover(task: &Task, env: &mut StepEnv, failed: Option<String>) -> StepResult {
    env.emit(
        ActivityKind::Step,
        "Asking an agent how to set this repository up",
    );
    let request = SetupRequest {
        answers: task.questions.answered.clone(),
        failed,
        commands: task.run_settings()?.commands.clone(),
    };
    let evidence = EvidenceName::new("setup-agent");
    let (run, ending) = call_executor(task, env, Question::FindSetup(request), evidence)?;
    let mut record = |result| {
        env.record(Event::AgentRan {
            attempt: 0,
            run: run.clone(),
            result,
        })
    };
    match ending {
        Ending::Answered(Reply::FindSetup(plan)) => {
            record(RunResult::SetupPlanned(plan.commands.clone()))?;
            try_plan(task, env, &plan.commands)
        }
        Ending::Answered(_) => Err(wrong_outcome().into()),
        Ending::Unreadable(fault) => {
            record(RunResult::Void)?;
            env.emit(
                ActivityKind::Warning,
                &format!("The set-up agent gave no plan to save: {fault}"),
            );
            go_on_without_plan(task, env)
        }
        Ending::Crashed(_, message) => {
            record(RunResult::Void)?;
            Err(Error::needs_user(format!("No set-up plan was found. {message}")).into())
        }
    }
}

/// An agent's plan counts, and is saved, only once Galley has run it.
fn try_plan(task: &Task, env: &mut StepEnv, plan: &[SetupCommand]) -> StepResult {
    if plan.is_empty() && !task.run_settings()?.setup.is_empty() {
        return go_on_without_plan(task, env);
    }
    if let Some(failure) = run(task, env, commands_job(task, plan, "setup-plan")?)? {
        return Err(Error::needs_user(format!("The agent's plan does not work. {failure}")).into());
    }
    let repo = env.repo(task)?;
    match profiles::save_setup_plan(&env.services.root, &repo, plan) {
        Ok(file) => {
            let text = format!("The set-up plan works, and is saved in {}", file.display());
            env.emit(ActivityKind::Note, &text);
        }
        Err(error) => {
            let text = format!("The set-up plan works, but was not saved: {error}");
            env.emit(ActivityKind::Warning, &text);
        }
    }
    Ok(())
}

/// The agent may have mended this worktree by hand. The user's own commands tell whether it has.
fn go_on_without_plan(task: &Task, env: &mut StepEnv) -> StepResult {
    match run(
        task,
        env,
        commands_job(task, &task.run_settings()?.setup, "setup-again")?,
    )? {
        Some(failure) => Err(Error::needs_user(format!(
            "The set-up agent found no other plan. {failure}"
        ))
        .into()),
        None => Ok(()),
    }
}
