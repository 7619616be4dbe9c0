//! Handing a task's worktree to a person, and taking their work in.

use std::path::Path;
use std::time::Duration;

use galley_agent::{AgentSandbox, Interactive, ProjectVariables, SandboxRequest};
use galley_contract::{ActivityKind, Cli, Error, Role, TaskId};
use galley_task::{Action, Actor, AgentRun, Checkout, Event, Message, Step, Task, availability};
use galley_work::{OUTBOXES, conversation_folder};

use super::requeue::{read_file_again, restore, retry_logins};
use super::stop::claim_or_interrupt;
use crate::claim::ClaimedTask;
use crate::driver::outside_run;
use crate::error::required;
use crate::services::Services;
use crate::{Result, Summary, folders, steps, waiting};

/// More steps than it ever takes to make a worktree.
const MAX_STEPS: usize = 20;

/// How long a login that is lent to a person's confined conversation has to last.
const LONGEST_TALK: Duration = Duration::from_secs(8 * 60 * 60);

/// Returns once nothing that the task started is running, and it has a worktree.
pub(super) fn take(services: &Services, summary: &Summary, actor: Actor) -> Result {
    let id = &summary.id;
    let task = services.tasks.load(id)?.unwrap_or_default();
    availability(id, &task, summary.status, Action::Take).into_result()?;
    let mut claimed = claim_or_interrupt(services, summary, &Message::Take { actor })?;
    claimed.read_inbox()?;
    availability(id, &claimed.task, claimed.task.status(), Action::Take).into_result()?;
    if claimed.task.checkout.is_none()
        && let Some(wait) = waiting::for_dependencies(services, &claimed.summary())
    {
        return Err(
            Error::conflict(format!("{id} has no base to work on yet: {}", wait.text))
                .hint("Take it over once they are accepted"),
        );
    }
    // A task whose daemon died has not been saved since its agent last wrote.
    if claimed.task.is_active() && !claimed.task.takeover.is_at_rest {
        outside_run(services, &mut claimed, |task, env| {
            steps::wind_down(task, env, true)
        })?;
    }
    let prepared = prepare_worktree(services, &mut claimed);
    // A task that was under way must not start again by itself, even if it has no worktree.
    if prepared.is_ok() || claimed.task.is_active() {
        claimed.record(Event::Taken { actor })?;
    }
    folders::refile(&services.root, &mut claimed)?;
    prepared.map_err(|error| error.context(format!("{id} has no worktree to work in")))?;
    services
        .reporter
        .emit(Some(id), ActivityKind::Note, "A person has taken it over");
    Ok(())
}

fn prepare_worktree(services: &Services, claimed: &mut ClaimedTask) -> Result {
    outside_run(services, claimed, steps::note_hand_edits)?;
    for _ in 0..MAX_STEPS {
        let Some(step) = step_to_worktree(&claimed.task) else {
            return outside_run(services, claimed, steps::save_hand_edits).map(drop);
        };
        outside_run(services, claimed, |task, env| steps::run(&step, task, env))?;
    }
    Err(Error::internal("its checkout does not come to an end"))
}

/// Set-up is left out, since a person may be taking the task over to mend that.
fn step_to_worktree(task: &Task) -> Option<Step> {
    if task.checkout.as_ref().is_some_and(Checkout::is_usable) {
        None
    } else if task.configuration.is_none() {
        Some(Step::Configure)
    } else {
        Some(Step::CheckOut)
    }
}

pub(super) fn submit(
    services: &Services,
    mut claimed: ClaimedTask,
    commit_message: Option<String>,
    actor: Actor,
) -> Result {
    let id = claimed.id.clone();
    let admitted = read_file_again(services, &mut claimed)?;
    let (tree, is_empty) = outside_run(services, &mut claimed, |task, env| {
        let tree = steps::save_hand_edits(task, env)?.ok_or_else(|| {
            Error::not_found(format!("the worktree of {id} is gone")).hint(format!(
                "`galley task take {id}` makes it again from the saved work"
            ))
        })?;
        let is_empty = steps::holds_nothing_new(task, env, &tree)?;
        Ok((tree, is_empty))
    })?;
    if claimed.task.was_taken_for_nothing(&tree, &admitted) {
        outside_run(services, &mut claimed, |task, env| {
            steps::release_finished(task, env, task.forge.open_pull().is_some())
        })?;
        return restore(services, &mut claimed, actor);
    }
    if is_empty {
        let message = format!("the worktree of {id} holds no new change to submit");
        return Err(Error::conflict(message).hint(format!(
            "Edit its files first, or hand it to the executor with `galley task requeue {id}`"
        )));
    }
    claimed.read_inbox()?;
    retry_logins(services, &claimed.task)?;
    claimed.record(Event::SubmittedByHand {
        admitted,
        commit_message: commit_message.filter(|message| !message.trim().is_empty()),
        actor,
    })?;
    services.reporter.emit(
        Some(&id),
        ActivityKind::Note,
        "A person has submitted its files",
    );
    folders::refile(&services.root, &mut claimed)
}

/// The executor's program, ready to go on with its conversation in the task's worktree.
pub(crate) fn conversation(services: &Services, id: &TaskId) -> Result<Interactive> {
    let task = services.tasks.load(id)?.unwrap_or_default();
    let none = |why: &str| {
        Error::conflict(format!("{id} has no conversation to open, as {why}"))
            .hint("The task is taken over all the same, so edit its files or start any agent there")
    };
    let (Some(settings), Some(checkout)) = (task.settings(), &task.checkout) else {
        return Err(none("it has not started"));
    };
    let name = AgentRun::name_for(Role::Executor);
    let mut agents = settings.executor.with_fallbacks();
    let holder = agents.find(|agent| task.executor.resumable(&name, agent).is_some());
    let agent = holder.unwrap_or(&settings.executor);
    if matches!(agent.cli, Cli::Acp { .. }) && agent.cli.acp_program().is_none() {
        return Err(none(
            "Galley does not know how its executor's program opens one",
        ));
    }
    let session = task.executor.resumable(&name, agent);
    let session = session.ok_or_else(|| match agent.cli {
        Cli::Command { .. } => none("its executor is a `command` program"),
        _ => none("its executor has not begun one"),
    })?;
    if !Path::new(&session.cwd).starts_with(&checkout.plan.path) {
        return Err(none("its worktree has moved since the executor ran"));
    }
    let repo = services.repo_at(&required(task.admitted.as_ref(), "task")?.repo)?;
    let repo = steps::confined(&services.root, repo, &task)?;
    let mut sandbox = None;
    if let Some(sandboxes) = repo.sandboxes() {
        let dir = services.root.run(id);
        let conversation = conversation_folder(&AgentRun::name_for(Role::Executor));
        let request = SandboxRequest {
            cli: &agent.cli,
            model: agent.model.as_deref(),
            cwd: Path::new(&session.cwd),
            timeout: LONGEST_TALK,
            is_interactive: true,
            conversation: dir.path().join(conversation),
            outbox: dir.path().join(OUTBOXES),
            project: &ProjectVariables::default(),
            scope: &services.new_scope(),
        };
        let spec = repo.worktree_sandbox_spec(sandboxes, &checkout.plan.path)?;
        sandbox = Some(AgentSandbox::start(sandboxes, spec, &request)?);
    }
    Interactive::new(agent, &session, &services.config, sandbox)
}
