//! Merges and replays, which touch no checkout.

use galley_contract::ErrorKind;

use crate::{failure, isolated, names};

#[test]
fn a_merge_joins_both_sides_and_names_its_conflicts() {
    isolated(|fixture| {
        let ours = fixture.commit(&[("ours", "1"), ("README.md", "ours\n")]);
        fixture.scratch.git(&["reset", "-q", "--hard", "HEAD~"]);
        let theirs = fixture.commit(&[("theirs", "2"), ("README.md", "theirs\n")]);
        let merge = fixture.repo.merge(&ours, &theirs).unwrap();
        assert_eq!(names(&merge.conflicts), ["README.md"]);
        assert!(
            fixture
                .show(&merge.tree, "README.md")
                .starts_with("<<<<<<< ")
        );
        assert_eq!(fixture.show(&merge.tree, "ours"), "1");
        assert_eq!(fixture.show(&merge.tree, "theirs"), "2");
        assert_eq!(fixture.scratch.git(&["status", "--porcelain"]), "");

        let apart = fixture
            .scratch
            .git(&["commit-tree", "-m", "Apart", "HEAD^{tree}"]);
        let error = failure(fixture.repo.merge(&ours, &apart.parse().unwrap()));
        assert_eq!(error.kind(), ErrorKind::Conflict);
    });
}

#[test]
fn a_replay_carries_only_the_change_to_a_rewritten_base() {
    isolated(|fixture| {
        let old_base = fixture.commit(&[("dropped", "1")]);
        let work = fixture.tree_of(&fixture.commit(&[("work", "2")]));
        fixture.scratch.git(&["reset", "-q", "--hard", "HEAD~2"]);
        let new_base = fixture.commit(&[("upstream", "3")]);
        let replay = fixture.repo.replay(&work, &old_base, &new_base).unwrap();
        assert!(replay.conflicts.is_empty());
        let changed = fixture
            .repo
            .changed_paths(&fixture.tree_of(&new_base), &replay.tree);
        assert_eq!(names(&changed.unwrap()), ["work"]);
    });
}
