//! Turns as the events of OpenAI's Chat Completions API, for OpenCode and Qwen Code.

use serde_json::{Value, json};

use super::{ModelRequest, ModelServer, Turn, Wire};

/// Whether the program asks for something of its own, such as a title. It then offers no tools.
pub(super) fn is_aside(request: &ModelRequest) -> bool {
    request.body["tools"].as_array().is_none_or(Vec::is_empty)
}

pub(super) fn events(turn: Turn, id: &str, wire: Wire) -> Vec<Value> {
    let (write, run, read, path_key) = match wire {
        Wire::OpenCode => ("write", "bash", "read", "filePath"),
        _ => ("write_file", "run_shell_command", "read_file", "file_path"),
    };
    let call = |name: &str, arguments: Value| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        let id = format!("call_{id}");
        let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
        (
            json!({ "role": "assistant", "tool_calls": [call] }),
            "tool_calls",
        )
    };
    let say = |text: String| (json!({ "role": "assistant", "content": text }), "stop");
    let (delta, reason) = match turn {
        Turn::Write { path, content } => call(write, json!({ path_key: path, "content": content })),
        Turn::Run(command) => call(run, json!({ "command": command, "is_background": false })),
        Turn::Read(path) => call(read, json!({ path_key: path })),
        Turn::Tool(name, input) => call(&name, input),
        Turn::Answer(answer) => say(answer.to_string()),
        Turn::Prose(text) => say(text),
        Turn::Http(_) | Turn::Refuse(..) | Turn::Disconnect | Turn::Hang => {
            unreachable!("these send no events")
        }
    };
    let chunk = |delta: Value, reason: Option<&str>| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": reason });
        json!({ "id": id, "object": "chat.completion.chunk", "choices": [choice] })
    };
    let mut last = chunk(json!({}), Some(reason));
    last["usage"] = json!({
        "prompt_tokens": ModelServer::INPUT_TOKENS,
        "completion_tokens": ModelServer::OUTPUT_TOKENS,
        "total_tokens": ModelServer::INPUT_TOKENS + ModelServer::OUTPUT_TOKENS,
    });
    vec![chunk(delta, None), last, "[DONE]".into()]
}
