//! Agents that speak the Agent Client Protocol: the real programs, and scripts that misbehave.

mod failures;
mod permissions;
mod real_programs;
mod sessions;

use serde_json::{Value, json};

use super::*;

/// Shell functions for an agent. `hear` keeps the next message in `heard`, and `reply` answers the
/// last request.
const PRELUDE: &str = r#"
hear() {
    IFS= read -r line || exit 0
    printf '%s\n' "$line" >> "$HOME/heard"
    case $line in *'"id":'*'"method":'*) id=${line#*'"id":'}; id=${id%%,*} ;; esac
}
say() { printf '%s\n' "$1"; }
reply() { printf '{"jsonrpc":"2.0","id":%s,"%s":%s}\n' "$id" "$1" "$2"; }
"#;

/// A shell script that plays an ACP agent.
#[derive(Clone, Default)]
struct Script(String);

impl Script {
    /// An agent that has opened the session `s1`, and has been sent its prompt.
    fn prompted() -> Self {
        Self::initialized()
            .result(json!({"sessionId": "s1"}))
            .hear()
    }

    /// An agent that has been asked to open a session.
    fn initialized() -> Self {
        let result = json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": true}});
        Self::default().hear().result(result).hear()
    }

    fn sh(self, command: &str) -> Self {
        Self(format!("{}{command}\n", self.0))
    }

    fn hear(self) -> Self {
        self.sh("hear")
    }

    fn result(self, result: Value) -> Self {
        self.sh(&format!("reply result {}", quoted(&result)))
    }

    fn error(self, error: Value) -> Self {
        self.sh(&format!("reply error {}", quoted(&error)))
    }

    fn send(self, message: Value) -> Self {
        self.sh(&format!("say {}", quoted(&message)))
    }

    fn update(self, update: Value) -> Self {
        self.send(notification(update))
    }

    fn say(self, text: &str) -> Self {
        self.update(chunk(text))
    }

    /// Asks to make a tool call, and waits for the ruling. The options' ids say nothing.
    fn ask(self, tool: Value) -> Self {
        let kinds = ["allow_always", "reject_always", "allow_once", "reject_once"];
        let options = kinds.iter().enumerate();
        let options =
            options.map(|(id, kind)| json!({"optionId": id.to_string(), "name": "", "kind": kind}));
        let params =
            json!({"sessionId": "s1", "toolCall": tool, "options": Value::from_iter(options)});
        let request =
            json!({"id": "ask", "method": "session/request_permission", "params": params});
        self.send(request).hear()
    }

    fn end_turn(self) -> Self {
        self.result(json!({"stopReason": "end_turn"}))
    }

    fn complete(self) -> Self {
        self.say(r#"{"status": "completed", "summary": "Done"}"#)
            .end_turn()
    }

    fn bench(self) -> Bench {
        Bench::new(Cli::Acp {
            name: "scripted".into(),
            argv: vec!["sh".into(), "-c".into(), format!("{PRELUDE}{}", self.0)],
        })
    }
}

fn quoted(value: &Value) -> String {
    shlex::try_quote(&value.to_string()).unwrap().into_owned()
}

fn notification(update: Value) -> Value {
    json!({"method": "session/update", "params": {"sessionId": "s1", "update": update}})
}

fn chunk(text: &str) -> Value {
    json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})
}

/// The messages that a scripted agent has read.
fn heard(bench: &Bench) -> Vec<Value> {
    let lines = fs::read_to_string(bench.root.join("home/heard")).unwrap();
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn activity(bench: &Bench) -> Vec<String> {
    bench.activity.lock().unwrap().clone()
}

#[track_caller]
fn crash<A: std::fmt::Debug>(run: Run<A>) -> String {
    match run.outcome {
        Outcome::Crashed(reason) => reason,
        other => panic!("no crash: {other:?}"),
    }
}
