//! A simulated engine. It gives the events of a step, and asserts that the step has what it needs.

use fastrand::Rng;
use galley_contract::{FailureKind, RepoPath, Role, Settings, TreeId};
use galley_review::{Decision, Gate, Source};
use galley_task::*;
use jiff::Timestamp;
use serde_json::json;

use crate::events::*;

struct NoFiles;

impl Source for NoFiles {
    fn text(&self, _: &TreeId, _: &RepoPath) -> Option<String> {
        None
    }
}

/// The supervisor's answer if that is due, and else the close of the round.
pub fn review(task: &Task, accepts: bool) -> Event {
    let attempt = task.latest_attempt().unwrap();
    let settings = &task.settings().unwrap().review;
    let ledger = &task.review.ledger;
    let plan = RoundPlan {
        settings,
        subject: &task.subject(attempt).expect("a submission"),
        panel: task
            .review
            .panel(settings, &attempt.staged().unwrap().paths),
        ledger,
        round: task.review.open_round().unwrap(),
        insist: ledger.round() == task.earlier_rounds && !task.recent_attempts().is_empty(),
    };
    if plan.due().is_empty() {
        let changes = plan
            .close(Timestamp::UNIX_EPOCH, &NoFiles)
            .changes_since(ledger);
        return Event::RoundClosed {
            attempt: attempt.number,
            changes: Box::new(changes),
        };
    }
    let verdict = if accepts {
        let ids = task.criteria().into_iter().map(|criterion| criterion.id);
        let rulings: Vec<_> = ids
            .map(|id| json!({"id": id, "status": "satisfied"}))
            .collect();
        let open = ledger.open_findings(settings);
        let fixes: Vec<_> = open
            .iter()
            .map(|it| json!({"id": it.id, "status": "fixed"}))
            .collect();
        json!({"status": "accepted", "acceptance": rulings, "fix_verifications": fixes})
    } else {
        json!({"status": "needs_revision", "findings": [{"severity": "high", "title": "Wrong"}]})
    };
    let answer = read(json!({"reviewer": "supervisor", "verdict": verdict, "unopened": []}));
    ran(
        attempt.number,
        Role::Supervisor,
        RunResult::Reviewed(answer),
    )
}

pub struct Engine {
    pub rng: Rng,
    pub settings: Settings,
    /// Whether things still go wrong.
    pub has_faults: bool,
    /// The last tree whose checks were reported to pass.
    pub passed: Option<TreeId>,
}

impl Engine {
    pub fn fault(&mut self, one_in: u32) -> bool {
        self.has_faults && self.rng.u32(..one_in) == 0
    }

    fn new_id(&mut self) -> u32 {
        self.rng.u32(10..)
    }

    pub fn play(&mut self, step: &Step, task: &Task) -> Vec<Event> {
        assert_needs(step, task);
        if step.takes_time() && self.fault(40) {
            return vec![stopped(step.failure_kind().1)];
        }
        if step.takes_time() && task.has_worktree() && self.fault(60) {
            return vec![Event::WorktreeLost];
        }
        let attempt = task.latest_attempt().map_or(0, |attempt| attempt.number);
        let event = match step {
            Step::Configure => configured(
                task.work.base.clone().unwrap_or(commit(1)),
                self.settings.clone(),
            ),
            Step::CheckOut if task.checkout.as_ref().is_some_and(Checkout::owns_folder) => {
                Event::CheckedOut
            }
            Step::CheckOut => planned(),
            Step::Sync if self.fault(2) => return vec![self.moved(task), Event::Synced],
            Step::Sync => Event::Synced,
            Step::SetUp => Event::Prepared {
                tree: task.work.tree.clone().unwrap_or(tree(1)),
            },
            Step::Baseline => Event::BaselineChecked {
                passed: Vec::new(),
                failed: Vec::new(),
                stop: self
                    .fault(2)
                    .then(|| failure(FailureKind::CheckFailsOnBase)),
            },
            Step::Prove => {
                let result = if self.fault(3) {
                    "passes_without_change"
                } else {
                    "fails_without_change"
                };
                Event::Proved {
                    attempt,
                    proof: read(json!([{"check": "test", "result": result}])),
                }
            }
            Step::WriteSkeletons => Event::SkeletonsAccepted {
                tree: tree(self.new_id()),
            },
            Step::StartAttempt => Event::AttemptStarted,
            Step::Execute | Step::Check | Step::Review if self.fault(40) => Event::Confined {
                sandbox: galley_contract::Confinement::Full,
            },
            Step::Execute | Step::Check | Step::Review if self.fault(40) => Event::Parked {
                wait: Some(WaitReason::Sandbox {
                    mode: galley_contract::SandboxMode::Auto,
                    mode_in_root: galley_contract::SandboxMode::Auto,
                    cause: "none starts".into(),
                }),
            },
            Step::Execute if self.fault(8) => {
                let wait = Some(WaitReason::Provider("limited".into()));
                return vec![
                    ran(attempt, Role::Executor, RunResult::Void),
                    Event::Parked { wait },
                ];
            }
            Step::Execute if self.fault(8) => {
                let crash = failure(FailureKind::ExecutorFailed);
                ran(attempt, Role::Executor, RunResult::Crashed(crash))
            }
            Step::Execute if self.fault(8) => asked(attempt),
            Step::Execute => executed(attempt),
            Step::Stage if self.fault(8) => {
                staged(attempt, task.work.tree.clone().unwrap(), &["a"])
            }
            Step::Stage if self.fault(8) => staged(attempt, tree(self.new_id()), &["a", "b", "c"]),
            Step::Stage if task.commit().is_none() && self.fault(8) => {
                staged(attempt, tree(1), &[])
            }
            Step::Stage => staged(attempt, tree(self.new_id()), &["a"]),
            Step::Check | Step::Review if self.fault(20) => Event::Unstaged {
                attempt,
                by_hook: false,
            },
            Step::Check => self.check(task.latest_attempt().unwrap()),
            Step::CheckOnBase => sent_back(attempt, Cause::Check),
            Step::Review => review(task, !self.fault(3)),
            Step::Conclude => self.conclude(task),
            Step::AcceptUnchanged => Event::Accepted {
                attempt,
                tree: task.work.tree.clone().unwrap(),
                commit: None,
            },
            Step::CommitApproved => self.accept(task.last_submitted().unwrap()),
            Step::Publish if self.fault(5) => stopped(FailureKind::PublishFailed),
            Step::Publish if self.fault(5) => Event::SyncWanted {
                update: self.rng.bool(),
            },
            Step::Publish => {
                let commit = task.commit().unwrap().clone();
                let pushed = Event::Forge(ForgeEvent::Pushed {
                    commit: commit.clone(),
                });
                return vec![pushed, published(commit)];
            }
            Step::Land => self.land(task),
            Step::Release => Event::Released {
                kept: task.forge.open_pull().map(|_| "open".into()),
            },
            Step::Finish => Event::Finished,
            Step::SendBack(rejection) => Event::SentBack {
                attempt,
                rejection: rejection.clone(),
            },
            Step::Cancel(_) => stopped(FailureKind::Cancelled),
            Step::Stop(failure) => Event::Stopped {
                failure: failure.clone(),
            },
        };
        vec![event]
    }

    fn moved(&mut self, task: &Task) -> Event {
        let base = commit(self.new_id());
        let merged: Vec<_> = task.commit().iter().map(|_| base.clone()).collect();
        let conflicts: &[&str] = if self.rng.bool() { &["a"] } else { &[] };
        Event::Moved(Position {
            base,
            tree: tree(self.new_id()),
            ..position(&merged, conflicts)
        })
    }

    fn land(&mut self, task: &Task) -> Event {
        let accepted = task.landing.acceptance.clone().expect("a commit");
        let event = if !task.may_move_branch(task.settings().unwrap()) || self.fault(6) {
            LandingEvent::Held {
                reason: "Something is in the way".into(),
            }
        } else if self.fault(2) {
            let conflicts: &[&str] = if self.rng.bool() { &["a"] } else { &[] };
            LandingEvent::Replayed(Box::new(Replayed {
                branch: "main".into(),
                position: Position {
                    base: commit(self.new_id()),
                    head: accepted.commit,
                    tree: tree(self.new_id()),
                    holds_work: true,
                    ..position(&[], conflicts)
                },
                same_patch: conflicts.is_empty() && self.rng.bool(),
                incoming: Vec::new(),
                message: "Do it".into(),
                author: None,
            }))
        } else {
            LandingEvent::Landed(Landed {
                branch: "main".into(),
                commit: accepted.commit,
                tree: accepted.tree,
                by_hand: false,
            })
        };
        Event::Landing(event)
    }

    fn check(&mut self, attempt: &Attempt) -> Event {
        let passed = !self.fault(4);
        self.passed = if passed {
            attempt.tree().cloned()
        } else {
            None
        };
        let results = read(json!([{
            "id": "test", "command": "test", "required": true, "passed": passed, "flaky": false,
            "failed_commands": [], "output": "", "duration_ms": 0, "log": "log",
        }]));
        Event::Checked {
            attempt: attempt.number,
            results,
            checkout: None,
            lent: Vec::new(),
        }
    }

    fn conclude(&mut self, task: &Task) -> Event {
        let attempt = task.latest_attempt().unwrap();
        let staged = attempt.staged().unwrap();
        let settings = task.settings().unwrap();
        let subject = task.subject(attempt).unwrap();
        let ledger = &task.review.ledger;
        assert_eq!(
            self.passed.as_ref(),
            Some(&staged.tree),
            "the checks did not pass this tree"
        );
        if task.carried_judgement(attempt).is_some() {
            assert_eq!(
                attempt.author,
                Author::Merge,
                "an agent's work was not reviewed"
            );
            return self.accept(attempt);
        }
        assert!(task.review.open_round().is_none(), "the round is open");
        assert_eq!(
            ledger.supervisor().map(|standing| &standing.subject),
            Some(&subject)
        );
        let gate = Gate {
            ledger,
            subject: &subject,
            panel: &task.review.panel(&settings.review, &staged.paths),
            criteria: &task.criteria(),
            checks: &settings.checks,
            results: attempt.checks().unwrap(),
            since_round: task.earlier_rounds,
        };
        match gate.decide(&staged.check_paths(settings).expect("open path rules")) {
            Decision::Accept(_) if self.fault(10) => sent_back(attempt.number, Cause::Hook),
            Decision::Accept(_) => self.accept(attempt),
            Decision::CatchUp(reviewers) => Event::CatchUpWanted { reviewers },
            Decision::Revise { .. } => sent_back(attempt.number, Cause::Review),
            _ => sent_back(attempt.number, Cause::Escalation),
        }
    }

    /// A simulated commit has the same id as its tree.
    fn accept(&self, attempt: &Attempt) -> Event {
        let tree = attempt.tree().unwrap().clone();
        Event::Accepted {
            attempt: attempt.number,
            commit: Some(read(json!(tree))),
            tree,
        }
    }
}

fn assert_needs(step: &Step, task: &Task) {
    assert!(task.admitted.is_some());
    match step {
        Step::Configure | Step::Cancel(_) => return,
        Step::Stop(failure) if failure.kind.holds_for_person() => return,
        Step::CheckOut => return assert!(task.settings().is_some() && task.work.base.is_some()),
        Step::Land | Step::Release | Step::Finish => {
            return assert!(task.is_accepted() && task.checkout.is_some());
        }
        _ => {}
    }
    let checkout = task.checkout.as_ref().expect("a checkout");
    assert!(checkout.has_worktree() && !checkout.files_lag() && !checkout.is_released());
    assert!(checkout.is_set_up() || matches!(step, Step::Sync | Step::SetUp));
    assert!(*step != Step::Execute || task.takeover.turn == Turn::Executor);
    let attempt = || task.current_attempt().expect("an attempt");
    match step {
        Step::Execute => assert!(attempt().execution().is_none() && task.questions.open.is_empty()),
        Step::StartAttempt => assert_eq!(task.takeover.turn, Turn::Executor),
        Step::Stage => assert!(attempt().execution().is_some()),
        Step::Check | Step::CheckOnBase | Step::Prove | Step::Review | Step::Conclude => {
            assert_eq!(
                attempt().tree(),
                task.work.tree.as_ref(),
                "the submission is stale"
            );
        }
        Step::AcceptUnchanged => {
            assert!(attempt().staged().unwrap().paths.is_empty());
            assert!(attempt().checks().is_some() && attempt().failed_checks().next().is_none());
        }
        Step::CommitApproved => {
            let approved = &task.approval.as_ref().unwrap().tree;
            assert_eq!(task.last_submitted().unwrap().tree(), Some(approved));
        }
        Step::Publish => {
            assert!(attempt().was_accepted());
            assert_eq!(
                json!(task.commit().unwrap()),
                json!(attempt().tree().unwrap())
            );
        }
        _ => {}
    }
}
