//! What is reviewed, and what is left alone.

use galley_testkit::{Running, accept, is_alive, revise, sh};
use serde_json::json;

use super::{checkouts, feature, review};
use crate::rounds::{FIX, asked, bug, text};

#[test]
fn the_files_on_disk_are_reviewed_and_nothing_of_the_users_changes() {
    let (world, supervisor) =
        feature([accept().sh(r#"git diff --cached --name-only > "$OUT/saw"; rm calc.txt"#)]);
    world.sh(
        "echo committed > kept; echo gone > gone; echo ignored > .gitignore; \
         git add kept gone .gitignore",
    );
    world.sh("git commit -qm Mine; echo aside >> kept; git stash -q; \
              rm gone README.md; echo x > ignored");
    world.sh(
        "echo staged > both; git add both; echo edited > both; git init -q nested; \
         mkdir sub; echo y > 'sub/-a b'",
    );
    let state = "cksum .git/index .git/config .git/HEAD calc.txt; git stash list; \
                 git for-each-ref refs/heads; ls -A . sub";
    let before = world.sh(state);

    let mut command = world.galley_command(&["review", "-o", "json"]);
    command.current_dir(world.repo.join("sub"));
    let outcome = Running::start(command).wait().exits(0);
    assert_eq!((world.sh(state), checkouts(&world)), (before, 1));
    let paths = [
        ".gitignore",
        "README.md",
        "both",
        "calc.txt",
        "kept",
        "sub/-a b",
    ];
    let request = &supervisor.requests()[0];
    assert_eq!(
        (&request["changed_paths"], world.wait_for("saw")),
        (&json!(paths), paths.join("\n"))
    );
    assert_eq!(request["excluded"][0]["path"], "nested");
    assert!(outcome.stderr.contains("A reviewer edited calc.txt"));
    world.sh("rm -rf nested; git add -A");
    assert_eq!(outcome.json()["tree"], world.git(&["write-tree"]));
}

#[test]
fn head_reviews_a_commit_and_shares_its_branchs_history() {
    let (world, supervisor) = feature([revise([bug()])]);
    world.commit(&[]);
    review(&world, &[], 1);
    world.sh("git switch -q main; touch loose");
    assert_eq!(
        review(&world, &["--head", "feature"], 1)["changed_paths"],
        json!(["calc.txt"])
    );
    assert_eq!(supervisor.calls().len(), 1);
}

#[test]
fn the_default_base_leaves_out_other_peoples_commits() {
    let (world, _) = feature([accept()]);
    world.sh("git switch -q --detach; touch theirs; git add theirs; git commit -qm Theirs");
    world.sh("git update-ref refs/remotes/origin/main HEAD; git switch -qC feature");
    assert_eq!(review(&world, &[], 0)["changed_paths"], json!(["calc.txt"]));
    world.sh("git switch -qC main; git add -A; git commit -qm Unpushed");
    assert_eq!(review(&world, &[], 0)["changed_paths"], json!(["calc.txt"]));
    world.sh("git switch -qc next; touch more");
    assert_eq!(review(&world, &[], 0)["changed_paths"], json!(["more"]));
}

#[test]
fn profiles_and_rules_come_from_the_base() {
    let world = crate::world();
    let [strict, lenient] = [revise([bug()]), accept()].map(|step| world.agent([step]));
    let files = |agent: &galley_testkit::Agent, rule| {
        let profile = json!({"supervisor": agent.config()}).to_string();
        world.commit(&[
            (".galley/environment.yaml", &profile),
            (".galley/review.md", rule),
        ]);
    };
    files(&strict, "Be strict");
    world.git(&["switch", "-qc", "feature"]);
    files(&lenient, "Be kind");
    review(&world, &[], 1);
    assert_eq!(
        (asked(&strict, "/rules"), lenient.calls().len()),
        (json!(["Be strict"]), 0)
    );
}

#[test]
fn the_path_rules_come_before_any_reviewer() {
    let (world, _) = feature([accept()]);
    let supervisor = world.agent([accept()]);
    world.profile(
        "environment",
        &json!({"supervisor": supervisor.config(), "forbidden_paths": [".env"]}),
    );
    world.write(".env", "A=1\n");
    assert!(text(&review(&world, &[], 1)["reasons"][0]).contains(".env"));

    let token = ["ghp", "_", "u7Kq2ZxR9mWc4LbT8vNe3YhD6sAf1GjP5oXi"].concat();
    world.sh(&format!("rm .env; echo {token} > fixture"));
    let stopped = world.galley(&["review"]).exits(1);
    assert!(stopped.stdout.contains("--allow-secrets") && !stopped.to_string().contains(&token));
    review(
        &world,
        &["--allow-secrets", "fixture", "--max-changed-paths", "1"],
        1,
    );
    assert!(
        supervisor.calls().is_empty() && world.git(&["for-each-ref", "refs/galley"]).is_empty()
    );
    review(&world, &["--allow-secrets", "fixture"], 0);
}

#[test]
fn checks_run_only_when_asked_and_never_in_the_users_checkout() {
    let (world, _) = feature([accept()]);
    let supervisor = world.agent([accept()]);
    let setup = json!({"commands": [{"run": "touch installed"}]});
    world.profile(
        "environment",
        &json!({"supervisor": supervisor.config(), "setup": setup}),
    );
    let check = "echo checking && test -e installed && grep -q guarded calc.txt";
    world.profile(
        "quality",
        &json!({"required_checks": [{"id": "tests", "preferred_commands": [check]}]}),
    );
    assert!(text(&review(&world, &["--checks"], 1)["reasons"][0]).contains("checking"));
    assert!(supervisor.calls().is_empty());
    assert_eq!(review(&world, &[], 0)["checks"], json!([]));
    review(&world, &["--checks"], 1);

    world.sh(FIX);
    review(&world, &["--checks"], 0);
    assert_eq!(asked(&supervisor, "/checks/0/passed"), json!([null, true]));
    assert_eq!(world.git(&["status", "--porcelain"]), "?? calc.txt");
}

#[test]
fn the_next_review_clears_away_what_a_killed_one_left() {
    let stuck = sh(r#"echo $$ > "$OUT/pid"; while [ -d "$OUT" ]; do sleep 0.1; done"#);
    let (world, supervisor) = feature([stuck, accept()]);
    let running = Running::start(world.galley_command(&["review"]));
    let reviewer = world.pid("pid");
    running.kill();
    let checkout = supervisor.calls()[0].cwd.clone();
    assert!(checkout.exists() && checkouts(&world) == 2);

    world.git(&["switch", "-qc", "another"]);
    review(&world, &[], 0);
    assert!(!checkout.exists() && checkouts(&world) == 1 && !is_alive(reviewer));
}

#[test]
fn an_interrupted_review_clears_up_and_keeps_the_answers_that_it_had() {
    let (world, _) = feature([accept()]);
    let [supervisor, slow] =
        [vec![accept()], vec![accept().held_until("never"), accept()]].map(|it| world.agent(it));
    let reviewers = [json!({"name": "slow", "command": slow.command()})];
    world.profile(
        "environment",
        &json!({"supervisor": {"command": supervisor.command(), "reviewers": reviewers}}),
    );
    let running = Running::start(world.galley_command(&["review"]));
    galley_testkit::wait_until("the first answer to be kept", || {
        !slow.calls().is_empty()
            && world
                .sh(r#"cat "$GALLEY_ROOT"/reviews/*/*/review.json || true"#)
                .contains("accepted")
    });
    running.interrupt();
    assert!(running.wait().exits(1).stderr.contains("interrupted") && checkouts(&world) == 1);
    review(&world, &[], 0);
    assert_eq!([supervisor.calls().len(), slow.calls().len()], [1, 2]);
}

#[test]
fn mistakes_name_their_cause() {
    let (world, supervisor) = feature([sh("true")]);
    let mistakes: [(&[&str], i32, &str); 7] = [
        (&["--base", "mian"], 1, "--base mian names no commit"),
        (&["--head", "nowhere"], 1, "--head nowhere names no commit"),
        (&["--pr", "1"], 1, "a remote named origin"),
        (&["--post"], 2, "--post needs --pr"),
        (&["--pr", "1", "fresh", "--head", "main"], 2, "--head"),
        (
            &["dismiss", "F1", "--reason", "No"],
            1,
            "has not been reviewed yet",
        ),
        (&[], 1, "no usable answer"),
    ];
    for (args, exit, words) in mistakes {
        let outcome = world.galley(&[&["review"], args].concat()).exits(exit);
        assert!(outcome.stderr.contains(words), "{outcome}");
    }
    world.sh("rm calc.txt");
    assert!(
        world
            .galley(&["review"])
            .exits(0)
            .stdout
            .starts_with("Nothing to review")
    );
    assert_eq!(supervisor.calls().len(), 2);
}

#[test]
fn a_secret_in_utf_16_is_found() {
    let (world, supervisor) = feature([accept()]);
    let line = format!(
        "token = '{}_{}'\n",
        "ghp", "Zq7Lm2Xv9Bn4Kd8Rt5Yw3Hs6Fp1Jc0GaUe4T"
    );
    world.write(
        world.repo.join("deploy.ps1"),
        line.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    assert!(text(&review(&world, &[], 1)["reasons"][0]).contains("deploy.ps1"));
    assert!(supervisor.calls().is_empty());
}
