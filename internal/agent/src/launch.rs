//! Starting an agent's program and seeing it to its end.

use std::ffi::OsString;
use std::io;
use std::process::Command;

use galley_contract::{Permission, one_line};
use galley_process::{Ending, Finished, Sink};

use crate::Guard;
use crate::activity::Narrator;
use crate::cli::{Call, Driver, Plan};
use crate::evidence::{GUARD, PLAN, PlanRecord, RECEIPT, STDERR, STDOUT};
use crate::ready::check_in;

/// Inherited variables that would mislead an agent, or are none of its business.
const NOT_INHERITED: [&str; 16] = [
    // From a git hook: they would point the agent's git at the user's checkout.
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    // From the conversation in which a person queued the task.
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SSE_PORT",
    // It would lift Claude Code's refusal to bypass permissions for root.
    "IS_SANDBOX",
    // From an outer run of Galley.
    "GALLEY_REQUEST",
    "GALLEY_RESULT",
    "GALLEY_MODEL",
    "GALLEY_EFFORT",
    // Only Galley speaks to Azure DevOps.
    "AZURE_DEVOPS_EXT_PAT",
    "SYSTEM_ACCESSTOKEN",
];

/// What an interrupted Codex sandbox leaves, empty, in each folder that it could write to.
const LITTER: [&str; 4] = [".agents", ".aws", ".codex", ".git"];

/// The inner error says why the program could not start.
pub(crate) fn launch(
    call: &Call,
    driver: &mut dyn Driver,
    prompt: &str,
) -> io::Result<Result<Finished, String>> {
    let (invocation, evidence) = (call.invocation, call.evidence);
    let guard = Guard {
        version: Guard::VERSION,
        worktree: std::path::absolute(invocation.worktree)?,
        forbidden: invocation.forbidden.clone(),
        read_only: call.permission() == Permission::ReadOnly,
    };
    evidence.write_json(GUARD, &guard)?;
    let mut plan = driver.plan(call)?;
    plan.set.extend([
        ("GALLEY_ROLE", invocation.role.to_string().into()),
        ("GALLEY_TASK_ID", invocation.task_id.into()),
        ("GALLEY_ATTEMPT", invocation.attempt.to_string().into()),
        (Guard::VARIABLE, evidence.path(GUARD).into()),
        ("PWD", std::path::absolute(invocation.cwd)?.into()),
    ]);
    let command = command(call, &plan)?;
    evidence.write_record(PLAN, &record(call, &plan, &command))?;
    if let Err(missing) = check_in(
        call.environment,
        &invocation.agent.cli,
        invocation.daemon,
        call.permission(),
    ) {
        return Ok(Err(missing));
    }

    let mut narrator = Narrator::new(invocation.on_activity, invocation.worktree);
    let mut process = galley_process::Job::new(command, invocation.scope)
        .stdin(prompt.as_bytes())
        .timeout(invocation.timeout)
        .stdout(Sink::Log(evidence.path(STDOUT)))
        .stderr(Sink::Log(evidence.path(STDERR)))
        .on_line(|line| {
            driver.hear(
                &evidence.keys.hide(&String::from_utf8_lossy(line)),
                &mut narrator,
            )
        })
        .receipt(evidence.path(RECEIPT))
        .contain();
    if !plan.silent && !invocation.daemon.idle_timeout().is_zero() {
        process = process.idle_timeout(invocation.daemon.idle_timeout());
    }
    let finished = process.run();
    if !finished
        .as_ref()
        .is_ok_and(|finished| finished.ending == Ending::Exited(0))
    {
        for folder in &plan.littered {
            LITTER
                .iter()
                .for_each(|name| drop(std::fs::remove_dir(folder.join(name))));
        }
    }
    match finished {
        // A failure to write a log comes with its path, and so with no code of the system's.
        Err(error)
            if error.raw_os_error().is_some() || error.kind() == io::ErrorKind::InvalidInput =>
        {
            let program = one_line(invocation.agent.cli.program(), 200);
            let hint = "check that it exists, is executable and, if it is a script, starts with a `#!` line";
            Ok(Err(format!(
                "cannot start `{program}` in {}: {error}; {hint}",
                invocation.cwd.display()
            )))
        }
        finished => finished.map(Ok),
    }
}

fn command(call: &Call, plan: &Plan) -> io::Result<Command> {
    let name = call.invocation.agent.cli.program();
    let program = if name.contains('/') {
        std::path::absolute(call.invocation.cwd.join(name))?
    } else {
        call.environment
            .find_on_path(name)
            .unwrap_or_else(|| name.into())
    };
    let inherited = call.environment.variables.iter().filter(|(name, _)| {
        let name = name.to_string_lossy();
        !NOT_INHERITED.contains(&&*name)
            && !plan.withhold.iter().any(|prefix| name.starts_with(prefix))
    });
    let mut command = Command::new(program);
    command
        .args(&plan.args)
        .current_dir(call.invocation.cwd)
        .env_clear()
        .envs(inherited)
        .envs(plan.set.iter().cloned());
    Ok(command)
}

fn record(call: &Call, plan: &Plan, command: &Command) -> PlanRecord {
    let text = |text: &OsString| text.to_string_lossy().into_owned();
    PlanRecord {
        key: call.invocation.key.clone(),
        argv: [&command.get_program().to_owned()]
            .into_iter()
            .chain(&plan.args)
            .map(text)
            .collect(),
        cwd: call.invocation.cwd.to_string_lossy().into_owned(),
        env: plan
            .set
            .iter()
            .map(|(name, value)| ((*name).to_owned(), text(value)))
            .collect(),
        resumed: call.resume.clone(),
    }
}
