//! The changes between two ledgers: that they are complete, and that they are small.

use fastrand::Rng;
use galley_contract::*;
use galley_review::*;
use serde_json::{Value, json};

use crate::support::*;

const NAMES: [&str; 2] = [SUPERVISOR, "second"];

fn random_answer(rng: &mut Rng, story: &Story, name: &str) -> Answer {
    let mut findings = Vec::new();
    for _ in 0..rng.usize(..3) {
        findings.push(json!({
            "file": rng.choice(story.changed.iter()),
            "line": rng.choice([Value::Null, json!(5), json!(6), json!(20), json!(50)]),
            "title": rng.choice([BUG, "Connection is never closed", "Long name"]),
            "detail": rng.choice(["", "It shows under load."]),
            "category": rng.choice(["", "safety"]),
            "severity": rng.choice(["low", "high", "critical"]),
            "confidence": rng.choice([0.3, 0.7, 1.0]),
            "pre_existing": rng.u8(..4) == 0,
        }));
    }
    let mut rulings = Vec::new();
    for finding in story.ledger.findings() {
        let status = rng.choice(["fixed", "still_present", "still_present", "dismissed"]);
        let reason = rng.choice(["", "I looked"]);
        rulings.push(json!({"id": finding.id, "status": status, "reason": reason}));
    }
    let mut value = with(reports(findings), "fix_verifications", rulings);
    value["summary"] = json!(rng.choice(["", "Close", "Far"]));
    value["residual_risks"] = json!(vec!["Load"; rng.usize(..2)]);
    value["discussion_items"] = json!(vec!["Naming"; rng.usize(..2)]);
    Answer {
        unopened: vec![path("big.txt"); rng.usize(..2)],
        ..answer(name, value)
    }
}

fn random_step(rng: &mut Rng, story: &mut Story) {
    let open = story.ledger.findings().iter().filter(|it| it.is_open());
    let open: Vec<FindingId> = open.map(|finding| finding.id).collect();
    let mut files = story.files();
    let (name, mut lines) = files.pop_first().unwrap();
    match (rng.u8(..10), rng.choice(open)) {
        (0, Some(id)) => story.ledger.dismiss(id, "no", "me").unwrap(),
        (1 | 2, Some(id)) => {
            let reason = rng.choice(["no", "never"]).unwrap();
            story.ledger.dispute(id, reason, "executor").unwrap();
        }
        (3, _) => {
            let rules = rng.choice([None, Some(""), Some("No panics.")]).unwrap();
            story.ledger.seat(&judges(&story.settings, rules));
        }
        (4, _) => {
            let renamed = format!("x{name}");
            story.submit([(renamed.clone(), lines)].into(), Some((&name, &renamed)));
        }
        (5 | 6, _) => {
            let start = rng.usize(..lines.len() - 2);
            let added = vec![format!("line {}", rng.u32(..)); rng.usize(1..4)];
            lines.splice(start..start + rng.usize(..3), added);
            story.submit([(name, lines)].into(), None);
        }
        _ => {
            let names = &NAMES[rng.usize(..2)..];
            let answers = names.iter().map(|name| random_answer(rng, story, name));
            let answers: Vec<Answer> = answers.collect();
            story.record_unchecked(&answers, rng.u8(..3) == 0);
        }
    }
}

#[test]
fn changes_lead_from_any_ledger_to_any_other_and_never_panic_on_a_third() {
    let mut ledgers = vec![Ledger::default()];
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        let mut story = Story::new(&NAMES[1..]);
        for step in 0..30 {
            let before = story.ledger.clone();
            random_step(&mut rng, &mut story);
            let ledger = &story.ledger;
            assert_changes_lead(&before, ledger);
            assert_eq!(ledger.changes_since(ledger), LedgerChanges::default());

            let recent = &ledgers[ledgers.len() - 1 - rng.usize(..=step)];
            assert_changes_lead(recent, ledger);
            assert_changes_lead(ledger, recent);
            let unrelated = &ledgers[rng.usize(..ledgers.len())];
            assert_changes_lead(unrelated, ledger);
            unrelated.clone().apply(ledger.changes_since(&before));
            ledgers.push(story.ledger.clone());
        }
    }
}

#[test]
fn changes_that_make_no_sense_do_nothing() {
    let story = Story::with_bug("high");
    let changes = json!({
        "rounds_kept": usize::MAX,
        "shifts": [{"file": "calc.txt", "first": 0, "last": u32::MAX, "by": i64::MAX}],
        "edits": [
            {"of": [["F9", "F2"]], "edit": {"state": "fixed"}},
            {"of": [["F1", "F4000000000"]], "edit": {"keep_rulings": usize::MAX}},
        ],
        "standings": {"nobody": null},
    });
    let mut ledger = story.ledger.clone();
    ledger.apply(serde_json::from_value(changes).unwrap());
    assert_eq!(ledger, story.ledger);
}

/// Stored journals depend on what `apply` fills in, so this pins it.
#[test]
fn the_stored_form_keeps_its_meaning() {
    let mut story = Story::with_bug("high");
    let mut ledger = story.ledger.clone();
    story.edit(|lines| lines.insert(0, "new".into()));
    story.supervise(rules("still_present"));
    let stored = json!({
        "rounds": [{
            "number": 2, "subject": story.subject, "at": "1970-01-01T00:00:00Z",
            "reviewers": [SUPERVISOR], "score_before": 85, "score": 85,
        }],
        "shifts": [{"file": "calc.txt", "first": 30, "last": 30, "by": 1}],
        "edits": [
            {"of": [["F1", "F1"]], "edit": "seen_now"},
            {
                "of": [["F1", "F1"]],
                "edit": {"ruled_now": {"by": SUPERVISOR, "kind": "still_present"}},
            },
            {"of": [["F1", "F1"]], "edit": {"reason": "I looked"}},
        ],
        "standings": {SUPERVISOR: {"status": "needs_revision"}},
        "anchored_in": tree(1),
    });
    assert_eq!(json!(story.ledger.changes_since(&ledger)), stored);
    ledger.apply(serde_json::from_value(stored).unwrap());
    assert_eq!(ledger, story.ledger);
}

/// Moves to the next tree, in which every line lies `shift` lines further down. The trees have no
/// text, which keeps long stories quick.
fn next_attempt(story: &mut Story, shift: u32) {
    story.subject.tree = tree(story.ledger.round() as usize + 1);
    let mut diff = file("calc.txt", Change::Modified, 0);
    diff.hunks.push(Hunk {
        old: 1..1,
        new: 1..1 + shift,
    });
    story
        .ledger
        .carry(&story.subject.tree, &[diff], &story.trees);
}

/// An answer that gives each of the reviewer's open findings a status and a reason of its own.
fn rule_on_all(
    story: &Story,
    name: &str,
    new: Vec<Value>,
    status: fn(u32) -> &'static str,
) -> Answer {
    let open = story.ledger.findings().iter();
    let own = open.filter(|it| it.is_open() && it.reviewers == [name]);
    let rulings = own.map(|it| json!({"id": it.id, "status": status(it.id.0), "reason": it.id}));
    let rulings: Vec<Value> = rulings.collect();
    answer(name, with(reports(new), "fix_verifications", rulings))
}

fn size(earlier: &Ledger, later: &Ledger) -> usize {
    let changes = later.changes_since(earlier);
    serde_json::to_string(&changes).unwrap().len()
}

#[test]
fn a_round_that_changes_no_finding_is_small() {
    let mut story = Story::new(&[]);
    story.subject.brief = digest("the goal");
    next_attempt(&mut story, 0);
    story.supervise(reports((1..=100).map(|n| report(n * 10, BUG, "low"))));
    let mut sizes = Vec::new();
    for _ in 0..2 {
        let earlier = story.ledger.clone();
        next_attempt(&mut story, 3);
        let answer = rule_on_all(&story, SUPERVISOR, vec![], |_| "still_present");
        story.record(&[answer], false);
        sizes.push(size(&earlier, &story.ledger));
    }
    assert_eq!(story.last_round().persistent.len(), 100);
    // The first of these rounds brings a hundred new reasons.
    assert!(sizes[1] < 750, "{sizes:?}");
}

#[test]
fn late_rounds_cost_no_more_than_early_ones() {
    let fates: [fn(u32) -> &'static str; 3] = [
        |_| "fixed",
        |_| "still_present",
        |id| {
            if id % 3 == 0 {
                "fixed"
            } else {
                "still_present"
            }
        },
    ];
    for fate in fates {
        let mut story = Story::new(&NAMES[1..]);
        let mut sizes = Vec::new();
        for round in 0..200 {
            let is_measured = (10..16).contains(&round) || round >= 194;
            let earlier = is_measured.then(|| story.ledger.clone());
            next_attempt(&mut story, 1);
            let mut answers = Vec::new();
            for (name, offset) in NAMES.into_iter().zip([10, 20]) {
                let new = vec![report(round * 30 + offset, BUG, "low")];
                answers.push(rule_on_all(&story, name, new, fate));
            }
            story.record_unchecked(&answers, false);
            sizes.extend(earlier.map(|earlier| size(&earlier, &story.ledger)));
        }
        assert_eq!(story.ledger.findings().len(), 400);
        let early: usize = sizes[..6].iter().sum();
        let late: usize = sizes[6..].iter().sum();
        assert!(late * 10 < early * 11, "{early} bytes, then {late}");
    }
}
