//! The lines that users' journals hold. Add lines to these files, and never change one.

use galley_task::Event;
use serde_json::{Value, json};

const VERSION_1: &str = include_str!("version-1.jsonl");
const VERSION_2: &str = include_str!("version-2.jsonl");

pub fn every_event() -> impl Iterator<Item = Event> {
    let lines = VERSION_1.lines().chain(VERSION_2.lines());
    lines.map(|line| serde_json::from_str(line).expect(line))
}

/// Whether `written` has everything that `stored` has. It may have gained fields.
fn holds(written: &Value, stored: &Value) -> bool {
    match (written, stored) {
        (Value::Object(written), Value::Object(stored)) => stored
            .iter()
            .all(|(key, value)| written.get(key).is_some_and(|it| holds(it, value))),
        (Value::Array(written), Value::Array(stored)) => {
            written.len() == stored.len() && written.iter().zip(stored).all(|(a, b)| holds(a, b))
        }
        _ => written == stored,
    }
}

#[test]
fn a_current_line_is_written_back_whole() {
    for line in VERSION_2.lines() {
        let event: Event = serde_json::from_str(line).expect(line);
        let stored: Value = serde_json::from_str(line).unwrap();
        assert!(holds(&json!(event), &stored), "{line}");
    }
}

#[test]
fn a_line_of_version_1_reads_as_the_same_event_and_names_no_attempt() {
    for line in VERSION_1.lines() {
        let stored: Value = serde_json::from_str(line).unwrap();
        let written = json!(serde_json::from_str::<Event>(line).expect(line));
        assert_eq!(written["attempt"].as_u64().unwrap_or(0), 0);
        for (key, value) in stored.as_object().unwrap() {
            // The journal has the first two. The others have gained fields since.
            if !["version", "at", "order", "settings", "ledger"].contains(&key.as_str()) {
                assert!(holds(&written[key], value), "{key} of {line}");
            }
        }
    }
}
