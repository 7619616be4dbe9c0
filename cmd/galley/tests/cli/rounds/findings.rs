//! What becomes of a finding.

use galley_testkit::{accept, answer, decline, finding, revise};
use serde_json::json;

use super::{FIX, MAKE, asked, bug, each, states, text};
use crate::world;

#[test]
fn a_later_round_gets_only_the_delta_and_none_of_the_executors_claims() {
    let world = world();
    let claim = answer(json!({"status": "completed", "summary": "CLAIM: F1 is fixed"})).sh(FIX);
    let look_around =
        r#"ls "$(dirname "$(grep -o '/[^"]*diff.patch' "$GALLEY_REQUEST")")" > "$OUT/beside""#;
    let task = world.task("t").executor([MAKE.into(), claim]).budget(2);
    let task = task.supervisor([revise([bug()]), accept().verify("fixed").sh(look_around)]);
    let shown = world.run_task(&task);
    world.assert_accepted(&task, &["calc.txt"]);
    assert_eq!(each(&shown["rounds"], "/score"), json!([85, 100]));
    assert_eq!(each(&shown["rounds"], "/addressed"), json!([[], ["F1"]]));

    let second = &task.supervisor.calls()[1];
    assert_eq!(
        asked(&task.supervisor, "/diff/mode"),
        json!(["full", "delta"])
    );
    assert!(second.prompt.contains("+guarded") && !second.prompt.contains("line 50 "));
    assert_eq!(
        second.request["earlier_acceptance"][0]["status"],
        "not_satisfied"
    );
    assert!(
        !second.prompt.contains("CLAIM")
            && world
                .evidence("t", 2, "executor_result.json")
                .contains("CLAIM")
    );
    assert_eq!(world.wait_for("beside"), "diff.patch");
    let whole = std::fs::read_to_string(text(&second.request["diff"]["full_patch"])).unwrap();
    assert_eq!(whole, world.evidence("t", 2, "diff.patch"));
}

#[test]
fn a_finding_follows_its_line_through_an_insertion_and_a_rename() {
    let world = world();
    let moved = "(seq 7; cat calc.txt) > sums.txt; rm calc.txt";
    let task = world
        .task("t")
        .executor([MAKE, moved, "echo more >> sums.txt"])
        .budget(3);
    let task = task.supervisor([revise([bug()]), revise([]).verify("still_present")]);
    let shown = world.run_task(&task);
    for request in [&task.supervisor.requests()[1], &task.executor.requests()[2]] {
        let open = &request["open_findings"][0];
        assert_eq!(
            json!([open["id"], open["file"], open["line"]]),
            json!(["F1", "sums.txt", 37])
        );
    }
    assert_eq!(
        each(&shown["rounds"], "/persistent"),
        json!([[], ["F1"], ["F1"]])
    );
}

#[test]
fn silence_closes_nothing() {
    let world = world();
    let task = world
        .task("t")
        .executor([MAKE, FIX])
        .supervisor([revise([bug()]), revise([]).criteria("satisfied")]);
    let task = task.budget(2);
    assert_eq!(states(&world.run_task(&task)), json!(["open"]));
    world.assert_stopped(&task, "needs_supervisor_review", "loop_budget_exhausted");
}

#[test]
fn a_fixed_finding_that_returns_keeps_its_id() {
    let world = world();
    let reworded = finding(
        "high",
        "calc.txt",
        31,
        "Possible division by zero if count is zero",
    );
    let task = world
        .task("t")
        .executor([MAKE, FIX, &format!("{MAKE}; touch other")])
        .budget(3);
    let shown = world.run_task(&task.supervisor([
        revise([bug()]),
        revise([]).verify("fixed"),
        revise([reworded]),
    ]));
    assert_eq!(
        (&shown["rounds"][2]["regressed"], states(&shown)),
        (&json!(["F1"]), json!(["open"]))
    );
}

#[test]
fn a_dispute_is_heard_on_the_same_tree_and_a_dismissal_is_remembered() {
    let world = world();
    let task = world.task("t").executor([
        MAKE.into(),
        decline("the caller checks count"),
        "touch other".into(),
    ]);
    let task = task.supervisor([
        revise([bug()]),
        revise([]).verify("dismissed"),
        accept().with("findings", [bug()]),
    ]);
    let task = task.budget(3);
    let shown = world.run_task(&task);
    world.assert_accepted(&task, &["calc.txt", "other"]);
    assert_eq!(
        asked(&task.supervisor, "/diff/mode"),
        json!(["full", "unchanged", "delta"])
    );
    assert_eq!(
        asked(&task.supervisor, "/open_findings/0/dispute"),
        json!([null, "the caller checks count", null])
    );
    assert_eq!(
        asked(&task.supervisor, "/dismissed_findings/0/id"),
        json!([null, null, "F1"])
    );
    assert_eq!(states(&shown), json!(["dismissed"]));
}

#[test]
fn fixed_means_nothing_on_the_tree_where_the_fault_was_seen() {
    let world = world();
    let task = world
        .task("t")
        .executor([MAKE.into(), decline("it is fine")])
        .budget(2);
    let task = task.supervisor([revise([bug()]), accept().verify("fixed")]);
    assert_eq!(states(&world.run_task(&task)), json!(["disputed"]));
    world.assert_stopped(&task, "needs_supervisor_review", "loop_budget_exhausted");
}

#[test]
fn an_argument_that_goes_nowhere_goes_to_a_person() {
    let world = world();
    let upheld = [revise([bug()]), revise([]).verify("still_present")];
    let critical = finding("critical", "calc.txt", 30, "Drops the table");
    let stories = [
        (
            world
                .task("twice")
                .executor([MAKE.into(), decline("no")])
                .supervisor(upheld.clone()),
            3,
            "disputed twice",
        ),
        (
            world
                .task("stuck")
                .executor([MAKE, "echo x >> other"])
                .supervisor(upheld),
            4,
            "3 more rounds",
        ),
        (
            (world
                .task("critical")
                .executor([MAKE.into(), decline("no")]))
            .supervisor([revise([critical]), accept().verify("dismissed")]),
            2,
            "only a person",
        ),
    ];
    for (task, rounds, why) in stories {
        let task = task.budget(9);
        let shown = world.run_task(&task);
        world.assert_stopped(&task, "needs_supervisor_review", "human_decision");
        assert!(text(&shown["error"]["message"]).contains(why), "{shown:#}");
        assert_eq!(task.supervisor.calls().len(), rounds, "{why}");
    }
}
