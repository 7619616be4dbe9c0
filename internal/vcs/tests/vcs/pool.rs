//! Releasing a worktree, and using its files again.

use std::os::unix::fs::MetadataExt;

use galley_vcs::{Pool, Start, Worktree};

use crate::{isolated, read};

#[test]
fn a_release_saves_what_was_never_submitted() {
    isolated(|fixture| {
        let worktree = fixture.worktree("one");
        fixture.sh(&worktree, "echo unsaved > new.txt; git init -q nested");
        assert_eq!(worktree.release(None).unwrap(), None);
        assert!(
            Worktree::open(&fixture.repo, fixture.site("one"))
                .unwrap()
                .is_none()
        );
        assert_eq!(
            fixture.scratch.git(&["worktree", "list"]).lines().count(),
            1
        );
        let saved = fixture.scratch.git(&[
            "for-each-ref",
            "--format=%(refname)",
            "refs/galley/one/saved",
        ]);
        assert_eq!(fixture.show(&saved, "new.txt"), "unsaved");
        assert!(
            fixture
                .run_folder("one")
                .join("rescued/nested/.git")
                .is_dir()
        );
    });
}

#[test]
fn a_submodule_that_git_cannot_read_keeps_its_worktree() {
    isolated(|fixture| {
        let scratch = &fixture.scratch;
        scratch.sh("git clone -q . $OUT/library
            git -c protocol.file.allow=always submodule -q add $OUT/library library");
        scratch.commit(&[]);
        let worktree = fixture.worktree("one");
        assert_eq!(worktree.irreplaceable_work().unwrap(), None);
        fixture.sh(
            &worktree,
            "cd library; touch work; echo junk > $(git rev-parse --git-path index)",
        );
        assert!(
            worktree
                .irreplaceable_work()
                .unwrap()
                .unwrap()
                .contains("library")
        );
    });
}

#[test]
fn a_pooled_worktree_brings_only_untouched_files_and_kept_folders() {
    isolated(|fixture| {
        let pool = Pool::at(fixture.scratch.root.join("pool"));
        let keep = ["build/cache".parse().unwrap()];
        let inode = |worktree: &Worktree| worktree.path().metadata().unwrap().ino();
        let first = fixture.worktree("one");
        let first_inode = inode(&first);
        fixture.sh(
            &first,
            "echo edit > README.md; touch new; chmod 600 old.txt
            mkdir -p build/cache; echo built > build/cache/object; touch build/other",
        );
        first.release(Some(&keep)).unwrap();
        pool.put(&fixture.repo, &fixture.run_folder("one")).unwrap();
        assert!(pool.entries()[0].join("spare.json").is_file());

        fixture.commit(&[("later.txt", "later\n")]);
        fs_err::create_dir_all(fixture.run_folder("two")).unwrap();
        let former = pool
            .take(&fixture.repo, &fixture.run_folder("two"), &keep)
            .unwrap();
        assert_eq!(former, Some(fixture.site("one").path));
        assert!(pool.entries().is_empty());
        let second = fixture.worktree("two");
        assert_eq!(inode(&second), first_inode);
        assert_eq!(
            fixture.sh(&second, "git status --porcelain --ignored -uall"),
            "!! build/cache/object"
        );
        assert_eq!(read(second.path().join("README.md")), "hello\n");
        let mode = |name: &str| second.path().join(name).metadata().unwrap().mode();
        assert_eq!(mode("old.txt"), mode("later.txt"));
    });
}

#[test]
fn a_pooled_worktree_loses_the_work_that_it_began_with_and_any_edit_made_in_the_pool() {
    isolated(|fixture| {
        let pool = Pool::at(fixture.scratch.root.join("pool"));
        fixture.commit(&[("a/file", "a\n"), ("b/file", "b\n"), ("c/file", "c\n")]);
        let base = fixture.start();
        let work = fixture.commit(&[("a/file", "work\n"), ("b/new", "work\n")]);
        fixture.scratch.git(&["reset", "-q", "--hard", "HEAD^"]);
        let start = Start {
            tree: fixture.tree_of(&work),
            ..base.clone()
        };
        let first = Worktree::create(&fixture.repo, fixture.site("one"), &start).unwrap();
        let inode = |worktree: &Worktree| worktree.path().join("old.txt").metadata().unwrap().ino();
        let first_inode = inode(&first);
        first.release(Some(&[])).unwrap();
        pool.put(&fixture.repo, &fixture.run_folder("one")).unwrap();
        let files = pool.entries()[0].join("files");
        assert!(!files.join("b/new").exists());
        fs_err::write(files.join("c/file"), "x\n").unwrap();

        fs_err::create_dir_all(fixture.run_folder("two")).unwrap();
        let run = fixture.run_folder("two");
        pool.take(&fixture.repo, &run, &[]).unwrap();
        let second = fixture.worktree("two");
        assert_eq!(inode(&second), first_inode);
        assert_eq!(fixture.sh(&second, "cat a/* b/* c/*"), "a\nb\nc");
        assert_eq!(fixture.sh(&second, "git status --porcelain"), "");
    });
}

#[test]
fn the_pool_keeps_four_worktrees_of_a_repository() {
    isolated(|fixture| {
        let pool = Pool::at(fixture.scratch.root.join("pool"));
        for task in ["a", "b", "c", "d", "e"] {
            fixture.worktree(task).release(Some(&[])).unwrap();
            pool.put(&fixture.repo, &fixture.run_folder(task)).unwrap();
        }
        assert_eq!(pool.entries().len(), 4);
    });
}
