//! A finding's life, and who is asked.

use galley_contract::*;
use galley_review::*;
use serde_json::json;

use crate::support::*;

const F1: FindingId = FindingId(1);

#[test]
fn fixed_then_back_is_a_regression() {
    let mut story = Story::with_bug("high");
    story.edit(|lines| lines[29] = "guarded".into());
    story.supervise(rules("fixed"));
    story.edit(|lines| {
        lines.splice(0..0, vec!["header".to_owned(); 10]);
    });
    story.supervise(reports([report(40, BUG, "high")]));
    story.touch();
    story.supervise(rules("still_present"));

    let counts = |r: &Round| {
        (
            r.score_before,
            r.score,
            [&r.new, &r.addressed, &r.regressed, &r.persistent].map(Vec::len),
        )
    };
    assert_eq!(
        story.ledger.rounds().iter().map(counts).collect::<Vec<_>>(),
        [
            (None, 85, [1, 0, 0, 0]),
            (Some(85), 100, [0, 1, 0, 0]),
            (Some(100), 85, [0, 0, 1, 0]),
            (Some(85), 85, [0, 0, 0, 1])
        ]
    );
    let fix = &story.first().history[1];
    assert_eq!(
        (fix.round, &fix.tree, &*fix.by, &*fix.reason),
        (2, &Some(tree(1)), SUPERVISOR, "I looked")
    );
}

#[test]
fn closing_needs_other_work_and_a_new_report_is_that() {
    let mut story = Story::with_bug("high");
    for ruling in ["fixed", "not_relevant", "dismissed"] {
        story.supervise(rules(ruling));
        assert_eq!(story.states(), ["open"]);
    }
    story.subject.report = Some("second report".into());
    assert_eq!(story.ledger.look(SUPERVISOR, &story.subject), Look::Full);
    story.supervise(rules("not_relevant"));
    assert_eq!(story.states(), ["obsolete"]);
}

#[test]
fn only_those_who_raised_a_finding_close_it_and_they_must_agree() {
    let mut story = Story::new(&["a", "b"]);
    story.round(["a", "b"].map(|name| (name, reports([report(30, BUG, "high")]))));
    assert_eq!(story.first().reviewers, ["a", "b"]);
    story.touch();
    story.supervise(rules("fixed"));
    story.round([("a", rules("fixed")), ("b", rules("still_present"))]);
    assert_eq!(story.states(), ["open"]);

    story.touch();
    story.settings.reviewers.clear();
    assert_eq!(
        story.ledger.findings_for(SUPERVISOR, &story.settings).len(),
        1
    );
    story.supervise(rules("fixed"));
    assert_eq!(story.states(), ["fixed"]);
}

#[test]
fn an_unsure_finding_opens_when_a_second_reviewer_agrees() {
    for (severity, bar) in [
        ("critical", 0.5),
        ("high", 0.6),
        ("medium", 0.6),
        ("low", 0.8),
    ] {
        let mut story = Story::new(&["second"]);
        let unsure = with(report(30, BUG, severity), "confidence", bar - 0.01);
        story.supervise(reports([
            unsure.clone(),
            with(report(1, "Other", severity), "confidence", bar),
        ]));
        story.supervise(reports([unsure.clone()]));
        assert_eq!(story.states(), ["held", "open"]);
        story.round([("second", reports([unsure]))]);
        assert_eq!(story.states(), ["open", "open"]);
    }
}

#[test]
fn a_dismissed_finding_stays_so_until_its_code_changes() {
    let mut story = Story::new(&["second"]);
    let bug = || reports([report(30, BUG, "high")]);
    story.round([(SUPERVISOR, reports([])), ("second", bug())]);
    assert!(!story.needs_round());
    story
        .ledger
        .dispute(F1, "the caller checks it", "executor")
        .unwrap();
    assert!(story.needs_round());
    assert_eq!(story.due(), [SUPERVISOR]);
    assert_eq!(
        story.ledger.findings_for(SUPERVISOR, &story.settings)[0]
            .dispute
            .as_deref(),
        Some("the caller checks it")
    );

    story.round([(SUPERVISOR, rules("dismissed")), ("second", bug())]);
    assert_eq!(story.last_round().dismissed, [F1]);
    assert!(story.is_accepted() && !story.needs_round());
    assert_eq!(
        story.ledger.dismissed_findings()[0].reason,
        "the caller checks it"
    );
    let rule = format!("- Do not report \"{BUG}\" in calc.txt: the caller checks it");
    assert_eq!(story.first().suggested_rule(), Some(rule));

    story.touch();
    story.round([("second", bug())]);
    assert_eq!(story.states(), ["dismissed"]);
    story.edit(|lines| lines[29] = "rewritten".into());
    story.round([("second", bug())]);
    assert_eq!(
        (story.states(), &story.last_round().regressed),
        (vec!["open"], &vec![F1])
    );
}

#[test]
fn rulings_from_outside_say_what_is_wrong_with_them() {
    let mut story = Story::with_bug("high");
    let mut dismiss = |id, reason| {
        story
            .ledger
            .dismiss(FindingId(id), reason, "me")
            .map_err(|error| error.to_string())
    };
    assert_eq!(
        dismiss(7, "no").unwrap_err(),
        "there is no finding F7; the open ones are F1"
    );
    assert_eq!(
        dismiss(1, " ").unwrap_err(),
        "give a reason why F1 does not hold; reviewers are shown it"
    );
    assert_eq!(dismiss(1, "no"), Ok(()));
    assert_eq!(
        dismiss(1, "no").unwrap_err(),
        "F1 is dismissed, not open, so it needs no ruling"
    );
    story.supervise(reports([]));
    assert_eq!(story.last_round().dismissed, [F1]);
}

#[test]
fn a_reviewer_sits_out_then_catches_up_in_the_same_round() {
    let mut story = Story::new(&["second"]);
    assert_eq!(story.due(), [SUPERVISOR, "second"]);
    story.round([
        (SUPERVISOR, reports([report(30, BUG, "high")])),
        ("second", reports([])),
    ]);
    story.touch();
    assert_eq!(story.due(), [SUPERVISOR]);
    story.supervise(rules("fixed"));
    assert_eq!(story.decide(), Decision::CatchUp(vec!["second".into()]));
    let delta = Look::Delta {
        tree: tree(0),
        base: story.subject.base.clone(),
    };
    assert_eq!(
        ["second", SUPERVISOR].map(|name| story.ledger.look(name, &story.subject)),
        [delta, Look::Unchanged]
    );

    story.record(
        &[answer("second", reports([report(30, BUG, "high")]))],
        true,
    );
    let round = story.last_round();
    assert_eq!(
        (round.number, round.score, &round.persistent),
        (2, 85, &vec![F1])
    );
    assert!(round.addressed.is_empty() && round.regressed.is_empty());
}

#[test]
fn a_new_brief_brings_everyone_back_for_a_full_look() {
    let mut story = Story::new(&["second"]);
    story.round([(SUPERVISOR, reports([])), ("second", reports([]))]);
    story.touch();
    story.subject.brief = "two".into();
    assert_eq!(story.due(), [SUPERVISOR, "second"]);
    assert_eq!(story.ledger.look("second", &story.subject), Look::Full);
}

#[test]
fn a_reviewer_joins_with_its_paths_and_stays_for_its_findings() {
    let mut story = Story::new(&["sql"]);
    story.settings.reviewers[0]
        .paths
        .allow("*.sql", None)
        .unwrap();
    assert_eq!(story.due(), [SUPERVISOR]);
    story.changed.push(path("q.sql"));
    assert_eq!(story.due(), [SUPERVISOR, "sql"]);
    story.round([(
        "sql",
        reports([json!({"file": "q.sql", "title": "Slow", "severity": "high"})]),
    )]);
    story.touch();
    assert_eq!(
        (story.changed.len(), story.due()),
        (1, vec![SUPERVISOR.to_owned(), "sql".to_owned()])
    );
}

#[test]
fn a_pick_leaves_out_only_those_it_passed_over() {
    let mut story = Story::new(&["a", "b", "late"]);
    story.settings.auto_select = true;
    let members = |picked: &str| {
        let offered = Panel::new(&story.settings, &story.changed, None);
        let pick = Pick::new(
            &offered.members()[..2],
            &Selection {
                reviewers: vec![picked.into()],
            },
        );
        let panel = Panel::new(&story.settings, &story.changed, Some(&pick));
        panel
            .members()
            .iter()
            .map(|member| member.name.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(members("B"), ["b", "late"]);
    assert_eq!(members("nobody"), ["a", "b", "late"]);
}

#[test]
fn a_stored_ledger_with_lost_rounds_keeps_ids_and_goes_on() {
    let mut story = Story::with_bug("high");
    let mut stored = serde_json::to_value(&story.ledger).unwrap();
    stored["findings"][0]["id"] = json!("F7");
    stored["rounds"] = json!([]);
    stored["standings"] = json!({});
    stored["lost_rounds"] = json!(2);
    story.ledger = serde_json::from_value(stored).unwrap();
    story.edit(|lines| lines.rotate_left(35));
    story.supervise(reports([
        report(55, BUG, "high"),
        report(1, "Other", "low"),
    ]));
    let round = story.last_round();
    assert_eq!((round.number, round.score_before), (3, Some(85)));
    assert_eq!(
        (&round.persistent, &round.new),
        (&vec![FindingId(7)], &vec![FindingId(8)])
    );
}
