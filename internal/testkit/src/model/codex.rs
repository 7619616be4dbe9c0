//! Turns as the events of OpenAI's Responses API.

use serde_json::{Value, json};

use super::{ModelServer, Turn};

pub(super) fn config(url: &str) -> String {
    format!(
        r#"model_provider = "stand-in"
check_for_update_on_startup = false
analytics.enabled = false
# These would fetch catalogues from the real service.
features.plugins = false
features.apps = false

[model_providers.stand-in]
name = "stand-in"
base_url = "{url}/v1"
env_key = "STAND_IN_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"#
    )
}

pub(super) fn events(turn: Turn, id: &str) -> Vec<Value> {
    let call_id = format!("call_{id}");
    let call = |name: &str, arguments: Value| {
        json!({
            "type": "function_call",
            "call_id": call_id,
            "name": name,
            "arguments": arguments.to_string(),
        })
    };
    let run = |command: String| {
        // Without the long wait, Codex hands back a command that is still running, as on a busy
        // machine.
        let arguments = json!({ "cmd": command, "login": false, "yield_time_ms": 30_000 });
        call("exec_command", arguments)
    };
    let say = |text: String| {
        let content = json!([{ "type": "output_text", "text": text }]);
        json!({
            "type": "message",
            "id": format!("msg_{id}"),
            "role": "assistant",
            "content": content,
        })
    };
    let item = match turn {
        Turn::Write { path, content } => {
            let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n");
            json!({
                "type": "custom_tool_call",
                "call_id": call_id,
                "name": "apply_patch",
                "input": patch,
            })
        }
        Turn::Run(command) => run(command),
        Turn::Read(path) => run(format!("cat -- '{}'", path.replace('\'', r"'\''"))),
        Turn::Tool(name, input) => match name.rsplit_once("__") {
            // An MCP server's tools are in a namespace, such as `mcp__galley`.
            Some((namespace, name)) => {
                let mut item = call(name, input);
                item["namespace"] = namespace.into();
                item
            }
            None => call(&name, input),
        },
        Turn::Answer(answer) => say(answer.to_string()),
        Turn::Prose(text) => say(text),
        Turn::Http(_) | Turn::Refuse(..) | Turn::Disconnect | Turn::Hang => {
            unreachable!("these send no events")
        }
    };
    let input = ModelServer::INPUT_TOKENS;
    let output = ModelServer::OUTPUT_TOKENS;
    let usage =
        json!({ "input_tokens": input, "output_tokens": output, "total_tokens": input + output });
    vec![
        json!({ "type": "response.output_item.done", "item": item }),
        json!({
            "type": "response.completed",
            "response": { "id": format!("resp_{id}"), "usage": usage },
        }),
    ]
}

/// The real service refuses a schema in which an object has an optional property, or allows unknown
/// ones.
pub(super) fn strict_schema_fault(schema: &Value) -> Option<String> {
    if let Some(properties) = schema["properties"].as_object() {
        if schema["additionalProperties"] != false {
            return Some(
                "invalid schema: `additionalProperties` must be false on every object".into(),
            );
        }
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        if let Some(name) = properties
            .keys()
            .find(|name| !required.iter().any(|listed| listed == *name))
        {
            return Some(format!("invalid schema: `{name}` must be required"));
        }
    }
    match schema {
        Value::Object(fields) => fields.values().find_map(strict_schema_fault),
        Value::Array(items) => items.iter().find_map(strict_schema_fault),
        _ => None,
    }
}
