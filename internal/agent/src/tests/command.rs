//! Any program as an agent.

use jiff::Timestamp;

use super::*;

#[test]
fn it_gets_the_prompt_the_request_and_a_place_for_its_answer() {
    let bench = Bench::script(
        r#"cat > prompt; cp "$GALLEY_REQUEST" request; cd /; echo '{"status": "completed"}'
        summary="$GALLEY_ROLE $GALLEY_TASK_ID $GALLEY_ATTEMPT"
        echo "{\"status\": \"hard_stop\", \"summary\": \"$summary\"}" > "$GALLEY_RESULT""#,
    );
    let run = bench.execute("one");
    assert_eq!((run.usage.cost_usd, run.usage.unpriced_runs), (None, 1));
    let answer = answer(run);
    assert_eq!(
        (answer.status, answer.summary.as_str()),
        (ExecutorStatus::HardStop, "executor t 1")
    );
    let copy = |name| fs::read_to_string(bench.worktree.join(name)).unwrap();
    assert_eq!(
        (copy("prompt"), copy("request")),
        (
            bench.evidence("work_order.md"),
            bench.evidence("request.json")
        )
    );
    let files = "agent_result.json agent_stderr.log agent_stdout.log command_plan.json \
                 executor_result.json exited_ok guard.json request.json run_result.json \
                 work_order.md";
    assert_eq!(names_in(&bench.dir).join(" "), files);
}

#[test]
fn silence_completes_an_attempt_but_approves_nothing() {
    assert_eq!(
        answer(Bench::script("true").execute("one")),
        ExecutorAnswer::default()
    );
    for script in [
        "true",
        "cat",
        r#"echo '{}' > "$GALLEY_RESULT""#,
        r#"mkfifo "$GALLEY_RESULT""#,
    ] {
        assert!(
            matches!(
                Bench::script(script).review("one").outcome,
                Outcome::BadAnswer(_)
            ),
            "{script}"
        );
    }
}

#[test]
fn a_failure_outranks_an_answer_and_shows_the_last_words_without_secrets() {
    let script = r#"echo '{"status": "accepted"}' > "$GALLEY_RESULT"
        seq 9000 >&2; printf '\033[31mbad TOKEN' >&2; exit 3"#;
    let Outcome::Crashed(why) = Bench::script(&script.replace("TOKEN", &token()))
        .review("one")
        .outcome
    else {
        panic!()
    };
    assert!(
        why.starts_with("command exited with code 3: ")
            && why.contains("9000\nbad ")
            && why.len() < 2000,
        "{why}"
    );
    assert!(!why.contains(&token()));
}

#[test]
fn a_program_that_cannot_start_has_crashed() {
    for program in ["./missing", "no-such-program-anywhere", "./nul\0"] {
        let bench = Bench::new(Cli::Command {
            name: "mine".into(),
            argv: vec![program.into()],
        });
        let outcome = bench.execute("one").outcome;
        assert!(
            matches!(&outcome, Outcome::Crashed(why)
                if why.contains(program.trim_end_matches('\0'))),
            "{outcome:?}"
        );
    }
}

#[test]
fn exit_75_waits_as_long_as_it_asks() {
    let cases = [
        (r#"echo '{"retry_after_s": 900}' > "$GALLEY_RESULT""#, 900),
        (r#"echo 'Busy. {"retry_after_s": "300"}'"#, 300),
        (r#"echo '{"retry_after_s": -1}'"#, 60),
        (r#"echo '{"retry_after_s": 1e999}'"#, 30 * 24 * 3600),
        ("true", 60),
    ];
    for (script, seconds) in cases {
        let before = Timestamp::now().as_second();
        let Outcome::Limited(limit) = Bench::script(&format!("{script}; exit 75"))
            .execute("one")
            .outcome
        else {
            panic!()
        };
        let asked_at = limit.until.unwrap().as_second() - seconds;
        assert!(
            (before..=Timestamp::now().as_second()).contains(&asked_at),
            "{script}"
        );
    }
}

#[test]
fn limits_end_a_run_but_keep_an_answer_that_was_given() {
    let run = |script: &str, idle: bool| {
        let mut bench = Bench::script(script);
        let limit = Duration::from_secs(2);
        if idle {
            bench.daemon.idle_timeout = Some(Interval(limit))
        } else {
            bench.timeout = limit
        }
        bench.execute("one").outcome
    };
    let answered = Outcome::Answered(ExecutorAnswer::default());
    let cases = [
        ("echo working; sleep 600", false, &Outcome::TimedOut),
        ("echo working; sleep 600", true, &Outcome::Idle),
        (
            "for i in $(seq 30); do echo . >&2; sleep 0.1; done",
            true,
            &answered,
        ),
        (
            r#"echo '{"status": "completed"}'; sleep 600"#,
            true,
            &answered,
        ),
        (
            r#"echo '{"status": "completed"}' > "$GALLEY_RESULT"; sleep 600"#,
            false,
            &answered,
        ),
        (
            r#"echo '{"status": "comp' > "$GALLEY_RESULT"; sleep 600"#,
            false,
            &Outcome::TimedOut,
        ),
    ];
    std::thread::scope(|scope| {
        for (script, idle, expected) in cases {
            scope.spawn(move || assert_eq!(&run(script, idle), expected, "{script}"));
        }
    });
}

#[test]
fn activity_is_plain_and_bounded() {
    let bench = Bench::script(&format!(
        r#"printf '\033[1mUsing\033[0m {}\n{{"a": 1}}\n'; seq 200000"#,
        token()
    ));
    let seconds = bench.execute("one").duration_ms as usize / 1000;
    let activity = bench.activity.lock().unwrap();
    assert!(
        activity[0].starts_with("Using ") && !activity[0].contains(&token()) && activity[1] == "1",
        "{activity:?}"
    );
    assert!(activity.len() <= 33 + 2 * seconds);
    assert_eq!(activity.last().unwrap(), "200000");
}

#[test]
fn an_answer_is_read_by_its_byte_order_mark() {
    let text = "\u{feff}{\"status\": \"completed\", \"summary\": \"é\"}";
    let wide = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes().to_vec(), wide] {
        let bench = Bench::script(r#"cp ../answer "$GALLEY_RESULT""#);
        fs::write(bench.root.join("answer"), bytes).unwrap();
        assert_eq!(answer(bench.execute("one")).summary, "é");
    }
}

/// The limit on open files holds for a whole process, so this test runs itself in another.
#[test]
fn a_lack_of_open_files_is_an_error_and_never_a_crash() {
    const IS_INNER: &str = "GALLEY_TEST_FEW_FILES";
    if std::env::var_os(IS_INNER).is_none() {
        let mut inner = Command::new("sh");
        inner.args(["-c", r#"ulimit -n 64 && exec "$0" a_lack_of_open_files"#]);
        inner
            .arg(std::env::current_exe().unwrap())
            .env(IS_INNER, "1");
        let output = inner.output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert!(stdout.contains("1 passed"), "{stdout}");
        return;
    }
    let bench = Bench::script("true");
    let request = ExecutorRequest::default();
    let mut held = Vec::new();
    while let Ok(file) = fs::File::open("/dev/null") {
        held.push(file);
    }
    let mut errors = 0;
    let run = loop {
        match bench.try_ask(Role::Executor, "one", |_| Question::execute(&request)) {
            Ok(run) => break run,
            Err(_) => errors += 1,
        }
        held.pop().unwrap();
    };
    assert!(errors > 1);
    answer(run);
}

#[test]
fn a_crash_that_galley_did_not_get_to_count_is_run_again() {
    let bench = Bench::script("[ -e crashed ] || { : > crashed; exit 1; }");
    assert!(matches!(bench.execute("one").outcome, Outcome::Crashed(_)));
    assert_eq!(
        answer(bench.execute("one")).status,
        ExecutorStatus::Completed
    );
}

#[test]
fn its_own_git_syncs_and_keeps_the_settings_that_it_inherits() {
    let mut bench = Bench::script("git config core.fsync; git config user.name");
    bench.set("GIT_CONFIG_PARAMETERS", "'user.name'='Inherited'");
    bench.execute("one");
    assert_eq!(
        bench.evidence("agent_stdout.log"),
        "added,reference\nInherited\n"
    );
}
