//! The fold and the choice of step, with no disk: each test tells a history, and asks what comes next.

use galley_config::{Profiles, Task, resolve};
use galley_contract::{CommitId, Failure, FailureKind, Phase, Role, Status, TreeId};
use galley_forge::{Command, Request};
use galley_store::Entry;
use jiff::Timestamp;

use super::*;

fn commit(number: u8) -> CommitId {
    format!("{number:040}").parse().unwrap()
}

fn tree(number: u8) -> TreeId {
    format!("{number:040}").parse().unwrap()
}

fn order() -> Box<Order> {
    let task = Task {
        goal: "Do it".into(),
        ..Task::default()
    };
    let (origin, folder, base_branch) = (None, None, None);
    Box::new(Order {
        task,
        origin,
        repo: "/repo".into(),
        folder,
        base: Some(commit(1)),
        base_branch,
        copies: vec![],
    })
}

impl State {
    /// Each event goes through its stored form.
    fn then(mut self, events: impl IntoIterator<Item = Event>) -> Self {
        for event in events {
            let line = serde_json::to_string(&Entry {
                at: Timestamp::UNIX_EPOCH,
                event,
            })
            .unwrap();
            self.apply(serde_json::from_str(&line).unwrap());
        }
        self
    }

    fn requeued(self, update: bool) -> Self {
        self.then([
            Event::Requeued {
                order: order(),
                reason: None,
                request: None,
                update,
            },
            Event::Started,
            configured(),
        ])
    }
}

fn configured() -> Event {
    let mut settings = resolve(
        &order().task,
        None,
        &Profiles::default(),
        &Default::default(),
    )
    .settings;
    (settings.pr.enabled, settings.limits.loop_budget) = (true, 1);
    Event::Configured {
        base: commit(1),
        settings: Box::new(settings),
        inputs: Vec::new(),
    }
}

fn staged(number: u8) -> Event {
    let (paths, seen) = (vec!["a".parse().unwrap()], Default::default());
    let staged = Staged {
        tree: tree(number),
        paths,
        excluded: vec![],
        seen,
        unresolved: None,
        hook_refusal: None,
    };
    Event::Staged(Box::new(staged))
}

fn stopped(kind: FailureKind) -> Event {
    Event::Stopped {
        failure: Failure::new(Phase::Publish, kind, "It stopped"),
    }
}

fn heard(id: &str, request: Request) -> Event {
    Event::Pull(PullEvent::Heard(Command {
        id: id.into(),
        author: "author".into(),
        request,
    }))
}

fn moved(merged: &[CommitId], conflicts: &[&str]) -> [Event; 3] {
    let position = Position {
        taken_in: None,
        base: commit(1),
        head: commit(2),
        tree: tree(3),
        merged: merged.to_vec(),
        conflicts: conflicts.iter().map(|path| path.parse().unwrap()).collect(),
        holds_work: true,
        subject: None,
    };
    [Event::Moved(position), Event::Synced, Event::CheckedOut]
}

fn submitted() -> State {
    let (name, cli, usage) = ("executor".into(), "command".into(), Default::default());
    let run = AgentRun {
        role: Role::Executor,
        name,
        cli,
        usage,
        duration_ms: 0,
        session: None,
    };
    State::default().then([
        Event::Queued {
            file: "t.yaml".into(),
            order: order(),
            reason: None,
        },
        Event::Started,
        configured(),
        Event::CheckedOut,
        Event::Prepared { tree: tree(1) },
        Event::AttemptStarted,
        Event::AgentRan {
            run,
            result: RunResult::Executed(Box::default()),
        },
        staged(2),
    ])
}

fn committed() -> State {
    submitted().then([Event::Accepted {
        tree: tree(2),
        commit: Some(commit(2)),
    }])
}

fn opened() -> State {
    let published = PullEvent::Published {
        number: 1,
        url: "url".into(),
        commit: commit(2),
    };
    committed().then([
        Event::Pull(published),
        Event::Released {
            kept: Some("it is open".into()),
        },
        Event::Finished,
    ])
}

#[test]
fn a_commit_is_published_before_the_task_rests() {
    assert_eq!(next(&committed()), Some(Step::Publish));
    assert_eq!(
        (opened().status(), next(&opened())),
        (Status::PrOpened, None)
    );
    assert_eq!(
        opened()
            .then([Event::Pull(PullEvent::Ended(Ending::Merged))])
            .status(),
        Status::Merged
    );
}

#[test]
fn a_requeue_after_a_failed_publish_only_publishes() {
    assert_eq!(
        next(
            &committed()
                .then([stopped(FailureKind::PublishFailed)])
                .requeued(false)
        ),
        Some(Step::Publish)
    );
}

#[test]
fn a_command_counts_once_and_only_from_the_next_requeue() {
    let more = || heard("7", Request::Revise("more".into()));
    let state = opened().then([
        more(),
        more(),
        heard("8", Request::Denied),
        heard("9", Request::Revise(String::new())),
    ]);
    assert!(state.requests.is_empty());
    let state = state.requeued(false).then([Event::CheckedOut]);
    assert_eq!(
        (state.requests.as_slice(), next(&state)),
        (&["more".to_owned()][..], Some(Step::Sync))
    );
    assert_eq!(next(&state.then([Event::Synced])), Some(Step::StartAttempt));
}

#[test]
fn an_update_calls_the_executor_only_for_conflicts() {
    let updating = || opened().requeued(true).then([Event::CheckedOut]);
    assert_eq!(next(&updating().then([Event::Synced])), Some(Step::Release));
    assert_eq!(
        next(&updating().then(moved(&[commit(9)], &["a"]))),
        Some(Step::StartAttempt)
    );
    let clean = updating().then(moved(&[commit(9)], &[]));
    assert_eq!(next(&clean), Some(Step::SetUp));
    let clean = clean.then([Event::Prepared { tree: tree(3) }]);
    assert_eq!(next(&clean), Some(Step::Stage));

    let failed_check = Setback::new(
        Cause::Check,
        Phase::Checks,
        FailureKind::LoopBudgetExhausted,
        "It failed".into(),
    );
    let sent_back = clean.then([staged(3), Event::SentBack(failed_check)]);
    assert_eq!(
        next(&sent_back),
        Some(Step::StartAttempt),
        "the merge used none of the budget"
    );
}

#[test]
fn an_update_outlasts_a_failed_fetch() {
    let state = opened()
        .requeued(true)
        .then([Event::CheckedOut, stopped(FailureKind::WorkspaceFailed)])
        .requeued(false);
    assert_eq!((next(&state), state.update_due), (Some(Step::Sync), true));
}

#[test]
fn no_submission_or_approval_survives_a_move() {
    let approval = Approval {
        by: "person".into(),
        reason: None,
        tree: tree(2),
        overruled: Vec::new(),
    };
    let state = submitted()
        .then([Event::Approved(approval)])
        .then(moved(&[], &[]));
    let state = state.then([Event::Prepared { tree: tree(3) }]);
    assert_eq!(next(&state), Some(Step::Stage));
    assert_eq!(
        next(&state.then([staged(3)])),
        Some(Step::Check),
        "the same work on a new base is not a lack of progress"
    );
}

#[test]
fn the_files_follow_a_move_even_after_a_crash() {
    let [recorded, ..] = moved(&[commit(9)], &["a"]);
    assert_eq!(
        next(&committed().then([Event::SyncWanted { update: false }, recorded])),
        Some(Step::CheckOut)
    );
}
