//! What set-up, checks and reviewers write does not become the executor's work.

use galley_contract::ErrorKind;
use galley_vcs::{Tool, Worktree};
use serde_json::{Value, json};

use crate::{failure, isolated, names, read};

#[test]
fn what_set_up_wrote_stays_and_is_left_out_until_the_executor_edits_it() {
    isolated(|fixture| {
        let mut worktree = fixture.worktree("one");
        worktree.admit(Tool::Setup).unwrap();
        fixture.sh(&worktree, "echo 1 > lock; echo 1 > cache");
        let submission = fixture.attempt(&mut worktree, "echo 2 > lock");
        assert_eq!(names(&submission.paths), ["lock"]);
        assert_eq!(submission.excluded[0].reason, "set-up wrote it");
        assert_eq!(read(worktree.path().join("cache")), "1\n");
    });
}

#[test]
fn a_checks_edits_are_undone_and_its_new_files_stay_only_if_it_passed() {
    isolated(|fixture| {
        let mut worktree = fixture.worktree("one");
        let submission = fixture.attempt(&mut worktree, "echo work > README.md");
        worktree.admit(Tool::Check).unwrap();
        fixture.sh(
            &worktree,
            "echo check > README.md; rm old.txt; mkdir new; touch new/failed",
        );
        assert_eq!(
            names(&worktree.tidy().unwrap()),
            ["README.md", "new/failed", "old.txt"]
        );
        assert_eq!(read(worktree.path().join("README.md")), "work\n");
        assert!(!worktree.path().join("new").exists());

        worktree.admit(Tool::Check).unwrap();
        fixture.sh(&worktree, "touch passed");
        worktree.tidy_after_pass().unwrap();
        assert!(worktree.path().join("passed").exists());
        assert_eq!(fixture.attempt(&mut worktree, "true").tree, submission.tree);
    });
}

#[test]
fn all_that_a_reviewer_wrote_is_undone_even_after_a_crash() {
    isolated(|fixture| {
        let mut worktree = fixture.worktree("one");
        worktree.admit(Tool::Setup).unwrap();
        fixture.sh(&worktree, "echo set-up > cache");
        let submission = fixture.attempt(&mut worktree, "echo work > README.md");
        worktree.admit(Tool::Reviewer).unwrap();
        fixture.sh(&worktree, "echo reviewer | tee README.md cache notes");

        let mut worktree = Worktree::open(&fixture.repo, fixture.site("one"))
            .unwrap()
            .unwrap();
        assert_eq!(
            names(&worktree.tidy().unwrap()),
            ["README.md", "cache", "notes"]
        );
        assert_eq!(read(worktree.path().join("cache")), "set-up\n");
        assert!(worktree.holds(&submission.tree).unwrap());
    });
}

#[test]
fn a_single_write_is_found_after_a_review_wherever_it_is() {
    let cases = [
        ("true", "echo WORK > deep/er/file", "deep/er/file"),
        ("true", "touch deep/er/new", "deep/er/new"),
        ("true", "touch empty/new", "empty/new"),
        ("touch deep/early", "true", "deep/early"),
    ];
    isolated(|fixture| {
        for (number, (before, during, path)) in cases.into_iter().enumerate() {
            let mut worktree = fixture.worktree(&format!("task-{number}"));
            let work = "mkdir -p deep/er empty; echo work > deep/er/file";
            fixture.attempt(&mut worktree, work);
            fixture.sh(&worktree, before);
            worktree.admit(Tool::Reviewer).unwrap();
            fixture.sh(&worktree, during);
            assert_eq!(names(&worktree.tidy().unwrap()), [path]);
        }
    });
}

#[test]
fn the_stored_state_keeps_its_names_and_a_newer_one_is_refused() {
    isolated(|fixture| {
        let mut worktree = fixture.worktree("one");
        worktree.admit(Tool::Setup).unwrap();
        fixture.sh(&worktree, "touch cache");
        worktree.admit(Tool::Check).unwrap();
        let file = fixture.site("one").private.join("worktree.json");
        let state: Value = serde_json::from_str(&read(&file)).unwrap();
        assert_eq!(state["guest"], "check");
        assert_eq!(state["visits"][0]["guest"], "setup");
        assert_eq!(state["litter"]["cache"]["author"], "setup");

        fs_err::write(&file, json!({"version": 3}).to_string()).unwrap();
        let error = failure(Worktree::open(&fixture.repo, fixture.site("one")));
        assert_eq!(error.kind(), ErrorKind::NeedsUser);
    });
}

#[test]
fn the_checkout_hook_gets_no_forge_token() {
    isolated(|fixture| {
        fixture
            .scratch
            .hook("post-checkout", "echo ${AZURE_DEVOPS_EXT_PAT-none} > seen");
        let worktree = fixture.worktree("one");
        assert_eq!(read(worktree.path().join("seen")), "none\n");
    });
}
