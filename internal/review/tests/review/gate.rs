use galley_contract::*;
use galley_review::*;
use serde_json::json;

use crate::support::*;

const F1: FindingId = FindingId(1);

fn result(id: &str, passed: bool) -> CheckResult {
    CheckResult {
        id: id.into(),
        command: "make test".into(),
        required: true,
        passed,
        flaky: false,
        failed_commands: vec![],
        output: "2 failed\n".into(),
        duration_ms: 0,
        log: "log".into(),
        exit_code: None,
        timed_out: false,
    }
}

fn revise(feedback: &[&str]) -> Decision {
    Decision::Revise {
        feedback: feedback.iter().map(|text| text.to_string()).collect(),
    }
}

fn person(why: &str) -> Decision {
    Decision::NeedsPerson(why.replace("BUG", BUG))
}

#[test]
fn rulings_decide_and_the_status_does_not() {
    let decide = |answer| {
        let mut story = Story::new(&[]);
        story.supervise(answer);
        story.decide()
    };
    for harmless in [
        vec![],
        vec![report(1, "Long name", "low")],
        vec![with(report(1, BUG, "critical"), "pre_existing", true)],
    ] {
        assert!(matches!(decide(reports(harmless)), Decision::Accept(_)));
    }
    assert_eq!(
        decide(json!({"status": "needs_revision", "summary": "not yet"})),
        revise(&[
            "The supervisor says: not yet",
            "AC1 (It works) was not confirmed by the supervisor."
        ])
    );
    let both = json!([
        {"id": "AC1", "status": "satisfied"},
        {"id": "ac1", "status": "not_satisfied", "evidence": "no test"},
    ]);
    assert_eq!(
        decide(json!({"status": "accepted", "acceptance": both})),
        revise(&["AC1 (It works) is not satisfied: no test"])
    );
    assert_eq!(
        decide(with(reports([]), "status", "hard_stop")),
        Decision::HardStop("The supervisor asks to stop.".into())
    );
    assert_eq!(
        decide(with(reports([]), "status", "needs_supervisor_review")),
        person("The supervisor asks for a person's decision.")
    );
}

#[test]
fn a_refusal_with_nothing_else_to_go_by_is_not_an_approval() {
    let mut story = Story::new(&[]);
    story.criteria.clear();
    story.supervise(json!({"status": "needs_revision"}));
    assert_eq!(
        story.decide(),
        revise(&["The supervisor asks for a revision."])
    );
}

#[test]
fn approvals_and_clearances_hold_for_one_tree() {
    let mut story = Story::new(&[]);
    story.supervise(reports([]));
    let elsewhere = check_paths(&tree(9), &[], &[], &Settings::default()).unwrap();
    assert!(matches!(
        story.gate(|gate, _| gate.decide(&elsewhere)),
        Decision::NeedsPerson(_)
    ));
    story.touch();
    assert_eq!(story.decide(), Decision::CatchUp(vec![SUPERVISOR.into()]));
    story.supervise(json!({"status": "accepted"}));
    assert!(!story.is_accepted());
}

#[test]
fn another_reviewers_stop_goes_to_a_person_and_is_asked_again() {
    let mut story = Story::new(&["second"]);
    story.round([
        (SUPERVISOR, reports([])),
        (
            "second",
            json!({"status": "hard_stop", "summary": "drops a table"}),
        ),
    ]);
    assert_eq!(
        story.decide(),
        person("The reviewer second asks to stop: drops a table")
    );
    assert_eq!(story.due(), [SUPERVISOR, "second"]);
}

#[test]
fn a_stuck_blocker_goes_to_a_person_and_a_requeue_counts_anew() {
    let mut story = Story::with_bug("high");
    for _ in 0..2 {
        for _ in 0..3 {
            assert!(matches!(story.decide(), Decision::Revise { .. }));
            story.touch();
            story.supervise(rules("still_present"));
        }
        assert_eq!(
            story.decide(),
            person("F1 calc.txt:30 BUG (high) is still open after 3 more rounds.")
        );
        story.since_round = story.ledger.round();
    }
}

#[test]
fn a_second_dispute_goes_to_a_person() {
    let mut story = Story::with_bug("high");
    story.ledger.dispute(F1, "no", "executor").unwrap();
    story
        .ledger
        .dispute(F1, "no, said again after a crash", "executor")
        .unwrap();
    story.supervise(rules("still_present"));
    let rejected =
        format!("F1 calc.txt:30 {BUG} (high) stands, and the dispute was rejected: I looked");
    assert_eq!(
        (story.states(), story.decide()),
        (vec!["open"], revise(&[&rejected]))
    );
    story.ledger.dispute(F1, "still no", "executor").unwrap();
    story.supervise(rules("still_present"));
    assert_eq!(
        story.decide(),
        person("F1 calc.txt:30 BUG (high) was disputed twice.")
    );
    story.since_round = story.ledger.round();
    assert_eq!(story.decide(), revise(&[&rejected]));
}

#[test]
fn only_a_person_dismisses_a_critical() {
    let mut story = Story::with_bug("critical");
    story.ledger.dispute(F1, "no", "executor").unwrap();
    story.supervise(rules("dismissed"));
    let why = "F1 calc.txt:30 BUG (critical) is disputed and the reviewer agrees, \
               but only a person may dismiss it.";
    assert_eq!(
        (story.states(), story.decide()),
        (vec!["disputed"], person(why))
    );
    story.ledger.dismiss(F1, "agreed", "me").unwrap();
    assert!(story.is_accepted());
}

#[test]
fn the_pass_policy_holds() {
    let mut story = Story::new(&[]);
    story.supervise(reports([
        with(report(30, BUG, "high"), "category", "Safety"),
        report(1, "Long name", "low"),
    ]));
    story.settings.policy.unresolved_high_findings_allowed = 1;
    assert!(story.is_accepted());

    let dimension = |id: &str, weight| Dimension {
        id: id.into(),
        weight,
        required: true,
        pass: String::new(),
    };
    story.settings.dimensions = vec![dimension("safety", 4.0), dimension("style", 1.0)];
    assert_eq!(
        (story.ledger.score(&story.settings), story.is_accepted()),
        (75, false)
    );
    story.settings.policy.required_dimensions_must_pass = false;
    story.settings.policy.min_score = 75;
    assert!(story.is_accepted());
    story.settings.policy.min_score = 76;
    assert_eq!(
        story.decide(),
        revise(&["The score is 75 and has to reach 76; each open finding lowers it."])
    );

    story.settings.policy.min_score = 0;
    story.supervise(reports([report(50, "Connection is never closed", "high")]));
    assert!(!story.is_accepted());
    story.supervise(reports(
        [5, 10, 15].map(|line| report(line, "Data loss", "critical")),
    ));
    assert_eq!(story.last_round().score, 0);
}

#[test]
fn the_checks_supervisor_accepts_only_checks_that_ran_and_passed() {
    let mut story = Story::new(&[]);
    story.settings.supervisor = None;
    assert!(story.due().is_empty() && matches!(story.decide(), Decision::NeedsPerson(_)));
    story.checks = vec![check("tests", "make test")];
    assert_eq!(
        story.decide(),
        revise(&["The check tests has not run on this tree."])
    );
    story.results = vec![result("tests", false)];
    assert_eq!(
        story.decide(),
        revise(&["The check tests failed: make test\n2 failed"])
    );
    story.results = vec![
        result("tests", true),
        CheckResult {
            required: false,
            ..result("lint", false)
        },
    ];
    assert!(story.is_accepted());
}

#[test]
fn an_overruling_lists_what_it_overrules() {
    let mut story = Story::new(&["second"]);
    story.supervise(json!({"status": "needs_revision", "findings": [report(30, BUG, "high")]}));
    story.results = vec![result("tests", false)];
    let (accepted, overruled) = story.gate(|gate, cleared| gate.overrule(cleared));
    assert_eq!(accepted.tree(), &tree(0));
    assert_eq!(
        overruled,
        [
            "The check tests failed: make test",
            "AC1 (It works) was not confirmed by the supervisor.",
            &format!("F1 calc.txt:30 {BUG} (high) is open."),
            "The reviewer second has not seen all of this tree.",
        ]
    );
}

#[test]
fn an_optional_check_and_a_criterion_may_share_an_id() {
    for optional_command in ["make lint", "make test"] {
        let mut story = Story::new(&[]);
        story.supervise(reports([]));
        let optional = Check {
            required: false,
            ..check("AC1", optional_command)
        };
        story.checks = vec![optional, check("AC1", "make test")];
        let optional_result = |passed| CheckResult {
            command: optional_command.into(),
            required: false,
            ..result("AC1", passed)
        };
        story.results = vec![optional_result(false), result("AC1", true)];
        assert!(story.is_accepted());
        story.results = vec![optional_result(true)];
        let not_run = revise(&["The check AC1 has not run on this tree."]);
        assert_eq!(story.decide(), not_run);
    }
}
