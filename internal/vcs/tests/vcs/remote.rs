//! Fetching from a bare repository on disk, and pushing to it.

use std::time::Duration;

use galley_contract::{CommitId, ErrorKind};
use galley_vcs::{Error, Pushed};

use crate::{Fixture, TIME_LIMIT, failure, isolated};

fn add_origin(fixture: &Fixture) {
    fixture
        .scratch
        .sh("git clone -q --bare . $OUT/origin; git remote add origin $OUT/origin");
}

fn push(fixture: &Fixture, commit: &CommitId, limit: Duration) -> Result<Pushed, Error> {
    let repo = &fixture.repo;
    repo.push(repo.root(), commit, "topic", limit, &fixture.log())
}

#[test]
fn a_fetch_brings_a_commit_and_changes_no_ref() {
    isolated(|fixture| {
        add_origin(fixture);
        let scratch = &fixture.scratch;
        let theirs = scratch.sh(
            "cd $OUT/origin
            git branch topic $(git commit-tree -p main -m Theirs main^{tree}); git rev-parse topic",
        );
        let refs = scratch.git(&["for-each-ref"]);
        // It has no need of this lock, and so can never leave it behind.
        scratch.write(".git/packed-refs.lock", "");
        let fetched = fixture.repo.fetch("refs/heads/topic").unwrap();
        assert_eq!(fetched, Some(theirs.parse().unwrap()));
        assert_eq!(scratch.git(&["for-each-ref"]), refs);
        assert_eq!(
            fixture.repo.remote_default_branch().unwrap().unwrap(),
            "main"
        );
    });
}

#[test]
fn an_absent_ref_is_not_an_absent_remote() {
    isolated(|fixture| {
        add_origin(fixture);
        let repo = &fixture.repo;
        assert_eq!(repo.fetch("refs/heads/absent").unwrap(), None);
        assert_eq!(
            failure(repo.fetch("refs/heads/*")).kind(),
            ErrorKind::Invalid
        );
        fixture.scratch.sh("rm -r $OUT/origin");
        assert_eq!(
            failure(repo.fetch("refs/heads/main")).kind(),
            ErrorKind::NeedsUser
        );
    });
}

#[test]
fn a_push_moves_forward_and_never_forces() {
    isolated(|fixture| {
        add_origin(fixture);
        let old = fixture.head();
        let new = fixture.commit(&[("a", "a")]);
        assert_eq!(push(fixture, &new, TIME_LIMIT).unwrap(), Pushed::Done);
        assert_eq!(push(fixture, &old, TIME_LIMIT).unwrap(), Pushed::Behind);
        assert_eq!(fixture.repo.fetch("refs/heads/topic").unwrap(), Some(new));
    });
}

#[test]
fn a_hooks_refusal_is_told_apart_and_a_slow_one_may_pass() {
    isolated(|fixture| {
        add_origin(fixture);
        fixture.scratch.hook("pre-push", "echo not today; exit 1");
        let refused = push(fixture, &fixture.head(), TIME_LIMIT).unwrap();
        assert!(matches!(&refused, Pushed::RefusedByHook(said) if said.contains("not today")));

        fixture
            .scratch
            .hook("pre-push", "echo 'batch response: over quota'; exit 2");
        let upload = push(fixture, &fixture.head(), TIME_LIMIT).unwrap();
        assert!(matches!(upload, Pushed::Refused(_)), "{upload:?}");

        fixture.scratch.hook("pre-push", "sleep 90");
        let slow = failure(push(fixture, &fixture.head(), Duration::from_millis(100)));
        assert_eq!(slow.kind(), ErrorKind::Transient);
    });
}
