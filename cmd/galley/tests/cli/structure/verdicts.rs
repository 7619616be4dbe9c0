//! A verdict belongs to a program, a model, a focus and rules, and not to a reviewer's name.

use galley_testkit::{Agent, Task, World, accept, finding, revise};
use serde_json::{Value, json};

use super::{edit_stopped, requeue};
use crate::rounds::asked;
use crate::world;

/// Asserts how much of the change the agent was sent on each of its calls.
#[track_caller]
fn assert_saw(agent: &Agent, modes: &[&str]) {
    assert_eq!(asked(agent, "/diff/mode"), json!(modes));
}

fn reviewer(agent: &Agent, focus: &str) -> Value {
    json!([{"name": "own", "cli": "command", "command": agent.command(), "focus": focus}])
}

/// A task whose first attempt is sent back, so that a requeue makes a second.
fn sent_back(world: &World) -> Task<'_> {
    world
        .task("t")
        .executor(["echo a > a", "echo b > b"])
        .supervisor([revise([]), accept()])
}

#[test]
fn another_program_sees_the_whole_of_the_next_attempt() {
    let world = world();
    let task = sent_back(&world);
    world.run_task(&task);
    let task = task.supervisor([accept()]);
    edit_stopped(&world, &task);
    requeue(&world, &[]);
    assert_saw(&task.supervisor, &["full"]);
    world.assert_accepted(&task, &["a", "b"]);
}

#[test]
fn another_model_sees_the_whole_of_the_next_attempt() {
    let world = world();
    let task = sent_back(&world).set("supervisor.model", "small");
    world.run_task(&task);
    let task = task.set("supervisor.model", "large");
    edit_stopped(&world, &task);
    requeue(&world, &[]);
    assert_saw(&task.supervisor, &["full", "full"]);
    world.assert_accepted(&task, &["a", "b"]);
}

#[test]
fn a_reviewer_with_another_focus_sees_the_whole_of_the_next_attempt() {
    let world = world();
    let own = world.agent([accept()]);
    let task = sent_back(&world).set("supervisor.reviewers", reviewer(&own, "Locks"));
    world.run_task(&task);
    let task = task.set("supervisor.reviewers", reviewer(&own, "Leaks"));
    edit_stopped(&world, &task);
    requeue(&world, &[]);
    assert_saw(&own, &["full", "full"]);
    assert_saw(&task.supervisor, &["full", "delta"]);
    world.assert_accepted(&task, &["a", "b"]);
}

#[test]
fn under_other_rules_the_supervisor_sees_the_whole_of_the_next_attempt() {
    let world = world();
    world.commit(&[("REVIEW.md", "Mind the locks\n")]);
    let task = sent_back(&world);
    world.run_task(&task);
    // A task's rules are those of its base, so only an update brings it others.
    world.commit(&[("REVIEW.md", "Mind the leaks\n")]);
    requeue(&world, &["--update"]);
    assert_eq!(
        asked(&task.supervisor, "/rules"),
        json!(["Mind the locks\n", "Mind the leaks\n"])
    );
    assert_saw(&task.supervisor, &["full", "full"]);
}

#[test]
fn the_same_supervisor_sees_only_what_the_next_attempt_changed() {
    let world = world();
    let task = sent_back(&world);
    world.run_task(&task);
    requeue(&world, &[]);
    assert_saw(&task.supervisor, &["full", "delta"]);
}

/// Runs a task that its reviewers accept and that cannot be committed, and then mends the cause.
/// A requeue of it has nothing new for the executor.
fn stop_at_the_commit(world: &World, task: &Task<'_>) {
    let signer = world.script(world.dir.join("signer"), "exit 1");
    world.git(&["config", "gpg.program", signer.to_str().unwrap()]);
    world.git(&["config", "commit.gpgSign", "true"]);
    let shown = world.run_task(task);
    assert_eq!(shown["error"]["phase"], "finalize", "{shown:#}");
    world.git(&["config", "commit.gpgSign", "false"]);
}

#[test]
fn another_program_reviews_a_tree_that_was_accepted_but_not_committed() {
    let world = world();
    let task = world.task("t");
    stop_at_the_commit(&world, &task);
    let task = task.supervisor([accept()]);
    edit_stopped(&world, &task);
    requeue(&world, &[]);
    assert_saw(&task.supervisor, &["full"]);
    assert_eq!(task.executor.calls().len(), 1);
    world.assert_accepted(&task, &["t.txt"]);
}

#[test]
fn another_model_reviews_that_tree_and_an_unchanged_reviewer_is_not_paid_again() {
    let world = world();
    let own = world.agent([accept()]);
    let task = world.task("t").reviewer("own", &own, &[]);
    stop_at_the_commit(&world, &task);
    let task = task.set("supervisor.model", "large");
    edit_stopped(&world, &task);
    requeue(&world, &[]);
    assert_saw(&task.supervisor, &["full", "full"]);
    assert_saw(&own, &["full"]);
    world.assert_accepted(&task, &["t.txt"]);
}

#[test]
fn a_reviewer_with_another_focus_reviews_that_tree() {
    let world = world();
    let own = world.agent([accept()]);
    let task = world
        .task("t")
        .set("supervisor.reviewers", reviewer(&own, "Locks"));
    stop_at_the_commit(&world, &task);
    let task = task.set("supervisor.reviewers", reviewer(&own, "Leaks"));
    edit_stopped(&world, &task);
    requeue(&world, &[]);
    assert_saw(&own, &["full", "full"]);
    world.assert_accepted(&task, &["t.txt"]);
}

#[test]
fn the_same_supervisor_is_not_paid_again_for_that_tree() {
    let world = world();
    let task = world.task("t");
    stop_at_the_commit(&world, &task);
    requeue(&world, &[]);
    assert_saw(&task.supervisor, &["full"]);
    world.assert_accepted(&task, &["t.txt"]);
}

#[test]
fn another_program_does_not_inherit_an_answer_from_an_unfinished_round() {
    let world = world();
    let own = world.agent([accept().exit(1), accept().exit(1), accept()]);
    let task = world.task("t").reviewer("own", &own, &[]);
    world.run_task(&task);
    world.assert_stopped(&task, "needs_supervisor_review", "supervisor_failed");
    let task = task.supervisor([accept()]);
    edit_stopped(&world, &task);
    requeue(&world, &[]);
    assert_saw(&task.supervisor, &["full"]);
    world.assert_accepted(&task, &["t.txt"]);
}

/// A world on the branch `feature`, with one new file, whose base has rules for reviewers.
fn on_a_branch() -> World {
    let world = world();
    world.commit(&[("REVIEW.md", "Mind the locks\n")]);
    world.git(&["switch", "-qc", "feature"]);
    world.write("a", "a\n");
    world
}

/// Runs `galley review` twice under this supervisor. The second run must call nobody.
#[track_caller]
fn review_with(world: &World, supervisor: &Value, exit: i32) {
    world.profile("environment", &json!({"supervisor": supervisor}));
    for _ in 0..2 {
        world.galley(&["review"]).exits(exit);
    }
}

#[test]
fn a_branch_that_passed_is_reviewed_by_another_program() {
    let world = on_a_branch();
    let lenient = world.agent([accept()]);
    review_with(&world, &lenient.config(), 0);
    let fault = finding("high", "a", 1, "Off by one");
    let strict = world.agent([revise([fault])]);
    review_with(&world, &strict.config(), 1);
    assert_saw(&lenient, &["full"]);
    assert_saw(&strict, &["full"]);
}

#[test]
fn a_branch_that_passed_is_reviewed_by_another_model() {
    let world = on_a_branch();
    let supervisor = world.agent([accept()]);
    let mut config = supervisor.config();
    for model in ["small", "large"] {
        config["model"] = json!(model);
        review_with(&world, &config, 0);
    }
    assert_saw(&supervisor, &["full", "full"]);
}

#[test]
fn a_branch_that_passed_is_reviewed_with_another_focus() {
    let world = on_a_branch();
    let own = world.agent([accept()]);
    let mut config = world.agent([accept()]).config();
    for focus in ["Locks", "Leaks"] {
        config["reviewers"] = reviewer(&own, focus);
        review_with(&world, &config, 0);
    }
    assert_saw(&own, &["full", "full"]);
}

#[test]
fn a_branch_that_passed_is_reviewed_under_other_rules() {
    let world = on_a_branch();
    let supervisor = world.agent([accept()]);
    review_with(&world, &supervisor.config(), 0);
    world.git(&["switch", "-q", "main"]);
    world.write("REVIEW.md", "Mind the leaks\n");
    world.git(&["commit", "-qam", "Change the rules"]);
    world.git(&["switch", "-q", "feature"]);
    review_with(&world, &supervisor.config(), 0);
    assert_saw(&supervisor, &["full", "full"]);
    assert_eq!(supervisor.requests()[1]["rules"], "Mind the leaks\n");
}

#[test]
fn a_branch_that_passed_is_not_reviewed_again_by_the_same_supervisor() {
    let world = on_a_branch();
    let supervisor = world.agent([accept()]);
    review_with(&world, &supervisor.config(), 0);
    assert_saw(&supervisor, &["full"]);
}
