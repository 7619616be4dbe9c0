//! Turns as the events of Google's `streamGenerateContent`.

use serde_json::{Value, json};

use super::{ModelServer, Turn};

pub(super) fn events(turn: Turn) -> Vec<Value> {
    let call = |name: &str, args: Value| json!({ "functionCall": { "name": name, "args": args } });
    let part = match turn {
        Turn::Write { path, content } => call(
            "write_file",
            json!({ "file_path": path, "content": content }),
        ),
        Turn::Run(command) => call("run_shell_command", json!({ "command": command })),
        Turn::Read(path) => call("read_file", json!({ "file_path": path })),
        Turn::Tool(name, input) => call(&name, input),
        Turn::Answer(answer) => json!({ "text": answer.to_string() }),
        Turn::Prose(text) => json!({ "text": text }),
        Turn::Http(_) | Turn::Refuse(..) | Turn::Disconnect | Turn::Hang => {
            unreachable!("these send no events")
        }
    };
    let content = json!({ "role": "model", "parts": [part] });
    vec![json!({
        "candidates": [{ "content": content, "finishReason": "STOP" }],
        "usageMetadata": {
            "promptTokenCount": ModelServer::INPUT_TOKENS,
            "candidatesTokenCount": ModelServer::OUTPUT_TOKENS,
            "totalTokenCount": ModelServer::INPUT_TOKENS + ModelServer::OUTPUT_TOKENS,
        },
    })]
}
