//! A task that may find nothing to do.

use galley_testkit::{Task, World, accept, answer, revise};
use serde_json::json;

use super::act;
use crate::world;

fn chore<'a>(world: &'a World, id: &str) -> Task<'a> {
    world
        .task(id)
        .set("execution_policy.allow_no_change", true)
        .budget(3)
}

#[test]
fn a_run_that_changes_nothing_is_accepted_by_its_checks() {
    let world = world();
    let task = chore(&world, "t")
        .executor([answer(
            json!({"status": "completed", "summary": "All is current."}),
        )])
        .push(
            "acceptance_criteria",
            json!({"id": "A", "text": "a", "check": "true", "prove": true}),
        );
    let shown = world.run_task(&task);
    assert_eq!(shown["status"], "accepted", "{shown:#}");
    assert_eq!(shown["commit"], json!(null));
    assert_eq!(shown["attempts"][0]["checks"][0]["passed"], true);
    assert_eq!(
        (task.executor.calls().len(), task.supervisor.calls().len()),
        (1, 0)
    );
    assert!(task.executor.calls()[0].prompt.contains("nothing to do"));
    let printed = act(&world, "show", &[]).stdout;
    assert!(printed.contains("nothing to change") && printed.contains("All is current."));

    let next = world.task("next").set("depends_on", json!(["t"]));
    world.run_task(&next);
    world.assert_accepted(&next, &["next.txt"]);
}

#[test]
fn a_failing_check_or_a_crash_is_not_nothing_to_do() {
    let world = world();
    let task = chore(&world, "t")
        .executor(["exit 1", "true", "echo a > a"])
        .push(
            "acceptance_criteria",
            json!({"id": "A", "text": "a", "check": "test -e a"}),
        );
    world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
}

#[test]
fn the_supervisor_judges_an_empty_change_if_there_is_a_doubt() {
    let world = world();
    let unmet = json!([{"id": "AC1", "status": "not_satisfied"}]);
    let admitted = chore(&world, "admitted").executor([answer(
        json!({"status": "completed", "acceptance_criteria": unmet}),
    )]);
    let undone = chore(&world, "undone")
        .executor(["echo a > a", "rm a"])
        .supervisor([revise([]), accept()]);
    let told = chore(&world, "t").executor(["true"]);
    world.drop_task(&told);
    act(&world, "tell", &["Look at the lockfile too"]);
    for (task, reviews) in [(&admitted, 1), (&undone, 2), (&told, 1)] {
        if task.id != "t" {
            world.run_task(task);
        }
        let shown = world.show(&task.id);
        assert_eq!(shown["status"], "accepted", "{shown:#}");
        assert_eq!(shown["commit"], json!(null));
        assert_eq!(task.supervisor.calls().len(), reviews, "{}", task.id);
    }
}
