//! Programs that run beside their caller, and what a program leaves running.

use galley_process::{Ending, ProcessScope, Sink};
use galley_testkit::{Scratch, is_alive, wait_until};

use crate::bash;

#[test]
fn a_background_program_is_logged_and_ended_with_its_children_when_dropped() {
    let scratch = Scratch::empty();
    let log = scratch.out.join("log");
    let script = "echo ready; (set -m; stay child &); stay server";
    let program = bash(&scratch, &ProcessScope::new(), script);
    let background = program.stdout(Sink::Log(log.clone())).start().unwrap();
    let pids = ["server", "child"].map(|name| scratch.pid(name));
    wait_until("the log", || std::fs::read(&log).unwrap() == b"ready\n");
    assert_eq!(background.has_exited(), None);
    drop(background);
    assert_eq!(pids.map(is_alive), [false, false]);
}

#[test]
fn a_server_that_detaches_runs_until_it_is_dropped() {
    let scratch = Scratch::empty();
    let program = bash(&scratch, &ProcessScope::new(), "stay server & exit 3");
    let background = program.start().unwrap();
    wait_until("the exit", || background.has_exited().is_some());
    assert_eq!(background.has_exited(), Some(Ending::Exited(3)));
    let server = scratch.pid("server");
    assert!(is_alive(server));
    drop(background);
    assert!(!is_alive(server));
}

#[test]
fn a_background_program_stops_with_its_scope() {
    let scratch = Scratch::empty();
    let flag = scratch.out.join("stop");
    let scope = ProcessScope::new().stop_when(move || flag.exists());
    let background = bash(&scratch, &scope, "stay server").start().unwrap();
    let server = scratch.pid("server");
    std::fs::write(scratch.out.join("stop"), "").unwrap();
    wait_until("the server to end", || !is_alive(server));
    assert_eq!(background.has_exited(), Some(Ending::Stopped));
}

#[test]
fn what_a_contained_program_left_running_is_named() {
    let scratch = Scratch::empty();
    let strays = |script: &str| {
        let program = bash(&scratch, &ProcessScope::new(), script);
        program.contain().run().unwrap().ended_strays
    };
    assert_eq!(strays("sleep 0"), [""; 0]);
    let script = r#"for _ in 1 2; do
        sleep 90 & until ps -o comm= -p $! | grep -q sleep; do :; done
    done"#;
    assert_eq!(strays(script), ["sleep"]);
}
