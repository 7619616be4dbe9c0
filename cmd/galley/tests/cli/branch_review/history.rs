//! What one review remembers for the next.

use galley_testkit::{Running, World, accept, revise, wait_until};
use serde_json::{Value, json};

use super::{days_ago, feature, record_file, review, rewrite};
use crate::rounds::{FIX, asked, bug, states, text};

fn pins(world: &World) -> usize {
    world.git(&["for-each-ref", "refs/galley"]).lines().count()
}

#[test]
fn the_second_review_reads_the_delta_even_after_git_gc_and_a_third_calls_no_model() {
    let (world, supervisor) = feature([revise([bug()]), accept().verify("fixed")]);
    let first = world.galley(&["review"]).exits(1).stdout;
    assert!(
        first.contains("calc.txt:30 Division by zero") && !first.contains("fresh"),
        "{first}"
    );
    world.sh(&format!(
        "{FIX}; git add -A; git commit -qm 'CLAIM: F1 is fixed'; git gc -q --prune=now"
    ));

    let second = world.galley(&["review"]).exits(0).stdout;
    assert!(
        second.starts_with("Round 1, tree") && second.contains("score 85 → 100"),
        "{second}"
    );
    assert!(second.ends_with("galley review fresh\n"), "{second}");
    let prompt = &supervisor.calls()[1].prompt;
    assert!(
        prompt.contains("+guarded") && !prompt.contains("line 50 ") && !prompt.contains("CLAIM")
    );

    let third = review(&world, &[], 0);
    assert_eq!(
        (&third["round"], &third["rounds"][1]["addressed"]),
        (&json!(2), &json!(["F1"]))
    );
    assert_eq!((supervisor.calls().len(), pins(&world)), (2, 1));
}

#[test]
fn fresh_starts_again_and_keeps_the_old_record() {
    let (world, supervisor) = feature([revise([bug()]), accept()]);
    review(&world, &[], 1);
    let fresh = review(&world, &["fresh"], 0);
    assert_eq!((&fresh["round"], states(&fresh)), (&json!(1), json!([])));
    assert_eq!(asked(&supervisor, "/diff/mode"), json!(["full", "full"]));
    assert!(
        world
            .sh(&format!("cat '{}'/until-*.json", text(&fresh["history"])))
            .contains("Division by zero")
    );
}

#[test]
fn the_opt_out_reads_and_writes_nothing() {
    let (mut world, supervisor) = feature([accept(), revise([bug()]), accept()]);
    let kept = |world: &World| {
        world.sh(r#"find "$GALLEY_ROOT" -path '*/review*/*' ! -type d -exec cksum {} +"#)
    };
    world.set_env("GALLEY_REVIEW_HISTORY", "0");
    review(&world, &[], 0);
    assert_eq!((kept(&world).as_str(), pins(&world)), ("", 0));

    world.set_env("GALLEY_REVIEW_HISTORY", "1");
    review(&world, &[], 1);
    let before = kept(&world);
    world.set_env("GALLEY_REVIEW_HISTORY", "0");
    assert_eq!(review(&world, &[], 0)["round"], 1);
    assert_eq!((kept(&world), supervisor.calls().len()), (before, 3));
}

#[test]
fn a_rebase_adds_nothing_to_the_delta_and_one_that_conflicts_means_a_full_review() {
    let (world, supervisor) = feature([
        revise([bug()]),
        revise([]).verify("still_present"),
        revise([]),
    ]);
    world.commit(&[("README.md", "mine\n")]);
    review(&world, &[], 1);
    world.sh("git switch -q main; echo upstream > theirs; git add -A; \
              git commit -qm Theirs; git rebase -q main feature");
    world.write("more", "one more line\n");
    review(&world, &[], 1);
    let delta = &supervisor.requests()[1]["diff"];
    assert!(delta["mode"] == "delta" && text(&delta["text"]).contains("one more"));
    assert!(!text(&delta["text"]).contains("upstream"));

    // The first leaves the very same tree on another base.
    for resolved in ["echo mine", "echo both"] {
        world.sh("git switch -q main; echo theirs >> README.md; git commit -qam Clash");
        world.sh(&format!(
            "git rebase -q -X theirs main feature; {resolved} > README.md"
        ));
        let outcome = world.galley(&["review", "-o", "json"]).exits(1);
        assert!(
            outcome.stderr.contains("this is a full review"),
            "{outcome}"
        );
        assert_eq!(
            (
                states(&outcome.json()),
                &outcome.json()["findings"][0]["line"]
            ),
            (json!(["open"]), &json!(30))
        );
    }
    assert_eq!(
        asked(&supervisor, "/diff/mode"),
        json!(["full", "delta", "full", "full"])
    );
}

#[test]
fn a_person_dismisses_a_finding_and_the_gate_decides_again_with_no_model() {
    let (world, supervisor) = feature([revise([bug()])]);
    assert!(
        world
            .galley(&["review"])
            .exits(1)
            .stdout
            .contains("galley review dismiss F1 --reason")
    );
    assert!(
        world
            .galley(&["review", "dismiss", "F2", "--reason", "No"])
            .exits(1)
            .stderr
            .contains("F1")
    );
    world
        .galley(&["review", "dismiss", "F1", "--reason", " "])
        .exits(1);
    world
        .galley(&["review", "dismiss", "F1", "--reason", "The caller checks"])
        .exits(0);
    let shown = review(&world, &[], 0);
    assert_eq!(
        (states(&shown), &shown["score"]),
        (json!(["dismissed"]), &json!(100))
    );
    assert_eq!(
        (
            &shown["findings"][0]["history"][1]["by"],
            supervisor.calls().len()
        ),
        (&json!("Test"), 1)
    );
}

#[test]
fn two_reviews_of_one_branch_take_turns_and_another_branchs_does_not_wait() {
    let (world, supervisor) = feature([revise([bug()]).held_until("go"), accept()]);
    world.sh("git add -A; git commit -qm Mine; git branch other");
    let start = || Running::start(world.galley_command(&["review", "-o", "json"]));
    let first = start();
    wait_until("the first to be reviewing", || {
        supervisor.calls().len() == 1
    });
    let second = start();
    wait_until("the second to wait", || {
        second.stderr().contains("Waiting for another review")
    });
    review(&world, &["--head", "other"], 0);
    world.release("go");
    let [first, second] = [first, second].map(|running| running.wait().exits(1).json());
    assert_eq!(
        (&first["rounds"], supervisor.calls().len()),
        (&second["rounds"], 2)
    );
}

#[test]
fn a_newer_record_is_never_replaced_and_a_damaged_one_has_a_way_out() {
    let (world, _) = feature([accept()]);
    let shown = review(&world, &[], 0);
    rewrite(&shown, "version", json!(99));
    for args in [&["review"][..], &["review", "fresh"]] {
        assert!(world.galley(args).exits(1).stderr.contains("newer Galley"));
    }
    world.write(record_file(&shown), "{ torn");
    assert!(
        world
            .galley(&["review"])
            .exits(1)
            .stderr
            .contains("galley review fresh")
    );
    review(&world, &["fresh"], 0);
}

#[test]
fn gc_drops_history_thirty_days_after_it_finds_the_branch_gone() {
    let (world, _) = feature([revise([bug()])]);
    let shown = review(&world, &[], 1);
    let gc = |args: &[&str]| {
        world
            .galley(&[&["gc"], args].concat())
            .exits(0)
            .stdout
            .contains("the branch feature")
    };
    let ended = || {
        let record = std::fs::read(record_file(&shown)).unwrap();
        serde_json::from_slice::<Value>(&record).unwrap()["ended"].take()
    };
    rewrite(&shown, "ended", days_ago(40));
    assert!(!gc(&[]) && ended().is_null(), "the branch is there");

    world.sh("git switch -q main; git branch -qD feature");
    assert!(!gc(&[]) && ended().is_string());
    rewrite(&shown, "ended", days_ago(29));
    assert!(!gc(&[]));
    rewrite(&shown, "ended", days_ago(31));
    assert!(gc(&["--dry-run"]) && record_file(&shown).exists());
    assert!(gc(&[]) && !record_file(&shown).exists() && pins(&world) == 0);
    assert_eq!(world.sh(r#"ls "$GALLEY_ROOT/review-runs""#), "");
}

#[test]
fn reading_drops_expired_history_too() {
    let (world, _) = feature([revise([bug()]), accept()]);
    let old = review(&world, &[], 1);
    world.sh("git branch -m renamed");
    let own = review(&world, &[], 0);
    rewrite(&old, "ended", days_ago(31));
    review(&world, &[], 0);
    assert!(!record_file(&old).exists());
    rewrite(&own, "ended", days_ago(31));
    assert_eq!(
        review(&world, &[], 0)["from_history"],
        false,
        "a new branch has taken an old name"
    );
}

#[test]
fn a_huge_change_keeps_a_small_record() {
    let (world, _) = feature([revise([bug()])]);
    world.sh("seq -f 'row %g of a long table' 50000 > table");
    assert!(
        record_file(&review(&world, &[], 1))
            .metadata()
            .unwrap()
            .len()
            < 10_000
    );
}
