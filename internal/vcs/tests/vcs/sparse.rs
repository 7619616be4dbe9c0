//! Worktrees that hold only some folders, of a partial clone.

use galley_process::ProcessScope;
use galley_testkit::Scratch;
use galley_vcs::{Pool, Repo, Start, Worktree};

use crate::{Fixture, isolated, names};

const SHOP: &str = ".gitignore README.md apps/list apps/shop/a old.txt";

/// A sparse, partial clone of a repository with two apps, and a later commit on `origin/later`.
fn clone_of(origin: &Fixture) -> Fixture {
    origin.commit(&[
        ("apps/list", "two\n"),
        ("apps/shop/a", "shop\n"),
        ("apps/video/big", "video\n"),
    ]);
    origin
        .scratch
        .sh("git config uploadpack.allowFilter true; git switch -qc later");
    origin.commit(&[("apps/video/big", "later\n"), ("docs/new", "new\n")]);
    let scratch = Scratch::empty();
    let url = format!("file://{}", origin.scratch.repo.display());
    scratch.git(&[
        "clone",
        "-q",
        "-b",
        "main",
        "--filter=blob:none",
        "--sparse",
        &url,
        ".",
    ]);
    let repo = Repo::discover(&scratch.repo, &ProcessScope::new()).unwrap();
    Fixture { scratch, repo }
}

fn shop_worktree(fixture: &Fixture, task: &str, start: &Start) -> Worktree {
    let folders = ["apps/shop".parse().unwrap()];
    Worktree::create_sparse(&fixture.repo, fixture.site(task), start, &folders).unwrap()
}

fn files(fixture: &Fixture, worktree: &Worktree) -> String {
    fixture.sh(
        worktree,
        "find . -type f ! -name .git -printf '%P\\n' | sort | xargs",
    )
}

/// How many files' contents have not been downloaded.
fn missing(fixture: &Fixture) -> String {
    fixture
        .scratch
        .sh("git rev-list --all --objects --missing=print | grep -c '^?'")
}

#[test]
fn the_other_folders_stay_as_in_the_base_and_are_never_downloaded() {
    isolated(|origin| {
        let fixture = &clone_of(origin);
        assert!(fixture.repo.is_sparse().unwrap() && !origin.repo.is_sparse().unwrap());
        let mut worktree = shop_worktree(fixture, "one", &fixture.start());
        assert_eq!(files(fixture, &worktree), SHOP);
        let submitted = fixture.attempt(&mut worktree, "echo b > apps/shop/a; git commit -qam own");
        assert_eq!(names(&submitted.paths), ["apps/shop/a"]);
        assert_eq!(fixture.sh(&worktree, "git status -s"), "M  apps/shop/a");

        fixture
            .scratch
            .sh("truncate -s 0 ../root/one/private/*.index");
        let mut worktree = fixture.reopen("one");
        assert_eq!(worktree.restore().unwrap().saved_as, None);
        assert!(worktree.holds(&submitted.tree).unwrap());

        let later = fixture
            .scratch
            .git(&["rev-parse", "origin/later"])
            .parse()
            .unwrap();
        let later = Start {
            tree: fixture.tree_of(&later),
            base: later.clone(),
            head: later,
            conflicts: Vec::new(),
        };
        worktree.switch(&later).unwrap();
        assert_eq!(files(fixture, &worktree), SHOP);
        assert_eq!(fixture.attempt(&mut worktree, "true").tree, later.tree);
        let made = fixture.sh(
            &worktree,
            "git commit -qm x --allow-empty; git rev-parse HEAD:",
        );
        assert_eq!(made, later.tree.as_str());

        let pool = Pool::at(fixture.scratch.root.join("pool"));
        worktree.release(Some(&[])).unwrap();
        pool.put(&fixture.repo, &fixture.run_folder("one")).unwrap();
        assert!(
            pool.take(&fixture.repo, &fixture.run_folder("one"), &[])
                .unwrap()
                .is_some()
        );
        let mut worktree = shop_worktree(fixture, "one", &fixture.start());
        assert_eq!(files(fixture, &worktree), SHOP);
        assert!(fixture.attempt(&mut worktree, "true").paths.is_empty());
        assert_eq!(missing(fixture), "3");

        worktree.release(Some(&[])).unwrap();
        let full = fixture.worktree("one");
        assert!(files(fixture, &full).contains("apps/video/big"));
    });
}

#[test]
fn a_file_written_outside_the_folders_is_part_of_the_change() {
    isolated(|origin| {
        let fixture = &clone_of(origin);
        let mut worktree = shop_worktree(fixture, "one", &fixture.start());
        let script = "mkdir apps/video extra; echo mine | tee apps/video/big extra/new";
        let submitted = fixture.attempt(&mut worktree, script);
        assert_eq!(names(&submitted.paths), ["apps/video/big", "extra/new"]);
        worktree.release(None).unwrap();
        let start = Start {
            tree: submitted.tree.clone(),
            ..fixture.start()
        };
        let mut worktree = shop_worktree(fixture, "one", &start);
        assert_eq!(fixture.attempt(&mut worktree, "true").tree, submitted.tree);
    });
}
