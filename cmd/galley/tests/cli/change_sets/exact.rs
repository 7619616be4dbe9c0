//! The files on disk are what is submitted.

use galley_testkit::{accept, revise};

use super::*;
use crate::world;

#[test]
fn git_operations_change_nothing_but_the_files_and_the_users_state_is_untouched() {
    let world = world();
    world.sh(
        "git branch theirs; echo stashed >> README.md; git stash -q; \
         echo staged > s; git add s; echo dirty >> s",
    );
    let users = || {
        world.sh("git status --porcelain=2 --branch; git stash list; \
                  git rev-parse theirs; cat s .git/config")
    };
    let before = users();
    let task = world.task("t").executor([
        "echo a > a; git add a; git commit -qm one; echo b > b; git add b
         git commit -q --amend -m two
         git rev-parse HEAD > $OUT/own; git checkout -qb side; echo c > c
         git stash -qu; git stash pop -q
         git checkout -q --detach; git reset -q --soft main",
    ]);
    accepted(&world, &task, &["a", "b", "c"]);
    assert_eq!(users(), before);
    let own = world.wait_for("own");
    assert_eq!(world.git(&["rev-parse", "side"]), own);
    assert_ne!(
        world.git(&["for-each-ref", "--contains", &own, "refs/galley/t/"]),
        ""
    );
    assert_eq!(
        world
            .git(&[
                "log",
                "-1",
                "--format=%(trailers:key=Galley-Task,valueonly)",
                "agent/t"
            ])
            .trim(),
        "t"
    );
    world.git(&["checkout", "-q", "agent/t"]);
}

#[test]
fn checks_and_reviewers_find_the_submission_in_the_index_and_head_at_the_base() {
    let world = world();
    let look = "{ git rev-parse HEAD; git write-tree; \
                git diff --cached --name-only; } >>$OUT/seen";
    let task = world
        .task("t")
        .executor(["git checkout -qb side; echo a > a; git add a; git commit -qm a; echo b > b"]);
    let shown = accepted(
        &world,
        &with_check(task.supervisor([accept().sh(look)]), look),
        &["a", "b"],
    );
    let seen = format!("{}\n{}\na\nb", text(&shown["base"]), text(&shown["tree"]));
    assert_eq!(world.wait_for("seen"), format!("{seen}\n{seen}"));
    assert_eq!(
        shown["tree"],
        world.git(&["rev-parse", "refs/galley/t/attempt-1^{tree}"])
    );
}

#[test]
fn small_and_awkward_changes_are_exact() {
    let world = world();
    world.commit(
        &["gone", "swap", "dir/f", "mode", "case", "empty", "same"].map(|name| (name, name)),
    );
    let task = world.task("t").executor([
        "cp -p same $OUT/same; printf SAME > same; touch -r $OUT/same same
         git rm -q gone; rm swap; mkdir swap; echo 1 > swap/in; rm -r dir; echo 2 > dir
         chmod +x mode; mv case CASE; : > empty",
    ]);
    accepted(
        &world,
        &task,
        &[
            "gone", "swap", "swap/in", "dir", "dir/f", "mode", "case", "CASE", "empty", "same",
        ],
    );
    assert_mentions(world.git(&["ls-tree", "agent/t", "mode"]), &["100755"]);
}

#[test]
fn the_index_and_info_exclude_hide_no_change_and_invent_no_deletion() {
    let world = world();
    world.commit(&["assumed", "skipped", "excluded", "uncached"].map(|name| (name, name)));
    let task = world.task("t").executor([r#"
        git update-index --assume-unchanged assumed; git update-index --skip-worktree skipped
        git rm -q --cached uncached excluded
        printf 'excluded\nprivate\n' >> "$(git rev-parse --git-path info/exclude)"
        echo more | tee -a assumed skipped excluded private"#]);
    accepted(&world, &task, &["assumed", "skipped", "excluded"]);
    assert_mentions(&last_review(&task)["warnings"], &[".git/info/exclude"]);

    let task = world
        .task("u")
        .executor([r#"echo a > a; echo junk > "$(git rev-parse --git-dir)/index""#]);
    accepted(&world, &task, &["a"]);
}

#[test]
fn turning_sparse_checkout_on_deletes_nothing() {
    let world = world();
    world.commit(&[("in/a", "a"), ("in/gone", "g"), ("out/b", "b")]);
    let task = world
        .task("t")
        .executor(["git sparse-checkout set --sparse-index in; test ! -e out; rm in/gone"]);
    accepted(&world, &with_check(task, "test -f out/b"), &["in/gone"]);
}

#[test]
fn a_cut_or_replaced_git_file_is_repaired_and_a_parent_repository_is_not_touched() {
    let world = world();
    world.sh("git init -q ../parent");
    let damage = [
        "rm .git",
        "echo 'gitdir: ../.git' > .git",
        "rm .git; git init -q",
        "rm -r $(git rev-parse --git-dir)",
    ];
    for (number, damage) in damage.iter().enumerate() {
        let task = world
            .task(&format!("t{number}"))
            .executor([format!("echo a > a; {damage}")]);
        let task = task.set(
            "worktree.path",
            json!(world.dir.join(format!("parent/{number}"))),
        );
        accepted(&world, &task, &["a"]);
    }
    assert_eq!(world.sh("cd ../parent; git ls-files; git for-each-ref"), "");
}

#[test]
fn names_are_bytes() {
    let world = world();
    let names = [
        "a b",
        "q\"uote",
        "new\nline",
        "-rf",
        ":(top)x",
        "*",
        "[a]",
        "back\\slash",
        "é",
        "esc\x1b[31m",
    ];
    let script: String = names
        .iter()
        .zip(0..)
        .map(|(name, n)| format!("echo {n} > './{name}'\n"))
        .collect();
    let task = world.task("t").executor([script]);
    accepted(&world, &task, &names);
    assert!(
        !world
            .galley(&["task", "show", "t"])
            .stdout
            .contains("esc\x1b")
    );
    assert!(!task.supervisor.calls()[0].prompt.contains('\x1b'));
}

/// Apple's file systems refuse such names.
#[cfg(target_os = "linux")]
#[test]
fn a_name_need_not_be_utf8() {
    let world = world();
    let task = world.task("t").supervisor([revise([]), accept()]).budget(2);
    accepted(
        &world,
        &task.executor([r"echo 1 > $'caf\xe9'", "echo 2 > b"]),
        &["caf\u{fffd}", "b"],
    );
    assert_eq!(world.sh(r"git show agent/t:$'caf\xe9'"), "1");
}

#[test]
fn symlinks_are_never_followed() {
    let world = world();
    world.commit(&[("dir/f", "tracked")]);
    world.write(world.out.join("f"), "outside");
    let task = world
        .task("t")
        .executor(["ln -s README.md file; ln -s nowhere dangling; rm -r dir; ln -s $OUT dir"]);
    accepted(&world, &task, &["file", "dangling", "dir", "dir/f"]);
    assert_eq!(
        world.git(&["ls-tree", "agent/t"]).matches("120000").count(),
        3
    );
}

#[test]
fn binary_and_latin1_bytes_are_untouched() {
    let world = world();
    let task = world
        .task("t")
        .executor([r"printf 'caf\351\n' > latin; printf '\0\1\377' > bin; cp latin bin $OUT"]);
    accepted(&world, &task, &["latin", "bin"]);
    world.sh("for name in latin bin; do git show agent/t:$name | cmp - $OUT/$name; done");
    assert_mentions(
        &task.supervisor.calls()[0].prompt,
        &["+caf\u{fffd}", "Binary file bin was added"],
    );
}

#[test]
fn no_attribute_or_setting_changes_the_patch() {
    let world = world();
    world.sh(
        "git config diff.external false; git config --global diff.noprefix true; \
         git config color.ui always",
    );
    world.commit(&[(".gitattributes", "*.c -diff\n")]);
    let task = world
        .task("t")
        .executor(["echo '*.h binary' >> .gitattributes; echo one > a.c; echo two > a.h"]);
    accepted(&world, &task, &[".gitattributes", "a.c", "a.h"]);
    assert_mentions(
        text(&last_review(&task)["diff"]["text"]),
        &["+++ b/a.c", "\n+one\n", "\n+two\n"],
    );
}

#[test]
fn a_forced_file_is_submitted_until_it_is_taken_back() {
    let world = world();
    world.commit(&[(".gitignore", "*.log\n")]);
    let steps = [
        "touch a.log b.log c.log; git add -f a.log b.log",
        "git rm -q --cached b.log",
    ];
    let task = world
        .task("t")
        .executor(steps)
        .supervisor([revise([]), accept()])
        .budget(2);
    accepted(&world, &task, &["a.log"]);
    assert_eq!(staging(&world, 1)["paths"], json!(["a.log", "b.log"]));
}

#[test]
fn conflict_markers_go_back_however_the_operation_was_left() {
    let world = world();
    world.sh(
        "git checkout -qb other; echo theirs > README.md; git commit -qam theirs; \
         git checkout -q main",
    );
    let ours = "echo ours > README.md; git commit -qam ours";
    let endings = [
        (
            "git merge other || true",
            "true",
            "merge was left half done",
        ),
        (
            "git rebase other || true",
            "git rebase --abort",
            "rebase was left half done",
        ),
        (
            "git merge other || git commit -qam merged; git checkout -qb side",
            "true",
            "markers are still in README.md",
        ),
        (
            "git cherry-pick -n other || git add -A; git cherry-pick --quit",
            "true",
            "README.md",
        ),
    ];
    for (number, (ending, abort, told)) in endings.iter().enumerate() {
        let mend = format!("{abort}; echo both > README.md; git commit -qam mended");
        let task = world
            .task(&format!("t{number}"))
            .executor([format!("{ours}; {ending}"), mend])
            .budget(2);
        accepted(&world, &task, &["README.md"]);
        assert_mentions(&task.executor.requests()[1]["feedback"], &[told]);
        assert_eq!(task.supervisor.calls().len(), 1);
    }
}

#[test]
fn markers_that_git_did_not_write_are_only_a_warning() {
    let world = world();
    let task = world
        .task("t")
        .executor([r"printf '<<<<<<< a\n=======\n>>>>>>> b\n' > doc; git add .; git commit -m d"]);
    accepted(&world, &task, &["doc"]);
    assert_mentions(
        &last_review(&task)["warnings"],
        &["Conflict markers were added: doc"],
    );
}

#[test]
fn a_failure_to_stage_leaves_evidence_and_the_worktree() {
    let world = world();
    world.sh("git config filter.bad.clean false; git config filter.bad.required true");
    let task = world
        .task("t")
        .executor(["echo '*.x filter=bad' > .gitattributes; echo work > a.x"]);
    assert_mentions(failed(&world, &task, "review_staging_failed"), &["a.x"]);
    assert_eq!(world.show("t")["error"]["phase"], "review_staging");
    assert_eq!(staging(&world, 1)["result"], "failed");
    assert_mentions(&staging(&world, 1)["commands"], &["update-index"]);
    assert!(worktree(&world).join("a.x").exists());
}

#[test]
fn line_ends_that_git_would_convert_are_no_change_until_the_executor_edits_the_file() {
    let world = world();
    world.commit(&[
        ("left.txt", "a\r\n"),
        ("edited.txt", "a\r\n"),
        ("restored.txt", "a\r\n"),
    ]);
    world.sh("echo '*.txt text' > .gitattributes; git add .gitattributes; git commit -qm Rules");
    accepted(
        &world,
        &world.task("t").executor([
            r"printf 'b\r\n' >> edited.txt; rm restored.txt; git checkout restored.txt",
        ]),
        &["edited.txt"],
    );
    assert_eq!(committed(&world, "edited.txt"), "a\nb");
}
