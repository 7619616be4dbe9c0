//! Starting, sharing and ending programs.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread;

use galley_process::{Ending, Policy, ProcessScope, Program};
use galley_sandbox::Sandbox;
use galley_testkit::wait_until;

use crate::site::{bash, full_site, run_in, sites};

fn program<'a>(sandbox: &Sandbox, command: &Command, scope: &ProcessScope) -> Program<'a> {
    Program::new(sandbox.confine(command), scope, &Policy::project_code(None)).contain()
}

/// Whether a process still holds the lock on `file`.
fn is_locked(file: &std::path::Path) -> bool {
    std::fs::File::open(file).unwrap().try_lock().is_err()
}

#[test]
fn streams_and_endings_are_the_programs_own() {
    for site in sites() {
        // The thread that made the sandbox has ended before it is used.
        let sandbox = thread::scope(|scope| scope.spawn(|| site.start()).join().unwrap());
        let scope = ProcessScope::new();
        let run = |command: &Command| program(&sandbox, command, &scope).stdin(b"in").run();
        let finished = run(&bash("cat; echo -n err >&2; exit 7")).unwrap();
        assert_eq!(finished.ending, Ending::Exited(7));
        assert_eq!([finished.stdout, finished.stderr], [&b"in"[..], b"err"]);
        assert_eq!(
            run(&bash("kill -9 $$")).unwrap().ending,
            Ending::Signalled(9)
        );
        assert_eq!(run(&bash("kill $$")).unwrap().ending, Ending::Signalled(15));
        let missing = run(&Command::new("no-such-program")).unwrap();
        assert_eq!(missing.ending, Ending::Exited(127));
        assert!(String::from_utf8_lossy(&missing.stderr).contains("no-such-program"));
    }
}

#[test]
fn a_service_is_shared_and_gets_time_to_tidy_up() {
    for site in sites() {
        let sandbox = Arc::new(site.start());
        let stop = site.scratch.out.join("stop");
        let stop_file = stop.clone();
        let scope = ProcessScope::new().stop_when(move || stop_file.exists());
        let service = bash(
            "trap 'sleep 0.2; echo tidied; exit' TERM; echo served > ~/page; cd
             python3 -u -m http.server -b 127.0.0.1 0 > $TMPDIR/log & wait",
        );
        let shared = sandbox.clone();
        let running = thread::spawn(move || program(&shared, &service, &scope).run().unwrap());
        let fetch = "curl -s $(grep -o 'http://[0-9.:]*' $TMPDIR/log)/page";
        wait_until("the service", || run_in(&sandbox, fetch) == "served");

        // The end of another program leaves the service alone.
        let other = program(&sandbox, &bash("sleep 60 & true"), &ProcessScope::new());
        assert!(other.run().unwrap().success());
        assert_eq!(run_in(&sandbox, fetch), "served");

        site.scratch.write(stop, "");
        let finished = running.join().unwrap();
        assert_eq!(finished.ending, Ending::Stopped);
        assert_eq!(finished.stdout, b"tidied\n");
    }
}

const STRAY: &str = "exec 9> lock; flock 9; setsid env -i sh -c ': > up; sleep 60' &> /dev/null &
                     until [ -e up ]; do sleep 0.01; done";

#[test]
fn a_stray_ends_with_its_program() {
    for site in sites() {
        let sandbox = site.start();
        let finished = program(&sandbox, &bash(STRAY), &ProcessScope::new()).run();
        assert!(finished.unwrap().success());
        wait_until("the stray's end", || {
            !is_locked(&site.spec.worktree.join("lock"))
        });
    }
}

#[test]
fn everything_ends_with_the_sandbox() {
    let Some(site) = full_site() else { return };
    let sandbox = site.start();
    run_in(&sandbox, STRAY);
    let lock = site.spec.worktree.join("lock");
    assert!(is_locked(&lock));
    drop(sandbox);
    assert!(!is_locked(&lock));
}

#[test]
fn a_process_of_the_host_is_out_of_reach() {
    for site in sites() {
        let mut outside = Command::new("cat");
        outside.env("WORD", "secret").stdin(Stdio::piped());
        let mut outside = outside.spawn().unwrap();
        let seen = site.run(&format!("cat /proc/{}/environ", outside.id()));
        outside.wait().unwrap();
        assert!(!seen.contains("secret"));
    }
}

#[test]
fn a_program_has_no_privileges_and_a_filter_on_its_calls() {
    for site in sites() {
        let seen = site.run("awk '/^(CapPrm|NoNewPrivs|Seccomp):/ {print $2}' /proc/self/status");
        assert_eq!(seen, "0000000000000000\n1\n2");
    }
}

#[test]
fn a_descriptor_of_the_caller_is_not_inherited() {
    for site in sites() {
        let confined = site.start();
        let inner = confined.confine(&bash("cat <&7; echo end"));
        let mut outer = bash("exec \"$@\" 7<<< secret");
        outer
            .arg("-")
            .arg(inner.get_program())
            .args(inner.get_args());
        outer.current_dir(&site.spec.worktree);
        assert_eq!(outer.output().unwrap().stdout, b"end\n");
    }
}

#[test]
fn a_program_hears_that_its_terminal_was_resized() {
    for site in sites() {
        let sandbox = site.start();
        let script = "trap 'exit 5' WINCH; : > up; while ((SECONDS < 60)); do sleep 0.02; done";
        let mut child = sandbox.confine(&bash(script)).spawn().unwrap();
        wait_until("the program", || site.spec.worktree.join("up").exists());
        let pid = rustix::process::Pid::from_child(&child);
        rustix::process::kill_process(pid, rustix::process::Signal::WINCH).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(5));
    }
}
