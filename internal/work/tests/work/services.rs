//! Services beside agents, checks and set-up, with Python's web server for a service.

use std::fs;
use std::net::{TcpListener, TcpStream};

use galley_contract::ErrorKind;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::{call, check, execute_job, review_job, set_up_job, shell_with, stage, text};

/// It logs each request to a file in the checkout that git does not ignore.
const SERVE: &str = "python3 -m http.server --bind 127.0.0.1 ${GALLEY_PORT:?} 2>>web.log";
const ASK: &str = "python3 -c 'import http.client as h, sys; \
                   c = h.HTTPConnection(sys.argv[1]); c.request(\"GET\", \"/\"); c.getresponse()' \
                   127.0.0.1:${GALLEY_PORT:?}";

fn bench_with_port() -> Bench {
    let mut bench = Bench::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    bench.context.first_port = Some(listener.local_addr().unwrap().port());
    bench
}

fn is_serving(bench: &Bench) -> bool {
    TcpStream::connect(("127.0.0.1", bench.context.first_port.unwrap())).is_ok()
}

fn web() -> Value {
    json!({"name": "web", "run": format!("echo serving; {SERVE}"), "ready": ASK})
}

fn shell_serving(services: &[Value]) -> Value {
    shell_with(json!({"services": services}))
}

fn broken() -> Value {
    json!({"name": "db", "run": "echo no disk; exit 7", "ready": "false"})
}

#[test]
fn an_executor_has_its_services_and_their_files_are_not_its_work() {
    let mut bench = bench_with_port();
    fs::write(bench.checkout.path().join("early.txt"), "unsaved").unwrap();
    let script = format!("{ASK}; touch new.txt");
    let job = execute_job(&shell_serving(&[web()]), &script);
    let run = bench.run("executor-1", &job).unwrap();
    assert!(run["executed"]["outcome"]["answered"].is_object(), "{run}");
    assert!(!is_serving(&bench));
    let log = bench.evidence("executor/services/executor-1/1-web.log");
    assert!(log.starts_with("serving\n"));
    for _ in 0..2 {
        let staged = stage(&mut bench);
        assert_eq!(staged["paths"], json!(["a.txt", "early.txt", "new.txt"]));
        assert_eq!(staged["excluded"][0]["path"], "web.log");
        assert_eq!(bench.file("web.log").matches("GET").count(), 2);
    }
}

#[test]
fn a_finished_run_is_recalled_without_services_and_an_unfinished_one_is_run() {
    let mut bench = Bench::new();
    let script = "echo ran >>a.txt";
    let failing = execute_job(&shell_serving(&[broken()]), script);
    let error = bench.run("executor-1", &failing).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NeedsUser);
    for part in ["`db` exited with code 7", "no disk", "executor-1/1-db.log"] {
        assert!(error.message().contains(part), "{error}");
    }
    let idle = json!({"name": "db", "run": "sleep 600"});
    let working = execute_job(&shell_serving(&[idle]), script);
    let first = bench.run("executor-1", &working).unwrap();
    assert_eq!(bench.run("executor-1", &failing).unwrap(), first);
    assert_eq!(bench.file("a.txt"), "base\nran\n");
}

#[test]
fn services_start_in_order_outlast_a_failing_check_and_end_gracefully() {
    let mut bench = bench_with_port();
    let daemon = json!({"name": "web", "run": format!("{SERVE} &"), "ready": ASK});
    let run = format!("{ASK} || exit; trap 'touch ended; exit' TERM; touch up; sleep 600 & wait");
    let second = json!({"name": "second", "run": run, "ready": "test -e up"});
    let later = format!("test -e up && test -s web.log && {ASK}");
    let shell = shell_serving(&[daemon, second]);
    let results = &check(&mut bench, &shell, &[&["false"], &[&later]])["results"];
    assert_eq!(results[0]["passed"], false);
    assert_eq!(results[1]["passed"], true, "{results}");
    assert!(!is_serving(&bench));
    assert_eq!(bench.file("ended"), "");
    assert_eq!(stage(&mut bench)["paths"], json!(["a.txt"]));
}

#[test]
fn a_service_that_is_not_ready_fails_the_checks() {
    let mut bench = bench_with_port();
    let shell = shell_serving(&[web(), broken()]);
    let results = &check(&mut bench, &shell, &[&["true"], &["true"]])["results"];
    for result in [&results[0], &results[1]] {
        assert_eq!(result["passed"], false);
        assert!(text(&result["output"]).contains("`db` exited with code 7"));
        assert_eq!(bench.evidence(text(&result["log"])), "no disk\n");
    }
    assert!(!is_serving(&bench));

    let mut shell = shell_serving(&[json!({"name": "db", "run": "sleep 600", "ready": "false"})]);
    shell["timeout_ms"] = json!(200);
    let results = &check(&mut bench, &shell, &[&["true"]])["results"];
    assert!(text(&results[0]["output"]).contains("`db` was not ready within 200ms"));
}

#[test]
fn an_interruption_ends_the_services() {
    let mut bench = bench_with_port();
    let sign = bench.checkout.path().join("stop");
    bench.scope = bench.scope.clone().stop_when(move || sign.exists());
    let commands = json!([{"run": format!("{ASK} && touch stop && sleep 600"), "services": true}]);
    let job = set_up_job(&shell_serving(&[web()]), commands);
    let error = bench.run("set-up", &job).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Transient);
    assert!(!is_serving(&bench));
}

#[test]
fn only_a_set_up_command_that_asks_has_the_services() {
    let mut bench = bench_with_port();
    let absent = json!({"run": format!("! {ASK}")});
    let asking = json!({"run": format!("{ASK} && touch migrated"), "services": true});
    let job = set_up_job(&shell_serving(&[web()]), json!([absent, asking, absent]));
    let outcome = bench.run("set-up", &job).unwrap();
    assert_eq!(outcome, json!({"set_up": {"failure": null, "notices": []}}));
    assert_eq!(stage(&mut bench)["paths"], json!(["a.txt"]));
}

#[test]
fn reviewers_share_the_services_whose_files_are_not_their_edits() {
    let mut bench = bench_with_port();
    let tree = stage(&mut bench)["tree"].take();
    let mut job = review_job(&bench, &tree);
    let question = job["review"]["calls"][0]["question"].clone();
    let answer = r#"{"status": "accepted", "summary": "Fine"}"#;
    let script = format!("{ASK} && echo edited >a.txt && echo '{answer}'");
    let mut with_service = |service: Value| {
        let calls = ["one", "two"].map(|name| {
            let mut call = call(name, &script, question.clone());
            call["shell"] = shell_serving(std::slice::from_ref(&service));
            call
        });
        job["review"]["calls"] = json!(calls);
        job.clone()
    };
    let outcome = bench.run("review-1", &with_service(web())).unwrap();
    assert_eq!(outcome["reviewed"]["undone"], json!(["a.txt"]));
    assert!(!is_serving(&bench));
    bench.run("review-1", &with_service(broken())).unwrap();
    let reviews = bench.reviews.0.lock().unwrap();
    assert_eq!(reviews.len(), 4);
    for run in reviews.iter() {
        assert_eq!(run["outcome"]["answered"]["review"]["summary"], "Fine");
    }
}

#[test]
fn the_agents_that_pick_reviewers_or_find_set_up_have_no_services() {
    let mut bench = Bench::new();
    let shell = shell_serving(&[broken()]);
    let question = json!({"find_setup": {"commands": {}, "answers": []}});
    let mut finder = call("finder", "true", question);
    finder["shell"] = shell.clone();
    bench.run("find", &json!({"execute": finder})).unwrap();
    let question = json!({"pick_reviewers": {
        "goal": "", "answers": [], "changed_paths": [], "reviewers": [],
    }});
    let mut picker = call("picker", "true", question);
    picker["shell"] = shell;
    let tree = stage(&mut bench)["tree"].take();
    let mut job = review_job(&bench, &tree);
    job["review"]["calls"] = json!([picker]);
    bench.run("pick", &job).unwrap();
    assert_eq!(bench.reviews.0.lock().unwrap().len(), 1);
}

#[test]
fn a_services_edit_to_a_tracked_file_as_it_starts_is_not_the_executors() {
    let mut bench = Bench::new();
    let base_tree = bench.checkout.tree().clone();
    let run = "echo service >>a.txt; sleep 600";
    let service = json!({"name": "s", "run": run, "ready": "grep service a.txt"});
    let job = execute_job(&shell_serving(&[service]), "true");
    bench.run("executor-1", &job).unwrap();
    assert_eq!(bench.file("a.txt"), "base\nservice\n");
    assert_eq!(bench.checkout.save().unwrap(), base_tree);
}
