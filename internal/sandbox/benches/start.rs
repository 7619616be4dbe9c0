//! What a sandbox adds to a run: making it, starting one program in it, and removing it.
//!
//! Run with `cargo bench -p galley-sandbox`.

use std::process::Command;
use std::time::Instant;

use galley_sandbox::{Backend, GitFolders, Helper, Sandbox, Spec};
use galley_testkit::Scratch;

const ROUNDS: usize = 40;

fn main() {
    let scratch = Scratch::new();
    scratch.git(&["worktree", "add", "-q", "../worktree"]);
    let worktree = scratch.repo.with_file_name("worktree");
    let mut spec = Spec::new(scratch.dir.join("runs"), worktree);
    spec.caches = Some(scratch.dir.join("caches"));
    spec.git = Some(GitFolders {
        common: scratch.repo.join(".git"),
        own: scratch.repo.join(".git/worktrees/worktree"),
        identity: None,
    });
    let helper = Helper {
        program: env!("CARGO_BIN_EXE_sandbox-test-helper").into(),
        args: Vec::new(),
    };
    let run = |mut command: Command| assert!(command.status().unwrap().success());

    measure("no sandbox", || run(Command::new("true")));
    for backend in Backend::candidates() {
        let start = || Sandbox::start(&backend, &helper, &spec).unwrap();
        measure(backend.name(), || {
            let sandbox = start();
            run(sandbox.confine(&Command::new("true")));
        });
        let sandbox = start();
        measure("  each further program", || {
            run(sandbox.confine(&Command::new("true")));
        });
    }
}

fn measure(name: &str, case: impl Fn()) {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let began = Instant::now();
        case();
        times.push(began.elapsed());
    }
    times.sort();
    let median = times[ROUNDS / 2];
    println!("{name:24} fastest {:.1?}, median {median:.1?}", times[0]);
}
