//! Random results, commands and crashes. Set `GALLEY_TEST_SEEDS` for a longer search.

use std::collections::BTreeSet;

use fastrand::Rng;
use galley_contract::{FailureKind, Status};
use galley_task::*;
use jiff::Timestamp;
use serde_json::json;

use crate::engine::Engine;
use crate::events::*;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("GALLEY_TEST_SEEDS").map_or(40, |seeds| seeds.parse().unwrap())
}

struct Game {
    seed: u64,
    engine: Engine,
    task: Task,
    journal: Vec<Event>,
    /// What happened, for the report of a failure.
    trace: Vec<String>,
    steps: BTreeSet<&'static str>,
    attempts_since_renewal: u32,
    is_cancelled: bool,
}

impl Drop for Game {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let last = &self.trace[self.trace.len().saturating_sub(70)..];
            eprintln!("seed {} ended with: {}", self.seed, last.join(" "));
        }
    }
}

impl Game {
    fn play(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut settings = settings();
        settings.pr.enabled = rng.bool();
        settings.auto_land = rng.u8(..4) == 0;
        settings.limits.loop_budget = rng.u32(0..4);
        settings.limits.allow_no_change = seed.is_multiple_of(2);
        settings.limits.max_changed_paths = read(json!(2));
        settings.baseline = rng.bool();
        settings.checks = read(json!([{
            "id": "test", "commands": ["test"], "required": true, "retries": 0,
            "from_criterion": rng.bool(), "prove": true,
        }]));
        let mut game = Self {
            seed,
            engine: Engine {
                rng,
                settings,
                has_faults: true,
                passed: None,
            },
            task: Task::default(),
            journal: Vec::new(),
            trace: Vec::new(),
            steps: BTreeSet::new(),
            attempts_since_renewal: 0,
            is_cancelled: false,
        };
        game.record(queued());
        for _ in 0..200 {
            if !game.task.is_active() || game.engine.fault(40) {
                game.command();
            } else {
                game.step();
            }
        }
        game.engine.has_faults = false;
        for _ in 0..50 {
            if game.task.is_active() {
                game.step();
            }
        }
        assert!(!game.task.is_active(), "the task does not come to rest");
        game
    }

    fn record(&mut self, event: Event) {
        self.trace
            .push(json!(event)["event"].as_str().unwrap().to_owned());
        match &event {
            Event::Requeued { .. }
            | Event::Moved(_)
            | Event::Landing(LandingEvent::Replayed(_)) => self.attempts_since_renewal = 0,
            Event::Told(_) | Event::SubmittedByHand { .. } => self.attempts_since_renewal = 0,
            Event::AttemptStarted => self.attempts_since_renewal += 1,
            Event::CancelRequested { .. } => self.is_cancelled = true,
            Event::Stopped { .. } => self.is_cancelled = false,
            Event::Accepted { .. } => {
                assert!(
                    self.task.instructions.unheard().is_empty(),
                    "an instruction is lost"
                );
            }
            _ => {}
        }
        let budget = self.engine.settings.limits.loop_budget;
        assert!(
            budget == 0 || self.attempts_since_renewal <= budget,
            "over the budget"
        );
        self.journal.push(event.clone());
        self.task.apply(Timestamp::UNIX_EPOCH, event);
    }

    fn step(&mut self) {
        let Some(step) = next(&self.task) else {
            return self.record(Event::Started);
        };
        self.trace.push(format!("[{}]", <&str>::from(&step)));
        self.steps.insert((&step).into());
        assert_eq!(matches!(step, Step::Cancel(_)), self.is_cancelled);
        let mut events = self.engine.play(&step, &self.task);
        if self.engine.fault(12) {
            events.truncate(self.engine.rng.usize(..events.len()));
            events.push(Event::Parked { wait: None });
        }
        for event in events {
            self.record(event);
        }
    }

    fn command(&mut self) {
        let action = *self.engine.rng.choice(Action::ALL).unwrap();
        let status = self.task.status();
        // An instruction can arrive just after the task has ended.
        let is_late = action == Action::Tell && status != Status::Archived && self.engine.fault(4);
        let allowed = availability(&"t".parse().unwrap(), &self.task, status, action).into_result();
        if allowed.is_err() && !is_late {
            return;
        }
        let coin = self.engine.rng.bool();
        match action {
            Action::Cancel if status == Status::Queued => {
                self.record(stopped(FailureKind::Cancelled));
            }
            Action::Cancel => {
                let message = Message::Cancel {
                    actor: Actor::Terminal,
                };
                if let Some(event) = message.into_event(&self.task) {
                    self.record(event);
                }
            }
            Action::Tell => self.record(told(self.journal.len())),
            Action::Take if status == Status::Running => {
                let message = Message::Take {
                    actor: Actor::Terminal,
                };
                if let Some(event) = message.into_event(&self.task) {
                    self.record(event);
                }
            }
            // The daemon holds the claim, or is about to carry out the cancellation.
            _ if status == Status::Running || self.is_cancelled => {}
            _ if status == Status::PrOpened && self.engine.fault(2) => self.forge_event(),
            Action::Answer => self.record(answered()),
            Action::Take => {
                if self.task.checkout.is_some() {
                    self.record(Event::CheckedOut);
                }
                self.record(Event::Taken {
                    actor: Actor::Terminal,
                });
            }
            Action::Submit => self.record(submitted_by_hand()),
            Action::Revise => self.record(requeue(Some("More"), coin)),
            Action::Requeue => self.record(requeue(None, coin)),
            Action::Approve => {
                let base = self.task.work.base.clone().unwrap();
                self.record(configured(base, self.engine.settings.clone()));
                let staged = self.task.last_submitted().unwrap().staged().unwrap();
                if staged.check_paths(&self.engine.settings).is_ok() {
                    self.record(approved(staged.tree.clone()));
                }
            }
            Action::Dismiss => {
                let open = self
                    .task
                    .review
                    .ledger
                    .open_findings(&self.engine.settings.review);
                if let Some(finding) = open.first() {
                    let id = &finding.id;
                    let event =
                        json!({"event": "dismissed", "finding": id, "reason": "No", "by": "b"});
                    self.record(read(event));
                }
            }
            Action::Land => self.record(Event::Landing(LandingEvent::Requested {
                branch: "main".into(),
                actor: Actor::Terminal,
            })),
            Action::Archive => {
                if self
                    .task
                    .checkout
                    .as_ref()
                    .is_some_and(Checkout::owns_folder)
                {
                    self.record(Event::Released { kept: None });
                }
                self.record(Event::Archived);
            }
        }
    }

    fn forge_event(&mut self) {
        let id = self.journal.len().to_string();
        let event = match self.engine.rng.u32(..5) {
            0 => heard(&id, PullRequestCommand::Update),
            1 => heard(&id, PullRequestCommand::Revise("More".into())),
            2 => Event::Forge(ForgeEvent::CiFailed {
                head: commit(2),
                logs: vec![id],
            }),
            3 => Event::Forge(ForgeEvent::Ended(PullEnding::Closed)),
            _ => Event::Forge(ForgeEvent::Ended(PullEnding::Merged)),
        };
        self.record(event);
    }
}

#[test]
fn each_step_has_what_it_needs_and_the_task_comes_to_rest() {
    let mut steps = BTreeSet::<&str>::new();
    for seed in seeds() {
        let game = Game::play(seed);
        let replayed = Task::default().then(game.journal.clone());
        assert_eq!(format!("{replayed:?}"), format!("{:?}", game.task));
        steps.extend(&game.steps);
    }
    for step in [
        "sync",
        "baseline",
        "prove",
        "conclude",
        "commit_approved",
        "publish",
        "land",
        "finish",
        "cancel",
        "stop",
    ] {
        assert!(steps.contains(step), "no game reached {step}");
    }
}

#[test]
fn events_in_any_order_fold_without_a_panic() {
    let id = "t".parse().unwrap();
    for seed in seeds() {
        let mut events = Game::play(seed).journal.clone();
        events.extend(crate::stored::every_event());
        Rng::with_seed(seed).shuffle(&mut events);
        let mut task = Task::default();
        for event in events {
            task.apply(Timestamp::UNIX_EPOCH, event);
            assert_eq!(next(&task).is_some(), task.status() == Status::Running);
            availability(&id, &task, task.status(), Action::Approve);
        }
    }
}
