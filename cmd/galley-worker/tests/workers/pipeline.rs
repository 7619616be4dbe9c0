//! Whole tasks.

use galley_testkit::{Running, accept, answer, finding, revise, sh, wait_until};
use serde_json::json;

use crate::{all_on_remote, criterion, held, left, logs};

#[test]
fn every_job_runs_on_a_worker_with_its_inputs_and_its_evidence_comes_home() {
    let fleet = fleet!();
    // The remote has never seen this commit.
    fleet.commit(&[(".gitignore", "deps\n")]);
    fleet.set_up_with("echo set-up ${WORKER:-home} >> $OUT/places; echo installed > deps");
    let _workers = [fleet.worker("one"), fleet.worker("two")];
    let here = |what: &str| format!("echo {what} ${{WORKER:-home}} >> $OUT/places; test -f deps");
    let write = format!(
        "{}; cat spec.md seed.txt > a.txt; echo spoken",
        here("execute")
    );
    let look = format!(
        "{}; grep -o '/[^\"]*checks/1-AC1-1.log' $GALLEY_REQUEST | xargs cat >> $OUT/read",
        here("review")
    );
    let check = format!("{}; echo checked; grep -q context a.txt", here("check"));
    let task = fleet
        .task("t")
        .budget(2)
        .input_file("spec.md", "context\n", false)
        .input_file("seed.txt", "seed\n", true)
        .push("acceptance_criteria", criterion(&check))
        .executor([write.as_str(), "echo more >> a.txt; rm README.md"])
        .supervisor([
            revise([finding("high", "a.txt", 1, "Too short")]).sh(&look),
            accept().verify("fixed"),
        ]);
    let shown = fleet.run_task(&task);

    fleet.assert_accepted(&task, &["README.md", "a.txt", "seed.txt"]);
    assert_eq!(fleet.git(&["show", "agent/t:a.txt"]), "context\nseed\nmore");
    let places = left(&fleet, "places");
    for what in ["set-up", "execute", "check", "review"] {
        assert!(places.contains(what), "{places}");
    }
    assert!(!places.contains("home"), "{places}");
    assert!(
        left(&fleet, "read").contains("checked"),
        "the check's log travels"
    );
    assert_eq!(shown["proof"][0]["result"], "fails_without_change");
    assert!(
        fleet
            .evidence("t", 1, "agent_stdout.log")
            .contains("spoken")
    );
    assert!(
        fleet
            .evidence("t", 1, "checks/1-AC1-1.log")
            .contains("checked")
    );
    assert!(
        fleet
            .evidence("t", 2, "reviews/supervisor-2/verdict.json")
            .contains("accepted")
    );
    assert!(shown["workers"]["last_worker"].is_string() && shown["workers"]["worker"].is_null());
    assert_eq!(fleet.job_refs(), "");
}

#[test]
fn two_workers_work_at_once_and_each_task_says_where_it_runs() {
    let fleet = fleet!();
    fleet.configure(json!({"max_concurrent_tasks": 4}));
    let _workers = [fleet.worker("one"), fleet.worker("two")];
    let _daemon = fleet.start_daemon(&[]);
    let tasks = ["a", "b"].map(|id| fleet.task(id).executor([held(id)]));
    let mut names = Vec::new();
    for task in &tasks {
        fleet.drop_task(task);
        fleet.pid(&task.id);
        let worker = || fleet.show(&task.id)["workers"]["worker"].clone();
        wait_until("the task to name its worker", || worker().is_string());
        let name = worker().as_str().unwrap().to_owned();
        let shown = fleet.galley(&["task", "show", &task.id]).stdout;
        assert!(shown.contains(&format!("the worker {name}")), "{shown}");
        names.push(name);
    }
    names.sort();
    assert_eq!(names, ["one", "two"]);

    let third = fleet.task("c");
    fleet.drop_task(&third);
    crate::wait_for_reason(&fleet, "c", "no worker has a free slot");
    let local = fleet.task("d").set("run_on", "local");
    let local = local.executor(["echo ${WORKER:-home} > place"]);
    fleet.drop_task(&local);
    assert!(fleet.wait_for_status("d", "accepted")["workers"].is_null());
    assert_eq!(fleet.git(&["show", "agent/d:place"]), "home");

    let ui = Running::start(fleet.galley_command(&["ui", "--port", "0", "--no-open"]));
    wait_until("the dashboard's address", || ui.stdout().contains('\n'));
    let address = ui.stdout().lines().next().unwrap().to_owned();
    wait_until("the board to show the workers and the tasks", || {
        let board = fleet.sh(&format!("curl --silent --location --cookie '' '{address}'"));
        let wanted = [
            "one (1 slot), two (1 slot)",
            ">on one<",
            ">on two<",
            "a free slot",
        ];
        wanted.iter().all(|words| board.contains(words))
    });
    let status = fleet.galley(&["daemon", "status"]).stdout;
    assert!(status.contains("one (1 slot), two (1 slot)"), "{status}");
    let doctor = fleet.galley(&["doctor"]).stdout;
    assert!(
        doctor.contains("2 workers") && doctor.contains("you can push to"),
        "{doctor}"
    );
    crate::release(&fleet, "a");
    crate::release(&fleet, "b");
    for id in ["a", "b", "c"] {
        fleet.wait_for_status(id, "accepted");
    }
}

#[test]
fn a_failing_check_is_tried_on_the_base_and_a_broken_set_up_can_be_mended() {
    let fleet = fleet!();
    let _worker = fleet.worker("one");
    let checks = |command: &str| {
        let check = json!({"id": "lint", "preferred_commands": [command], "retries": 0});
        fleet.profile("quality", &json!({"required_checks": [check]}));
    };
    checks("test -z \"$WORKER\"");
    let red = fleet
        .task("red")
        .budget(3)
        .executor(["echo 1 > a", "echo 2 > a"]);
    assert_eq!(fleet.run_task(&red)["error"]["kind"], "check_fails_on_base");

    checks("test -n \"$WORKER\"");
    let setup = json!({"commands": [{"run": "test ! -e package.json"}]});
    let profile = json!({"setup": setup, "required_checks": {"baseline": true}});
    fleet.profile("environment", &profile);
    let steps = ["echo broken > package.json", "rm package.json; echo 1 > a"];
    let task = fleet.task("t").budget(2).executor(steps);
    let shown = fleet.run_task(&task);
    fleet.assert_accepted(&task, &["a"]);
    assert_eq!(shown["attempts"][0]["checks"][0]["id"], "(set-up)");
    assert!(fleet.root.join("runs/t/baseline/1-lint-1.log").exists());

    fleet.set_up_with("echo no compiler; false");
    let task = fleet.task("unready");
    let error = fleet.run_task(&task)["error"].clone();
    assert_eq!(error["kind"], "setup_failed");
    assert!(error["message"].to_string().contains("no compiler"));
    assert!(task.executor.calls().is_empty());
}

#[test]
fn hooks_run_at_home_with_their_set_up_and_included_files_stay_where_they_are() {
    let fleet = fleet!();
    fleet.commit(&[
        (".gitignore", "local.conf\ndeps\n"),
        (".worktreeinclude", "local.conf\n"),
    ]);
    fleet.git(&["push", "--quiet", fleet.remote.to_str().unwrap(), "main"]);
    fleet.write("local.conf", "kept-at-home\n");
    fleet.set_up_with("echo installed > deps");
    fleet.hook(
        "pre-commit",
        "test -f deps && echo ${WORKER:-home} >> $OUT/hook",
    );
    let _worker = fleet.worker("one");
    fleet.write(
        fleet.clone_of("one").join("local.conf"),
        "kept-on-the-worker\n",
    );
    let task = fleet
        .task("t")
        .executor(["cp local.conf $OUT/seen; echo a > a"]);
    fleet.run_task(&task);

    fleet.assert_accepted(&task, &["a"]);
    assert_eq!(left(&fleet, "seen"), "kept-on-the-worker\n");
    assert!(left(&fleet, "hook").starts_with("home\n"));
    assert!(!all_on_remote(&fleet).contains("kept-"));
}

#[test]
fn a_worker_keeps_a_tasks_checkout_and_hands_it_on_warm_once_it_is_torn_down() {
    let fleet = fleet!();
    fleet.commit(&[(".gitignore", "cache/\n")]);
    fleet.profile(
        "environment",
        &json!({
            "setup": {"commands": ["mkdir -p cache; echo $GALLEY_TASK_ID >> cache/users"]},
            "teardown": ["echo $GALLEY_TASK_ID $WORKER >> $OUT/teardown"],
            "worktree": {"keep": ["cache"]},
        }),
    );
    for id in ["first", "second"] {
        let worker = fleet.worker("one");
        let task = fleet.task(id).executor(["cp cache/users users"]);
        fleet.run_task(&task);
        fleet.assert_accepted(&task, &["users"]);
        worker.terminate();
        worker.wait().exits(0);
    }
    assert_eq!(fleet.git(&["show", "agent/second:users"]), "first\nsecond");
    assert_eq!(left(&fleet, "teardown"), "first one\nsecond one\n");
    assert_eq!(
        fleet.git_in(fleet.clone_of("one"), &["for-each-ref", "refs/galley/"]),
        ""
    );
}

#[test]
fn a_reviewers_edit_on_a_worker_is_undone_and_it_is_asked_again() {
    let fleet = fleet!();
    let _worker = fleet.worker("one");
    let second_look = accept().sh("grep -qx done t.txt");
    let task = fleet
        .task("t")
        .supervisor([accept().sh("echo mine > t.txt"), second_look]);
    let task = task.executor([sh("echo done > t.txt")]);
    fleet.run_task(&task);
    fleet.assert_accepted(&task, &["t.txt"]);
    assert_eq!(task.supervisor.calls().len(), 2);
    assert!(logs(&fleet, "t").contains("A reviewer edited t.txt"));
}

#[test]
fn a_landing_on_a_branch_that_has_moved_is_checked_again_on_a_worker() {
    let fleet = fleet!();
    let _worker = fleet.worker("one");
    let check = "echo $WORKER $(ls *.txt) >> $OUT/checked";
    let criterion = json!({"text": "It passes", "check": check, "prove": false});
    let task = fleet.task("t").push("acceptance_criteria", criterion);
    fleet.run_task(&task);
    fleet.commit(&[("later.txt", "later\n")]);
    fleet.galley(&["task", "land", "t"]).exits(0);
    assert_eq!(fleet.git(&["show", "main:t.txt"]), "done");
    assert_eq!(left(&fleet, "checked"), "one t.txt\none later.txt t.txt\n");
    assert_eq!(fleet.job_refs(), "");
}

#[test]
fn the_agents_for_set_up_and_for_skeletons_run_on_a_worker_too() {
    let fleet = fleet!();
    fleet.commit(&[(".gitignore", "deps\n")]);
    fleet.profile("environment", &json!({"setup": {"discover": true}}));
    let _worker = fleet.worker("one");
    let plan = json!({"commands": [{"run": "echo $WORKER > deps", "why": "It needs them"}]});
    let skeleton = json!({"criterion": "AC1", "path": "test.txt"});
    let steps = [
        answer(plan).sh("echo $WORKER > litter.txt"),
        answer(json!({"skeletons": [skeleton]})).sh("echo $WORKER > test.txt"),
        sh("cat deps test.txt > a.txt"),
    ];
    let task = fleet.task("t").executor(steps);
    let task = task.set("preflight.acceptance_skeleton.enabled", true);
    fleet.run_task(&task);
    fleet.assert_accepted(&task, &["a.txt", "test.txt"]);
    assert_eq!(fleet.git(&["show", "agent/t:a.txt"]), "one\none");
}
