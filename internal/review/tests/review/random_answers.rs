//! Random answers against an oracle that knows only what was said, by whom and on which tree.

use std::collections::BTreeMap;

use galley_contract::{FindingId, FindingState, SUPERVISOR, TreeId};
use galley_review::Decision;
use serde_json::json;

use crate::support::*;

const NAMES: [&str; 3] = [SUPERVISOR, "a", "b"];
/// Far apart, on lines that never change, so that each has one id for good.
const FAULTS: [(u32, &str); 4] = [(10, "critical"), (20, "high"), (30, "medium"), (40, "low")];

#[derive(Default)]
struct Fault {
    open: bool,
    dismissed: bool,
    disputed: bool,
    raisers: Vec<&'static str>,
    last_seen: Option<TreeId>,
}

#[test]
fn nothing_closes_without_a_ruling_and_no_blocker_is_accepted() {
    let mut closings = 0;
    let mut acceptances = 0;
    for seed in 0..250 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut story = Story::new(&NAMES[1..]);
        let mut faults: [Fault; 4] = Default::default();
        let mut last_word: BTreeMap<&str, (TreeId, bool)> = BTreeMap::new();
        let id_of = |story: &Story, fault: usize| -> Option<FindingId> {
            story
                .ledger
                .findings()
                .iter()
                .find(|f| f.line == Some(FAULTS[fault].0))
                .map(|f| f.id)
        };

        for step in 0..12 {
            let context = format!("seed {seed}, step {step}");
            if rng.u8(0..3) > 0 {
                story.touch();
            }
            let tree = story.subject.tree.clone();
            let chosen = rng.usize(0..4);
            if let Some(id) = id_of(&story, chosen)
                && faults[chosen].open
            {
                let fault = &mut faults[chosen];
                if rng.u8(0..8) == 0 {
                    story.ledger.dismiss(id, "no", "me").unwrap();
                    fault.open = false;
                    fault.dismissed = true;
                } else if rng.bool() {
                    story.ledger.dispute(id, "no", "executor").unwrap();
                    fault.disputed = true;
                }
            }

            let mut answers = Vec::new();
            let mut said = Vec::new();
            for name in NAMES {
                if rng.u8(0..5) == 0 {
                    continue;
                }
                let mut findings = Vec::new();
                let mut rulings = Vec::new();
                for (index, (line, severity)) in FAULTS.into_iter().enumerate() {
                    if rng.u8(0..16) == 0 {
                        findings.push(report(line, BUG, severity));
                        said.push((index, name, "reported"));
                    }
                    if let Some(id) = id_of(&story, index)
                        && rng.bool()
                    {
                        let status = rng
                            .choice([
                                "fixed",
                                "fixed",
                                "not_relevant",
                                "still_present",
                                "dismissed",
                            ])
                            .unwrap();
                        rulings.push(json!({"id": id, "status": status}));
                        said.push((index, name, status));
                    }
                }
                let status = if rng.u8(0..12) == 0 {
                    "hard_stop"
                } else {
                    rng.choice(["accepted", "needs_revision"]).unwrap()
                };
                let met = rng.u8(0..6) > 0;
                let acceptance = [
                    json!({"id": "AC1", "status": if met { "satisfied" } else { "not_satisfied" }}),
                ];
                last_word.insert(
                    name,
                    (
                        tree.clone(),
                        status != "hard_stop" && (met || name != SUPERVISOR),
                    ),
                );
                let value = json!({
                    "status": status,
                    "acceptance": acceptance,
                    "findings": findings,
                    "fix_verifications": rulings,
                });
                answers.push(answer(name, value));
            }
            story.record_unchecked(&answers, rng.u8(0..4) == 0);

            for (index, fault) in faults.iter_mut().enumerate() {
                let by = |what: &[&str]| -> Vec<&'static str> {
                    said.iter()
                        .filter(|(i, _, word)| *i == index && what.contains(word))
                        .map(|said| said.1)
                        .collect()
                };
                let reporters = by(&["reported"]);
                let state = id_of(&story, index).map(|id| story.ledger.finding(id).unwrap().state);
                let is_open = matches!(state, Some(FindingState::Open | FindingState::Disputed));
                if fault.open && state == Some(FindingState::Dismissed) {
                    assert!(
                        fault.disputed && index != 0 && by(&["dismissed"]).contains(&SUPERVISOR),
                        "{context}"
                    );
                    fault.dismissed = true;
                } else if fault.open && !is_open {
                    let entitled = |name: &&str| {
                        fault.raisers.contains(name) || (fault.disputed && *name == SUPERVISOR)
                    };
                    assert!(
                        by(&["fixed", "not_relevant"]).iter().any(entitled),
                        "{context}: closed with no ruling"
                    );
                    assert!(
                        reporters.is_empty() && fault.last_seen.as_ref() != Some(&tree),
                        "{context}: still there"
                    );
                    let objector = by(&["still_present"])
                        .iter()
                        .any(|name| fault.raisers.contains(name));
                    assert!(
                        fault.disputed || !objector,
                        "{context}: closed though rulings differ"
                    );
                    closings += 1;
                } else if !fault.open {
                    assert_eq!(
                        is_open,
                        !reporters.is_empty() && !fault.dismissed,
                        "{context}"
                    );
                }
                if !reporters.is_empty() {
                    fault.last_seen = Some(tree.clone());
                }
                fault.raisers.extend(reporters);
                fault.open = is_open;
                fault.disputed &= state == Some(FindingState::Disputed);
            }

            let unblocked = faults[..3].iter().all(|fault| !fault.open);
            let all_content = NAMES
                .iter()
                .all(|name| last_word.get(name) == Some(&(tree.clone(), true)));
            let accepted = matches!(story.decide(), Decision::Accept(_));
            assert_eq!(accepted, unblocked && all_content, "{context}");
            acceptances += usize::from(accepted);
        }
    }
    assert!(
        closings > 100 && acceptances > 100,
        "too tame to show much: {closings} closings, {acceptances} acceptances"
    );
}
