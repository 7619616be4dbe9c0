//! What is submitted, and what is left out.

use galley_contract::ErrorKind;
use galley_vcs::{Input, Submission, Worktree};

use crate::{failure, isolated, names, read};

fn excluded(submission: &Submission) -> Vec<String> {
    submission
        .excluded
        .iter()
        .map(|exclusion| exclusion.path.to_string())
        .collect()
}

#[test]
fn the_files_on_disk_are_submitted_whatever_the_executor_did_with_git() {
    isolated(|fixture| {
        let mut worktree = fixture.worktree("one");
        let script = "git update-index --assume-unchanged README.md; echo hidden > README.md
            git rm -q old.txt; git commit -qm Gone; git checkout -qb other
            echo new > 'a*'; mkdir build; echo 1 > build/ignored; echo 2 > build/forced
            git add -f build/forced; git init -q nested";
        let submission = fixture.attempt(&mut worktree, script);
        assert_eq!(
            names(&submission.paths),
            ["README.md", "a*", "build/forced", "old.txt"]
        );
        assert_eq!(excluded(&submission), ["nested"]);
        assert_eq!(fixture.show(&submission.tree, "README.md"), "hidden");
        assert_eq!(
            fixture.sh(&worktree, "git branch --show-current"),
            "agent/one"
        );
        assert_eq!(
            fixture.repo.branch_tip("agent/one").unwrap(),
            Some(fixture.head())
        );
        assert_eq!(fixture.scratch.git(&["status", "--porcelain"]), "");
    });
}

#[test]
fn a_damaged_index_loses_no_work() {
    isolated(|fixture| {
        let mut worktree = fixture.worktree("one");
        let script = "echo new > new.txt; echo junk > $(git rev-parse --git-path index)";
        assert_eq!(
            names(&fixture.attempt(&mut worktree, script).paths),
            ["new.txt"]
        );
    });
}

#[test]
fn an_input_is_submitted_only_if_it_is_to_be_committed() {
    isolated(|fixture| {
        let source = fixture
            .scratch
            .write(fixture.scratch.out.join("input"), "input\n");
        let input = |destination: &str, commit| Input {
            source: source.clone(),
            destination: destination.parse().unwrap(),
            commit,
        };
        let mut worktree = fixture.worktree("one");
        worktree
            .place(&[input("spec.md", false), input("build/data", true)])
            .unwrap();
        let submission = fixture.attempt(&mut worktree, "echo edit >> spec.md; git add -A");
        assert_eq!(names(&submission.paths), ["build/data"]);
        assert_eq!(excluded(&submission), ["spec.md"]);

        fixture.sh(&worktree, "ln -s $OUT link");
        let refused = failure(worktree.place(&[input("link/escaped", false)]));
        assert_eq!(refused.kind(), ErrorKind::Invalid);
        assert!(!fixture.scratch.out.join("escaped").exists());
    });
}

#[test]
fn a_saved_patch_is_a_copy_that_replaces_a_link_or_a_folder() {
    isolated(|fixture| {
        let out = &fixture.scratch.out;
        let mut worktree = fixture.worktree("one");
        let submission = fixture.attempt(&mut worktree, "seq 30000 > numbers");
        let original = read(out.join("diff.patch"));
        assert!(original.ends_with("+30000\n"));
        fixture
            .scratch
            .sh("cd $OUT; echo mine > target; ln -s target link; mkdir -p folder/in");
        for name in ["link", "folder", "new/deep/copy"] {
            submission.patch.save_as(&out.join(name)).unwrap();
        }
        fs_err::write(out.join("diff.patch"), "overwritten").unwrap();
        for name in ["link", "folder", "new/deep/copy"] {
            assert!(read(out.join(name)) == original, "{name}");
        }
        assert_eq!(read(out.join("target")), "mine\n");
    });
}

#[test]
fn only_what_is_ignored_at_the_checkout_counts_as_added_by_force() {
    isolated(|fixture| {
        let mut first = fixture.worktree("one");
        let work = "mkdir build; touch build/kept junk.log; git add -f build/kept";
        let mut start = fixture.start();
        start.tree = fixture.attempt(&mut first, work).tree;

        let mut again = Worktree::create(&fixture.repo, fixture.site("two"), &start).unwrap();
        let submission = fixture.attempt(&mut again, "echo junk.log >> .gitignore");
        assert_eq!(names(&submission.paths), [".gitignore", "build/kept"]);
    });
}

#[test]
fn a_checkout_that_fails_does_not_take_the_branch() {
    isolated(|fixture| {
        fixture.commit(&[(".gitattributes", "old.txt filter=down\n")]);
        fixture
            .scratch
            .sh("git config filter.down.smudge false; git config filter.down.required true");
        Worktree::create(&fixture.repo, fixture.site("one"), &fixture.start()).unwrap_err();
        assert_eq!(fixture.repo.branch_tip("agent/one").unwrap(), None);
    });
}
