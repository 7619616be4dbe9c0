//! What leaves a machine, and what the other one believes of it.

use galley_testkit::{Fleet, answer, wait_until};
use serde_json::{Value, json};

use crate::{all_on_remote, held, left, wait_for_reason};

/// All that Temporal holds of a task's jobs.
fn all_in_temporal(fleet: &Fleet, id: &str) -> Vec<Value> {
    let describe = |queued: &Value| {
        let id = queued["id"].as_str().unwrap();
        let parts = "includeInput=true&includeOutcome=true&includeHeartbeatDetails=true";
        fleet
            .temporal
            .request(&format!("/activities/{id}?{parts}"), None)
            .unwrap()
    };
    fleet
        .job_events(id, "queued")
        .iter()
        .map(describe)
        .collect()
}

#[test]
fn a_secret_never_leaves_the_worker_and_the_executor_is_sent_back_for_it() {
    let fleet = fleet!();
    let _worker = fleet.worker("one");
    let token = format!("ghp_{}", "n4Tz8Kq2Vb7Xc1Lm5Rd9Hs3Jf6Wg0Pa2Ye8U");
    fleet.write(fleet.out.join("token"), &token);
    let leak = answer(json!({"status": "completed", "summary": format!("I used {token}")}))
        .sh("echo good > good.txt; cat $OUT/token >> README.md; cat $OUT/token")
        .sh("git add --all; git -c user.name=A -c user.email=a@example.com commit -qm mine");
    let task = fleet
        .task("t")
        .budget(2)
        .executor([leak, "echo mended >> README.md".into()]);
    fleet.run_task(&task);

    fleet.assert_accepted(&task, &["README.md", "good.txt"]);
    assert_eq!(fleet.git(&["show", "agent/t:README.md"]), "hello\nmended");
    assert!(
        task.executor.calls()[1]
            .prompt
            .contains("README.md:2 (GitHub token)")
    );
    assert!(
        task.executor.calls()[1]
            .prompt
            .contains("README.md were dropped")
    );
    let on_remote = all_on_remote(&fleet);
    assert!(on_remote.contains("I used") && !on_remote.contains(&token));
    assert!(
        !json!(all_in_temporal(&fleet, "t"))
            .to_string()
            .contains(&token)
    );

    let allowed = fleet
        .task("allowed")
        .set("scope.allow_secrets", json!(["sample"]));
    let allowed = allowed.executor(["cp $OUT/token sample"]);
    fleet.run_task(&allowed);
    fleet.assert_accepted(&allowed, &["sample"]);
}

/// The test plays a worker that reports a clean result, and pushes whatever `files` says.
fn return_by_hand(fleet: &Fleet, id: &str, files: &str) {
    wait_until("the job's ref", || !fleet.job_refs().is_empty());
    let job = fleet.job_events(id, "queued").pop().unwrap()["id"].clone();
    let job = job.as_str().unwrap();
    let run = json!({
        "outcome": {"answered": {"attempt": {"status": "completed"}}},
        "usage": {}, "session": null, "duration_ms": 1,
    });
    let result = json!({
        "version": 1, "worker": "by-hand", "outcome": {"Ok": {"executed": run}},
        "runs": [], "lines": [], "notices": [],
        "staging": {"tree": "TREE", "excluded": [], "ignored": [], "withheld": []},
    });
    fleet.sh(&format!(
        "git init -q $OUT/{id}; cd $OUT/{id}
        git fetch -q {remote} refs/galley/jobs/{job}; git checkout -q FETCH_HEAD
        {files}
        git add --all; tree=$(git write-tree --prefix=tree/)
        echo '{result}' | sed \"s/TREE/$tree/\" > files/job.json
        git add --all; git commit -qm result; git push -q {remote} HEAD:refs/galley/jobs/{job}",
        remote = fleet.remote.display()
    ));
    let path = format!("/activities/{job}/terminate");
    wait_until("Temporal to end the job", || {
        fleet.temporal.request(&path, Some(&json!({}))).is_some()
    });
}

#[test]
fn the_daemon_finds_paths_and_secrets_in_the_tree_and_takes_only_the_jobs_own_evidence() {
    let fleet = fleet!();
    // Temporal still lists it, so the tasks start.
    let worker = fleet.worker("one");
    fleet.drop_task(&fleet.task("busy").executor([held("busy")]));
    let _daemon = fleet.start_daemon(&[]);
    fleet.pid("busy");
    let busy = fleet.job_events("busy", "queued")[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    fleet.git_in(
        &fleet.remote,
        &["update-ref", "-d", &format!("refs/galley/jobs/{busy}")],
    );

    let task = fleet
        .task("paths")
        .set("scope.forbidden_paths", json!(["ci/"]));
    fleet.drop_task(&task);
    let files = "mkdir -p tree/ci files/attempt-1; echo x > tree/ci/run
        echo own > files/attempt-1/agent_stdout.log; echo other > files/running.txt";
    return_by_hand(&fleet, "paths", files);
    wait_until("the task to stop", || {
        !fleet.show("paths")["error"].is_null()
    });
    assert_eq!(fleet.show("paths")["error"]["kind"], "forbidden_path");
    assert_eq!(fleet.evidence("paths", 1, "agent_stdout.log"), "own\n");
    assert!(!fleet.root.join("runs/paths/running.txt").exists());

    fleet.drop_task(&fleet.task("secret"));
    let files = "echo ghp_'n4Tz8Kq2Vb7Xc1Lm5Rd9Hs3Jf6Wg0Pa2Ye8U' > tree/notes";
    return_by_hand(&fleet, "secret", files);
    wait_until("the task to stop", || {
        !fleet.show("secret")["error"].is_null()
    });
    assert_eq!(fleet.show("secret")["error"]["kind"], "secret_detected");
    drop(worker);
}

#[test]
fn payloads_stay_small_and_hold_no_key_however_large_the_job() {
    let fleet = fleet!();
    fleet.configure(json!({"glm_api_key": "the-daemons-own-key"}));
    let _worker = fleet.worker("one");
    // Each check is a line of progress that quotes its command.
    let wordy = |id: usize| {
        let command = format!("sleep 0.02 # {}", "word ".repeat(700));
        json!({"id": format!("c{id}"), "preferred_commands": [command]})
    };
    fleet.profile(
        "quality",
        &json!({"required_checks": Vec::from_iter((0..40).map(wordy))}),
    );
    let task = fleet
        .task("t")
        .input_file("big.bin", &"line\n".repeat(700_000), false);
    let task = task.executor(["wc -c < big.bin | tr -d ' ' > size; seq 500000"]);
    fleet.run_task(&task);

    fleet.assert_accepted(&task, &["size"]);
    assert_eq!(fleet.git(&["show", "agent/t:size"]), "3500000");
    assert!(
        fleet
            .evidence("t", 1, "agent_stdout.log")
            .ends_with("500000\n")
    );
    let jobs = all_in_temporal(&fleet, "t");
    assert!(
        json!(jobs).to_string().contains("word word"),
        "heartbeats were sent"
    );
    for job in jobs {
        assert_eq!(job["info"]["retryPolicy"]["maximumAttempts"], 1);
        assert!(job["input"].to_string().len() < 1000);
        assert!(
            job["info"]["heartbeatDetails"][0]["lines"]
                .to_string()
                .len()
                < 40_000
        );
        assert!(job.to_string().len() < 200_000);
    }
    assert!(!all_on_remote(&fleet).contains("the-daemons-own-key"));
}

#[test]
fn a_worker_serves_only_its_own_remotes_and_refuses_a_newer_job() {
    let fleet = fleet!();
    fleet.git(&["init", "--quiet", "--bare", "../other.git"]);
    let mut command = fleet.bare_worker("one");
    command.args([
        "--address",
        &format!("localhost:{}", fleet.temporal.grpc.number),
    ]);
    command.arg("--remote").arg(fleet.dir.join("other.git"));
    let _worker = fleet.start_worker("one", command);
    let task = fleet.task("t");
    fleet.drop_task(&task);
    fleet.drain();
    assert!(crate::logs(&fleet, "t").contains("the worker one refused the job: it does not serve"));
    assert!(fleet.show("t")["status"] == "queued" && task.executor.calls().is_empty());
    assert_eq!(fleet.job_refs(), "");

    let newer = json!({
        "activityType": {"name": "galley-job"}, "taskQueue": {"name": "galley"},
        "startToCloseTimeout": "600s", "requestId": "newer", "input": [{"version": 2}],
    });
    fleet
        .temporal
        .request("/activities/newer", Some(&newer))
        .unwrap();
    wait_until("the refusal", || {
        let outcome = fleet.temporal.request("/activities/newer/outcome", None);
        outcome
            .unwrap_or_default()
            .to_string()
            .contains("from a newer Galley")
    });
}

#[test]
fn a_remote_that_is_out_of_reach_holds_the_task_and_costs_no_attempt() {
    let fleet = fleet!();
    let _worker = fleet.worker("one");
    let closed = galley_testkit::Port::reserve();
    let rule = format!("url.git://127.0.0.1:{}/jobs.insteadOf", closed.number);
    fleet.git(&["config", &rule, fleet.remote.to_str().unwrap()]);
    let task = fleet.task("t");
    fleet.drop_task(&task);
    let _daemon = fleet.start_daemon(&[]);
    wait_for_reason(&fleet, "t", "could not be pushed");
    fleet.git(&["config", "--unset", &rule]);
    fleet.wait_for_status("t", "accepted");
    assert_eq!(fleet.job_events("t", "queued").len(), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn a_job_is_confined_on_a_worker_if_the_task_or_the_worker_asks_for_it() {
    let fleet = fleet!();
    let tried = fleet.galley(&["sandbox", "--", "true"]);
    if tried.code != Some(0) {
        assert!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "{tried}");
        return;
    }
    let sandbox = json!({"mode": "auto", "write": [fleet.agents(), fleet.out], "env": ["OUT"]});
    for (name, by_worker) in [("task", false), ("worker", true)] {
        let home = fleet.home_of(name);
        let private = fleet.write(home.join("private"), "the worker's own\n");
        if by_worker {
            fleet.configure(json!({}));
            fleet.write(
                home.join(".galley-worker/daemon.yaml"),
                format!("sandbox: {sandbox}\n"),
            );
        } else {
            fleet.configure(json!({"sandbox": sandbox}));
        }
        let worker = fleet.worker(name);
        let peek = format!(
            "{{ cat {} || echo denied; }} >> $OUT/{name}",
            private.display()
        );
        let task = fleet
            .task(name)
            .executor([format!("{peek}; echo a > a").as_str()]);
        let task = task.push(
            "acceptance_criteria",
            json!({"text": "Ok", "check": peek, "prove": false}),
        );
        fleet.run_task(&task);
        fleet.assert_accepted(&task, &["a"]);
        assert_eq!(left(&fleet, name), "denied\ndenied\n");
        worker.terminate();
        worker.wait().exits(0);
    }
}
