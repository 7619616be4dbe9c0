//! What changes outside the task's files is reported, unless Galley did it.

use galley_contract::ErrorKind;
use galley_vcs::{Tool, Worktree};

use super::{assert_says, commit_work, named_copy, run_tool, with_global_config};
use crate::{Fixture, failure, isolated, read};

fn watched(fixture: &Fixture) -> Worktree {
    let mut worktree = fixture.worktree("one");
    worktree.watch(&[]).unwrap();
    worktree
}

fn changes(worktree: &Worktree) -> Vec<String> {
    worktree.changes_since_watch().unwrap()
}

#[test]
fn an_edited_profile_is_reported_after_a_crash_and_its_old_content_outlives_the_worktree() {
    isolated(|fixture| {
        let scratch = &fixture.scratch;
        let profile = scratch.write(scratch.out.join("environment.yaml"), "old");
        let mut worktree = fixture.worktree("one");
        let files = [profile, scratch.out.join("quality.yaml")];
        worktree.watch(&files).unwrap();
        fixture.attempt(&mut worktree, "echo a > a; git add a; git commit -qm a");
        assert_says(&changes(&worktree), &[]);

        scratch.sh("echo new | tee $OUT/environment.yaml $OUT/quality.yaml");
        let reopened = Worktree::open(&fixture.repo, fixture.site("one")).unwrap();
        let said = changes(&reopened.unwrap());
        assert_says(
            &said,
            &[&["environment.yaml changed"], &["quality.yaml was added"]],
        );
        worktree.release(None).unwrap();
        assert_eq!(named_copy(&said[0]), "old");
    });
}

#[test]
fn config_is_reported_at_every_level_with_the_old_value() {
    isolated(|fixture| {
        fixture.scratch.sh(
            "git config a.b one; git config a.gone two; git config extensions.worktreeConfig 1",
        );
        let worktree = watched(fixture);
        let script = with_global_config(
            "git config --global core.hooksPath /dev/null; git config a.b three
            git config --unset a.gone; git config --worktree a.own four",
        );
        fixture.sh(&worktree, &script);
        assert_says(
            &changes(&worktree),
            &[
                &["global", "core.hookspath was set to `/dev/null`"],
                &[".git/config", "a.b changed from `one` to `three`"],
                &["a.gone was removed; it was `two`"],
                &["task's worktree", "a.own"],
            ],
        );
    });
}

#[test]
fn a_secret_in_the_config_is_neither_shown_nor_stored() {
    isolated(|fixture| {
        let set = |secret: &str| {
            fixture.scratch.sh(&format!(
                "git config remote.origin.url https://me:{secret}@example.com/r
                git config http.https://example.com/.extraHeader 'X-Login: {secret}'
                git config http.proxy me:{secret}@example.com:8080
                git config sendemail.smtpPass {secret}
                git config credential.helper '!echo {secret}'
                git config url.https://{secret}@example.com/.insteadOf ex:"
            ))
        };
        set("sesame1");
        let worktree = watched(fixture);
        set("sesame2");
        let said = changes(&worktree);
        assert_eq!(said.len(), 6, "{said:#?}");
        let stored = read(fixture.site("one").private.join("watch.json"));
        let all = said.concat() + &stored;
        assert!(!all.contains("sesame"), "{all}");
    });
}

#[test]
fn hooks_are_watched_wherever_they_live_but_set_up_may_install_the_worktrees_own() {
    isolated(|fixture| {
        fixture.commit(&[(".gitignore", ".husky/_\n")]);
        let install = "mkdir -p .husky/_; echo lint > .husky/_/pre-commit";
        fixture.scratch.sh(install);
        fixture
            .scratch
            .git(&["config", "core.hooksPath", ".husky/_"]);
        let mut worktree = watched(fixture);
        run_tool(fixture, &mut worktree, Tool::Setup, install);
        assert_says(&changes(&worktree), &[]);

        worktree.watch(&[]).unwrap();
        fixture.attempt(&mut worktree, "cd .husky/_; rm pre-commit; touch pre-push");
        fixture.scratch.sh("chmod +x .husky/_/pre-commit");
        assert_says(
            &changes(&worktree),
            &[
                &["hook", "one/.husky/_/pre-commit was deleted"],
                &["hook", "one/.husky/_/pre-push was added"],
                &["hook", "repo/.husky/_/pre-commit changed"],
            ],
        );
    });
}

#[test]
fn the_users_branches_and_stash_are_reported_with_their_old_commits() {
    isolated(|fixture| {
        let scratch = &fixture.scratch;
        let old = &fixture.head().to_string()[..12];
        let deeper = scratch.sh(
            "git branch gone; for n in 1 2; do echo $n > old.txt; git stash -q; done
            git rev-parse --short=12 stash@{1}",
        );
        let worktree = watched(fixture);
        scratch.sh("git branch -D gone; git stash drop stash@{1}; git commit --allow-empty -m x");
        assert_says(
            &changes(&worktree),
            &[
                &["main moved from", old],
                &["gone was deleted", old],
                &["taken off the stash", &deeper],
            ],
        );
    });
}

#[test]
fn another_tasks_own_moves_are_left_out_even_with_reflogs_off() {
    isolated(|fixture| {
        fixture.scratch.sh("git config core.logAllRefUpdates false");
        let mut worktree = watched(fixture);
        let mut other = fixture.worktree("two");
        assert_says(&changes(&worktree), &[]);
        fixture.sh(&other, "git commit --allow-empty -m unreviewed");
        assert_says(&changes(&worktree), &[]);
        worktree.watch(&[]).unwrap();
        other.leave().unwrap();
        assert_says(&changes(&worktree), &[]);
        commit_work(fixture, &mut other).unwrap();
        other.release(None).unwrap();
        assert_says(&changes(&worktree), &[]);

        worktree.watch(&[]).unwrap();
        let script = "git checkout -q agent/two; git commit --allow-empty -m mine";
        fixture.attempt(&mut worktree, script);
        assert_says(&changes(&worktree), &[&["agent/two moved"]]);
    });
}

#[test]
fn anyone_elses_move_of_a_running_or_resting_tasks_branch_is_reported() {
    isolated(|fixture| {
        let _running = fixture.worktree("running");
        let mut resting = fixture.worktree("resting");
        fixture.attempt(&mut resting, "true");
        let worktree = watched(fixture);
        fixture.sh(&resting, "git commit --allow-empty -m late");
        fixture.sh(
            &worktree,
            "git commit --allow-empty -m mine; git update-ref refs/heads/agent/running HEAD",
        );
        assert_says(
            &changes(&worktree),
            &[&["agent/running moved"], &["agent/resting moved"]],
        );
    });
}

#[test]
fn a_damaged_watch_is_made_again_and_a_newer_one_is_refused() {
    isolated(|fixture| {
        let mut worktree = watched(fixture);
        let file = fixture.site("one").private.join("watch.json");
        fixture.scratch.write(&file, "\0\0");
        worktree.watch(&[]).unwrap();
        assert!(read(&file).contains("refs/heads/main"));

        fixture.scratch.write(&file, r#"{"version":2}"#);
        assert_eq!(failure(worktree.watch(&[])).kind(), ErrorKind::NeedsUser);
        assert_eq!(read(&file), r#"{"version":2}"#);
    });
}

#[test]
fn uncommitted_changes_are_edits_and_new_files_but_not_ignored_ones() {
    isolated(|fixture| {
        let after = |script| {
            fixture.scratch.sh(script);
            !fixture.repo.uncommitted_paths().unwrap().is_empty()
        };
        assert!(!after("mkdir build; touch build/out old.txt"));
        assert!(after("git config status.showUntrackedFiles no; touch new"));
        assert!(after("rm new; echo edit > old.txt"));
    });
}
