//! Repositories and machines that are a little out of the ordinary.

use std::os::unix::fs::{PermissionsExt, chown};

use galley_contract::ErrorKind;
use galley_process::{ProcessScope, find_program};
use galley_testkit::Scratch;
use galley_vcs::{Pool, Repo, Worktree, leftovers, remove_leftover};

use crate::{Fixture, failure, isolated, isolated_under, names, read};

#[test]
fn a_large_file_is_staged_after_a_small_one() {
    isolated(|fixture| {
        let script = "echo x > notes.txt; truncate -s 40M video.mp4";
        let submitted = fixture.attempt(&mut fixture.worktree("one"), script);
        assert_eq!(names(&submitted.paths), ["notes.txt", "video.mp4"]);
    });
}

#[test]
fn a_git_crypt_repository_is_checked_out_plain_and_staged_encrypted() {
    if galley_testkit::tool("git-crypt").is_none() {
        return;
    }
    isolated(|fixture| {
        fixture.scratch.sh("git-crypt init");
        fixture.commit(&[
            (".gitattributes", "vault/** filter=git-crypt\n"),
            ("vault/key", "hidden\n"),
        ]);
        let vault = ["vault".parse().unwrap()];
        for (task, folders) in [("full", &[][..]), ("sparse", &vault)] {
            let site = fixture.site(task);
            let mut worktree =
                Worktree::create_sparse(&fixture.repo, site, &fixture.start(), folders).unwrap();
            assert_eq!(read(worktree.path().join("vault/key")), "hidden\n");
            let tree = fixture.attempt(&mut worktree, "echo new > vault/new").tree;
            fixture.scratch.sh(&format!(
                "git cat-file blob {tree}:vault/new | grep -qa GITCRYPT"
            ));
            worktree.release(None).unwrap();
        }
        assert!(
            fixture
                .repo
                .git_folder()
                .join("git-crypt/keys/default")
                .is_file()
        );
    });
}

#[test]
fn a_renamed_repository_is_followed() {
    isolated(|fixture| {
        let scratch = &fixture.scratch;
        scratch.sh("git clone -q . $OUT/library
            git -c protocol.file.allow=always submodule -q add $OUT/library library");
        scratch.commit(&[]);
        let mut worktree = fixture.worktree("one");
        fixture.sh(&worktree, "echo a > a.txt");
        worktree.leave().unwrap();
        let renamed = scratch.dir.join("deeper/renamed");
        scratch.sh("mkdir ../deeper; mv $PWD ../deeper/renamed");
        let repo = Repo::discover(&renamed, &ProcessScope::new()).unwrap();
        let mut worktree = Worktree::open(&repo, fixture.site("one")).unwrap().unwrap();
        assert!(worktree.is_trusted());
        assert_eq!(
            scratch.git_in(worktree.path(), &["status", "-s"]),
            "?? a.txt"
        );
        assert_eq!(
            scratch.git_in(worktree.path().join("library"), &["status", "-s"]),
            ""
        );
        let submitted = worktree
            .submit("attempt", &fixture.log(), &mut |_| {})
            .unwrap();
        assert_eq!(names(&submitted.paths), ["a.txt"]);
    });
}

#[test]
fn a_reftable_repository_gets_a_worktree() {
    isolated(|_| {
        let scratch = Scratch::empty();
        let init = ["init", "-q", "--ref-format=reftable"];
        if !scratch
            .command("git")
            .args(init)
            .status()
            .unwrap()
            .success()
        {
            return eprintln!("skipped, as this git has no reftable");
        }
        let fixture = Fixture::of(scratch);
        let mut worktree = fixture.worktree("one");
        fixture.attempt(&mut worktree, "touch a");
        worktree.restore().unwrap();
        assert_eq!(
            fixture.sh(&worktree, "git status -sb"),
            "## agent/one\nA  a"
        );
    });
}

#[test]
fn another_users_files_are_moved_aside_and_named() {
    if !rustix::process::geteuid().is_root() || find_program("setpriv").is_none() {
        return eprintln!("skipped, as it takes root and setpriv to be two users");
    }
    // Root without these may give files away, but may not touch them afterwards.
    let wrapper = ["setpriv", "--bounding-set=-dac_override,-fowner"];
    isolated_under(&wrapper, |fixture| {
        let pool = Pool::at(fixture.scratch.root.join("pool"));
        let keep = ["build".parse().unwrap()];
        for keep in [None, Some(&[][..]), Some(&keep)] {
            let worktree = fixture.worktree("one");
            fixture.sh(&worktree, "mkdir -p build/theirs; touch build/theirs/built");
            let theirs = worktree.path().join("build/theirs");
            fs_err::set_permissions(&theirs, PermissionsExt::from_mode(0o755)).unwrap();
            chown(theirs, Some(65534), None).unwrap();
            assert_eq!(worktree.release(keep).unwrap(), None);
            pool.put(&fixture.repo, &fixture.run_folder("one")).unwrap();
        }
        let stuck = failure(pool.remove(&pool.entries()[0]));
        assert!(stuck.to_string().contains("theirs/built"), "{stuck}");
        assert!(pool.entries().is_empty());
        let left = [
            leftovers(&fixture.scratch.dir.join("worktrees")),
            pool.leftovers(),
        ]
        .concat();
        assert_eq!(left.len(), 3);
        assert_eq!(
            fixture
                .scratch
                .sh("find ../worktrees -type f -printf '%f '"),
            "built built "
        );
        assert_eq!(
            failure(remove_leftover(&left[0])).kind(),
            ErrorKind::NeedsUser
        );
        fixture.scratch.sh("chown -R root ../worktrees ../root");
        for leftover in left {
            remove_leftover(&leftover).unwrap();
            assert!(!leftover.exists());
        }
    });
}

#[test]
fn running_out_of_space_or_files_is_transient() {
    use rustix::io::Errno;

    for errno in [Errno::NOSPC, Errno::DQUOT, Errno::MFILE, Errno::NFILE] {
        let error = std::io::Error::from(errno);
        let from_git = galley_vcs::Error::Git {
            command: "git write-tree".into(),
            ending: galley_process::Ending::Exited(128),
            stderr: format!("fatal: unable to write: {error}"),
        };
        for error in [from_git, error.into()] {
            assert_eq!(failure::<()>(Err(error)).kind(), ErrorKind::Transient);
        }
    }
}
