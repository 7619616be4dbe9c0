//! Each test tells a history, and asks what comes next.

use galley_contract::{CommitId, FailureKind, Status};
use galley_task::PullRequestCommand::{Denied, Revise};
use galley_task::*;
use serde_json::json;

use crate::events::*;

fn requeued(task: Task, update: bool) -> Task {
    task.then([
        requeue(None, update),
        Event::Started,
        configured(commit(1), settings()),
    ])
}

fn moved(merged: &[CommitId], conflicts: &[&str]) -> [Event; 3] {
    [
        Event::Moved(position(merged, conflicts)),
        Event::Synced,
        Event::CheckedOut,
    ]
}

fn submitted() -> Task {
    Task::default().then([
        queued(),
        Event::Started,
        configured(commit(1), settings()),
        planned(),
        Event::CheckedOut,
        Event::Prepared { tree: tree(1) },
        Event::AttemptStarted,
        executed(1),
        staged(1, tree(2), &["a"]),
    ])
}

fn accepted(attempt: u32) -> Event {
    Event::Accepted {
        attempt,
        tree: tree(2),
        commit: Some(commit(2)),
    }
}

fn committed() -> Task {
    submitted().then([accepted(1)])
}

fn opened() -> Task {
    let released = Event::Released {
        kept: Some("it is open".into()),
    };
    committed().then([published(commit(2)), released, Event::Finished])
}

fn ended(ending: PullEnding) -> Task {
    opened().then([Event::Forge(ForgeEvent::Ended(ending))])
}

/// Attempt 1 is approved after attempt 2 was cancelled. Events call it `attempt`.
fn approved_after_cancel(attempt: u32) -> Task {
    let task = submitted().then([
        sent_back(attempt, Cause::Review),
        Event::AttemptStarted,
        Event::CancelRequested {
            actor: Actor::Terminal,
        },
        stopped(FailureKind::Cancelled),
        approved(tree(2)),
    ]);
    assert_eq!(next(&task), Some(Step::CommitApproved));
    task.then([accepted(attempt)])
}

#[test]
fn a_commit_is_published_before_the_task_rests() {
    assert_eq!(next(&committed()), Some(Step::Publish));
    assert_eq!(
        (opened().status(), next(&opened())),
        (Status::PrOpened, None)
    );
    assert_eq!(ended(PullEnding::Merged).status(), Status::Merged);
}

#[test]
fn an_attempt_approved_after_a_later_one_was_cancelled_is_published() {
    // An event of version 1 names no attempt, which reads as 0.
    for attempt in [1, 0] {
        let task = approved_after_cancel(attempt);
        assert_eq!(next(&task), Some(Step::Publish));
        assert_eq!(task.latest_attempt().unwrap().tree(), Some(&tree(2)));
        assert_eq!(task.attempts[1].standing, AttemptStanding::Abandoned);
    }
}

#[test]
fn a_requeue_after_a_failed_publish_only_publishes() {
    for task in [
        committed(),
        approved_after_cancel(1),
        approved_after_cancel(0),
    ] {
        let task = requeued(task.then([stopped(FailureKind::PublishFailed)]), false);
        assert_eq!(next(&task), Some(Step::Publish));
        assert_eq!(
            next(&task.then([published(commit(2))])),
            Some(Step::Release)
        );
    }
}

#[test]
fn a_command_counts_once_and_only_from_the_next_requeue() {
    let more = || heard("7", Revise("more".into()));
    let task = opened().then([
        more(),
        more(),
        heard("8", Denied),
        heard("9", Revise("".into())),
    ]);
    assert!(task.revision_requests.is_empty());
    let task = requeued(task, false).then([Event::CheckedOut]);
    assert_eq!(task.revision_requests, ["more"]);
    assert_eq!(next(&task), Some(Step::Sync));
    assert_eq!(next(&task.then([Event::Synced])), Some(Step::StartAttempt));
}

#[test]
fn an_update_calls_the_executor_only_for_conflicts() {
    let updating = || requeued(opened(), true).then([Event::CheckedOut]);
    assert_eq!(next(&updating().then([Event::Synced])), Some(Step::Release));
    assert_eq!(
        next(&updating().then(moved(&[commit(9)], &["a"]))),
        Some(Step::StartAttempt)
    );
    let clean = updating().then(moved(&[commit(9)], &[]));
    assert_eq!(next(&clean), Some(Step::SetUp));
    let clean = clean.then([Event::Prepared { tree: tree(3) }]);
    assert_eq!(next(&clean), Some(Step::Stage));
    let failed = clean.then([staged(2, tree(3), &["a"]), sent_back(2, Cause::Check)]);
    assert_eq!(
        next(&failed),
        Some(Step::StartAttempt),
        "the merge used none of the budget"
    );
}

#[test]
fn an_update_outlasts_a_failed_fetch() {
    let failed_fetch = [Event::CheckedOut, stopped(FailureKind::WorkspaceFailed)];
    let task = requeued(requeued(opened(), true).then(failed_fetch), false);
    assert_eq!(next(&task), Some(Step::Sync));
    assert_eq!(task.work.sync, Some(SyncScope::BranchAndBase));
}

#[test]
fn no_submission_or_approval_survives_a_move() {
    let task = submitted().then([approved(tree(2))]).then(moved(&[], &[]));
    let task = task.then([Event::Prepared { tree: tree(3) }]);
    assert_eq!(next(&task), Some(Step::Stage));
    assert_eq!(
        next(&task.then([staged(1, tree(3), &["a"])])),
        Some(Step::Check)
    );
}

#[test]
fn the_files_follow_a_move_even_after_a_crash() {
    let [recorded, ..] = moved(&[commit(9)], &["a"]);
    let task = committed().then([Event::SyncWanted { update: false }, recorded]);
    assert_eq!(next(&task), Some(Step::CheckOut));
}

#[test]
fn a_request_passes_over_the_id_of_a_criterion() {
    let mut task = submitted().then([requeue(Some("one"), false), requeue(Some("two"), false)]);
    let mut admitted = admitted();
    admitted.spec.acceptance_criteria = read(json!([{"id": "R1", "text": "Own"}]));
    task.admitted = Some(admitted.into());
    let criteria = task.criteria();
    let named: Vec<_> = criteria
        .iter()
        .map(|it| format!("{} {}", it.id, it.text))
        .collect();
    assert_eq!(named, ["R1 Own", "R2 one", "R3 two"]);
}

#[test]
fn a_changed_supervisor_reopens_the_round() {
    let checked = || Event::Checked {
        attempt: 1,
        results: Vec::new(),
        checkout: None,
        lent: Vec::new(),
    };
    let mut task = submitted().then([checked()]);
    while next(&task) == Some(Step::Review) {
        let event = crate::engine::review(&task, true);
        task = task.then([event]);
    }
    let task = requeued(task.then([stopped(FailureKind::FinalizeFailed)]), false).then([checked()]);
    assert_eq!(next(&task), Some(Step::Conclude));
    let mut changed = settings();
    changed.review.supervisor.as_mut().unwrap().model = Some("another".into());
    let task = task.then([configured(commit(1), changed)]);
    assert_eq!(next(&task), Some(Step::Review));
    assert!(matches!(
        crate::engine::review(&task, true),
        Event::AgentRan { .. }
    ));
}

#[test]
fn each_status_offers_its_own_actions() {
    let failed = |kind| submitted().then([stopped(kind)]);
    // Revise, approve, requeue, dismiss, cancel, archive: offered (+), allowed (.) or refused (-).
    let table = [
        (Task::default().then([queued()]), ".-..+.-"),
        (submitted(), ".-..+.-"),
        (failed(FailureKind::LoopBudgetExhausted), "++++-+-"),
        (failed(FailureKind::Cancelled), "++++-+-"),
        (failed(FailureKind::HumanDecision), "++++-+-"),
        (
            committed().then([stopped(FailureKind::PublishFailed)]),
            "+-++-+.",
        ),
        (
            Task::default().then([queued(), stopped(FailureKind::SetupFailed)]),
            ".-++-+-",
        ),
        (committed().then([Event::Finished]), "+-.+-++"),
        (opened(), "+-.+-+-"),
        (ended(PullEnding::Merged), ".-..-+-"),
        (ended(PullEnding::Closed), ".-..-+-"),
        (opened().then([Event::Archived]), ".-+.-.-"),
    ];
    let id = "t".parse().unwrap();
    let signs = |task: &Task, status| -> String {
        let sign = |action: &Action| match availability(&id, task, status, *action) {
            Availability::Offered => '+',
            Availability::Allowed => '.',
            Availability::Refused(_) => '-',
        };
        use Action::{Approve, Archive, Cancel, Dismiss, Land, Requeue, Revise};
        let actions = [Revise, Approve, Requeue, Dismiss, Cancel, Archive, Land];
        actions.iter().map(sign).collect()
    };
    for (task, expected) in table {
        assert_eq!(
            signs(&task, task.status()),
            expected,
            "{:?}",
            task.lifecycle
        );
    }
    assert_eq!(signs(&Task::default(), Status::Draft), ".-+.-+-");
}

#[test]
fn a_cancellation_is_recorded_once_and_only_while_it_can_act() {
    let cancel = |task: &Task| {
        Message::Cancel {
            actor: Actor::Dashboard,
        }
        .into_event(task)
    };
    let cancelling = submitted().then(cancel(&submitted()));
    assert_eq!(cancelling.cancellation, Some(Actor::Dashboard));
    assert!(matches!(next(&cancelling), Some(Step::Cancel(_))));
    let failed = submitted().then([stopped(FailureKind::HardStop)]);
    for task in [cancelling, committed(), opened(), failed] {
        assert!(cancel(&task).is_none(), "{:?}", task.lifecycle);
    }
}

#[test]
fn an_attempt_approved_after_a_requeue_and_a_cancellation_is_published() {
    for attempt in [1, 0] {
        let rejected = submitted().then([
            sent_back(attempt, Cause::Review),
            stopped(FailureKind::LoopBudgetExhausted),
        ]);
        let task = requeued(rejected, false).then([
            Event::AttemptStarted,
            stopped(FailureKind::Cancelled),
            approved(tree(2)),
            accepted(attempt),
        ]);
        assert_eq!(next(&task), Some(Step::Publish));
    }
}

#[test]
fn a_conflict_in_a_persons_submission_goes_back_to_the_person() {
    let task = submitted()
        .then([
            stopped(FailureKind::Cancelled),
            submitted_by_hand(),
            Event::Started,
        ])
        .then(moved(&[], &["a"]))
        .then([configured(commit(1), settings())]);
    let Some(Step::Stop(failure)) = next(&task) else {
        panic!("{:?}", next(&task));
    };
    assert_eq!(failure.kind, FailureKind::MergeConflict);
}

#[test]
fn a_models_instruction_ends_a_persons_leave_to_land() {
    let may_land_after = |actor| {
        let requested = LandingEvent::Requested {
            branch: "main".into(),
            actor: Actor::Terminal,
        };
        let instruction = Instruction {
            id: "1".into(),
            text: "Also this".into(),
            now: false,
            actor,
        };
        let task = committed().then([
            Event::Finished,
            Event::Landing(requested),
            Event::Told(instruction),
        ]);
        task.landing.run == LandingRun::Requested
    };
    assert!(may_land_after(Actor::Terminal));
    assert!(!may_land_after(Actor::Model));
}
