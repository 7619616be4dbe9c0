//! A task's pull request, from opening to merge.

use galley_contract::{CheckResult, CriterionStatus, Usage};
use galley_forge::{
    CriterionReport, Description, Inbox, Proposal, PullState, Request, acknowledge, publish,
};
use galley_testkit::forge::{Access, ME, Vendor};

use crate::{BRANCH, World};

on_every_forge!(
    open_comment_revise_merge,
    a_persons_pull_request_is_adopted_and_keeps_their_words,
    commands_come_from_reviews_and_long_threads,
    a_huge_description_keeps_every_part,
    failing_checks_and_conflicts_show,
);

fn revise(text: &str) -> Request {
    Request::Revise(text.to_owned())
}

fn open_comment_revise_merge(world: &World) {
    let server = &world.server;
    let forge = &*world.forge;
    let opened = world.publish("Fixes #7 for @ops").unwrap();
    assert_eq!(
        (opened.number, &opened.head, &opened.base),
        (1, &world.head, &world.base)
    );
    assert_eq!(
        (&opened.state, &*opened.base_branch),
        (&PullState::Open, "main")
    );
    assert!(
        opened.body.contains("Fixes")
            && !opened.body.contains("#7")
            && !opened.body.contains("@ops")
    );
    let fetched = std::fs::read_to_string(server.bare().join(&opened.fetch_ref)).unwrap();
    assert_eq!(fetched.trim(), world.head.as_str());
    assert_eq!(world.publish("Fixes #7 for @ops").unwrap().number, 1);
    assert_eq!(world.writes(), 1);

    server.grant("maintainer", Access::Write);
    server.grant("guest", Access::Unknown);
    for number in 0..130 {
        server.comment(1, "stranger", &format!("Remark {number} about /galley"));
    }
    server.comment(1, ME, "/galleys are boats");
    server.comment(1, ME, "/galley rename it\r\nand test it");
    server.comment(1, "stranger", "/galley add a miner");
    server.comment(1, "guest", "/galley add a miner");
    server.comment(1, "me[bot]", "/galley add a miner");
    server.comment(1, "maintainer", " /Galley update ");
    let commands = Inbox::default()
        .commands(forge, &world.pull(), |_| false)
        .unwrap();
    let requests: Vec<_> = commands
        .iter()
        .map(|command| command.request.clone())
        .collect();
    assert_eq!(
        requests,
        [
            revise("rename it\nand test it"),
            Request::Denied,
            Request::Denied,
            Request::Denied,
            Request::Update
        ]
    );

    // A stranger can't make a command look answered.
    server.comment(
        1,
        "stranger",
        &format!("<!-- galley:answer {} -->\nDone", commands[0].id),
    );
    for _ in 0..2 {
        acknowledge(forge, 1, &commands[0].id, "/galley Queued.").unwrap();
    }
    assert_eq!(server.pull(1).comments_with("Queued.").len(), 1);
    let left = Inbox::default()
        .commands(forge, &world.pull(), |id| id == commands[1].id)
        .unwrap();
    assert_eq!(left, commands[2..]);

    let revised = server.push(BRANCH, &[("new.txt", "new\n")]);
    assert_eq!(world.publish("Renamed").unwrap().head.as_str(), revised);
    assert!(server.pull(1).body.contains("Renamed") && !server.pull(1).body.contains("Fixes"));

    let commit = server.merge(1).parse().ok();
    assert_eq!(world.pull().state, PullState::Merged { commit });
    let head = revised.parse().unwrap();
    let description = Description::default();
    let late = publish(
        forge,
        &Proposal {
            head: &head,
            ..world.proposal(&description)
        },
    )
    .unwrap();
    assert_eq!((late.number, server.pulls().len()), (1, 1));
}

#[test]
fn open_comment_revise_merge_on_an_enterprise_host() {
    World::start(Vendor::Enterprise).inspect(open_comment_revise_merge);
}

fn a_persons_pull_request_is_adopted_and_keeps_their_words(world: &World) {
    let server = &world.server;
    server.push("dependency", &[("dependency.txt", "first\n")]);
    server.open("author", BRANCH, "dependency", "My own words, for @ops");
    server.open("author", "dependency", "main", "Another branch's");
    world.publish("First goal").unwrap();
    assert_eq!(
        world.publish("Second goal").unwrap().base_branch,
        "dependency"
    );
    assert_eq!(server.pull(1).title, "Opened by hand");
    let body = server.pull(1).body;
    assert!(
        body.starts_with("My own words, for @ops\n")
            && body.contains("Second")
            && !body.contains("First")
    );
    assert_eq!(server.pulls().len(), 2);

    server.comment(1, "author", "/galley go on");
    assert_eq!(world.requests().unwrap(), [revise("go on")]);

    server.close(1);
    assert_eq!(world.pull().state, PullState::Closed);
    let head = server.push(BRANCH, &[]).parse().unwrap();
    let description = Description::default();
    let again = publish(
        &*world.forge,
        &Proposal {
            head: &head,
            draft: true,
            ..world.proposal(&description)
        },
    );
    assert!(again.unwrap().number == 3 && server.pull(3).draft);
}

fn commands_come_from_reviews_and_long_threads(world: &World) {
    let server = &world.server;
    world.publish("Goal").unwrap();
    server.review(1, ME, "/galley from a review");
    let mut thread = 0;
    for _ in 0..101 {
        thread = server.comment_inline(1, "stranger", "app.txt", 20, "Hm");
    }
    (0..110).for_each(|_| server.reply(1, thread, "stranger", "Hm"));
    server.reply(1, thread, ME, "/galley: from a thread");
    let commands = Inbox::default()
        .commands(&*world.forge, &world.pull(), |_| false)
        .unwrap();
    assert_eq!(
        Vec::from_iter(commands.iter().map(|c| &c.request)),
        [&revise("from a review"), &revise("from a thread")]
    );

    commands
        .iter()
        .for_each(|command| acknowledge(&*world.forge, 1, &command.id, "Queued.").unwrap());
    assert!(
        server.pull(1).inline_threads()[100].comments[112]
            .body
            .ends_with("Queued.")
    );
    assert_eq!(world.requests().unwrap(), []);
}

fn a_huge_description_keeps_every_part(world: &World) {
    let long = |word: &str| format!("{word} @ops <!-- galley:end --> {}", "😀".repeat(3_000));
    let many = |word| vec![long(word); 30];
    let status = Some(CriterionStatus::Satisfied);
    let description = Description {
        template: String::new(),
        closes: Vec::new(),
        proof: Vec::new(),
        task: "big".parse().ok(),
        goal: long("```\nAim"),
        summary: long("Account"),
        criteria: vec![
            CriterionReport {
                id: "AC1".into(),
                text: long("Wanted"),
                status,
                evidence: long("Proof")
            };
            30
        ],
        checks: vec![CheckResult {
            id: "tests".into(),
            command: "make test".into(),
            required: true,
            passed: true,
            flaky: true,
            failed_commands: Vec::new(),
            output: String::new(),
            duration_ms: 1,
            log: "log".into(),
            exit_code: None,
            timed_out: false,
        }],
        decisions: many("Chose"),
        risks: many("Danger"),
        outside_scope: vec!["far/away.txt".parse().unwrap()],
        scope_expansions: Vec::new(),
        notes: many("Nit"),
        rounds: Vec::new(),
        usage: Usage {
            cost_usd: Some(1.5),
            ..Usage::default()
        },
    };
    let title = long("Title");
    publish(
        &*world.forge,
        &Proposal {
            title: &title,
            ..world.proposal(&description)
        },
    )
    .unwrap();
    let body = world.server.pull(1).body;
    let parts = [
        "Aim",
        "Account",
        "AC1, satisfied",
        "Wanted",
        "Proof",
        "`make test` passed when run again",
        "Chose",
    ];
    for part in parts.into_iter().chain([
        "Danger",
        "far/away.txt",
        "Nit",
        "$1.50",
        "galley task show big",
        "(cut)",
    ]) {
        assert!(body.contains(part), "{part} is not in {body}");
    }
    assert_eq!(
        (body.matches("<!--").count(), body.contains("@ops")),
        (2, false)
    );
}

fn failing_checks_and_conflicts_show(world: &World) {
    let server = &world.server;
    let forge = &*world.forge;
    assert_eq!(world.publish("Goal").unwrap().conflicts, Some(false));
    server.set_conflict(1, true);
    assert_eq!(world.pull().conflicts, Some(true));

    server.set_check(1, "flaky", Some("once"));
    server.set_check(1, "flaky", None);
    (0..100).for_each(|number| server.set_check(1, &format!("lint {number}"), None));
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    server.set_check(
        1,
        "tests",
        Some(&format!(
            "{}\x1b[31merror\x1b[0m: {secret} failed",
            "noise\n".repeat(50_000)
        )),
    );
    let failing = forge.failing_checks(&world.pull()).unwrap();
    assert_eq!(
        Vec::from_iter(failing.iter().map(|check| &*check.name)),
        ["tests"]
    );
    let log = forge.check_log(&failing[0], 2_000).unwrap();
    assert!(
        log.len() < 2_100
            && log.contains("\nerror: ")
            && log.ends_with("failed")
            && !log.contains(&secret),
        "{log}"
    );

    server.push(BRANCH, &[]);
    assert_eq!(forge.failing_checks(&world.pull()).unwrap(), []);
}

#[test]
fn a_quiet_pull_request_on_github_is_polled_for_free() {
    let Some(world) = World::start(Vendor::GitHub) else {
        return;
    };
    world.publish("Goal").unwrap();
    let mut inbox = Inbox::default();
    let mut poll = || {
        inbox
            .commands(&*world.forge, &world.pull(), |_| false)
            .unwrap()
            .len()
    };
    assert_eq!([poll(), poll()], [0, 0]);
    let before = world.server.exchanges().len();
    assert_eq!([poll(), poll()], [0, 0]);
    assert_eq!(
        Vec::from_iter(
            world.server.exchanges()[before..]
                .iter()
                .map(|each| each.status)
        ),
        [304, 304]
    );
    world.server.comment(1, ME, "/galley again");
    assert_eq!(poll(), 1);
}
