//! The lines that users' journals hold. Add lines to these files, and never change one.

use galley_task::Event;
use serde_json::{Value, json};

const VERSION_1: &str = include_str!("version-1.jsonl");
const VERSION_2: &str = include_str!("version-2.jsonl");

pub fn every_event() -> impl Iterator<Item = Event> {
    let lines = VERSION_1.lines().chain(VERSION_2.lines());
    lines.map(|line| serde_json::from_str(line).expect(line))
}

#[test]
fn a_current_line_is_written_back_the_same() {
    for line in VERSION_2.lines() {
        let event: Event = serde_json::from_str(line).expect(line);
        assert_eq!(json!(event), serde_json::from_str::<Value>(line).unwrap());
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
                assert_eq!(&written[key], value, "{line}");
            }
        }
    }
}
