//! What a program costs beside a bare `Command`, and the memory that a gigabyte of output takes.
//!
//! Run with `cargo bench -p galley-process`.

use std::process::Command;
use std::time::{Duration, Instant};

use galley_process::{Activity, Policy, ProcessScope, Program, Sink, find_program};

const ROUNDS: usize = 500;

fn main() {
    let program = find_program("true").unwrap();
    let scope = ProcessScope::new();
    let job = || Program::new(Command::new(&program), &scope, &Policy::trusted());
    let cases: [(&str, &dyn Fn()); 4] = [
        ("Command::output", &|| {
            assert!(Command::new(&program).output().unwrap().status.success())
        }),
        ("job", &|| assert!(job().run().unwrap().success())),
        ("contained job", &|| {
            assert!(job().contain().run().unwrap().success())
        }),
        ("end_all, nothing left", &|| assert_eq!(scope.end_all(), 0)),
    ];
    // By turns, so that other load on the machine falls on all alike.
    let mut times: [Vec<Duration>; 4] = Default::default();
    for _ in 0..ROUNDS {
        for ((_, case), times) in cases.iter().zip(&mut times) {
            let began = Instant::now();
            case();
            times.push(began.elapsed());
        }
    }
    for ((name, _), mut times) in cases.into_iter().zip(times) {
        times.sort();
        println!("{name:24}{:.2?} (median)", times[ROUNDS / 2]);
    }

    let folder = tempfile::tempdir().unwrap();
    for (name, source) in [
        ("1 GB in lines", "yes $(printf %0200d 0)"),
        ("1 GB in one line", "cat /dev/zero"),
    ] {
        let mut flood = Command::new("sh");
        flood.args(["-c", &format!("{source} | head -c 1000000000")]);
        let job = Program::new(flood, &scope, &Policy::trusted())
            .stdout(Sink::Log(folder.path().join("log")))
            .on_line(|_| Activity::Output);
        println!(
            "{name:24}{:.2?}, peak memory {}",
            job.contain().run().unwrap().elapsed,
            peak_memory()
        );
    }
}

fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap_or("unknown")
        .trim()
        .to_owned()
}
