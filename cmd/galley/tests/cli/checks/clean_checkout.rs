//! Where the checks run, and what they can see there.

use galley_testkit::sh;

use super::*;

const COUNT_SET_UP: &str = r#"echo "$GALLEY_CHECKOUT" >> "$OUT/set-up""#;

#[test]
fn a_check_fails_on_an_ignored_file_and_the_executor_is_told_which() {
    let world = world_with_check("sh main.sh");
    world.commit(&[(".gitignore", "lib/\n"), ("main.sh", "true\n")]);
    let task = world.task("t").budget(2).executor([
        "mkdir -p src/lib; echo true > src/lib/util.sh; echo '. src/*/util.sh' > main.sh",
        "git add -f src/lib/util.sh",
    ]);
    let shown = world.run_task(&task);
    world.assert_accepted(&task, &["main.sh", "src/lib/util.sh"]);
    assert_eq!(shown["checks_checkout"], "clean");
    assert!(task.executor.calls()[1].prompt.contains("src/lib"));
}

#[test]
fn a_new_ignored_file_is_named_to_everyone_and_outlives_the_worktree() {
    let world = world();
    world.commit(&[(".gitignore", "lib/\ntarget/\n")]);
    let task = world.task("t").executor([
        "mkdir lib target; echo precious > lib/util.sh; echo built > target/out; echo a > a",
    ]);
    world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
    let for_user = world.galley(&["task", "show", "t"]).stdout;
    for told in [&for_user, &task.supervisor.calls()[0].prompt] {
        assert!(
            told.contains("lib/util.sh") && !told.contains("target/out"),
            "{told}"
        );
    }
    assert_eq!(
        world.sh("find ../root -name util.sh -exec cat {} +"),
        "precious"
    );
}

#[test]
fn set_up_runs_again_only_when_a_file_that_it_reads_has_changed() {
    let world = world_with_check(r#"echo run >> target/runs; cat target/runs > "$OUT/runs""#);
    world.commit(&[
        (".gitignore", "target/\n"),
        ("install.sh", "mkdir -p target\n"),
    ]);
    world.set_up_with(&format!("{COUNT_SET_UP}; sh install.sh"));
    let edits = [
        "echo 1 > a",
        "echo 2 > a",
        "echo {} > package.json",
        "echo true >> install.sh",
    ];
    let count = r#"grep -c checks "$OUT/set-up" >> "$OUT/counts""#;
    let mut reviews = vec![galley_testkit::revise([]).sh(count); 3];
    reviews.push(galley_testkit::accept().sh(count));
    let task = world
        .task("t")
        .budget(4)
        .executor(edits)
        .supervisor(reviews);
    world.run_task(&task);
    world.assert_accepted(&task, &["a", "install.sh", "package.json"]);
    assert_eq!(lines(&world, "counts"), ["1", "1", "2", "3"]);
    assert_eq!(lines(&world, "runs").len(), 4, "the build folder stayed");
}

#[test]
fn the_checkout_is_set_up_while_the_executor_works() {
    let world = world_with_check("true");
    world.set_up_with(r#"echo > "$OUT/$GALLEY_CHECKOUT""#);
    let task = world
        .task("t")
        .executor([sh("echo a > a").held_until("checks")]);
    world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
}

#[test]
fn with_no_set_up_the_executors_dependencies_are_lent_and_prove_nothing() {
    let world = world();
    world.commit(&[(".gitignore", "node_modules/\n")]);
    let task = world
        .task("t")
        .executor(["mkdir node_modules; echo 'test -e a' > node_modules/dep; echo a > a"]);
    let task = with_criterion(task, "sh node_modules/dep");
    let shown = world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
    assert!(notices(&shown).contains("lent what the executor installed: node_modules"));
    assert_eq!(shown["proof"][0]["result"], "inconclusive");
}

#[test]
fn a_set_up_that_cannot_run_twice_sends_the_checks_to_the_worktree() {
    let world = world_with_check("test -e installed");
    world.commit(&[(".gitignore", "installed\n")]);
    world.set_up_with(r#"mkdir "$OUT/once" && touch installed"#);
    let task = world.task("t");
    let shown = world.run_task(&task);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(shown["checks_checkout"], "worktree");
    assert!(notices(&shown).contains("failed in a second checkout"));
}

#[test]
fn a_profile_can_ask_for_the_worktree() {
    let world = world_with_check("true");
    let profile =
        json!({"setup": {"commands": [COUNT_SET_UP]}, "required_checks": {"checkout": "worktree"}});
    world.profile("environment", &profile);
    let shown = world.run_task(&world.task("t"));
    assert_eq!(shown["checks_checkout"], "worktree");
    assert_eq!(lines(&world, "set-up"), ["executor"]);
}

#[test]
fn a_set_up_that_the_change_broke_goes_back_to_the_executor() {
    let world = world_with_check("true");
    world.commit(&[("install.sh", "true\n")]);
    world.set_up_with("sh install.sh");
    let task = world.task("t").budget(2).executor([
        "echo 'echo No such package; false' > install.sh",
        "echo 'echo Installed' > install.sh",
    ]);
    let shown = world.run_task(&task);
    world.assert_accepted(&task, &["install.sh"]);
    assert_eq!(shown["checks_checkout"], "clean");
    assert!(task.executor.calls()[1].prompt.contains("No such package"));
}

#[test]
fn beside_a_placed_worktree_the_checks_find_a_sibling() {
    let world = world_with_check("test -e ../sibling/lib");
    world.write("../sibling/lib", "");
    let task = world.task("t").set("worktree.path", "../repo-t");
    assert_eq!(world.run_task(&task)["checks_checkout"], "clean");
    world.assert_accepted(&task, &["t.txt"]);
    assert!(!world.dir.join("repo-t+checks").exists());
}

#[test]
fn an_executors_kept_folder_never_reaches_a_later_tasks_checks() {
    let world = world_with_check(
        r#"test ! -e cache/planted && mkdir -p cache && echo >> cache/runs && cp cache/runs "$OUT/runs""#,
    );
    world.commit(&[(".gitignore", "cache/\n")]);
    world.profile("environment", &json!({"worktree": {"keep": ["cache"]}}));
    for id in ["one", "two", "three"] {
        let task = world
            .task(id)
            .executor(["mkdir -p cache; touch cache/planted; echo a > a"]);
        world.run_task(&task);
        world.assert_accepted(&task, &["a"]);
    }
    assert_eq!(
        lines(&world, "runs").len(),
        3,
        "the checks' own folder was kept"
    );
}

#[test]
fn a_check_that_times_out_twice_running_stops_the_task() {
    let world = world();
    let task = world
        .task("t")
        .budget(5)
        .executor(["echo $GALLEY_ATTEMPT > a"]);
    let task = with_criterion(task, r#"echo >> "$OUT/runs"; sleep 600"#);
    let shown = world.run_task(&task.set("execution_policy.timeout_ms", 3000));
    assert_eq!(shown["error"]["kind"], "timeout", "{shown:#}");
    assert_eq!(lines(&world, "runs").len(), 2);
}

#[test]
fn a_reviewer_who_mends_the_files_is_asked_again_about_the_submitted_ones() {
    let world = world();
    let task = world.task("t").executor(["echo faulty > a"]).supervisor([
        galley_testkit::accept().sh("echo mended > a"),
        galley_testkit::revise([]).sh(r#"cat a > "$OUT/seen""#),
    ]);
    let shown = world.run_task(&task);
    assert_eq!(shown["commit"], Value::Null);
    assert_eq!(lines(&world, "seen"), ["faulty"]);
}

#[test]
fn a_virtual_environment_that_ignores_itself_is_lent_whole_and_set_up_once() {
    let install = "mkdir -p .venv/bin .venv/lib; echo '*' > .venv/.gitignore; touch .venv/lib/dep";
    for has_set_up in [false, true] {
        let world = world();
        let mut script = "echo a > a".to_owned();
        if has_set_up {
            world.set_up_with(&format!("{COUNT_SET_UP}; {install}"));
        } else {
            script = format!("{script}; {install}");
        }
        let task = world.task("t").executor([script]);
        let task = with_criterion(task, "test -e .venv/lib/dep && touch .venv/lib/cached");
        world.run_task(&task);
        world.assert_accepted(&task, &["a"]);
        assert_eq!(
            lines(&world, "set-up").len(),
            if has_set_up { 2 } else { 0 }
        );
    }
}
