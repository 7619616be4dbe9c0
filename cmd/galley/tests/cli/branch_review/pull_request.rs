//! `--pr` and `--post`, on each forge.

use galley_testkit::forge::{StandIn, ThreadKind, Vendor};
use galley_testkit::{Agent, Step, World, accept, finding, revise};
use serde_json::{Value, json};

use super::{days_ago, record_file, review, rewrite};
use crate::rounds::{asked, bug, each, states, text};

const POST: &[&str] = &["--pr", "1", "--post"];

struct Story {
    world: World,
    forge: StandIn,
    supervisor: Agent,
}

impl Story {
    /// Someone's pull request adds `calc.txt`. The profile is committed, as it would be for a CI
    /// job.
    fn start(vendor: Vendor, steps: impl IntoIterator<Item = Step>) -> Option<Self> {
        let forge = StandIn::start(vendor)?;
        let mut world = crate::world();
        forge
            .env()
            .into_iter()
            .for_each(|(name, value)| world.set_env(&name, value));
        let supervisor = world.agent(steps);
        world.commit(&[(
            ".galley/environment.yaml",
            &json!({"supervisor": supervisor.config(), "pr": {"forge": forge.named()}}).to_string(),
        )]);
        forge.attach(&world.repo);
        let story = Self {
            world,
            forge,
            supervisor,
        };
        story.push(|text| text);
        story
            .forge
            .open("author", "topic", "main", "CLAIM: all is well");
        Some(story)
    }

    fn push(&self, edit: impl FnOnce(String) -> String) {
        let text = (1..=60)
            .map(|number| format!("line {number} of the calculator\n"))
            .collect();
        self.forge.push("topic", &[("calc.txt", &edit(text))]);
    }

    /// As in a CI job: a new clone, a new root, and so no history but the pull request's comments.
    #[track_caller]
    fn job(&self, exit: i32) -> Value {
        let bare = self.forge.bare().display().to_string();
        let url = self.forge.remote_url();
        self.world.sh(&format!(
            r#"rm -rf "$GALLEY_ROOT" .git; git init -q; git remote add origin '{url}'
               git config 'url.{bare}.insteadOf' '{url}'
               git fetch -q origin main; git reset -q --hard FETCH_HEAD"#
        ));
        review(&self.world, POST, exit)
    }

    fn statuses(&self) -> Vec<String> {
        self.forge
            .pull(1)
            .inline_threads()
            .iter()
            .map(|thread| thread.status.clone())
            .collect()
    }

    fn last_word(&self, thread: usize) -> String {
        self.forge.pull(1).inline_threads()[thread]
            .comments
            .last()
            .unwrap()
            .body
            .clone()
    }

    fn reply(&self, thread: usize, author: &str, body: &str) {
        self.forge.reply(
            1,
            self.forge.pull(1).inline_threads()[thread].id,
            author,
            body,
        );
    }

    fn writes(&self) -> usize {
        self.forge
            .exchanges()
            .iter()
            .filter(|exchange| exchange.is_write())
            .count()
    }
}

fn ruling(step: Step, rulings: &[(&str, &str)]) -> Step {
    step.with(
        "fix_verifications",
        Vec::from_iter(
            rulings
                .iter()
                .map(|(id, status)| json!({"id": id, "status": status})),
        ),
    )
}

fn jobs_with_no_history_carry_one_review_through(vendor: Vendor, [fixed, wont_fix]: [&str; 2]) {
    let steps = [
        revise([bug(), finding("medium", "calc.txt", 50, "Handle leaks")]),
        ruling(revise([]), &[("F1", "fixed"), ("F2", "still_present")]),
        ruling(revise([bug()]), &[("F2", "still_present")]),
        ruling(revise([]), &[("F1", "still_present"), ("F2", "dismissed")]),
        accept().verify("fixed"),
    ];
    let Some(story) = Story::start(vendor, steps) else {
        return;
    };
    story.job(1);
    let place = ThreadKind::Inline {
        path: "calc.txt".into(),
        line: Some(30),
    };
    assert_eq!(story.forge.pull(1).inline_threads()[0].kind, place);
    story.reply(0, "stranger", "Not a fault");
    let writes = story.writes();
    story.job(1);
    assert_eq!(
        (story.writes(), story.supervisor.calls().len()),
        (writes, 1),
        "nothing is new"
    );

    story.push(|text| format!("a heading\n{}", text.replace("line 30 ", "guarded ")));
    assert_eq!(each(&story.job(1)["findings"], "/line"), json!([31, 51]));
    assert_eq!(story.statuses(), [fixed, "active"]);

    story.push(|text| text + "the end\n");
    assert_eq!(story.job(1)["rounds"][2]["regressed"], json!(["F1"]));
    assert_eq!(story.statuses(), ["active", "active"]);

    story.reply(0, "author", "It cannot happen");
    story.reply(1, "author", "The pool closes it");
    story.job(1);
    assert_eq!(story.statuses(), ["active", wont_fix]);
    assert!(
        story.last_word(0).contains("stands") && story.last_word(1).contains("The pool closes it")
    );

    story.push(|text| text.replace("line 30 ", "safe "));
    assert_eq!(states(&story.job(0)), json!(["fixed", "dismissed"]));
    assert_eq!(story.statuses(), [fixed, wont_fix]);
    assert_eq!(
        asked(&story.supervisor, "/diff/mode"),
        json!(["full", "delta", "delta", "unchanged", "delta"])
    );
    assert!(
        story
            .supervisor
            .calls()
            .iter()
            .all(|call| !call.prompt.contains("CLAIM"))
    );
    let pull = story.forge.pull(1);
    let [summary] = pull.comments_with("Galley's review")[..] else {
        panic!("not one summary in {pull:?}")
    };
    assert!(
        summary.body.contains("review: passed") && summary.body.contains("85 → **100**"),
        "{}",
        summary.body
    );
}

#[test]
fn jobs_with_no_history_carry_one_review_through_on_github() {
    jobs_with_no_history_carry_one_review_through(Vendor::GitHub, ["resolved", "resolved"]);
}

#[test]
fn jobs_with_no_history_carry_one_review_through_on_gitlab() {
    jobs_with_no_history_carry_one_review_through(Vendor::GitLab, ["resolved", "resolved"]);
}

#[test]
fn jobs_with_no_history_carry_one_review_through_on_azure() {
    jobs_with_no_history_carry_one_review_through(Vendor::Azure, ["fixed", "wontFix"]);
}

#[test]
fn without_post_nothing_is_written_and_a_dismissal_is_posted_later() {
    let Some(story) = Story::start(Vendor::GitHub, [revise([bug()])]) else {
        return;
    };
    let world = &story.world;
    world.write("mine", "work in progress");
    let state =
        "git status --porcelain; git for-each-ref refs/heads refs/remotes; cksum .git/index";
    let _ = world.sh(state);
    let before = world.sh(state);
    let shown = review(world, &["--pr", "1"], 1);
    assert!(text(&shown["history"]).ends_with("reviews/github.com/acme/widgets/pr-1"));
    assert_eq!(
        (&shown["changed_paths"], story.writes(), world.sh(state)),
        (&json!(["calc.txt"]), 0, before)
    );

    review(world, POST, 1);
    world
        .galley(&[
            "review",
            "dismiss",
            "F1",
            "--pr",
            "1",
            "--reason",
            "The caller checks",
        ])
        .exits(0);
    review(world, POST, 0);
    assert!(story.statuses() == ["resolved"] && story.last_word(0).contains("The caller checks"));
    assert_eq!(story.supervisor.calls().len(), 1);
    assert!(
        world
            .galley(&["review", "--pr", "9"])
            .exits(1)
            .stderr
            .contains("pull request 9 cannot be read")
    );
}

#[test]
fn a_review_outlasts_an_outage_and_fresh_outranks_what_was_posted() {
    let steps = [revise([bug()]).held_until("down"), revise([]), accept()];
    let Some(story) = Story::start(Vendor::Azure, steps) else {
        return;
    };
    let running = galley_testkit::Running::start(
        story
            .world
            .galley_command(&["review", "--pr", "1", "--post"]),
    );
    galley_testkit::wait_until("the review to begin", || {
        story.supervisor.calls().len() == 1
    });
    story.forge.set_down(true);
    story.world.release("down");
    assert!(running.wait().exits(1).stderr.contains("not posted"));
    story.forge.set_down(false);
    assert_eq!(review(&story.world, POST, 1)["posted"]["new_threads"], 1);

    story.push(|text| text + "more\n");
    review(&story.world, POST, 1);
    review(&story.world, &["fresh", "--pr", "1"], 0);
    assert_eq!(review(&story.world, &["--pr", "1"], 0)["round"], 1);
    assert_eq!(story.supervisor.calls().len(), 3);
}

#[test]
fn a_job_fetches_the_tree_that_a_force_push_replaced() {
    let Some(story) = Story::start(Vendor::Azure, [revise([bug()]), accept().verify("fixed")])
    else {
        return;
    };
    story.job(1);
    story.forge.push("main", &[("theirs", "upstream\n")]);
    story
        .world
        .git_in(story.forge.bare(), &["branch", "-f", "topic", "main"]);
    story.push(|text| text.replace("line 30 ", "guarded "));
    story.job(0);
    let delta = &story.supervisor.requests()[1]["diff"];
    assert!(
        delta["mode"] == "delta" && !text(&delta["text"]).contains("upstream"),
        "{delta}"
    );
}

#[test]
fn gc_asks_the_forge_whether_a_pull_request_has_closed() {
    let Some(story) = Story::start(Vendor::Azure, [accept()]) else {
        return;
    };
    let shown = review(&story.world, &["--pr", "1"], 0);
    for is_closed in [false, true] {
        rewrite(&shown, "ended", days_ago(31));
        story.world.galley(&["gc"]).exits(0);
        assert_eq!(record_file(&shown).exists(), !is_closed);
        story.forge.close(1);
    }
}

#[test]
fn a_summary_that_passed_does_not_stand_for_a_push_that_a_gate_stopped() {
    let story = Story::start(Vendor::Azure, [accept()]).unwrap();
    let summary = || {
        story
            .forge
            .pull(1)
            .comments()
            .map(|comment| comment.body.clone())
            .collect::<String>()
    };
    story.job(0);
    story.push(|text| {
        format!(
            "{text}{}_{}\n",
            "ghp", "Zq7Lm2Xv9Bn4Kd8Rt5Yw3Hs6Fp1Jc0GaUe4T"
        )
    });
    story.job(1);
    assert!(
        summary().contains("was not reviewed") && !summary().contains("passed"),
        "{}",
        summary()
    );
    story.push(|text| text + "more\n");
    assert_eq!(story.job(0)["round"], 2);
    assert!(summary().contains("review: passed"));
}

#[test]
fn a_thread_is_resolved_again_after_a_fresh_review() {
    let steps = [
        revise([bug()]),
        accept().verify("fixed"),
        revise([bug()]),
        accept().verify("fixed"),
    ];
    let story = Story::start(Vendor::Azure, steps).unwrap();
    for (start, last_line) in [
        (POST, "one\n"),
        (&["fresh", "--pr", "1", "--post"], "two\n"),
    ] {
        review(&story.world, start, 1);
        assert_eq!(story.statuses(), ["active"]);
        story.push(|text| text + last_line);
        review(&story.world, POST, 0);
        assert_eq!(story.statuses(), ["fixed"]);
    }
}
