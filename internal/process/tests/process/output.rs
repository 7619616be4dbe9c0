//! Input, output and logs.

use std::fs::{self, File};
use std::io::ErrorKind;

use galley_process::{Activity, Ending, Policy, ProcessScope, Program, Sink, find_program};
use galley_testkit::{Scratch, is_alive, wait_until};

use crate::bash;

const MIB: usize = 1024 * 1024;

#[test]
fn reports_the_exit_and_both_streams() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    let done = bash(&scratch, &scope, "cat; echo out; echo err >&2; exit 3")
        .run()
        .unwrap();
    assert_eq!(
        (done.ending, &done.stdout[..], &done.stderr[..]),
        (Ending::Exited(3), &b"out\n"[..], &b"err\n"[..])
    );
    assert!(!done.success());
    assert_eq!(
        bash(&scratch, &scope, "kill -9 $$").run().unwrap().ending,
        Ending::Signalled(9)
    );
}

#[test]
fn a_missing_program_is_told_apart_from_a_missing_log_folder() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    for job in [
        Program::new(scratch.command("./absent"), &scope, &Policy::trusted()),
        Program::new(scratch.command("./absent"), &scope, &Policy::trusted()).contain(),
    ] {
        assert_eq!(job.run().unwrap_err().kind(), ErrorKind::NotFound);
    }
    let error = bash(&scratch, &scope, "true")
        .stdout(Sink::Log(scratch.out.join("no/log")))
        .run()
        .unwrap_err();
    assert_ne!(error.kind(), ErrorKind::NotFound);
    assert!(error.to_string().contains("no/log"), "{error}");
}

#[test]
fn only_executable_files_are_programs() {
    let scratch = Scratch::empty();
    assert!(find_program("sh").unwrap().is_absolute());
    let script = scratch.script("runs", "true");
    assert_eq!(find_program(script.to_str().unwrap()), Some(script));
    for other in [
        scratch.write("plain", ""),
        scratch.repo.clone(),
        "galley-no-such-program".into(),
        "".into(),
    ] {
        assert_eq!(find_program(other.to_str().unwrap()), None);
    }
}

#[test]
fn a_large_input_may_be_echoed_or_ignored() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    let mut random = fastrand::Rng::with_seed(1);
    let input: Vec<u8> = std::iter::repeat_with(|| random.u8(..))
        .take(3 * MIB)
        .collect();
    assert!(
        bash(&scratch, &scope, "cat")
            .stdin(&input)
            .run()
            .unwrap()
            .stdout
            == input
    );
    for script in [
        "true",
        "exec <&-; sleep 0.1",
        "head -c 1; head -c 1000000 /dev/zero",
    ] {
        assert!(
            bash(&scratch, &scope, script)
                .stdin(&input)
                .run()
                .unwrap()
                .success(),
            "{script}"
        );
    }
}

#[test]
fn stderr_can_join_stdout_in_a_log_or_a_file() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    let log = scratch.write("log", "from an earlier run");
    let file = scratch.out.join("file");
    let job = || bash(&scratch, &scope, "echo 1; echo 2 >&2; echo 3").stderr(Sink::Stdout);
    assert_eq!(
        job().stdout(Sink::Log(log.clone())).run().unwrap().stdout,
        b"1\n2\n3\n"
    );
    assert_eq!(
        job()
            .stdout(Sink::File(File::create(&file).unwrap()))
            .run()
            .unwrap()
            .stdout,
        b""
    );
    assert_eq!(
        [fs::read(log).unwrap(), fs::read(file).unwrap()],
        [b"1\n2\n3\n"; 2]
    );
}

#[test]
fn a_long_log_keeps_its_head_and_tail_and_counts_the_rest() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    let mut random = fastrand::Rng::with_seed(2);
    let all: Vec<u8> = std::iter::repeat_with(|| random.u64(..).to_le_bytes())
        .take(11 * MIB / 8)
        .flatten()
        .collect();
    let capped = |all: &[u8], head: usize, tail: usize| match all.len().saturating_sub(head + tail)
    {
        0 => all.to_vec(),
        cut => {
            let gap = format!("\n[galley: {cut} bytes of output left out]\n");
            [&all[..head], gap.as_bytes(), &all[all.len() - tail..]].concat()
        }
    };
    let log = scratch.out.join("log");
    for length in [0, MIB, MIB + 1, 8 * MIB, 8 * MIB + 1, 11 * MIB] {
        let all = &all[..length];
        let done = bash(&scratch, &scope, "cat")
            .stdin(all)
            .stdout(Sink::Log(log.clone()))
            .run()
            .unwrap();
        assert!(
            fs::read(&log).unwrap() == capped(all, 6 * MIB, 2 * MIB),
            "the log of {length} bytes"
        );
        assert!(
            done.stdout == capped(all, MIB / 4, 3 * MIB / 4),
            "the excerpt of {length} bytes"
        );
    }
}

#[test]
fn a_log_shows_the_latest_output_while_the_job_runs() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    let log = scratch.out.join("log");
    let script = "echo early; await 1; head -c 9000000 /dev/zero; echo late; await 2";
    std::thread::scope(|threads| {
        threads.spawn(|| {
            assert!(
                bash(&scratch, &scope, script)
                    .stdout(Sink::Log(log.clone()))
                    .run()
                    .unwrap()
                    .success()
            )
        });
        for (end, next) in [("early\n", "1"), ("late\n", "2")] {
            wait_until(end, || {
                fs::read(&log).is_ok_and(|text| text.ends_with(end.as_bytes()))
            });
            scratch.release(next);
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_fails_the_job_and_leaves_nothing_running() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    let job = bash(
        &scratch,
        &scope,
        "stay child & await child; echo text; wait",
    );
    assert_eq!(
        job.stdout(Sink::Log("/dev/full".into()))
            .run()
            .unwrap_err()
            .kind(),
        ErrorKind::StorageFull
    );
    assert!(!is_alive(scratch.pid("child")));
}

#[test]
fn lines_arrive_whole_and_an_endless_one_is_skipped() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    let script = r"printf fi; sleep 0.05; printf 'rst\r\n\n'; echo aside >&2
        head -c 9000000 /dev/zero; printf '\nlast'";
    let mut lines = Vec::new();
    let job = bash(&scratch, &scope, script).on_line(|line| {
        lines.push(String::from_utf8_lossy(&line[..line.len().min(20)]).into_owned());
        Activity::Output
    });
    job.run().unwrap();
    assert_eq!(lines, ["first", "", "last"]);
}

#[test]
fn a_child_that_holds_or_floods_the_pipe_does_not_hold_us_up() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    let done = bash(&scratch, &scope, "stay child & await child; echo said")
        .run()
        .unwrap();
    assert_eq!(
        (done.ending, &done.stdout[..]),
        (Ending::Exited(0), &b"said\n"[..])
    );
    assert!(
        is_alive(scratch.pid("child")),
        "an uncontained job's child is left for `end_all`"
    );
    let flood =
        bash(&scratch, &scope, "yes & sleep 0.05").stdout(Sink::Log(scratch.out.join("log")));
    assert!(flood.run().unwrap().success());
    scope.end_all();
}
