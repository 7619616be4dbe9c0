//! What git cannot read reaches the submission, or is named and kept.

use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use galley_testkit::Scratch;
use galley_vcs::{Submission, Tool};

use super::run_tool;
use crate::{Fixture, isolated, names, read};

const NOBODY: u32 = 65534;

/// Like [`isolated`], as a user whom permissions bind.
///
/// If the tests run as root, `test` also gets a file of root's that it can move and not read.
fn as_ordinary_user<T: FnOnce(&Fixture, Option<PathBuf>)>(test: T) {
    const MARK: &str = "GALLEY_TEST_IS_ORDINARY";
    const ROOTS: &str = "GALLEY_TEST_ROOTS_FILE";
    if std::env::var_os(MARK).is_some() {
        return test(&Fixture::new(), std::env::var_os(ROOTS).map(PathBuf::from));
    }
    let name = std::any::type_name::<T>()
        .trim_start_matches("vcs::")
        .trim_end_matches("::{{closure}}");
    let scratch = Scratch::empty();
    // That user may not be able to reach the build's folder.
    let program = scratch.out.join("tests");
    let own = std::env::current_exe().unwrap();
    let mut copy = scratch.command("cp");
    assert!(copy.arg(own).arg(&program).status().unwrap().success());
    let mut command = scratch.command(program);
    if fs_err::metadata(&scratch.dir).unwrap().uid() == 0 {
        scratch.sh(&format!(
            "chown -R {NOBODY} ..; echo precious > $OUT/roots; chmod 600 $OUT/roots"
        ));
        command.uid(NOBODY).gid(NOBODY);
        command.env(ROOTS, scratch.out.join("roots"));
    }
    let output = command.args(["--exact", name]).env(MARK, "1").output();
    let printed = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

fn left_out(submission: &Submission) -> Vec<String> {
    let paths = submission.excluded.iter().map(|it| it.path.to_string());
    paths.collect()
}

#[test]
fn edits_behind_closed_folders_and_in_unreadable_files_are_submitted() {
    as_ordinary_user(|fixture, _| {
        fixture.commit(&[
            ("src/deep/old", "old"),
            ("bin/x/old", ""),
            ("a/.gitignore", "x"),
        ]);
        let mut worktree = fixture.worktree("one");
        let submission = fixture.attempt(
            &mut worktree,
            "echo new | tee src/deep/old src/new bin/x/old old.txt a/x
            chmod 000 old.txt src/deep bin/x a/.gitignore; chmod 644 src bin .",
        );
        let expected = ["bin/x/old", "old.txt", "src/deep/old", "src/new"];
        assert_eq!(names(&submission.paths), expected);
        assert_eq!(fixture.show(&submission.tree, "src/deep/old"), "new");
        assert_eq!(submission.excluded, []);
    });
}

#[test]
fn a_passing_checks_unreadable_leftover_fails_nothing() {
    as_ordinary_user(|fixture, roots| {
        let mut worktree = fixture.worktree("one");
        let tree = fixture.attempt(&mut worktree, "echo a > a").tree;
        let mut check = "mkdir shut; touch fixture shut/x; chmod 000 fixture shut".to_owned();
        if let Some(roots) = roots {
            check += &format!("; mv {} .", roots.display());
        }
        run_tool(fixture, &mut worktree, Tool::Check, &check);
        run_tool(
            fixture,
            &mut worktree,
            Tool::Check,
            "chmod 000 fixture shut",
        );
        run_tool(fixture, &mut worktree, Tool::Reviewer, "true");
        assert_eq!(fixture.attempt(&mut worktree, "true").tree, tree);
        assert_eq!(worktree.release(None).unwrap(), None);
    });
}

#[test]
fn another_users_unreadable_file_is_named_and_keeps_the_worktree() {
    as_ordinary_user(|fixture, roots| {
        // Only root can make another user's file.
        let Some(roots) = roots else { return };
        let mut worktree = fixture.worktree("one");
        let script = format!("touch a; mv -f {} old.txt", roots.display());
        let submission = fixture.attempt(&mut worktree, &script);
        assert_eq!(names(&submission.paths), ["a"]);
        assert_eq!(left_out(&submission), ["old.txt"]);
        let why = worktree.release(None).unwrap().unwrap();
        assert!(why.contains("old.txt"), "{why}");
        assert!(fixture.site("one").path.join("old.txt").exists());
    });
}

#[test]
fn a_path_that_is_too_long_is_named_and_keeps_the_worktree() {
    isolated(|fixture| {
        let mut worktree = fixture.worktree("one");
        let submission = fixture.attempt(
            &mut worktree,
            "touch a; name=$(printf 'd%.0s' {1..200})
            for n in {1..25}; do mkdir $name; cd $name; done; echo precious > file",
        );
        assert_eq!(names(&submission.paths), ["a"]);
        assert_eq!(submission.excluded.len(), 1);
        assert!(submission.excluded[0].reason.contains("too long"));
        assert!(worktree.release(None).unwrap().is_some());
    });
}

#[test]
fn pipes_and_sockets_hang_nothing_and_are_named() {
    as_ordinary_user(|fixture, _| {
        fixture.commit(&[("src/old", "")]);
        let mut worktree = fixture.worktree("one");
        let socket = fixture.scratch.out.join("s");
        UnixListener::bind(&socket).unwrap();
        let script = format!(
            "mkdir -p build dist/deep; touch src/new dist/deep/new; mv {} socket
            mkfifo pipe build/ignored .gitattributes .gitmodules {{src,dist/deep}}/.gitignore
            chmod 555 src",
            socket.display()
        );
        fixture.sh(&worktree, &script);
        worktree.save().unwrap();
        let submission = fixture.attempt(&mut worktree, "true");
        assert_eq!(names(&submission.paths), ["dist/deep/new", "src/new"]);
        let expected = [
            ".gitattributes",
            ".gitmodules",
            "dist/deep/.gitignore",
            "pipe",
            "socket",
            "src/.gitignore",
        ];
        assert_eq!(left_out(&submission), expected);

        run_tool(
            fixture,
            &mut worktree,
            Tool::Check,
            "rm .gitignore; mkfifo .gitignore",
        );
        assert_eq!(read(worktree.path().join(".gitignore")), "build/\n");
        assert_eq!(worktree.release(None).unwrap(), None);
    });
}

#[test]
fn work_in_a_damaged_submodule_keeps_the_worktree() {
    isolated(|fixture| {
        fixture.scratch.sh(
            "git config --global protocol.file.allow always; git clone -q . $OUT/library
            git submodule add -q $OUT/library inner; git commit -qm Add",
        );
        assert_eq!(fixture.worktree("clean").release(None).unwrap(), None);
        let damages = [
            "echo x > $(git rev-parse --absolute-git-dir)/index",
            "rm .git",
            "rm .git; mkdir .git",
            "git stash -qu",
            "git checkout -qb mine; git add new; git commit -qm Mine; git checkout -q -",
        ];
        for (number, damage) in damages.iter().enumerate() {
            let mut worktree = fixture.worktree(&format!("t{number}"));
            fixture.attempt(&mut worktree, &format!("cd inner; touch new; {damage}"));
            let why = worktree.release(None).unwrap();
            assert!(why.is_some_and(|why| why.contains("inner")), "{damage}");
        }
    });
}
