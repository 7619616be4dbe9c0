//! Grok's CLI, which prints one JSON object when it ends. Written from its documentation.

use std::io;

use galley_contract::{OrLog, Permission};
use galley_process::Activity;
use serde_json::Value;

use super::tokens::tokens;
use super::{Call, Driver, Exit, Plan, Reply, Report, text};
use crate::Limit;
use crate::activity::Narrator;
use crate::evidence::{STDERR, STDOUT};

/// The flags without which Galley cannot run it.
pub(crate) const FLAGS: &[&str] = &[
    "--cwd",
    "--permission-mode",
    "--sandbox",
    "--prompt-file",
    "--verbatim",
    "--json-schema",
];

pub(super) struct Grok;

impl Driver for Grok {
    fn plan(&self, call: &Call) -> io::Result<Plan> {
        let sandbox = match call.permission() {
            // Sandboxes do not nest.
            _ if call.is_confined() => "off",
            Permission::ReadOnly => "read-only",
            Permission::Edit => "workspace",
            Permission::SandboxFullAccess => "off",
        };
        let mut plan = Plan {
            silent: true,
            ..Plan::default()
        };
        plan.option("--cwd", Some(call.invocation.cwd));
        plan.args([
            "--permission-mode",
            "bypassPermissions",
            "--sandbox",
            sandbox,
        ]);
        plan.option("--prompt-file", Some(call.readable(call.prompt_file)?));
        plan.args(["--verbatim", "--json-schema", &(call.schema)().to_string()]);
        plan.option("--model", call.invocation.agent.model.as_ref());
        plan.option("--reasoning-effort", call.invocation.agent.effort.as_ref());
        Ok(plan)
    }

    fn read_line(&mut self, _: &str, _: &mut Narrator) -> Activity {
        Activity::Output
    }

    fn report(&self, call: &Call, exit: Exit) -> io::Result<Report> {
        let stdout = call.evidence.read(STDOUT)?;
        // Notices may come before the object, which may span lines.
        let start = if stdout.starts_with('{') {
            0
        } else {
            stdout.find("\n{").unwrap_or(0)
        };
        let object = serde_json::Deserializer::from_str(&stdout[start..])
            .into_iter::<Value>()
            .next();
        let object = object.and_then(|object| object.or_log("parse the output of grok"));
        let object = object.unwrap_or_default();
        let limited = |message: &str| {
            Limit::of_message(&call.invocation.agent.cli, message).map(Reply::Limited)
        };
        let reply = match (text(&object["stopReason"]), &object["structuredOutput"]) {
            // Older versions have the second spelling.
            ("end_turn" | "EndTurn", Value::Null) => {
                Some(Reply::Text(text(&object["text"]).to_owned()))
            }
            ("end_turn" | "EndTurn", answer) => Some(Reply::Structured(answer.clone())),
            ("", _) if object["type"] == "error" => {
                let message = text(&object["message"]);
                limited(message).or_else(|| Some(Reply::Failed(message.to_owned())))
            }
            ("", _) => match exit {
                Exit::Code(0) => Some(Reply::Failed("it printed no result".into())),
                Exit::Code(_) => {
                    let stderr = call.evidence.read(STDERR)?;
                    stderr.trim().lines().last().and_then(limited)
                }
                Exit::Signal | Exit::Idle | Exit::Cut => None,
            },
            (reason, _) => Some(Reply::Failed(format!("it stopped early: {reason}"))),
        };
        let mut report = Report::unpriced(reply);
        let tokens = tokens(&object["usage"]);
        report.usage.input_tokens = tokens.input;
        report.usage.output_tokens = tokens.output;
        if let Some(cost) = object["total_cost_usd"].as_f64()
            && cost >= 0.0
        {
            report.usage.cost_usd = Some(cost);
            report.usage.unpriced_runs = 0;
        }
        Ok(report)
    }
}
