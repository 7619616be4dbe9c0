//! Starting an agent's program and seeing it to its end.

use std::ffi::OsString;
use std::io;
use std::process::Command;

use galley_contract::{Permission, one_line};
use galley_process::{Ending, Finished, Policy, Program, Sink};
use rustix::io::Errno;

use crate::Guard;
use crate::activity::Narrator;
use crate::cli::codex::SET_VARIABLE;
use crate::cli::{Call, Driver, Plan};
use crate::evidence::{GUARD, PLAN, PlanRecord, RECEIPT, STDERR, STDOUT};
use crate::files::if_present;
use crate::project::interpreter_of;
use crate::ready::check_in;

/// What an interrupted Codex sandbox leaves, empty, in each folder that it could write to.
const MOUNT_POINTS: [&str; 4] = [".agents", ".aws", ".codex", ".git"];

/// What a machine runs short of for a while. That is no fault of an agent's.
const SHORTAGES: [Errno; 6] = [
    Errno::NOSPC,
    Errno::DQUOT,
    Errno::MFILE,
    Errno::NFILE,
    Errno::AGAIN,
    Errno::NOMEM,
];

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
        (Guard::VARIABLE, call.readable(GUARD)?.into()),
        ("PWD", std::path::absolute(invocation.cwd)?.into()),
    ]);
    let policy = Policy::agent(invocation.sandbox.map(|it| it.sandbox().clone()));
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
    let pacer = narrator.pacer();
    let process = Program::new(command, invocation.scope, &policy);
    let process = match driver.dialogue(prompt) {
        Some(input) => process.dialogue(input),
        None => process.stdin(prompt.as_bytes()),
    };
    let mut process = process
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
    let finished = pacer.during(|| process.run());
    if !matches!(&finished, Ok(finished) if finished.ending == Ending::Exited(0)) {
        remove_mount_points(&plan);
    }
    match finished {
        Err(error) if is_shortage(&error) => Err(error),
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

fn is_shortage(error: &io::Error) -> bool {
    Errno::from_io_error(error).is_some_and(|errno| SHORTAGES.contains(&errno))
}

/// The shortage that a program names in `stderr`, by the system's words or by Node's code.
pub(crate) fn shortage_in(stderr: &str) -> Option<io::Error> {
    let names = [
        (Errno::NOSPC, "No space left on device", "ENOSPC"),
        (Errno::DQUOT, "Disk quota exceeded", "EDQUOT"),
        (Errno::NFILE, "Too many open files in system", "ENFILE"),
        (Errno::MFILE, "Too many open files", "EMFILE"),
        (Errno::AGAIN, "Resource temporarily unavailable", "EAGAIN"),
    ];
    let is_named =
        |(_, words, code): &(Errno, &str, &str)| stderr.contains(words) || stderr.contains(code);
    let (errno, ..) = names.into_iter().find(is_named)?;
    Some(errno.into())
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
    let program = call.environment.locate(name, call.invocation.cwd);
    // A sandbox adds the variables that all of its programs get.
    let inherited = match call.invocation.sandbox {
        Some(confined) => &confined.variables,
        None => &call.environment.variables,
    };
    let inherited = inherited.iter().filter(|(name, _)| {
        let text = name.to_string_lossy();
        !policy.withholds(name) && !plan.withhold.iter().any(|prefix| text.starts_with(prefix))
    });
    let mut project = call.project_variables()?;
    if plan.passes_project_on {
        // Galley's own are harmless to the program, and its hooks may want them.
        project.retain(|name, _| name.starts_with("GALLEY_"));
    }
    let mut command = Command::new(&program);
    if project.contains_key("PATH")
        && let Some(words) = interpreter_of(&program, call.environment)
        && let Some((interpreter, arguments)) = words.split_first()
    {
        command = Command::new(interpreter);
        command.args(arguments).arg(&program);
    }
    command
        .args(&plan.args)
        .current_dir(call.invocation.cwd)
        .env_clear()
        .envs(inherited)
        .envs(project)
        .envs(plan.set.iter().cloned());
    make_git_sync(&mut command);
    Ok(command)
}

/// Has the agent's own git sync what it writes. By default it does not, and a power cut after a
/// commit would leave empty objects in the user's repository, with a branch that points to them.
fn make_git_sync(command: &mut Command) {
    // This is how git passes `-c` on. Codex would drop `GIT_CONFIG_KEY_0` for the `KEY` in it.
    const SETTINGS: &str = "GIT_CONFIG_PARAMETERS";

    let mut settings = OsString::from("'core.fsync=added,reference'");
    let inherited = command.get_envs().find(|(name, _)| *name == SETTINGS);
    if let Some((_, Some(others))) = inherited.filter(|(_, value)| *value != Some("".as_ref())) {
        settings.push(" ");
        settings.push(others);
    }
    command.env(SETTINGS, settings);
}

fn record(call: &Call, plan: &Plan, command: &Command) -> PlanRecord {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let sandbox = call.invocation.sandbox.map(|it| it.sandbox());
    let mut dropped_variables = sandbox
        .map_or(&[][..], |it| it.dropped_variables())
        .to_vec();
    dropped_variables.retain(|name| !command.get_envs().any(|(set, _)| set == name.as_str()));
    PlanRecord {
        sandbox: sandbox
            .map(|it| it.backend().confinement())
            .unwrap_or_default(),
        dropped_variables,
        key: call.invocation.key.clone(),
        argv: words.map(|word| shown(&word.to_string_lossy())).collect(),
        cwd: call.invocation.cwd.to_string_lossy().into_owned(),
        env: plan
            .set
            .iter()
            .map(|(name, value)| ((*name).to_owned(), value.to_string_lossy().into_owned()))
            .collect(),
        resumed: call.resume.clone(),
    }
}

/// An argument as it is recorded. The value of a project's variable may be a secret.
fn shown(argument: &str) -> String {
    match argument.split_once('=') {
        Some((name, _)) if name.starts_with(SET_VARIABLE) => format!("{name}=***"),
        _ => argument.to_owned(),
    }
}
