//! A person steps in: answers, tells, or takes over.

mod questions;

use galley_testkit::{Step, answer};
use serde_json::json;

pub fn asks() -> Step {
    let question = json!({"text": "Which currency?", "options": ["EUR", "USD"]});
    answer(json!({"status": "needs_input", "questions": [question]}))
}
