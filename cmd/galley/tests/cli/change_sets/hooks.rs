//! The user's hooks and signing are never skipped, and never change what was accepted.

use galley_testkit::{answer, tool};

use super::*;
use crate::world;

#[test]
fn a_refusal_goes_back_before_any_review() {
    let world = world();
    world.hook(
        "pre-commit",
        "! grep -q bad a || { echo 'a is bad'; exit 1; }",
    );
    let task = world
        .task("t")
        .executor(["echo bad > a", "echo good > a"])
        .budget(2);
    accepted(&world, &task, &["a"]);
    assert_mentions(&task.executor.requests()[1]["feedback"], &["a is bad"]);
    assert_eq!(task.supervisor.calls().len(), 1);
}

#[test]
fn a_formatter_costs_no_second_review_however_it_delivers() {
    let formatters = [
        "echo tidy > a; git add a",
        "echo tidy > a",
        "grep -q tidy a || { echo tidy > a; exit 1; }",
        "git update-index --cacheinfo 100644,$(echo tidy | git hash-object -w --stdin),a",
    ];
    for formatter in formatters {
        let world = world();
        world.hook("pre-commit", formatter);
        let task = world.task("t").executor(["echo messy > a"]);
        accepted(&world, &task, &["a"]);
        assert_eq!(
            (
                committed(&world, "a").as_str(),
                task.supervisor.calls().len()
            ),
            ("tidy", 1),
            "{formatter}"
        );
    }
}

#[test]
fn a_hook_that_adds_everything_adds_nothing_that_was_left_out() {
    let world = world();
    world.hook("pre-commit", "echo made > generated; git add -A");
    let task = world
        .task("t")
        .input_file("a [spec].md", "spec\n", false)
        .input_file("README.md", "cover\n", false);
    let task = with_check(
        task.executor(["git init -q nested; echo a > a"]),
        "touch check.out",
    );
    accepted(&world, &task, &["a", "generated"]);
    assert_eq!(task.supervisor.calls().len(), 1);
}

#[test]
fn a_rewrite_at_the_last_moment_is_checked_and_reviewed() {
    let world = world();
    world.hook(
        "pre-commit",
        "if [ -e $OUT/checked ]; then echo late > a; git add a; fi",
    );
    let task = with_check(
        world.task("t").executor(["echo early > a"]),
        "cat a >> $OUT/checked",
    );
    accepted(&world, &task, &["a"]);
    assert_eq!(
        (committed(&world, "a"), world.wait_for("checked")),
        ("late".into(), "early\nlate".into())
    );
}

#[test]
fn a_hook_that_never_settles_gets_no_commit() {
    let world = world();
    world.hook("pre-commit", "echo again >> stamp; git add stamp");
    let task = world.task("t");
    assert_mentions(&world.run_task(&task)["error"], &["every time it runs"]);
    world.assert_stopped(&task, "failed", "finalize_failed");
    assert_eq!(
        world.git(&["rev-parse", "agent/t"]),
        world.git(&["rev-parse", "main"])
    );
}

#[test]
fn a_new_message_answers_commit_msg_with_no_new_review_even_if_the_task_had_its_own() {
    let world = world();
    world.hook(
        "commit-msg",
        r#"grep -q '^feat: ' "$1" || { echo 'Start with feat:'; exit 1; }"#,
    );
    let reworded = answer(json!({"status": "completed", "commit_message": "feat: add a"}));
    let task = world
        .task("t")
        .set("commit_message", "Add a")
        .executor(["echo a > a".into(), reworded])
        .budget(2);
    accepted(&world, &task, &["a"]);
    assert_mentions(
        &task.executor.requests()[1]["feedback"],
        &["Start with feat:", "Add a"],
    );
    assert_eq!(
        world.git(&["log", "-1", "--format=%s", "agent/t"]),
        "feat: add a"
    );
    assert_eq!(task.supervisor.calls().len(), 1);
}

#[test]
fn hooks_and_checks_get_no_forge_token() {
    let mut world = world();
    for name in ["AZURE_DEVOPS_EXT_PAT", "GITEA_TOKEN", "GITLAB_TOKEN"] {
        world.set_env(name, "dummy");
    }
    let look = "echo ${AZURE_DEVOPS_EXT_PAT-none}$GITEA_TOKEN$GITLAB_TOKEN >> $OUT/seen";
    world.hook("commit-msg", look);
    accepted(&world, &with_check(world.task("t"), look), &["t.txt"]);
    assert_eq!(world.wait_for("seen"), "none\nnone");
}

const INSTALL_HUSKY: &str = r#"mkdir -p .husky/_; cd .husky/_; echo '*' > .gitignore
    printf '#!/bin/sh\nsh .husky/pre-commit\n' > pre-commit; chmod +x pre-commit"#;

fn world_with_husky() -> World {
    let world = world();
    world.commit(&[(".husky/pre-commit", "echo ran >> $OUT/husky\n")]);
    world.sh(&format!(
        "git config core.hooksPath .husky/_; {INSTALL_HUSKY}"
    ));
    world
}

#[test]
fn husky_hooks_that_are_cleaned_away_are_installed_again() {
    let world = world_with_husky();
    world.set_up_with(INSTALL_HUSKY);
    let task = with_check(
        world.task("t").executor(["git clean -qfdx; echo a > a"]),
        "git clean -qfdx",
    );
    accepted(&world, &task, &["a"]);
    assert_eq!(world.wait_for("husky"), "ran");
    assert_eq!(
        (task.executor.calls().len(), task.supervisor.calls().len()),
        (1, 1)
    );
}

#[test]
fn a_person_can_mend_a_set_up_that_fails_the_second_time() {
    let world = world_with_husky();
    world.set_up_with(&format!("test ! -e broken || exit 1; {INSTALL_HUSKY}"));
    let task = world
        .task("t")
        .executor(["git clean -qfdx; touch broken; echo a > a"]);
    world.run_task(&task);
    world.assert_stopped(&task, "failed", "setup_failed");
    std::fs::rename(
        worktree(&world).join("broken"),
        worktree(&world).join("mended"),
    )
    .unwrap();
    requeue(&world, "t", &[]);
    world.assert_accepted(&task, &["a", "mended"]);
}

#[test]
fn tracked_hooks_may_be_deleted_by_the_change() {
    let world = world();
    world.commit(&[("hooks/notes", "none yet\n")]);
    world.git(&["config", "core.hooksPath", "hooks"]);
    accepted(
        &world,
        &world.task("t").executor(["rm -r hooks"]),
        &["hooks/notes"],
    );
}

#[test]
fn what_a_formatter_does_to_an_input_is_no_progress() {
    let world = world();
    world.hook("pre-commit", "echo tidy > plan.md");
    let task = world
        .task("t")
        .input_file("plan.md", "messy\n", true)
        .executor(["true"]);
    world.run_task(&task);
    world.assert_stopped(&task, "needs_supervisor_review", "no_progress");
}

#[test]
fn husky_hooks_must_be_installed_and_then_run() {
    let world = world_with_husky();
    let task = world.task("t");
    assert_mentions(
        failed(&world, &task, "setup_failed"),
        &[".husky/_", "setup.commands"],
    );
    assert!(task.executor.calls().is_empty());

    world.set_up_with(INSTALL_HUSKY);
    requeue(&world, "t", &[]);
    world.assert_accepted(&task, &["t.txt"]);
    assert!(world.out.join("husky").exists());
}

#[test]
fn a_crash_before_or_after_the_commit_ends_in_one_commit() {
    for hook in ["commit-msg", "post-commit"] {
        let world = world();
        world.hook(
            hook,
            "[ -e $OUT/held ] && exit; echo > $OUT/held; while [ -d $OUT ]; do sleep 0.1; done",
        );
        let task = world.task("t");
        world.drop_task(&task);
        let daemon = world.start_daemon(&[]);
        world.wait_for("held");
        daemon.kill();
        world.drain();
        world.assert_accepted(&task, &["t.txt"]);
        assert_eq!(
            (task.executor.calls().len(), task.supervisor.calls().len()),
            (1, 1),
            "{hook}"
        );
    }
}

#[test]
fn a_commit_is_signed_and_a_requeue_after_a_bad_signer_runs_no_agent() {
    let Some(keygen) = tool("ssh-keygen") else {
        return;
    };
    for signer in [
        "echo 'the key is locked' >&2; exit 1",
        "while [ -d $OUT ]; do sleep 0.1; done",
    ] {
        let world = world();
        let program = world.script(world.out.join("signer"), signer);
        world.sh(&format!(
            r#"{} -q -t ed25519 -N '' -f $OUT/key
               echo "test@example.com $(cat $OUT/key.pub)" > $OUT/signers
               git config gpg.format ssh; git config user.signingKey $OUT/key
               git config commit.gpgSign true
               git config gpg.ssh.allowedSignersFile $OUT/signers; git config gpg.ssh.program {}"#,
            keygen.display(),
            program.display()
        ));
        let task = world.task("t").set("execution_policy.timeout_ms", 8000);
        assert_mentions(&world.run_task(&task)["error"], &["signed"]);
        world.assert_stopped(&task, "failed", "finalize_failed");

        world.git(&["config", "gpg.ssh.program", keygen.to_str().unwrap()]);
        requeue(&world, "t", &[]);
        world.assert_accepted(&task, &["t.txt"]);
        world.git(&["verify-commit", "agent/t"]);
        assert_eq!(
            (task.executor.calls().len(), task.supervisor.calls().len()),
            (1, 1)
        );
    }
}
