//! Which tasks land, in what order, and what one that stops does to the others.

use galley_testkit::{accept, answer};

use super::*;

#[test]
fn dependencies_land_first_and_each_task_is_one_commit() {
    let (world, base) = project();
    let lower = world.task("lower").executor([ADD_TO_CHANGELOG]);
    let upper = world.task("upper").executor(["cp CHANGELOG.md copy.md"]);
    let upper = upper.push("depends_on", "lower");
    let other = world.task("other").executor([ADD_TO_CHANGELOG]);
    accept_all(&world, &[&lower, &upper, &other]);

    let results = land(&world, &["other", "upper", "-o", "json"])
        .exits(0)
        .json();
    assert_eq!(landed_since(&world, &base), ["other", "lower", "upper"]);
    assert_eq!(results[1]["id"], "lower");
    assert_eq!(results[2]["landing"]["landed_commit"], rev(&world, "main"));
    assert_eq!(
        read(&world, "CHANGELOG.md"),
        "# Changes\n- other\n- lower\n"
    );
    assert_eq!(
        upper.executor.calls().len(),
        1,
        "it met its dependency's conflict"
    );

    land(&world, &["upper"]).exits(0);
    let again = land(&world, &["--all"]).exits(0);
    assert!(again.stdout.contains("nothing to land"), "{again}");
    assert_eq!(landed_since(&world, &base).len(), 3);
}

#[test]
fn a_task_that_starts_after_its_dependency_has_landed_builds_on_it() {
    let (world, base) = project();
    accept_all(&world, &[&world.task("lower")]);
    let upper = world.task("upper").executor(["cp lower.txt upper.txt"]);
    let file = world.task_file(&upper.push("depends_on", "lower"));
    world.galley(&["task", "queue", &file]).exits(0);
    land(&world, &["--all"]).exits(0);
    world.drain();
    assert_eq!(world.show("upper")["base"], rev(&world, "main"));
    land(&world, &["--all"]).exits(0);
    assert_eq!(landed_since(&world, &base), ["lower", "upper"]);
}

#[test]
fn one_that_stops_holds_up_only_its_dependents_and_no_daemon_lands_it_later() {
    let (world, _) = project();
    let steps = ["echo task > numbers.txt", "true", "echo both > numbers.txt"];
    let stuck = world.task("stuck").executor(steps);
    let upper = world.task("upper").push("depends_on", "stuck");
    accept_all(&world, &[&stuck, &upper, &world.task("free")]);
    let accepted = rev(&world, "agent/stuck");
    let tip = world.commit(&[("numbers.txt", "main\n")]);

    let ran = land(&world, &["--all"]).exits(1);
    assert!(
        flat(&ran.stdout).contains("it depends on stuck, which is not on main"),
        "{ran}"
    );
    assert_eq!(landed_since(&world, &tip), ["free"]);
    assert_eq!(world.show("stuck")["error"]["kind"], "merge_conflict");
    assert_eq!(
        rev(&world, "agent/stuck"),
        accepted,
        "its branch has lost the work"
    );
    assert_status(&world, "upper", "accepted");
    let told = flat(&world.galley(&["task", "show", "stuck"]).stdout);
    assert!(told.contains("while it was landing on main"), "{told}");

    world.galley(&["task", "requeue", "stuck"]).exits(0);
    world.drain();
    assert_eq!(world.show("stuck")["next"], "galley task land stuck");
    assert_eq!(landed_since(&world, &tip), ["free"]);
    land(&world, &["--all"]).exits(0);
    assert_eq!(landed_since(&world, &tip), ["free", "stuck", "upper"]);
    assert_eq!(read(&world, "numbers.txt"), "both\n");
}

#[test]
fn only_this_repositorys_accepted_commits_are_taken() {
    let (world, base) = project();
    world.sh("git clone -q . ../elsewhere");
    let elsewhere = world.dir.join("elsewhere");
    let foreign = world
        .task("foreign")
        .set("scope.cwd", elsewhere.to_str().unwrap());
    let report = answer(json!({"status": "completed", "summary": "All is well."}));
    let report = world
        .task("report")
        .executor([report])
        .supervisor([accept()]);
    let report = report.set("scope.permission", "read-only");
    accept_all(&world, &[&foreign, &report, &world.task("own")]);
    world.run_task(&world.task("failed").executor(["false"]));

    land(&world, &["--all"]).exits(0);
    assert_eq!(landed_since(&world, &base), ["own"]);
    assert_status(&world, "foreign", "accepted");
    let ran = land(&world, &["report", "failed"]).exits(1);
    assert!(ran.stdout.contains("report has no commit to land"), "{ran}");
    assert!(ran.stdout.contains("failed has not been accepted"), "{ran}");
    assert_status(&world, "report", "accepted");
    land(&world, &[]).exits(2);
}

#[test]
fn into_takes_the_tasks_own_patch_and_nothing_under_it() {
    let (world, base) = project();
    world.git(&["branch", "release"]);
    let tip = world.commit(&[("unreleased.txt", "x\n")]);
    accept_all(&world, &[&world.task("t")]);
    for wrong in ["nowhere", "HEAD", "main~1"] {
        let ran = land(&world, &["t", "--into", wrong]).exits(1);
        assert!(ran.stderr.contains("has no local branch"), "{ran}");
    }
    land(&world, &["t", "--into", "agent/t"]).exits(1);

    land(&world, &["t", "--into", "release"]).exits(0);
    assert_eq!(rev(&world, "release^"), base);
    assert_eq!(
        world.git(&["diff", "--name-only", &base, "release"]),
        "t.txt"
    );
    assert_eq!(rev(&world, "main"), tip);
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_task_from_a_detached_head_needs_a_branch_to_be_named() {
    let (world, base) = project();
    world.git(&["checkout", "-q", "--detach"]);
    accept_all(&world, &[&world.task("t")]);
    let ran = land(&world, &["--all"]).exits(1);
    assert!(ran.stdout.contains("--into"), "{ran}");
    land(&world, &["--all", "--into", "main"]).exits(0);
    assert_eq!(landed_since(&world, &base), ["t"]);
}

#[test]
fn a_revision_after_landing_lands_as_one_more_commit() {
    let (world, base) = project();
    let task = world
        .task("t")
        .executor(["echo a > a.txt", "echo b > a.txt"]);
    accept_all(&world, &[&task]);
    land(&world, &["t"]).exits(0);
    world.commit(&[("later.txt", "x\n")]);
    world
        .galley(&["task", "requeue", "t", "--revision-request", "Say b"])
        .exits(0);
    world.drain();
    assert_status(&world, "t", "accepted");
    land(&world, &["t"]).exits(0);
    assert_eq!(landed_since(&world, &base), ["t", "", "t"]);
    assert_eq!(read(&world, "a.txt"), "b\n");
}

#[test]
fn a_tag_or_a_time_takes_those_that_are_ready_oldest_first() {
    let (world, base) = project();
    let [z, a] = ["z", "a"].map(|id| world.task(id).push("tags", "docs"));
    let later = world.task("later").push("tags", "code");
    accept_all(&world, &[&z, &a, &later, &world.task("last")]);
    let failed = world.task("failed").executor(["false"]);
    world.run_task(&failed.push("tags", "docs"));

    land(&world, &["--tag", "docs"]).exits(0);
    assert_eq!(landed_since(&world, &base), ["z", "a"]);
    land(&world, &["--tag", "mistyped"]).exits(1);
    land(&world, &["--all", "last"]).exits(2);
    land(&world, &["--all", "--tag", "code"]).exits(0);
    assert_eq!(landed_since(&world, &base), ["z", "a", "later"]);
    land(&world, &["--since", "1h"]).exits(0);
    assert_eq!(landed_since(&world, &base), ["z", "a", "later", "last"]);
}
