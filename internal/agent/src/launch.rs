//! Starting an agent's program and seeing it to its end.

use std::ffi::OsString;
use std::io;
use std::process::Command;

use galley_contract::{Permission, one_line};
use galley_process::{Ending, Finished, Policy, Program, Sink};

use crate::Guard;
use crate::activity::Narrator;
use crate::cli::{Call, Driver, Plan};
use crate::evidence::{GUARD, PLAN, PlanRecord, RECEIPT, STDERR, STDOUT};
use crate::files::if_present;
use crate::ready::check_in;

/// What an interrupted Codex sandbox leaves, empty, in each folder that it could write to.
const MOUNT_POINTS: [&str; 4] = [".agents", ".aws", ".codex", ".git"];

/// Runs the program to its end. The inner error says why the program could not start.
pub(crate) fn launch(
    call: &Call,
    driver: &mut dyn Driver,
    prompt: &str,
) -> io::Result<Result<Finished, String>> {
    let invocation = call.invocation;
    let evidence = call.evidence;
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
    let policy = Policy::agent();
    let command = command(call, &plan, &policy)?;
    evidence.write_record(PLAN, &record(call, &plan, &command))?;
    if let Err(missing) = check_in(
        call.environment,
        &invocation.agent.cli,
        invocation.daemon,
        call.permission(),
    ) {
        return Ok(Err(missing.to_string()));
    }

    let mut narrator = Narrator::new(invocation.on_activity, invocation.worktree);
    let mut process = Program::new(command, invocation.scope, &policy)
        .stdin(prompt.as_bytes())
        .timeout(invocation.timeout)
        .stdout(Sink::Log(evidence.path(STDOUT)))
        .stderr(Sink::Log(evidence.path(STDERR)))
        .on_line(|line| {
            let line = String::from_utf8_lossy(line);
            driver.read_line(&evidence.keys.hide(&line), &mut narrator)
        })
        .receipt(evidence.path(RECEIPT))
        .contain();
    if !plan.silent && !invocation.daemon.idle_timeout().is_zero() {
        process = process.idle_timeout(invocation.daemon.idle_timeout());
    }
    let finished = process.run();
    if !matches!(&finished, Ok(finished) if finished.ending == Ending::Exited(0)) {
        remove_mount_points(&plan);
    }
    match finished {
        // A failure to write a log comes with its path, and so with no code of the system's.
        Err(error)
            if error.raw_os_error().is_some() || error.kind() == io::ErrorKind::InvalidInput =>
        {
            let program = one_line(invocation.agent.cli.program(), 200);
            let hint = "check that it exists, is executable and, if it is a script, \
                        starts with a `#!` line";
            Ok(Err(format!(
                "cannot start `{program}` in {}: {error}; {hint}",
                invocation.cwd.display()
            )))
        }
        finished => finished.map(Ok),
    }
}

/// Removes the mount points that are empty. A file or a full folder of such a name is the user's.
fn remove_mount_points(plan: &Plan) {
    for folder in &plan.mounted_in {
        for name in MOUNT_POINTS {
            let removed = fs_err::remove_dir(folder.join(name));
            if_present(removed, "remove what may be a sandbox's mount point");
        }
    }
}

/// The command, with the call's environment less what `policy` and the plan withhold.
fn command(call: &Call, plan: &Plan, policy: &Policy) -> io::Result<Command> {
    let name = call.invocation.agent.cli.program();
    let program = if name.contains('/') {
        std::path::absolute(call.invocation.cwd.join(name))?
    } else {
        call.environment
            .find_on_path(name)
            .unwrap_or_else(|| name.into())
    };
    let inherited = call.environment.variables.iter().filter(|(name, _)| {
        let text = name.to_string_lossy();
        !policy.withholds(name) && !plan.withhold.iter().any(|prefix| text.starts_with(prefix))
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
