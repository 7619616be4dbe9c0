//! The root with a task stopped at each step. `tests/recorder/steps.sh` says how each got there.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use galley_testkit::World;
use galley_testkit::forge::{ME, StandIn, Vendor};
use serde_json::{Value, json};

use super::{Kind, recorded_roots, restore};
use crate::rounds::{each, states, text};

/// Each task that is to be accepted with no pull request, the attempt whose work it commits, and
/// the agent runs that it has left, as a role and an attempt.
const UNFINISHED: [(&str, &str, &[&str]); 17] = [
    ("queued", "1", &["executor 1", "supervisor 1"]),
    ("configure", "1", &["executor 1", "supervisor 1"]),
    ("check-out", "1", &["executor 1", "supervisor 1"]),
    ("sync", "1", &["supervisor 2"]),
    ("set-up", "1", &["executor 1", "supervisor 1"]),
    (
        "skeletons",
        "1",
        &["skeleton 0", "executor 1", "supervisor 1"],
    ),
    ("execute", "1", &["executor 1", "supervisor 1"]),
    ("executed", "1", &["supervisor 1"]),
    ("stage", "1", &["supervisor 1"]),
    ("check", "1", &["supervisor 1"]),
    ("on-base", "3", &["executor 3", "supervisor 3"]),
    ("review", "1", &["reviewer 1"]),
    ("disputed", "1", &["supervisor 2"]),
    ("commit", "1", &[]),
    ("committed", "1", &[]),
    ("approved", "1", &[]),
    ("release", "1", &[]),
];

#[test]
fn every_task_is_listed_and_shown_as_its_release_did() {
    for recorded in recorded_roots(Kind::Steps) {
        let world = restore(&recorded);
        let listed = world.galley(&["task", "list", "-o", "json"]).exits(0);
        let released = read_json(&world, "listed.json");
        assert_keeps(&listed.json(), &released, "list");
        for task in released.as_array().unwrap() {
            let id = text(&task["id"]);
            let shown = read_json(&world, &format!("shown/{id}.json"));
            // The release gave this task's approval to the wrong attempt, which has been corrected.
            if id != "stuck" {
                assert_keeps(&world.show(id), &shown, id);
            }
            world.galley(&["task", "show", id]).exits(0);
        }
    }
}

#[test]
fn every_task_is_finished_and_no_finished_run_is_repeated() {
    for recorded in recorded_roots(Kind::Steps) {
        let Some((world, forge)) = restore_with_forge(&recorded) else {
            return;
        };
        let made = ["committed", "release"].map(|id| (id, tip(&world, id)));
        world.drain();

        for (id, attempt, _) in UNFINISHED {
            assert_committed(&world, id, attempt);
        }
        let mut left = BTreeMap::new();
        for (id, _, runs) in UNFINISHED {
            if !runs.is_empty() {
                left.insert(id, runs);
            }
        }
        assert_eq!(json!(calls(&world)), json!(left));
        for (id, commit) in made {
            assert_eq!(tip(&world, id), commit, "{id} was committed again");
        }
        world.git(&["merge-base", "--is-ancestor", "main", "agent/sync"]);
        assert_eq!(world.git(&["show", "agent/skeletons:skeleton.txt"]), "AC1");
        assert_eq!(states(&world.show("disputed")), json!(["dismissed"]));
        assert_eq!(world.show("approved")["approval"]["reason"], "Good enough");

        assert_eq!(world.show("cancelling")["error"]["kind"], "cancelled");
        assert!(world.saved_paths("cancelling").contains("cancelling.txt"));

        requeued_tasks_go_on(&world);
        pull_requests_are_followed(&world, &forge);
    }
}

fn requeued_tasks_go_on(world: &World) {
    for id in ["rounds", "cancelling"] {
        world.galley(&["task", "requeue", id]).exits(0);
    }
    world.drain().exits(0);
    assert_committed(world, "rounds", "4");
    assert_committed(world, "cancelling", "1");
    let calls = calls(world);
    assert_eq!(calls["rounds"], ["executor 4", "supervisor 4"]);
    assert_eq!(calls["cancelling"], ["executor 1", "supervisor 1"]);

    let shown = world.show("rounds");
    assert_eq!(
        states(&shown),
        json!(["dismissed", "fixed", "dismissed", "fixed"])
    );
    assert_eq!(
        each(&shown["rounds"], "/addressed"),
        json!([[], ["F2"], [], ["F4"]])
    );
}

fn pull_requests_are_followed(world: &World, forge: &StandIn) {
    let pulls = forge.pulls();
    let branches: Vec<_> = pulls.iter().map(|pull| pull.branch.as_str()).collect();
    assert_eq!(branches, ["agent/opened", "agent/publish"]);
    for (id, pull) in ["opened", "publish"].into_iter().zip(&pulls) {
        let shown = world.show(id);
        assert_eq!(shown["status"], "pr_opened", "{shown:#}");
        assert_eq!(shown["commit"], pull.head);
        forge.merge(pull.number);
    }
    world.drain().exits(0);
    for id in ["opened", "publish"] {
        let shown = world.show(id);
        assert_eq!(shown["status"], "merged", "{shown:#}");
        assert_eq!(shown["worktree"], Value::Null);
        assert!(!calls(world).contains_key(id));
    }
}

#[test]
fn an_approved_task_that_its_release_could_not_publish_is_published_by_a_requeue() {
    let recorded = crate::checkout().join("cmd/galley/tests/roots/0.1.0-steps");
    let Some((world, forge)) = restore_with_forge(&recorded) else {
        return;
    };
    let approved = world.show("stuck")["commit"].clone();
    world.galley(&["task", "requeue", "stuck"]).exits(0);
    world.drain();

    let shown = world.show("stuck");
    assert_eq!(shown["status"], "pr_opened", "{}", shown["error"]);
    let pulls = forge.pulls();
    let pull = pulls.iter().find(|pull| pull.branch == "agent/stuck");
    assert_eq!(pull.expect("a pull request").head, approved);
    assert!(!calls(&world).contains_key("stuck"));
}

/// Also starts a forge with the recorded branches and pull requests. It is `None` without `gh`.
fn restore_with_forge(recorded: &Path) -> Option<(World, StandIn)> {
    let forge = StandIn::start(Vendor::GitHub)?;
    let mut world = restore(recorded);
    for (name, value) in forge.env() {
        world.set_env(&name, value);
    }
    let redirect = format!("url.{}.insteadOf", forge.bare().display());
    world.git(&["config", "--global", &redirect, &forge.remote_url()]);
    let bundle = recorded.join("remote.bundle");
    let fetch = [
        "fetch",
        bundle.to_str().unwrap(),
        "refs/heads/*:refs/heads/*",
    ];
    world.git_in(forge.bare(), &fetch);
    for pull in read_json(&world, "pulls.json").as_array().unwrap() {
        let [branch, base, body] = ["branch", "base", "body"].map(|key| text(&pull[key]));
        forge.open(ME, branch, base, body);
    }
    Some((world, forge))
}

/// Asserts that `now` has every field of `released`, with the same value. It may have more.
#[track_caller]
fn assert_keeps(now: &Value, released: &Value, place: &str) {
    match (now, released) {
        (Value::Object(now), Value::Object(released)) => {
            for (key, value) in released {
                assert!(now.contains_key(key), "{place}.{key} is gone");
                // The next command is advice, which a later version may improve.
                if key != "next" || value.is_null() || now[key].is_null() {
                    assert_keeps(&now[key], value, &format!("{place}.{key}"));
                }
            }
        }
        (Value::Array(now), Value::Array(released)) if now.len() == released.len() => {
            for (index, value) in released.iter().enumerate() {
                assert_keeps(&now[index], value, &format!("{place}[{index}]"));
            }
        }
        // The release went on calling a finding open after it was dismissed.
        (Value::String(now), Value::String(released)) if place.ends_with("error.message") => {
            assert_eq!(now.lines().count(), released.lines().count(), "{place}");
            for (now, released) in now.lines().zip(released.lines()) {
                match now.strip_suffix(" has been dismissed since.") {
                    Some(finding) => assert!(released.starts_with(finding), "{place}"),
                    None => assert_eq!(now, released, "{place} has changed"),
                }
            }
        }
        _ => assert_eq!(now, released, "{place} has changed"),
    }
}

/// Asserts that the task's branch holds what its executor wrote in `attempt`.
#[track_caller]
fn assert_committed(world: &World, id: &str, attempt: &str) {
    let shown = world.show(id);
    assert_eq!(shown["status"], "accepted", "{shown:#}");
    assert_eq!(shown["commit"], tip(world, id), "{id}");
    let tree = world.git(&["rev-parse", &format!("agent/{id}^{{tree}}")]);
    assert_eq!(shown["tree"], tree, "{id}");
    assert_eq!(shown["worktree"], Value::Null, "{id}");
    let written = world.git(&["show", &format!("agent/{id}:{id}.txt")]);
    assert_eq!(written, attempt, "{id}");
    assert!(world.root.join(format!("tasks/done/{id}.yaml")).exists());
}

fn tip(world: &World, id: &str) -> String {
    world.git(&["rev-parse", &format!("agent/{id}")])
}

/// The agent runs of each task since the root was restored.
fn calls(world: &World) -> BTreeMap<String, Vec<String>> {
    let mut calls = BTreeMap::<_, Vec<_>>::new();
    let log = fs::read_to_string(world.dir.join("calls")).unwrap();
    for line in log.lines() {
        let (id, run) = line.split_once(' ').unwrap();
        calls.entry(id.to_owned()).or_default().push(run.to_owned());
    }
    calls
}

fn read_json(world: &World, name: &str) -> Value {
    serde_json::from_slice(&fs::read(world.dir.join(name)).unwrap()).unwrap()
}
