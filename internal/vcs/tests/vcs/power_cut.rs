//! Real power cuts: a copy of a mounted ext4 image lacks everything that was not synced.

use std::process::Command;

use galley_testkit::Scratch;
use galley_vcs::{Pool, Restored, Tool, Worktree};

use crate::{Fixture, isolated_under, read};

const OWN_MOUNTS: [&str; 2] = ["unshare", "--mount"];

/// Whether an image can be mounted here. As root in CI it must be possible.
fn can_mount() -> bool {
    let scratch = Scratch::empty();
    let script = "truncate -s 8M image && mkfs.ext4 -q image && mount -o loop image $OUT";
    let tried = scratch
        .command(OWN_MOUNTS[0])
        .args([OWN_MOUNTS[1], "sh", "-c", script])
        .output();
    if tried.as_ref().is_ok_and(|output| output.status.success()) {
        return true;
    }
    let is_ci = std::env::var("CI").is_ok_and(|value| value == "true");
    assert!(
        !(is_ci && rustix::process::geteuid().is_root()),
        "{tried:?}"
    );
    eprintln!("skipped, as no disk image can be mounted here");
    false
}

/// A repository, with its worktrees and evidence, on an image.
struct Disk<'a> {
    /// This holds the image, and the folder on which it is mounted.
    outer: &'a Scratch,
    fixture: Fixture,
}

impl<'a> Disk<'a> {
    fn new(outer: &'a Fixture) -> Self {
        let outer = &outer.scratch;
        outer.sh(
            "cd $OUT; mkdir disk; truncate -s 48M image; mkfs.ext4 -q image
            mount -o loop,commit=600 image disk",
        );
        let mut scratch = Scratch::empty();
        scratch.dir = outer.out.join("disk");
        scratch.root = scratch.dir.join("root");
        scratch.repo = scratch.dir.join("repo");
        fs_err::create_dir(&scratch.repo).unwrap();
        scratch.git(&["init", "-q"]);
        scratch.write("README.md", "hello\n");
        let fixture = Fixture::of(scratch);
        outer.sh("sync -f $OUT/disk");
        Self { outer, fixture }
    }

    fn cut_power(&self) {
        self.outer.sh(
            "cd $OUT; cp --sparse=always image cut; umount -l disk; mv cut image
            mount -o loop,commit=600 image disk",
        );
    }

    /// Fails unless the user's git works.
    fn check_repository(&self) {
        self.fixture
            .scratch
            .sh("git branch; git fetch -q . main; git fsck; git gc -q");
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        let disk = self.outer.out.join("disk");
        if let Err(error) = Command::new("umount").arg("-l").arg(disk).status() {
            eprintln!("cannot unmount the image: {error}");
        }
    }
}

#[test]
fn a_cut_after_a_checkout_leaves_the_repository_sound_and_the_pool_unused() {
    if !can_mount() {
        return;
    }
    isolated_under(&OWN_MOUNTS, |outer| {
        let disk = Disk::new(outer);
        let fixture = &disk.fixture;
        let pool = Pool::at(fixture.scratch.root.join("pool"));
        fixture.worktree("idle").release(Some(&[])).unwrap();
        pool.put(&fixture.repo, &fixture.run_folder("idle"))
            .unwrap();
        // Only the record and the index reach the disk, so nothing shows the damage.
        fixture.scratch.sh("sync ../root/pool/*/{spare.json,index}");
        fixture.worktree("one");
        disk.cut_power();
        disk.check_repository();
        assert_eq!(pool.entries().len(), 1);
        let taken = pool.take(&fixture.repo, &fixture.run_folder("one"), &[]);
        assert_eq!(taken.unwrap(), None);
        assert!(pool.entries().is_empty());
    });
}

#[test]
fn a_staged_attempt_is_restored_from_its_tree() {
    if !can_mount() {
        return;
    }
    isolated_under(&OWN_MOUNTS, |outer| {
        let disk = Disk::new(outer);
        let fixture = &disk.fixture;
        let mut worktree = fixture.worktree("one");
        // The executor's own git writes the objects first, and does not sync them.
        let script =
            "seq 100 > a.txt; git add a.txt; git commit -qm mine; seq 5 > b.txt; git add .";
        let submitted = fixture.attempt(&mut worktree, script);
        worktree.admit(Tool::Check).unwrap();
        fixture.sh(&worktree, "mkdir build; echo built > build/object");
        assert!(fixture.reopen("one").is_trusted());
        disk.cut_power();

        assert_eq!(
            fixture.show(&"refs/galley/one/attempt", "b.txt"),
            "1\n2\n3\n4\n5"
        );
        disk.check_repository();
        assert!(!fixture.reopen("one").is_trusted());
        let mut worktree = fixture.reopen("one");
        assert!(
            !worktree.is_trusted(),
            "opening it once is not restoring it"
        );
        assert!(!worktree.restore().unwrap().lost_run);
        assert_eq!(read(worktree.path().join("a.txt")).lines().count(), 100);
        assert_eq!(read(worktree.path().join("README.md")), "hello\n");
        assert!(!worktree.path().join("build").exists());
        assert!(worktree.holds(&submitted.tree).unwrap());
        assert!(fixture.reopen("one").is_trusted());
    });
}

#[test]
fn an_unfinished_run_is_saved_and_its_lost_commit_is_forgotten() {
    if !can_mount() {
        return;
    }
    isolated_under(&OWN_MOUNTS, |outer| {
        let disk = Disk::new(outer);
        let fixture = &disk.fixture;
        let mut worktree = fixture.worktree("one");
        worktree.begin_attempt().unwrap();
        fixture.sh(
            &worktree,
            "echo lost > lost.txt; git add .; git commit -qm mine
            echo kept > kept.txt; sync kept.txt .",
        );
        disk.cut_power();

        let mut worktree = fixture.reopen("one");
        let Restored { saved_as, lost_run } = worktree.restore().unwrap();
        assert!(lost_run);
        assert_eq!(fixture.show(&saved_as.unwrap(), "kept.txt"), "kept");
        assert_eq!(fixture.sh(&worktree, "git status --porcelain"), "");
        let again = fixture.attempt(&mut worktree, "echo lost > lost.txt");
        assert_eq!(fixture.show(&again.tree, "lost.txt"), "lost");
        disk.check_repository();
    });
}

#[test]
fn a_worktree_that_was_left_is_trusted_until_it_is_used_again() {
    if !can_mount() {
        return;
    }
    isolated_under(&OWN_MOUNTS, |outer| {
        let disk = Disk::new(outer);
        let fixture = &disk.fixture;
        let mut worktree = fixture.worktree("one");
        fixture.sh(
            &worktree,
            "echo a > a.txt; git add .; git commit -qm mine
            mkdir build; echo built > build/object",
        );
        let own = fixture.sh(&worktree, "git rev-parse HEAD");
        worktree.leave().unwrap();
        disk.cut_power();

        let mut worktree = fixture.reopen("one");
        assert!(worktree.is_trusted());
        assert_eq!(read(worktree.path().join("build/object")), "built\n");
        assert_eq!(
            fixture.repo.branch_tip("agent/one").unwrap(),
            Some(fixture.head())
        );
        assert_eq!(
            fixture.show(&format!("refs/galley/one/commits/{own}"), "a.txt"),
            "a"
        );
        worktree.begin_attempt().unwrap();
        disk.cut_power();

        let mut scratch_site = fixture.site("one");
        scratch_site.branch = None;
        assert!(
            Worktree::open(&fixture.repo, scratch_site)
                .unwrap()
                .is_none()
        );
        assert!(!fixture.reopen("one").is_trusted());
    });
}

#[test]
fn a_branch_that_was_given_up_is_still_free_after_a_cut() {
    if !can_mount() {
        return;
    }
    isolated_under(&OWN_MOUNTS, |outer| {
        let disk = Disk::new(outer);
        let fixture = &disk.fixture;
        let branches_in_use = || {
            fixture
                .scratch
                .sh("git worktree list --porcelain | grep -c ^branch")
        };
        fixture.worktree("removed").release(None).unwrap();
        disk.cut_power();
        assert_eq!(branches_in_use(), "1");
        let mut kept = fixture.worktree("kept");
        kept.leave().unwrap();
        kept.detach().unwrap();
        disk.cut_power();
        assert_eq!(branches_in_use(), "1");
    });
}

#[test]
fn a_cut_after_a_push_leaves_no_lock() {
    if !can_mount() {
        return;
    }
    isolated_under(&OWN_MOUNTS, |outer| {
        let disk = Disk::new(outer);
        let scratch = &disk.fixture.scratch;
        scratch.sh("git init -q --bare $OUT/origin; git remote add origin $OUT/origin; sync -f .");
        let commit = scratch.git(&["rev-parse", "HEAD"]).parse().unwrap();
        let limit = std::time::Duration::from_secs(60);
        let log = scratch.out.join("log");
        let repo = &disk.fixture.repo;
        repo.push(&scratch.repo, &commit, "work", limit, &log)
            .unwrap();
        disk.cut_power();
        assert_eq!(scratch.sh("find .git -name '*.lock'"), "");
    });
}

#[test]
fn a_restore_that_was_cut_short_with_no_files_left_goes_on() {
    crate::isolated(|fixture| {
        for (name, remains) in [("gone", "true"), ("empty", "mkdir $PWD")] {
            let mut worktree = fixture.worktree(name);
            fixture.attempt(&mut worktree, "echo a > a.txt");
            fixture.sh(&worktree, ": > .git");
            fixture.reopen(name).prepare_restore().unwrap();
            let lock = fixture.site(name).private.join("base.index.lock");
            fixture.scratch.write(lock, "");
            let script = format!("rm -r \"$(git rev-parse --git-dir)\" $PWD; {remains}");
            fixture.sh(&worktree, &script);

            let mut worktree = fixture.reopen(name);
            assert!(!worktree.is_trusted());
            worktree.restore().unwrap();
            assert_eq!(read(worktree.path().join("a.txt")), "a\n");
        }
    });
}

#[test]
fn a_lock_that_was_cleared_stays_gone_after_a_cut() {
    if !can_mount() {
        return;
    }
    isolated_under(&OWN_MOUNTS, |outer| {
        let disk = Disk::new(outer);
        let Fixture { scratch, repo, .. } = &disk.fixture;
        scratch.sh(": > .git/refs/heads/work.lock; sync -f .");
        repo.clear_stale_locks(&"one".parse().unwrap(), Some("work"));
        disk.cut_power();
        assert_eq!(scratch.sh("find .git -name '*.lock'"), "");
    });
}
