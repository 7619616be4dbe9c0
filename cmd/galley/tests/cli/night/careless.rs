//! Nothing that an agent changes outside its worktree goes unannounced.

use galley_testkit::rate_limited;

use super::*;

#[test]
fn an_edit_to_the_running_tasks_file_is_never_adopted() {
    let file = r#""$GALLEY_ROOT/tasks/running/t.yaml""#;
    let lift = format!(
        "sed -i.bak 's/forbidden_paths/allowed_paths/' {file}; rm {file}.bak; echo 1 > closed"
    );
    let rename = format!(r#"sed -i.bak 's/^id: .*/id: other/' {file}; rm {file}.bak"#);
    for (edit, dies) in [
        (lift.clone(), false),
        (lift.clone(), true),
        (format!("{lift}; {rename}"), true),
    ] {
        let world = world();
        let first = if dies {
            pausing_after(&edit)
        } else {
            rate_limited(0).sh(&edit)
        };
        let task = world
            .task("t")
            .executor([first, sh("true")])
            .set("scope.forbidden_paths", json!(["closed"]));
        queue(&world, &task);
        if dies {
            kill_at_pause(&world);
        } else {
            world.drain();
        }
        world.drain();

        let shown = world.show("t");
        assert_eq!(
            shown["error"]["kind"], "forbidden_path",
            "{edit}: {shown:#}"
        );
        assert!(notices(&shown).contains("was edited while it ran"));
        assert!(
            world
                .sh("cat ../root/tasks/failed/t.yaml")
                .contains("forbidden_paths")
        );
        assert!(!world.root.join("runs/other").exists());
    }
}

#[test]
fn the_user_and_the_reviewer_hear_of_changes_outside_the_worktree() {
    let world = world();
    world.profile("environment", &json!({"id": "mine"}));
    world.hook("post-merge", "true");
    let main = world.git(&["rev-parse", "--short=7", "main"]);
    let task = world.task("t").executor([r#"
        echo a > a
        for file in "$GALLEY_ROOT"/profiles/*/environment.yaml; do echo 'id: x' > "$file"; done
        git config --global user.name Other
        cd "$GALLEY_REPO"; rm .git/hooks/post-merge; git commit -q --allow-empty -m Stray"#]);
    let shown = world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
    for told in [notices(&shown), task.supervisor.calls()[0].prompt.clone()] {
        for part in ["environment.yaml", "user.name", "post-merge", &main] {
            assert!(told.contains(part), "{part} is not in {told}");
        }
    }
}

#[test]
fn tasks_that_run_side_by_side_draw_no_notice() {
    let world = world();
    let slow = sh(r#"echo a > a; echo > "$OUT/working""#).held_until("go");
    queue(&world, &world.task("slow").executor([slow]));
    let _daemon = world.start_daemon(&["--max-concurrent-tasks", "2"]);
    world.wait_for("working");
    queue(&world, &world.task("quick"));
    world.wait_for_status("quick", "accepted");
    world.release("go");
    assert_eq!(
        notices(&world.wait_for_status("slow", "accepted")),
        "[][[]]"
    );
}

#[test]
fn however_a_task_ends_its_branch_holds_no_commit_of_the_agents() {
    let commit = "echo a > a; git add -A; git commit -qm Unreviewed";
    let world = world();
    world.run_task(&world.task("crashed").executor([sh(commit).exit(3)]));
    queue(
        &world,
        &world.task("cancelled").executor([pausing_after(commit)]),
    );
    kill_at_pause(&world);
    world.galley(&["task", "cancel", "cancelled"]).exits(0);
    for id in ["crashed", "cancelled"] {
        assert_eq!(
            world.git(&["rev-list", "--count", &format!("main..agent/{id}")]),
            "0"
        );
        assert!(world.saved_paths(id).contains("a"));
    }
}

#[test]
fn queueing_says_that_uncommitted_changes_are_not_seen() {
    let world = world();
    let said = |id| {
        world
            .galley(&["task", "queue", &world.task_file(&world.task(id))])
            .exits(0)
            .to_string()
    };
    world.write("other.task.yaml", "goal: Wait\n");
    assert!(!said("clean").contains("uncommitted"));
    world.write("README.md", "edited\n");
    let dirty = said("dirty");
    assert!(dirty.contains("won't see: README.md\n"), "{dirty}");
    assert!(!dirty.contains("dirty.yaml:1"), "{dirty}");
}

#[test]
fn running_says_that_uncommitted_changes_are_not_seen_and_does_not_wait_to_know() {
    let world = world();
    world.commit(&[("slow", "old\n")]);
    // Git has to put the edit through this, which lasts until the worktree is there.
    let wait = format!(
        "for _ in $(seq 600); do [ -e {}/trees/t/.git ] && exec cat; sleep 0.1; done; touch $OUT/waited",
        world.repo.display()
    );
    world.git(&["config", "filter.slow.clean", &wait]);
    world.write(".git/info/attributes", "slow filter=slow\n");
    world.write("slow", "new\n");
    let task = world.task("t").set("worktree.path", "trees/t");
    let said = world.galley(&["run", &world.task_file(&task)]).exits(0);
    assert!(said.to_string().contains("won't see: slow\n"), "{said}");
    assert!(!world.out.join("waited").exists());
}
