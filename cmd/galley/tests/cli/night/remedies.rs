//! The obvious remedy works.

use super::*;

#[test]
fn a_renamed_repository_is_followed_once_its_new_name_is_given() {
    let mut world = world();
    world.profile("environment", &json!({"env": {"WORD": "kept"}}));
    let steps = [sh("echo a > a").exit(3), sh("echo $WORD > b")];
    world.run_task(&world.task("t").executor(steps));
    world.sh(
        "mv ../repo ../renamed; sed -i.bak 's|/repo\"|/renamed\"|' ../root/tasks/failed/t.yaml",
    );
    world.repo = world.dir.join("renamed");
    world.sh("rm ../root/tasks/failed/t.yaml.bak");

    world.galley(&["task", "requeue", "t"]).exits(0);
    world.drain().exits(0);
    assert_eq!(world.git(&["show", "agent/t:a", "agent/t:b"]), "a\nkept");
}

#[test]
fn a_queued_tasks_base_outlives_an_amend_and_a_collection() {
    let world = world();
    let base = world.commit(&[("b", "b\n")]);
    let task = world.task("t");
    queue(&world, &task);
    world.sh(
        "git commit -q --amend -m Other; git reflog expire --expire=now --all
              git gc -q --prune=now",
    );
    world.drain().exits(0);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(world.show("t")["base"], base);
}

#[test]
fn a_sparse_clone_is_named_until_the_profile_lists_its_folders() {
    let world = world();
    world.commit(&[("shop/a", "a\n"), ("video/b", "b\n")]);
    world.git(&["sparse-checkout", "set", "shop"]);
    let task = |id| world.task(id).executor(["ls -d */ > shop/seen"]);
    assert!(notices(&world.run_task(&task("whole"))).contains("worktree.sparse"));

    world.profile("environment", &json!({"worktree": {"sparse": ["shop"]}}));
    let sparse = task("sparse");
    assert!(!notices(&world.run_task(&sparse)).contains("worktree.sparse"));
    world.assert_accepted(&sparse, &["shop/seen"]);
    assert_eq!(world.git(&["show", "agent/sparse:shop/seen"]), "shop/");
}
