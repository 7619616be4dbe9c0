//! What `gc --older-than` does to tasks that have landed on a local branch.

use galley_testkit::World;
use serde_json::json;

use super::task_json;
use crate::world;

fn land(world: &World, id: &str) {
    world.run_task(&world.task(id));
    task_json(world, &format!("land {id}")).exits(0);
}

/// Whether the task has its branch, its refs and its evidence.
fn remains(world: &World, id: &str) -> [bool; 3] {
    let has_refs = |name: String| !world.git(&["for-each-ref", &name]).is_empty();
    [
        has_refs(format!("refs/heads/agent/{id}")),
        has_refs(format!("refs/galley/{id}/")),
        world.root.join(format!("runs/{id}/attempt-1")).exists(),
    ]
}

#[test]
fn only_tasks_that_landed_before_the_time_are_pruned() {
    let world = world();
    for id in ["old", "replayed", "squashed", "accepted"] {
        world.run_task(&world.task(id));
    }
    world.sh("git merge --quiet --squash agent/squashed && git commit --quiet -m Squashed");
    task_json(&world, "land squashed old replayed").exits(0);
    task_json(&world, "archive old").exits(0);
    let between = jiff::Timestamp::now().to_string();
    land(&world, "new");
    let main = world.git(&["rev-parse", "main"]);

    world.galley(&["gc", "--older-than", &between]).exits(0);
    for id in ["old", "replayed", "squashed"] {
        assert_eq!(remains(&world, id), [false; 3], "{id}");
    }
    for id in ["accepted", "new"] {
        assert_eq!(remains(&world, id), [true; 3], "{id}");
    }
    world.git(&["gc", "--quiet", "--prune=now"]);
    assert_eq!(world.git(&["rev-parse", "main"]), main);
    world.galley(&["task", "show", "replayed"]).exits(0);
    let patch = world.galley(&["task", "diff", "replayed"]).exits(0);
    assert!(patch.stdout.contains("replayed.txt"), "{patch}");

    let later = world.task("later").set("depends_on", "replayed");
    world.run_task(&later.executor(["cp replayed.txt later.txt"]));
    task_json(&world, "land later").exits(0);
}

#[test]
fn a_landed_task_that_holds_the_only_copy_of_something_keeps_everything() {
    let world = world();
    world.profile("environment", &json!({"worktree": {"cleanup": false}}));
    for id in ["edited", "extended", "current", "plain", "undone"] {
        land(&world, id);
    }
    world.git(&["reset", "--quiet", "--hard", "HEAD~"]);
    world.write(world.root.join("worktrees/edited/mine"), "by hand");
    world.git(&["switch", "--quiet", "agent/extended"]);
    world.commit(&[("more", "by hand")]);
    world.git(&["switch", "--quiet", "agent/current"]);

    let said = world.galley(&["gc", "--older-than", "0s"]).exits(0);
    assert_eq!(remains(&world, "plain"), [false; 3], "{said}");
    for id in ["edited", "extended", "current", "undone"] {
        assert_eq!(remains(&world, id), [true; 3], "{id}: {said}");
        let line = format!("Kept the branch, refs and evidence of {id} ");
        assert!(said.stdout.contains(&line), "{said}");
    }
}
