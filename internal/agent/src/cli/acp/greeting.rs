//! Checking that a program speaks the protocol, with no session and no model.

use std::process::Command;
use std::time::Duration;

use agent_client_protocol_schema::v1::ErrorCode;
use galley_contract::{AcpProgram, Cli, Error, one_line};
use galley_process::{Activity, Policy, ProcessScope, Program, Sink};
use galley_review::redact;

use super::connection::{Connection, Incoming, initialized};
use super::failure::account_of;
use super::programs::NO_BROWSER;

/// A program that `npx` starts may have to be downloaded first.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Starts an ACP agent in an empty folder, and gives the name and version with which it answers.
pub fn greet(cli: &Cli, scope: &ProcessScope) -> Result<String, Error> {
    let Cli::Acp { argv, .. } = cli else {
        return Err(Error::internal("only an ACP agent can be greeted"));
    };
    let scratch = tempfile::tempdir()?;
    let mut command = Command::new(cli.program());
    command
        .args(argv.iter().skip(1))
        .current_dir(scratch.path());
    if cli.acp_program() == Some(AcpProgram::Gemini) {
        command.env(NO_BROWSER, "true");
    }
    let mut connection = Connection::default();
    connection.initialize();
    let mut response = None;
    let mut needs_login = false;
    let program = Program::new(command, scope, &Policy::agent(None))
        .dialogue(connection.input.clone())
        .stdout(Sink::Log(scratch.path().join("stdout.log")))
        .stderr(Sink::Log(scratch.path().join("stderr.log")))
        .timeout(TIME_LIMIT)
        .contain();
    let program = program.on_line(|line| {
        if response.is_none() {
            response = match connection.read(&String::from_utf8_lossy(line)) {
                Incoming::Response(Ok(result)) => Some(initialized(result)),
                Incoming::Response(Err(error)) => {
                    needs_login = error.code == ErrorCode::AuthRequired;
                    Some(Err(account_of(&error)))
                }
                _ => connection.fault().map(Err),
            };
        }
        if response.is_none() {
            return Activity::Noise;
        }
        connection.input.close();
        Activity::Done
    });
    let finished = program.run()?;
    let cause = match response {
        Some(Ok(response)) => {
            return Ok(match response.agent_info {
                Some(it) => one_line(&format!("{} {}", it.name, it.version), 100),
                None => format!("{} speaks ACP", cli.program()),
            });
        }
        Some(Err(cause)) => cause,
        None => {
            let stderr = String::from_utf8_lossy(&finished.stderr);
            connection
                .never_answered(finished.ending, &stderr)
                .unwrap_or_default()
        }
    };
    let cause = one_line(&redact(&cause), 400);
    let hint = match cli.acp_program() {
        _ if needs_login => format!("Run `{}`, and sign in", cli.program()),
        Some(program) if *cli == program.cli() => {
            format!(
                "Update it with `npm install -g {}@latest`",
                program.package()
            )
        }
        _ => format!("Correct `agents.{}.acp` in daemon.yaml", cli.name()),
    };
    Err(Error::needs_user(format!("does not answer as an ACP agent: {cause}")).hint(hint))
}
