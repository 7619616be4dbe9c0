//! A task that is written out as a file reads back as the same task.

use galley_config::{Report, Task};
use serde_json::json;

use crate::{example, parse, valid};

#[track_caller]
fn assert_round_trip(task: &Task) {
    let text = task.to_yaml();
    let document = parse::<Task>(&text);
    assert_eq!(document.report, Report::default(), "{text}");
    assert_eq!(document.value.as_ref(), Some(task), "{text}");
}

/// A task that has `text` in each kind of place that a text can stand in.
fn task_with(text: &str) -> Task {
    let file = json!({
        "goal": "g",
        "acceptance_criteria": ["short", {"text": "long", "check": "true"}],
    });
    let mut task: Task = valid(file.to_string());
    task.executor.agent.command = vec![text.into()];
    // Everywhere but in an argument, the reader trims a text and takes an empty one for none.
    let text = text.trim();
    if !text.is_empty() {
        task.goal = text.into();
        task.acceptance_criteria[0].text = text.into();
        task.acceptance_criteria[1].text = text.into();
        task.scope.allowed_paths = vec![text.into()];
        task.decisions = vec![json!({text.to_lowercase(): [text, null, {}], "more": text})];
    }
    task
}

#[test]
fn the_examples_read_back_the_same() {
    for name in [
        "afk-task.yaml",
        "chain-1.task.yaml",
        "chain-2.task.yaml",
        "codemod.task.yaml",
        "codex.task.yaml",
        "minimal.task.yaml",
        "reviewers.task.yaml",
    ] {
        assert_round_trip(&valid(example(name)));
    }
    assert_round_trip(&valid(crate::ordinary::LONG_FORM));
}

#[test]
fn awkward_texts_read_back_the_same() {
    let pieces = [
        "", "a", "null", "No", "~", "010", " ", "\t", "\n", "\r", "\n\n", "\n  ", "\n---\n", ":",
        ": ", " #", "- ", "? ", "! ", "*", "&", "<<", "|", ">", "[", "{", ",", "'", "\"", "\\",
        "“", "”", "é", "🙂", "\u{a0}", "\u{85}", "\u{2028}", "\u{feff}", "\u{202e}", "\x1b",
        "\x7f",
    ];
    for piece in pieces {
        assert_round_trip(&task_with(piece));
        assert_round_trip(&task_with(&format!("a{piece}b")));
    }
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let text: String = (0..5).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        assert_round_trip(&task_with(&text));
    }
}

#[test]
fn only_what_differs_from_the_default_is_written() {
    let tidy = "\
goal: |-
  Trim the cache.

  Keep: the index
id: \"010\"
acceptance_criteria:
  - It is smaller
  - text: It builds
    check: make all
files:
  - source: /notes.md
    destination: notes.md
execution_policy:
  loop_budget: 0
executor: codex
supervisor:
  reviewers: []
";
    let task: Task = valid(format!("{tidy}priority: 0\nscope: {{permission: edit}}"));
    assert_eq!(task.to_yaml(), tidy);
}

#[test]
fn a_report_becomes_an_error_that_keeps_it() {
    let report = parse::<Task>("gaol: g").report;
    let error = galley_contract::Error::from(report.clone());
    assert_eq!(error.kind(), galley_contract::ErrorKind::Invalid);
    assert_eq!(error.find_source::<Report>(), Some(&report));
}
