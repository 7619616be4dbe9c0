use galley_contract::{CriterionStatus, ExecutorStatus, FixStatus, Severity, VerdictStatus};
use serde_json::json;

use super::*;

const ACCEPT: &str = r#"{"status": "accepted", "summary": "A } and a \" in a string"}"#;
const REVISE: &str =
    r#"{"status": "needs_revision", "findings": [{"severity": "high", "title": "Broken"}]}"#;

fn status(text: &str, prompt: &str) -> Result<VerdictStatus, String> {
    from_text::<Verdict>(text, prompt).map(|verdict| verdict.status)
}

#[test]
fn an_answer_is_found_however_it_is_wrapped() {
    let wrappings = [
        "@",
        "@\r\n",
        "```json\n@\n```",
        "Here is my verdict: @ Thanks.",
        "[@]",
        "@\nOnce more:\n@",
        "fn main() { let x = {\"a\": b}; }\n@",
        "A stray { and a stray \" and {\"unclosed\": here\n@",
        "It returns {\"status\": 404} and {\"id\": \"AC1\", \"status\": \"satisfied\"}.\n\
         @\n{\"log\": \"bye\"}",
    ];
    for wrapping in wrappings {
        assert_eq!(
            status(&wrapping.replace('@', ACCEPT), "prompt"),
            Ok(VerdictStatus::Accepted),
            "{wrapping}"
        );
    }
}

#[test]
fn a_doubtful_answer_is_a_fault_with_a_name() {
    let cases = [
        (String::new(), "no answer"),
        ("Status: accepted".into(), "no answer"),
        (format!("{REVISE}\n{ACCEPT}"), "two answers"),
        (ACCEPT[..30].into(), "cut off"),
        (
            format!("{ACCEPT}\nOn second thought: {}", &REVISE[..40]),
            "cut off",
        ),
        (
            format!("{ACCEPT}\nOn second thought: {}", &REVISE[..16]),
            "cut off",
        ),
        (
            format!(r#"{{"status": "needs_revision", "earlier": {ACCEPT}"#),
            "cut off",
        ),
        (format!(r#"{{"history": [{ACCEPT}, "#), "cut off"),
        (
            format!("{{\"note\": \"two\nlines\", \"history\": [{ACCEPT}"),
            "no answer",
        ),
        (
            format!(r#"{{"example": {ACCEPT}}}"#),
            "\"status\" is a required property",
        ),
        (format!(r#"ion", "earlier": {ACCEPT}}}"#), "no answer"),
        (
            format!("{{'status': 'needs_revision'}} {ACCEPT}"),
            "not valid JSON",
        ),
        (r#"{"status": "accepted",}"#.into(), "not valid JSON"),
        (
            r#"{"status": "needs_revision", "status": "accepted"}"#.into(),
            "twice",
        ),
        (
            r#"{"status": "needs_revision", "Status": "accepted"}"#.into(),
            "twice",
        ),
        (
            r#"{"status": "ok"}"#.into(),
            r#"at /status, "ok" is not one of ["accepted","needs_revision","#,
        ),
        (
            r#"{"status": null, "findings": []}"#.into(),
            "\"status\" is a required property",
        ),
        (
            r#"{"status": "accepted", "findings": [{"title": "x"}]}"#.into(),
            "at /findings/0, \"severity\"",
        ),
        (
            r#"{"status": "accepted", "findings": ["It crashes"]}"#.into(),
            "at /findings/0",
        ),
    ];
    for (text, expected) in cases {
        let read = status(&text, "prompt");
        assert!(
            read.as_ref().is_err_and(|fault| fault.contains(expected)),
            "{text}\n{read:?}"
        );
    }
}

#[test]
fn an_answer_quoted_from_the_prompt_does_not_count() {
    let prompt =
        "Review this.\n+{\n+  \"status\": \"accepted\"\n+}\n+{\"status\": \"accepted\", oops\n";
    let quote = r#"The diff says {"status": "accepted"}, which is odd."#;
    assert!(status(prompt, prompt).is_err() && status(quote, prompt).is_err());
    for text in [format!("{prompt}{REVISE}"), format!("{quote}\n{REVISE}")] {
        assert_eq!(status(&text, prompt), Ok(VerdictStatus::NeedsRevision));
    }
    assert_eq!(
        status(r#"{"status": "accepted"}"#, prompt),
        Ok(VerdictStatus::Accepted),
        "alone, it is no quotation"
    );
}

#[test]
fn a_verdict_may_be_loose_in_form() {
    let verdict: Verdict = from_value(json!({
        "Status": "Needs-Revision", "summary": null, "residual_risks": "One risk", "unknown": 1,
        "acceptance": { "id": 1, "status": "Not Satisfied", "evidence": ["a", "b"] },
        "fixVerifications": [null, { "id": "F1", "status": "STILL_PRESENT" }],
        "reviewed_files": ["a.rs", { "path": "b.rs", "notes": "fine" }],
        "findings": [
            { "severity": "Normal", "title": "a", "line": "12-15", "confidence": "0.7",
              "id": null },
            { "severity": "nit", "summary": "b", "path": "b.rs", "line": -1, "confidence": 8 },
            { "severity": "pre-existing", "title": "c", "pre_existing": false, "confidence": null },
        ],
    }))
    .unwrap();
    assert_eq!(
        (verdict.status, verdict.residual_risks),
        (VerdictStatus::NeedsRevision, vec!["One risk".into()])
    );
    let ruling = &verdict.acceptance[0];
    assert_eq!(
        (&*ruling.id, ruling.status, &*ruling.evidence),
        ("1", CriterionStatus::NotSatisfied, "a; b")
    );
    assert_eq!(verdict.fix_verifications[0].status, FixStatus::StillPresent);
    assert_eq!(verdict.reviewed_files, ["a.rs", "b.rs"]);
    let findings = verdict
        .findings
        .iter()
        .map(|f| (&*f.title, f.severity, f.line, f.confidence, f.pre_existing));
    let expected = [
        ("a", Severity::Medium, Some(12), 0.7, false),
        ("b", Severity::Low, None, 1.0, false),
        ("c", Severity::Low, None, 1.0, true),
    ];
    assert_eq!(findings.collect::<Vec<_>>(), expected);
}

#[test]
fn an_executor_may_give_objects_for_sentences() {
    let answer: ExecutorAnswer = from_value(json!({
        "status": "completed_with_risks", "files_modified": ["a"], "hard_stop": null,
        "decisions": [{ "question": "Which?", "chosen": "This",
          "needs_human_review": false, "rationale": null }],
        "verification": [{ "command": "make", "status": "passed" }],
        "acceptance_criteria": [{ "id": "AC1", "status": "partially_satisfied",
          "evidence": [] }, "all of them"],
    }))
    .unwrap();
    assert_eq!(
        answer.decisions,
        ["question: Which?; chosen: This; needs_human_review: false"]
    );
    assert_eq!(answer.verification, ["command: make; status: passed"]);
    assert_eq!(answer.acceptance_criteria.len(), 1);
}

#[test]
fn a_codemods_own_json_is_not_an_answer_but_a_cut_answer_is_a_fault() {
    let read = |text| from_text::<ExecutorAnswer>(text, "prompt").map(|answer| answer.status);
    assert_eq!(
        read(r#"{"status": 200} {"status": "rewritten"} {"files": [1, "#),
        Ok(ExecutorStatus::Completed)
    );
    assert_eq!(
        read(r#"{"status": "ok", "file": "a"} {"status": "done", "summary": "b"}"#),
        Ok(ExecutorStatus::Completed)
    );
    assert!(read(r#"{"status": "hard_stop", "summary": "I need"#).is_err());
}

#[test]
fn no_cut_or_damage_turns_a_refusal_into_an_approval() {
    let whole = format!(
        r#"{{"status": "needs_revision", "summary": "é", "earlier": [{ACCEPT}], "findings": []}}"#
    );
    for end in (0..whole.len()).filter(|end| whole.is_char_boundary(*end)) {
        assert!(
            status(&whole[..end], "prompt").is_err(),
            "{}",
            &whole[..end]
        );
    }
    let pieces = [
        "{",
        "}",
        "\"",
        "'",
        "\\",
        ":",
        ",",
        "[",
        "]",
        "\n",
        "é",
        "null",
        "1e999",
        "{\"status\"",
        "```",
        REVISE,
    ];
    let mut random = fastrand::Rng::with_seed(4);
    let mut answered = 0;
    for _ in 0..3000 {
        let mut text = REVISE.to_owned();
        for _ in 0..random.usize(1..5) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..3));
            text.replace_range(start..end, pieces[random.usize(..pieces.len())]);
        }
        let read = status(&text, "prompt");
        assert_ne!(read, Ok(VerdictStatus::Accepted), "{text}");
        answered += usize::from(read.is_ok());
    }
    assert!(answered > 50, "the damage left too little to test");
}

#[test]
fn huge_and_deep_output_is_read_to_an_end() {
    for piece in ["{", "{\"a\":", "{\"a\" ", "{\"status\":[[[["] {
        assert!(status(&piece.repeat(20_000), "prompt").is_err());
    }
    let log = "{\"level\": \"info\"} {'python': 1}\n".repeat(5000);
    assert_eq!(
        status(&format!("{log}{ACCEPT}"), "prompt"),
        Ok(VerdictStatus::Accepted)
    );
}
