//! Reading what models write.

use galley_contract::*;
use galley_review::check_answer;
use serde_json::json;

use crate::support::*;

#[test]
fn sloppy_places_are_understood() {
    let cases = [
        ("./src/calc.txt", Some(30), Some("src/calc.txt:30")),
        ("b/src/calc.txt", Some(30), Some("src/calc.txt:30")),
        (
            "/home/me/worktree/src/calc.txt",
            Some(30),
            Some("src/calc.txt:30"),
        ),
        ("src\\calc.txt", Some(30), Some("src/calc.txt:30")),
        ("`src/calc.txt:12-14`", None, Some("src/calc.txt:12")),
        ("src/calc.txt#L7", None, Some("src/calc.txt:7")),
        ("calc.txt", Some(9999), Some("src/calc.txt:60")),
        ("src/calc.txt", Some(0), Some("src/calc.txt")),
        ("b/real.txt", Some(1), Some("b/real.txt:1")),
        (
            "tests/to_be_written.rs",
            Some(3),
            Some("tests/to_be_written.rs:3"),
        ),
        ("/etc/passwd", Some(1), None),
        ("../../é:", Some(1), None),
        ("", Some(1), None),
    ];
    for (file, line, place) in cases {
        let mut story = Story::new(&[]);
        story.submit(
            ["src/calc.txt", "b/real.txt", "real.txt"]
                .map(|name| (name.into(), numbered(60)))
                .into(),
            None,
        );
        story.supervise(reports([
            json!({"file": file, "line": line, "title": BUG, "severity": "high"}),
        ]));
        assert_eq!(story.first().place().as_deref(), place, "{file}");
    }
}

#[test]
fn sloppy_ids_are_understood() {
    for id in ["f1", " F1 ", "#F1", "F-1", "1"] {
        let mut story = Story::with_bug("high");
        story.touch();
        story.supervise(with(
            reports([]),
            "fix_verifications",
            json!([{"id": id, "status": "fixed"}]),
        ));
        assert_eq!(story.states(), ["fixed"], "{id}");
    }
}

#[test]
fn only_reports_that_nearly_say_the_same_are_one_finding() {
    let count = |first: &str, second: &str| {
        let mut story = Story::new(&["second"]);
        story.round([
            (SUPERVISOR, reports([report(30, first, "high")])),
            ("second", reports([report(32, second, "high")])),
        ]);
        story.ledger.findings().len()
    };
    let same = [
        (BUG, "Possible division by zero when count is zero"),
        (
            "Missing authorization check on delete",
            "No authorization check before the delete",
        ),
        (
            "`loadUser` dereferences a deleted account and returns status 500",
            "Dereferencing deleted accounts in load_user gives a 500",
        ),
        ("计数为零时除以零", "当计数为零时会除以零"),
    ];
    let different = [
        (BUG, "Connection is never closed"),
        (BUG, "The count overflows"),
        (BUG, "Division rounds down"),
        ("Missing null check on user", "Missing null check on order"),
        ("Unused variable", "Unused import"),
        ("Unused variable x", "Unused import os"),
        ("Timeout is too short", "Timeout is not configurable"),
        (BUG, "Rename count to total"),
        (BUG, "The error message for a zero count is unclear"),
        ("Missing null check", "Missing bounds check"),
        ("Missing error handling", "Missing tests"),
        (
            "SQL injection in the query builder",
            "Typo in the query builder",
        ),
        (
            "parse_config ignores the locale",
            "parse_config has too many parameters",
        ),
        ("Problem 1", "Problem 2"),
        ("The config file leaks", "The confirm file leaks"),
        ("load_user_profile leaks", "load_user_profile is slow"),
        (
            "The retry delay of the upload client went from 30 to 5",
            "The retry delay of the upload client went from 10 to 60",
        ),
    ];
    let wrong: Vec<_> = same
        .iter()
        .filter(|(a, b)| count(a, b) != 1 || count(b, a) != 1)
        .collect();
    assert!(wrong.is_empty(), "kept apart: {wrong:?}");
    let wrong: Vec<_> = different
        .iter()
        .filter(|(a, b)| count(a, b) != 2 || count(b, a) != 2)
        .collect();
    assert!(wrong.is_empty(), "merged: {wrong:?}");
}

#[test]
fn the_same_words_four_lines_away_are_another_finding() {
    let mut story = Story::with_bug("high");
    story.supervise(reports([report(33, BUG, "high"), report(34, BUG, "high")]));
    assert_eq!(
        story
            .ledger
            .findings()
            .iter()
            .map(|f| f.line)
            .collect::<Vec<_>>(),
        [Some(30), Some(34)]
    );
}

#[test]
fn similar_entries_of_one_answer_stay_apart() {
    let [user, order] =
        ["user", "order"].map(|name| report(30, &format!("Missing null check on {name}"), "high"));
    let mut story = Story::new(&[]);
    story.supervise(reports([user.clone(), user.clone()]));
    story.supervise(reports([order, user]));
    assert_eq!(
        (&story.last_round().persistent, &story.last_round().new),
        (&vec![FindingId(1)], &vec![FindingId(2)])
    );
}

#[test]
fn a_cited_id_counts_unless_the_reviewer_made_it_up() {
    let numbered_f1 = |line, title| reports([with(report(line, title, "high"), "id", "F1")]);
    let mut story = Story::new(&["second"]);
    story.round([
        (SUPERVISOR, numbered_f1(30, BUG)),
        ("second", numbered_f1(5, "Connection is never closed")),
    ]);
    story.touch();
    story.supervise(numbered_f1(50, "Still broken"));
    assert_eq!(
        story
            .ledger
            .findings()
            .iter()
            .map(|f| f.line)
            .collect::<Vec<_>>(),
        [Some(50), Some(5)]
    );
}

#[test]
fn an_approval_has_to_rule_on_everything() {
    let mut story = Story::with_bug("high");
    story.changed.push(path("other/big.txt"));
    let omitted = [("big.txt", true), ("Cargo.lock", false)].map(|(name, must_open)| OmittedFile {
        path: path(name),
        added: 1,
        removed: 0,
        must_open,
    });
    let diff = DiffPayload {
        mode: DiffMode::Full,
        text: String::new(),
        omitted: omitted.into(),
        full_patch: "/p".into(),
    };
    let request = story.request(diff);

    let bare =
        verdict(json!({"status": "accepted", "reviewed_files": ["/checkout/other/big.txt"]}));
    assert_eq!(
        check_answer(&request, &bare, true).unwrap_err(),
        "The answer says `accepted`, but `acceptance` has no ruling on AC1; \
         `fix_verifications` has no ruling on F1; `reviewed_files` lacks big.txt, \
         which the diff omitted and you have to open."
    );
    assert!(
        !check_answer(&request, &bare, false)
            .unwrap_err()
            .contains("AC1")
    );
    assert_eq!(
        check_answer(
            &request,
            &verdict(json!({"status": "needs_revision"})),
            true
        ),
        Ok(())
    );
    let whole = with(
        with(rules("fixed"), "status", "accepted"),
        "reviewed_files",
        json!(["/checkout/big.txt"]),
    );
    assert_eq!(check_answer(&request, &verdict(whole), true), Ok(()));
}

#[test]
fn stored_text_is_small_printable_and_free_of_secrets() {
    let token = format!("ghp_{}", random(36));
    let mut story = Story::new(&[]);
    story.edit(|lines| lines[29] = format!("{token} {}", "long ".repeat(50_000)));
    let long = format!("\x1b[31m{token} {}", "é".repeat(50_000));
    story.supervise(with(
        reports([with(report(30, &long, "high"), "detail", &*long)]),
        "summary",
        &*long,
    ));
    let stored = serde_json::to_string(&story.ledger).unwrap();
    assert!(
        stored.len() < 7000 && !stored.contains(&token[..12]) && !stored.contains("u001b"),
        "{stored}"
    );
}
