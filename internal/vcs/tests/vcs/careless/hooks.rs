//! A hook that set-up pointed into a checkout does not outlive it.

use galley_vcs::{Tool, Worktree};

use super::{assert_says, named_copy, run_tool, with_global_config};
use crate::{Fixture, isolated, read};

/// This does what `pre-commit install` does.
const INSTALL: &str = r#"hook=$(git rev-parse --git-common-dir)/hooks/pre-commit
    mkdir -p build "${hook%/*}"; cp "$(type -P true)" build/true
    printf '#!/bin/sh\nexec %s/build/true\n' "$PWD" > "$hook"; chmod +x "$hook""#;

/// A checkout that ran `script` as its set-up, and then had two attempts.
fn set_up(fixture: &Fixture, task: &str, script: &str) -> Worktree {
    let mut worktree = fixture.worktree(task);
    worktree.watch(&[]).unwrap();
    run_tool(fixture, &mut worktree, Tool::Setup, script);
    for _ in 0..2 {
        worktree.watch(&[]).unwrap();
    }
    worktree
}

fn release(worktree: Worktree) -> Vec<String> {
    let said = worktree.mend_hooks().unwrap();
    assert_eq!(worktree.release(None).unwrap(), None);
    said
}

#[test]
fn the_users_hook_comes_back_whichever_of_two_checkouts_goes_first() {
    isolated(|fixture| {
        let scratch = &fixture.scratch;
        for (first, second) in [("t", "t2"), ("u2", "u")] {
            scratch.hook("pre-commit", &format!("touch $OUT/ran-{first}"));
            let mut checkouts = [first, second].map(|task| set_up(fixture, task, INSTALL));
            if first == "u2" {
                checkouts.reverse();
            }
            let [early, late] = checkouts.map(release);
            assert_eq!(early.len(), usize::from(first == "u2"), "{early:?}");
            let said = [early, late].concat();
            assert_says(&said, &[&["pre-commit", "put the earlier one back"]]);
            assert!(named_copy(&said[0]).contains("build/true"));
            fixture.commit(&[]);
            assert!(scratch.out.join(format!("ran-{first}")).exists());
        }
    });
}

#[test]
fn a_hook_or_link_that_was_not_there_is_removed_and_others_are_left() {
    isolated(|fixture| {
        let link = "ln -s $PWD/build/true $(git rev-parse --git-path hooks)/commit-msg";
        let worktree = set_up(fixture, "one", &format!("{INSTALL}; {link}"));
        fixture.scratch.hook("pre-push", "true");
        assert_says(
            &release(worktree),
            &[&["pre-commit", "removed"], &["commit-msg", "removed"]],
        );
        let left = fixture.scratch.sh("ls .git/hooks | grep -v sample");
        assert_eq!(left, "pre-push");
    });
}

#[test]
fn a_hook_that_was_written_through_the_users_link_is_put_back_behind_it() {
    isolated(|fixture| {
        let scratch = &fixture.scratch;
        let script = scratch.script(scratch.out.join("mine"), "true");
        scratch.sh("mkdir -p .git/hooks; ln -s $OUT/mine .git/hooks/pre-commit");
        release(set_up(fixture, "one", INSTALL));
        assert_eq!(read(script), "#!/bin/sh\ntrue\n");
        assert!(scratch.repo.join(".git/hooks/pre-commit").is_symlink());
    });
}

#[test]
fn a_hooks_path_into_a_checkout_is_set_back_or_removed() {
    isolated(|fixture| {
        fixture.scratch.git(&["config", "core.hooksPath", "mine"]);
        let script = "git config core.hooksPath $PWD/a; git config --global core.hooksPath $PWD/b";
        let script = with_global_config(script);
        let [first, second] = ["one", "two"].map(|task| set_up(fixture, task, &script));
        assert_says(&release(first), &[]);
        assert_says(
            &release(second),
            &[&[".git/config", "back to `mine`"], &["global", "removed"]],
        );
        let values = ["config", "--get-all", "core.hooksPath"];
        assert_eq!(fixture.scratch.git(&values), "mine");
    });
}
