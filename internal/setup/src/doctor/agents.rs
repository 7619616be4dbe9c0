//! Whether the agents can start, and who pays for them.

use std::path::Path;

use galley_agent::{Billing, billing, codex_sandbox_probe, greet, readiness, required_flags};
use galley_config::{Profiles, Task, resolve};
use galley_contract::{AcpProgram, Agent, Cli, Error, Permission, Settings, one_line};
use galley_engine::Engine;

use super::{Diagnosis, Health, output_of, probe};
use crate::Result;

/// Checks the agents that a task here would use, then the others that are installed or are named
/// in daemon.yaml.
pub(super) fn agents_health(engine: &Engine, settings: &Settings) -> Vec<Diagnosis> {
    let mut used: Vec<&Agent> = settings.executor.with_fallbacks().collect();
    used.extend(settings.review.agents());

    let mut known: Vec<Cli> = used.iter().map(|agent| agent.cli.clone()).collect();
    known.extend([Cli::Claude, Cli::Codex, Cli::Glm, Cli::Kimi, Cli::Grok]);
    let defined = engine.config().agents.keys().map(String::as_str);
    for name in AcpProgram::ALL
        .map(|it| it.name())
        .into_iter()
        .chain(defined)
    {
        let mut task = Task::default();
        task.executor.agent.cli = Some(name.to_owned());
        let resolved = resolve(&task, None, &Profiles::default(), engine.config());
        known.push(resolved.settings.executor.cli);
    }

    let mut found = Vec::new();
    for (index, cli) in known.iter().enumerate() {
        if !cli.program().is_empty() && !known[..index].contains(cli) {
            let is_used = index < used.len();
            found.extend(agent_health(
                engine,
                cli,
                is_used,
                !settings.sandbox.is_off(),
            ));
        }
    }
    found
}

/// The state of one agent, or `None` for a built-in one that is neither used nor installed.
fn agent_health(engine: &Engine, cli: &Cli, is_used: bool, is_confined: bool) -> Option<Diagnosis> {
    let name = cli.name();
    let is_own_program =
        matches!(cli, Cli::Command { .. }) || engine.config().agents.contains_key(name);
    let failure = |error: Error| {
        let mut diagnosis = Diagnosis::of_error(name, &error, "Install it again");
        if !is_used {
            diagnosis.status = Health::Warning;
        }
        diagnosis
    };
    let agent = Agent {
        cli: cli.clone(),
        ..Agent::default()
    };
    match readiness(&agent, engine.config(), Permission::Edit) {
        Ok(()) => {}
        Err(error) if is_used => {
            let instead = "Or name another agent in the environment profile";
            return Some(failure(error.hint(instead)));
        }
        Err(error) if is_own_program => return Some(failure(error)),
        Err(_) => return None,
    }
    if is_used && can_be_greeted(cli) {
        return Some(match greet(cli, &engine.new_scope()) {
            Ok(version) if cli.acp_program() == Some(AcpProgram::Gemini) => {
                billing_health(cli, &version, is_used)
            }
            Ok(version) => Diagnosis::ok(name, version),
            Err(error) => failure(error),
        });
    }
    // There is no telling what the user's own program would make of `--version`, and an ACP agent
    // takes seconds to start.
    if is_own_program || matches!(cli, Cli::Acp { .. }) {
        return Some(Diagnosis::ok(name, format!("runs {}", cli.program())));
    }
    Some(match working_version(engine, cli, is_confined) {
        Ok(version) => billing_health(cli, &version, is_used),
        Err(error) => failure(error),
    })
}

/// Whether it is an ACP agent that can start outside a worktree, as none of its words is a relative
/// path.
fn can_be_greeted(cli: &Cli) -> bool {
    let Cli::Acp { argv, .. } = cli else {
        return false;
    };
    let is_relative = |word: &String| Path::new(word).is_relative();
    let program_is_relative = argv
        .iter()
        .take(1)
        .any(|it| is_relative(it) && it.contains('/'));
    let mut arguments = argv.iter().skip(1);
    !program_is_relative && !arguments.any(|it| is_relative(it) && Path::new(it).is_file())
}

/// The program's version, once it has shown that it can run as Galley starts it.
fn working_version(engine: &Engine, cli: &Cli, is_confined: bool) -> Result<String> {
    let program = cli.program();
    let version = probe(engine, program, &["--version"]).map_err(Error::needs_user)?;
    let update = match cli {
        Cli::Codex => "Update it with `npm install -g @openai/codex@latest`",
        Cli::Claude | Cli::Glm | Cli::Kimi => "Update it with `claude update`",
        Cli::Grok | Cli::Command { .. } | Cli::Acp { .. } => "Update it to its latest version",
    };
    let outdated = |cause: &str| Error::needs_user(format!("{version} {cause}")).hint(update);

    let asks_for_help: &[&str] = match cli {
        Cli::Codex => &["exec", "--help"],
        _ => &["--help"],
    };
    let help = output_of(engine, program, asks_for_help)
        .map_err(|why| outdated(&format!("gives no help: {why}")))?;
    let missing = unlisted(&required_flags(cli), &help);
    if !missing.is_empty() {
        let flags = missing.join(", ");
        return Err(outdated(&format!("lacks {flags}, which Galley passes")));
    }

    // Inside Galley's sandbox, Codex does not use its own.
    if *cli == Cli::Codex && !is_confined {
        let arguments = codex_sandbox_probe();
        let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
        if let Err(why) = probe(engine, program, &arguments) {
            let why = one_line(&why, 500);
            let cause = format!("cannot start its sandbox with Galley's flags: {why}");
            return Err(outdated(&cause).hint(sandbox_remedy()));
        }
    }
    Ok(version)
}

fn sandbox_remedy() -> &'static str {
    if cfg!(target_os = "macos") {
        "If it is up to date, start Galley outside any other sandbox"
    } else {
        "If it is up to date, install bubblewrap and allow it user namespaces, which Ubuntu 24.04 \
         does only through an AppArmor profile and a container only through its own settings"
    }
}

/// Those of `flags` that `help` does not have as a whole word.
fn unlisted(flags: &[&'static str], help: &str) -> Vec<&'static str> {
    let ends_a_flag = |character: char| !character.is_ascii_alphanumeric() && character != '-';
    let words: Vec<&str> = help.split(ends_a_flag).collect();
    let missing = flags.iter().filter(|flag| !words.contains(flag));
    missing.copied().collect()
}

fn billing_health(cli: &Cli, version: &str, is_used: bool) -> Diagnosis {
    let name = cli.name();
    match billing(cli) {
        Billing::ApiKey(key) if matches!(cli, Cli::Claude | Cli::Codex) => Diagnosis::warning(
            name,
            format!("{version}; runs are billed to an API key ({key}), not to a subscription"),
            format!(
                "To use a subscription, remove {key} where Galley runs, and log in. To keep the \
                 key, cap it with `max_daily_cost_usd` in daemon.yaml or a task's `max_tokens`"
            ),
        ),
        Billing::ApiKey(key) => {
            Diagnosis::ok(name, format!("{version}; billed to an API key ({key})"))
        }
        Billing::Subscription => Diagnosis::ok(name, format!("{version}; on a subscription")),
        Billing::Unknown if is_used => Diagnosis::warning(
            name,
            format!("{version}; no login or API key was found"),
            format!("Start `{}` once to see that it is logged in", cli.program()),
        ),
        Billing::Unknown => Diagnosis::ok(name, version),
    }
}
