//! `land: {auto: true}`.

use super::*;

#[test]
fn the_daemon_lands_tasks_that_run_side_by_side_one_after_another() {
    let (world, base) = project();
    world.profile("environment", &json!({"land": {"auto": true}}));
    world.daemon_config(&json!({"max_concurrent_tasks": 3, "max_concurrent_per_repo": 3}));
    for id in ["a", "b", "c"] {
        world.drop_task(&world.task(id).executor([ADD_TO_CHANGELOG]));
    }
    let upper = world
        .task("d")
        .executor(["grep -x -- '- a' CHANGELOG.md > d.txt"]);
    world.drop_task(&upper.push("depends_on", "a"));
    world.drain().exits(0);

    let mut landed = landed_since(&world, &base);
    landed.sort();
    assert_eq!(landed, ["a", "b", "c", "d"]);
    assert_eq!(read(&world, "CHANGELOG.md").lines().count(), 4);
    for id in &landed {
        let shown = world.show(id);
        assert_eq!(shown["status"], "merged");
        assert_eq!(
            shown["attempts"][0]["notices"],
            json!([]),
            "a landing passed for tampering"
        );
    }
}

#[test]
fn an_edit_in_the_way_leaves_the_task_accepted_with_the_reason() {
    let (world, base) = project();
    world.profile("environment", &json!({"land": {"auto": true}}));
    world.write("t.txt", "mine\n");
    accept_all(&world, &[&world.task("t")]);
    let told = flat(&world.galley(&["task", "show", "t"]).stdout);
    assert!(
        told.contains("It has not landed: it would overwrite"),
        "{told}"
    );
    assert_eq!(
        (rev(&world, "main"), read(&world, "t.txt")),
        (base, "mine\n".into())
    );
}

#[test]
fn a_repositorys_own_profile_cannot_turn_it_on() {
    let (world, _) = project();
    let tip = world.commit(&[(".galley/environment.yaml", "land: {auto: true}\n")]);
    let shown = world.run_task(&world.task("t"));
    assert_eq!(shown["error"]["kind"], "invalid_task");
    assert!(
        shown["error"]["message"]
            .as_str()
            .unwrap()
            .contains("move `land` to your own")
    );
    assert_eq!(rev(&world, "main"), tip);
    world
        .galley(&["profile", "validate", ".galley/environment.yaml"])
        .exits(1);
}
