//! Galley's own files, emptied or filled with zeros.

use galley_process::ProcessScope;
use galley_vcs::{Pool, Repo, Worktree};

use crate::{Fixture, isolated, names, read};

/// A pool that holds one worktree.
fn filled_pool(fixture: &Fixture) -> Pool {
    let pool = Pool::at(fixture.scratch.root.join("pool"));
    fixture.worktree("idle").release(Some(&[])).unwrap();
    pool.put(&fixture.repo, &fixture.run_folder("idle"))
        .unwrap();
    fs_err::create_dir_all(fixture.run_folder("next")).unwrap();
    pool
}

#[test]
fn another_tasks_empty_git_folder_is_mended_and_its_worktree_is_distrusted() {
    isolated(|fixture| {
        fixture.worktree("one");
        let scratch = &fixture.scratch;
        scratch
            .sh("cd .git/worktrees/one; truncate -s 0 commondir HEAD index; ! git -C ../../.. gc");
        Repo::discover(&scratch.repo, &ProcessScope::new()).unwrap();
        scratch.sh("git branch; git fetch -q . main; git gc -q");
        assert!(!fixture.reopen("one").is_trusted());
    });
}

#[test]
fn each_emptied_file_is_made_again() {
    isolated(|fixture| {
        let files = [
            "$(git rev-parse --git-dir)/{commondir,galley,gitdir,HEAD,index} .git",
            "$(git rev-parse --git-dir)/gitdir",
            ".git",
            "../../root/${PWD##*/}/private/base.index",
            "../../root/${PWD##*/}/private/*.index",
        ];
        for (number, files) in files.iter().enumerate() {
            let task = format!("t{number}");
            let mut worktree = fixture.worktree(&task);
            let submitted = fixture.attempt(&mut worktree, "echo a > a.txt");
            let damage = ["truncate -s 0", "shred -n 0 -z -x"][number % 2];
            fixture.sh(&worktree, &format!("{damage} README.md {files}"));
            let mut worktree = fixture.reopen(&task);
            assert!(!worktree.is_trusted(), "{files}");
            assert!(worktree.restore().unwrap().saved_as.is_some());
            assert_eq!(fixture.attempt(&mut worktree, "true").tree, submitted.tree);
        }
        assert_eq!(
            fixture.scratch.git(&["worktree", "list"]).lines().count(),
            6
        );
    });
}

#[test]
fn a_worktree_with_a_damaged_state_is_moved_out_whole() {
    isolated(|fixture| {
        let worktree = fixture.worktree("one");
        fixture.sh(
            &worktree,
            "echo work > a.txt; shred -n 0 -z -x ../../root/one/private/worktree.json",
        );
        assert!(
            Worktree::open(&fixture.repo, fixture.site("one"))
                .unwrap()
                .is_none()
        );
        assert_eq!(
            fixture
                .scratch
                .sh("cat ../root/one/rescued/worktree-*/a.txt"),
            "work"
        );
        assert_eq!(
            fixture.scratch.git(&["worktree", "list"]).lines().count(),
            1
        );
    });
}

#[test]
fn a_restore_keeps_the_files_that_no_ref_can_hold() {
    isolated(|fixture| {
        fixture.commit(&[(".gitignore", ".env\n")]);
        let mut worktree = fixture.worktree("one");
        fixture.sh(&worktree, "echo mine > .env; git init -q nested");
        worktree.restore().unwrap();
        assert_eq!(fixture.sh(&worktree, "git status -s --ignored"), "");
        let rescued = fixture.run_folder("one").join("rescued");
        assert_eq!(read(rescued.join("ignored/.env")), "mine\n");
        assert!(rescued.join("nested/.git").is_dir());
    });
}

#[test]
fn a_state_of_the_first_version_still_opens() {
    isolated(|fixture| {
        fixture.worktree("one");
        let file = fixture.site("one").private.join("worktree.json");
        let mut state: serde_json::Value = serde_json::from_str(&read(&file)).unwrap();
        state["version"] = 1.into();
        for key in ["sparse", "mounting", "distrust", "run_began"] {
            state.as_object_mut().unwrap().remove(key).unwrap();
        }
        fs_err::write(&file, state.to_string()).unwrap();
        let mut worktree = fixture.reopen("one");
        assert!(worktree.is_trusted());
        assert_eq!(
            names(&fixture.attempt(&mut worktree, "touch a").paths),
            ["a"]
        );
    });
}

#[test]
fn a_damaged_pool_entry_is_never_taken_and_can_be_removed() {
    isolated(|fixture| {
        let pool = filled_pool(fixture);
        fixture.scratch.sh("truncate -s 0 ../root/pool/*/index");
        let taken = pool.take(&fixture.repo, &fixture.run_folder("next"), &[]);
        assert_eq!(taken.unwrap(), None);

        let pool = filled_pool(fixture);
        fixture
            .scratch
            .sh("cd ../root/pool; truncate -s 0 */spare.json; mkdir not-ours");
        for entry in pool.entries() {
            pool.remove(&entry).unwrap();
        }
        assert_eq!(fixture.scratch.sh("ls -A ../root/pool"), "not-ours");
    });
}

#[test]
fn a_stray_file_in_the_pool_is_not_the_next_tasks_work() {
    isolated(|fixture| {
        fixture.commit(&[("deep/er/file", "x\n")]);
        let pool = filled_pool(fixture);
        fixture
            .scratch
            .sh("cd ../root/pool/*/files; touch deep/er/.DS_Store; echo y > old.txt");
        let taken = pool.take(&fixture.repo, &fixture.run_folder("next"), &[]);
        assert!(taken.unwrap().is_some());
        let submitted = fixture.attempt(&mut fixture.worktree("next"), "touch a");
        assert_eq!(names(&submitted.paths), ["a"]);
    });
}
