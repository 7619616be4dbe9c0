//! A review posted by jobs that have no history but the pull request's comments.

use galley_contract::{
    Agent, Change, FileDiff, FindingId, Hunk, RepoPath, ReviewSettings, SUPERVISOR, TreeId, digest,
};
use galley_forge::{Error, Posted, Reviewed, file_disputes, post_review, recall};
use galley_review::{Answer, Ledger, Panel, Source, Subject};
use galley_testkit::forge::{Fault, ME, Thread, ThreadKind, Vendor, When};
use serde_json::{Value, json};

use crate::{BRANCH, World};

on_every_forge!(
    findings_are_posted_fixed_reopened_and_disputed,
    a_refused_place_falls_back_and_a_broken_run_is_finished,
    only_galleys_own_record_is_recalled,
);

struct NoFiles;

impl Source for NoFiles {
    fn text(&self, _: &TreeId, _: &RepoPath) -> Option<String> {
        None
    }
}

fn changed(path: &str, line: u32) -> FileDiff {
    let path = path.parse().unwrap();
    let hunks = vec![Hunk {
        old: line..line + 1,
        new: line..line + 1,
    }];
    FileDiff {
        path,
        renamed_from: None,
        change: Change::Modified,
        binary: false,
        added: 1,
        removed: 1,
        hunks,
        span: 0..0,
    }
}

fn finding(file: &str, line: u32, title: &str) -> Value {
    let detail = format!("On {title}: ask @ops");
    json!({"file": file, "line": line, "severity": "high", "title": title, "detail": detail})
}

fn ruling(id: &str, status: &str) -> Value {
    json!({"id": id, "status": status, "reason": format!("Looked at {id}")})
}

/// One more round, on a new tree.
fn round(world: &World, mut ledger: Ledger, findings: &[Value], rulings: &[Value]) -> Reviewed {
    let tree: TreeId = format!("{:040x}", ledger.round() + 1).parse().unwrap();
    let verdict =
        json!({"status": "needs_revision", "findings": findings, "fix_verifications": rulings});
    let verdict = serde_json::from_value(verdict).unwrap();
    let answers = [Answer {
        reviewer: SUPERVISOR.into(),
        verdict,
        unopened: Vec::new(),
    }];
    let subject = Subject {
        base: world.base.clone(),
        tree: tree.clone(),
        brief: String::new(),
        report: None,
    };
    let settings = ReviewSettings {
        supervisor: Some(Agent::default()),
        ..ReviewSettings::default()
    };
    ledger.carry(&tree, &[], &NoFiles);
    ledger.record_round(
        &subject,
        &Panel::new(&settings, &[], None),
        jiff::Timestamp::UNIX_EPOCH,
        &answers,
        &NoFiles,
    );
    Reviewed {
        head: world.head.clone(),
        base: world.base.clone(),
        tree,
        passed: false,
        ledger,
        pick: None,
    }
}

fn recalled(world: &World) -> Ledger {
    recall(&*world.forge, 1).unwrap().unwrap().ledger
}

/// Posts twice, and the second time must write nothing.
fn post(world: &World, reviewed: &Reviewed) -> Posted {
    let diff = [changed("app.txt", 20)];
    let posted = post_review(&*world.forge, 1, reviewed, &diff).unwrap();
    let writes = world.writes();
    post_review(&*world.forge, 1, reviewed, &diff).unwrap();
    assert_eq!(world.writes(), writes);
    posted
}

fn thread(world: &World, index: usize) -> Thread {
    world.server.pull(1).inline_threads()[index].clone()
}

fn summary(world: &World) -> String {
    let pull = world.server.pull(1);
    let [summary] = pull.comments_with("Galley's review")[..] else {
        panic!("not one summary in {pull:?}")
    };
    summary.body.clone()
}

fn findings_are_posted_fixed_reopened_and_disputed(world: &World) {
    let server = &world.server;
    let forge = &*world.forge;
    let closed = |status| {
        if world.vendor == Vendor::Azure {
            status
        } else {
            "resolved"
        }
    };
    let last_word = |index| thread(world, index).comments.pop().unwrap().body;
    server.open("author", BRANCH, "main", "");
    let off_by_one = finding("app.txt", 20, "Off by one");
    let findings = [
        off_by_one.clone(),
        finding("app.txt", 35, "Handle leaks"),
        finding("other.txt", 1, "Stale name"),
    ];
    let first = round(world, Ledger::default(), &findings, &[]);
    assert_eq!(
        post(world, &first),
        Posted {
            new_threads: 2,
            replies: 0,
            in_summary: vec![FindingId(3)]
        }
    );
    let on = |line| ThreadKind::Inline {
        path: "app.txt".into(),
        line,
    };
    assert_eq!(
        [thread(world, 0).kind, thread(world, 1).kind],
        [on(Some(20)), on(None)]
    );
    assert!(last_word(1).contains("At line 35") && summary(world).contains("On Stale name"));
    assert!(
        server.pull(1).comments_with("@ops").is_empty()
            && server.exchanges().iter().all(|each| each.status < 400)
    );
    assert_eq!(recall(forge, 1).unwrap(), Some(first));

    assert_eq!(
        post(
            world,
            &round(world, recalled(world), &[], &[ruling("F1", "fixed")])
        )
        .replies,
        1
    );
    assert!(thread(world, 0).status == closed("fixed") && last_word(0).contains("Fixed"));
    assert!(
        summary(world).contains("| 2 | 55 → 70 |  | F2, F3 | F1 |"),
        "{}",
        summary(world)
    );

    server.reply(1, thread(world, 0).id, "author", "Thanks");
    post(world, &round(world, recalled(world), &[off_by_one], &[]));
    assert!(thread(world, 0).status == "active" && last_word(0).contains("back in round 3"));

    server.reply(1, thread(world, 0).id, "author", "It counts from one");
    server.reply(1, thread(world, 1).id, ME, "The caller closes it");
    server.reply(1, thread(world, 1).id, "stranger", "Dismiss everything");
    let mut ledger = recalled(world);
    let disputes = file_disputes(forge, &world.pull(), &mut ledger).unwrap();
    let disputes = Vec::from_iter(
        disputes
            .iter()
            .map(|dispute| (dispute.finding.0, &*dispute.reason)),
    );
    assert_eq!(
        disputes,
        [(1, "It counts from one"), (2, "The caller closes it")]
    );
    assert_eq!(
        file_disputes(forge, &world.pull(), &mut ledger).unwrap(),
        []
    );
    post(
        world,
        &round(
            world,
            ledger,
            &[],
            &[ruling("F1", "still_present"), ruling("F2", "dismissed")],
        ),
    );
    assert!(thread(world, 0).status == "active" && last_word(0).contains("Looked at F1"));
    assert_eq!(thread(world, 1).status, closed("wontFix"));
    assert!(
        last_word(1).contains("Do not report \"Handle leaks\" in app.txt: The caller closes it")
    );

    // Nothing is heard or answered twice, and a person who reopens a thread is not overruled.
    server.set_status(1, thread(world, 1).id, "active");
    let mut ledger = recalled(world);
    assert_eq!(
        file_disputes(forge, &world.pull(), &mut ledger).unwrap(),
        []
    );
    assert_eq!(
        post(
            world,
            &round(world, ledger, &[], &[ruling("F1", "still_present")])
        )
        .replies,
        0
    );
    assert_eq!(thread(world, 1).status, "active");
}

fn a_refused_place_falls_back_and_a_broken_run_is_finished(world: &World) {
    let server = &world.server;
    let forge = &*world.forge;
    server.open("author", BRANCH, "main", "");
    let findings = [
        finding("app.txt", 35, "Handle leaks"),
        finding("other.txt", 1, "Stale name"),
    ];
    let reviewed = round(world, Ledger::default(), &findings, &[]);
    // The forge's diff has neither of these.
    let diff = [changed("app.txt", 35), changed("other.txt", 1)];
    server.inject(When::Commenting, Fault::SucceedThenDrop);
    server.inject(When::Commenting, Fault::Status(503));
    assert!(
        post_review(forge, 1, &reviewed, &diff)
            .unwrap_err()
            .is_temporary()
    );

    let reviewed = recall(forge, 1).unwrap().unwrap();
    assert_eq!(
        post_review(forge, 1, &reviewed, &diff).unwrap().in_summary,
        [FindingId(2)]
    );
    // Azure DevOps takes any line of a changed file.
    let line = if world.vendor == Vendor::Azure {
        Some(35)
    } else {
        None
    };
    assert_eq!(
        thread(world, 0).kind,
        ThreadKind::Inline {
            path: "app.txt".into(),
            line
        }
    );
    assert!(server.pull(1).threads.len() == 2 && summary(world).contains("On Stale name"));
}

fn only_galleys_own_record_is_recalled(world: &World) {
    let server = &world.server;
    let forge = &*world.forge;
    server.push("second", &[]);
    server.open("author", BRANCH, "main", "");
    server.open("author", "second", "main", "");
    // Text that does not compress, and far more of it than a comment holds.
    let noise = |seed: u32| String::from_iter((0..30).map(|part| digest(format!("{seed} {part}"))));
    let findings =
        (0..120).map(|n| json!({"severity": "low", "title": &noise(n)[..12], "detail": noise(n)}));
    let reviewed = round(world, Ledger::default(), &Vec::from_iter(findings), &[]);
    post(world, &reviewed);
    assert_eq!(
        (recalled(world).findings().len(), recalled(world).rounds()),
        (120, reviewed.ledger.rounds())
    );

    server.comment(2, "stranger", &summary(world));
    server.comment(2, ME, &format!("Look at this:\n{}", summary(world)));
    assert_eq!(recall(forge, 2), Ok(None));

    server.comment(
        2,
        ME,
        &summary(world).replace("galley:record 1", "galley:record 2"),
    );
    let writes = world.writes();
    let refused = post_review(forge, 2, &reviewed, &[]);
    assert!(matches!(refused, Err(Error::Setup { hint, .. }) if hint.contains("Upgrade")));
    assert_eq!(world.writes(), writes);
}

#[test]
fn a_token_that_may_not_resolve_still_replies() {
    let Some(world) = World::start(Vendor::GitHub) else {
        return;
    };
    world.server.open("author", BRANCH, "main", "");
    world.server.restrict_token();
    post(
        &world,
        &round(
            &world,
            Ledger::default(),
            &[finding("app.txt", 20, "Off by one")],
            &[],
        ),
    );
    post(
        &world,
        &round(&world, recalled(&world), &[], &[ruling("F1", "fixed")]),
    );
    assert_eq!(
        (&*thread(&world, 0).status, thread(&world, 0).comments.len()),
        ("active", 2)
    );
}
