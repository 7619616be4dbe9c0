//! A task's rounds of review, from the first look to the gate.

mod answers;
mod checks;
mod findings;
mod panel;
mod people;
mod prompts;
mod verifier;

use galley_testkit::{Agent, finding};
use serde_json::Value;

/// Writes `calc.txt`, with sixty lines that can be told apart.
pub const MAKE: &str = r"seq -f 'line %g of the calculator' 60 > calc.txt";
pub const FIX: &str = "sed -i.bak 's/^line 30 .*/guarded/' calc.txt && rm calc.txt.bak";

pub fn bug() -> Value {
    finding(
        "high",
        "calc.txt",
        30,
        "Division by zero when count is zero",
    )
}

/// The value at a JSON pointer in each item.
pub fn each(items: &Value, pointer: &str) -> Value {
    items
        .as_array()
        .expect("a list")
        .iter()
        .map(|item| item.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

/// The value at a JSON pointer in each request that the agent got.
pub fn asked(agent: &Agent, pointer: &str) -> Value {
    each(&agent.requests().into(), pointer)
}

pub fn states(shown: &Value) -> Value {
    each(&shown["findings"], "/state")
}

pub fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}
