//! Grok's CLI, which prints one JSON object when it ends. Written from its documentation.

use std::io;

use galley_contract::{OrLog, Permission};
use galley_process::Activity;
use serde_json::Value;

use super::{Call, Driver, Exit, Plan, Reply, Report, text};
use crate::activity::Narrator;
use crate::evidence::STDOUT;
use crate::{Limit, LimitKind};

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
        plan.option("--prompt-file", Some(call.evidence.path(call.prompt_file)));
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
        let reply = match (text(&object["stopReason"]), &object["structuredOutput"]) {
            ("EndTurn", Value::Null) => Some(Reply::Text(text(&object["text"]).to_owned())),
            ("EndTurn", answer) => Some(Reply::Structured(answer.clone())),
            ("", _) if object["type"] == "error" => {
                let message = text(&object["message"]);
                let limit = LimitKind::of_message(message)
                    .map(|kind| Limit::new(kind, &call.invocation.agent.cli, message, None));
                Some(limit.map_or_else(|| Reply::Failed(message.to_owned()), Reply::Limited))
            }
            ("", _) => {
                (exit == Exit::Code(0)).then(|| Reply::Failed("it printed no result".into()))
            }
            (reason, _) => Some(Reply::Failed(format!("it stopped early: {reason}"))),
        };
        Ok(Report::unpriced(reply))
    }
}
