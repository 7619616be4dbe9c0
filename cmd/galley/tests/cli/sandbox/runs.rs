//! Services, the clean checkout, limits, and the end of a run.

use std::fs::File;

use galley_testkit::{World, accept, answer, sh, wait_until};
use serde_json::json;

use super::{configure, criterion, is_full, left};

under_both!(
    each_run_reaches_its_own_services,
    checks_run_in_the_clean_checkout_and_share_the_caches,
    a_silent_agent_is_idle_unless_its_children_compute,
    no_process_outlives_its_run,
    a_task_goes_on_after_its_daemon_is_killed,
    a_review_and_a_trial_of_the_profile_are_confined,
    a_review_is_confined_by_a_profile_that_its_base_lacks,
    a_hidden_sibling_folder_is_named_with_its_remedy,
    a_planner_is_confined_and_can_only_read,
);

/// Leaves a process that has shed its group and its variables, and that locks `$OUT/lock`.
const STRAY: &str = "exec 9> $OUT/lock; flock 9
    setsid env -i sh -c \"echo > $OUT/up; while [ -d $OUT ]; do sleep 0.1; done\" &> /dev/null &
    until [ -e $OUT/up ]; do sleep 0.02; done";

fn stray_lives(world: &World) -> bool {
    File::open(world.out.join("lock"))
        .unwrap()
        .try_lock()
        .is_err()
}

fn each_run_reaches_its_own_services(world: World) {
    let fetch = "curl -sf 127.0.0.1:$GALLEY_PORT/README.md";
    // Ports are only kept apart within one root, and these tests each have their own.
    let (run, fetch) = if is_full(&world) {
        ("python3 -m http.server -b 127.0.0.1 $GALLEY_PORT", fetch)
    } else {
        (
            "python3 -u -m http.server -b 127.0.0.1 0 > $TMPDIR/log",
            "curl -sf $(grep -o 'http://[0-9.:]*' $TMPDIR/log)/README.md",
        )
    };
    let record = |name: &str| format!("{fetch} > $OUT/{name}");
    let profile = json!({
        "services": [{"name": "web", "run": run, "ready": fetch}],
        "setup": {"commands": [{"run": record("setup"), "services": true}]},
    });
    world.profile("environment", &profile);
    let second = world.agent([accept().sh(&record("reviewer"))]);
    let task = world
        .task("t")
        .executor([sh(&record("executor")).sh("echo a > a")])
        .supervisor([accept().sh(&record("supervisor"))])
        .reviewer("second", &second, &[])
        .push("acceptance_criteria", criterion(&record("check")));
    world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
    for name in ["setup", "executor", "check", "supervisor", "reviewer"] {
        assert_eq!(left(&world, name), "hello\n", "{name}");
    }
}

fn checks_run_in_the_clean_checkout_and_share_the_caches(world: World) {
    world.commit(&[(".gitignore", "ignored\ninstalled\n")]);
    world.set_up_with("echo $GALLEY_CHECKOUT > installed; echo kept > ~/.cache/package");
    let check = "test ! -e ignored && { cat installed ~/.cache/package; \
                 git diff --cached --name-only; } > $OUT/seen";
    let task = world
        .task("t")
        .executor(["echo a | tee a ignored"])
        .push("acceptance_criteria", criterion(check));
    world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
    assert_eq!(left(&world, "seen"), "checks\nkept\na\n");
    assert!(!world.home.join(".cache").exists());

    let caches = || world.root.join("caches").read_dir().unwrap().count();
    assert_eq!(caches(), 1);
    world.galley(&["gc"]).exits(0);
    assert_eq!(caches(), 0);
}

fn a_silent_agent_is_idle_unless_its_children_compute(world: World) {
    configure(&world, "auto", json!({"idle_timeout": "1s"}));
    let run = |id: &str, script: &str| {
        let task = world
            .task(id)
            .set("executor.command", json!(["bash", "-c", script]));
        world.run_task(&task)
    };
    let build = run(
        "builds",
        "(while ((SECONDS < 4)); do :; done) & wait; echo a > a",
    );
    assert_eq!(build["status"], "accepted", "{build:#}");
    for (id, script) in [
        ("waits", "sleep 40 & wait"),
        ("spins", "while ((SECONDS < 40)); do :; done"),
    ] {
        let shown = run(id, script);
        assert!(shown.to_string().contains("was silent for"), "{shown:#}");
    }
}

fn no_process_outlives_its_run(world: World) {
    let task = world
        .task("t")
        .executor([sh(STRAY).sh("echo a > a")])
        .supervisor([accept().sh("flock -n $OUT/lock true")]);
    world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
    assert!(!stray_lives(&world));
}

fn a_task_goes_on_after_its_daemon_is_killed(world: World) {
    let task = world
        .task("t")
        .executor([sh(STRAY).held_until("never"), sh("echo a > a")]);
    world.drop_task(&task);
    let daemon = world.start_daemon(&[]);
    world.wait_for("up");
    assert!(stray_lives(&world));
    daemon.kill();
    if is_full(&world) {
        wait_until("the sandbox's end", || !stray_lives(&world));
    }
    // A sandbox's folder counts as abandoned only once it is some seconds old.
    world.sh("touch -d '1 hour ago' $GALLEY_ROOT/sandboxes/*");
    world.drain();
    world.assert_accepted(&task, &["a"]);
    assert!(!stray_lives(&world));
    assert_eq!(world.root.join("sandboxes").read_dir().unwrap().count(), 0);
}

fn a_review_and_a_trial_of_the_profile_are_confined(world: World) {
    let secret = world.write(world.home.join("secret"), "private-words\n");
    let look = |name: &str| format!("cat README.md {} > $OUT/{name} || true", secret.display());
    let supervisor = world.agent([accept().sh(&look("review"))]);
    world.profile("environment", &json!({"supervisor": supervisor.config()}));
    let check = json!({"id": "look", "preferred_commands": [look("trial")]});
    world.profile("quality", &json!({"required_checks": [check]}));
    world.galley(&["doctor", "--run"]);
    assert_eq!(left(&world, "trial"), "hello\n");
    world.write("README.md", "changed\n");
    world.galley(&["review"]).exits(0);
    assert_eq!(left(&world, "review"), "changed\n");
}

fn a_review_is_confined_by_a_profile_that_its_base_lacks(world: World) {
    world.daemon_config(&json!({"supervisor": {"cli": "checks"}}));
    let secret = world.write(world.home.join("secret"), "private-words\n");
    let look = format!("! cat {}", secret.display());
    let check = json!({"id": "look", "preferred_commands": [look], "required": true});
    world.profile("quality", &json!({"required_checks": [check]}));
    world.git(&["switch", "-qc", "feature"]);
    world.commit(&[("a", "new\n")]);
    let review = || world.galley(&["review", "--checks", "-o", "json"]).json();
    assert_eq!(review()["passed"], false);
    world.commit(&[(".galley/environment.yaml", "sandbox: {mode: auto}\n")]);
    let confined = review();
    assert_eq!(confined["checks"][0]["passed"], true, "{confined}");
    assert_eq!(confined["sandboxed"], true);
}

fn a_hidden_sibling_folder_is_named_with_its_remedy(world: World) {
    world.write(world.dir.join("sibling/file"), "");
    let task = |id: &str| {
        let task = world
            .task(id)
            .set("worktree.path", format!("../{id}-worktree"));
        task.push("acceptance_criteria", criterion("cat ../sibling/file"))
    };
    let shown = world.run_task(&task("hidden"));
    assert!(
        shown.to_string().contains("under `sandbox.read`"),
        "{shown:#}"
    );
    world.profile(
        "environment",
        &json!({"sandbox": {"read": [world.dir.join("sibling")]}}),
    );
    assert_eq!(world.run_task(&task("listed"))["status"], "accepted");
}

fn a_planner_is_confined_and_can_only_read(world: World) {
    let secret = world.write(world.home.join("secret"), "private-words\n");
    let look = format!(
        "{{ cat README.md {}; touch a && echo wrote; }} > $OUT/seen || true",
        secret.display()
    );
    let task = json!({"id": "one", "goal": "Do it", "acceptance_criteria": [{"text": "It is done", "check": "test -e a"}]});
    let planner = world.agent([answer(json!({"summary": "One task", "tasks": [task]})).sh(&look)]);
    world.profile("environment", &json!({"executor": planner.config()}));
    world.galley(&["plan", "Do it"]).exits(0);
    assert_eq!(left(&world, "seen"), "hello\n");
}
