//! Tasks that a person has merged.

use super::*;

/// Each way to take `agent/t` in, on a `main` that has moved on.
const WAYS: [&str; 5] = [
    "git merge -q --no-edit agent/t",
    "git rebase -q main agent/t; git checkout -q main; git merge -q agent/t; git branch -d agent/t",
    "git cherry-pick agent/t",
    "git merge -q --squash agent/t; git commit -qm 'In my own words'",
    "git cherry-pick -n agent/t; echo resolved > numbers.txt; git commit -qa -C agent/t",
];

#[test]
fn each_way_of_merging_is_recognised_although_the_lines_have_changed_since() {
    for (number, way) in WAYS.iter().enumerate() {
        let (world, _) = project();
        let task = world.task("t").executor(["echo task > numbers.txt"]);
        accept_all(&world, &[&task]);
        world.commit(&[("other.txt", "x\n")]);
        world.sh(way);
        let tip = world.commit(&[("numbers.txt", "changed since\n")]);
        let command: &[&str] = match number % 2 {
            0 => &["task", "land", "--all"],
            _ => &["task", "requeue", "t", "--update"],
        };
        world.galley(command).exits(0);
        let shown = world.show("t");
        assert_eq!(shown["status"], "merged", "{way}");
        assert_eq!(shown["landing"]["status"], "merged_by_hand", "{way}");
        assert_eq!(
            (rev(&world, "main"), task.executor.calls().len()),
            (tip, 1),
            "{way}"
        );
    }
}

#[test]
fn a_part_of_the_change_is_not_the_change() {
    let (world, base) = project();
    let task = world
        .task("t")
        .executor(["echo a > a.txt", "echo b > b.txt"]);
    accept_all(&world, &[&task]);
    world.git(&["cherry-pick", "-x", "agent/t"]);
    world
        .galley(&["task", "requeue", "t", "--revision-request", "Add b"])
        .exits(0);
    world.drain();
    land(&world, &["t"]).exits(0);
    assert_eq!(world.show("t")["landing"]["status"], "landed");
    assert_eq!(landed_since(&world, &base), ["t", "t"]);
    assert_eq!(read(&world, "b.txt"), "b\n");
}

#[test]
fn a_person_can_finish_a_landing_that_stopped() {
    let (world, _) = project();
    accept_all(
        &world,
        &[&world
            .task("t")
            .executor(["echo task > numbers.txt", "true"])],
    );
    world.commit(&[("numbers.txt", "main\n")]);
    land(&world, &["t"]).exits(1);
    world.git(&["merge", "-q", "--no-edit", "-X", "theirs", "agent/t"]);
    land(&world, &["t"]).exits(0);
    let shown = world.show("t");
    assert_eq!(
        (&shown["status"], &shown["worktree"]),
        (&json!("merged"), &json!(null))
    );
    assert_eq!(read(&world, "numbers.txt"), "task\n");
}

#[test]
fn a_person_can_resolve_the_conflict_in_the_worktree() {
    let (world, _) = project();
    let task = world
        .task("t")
        .executor(["echo task > numbers.txt", "true"]);
    accept_all(&world, &[&task]);
    let tip = world.commit(&[("numbers.txt", "main\n")]);
    land(&world, &["t"]).exits(1);

    let taken = world
        .galley(&["task", "take", "t", "-o", "json"])
        .exits(0)
        .json();
    let worktree = std::path::Path::new(taken["worktree"].as_str().unwrap());
    world.write(worktree.join("numbers.txt"), "both\n");
    world.galley(&["task", "submit", "t"]).exits(0);
    world.drain();
    land(&world, &["t"]).exits(0);
    assert_eq!(landed_since(&world, &tip), ["t"]);
    assert_eq!(read(&world, "numbers.txt"), "both\n");
    assert_eq!(
        task.supervisor.requests()[1]["tree"],
        rev(&world, "main^{tree}")
    );
}
