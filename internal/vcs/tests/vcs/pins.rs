//! Saved refs, and the locks on them.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::isolated;

#[test]
fn a_name_that_is_used_again_loses_nothing() {
    isolated(|fixture| {
        let mut worktree = fixture.worktree("one");
        fixture.attempt(&mut worktree, "echo first > a.txt");
        let first = fixture
            .scratch
            .git(&["rev-parse", "refs/galley/one/attempt"]);
        fixture.attempt(&mut worktree, "echo second > a.txt");
        assert_eq!(fixture.show(&"refs/galley/one/attempt", "a.txt"), "second");
        let replaced = format!("refs/galley/one/replaced/{first}");
        assert_eq!(fixture.show(&replaced, "a.txt"), "first");
    });
}

#[test]
fn an_open_lock_stays_until_its_holder_has_gone() {
    isolated(|fixture| {
        fixture.worktree("one");
        let lock = fixture.repo.git_folder().join("worktrees/one/index.lock");
        let held = fs_err::File::create(&lock).unwrap();
        fixture.reopen("one");
        assert!(lock.exists());
        drop(held);
        fixture.reopen("one");
        assert!(!lock.exists());
    });
}

#[test]
fn a_ref_that_a_live_git_has_locked_stays_locked() {
    isolated(|fixture| {
        let mut git = fixture
            .scratch
            .command("git")
            .args(["update-ref", "--stdin"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let input = git.stdin.as_mut().unwrap();
        writeln!(input, "start\nupdate refs/heads/work HEAD\nprepare").unwrap();
        let mut answers = BufReader::new(git.stdout.take().unwrap()).lines();
        assert_eq!(answers.nth(1).unwrap().unwrap(), "prepare: ok");
        let task = "one".parse().unwrap();
        let lock = fixture.repo.git_folder().join("refs/heads/work.lock");
        fixture.repo.clear_stale_locks(&task, Some("work"));
        assert!(lock.exists());
        git.kill().unwrap();
        git.wait().unwrap();
        fixture.repo.clear_stale_locks(&task, Some("work"));
        assert!(!lock.exists());
    });
}

#[test]
fn a_lock_that_a_dead_git_left_on_a_pin_is_cleared() {
    isolated(|fixture| {
        let lock = fixture.scratch.write(".git/refs/galley/one/base.lock", "");
        let task = "one".parse().unwrap();
        fixture.repo.pin(&task, "base", &fixture.head()).unwrap();
        assert!(!lock.exists());
    });
}
