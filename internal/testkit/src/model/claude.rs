//! Turns as the events of Anthropic's Messages API.

use serde_json::{Value, json};

use super::{ModelRequest, ModelServer, Turn};

/// Claude Code answers prose by asking once more for a structured answer. The stand-in then repeats
/// itself.
pub(super) fn is_reminder(request: &ModelRequest) -> bool {
    request.latest().contains("[structured-output-enforce]")
}

pub(super) fn events(turn: Turn, id: &str, request: &ModelRequest) -> Vec<Value> {
    let tool = |name: &str, input: Value| {
        let block =
            json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {} });
        (
            block,
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        )
    };
    let (block, delta, stop_reason) = match turn {
        Turn::Write { path, content } => {
            tool("Write", json!({ "file_path": path, "content": content }))
        }
        Turn::Run(command) => tool("Bash", json!({ "command": command })),
        Turn::Read(path) => tool("Read", json!({ "file_path": path })),
        Turn::Tool(name, input) => tool(&name, input),
        Turn::Answer(answer) => tool("StructuredOutput", answer),
        Turn::Prose(text) => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
        ),
        Turn::Http(_) | Turn::Refuse(..) | Turn::Disconnect | Turn::Hang => {
            unreachable!("these send no events")
        }
    };
    let message = json!({
        "id": format!("msg_{id}"),
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": [], "usage": { "input_tokens": ModelServer::INPUT_TOKENS, "output_tokens": 1 },
    });
    let usage = json!({ "output_tokens": ModelServer::OUTPUT_TOKENS });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}
