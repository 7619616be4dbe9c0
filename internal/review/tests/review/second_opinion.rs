//! A verifier's rulings on a round's new blockers.

use galley_contract::{FindingId, FindingState, Severity, VerifierRuling};
use galley_review::{Decision, Finding, RulingKind};
use serde_json::{Value, json};

use crate::support::*;

/// Holds a round with these reports, and then enters the rulings.
fn verify(story: &mut Story, found: Vec<Value>, rulings: Value) {
    let earlier = story.ledger.clone();
    story.supervise(reports(found));
    let rulings: Vec<VerifierRuling> = serde_json::from_value(rulings).unwrap();
    story
        .ledger
        .record_second_opinion(&earlier, &rulings, &story.settings);
    assert_changes_lead(&earlier, &story.ledger);
}

fn ruling(id: &str, ruling: &str, of: Option<&str>) -> Value {
    json!({"id": id, "ruling": ruling, "of": of, "reason": "Line 12 shows it"})
}

#[test]
fn a_refuted_finding_is_held_and_a_refuted_critical_goes_to_a_person() {
    let refuted = |severity| {
        let mut story = Story::new(&[]);
        verify(
            &mut story,
            vec![report(30, BUG, severity)],
            json!([ruling("F1", "refuted", None)]),
        );
        story
    };
    let high = refuted("high");
    assert!(high.is_accepted());
    assert_eq!(
        (high.states(), high.last_round().score),
        (vec!["held"], 100)
    );
    assert!(
        matches!(refuted("critical").decide(), Decision::NeedsPerson(why) if why.contains("Line 12"))
    );
}

#[test]
fn a_duplicate_joins_the_other_finding_with_the_higher_severity() {
    let mut story = Story::with_bug("low");
    story.touch();
    let found = vec![
        report(5, "An empty list crashes it", "critical"),
        report(50, "No guard", "high"),
    ];
    verify(
        &mut story,
        found,
        json!([
            ruling("F2", "duplicate", Some("F1")),
            ruling("F3", "duplicate", Some("F2"))
        ]),
    );
    assert_eq!(
        (story.states(), story.first().severity),
        (vec!["open"], Severity::Critical)
    );
    assert!(format!("{:?}", story.first().history).contains("An empty list crashes it"));
    assert!(story.last_round().new.is_empty());
}

#[test]
fn a_ruling_that_is_doubtful_or_was_not_asked_for_changes_nothing() {
    for rulings in [
        json!([ruling("F1", "refuted", None)]),
        json!([{"id": "F2", "ruling": "refuted", "reason": " "}]),
        json!([
            ruling("F2", "refuted", None),
            ruling("F2", "confirmed", None)
        ]),
        json!([ruling("F2", "duplicate", Some("F2"))]),
        json!([ruling("F2", "duplicate", Some("F9"))]),
        json!([ruling("F2", "duplicate", None)]),
    ] {
        let mut story = Story::with_bug("high");
        story.touch();
        verify(
            &mut story,
            vec![report(5, "It leaks", "high")],
            rulings.clone(),
        );
        assert_eq!(story.states(), ["open", "open"], "{rulings}");
    }
}

#[test]
fn whatever_a_verifier_says_no_fault_stops_blocking_without_its_ruling() {
    let mut set_aside = 0;
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut story = Story::new(&[]);
        for _ in 0..4 {
            story.touch();
            let earlier = story.ledger.clone();
            let found: Vec<Value> = (0..rng.usize(..4))
                .map(|_| {
                    let severity = rng.choice(["low", "medium", "high", "critical"]).unwrap();
                    report(rng.u32(1..6) * 10, BUG, severity)
                })
                .collect();
            story.supervise(reports(found));
            let before = story.ledger.clone();
            let rulings: Vec<Value> = (0..rng.usize(..6))
                .map(|_| {
                    let [id, of] = [(); 2].map(|()| format!("F{}", rng.u32(1..6)));
                    ruling(
                        &id,
                        rng.choice(["confirmed", "refuted", "duplicate"]).unwrap(),
                        Some(&of),
                    )
                })
                .collect();
            let typed: Vec<VerifierRuling> = serde_json::from_value(json!(rulings)).unwrap();
            story
                .ledger
                .record_second_opinion(&earlier, &typed, &story.settings);
            assert_changes_lead(&earlier, &story.ledger);

            let said = |id: FindingId, word: &str| {
                rulings
                    .iter()
                    .find(|it| it["id"] == json!(id) && it["ruling"] == word)
            };
            for finding in before.findings().iter().filter(|it| it.is_open()) {
                let was_open = earlier.finding(finding.id).is_some_and(Finding::is_open);
                let mut id = finding.id;
                // Follow it to the finding that stands for it now.
                let now = loop {
                    match story.ledger.finding(id) {
                        Some(now) if now.state != FindingState::Obsolete => break now,
                        _ => {
                            id = said(id, "duplicate").expect("a ruling")["of"]
                                .as_str()
                                .unwrap()
                                .parse()
                                .unwrap()
                        }
                    }
                };
                assert!(now.severity >= finding.severity, "seed {seed}");
                assert!(
                    !was_open || (now.id == finding.id && now.is_open()),
                    "seed {seed}"
                );
                if !now.is_open() {
                    assert!(
                        said(id, "refuted").is_some() && now.severity != Severity::Critical,
                        "seed {seed}"
                    );
                    assert_eq!(now.history.last().unwrap().kind, RulingKind::Refuted);
                    set_aside += 1;
                }
            }
        }
    }
    assert!(set_aside > 20, "too tame to show much: {set_aside}");
}
