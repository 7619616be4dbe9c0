//! However a run ends, the task's branch holds only reviewed commits.

use galley_vcs::Worktree;

use crate::{Fixture, isolated};

/// What an agent may do after it has committed on the task's branch.
const ENDINGS: [&str; 6] = [
    "true",
    "git checkout -q --detach HEAD^",
    "git checkout -q --orphan $RANDOM$RANDOM",
    "git branch -m renamed-$RANDOM$RANDOM",
    "git rebase -q --exec false HEAD^ || true",
    "git update-ref --no-deref HEAD HEAD; git symbolic-ref $branch refs/heads/main",
];

fn assert_each_ending_is_mended(fixture: &Fixture, end: impl Fn(&mut Worktree)) {
    let scratch = &fixture.scratch;
    let base = fixture.head();
    for (number, ending) in ENDINGS.iter().enumerate() {
        let mut worktree = fixture.worktree(&format!("t{number}"));
        let branch = format!("refs/heads/agent/t{number}");
        let script = format!("touch {number}; git add .; git commit -qm Mine; git rev-parse HEAD");
        let commit = fixture.sh(&worktree, &script);
        fixture.sh(&worktree, &format!("branch={branch}; {ending}"));
        end(&mut worktree);
        assert_eq!(
            scratch.git(&["rev-parse", &branch]),
            base.as_str(),
            "{ending}"
        );
        assert_eq!(fixture.head(), base, "{ending}");
        let holders = scratch.git(&["for-each-ref", "--contains", &commit, "refs/galley"]);
        assert!(!holders.is_empty(), "{ending}");
    }
}

#[test]
fn a_worktree_that_is_left_has_its_branch_put_back() {
    isolated(|fixture| assert_each_ending_is_mended(fixture, |it| it.leave().unwrap()));
}

#[test]
fn a_worktree_that_is_handed_over_has_its_branch_put_back() {
    isolated(|fixture| assert_each_ending_is_mended(fixture, |it| it.detach().unwrap()));
}

#[test]
fn a_release_in_the_middle_of_a_run_puts_the_branch_back() {
    isolated(|fixture| {
        let worktree = fixture.worktree("one");
        fixture.sh(&worktree, "git commit --allow-empty -m Mine");
        assert_eq!(worktree.release(None).unwrap(), None);
        let tip = fixture.repo.branch_tip("agent/one").unwrap();
        assert_eq!(tip, Some(fixture.head()));
    });
}

#[test]
fn the_users_commits_on_a_branch_that_was_handed_over_stay() {
    isolated(|fixture| {
        let worktree = fixture.worktree("one");
        worktree.detach().unwrap();
        fixture.scratch.git(&["checkout", "-q", "agent/one"]);
        let users = fixture.commit(&[]);
        fixture.scratch.git(&["checkout", "-q", "main"]);
        worktree.release(None).unwrap();
        assert_eq!(fixture.repo.branch_tip("agent/one").unwrap(), Some(users));
    });
}
