//! A commit holds exactly the accepted tree.

use galley_contract::Settings;
use galley_review::{AcceptedTree, Gate, Ledger, Panel, Subject, check_paths};
use galley_vcs::{Committed, Tool, Worktree};

use crate::{Fixture, TIME_LIMIT, isolated, read};

/// A worktree with one submitted edit, and a person's acceptance of it.
fn accepted_work(fixture: &Fixture) -> (Worktree, AcceptedTree) {
    let mut worktree = fixture.worktree("one");
    worktree.admit(Tool::Setup).unwrap();
    fixture.sh(&worktree, "touch cache");
    let submission = fixture.attempt(&mut worktree, "echo work > README.md");
    let settings = Settings::default();
    let cleared = check_paths(&submission.tree, &submission.paths, &[], &settings).unwrap();
    let gate = Gate {
        ledger: &Ledger::default(),
        subject: &Subject {
            base: fixture.head(),
            tree: submission.tree.clone(),
            brief: String::new(),
            report: None,
        },
        panel: &Panel::new(&settings.review, &submission.paths, None),
        criteria: &[],
        checks: &[],
        results: &[],
        since_round: 0,
    };
    (worktree, gate.overrule(&cleared).0)
}

fn commit(fixture: &Fixture, worktree: &mut Worktree, accepted: &AcceptedTree) -> Committed {
    worktree
        .commit(accepted, "Do the work", &[], TIME_LIMIT, &fixture.log())
        .unwrap()
}

fn is_branch_at_base(fixture: &Fixture) -> bool {
    fixture.repo.branch_tip("agent/one").unwrap() == Some(fixture.head())
}

#[test]
fn the_commit_is_of_the_accepted_tree_even_if_a_hook_adds_everything() {
    isolated(|fixture| {
        fixture.scratch.hook("pre-commit", "git add -A");
        let (mut worktree, accepted) = accepted_work(fixture);
        let Committed::Made(made) = commit(fixture, &mut worktree, &accepted) else {
            panic!("nothing was committed")
        };
        assert_eq!(fixture.tree_of(&made), *accepted.tree());
        assert_eq!(
            fixture.repo.objects().unwrap().parents(&made).unwrap(),
            [fixture.head()]
        );

        let mut reopened = Worktree::open(&fixture.repo, fixture.site("one"))
            .unwrap()
            .unwrap();
        assert_eq!(
            reopened.finished_commit(accepted.tree(), &[]).unwrap(),
            Some(made)
        );
    });
}

#[test]
fn files_that_changed_after_acceptance_are_not_committed() {
    isolated(|fixture| {
        let (worktree, accepted) = accepted_work(fixture);
        fixture.sh(&worktree, "echo later > README.md");
        let mut worktree = Worktree::open(&fixture.repo, fixture.site("one"))
            .unwrap()
            .unwrap();
        assert!(matches!(
            commit(fixture, &mut worktree, &accepted),
            Committed::Rewritten
        ));
        assert!(is_branch_at_base(fixture));
    });
}

#[test]
fn a_hook_that_rewrites_leaves_its_files_and_no_commit() {
    isolated(|fixture| {
        fixture.scratch.hook(
            "pre-commit",
            "echo formatted > README.md; git add README.md",
        );
        let (mut worktree, accepted) = accepted_work(fixture);
        assert!(matches!(
            commit(fixture, &mut worktree, &accepted),
            Committed::Rewritten
        ));
        assert!(is_branch_at_base(fixture));
        assert_eq!(read(worktree.path().join("README.md")), "formatted\n");
    });
}

#[test]
fn a_hook_that_refuses_is_quoted_and_has_no_forge_token() {
    isolated(|fixture| {
        fixture.scratch.hook(
            "commit-msg",
            "echo token: ${AZURE_DEVOPS_EXT_PAT-none}; exit 1",
        );
        let (mut worktree, accepted) = accepted_work(fixture);
        let Committed::Rejected(output) = commit(fixture, &mut worktree, &accepted) else {
            panic!("the hook was not heeded")
        };
        assert_eq!(output, "token: none");
        assert!(is_branch_at_base(fixture));
    });
}

#[test]
fn a_message_is_tidied_as_git_would_tidy_it() {
    isolated(|fixture| {
        let text = "\n \nSubject \t\r\n\n\n\t\n  body\u{a0}\x0c\n# kept\r\r\n\nlast ";
        fixture
            .scratch
            .write(fixture.scratch.out.join("text"), text);
        let (mut worktree, accepted) = accepted_work(fixture);
        worktree
            .commit(&accepted, text, &[], TIME_LIMIT, &fixture.log())
            .unwrap();
        fixture
            .scratch
            .sh("git cat-file commit agent/one | sed '1,/^$/d' > $OUT/ours
            git stripspace < $OUT/text > $OUT/gits");
        let [ours, gits] = ["ours", "gits"].map(|name| read(fixture.scratch.out.join(name)));
        assert_eq!(ours, gits);
    });
}
