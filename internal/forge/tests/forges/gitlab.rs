//! What is GitLab's own: quick actions, positions, pipelines and draft titles.

use galley_forge::{Description, Proposal, publish};
use galley_testkit::forge::{ME, PullState, TOKEN, ThreadKind, Vendor};
use galley_testkit::{Scratch, tool};
use serde_json::Value;

use crate::{BRANCH, World};

fn world() -> World {
    World::start(Vendor::GitLab).unwrap()
}

#[test]
fn no_text_runs_as_a_quick_action() {
    let world = world();
    let forge = &*world.forge;
    let text = "See:\n/close\n/CLO\rSE\n/merge";
    forge.create(BRANCH, "main", "Title", text, false).unwrap();
    world.publish(text).unwrap();
    forge.describe(1, &format!("{text}\n/close now")).unwrap();
    forge.comment(1, text).unwrap();
    let path = "app.txt".parse().unwrap();
    forge
        .comment_inline(1, &world.head, &path, Some(20), text)
        .unwrap();
    let threads = forge.threads(1).unwrap();
    forge.edit(1, &threads[0], text).unwrap();
    for thread in &threads {
        forge.reply(1, thread, text).unwrap();
    }
    let pull = world.server.pull(1);
    assert_eq!(pull.state, PullState::Open);
    assert_eq!(pull.comments_with("merge").len(), 4);
    // The lone note was answered by another, and not made a thread.
    assert_eq!(pull.threads.len(), 3);
}

#[test]
fn a_thread_can_start_on_an_unchanged_line_that_has_moved() {
    let world = world();
    let text: String = (1..=40).map(|number| format!("line {number}\n")).collect();
    let text = text.replace("line 20", "one\ntwo\nthree");
    let head = world
        .server
        .push(BRANCH, &[("app.txt", &text)])
        .parse()
        .unwrap();
    world.publish("Goal").unwrap();
    let path = "app.txt".parse().unwrap();
    for line in [19, 21, 24] {
        world
            .forge
            .comment_inline(1, &head, &path, Some(line), "Hm")
            .unwrap();
    }
    let last = world.server.exchanges().pop().unwrap();
    assert_eq!(last.request["position"]["old_line"], 22);
    let place = ThreadKind::Inline {
        path: "app.txt".into(),
        line: Some(24),
    };
    assert_eq!(world.server.pull(1).threads[2].kind, place);
}

#[test]
fn statuses_count_and_jobs_that_may_fail_do_not() {
    let world = world();
    world.publish("Goal").unwrap();
    world.server.set_check(1, "optional lint", Some("untidy"));
    assert_eq!(world.forge.failing_checks(&world.pull()).unwrap(), []);
    world
        .server
        .set_check(1, "external scan", Some("found one"));
    world.server.set_check(1, "tests", Some("2 failed"));
    let failing = world.forge.failing_checks(&world.pull()).unwrap();
    let logs = failing
        .iter()
        .map(|check| world.forge.check_log(check, 100).unwrap());
    assert_eq!(Vec::from_iter(logs), ["2 failed", "found one"]);
}

#[test]
fn a_draft_stays_one_when_it_is_described_again() {
    let world = world();
    for goal in ["First", "Second"] {
        let description = Description {
            goal: goal.into(),
            ..Description::default()
        };
        let proposal = Proposal {
            draft: true,
            ..world.proposal(&description)
        };
        assert_eq!(
            publish(&*world.forge, &proposal).unwrap().title,
            "Change it"
        );
    }
    let pull = world.server.pull(1);
    assert!(pull.draft && pull.body.contains("Second"));
}

/// GitLab's own client shows that the stand-in does not merely agree with Galley.
#[test]
fn glab_reads_what_galley_wrote_and_galley_what_glab_wrote() {
    let Some(program) = tool("glab") else {
        return;
    };
    let world = world();
    let url = world.server.remote_url();
    let host = url.split('/').nth(2).unwrap();
    let scratch = Scratch::empty();
    let glab = |arguments: &[&str]| {
        let mut command = scratch.command(&program);
        command.args(arguments).envs([
            ("GITLAB_HOST", host),
            ("API_PROTOCOL", "http"),
            ("GITLAB_TOKEN", TOKEN),
            ("GLAB_CHECK_UPDATE", "false"),
            ("GLAB_SEND_TELEMETRY", "false"),
        ]);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let mr =
        |arguments: &[&str]| glab(&[&["mr"], arguments, &["--repo", "acme/shop/widgets"]].concat());
    world.publish("The goal").unwrap();
    let path = "app.txt".parse().unwrap();
    world
        .forge
        .comment_inline(1, &world.head, &path, Some(20), "Off by one")
        .unwrap();
    world.server.set_check(1, "tests", Some("2 failed"));

    // These pass through glab's typed structures, so a field of the wrong name or type is lost.
    let listed: Value = serde_json::from_str(&mr(&["list", "--output", "json"])).unwrap();
    assert_eq!(listed[0]["source_branch"], BRANCH);
    let shown = mr(&["view", "1", "--comments", "--output", "json"]);
    let view: Value = serde_json::from_str(&shown).unwrap();
    assert_eq!(view["title"], "Change it");
    assert_eq!(view["author"]["username"], ME);
    assert_eq!(view["diff_refs"]["start_sha"], world.base.as_str());
    assert_eq!(view["head_pipeline"]["status"], "failed");
    assert!(
        shown.contains("Off by one") && shown.contains(r#""new_line":20"#),
        "{shown}"
    );
    assert!(mr(&["diff", "1"]).contains("+changed"));

    mr(&["note", "1", "--message", "/galley from glab"]);
    mr(&["update", "1", "--draft"]);
    assert_eq!(world.requests().unwrap().len(), 1);
    assert!(world.server.pull(1).draft);
    assert_eq!(world.pull().title, "Change it");

    for _ in 0..30 {
        world.server.comment(1, "stranger", "Hm");
    }
    let route = "projects/acme%2Fshop%2Fwidgets/merge_requests/1/discussions";
    let paged = glab(&["api", route, "--paginate", "--output", "ndjson"]);
    assert_eq!(paged.lines().count(), 33);
}
