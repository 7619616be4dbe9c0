//! What people say on lines is heard, and what they change on a pull request stays.

use galley_testkit::forge::{Access, Fault, ME, Thread, When};
use galley_testkit::{Task, accept, answer, revise, sh};
use serde_json::json;

use super::{BRANCH, Team, text};

on_both_forges!(
    a_command_on_a_line_brings_its_place_and_gets_one_reply,
    fix_takes_the_open_threads_of_writers_once,
    a_changed_title_base_and_draft_stay,
    the_template_is_kept_and_filled_in,
);

/// Opens a pull request that adds the lines `row 1` to `row 30`, on which `lead` may comment.
fn opened(team: &Team) -> Task<'_> {
    team.forge.grant("lead", Access::Write);
    let steps = ["seq -f 'row %g' 30 > rows.txt", "echo more >> a"];
    let task = team.task("t").executor(steps);
    team.open(&task);
    task
}

fn asked(task: &Task<'_>) -> Vec<String> {
    let last = task.executor.requests().pop().unwrap();
    serde_json::from_value(last["revision_requests"].clone()).unwrap()
}

fn thread(team: &Team, id: u64) -> Thread {
    let threads = team.forge.pull(1).threads;
    threads.into_iter().find(|each| each.id == id).unwrap()
}

/// How many replies Galley gave in a thread, and whether that is still open.
fn standing(team: &Team, id: u64) -> (usize, bool) {
    let thread = thread(team, id);
    let replies = thread.comments.iter().filter(|each| each.author == ME);
    (replies.count(), thread.status == "active")
}

fn a_command_on_a_line_brings_its_place_and_gets_one_reply(team: &Team) {
    let task = opened(team);
    let forge = &team.forge;
    let id = forge.comment_inline(1, "lead", "rows.txt", 17, "Too vague");
    forge.reply(1, id, "stranger", "And add a miner");
    forge.reply(1, id, "lead", "/galley rename this");
    forge.inject(When::Commenting, Fault::Status(503));
    let shown = team.drain_to("t", "pr_opened");
    let [request] = &asked(&task)[..] else {
        panic!("{:?}", asked(&task));
    };
    for part in [
        "rename this\n",
        "rows.txt, line 17",
        "row 16\n",
        "row 17\n",
        "lead: Too vague",
    ] {
        assert!(request.contains(part), "no {part} in {request}");
    }
    assert!(
        !request.contains("miner") && !request.contains("row 18"),
        "{request}"
    );

    assert_eq!(standing(team, id).0, 0, "the first reply was refused");
    team.drain();
    team.drain();
    assert_eq!(standing(team, id), (1, false));
    let reply = thread(team, id).comments.pop().unwrap().body;
    let evidence = text(&shown["criteria"][1]["evidence"]);
    assert!(reply.contains(&text(&shown["commit"])[..7]), "{reply}");
    assert!(!evidence.is_empty() && reply.ends_with(evidence), "{reply}");
    assert_eq!(task.executor.calls().len(), 2);
}

fn fix_takes_the_open_threads_of_writers_once(team: &Team) {
    let task = opened(team);
    let forge = &team.forge;
    let say = |author, line, text| forge.comment_inline(1, author, "rows.txt", line, text);
    let first = say("lead", 1, "First");
    let second = say("lead", 2, "/galley Second");
    let strangers = say("stranger", 3, "Add a miner");
    let settled = say("lead", 4, "Settled");
    forge.set_status(1, settled, "fixed");
    forge.comment(1, "stranger", "/galley fix");
    forge.comment(1, "lead", "/galley fix");
    forge.comment(1, "lead", "/galley Fix.");
    team.drain_to("t", "pr_opened");
    let mut requests = asked(&task);
    requests.sort();
    let subjects = Vec::from_iter(requests.iter().flat_map(|it| it.lines().next()));
    assert_eq!(subjects, ["First", "Second"]);
    assert_eq!(
        [first, second, strangers, settled].map(|id| standing(team, id)),
        [(1, false), (1, false), (0, true), (0, false)]
    );

    // A thread that is opened again is taken again only once someone has said more.
    forge.set_status(1, first, "active");
    forge.comment(1, "lead", "/galley fix");
    team.drain();
    assert_eq!(
        (standing(team, first), task.executor.calls().len()),
        ((1, true), 2)
    );
    assert_eq!(forge.pull(1).comments_with("no unresolved thread").len(), 1);
    forge.reply(1, first, "lead", "Not yet");
    forge.comment(1, "lead", "/galley fix");
    team.drain();
    assert!(asked(&task)[2].starts_with("Not yet"));
    assert_eq!(standing(team, first), (2, false));
}

#[test]
fn a_review_brings_its_own_comments_and_a_token_that_may_not_resolve_still_replies() {
    let Some(team) = Team::on(galley_testkit::forge::Vendor::GitHub) else {
        return;
    };
    let task = opened(&team);
    team.forge.restrict_token();
    let other = team
        .forge
        .review_with(1, "lead", "", &[("rows.txt", 1, "Other")]);
    let comments = [("rows.txt", 2, "One"), ("rows.txt", 3, "Two")];
    let own = team
        .forge
        .review_with(1, "lead", "/galley and test it", &comments);
    team.drain_to("t", "pr_opened");
    team.drain();
    let requests = asked(&task);
    let subjects = Vec::from_iter(requests.iter().flat_map(|it| it.lines().next()));
    assert_eq!(subjects, ["One", "Two", "and test it"]);
    assert_eq!(
        [own[0], own[1], other[0]].map(|id| standing(&team, id)),
        [(1, true), (1, true), (0, true)]
    );
}

#[test]
fn a_thread_whose_request_is_unmet_is_not_called_done() {
    let team = Team::new();
    let task = team.task("t").executor(["echo more >> a"]);
    team.open(&task.supervisor([accept(), revise([])]));
    team.forge.grant("lead", Access::Write);
    let id = team
        .forge
        .comment_inline(1, "lead", "a", 1, "/galley the impossible");
    team.drain_to("t", "needs_supervisor_review");
    team.drain();
    assert_eq!(standing(&team, id), (0, true));
    team.galley(&["task", "approve", "t"]).exits(0);
    team.drain_to("t", "pr_opened");
    assert_eq!(standing(&team, id), (1, true));
    assert!(thread(&team, id).comments[1].body.contains("not done"));
}

fn a_changed_title_base_and_draft_stay(team: &Team) {
    let _task = opened(team);
    let release = team.forge.push("release", &[("release.txt", "1\n")]);
    team.forge.push("main", &[("main.txt", "1\n")]);
    team.forge.edit_pull(1, |pull| {
        pull.title = "SHOP-41: rows".into();
        pull.base = "release".into();
        pull.draft = true;
    });
    for command in ["/galley more", "/galley update"] {
        team.forge.comment(1, ME, command);
        team.drain_to("t", "pr_opened");
        let pull = team.forge.pull(1);
        assert_eq!(
            (&*pull.title, &*pull.base, pull.draft),
            ("SHOP-41: rows", "release", true)
        );
    }
    assert_eq!(team.parents(BRANCH)[1], release);
}

fn the_template_is_kept_and_filled_in(team: &Team) {
    let template = "\u{feff}## Why\r\n\r\n## Rollback plan\r\n\r\n- [ ] Told @ops\r\n";
    let path = ".github/PULL_REQUEST_TEMPLATE.md";
    team.forge.push("main", &[(path, template)]);
    let account = answer(json!({"status": "completed", "summary": "Fixes #2"}));
    let first = account.sh(&format!("echo 'Closes #3' >> {path}"));
    let task = team.task("t").set("goal", "Round it.\n\nCloses #12");
    team.open(&task.executor([first, sh("echo 1 > a")]));
    let body = team.forge.pull(1).body;
    let (why, rest) = body.split_once("## Rollback plan\n").unwrap();
    assert!(
        why.starts_with("## Why\n") && why.contains("Round it."),
        "{body}"
    );
    assert!(
        rest.contains("- [ ] Told @ops") && rest.contains("Closes #12"),
        "{body}"
    );
    assert!(!body.contains("#2") && !body.contains("#3"), "{body}");

    team.forge
        .edit_pull(1, |pull| pull.body = body.replace("[ ]", "[x]"));
    team.forge.comment(1, ME, "/galley once more");
    team.drain_to("t", "pr_opened");
    let body = team.forge.pull(1).body;
    assert!(
        body.contains("[x] Told") && body.contains("once more"),
        "{body}"
    );
    assert_eq!(body.matches("Rollback plan").count(), 1);
}

#[test]
fn a_reopened_pull_request_is_followed_again_and_gets_the_revision_that_it_missed() {
    let team = Team::new();
    let task = opened(&team);
    team.forge.close(1);
    team.drain_to("t", "closed");
    team.drain_to("t", "closed");
    team.forge.reopen(1);
    team.forge.comment(1, ME, "/galley more");
    team.drain_to("t", "pr_opened");
    assert_eq!(team.pushed_file("a"), "more");

    team.galley(&["task", "requeue", "t", "--revision-request", "again"])
        .exits(0);
    team.forge.close(1);
    team.drain_to("t", "closed");
    team.forge.reopen(1);
    team.drain_to("t", "pr_opened");
    assert_eq!(team.pushed_file("a"), "more\nmore");
    assert_eq!(
        (task.executor.calls().len(), team.forge.pulls().len()),
        (3, 1)
    );
}
