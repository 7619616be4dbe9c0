//! Whether the agents can start, and who pays for them.

use galley_agent::{Billing, billing, check_ready};
use galley_contract::{Agent, Cli, Permission, Settings};

use super::{Diagnosis, Health, probe};
use galley_engine::Engine;

/// Those that a task here would use, then the others that are installed or named in daemon.yaml.
pub(super) fn agents_health(engine: &Engine, settings: &Settings) -> Vec<Diagnosis> {
    let reviewers = settings
        .review
        .reviewers
        .iter()
        .map(|reviewer| &reviewer.agent);
    let used = [&settings.executor]
        .into_iter()
        .chain(&settings.review.supervisor)
        .chain(reviewers);
    let mut agents: Vec<(Cli, bool)> = used.map(|agent| (agent.cli.clone(), true)).collect();
    agents
        .extend([Cli::Claude, Cli::Codex, Cli::Glm, Cli::Kimi, Cli::Grok].map(|cli| (cli, false)));
    for name in engine.config().agents.keys() {
        let mut task = galley_config::Task::default();
        task.executor.agent.cli = Some(name.clone());
        agents.push((
            galley_config::resolve(&task, None, &Default::default(), engine.config())
                .settings
                .executor
                .cli,
            false,
        ));
    }
    let mut seen = Vec::new();
    agents.retain(|(cli, _)| {
        !cli.program().is_empty() && !seen.contains(cli) && {
            seen.push(cli.clone());
            true
        }
    });
    agents
        .into_iter()
        .filter_map(|(cli, is_used)| agent_health(engine, cli, is_used))
        .collect()
}

fn agent_health(engine: &Engine, cli: Cli, is_used: bool) -> Option<Diagnosis> {
    let agent = Agent {
        cli,
        ..Agent::default()
    };
    let cli = &agent.cli;
    let name = agent.cli.name();
    let is_own_program = matches!(cli, Cli::Command { .. });
    let fault = |detail: &str, remedy: String| {
        let status = if is_used {
            Health::Diagnostic
        } else {
            Health::Warning
        };
        Diagnosis {
            status,
            ..Diagnosis::fault(name, detail, remedy)
        }
    };
    if let Err(why) = check_ready(&agent, engine.config(), Permission::Edit) {
        let (detail, remedy) = why.rsplit_once("; ").unwrap_or((&why, "install it"));
        let instead = if is_used {
            ", or name another agent in the environment profile"
        } else {
            ""
        };
        return (is_used || is_own_program).then(|| fault(detail, format!("{remedy}{instead}")));
    }
    // There is no telling what the user's own program would make of `--version`.
    if is_own_program {
        return Some(Diagnosis::ok(name, format!("runs {}", cli.program())));
    }
    let version = match probe(engine, cli.program(), &["--version"]) {
        Ok(version) => version,
        Err(why) => return Some(fault(&why, format!("Install {} again", cli.program()))),
    };
    Some(match billing(cli) {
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
    })
}
