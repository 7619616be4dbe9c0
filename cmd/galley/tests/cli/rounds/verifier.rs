//! A second opinion on new findings.

use galley_testkit::{Step, accept, answer, finding, rate_limited, revise, sh};
use serde_json::json;

use super::{FIX, MAKE, asked, bug, states};
use crate::world;

fn refutes_f1() -> Step {
    let ruling = json!({"id": "F1", "ruling": "refuted", "reason": "Line 12 guards it"});
    answer(json!({"status": "completed", "rulings": [ruling]}))
}

#[test]
fn a_refuted_finding_costs_no_attempt_and_its_reason_is_shown() {
    let world = world();
    let verifier = world.agent([refutes_f1().sh("grep -q calculator calc.txt")]);
    let review = revise([bug(), finding("low", "calc.txt", 5, "Odd name")]).criteria("satisfied");
    let task = world
        .task("t")
        .executor([MAKE])
        .supervisor([review])
        .set("supervisor.verifier", verifier.config());
    let shown = world.run_task(&task);
    world.assert_accepted(&task, &["calc.txt"]);
    assert_eq!(states(&shown), json!(["held", "open"]));
    assert_eq!(verifier.calls()[0].role, "verifier");
    assert_eq!(asked(&verifier, "/findings/0/id"), json!(["F1"]));
    assert_eq!(asked(&verifier, "/other_findings/0/id"), json!(["F2"]));
    assert!(
        world
            .galley(&["task", "show", "t"])
            .stdout
            .contains("Line 12 guards it")
    );
}

#[test]
fn a_verifier_that_fails_changes_nothing_and_hears_each_finding_once() {
    for failure in [
        sh("exit 1"),
        sh("true"),
        rate_limited(3600),
        refutes_f1().with("status", "failed"),
    ] {
        let world = world();
        let verifier = world.agent([failure]);
        let reviews = [
            revise([bug()]),
            revise([]).verify("still_present"),
            accept().verify("fixed"),
        ];
        let task = world
            .task("t")
            .budget(3)
            .executor([MAKE, "echo more >> calc.txt", FIX])
            .supervisor(reviews);
        let task = task.set("supervisor.verifier", verifier.config());
        assert_eq!(states(&world.run_task(&task)), json!(["fixed"]));
        assert_eq!(verifier.calls().len(), 1);
    }
}

#[test]
fn a_verifier_that_mends_the_files_is_asked_again() {
    let world = world();
    let verifier = world.agent([refutes_f1().sh(FIX), answer(json!({"rulings": []}))]);
    let task = world
        .task("t")
        .executor([MAKE])
        .supervisor([revise([bug()]).criteria("satisfied")]);
    let shown = world.run_task(&task.set("supervisor.verifier", verifier.config()));
    assert_eq!(states(&shown), json!(["open"]));
}

#[test]
fn a_review_of_a_branch_has_the_verifier_too() {
    let world = world();
    world.git(&["switch", "-qc", "feature"]);
    world.sh(MAKE);
    let verifier = world.agent([refutes_f1()]);
    let mut supervisor = world.agent([revise([bug()])]).config();
    supervisor["verifier"] = verifier.config();
    world.profile("environment", &json!({"supervisor": supervisor}));
    for _ in 0..2 {
        let shown = world.galley(&["review", "-o", "json"]).exits(0).json();
        assert_eq!(states(&shown), json!(["held"]));
    }
    assert_eq!(verifier.calls().len(), 1);
}
