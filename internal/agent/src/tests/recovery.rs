//! A finished run is never repeated, and an unfinished one is never taken for finished.

use super::*;

const ANSWER: &str = r#"echo '{"status": "completed", "summary": "mine"}' > "$GALLEY_RESULT""#;

fn counting(script: &str) -> Bench {
    Bench::script(&format!("echo >> ../starts; {script}"))
}

fn starts(bench: &Bench) -> usize {
    fs::read(bench.root.join("starts")).unwrap().len()
}

#[test]
fn the_same_key_gives_the_same_run() {
    for script in [ANSWER, r#"echo '[' > "$GALLEY_RESULT""#] {
        let bench = counting(script);
        assert_eq!(bench.execute("one"), bench.execute("one"));
        assert_eq!(starts(&bench), 1);
    }
}

#[test]
fn another_key_runs_again_and_keeps_every_file() {
    let bench = counting(&format!("[ -e answered ] || {ANSWER}; touch answered"));
    bench.put("runs/attempt-1/review_staging.json", "not the run's");
    let summaries = ["one", "two", "three"].map(|key| answer(bench.execute(key)).summary);
    assert_eq!(
        summaries,
        ["mine", "", ""],
        "an old answer is not read again"
    );
    assert!(
        bench
            .evidence("earlier-1/executor_result.json")
            .contains("mine")
    );
    assert!(
        bench
            .evidence("earlier-2/work_order.md")
            .contains("Goal of two")
    );
    assert_eq!(bench.evidence("review_staging.json"), "not the run's");
}

#[test]
fn a_stopped_or_limited_run_runs_again() {
    let mut bench = counting("[ -e started ] && exit 75; touch started; sleep 600");
    bench.stop_at("started");
    assert_eq!(bench.execute("one").outcome, Outcome::Stopped);
    bench.scope = ProcessScope::new();
    bench.execute("one");
    bench.execute("one");
    assert_eq!(starts(&bench), 3);
}

#[test]
fn only_a_whole_answer_under_the_same_key_is_recovered() {
    let cases = [
        (r#"{"status": "completed"}"#, "one", 1),
        (r#"{"status": "completed"}"#, "two", 2),
        (r#"{"status": "completed""#, "one", 2),
        (r#"{"status": "completed", "retry_after_s": 5}"#, "one", 2),
        ("", "one", 2),
    ];
    for (result, key, expected) in cases {
        let bench = counting(ANSWER);
        bench.execute("one");
        ["executor_result.json", "exited_ok"]
            .iter()
            .for_each(|name| fs::remove_file(bench.dir.join(name)).unwrap());
        bench.put("runs/attempt-1/run_result.json", "{\"vers");
        bench.put("runs/attempt-1/agent_result.json", result);
        answer(bench.execute(key));
        assert_eq!(starts(&bench), expected, "{result} under {key}");
        assert!(bench.evidence("executor_result.json").contains("completed"));
    }
}

#[test]
fn a_run_that_was_seen_to_exit_well_is_recovered_without_an_answer() {
    let bench = counting("true");
    bench.execute("one");
    fs::remove_file(bench.dir.join("run_result.json")).unwrap();
    answer(bench.execute("one"));
    assert_eq!(starts(&bench), 1);
}

#[test]
fn a_record_from_a_newer_galley_is_refused_and_kept() {
    let bench = counting("true");
    bench.put("runs/attempt-1/run_result.json", r#"{"version": 2}"#);
    let error = bench
        .try_ask(Role::Executor, "one", |_| {
            Question::execute(&ExecutorRequest::default())
        })
        .unwrap_err();
    assert!(error.to_string().contains("newer Galley"));
    assert_eq!(names_in(&bench.dir), ["run_result.json"]);
}

#[test]
fn files_that_a_power_cut_emptied_or_filled_with_zeros_count_as_absent() {
    let cases = [
        (&["run_result.json"][..], 0, 1),
        (&["run_result.json"], 4096, 1),
        (&["run_result.json", "agent_result.json"], 4096, 2),
        (&["run_result.json", "command_plan.json"], 4096, 2),
    ];
    for (names, zeros, expected) in cases {
        let bench = counting(ANSWER);
        bench.execute("one");
        for name in names {
            fs::write(bench.dir.join(name), vec![0; zeros]).unwrap();
        }
        assert_eq!(answer(bench.execute("one")).summary, "mine");
        assert_eq!(starts(&bench), expected, "{names:?}");
    }
}
