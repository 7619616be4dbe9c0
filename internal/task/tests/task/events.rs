//! Short ways to tell a history.

use galley_contract::{CommitId, Failure, FailureKind, Phase, Role, Settings, TreeId};
use galley_task::*;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub trait History {
    fn then(self, events: impl IntoIterator<Item = Event>) -> Self;
}

impl History for Task {
    fn then(mut self, events: impl IntoIterator<Item = Event>) -> Self {
        for event in events {
            let line = serde_json::to_string(&event).unwrap();
            self.apply(Timestamp::UNIX_EPOCH, serde_json::from_str(&line).unwrap());
        }
        self
    }
}

pub fn read<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn commit(number: u32) -> CommitId {
    format!("{number:040}").parse().unwrap()
}

pub fn tree(number: u32) -> TreeId {
    format!("{number:040}").parse().unwrap()
}

pub fn admitted() -> Box<AdmittedTask> {
    read(json!({"task": {"goal": "Do it"}, "repo": "/repo", "base": commit(1), "copies": []}))
}

pub fn queued() -> Event {
    Event::Queued {
        file: "t.yaml".into(),
        admitted: admitted(),
        reason: None,
        actor: None,
    }
}

pub fn requeue(request: Option<&str>, update: bool) -> Event {
    let request = request.map(str::to_owned);
    Event::Requeued {
        admitted: admitted(),
        reason: None,
        request,
        update,
        actor: None,
    }
}

/// Settings with a supervisor, pull requests and a budget of one attempt.
pub fn settings() -> Settings {
    let spec = admitted().spec;
    let resolved = galley_config::resolve(&spec, None, &Default::default(), &Default::default());
    let mut settings = resolved.settings;
    settings.pr.enabled = true;
    settings.limits.loop_budget = 1;
    settings.review.supervisor = Some(Default::default());
    settings
}

pub fn configured(base: CommitId, settings: Settings) -> Event {
    let rules = Some("rules".into());
    Event::Configured {
        base,
        settings: Box::new(settings),
        inputs: Vec::new(),
        rules,
        first_port: None,
    }
}

pub fn planned() -> Event {
    Event::WorktreePlanned(read(
        json!({"path": "/w", "branch": "b", "user_placed": false}),
    ))
}

pub fn ran(attempt: u32, role: Role, result: RunResult) -> Event {
    let run = AgentRun {
        role,
        name: role.to_string(),
        cli: "command".into(),
        model: None,
        stands_in_for: None,
        usage: Default::default(),
        duration_ms: 0,
        session: None,
    };
    Event::AgentRan {
        attempt,
        run,
        result,
    }
}

pub fn executed(attempt: u32) -> Event {
    ran(attempt, Role::Executor, RunResult::Executed(Box::default()))
}

pub fn asked(attempt: u32) -> Event {
    let answer = read(json!({"status": "needs_input", "questions": [{"text": "Which?"}]}));
    ran(attempt, Role::Executor, RunResult::Executed(answer))
}

pub fn told(id: usize) -> Event {
    Event::Told(Instruction {
        id: id.to_string(),
        text: "Also this".into(),
        now: false,
        actor: Actor::Terminal,
    })
}

pub fn submitted_by_hand() -> Event {
    Event::SubmittedByHand {
        admitted: admitted(),
        commit_message: None,
        actor: Actor::Terminal,
    }
}

pub fn answered() -> Event {
    Event::Answered {
        admitted: admitted(),
        text: "That one".into(),
        actor: Actor::Terminal,
    }
}

pub fn staged(attempt: u32, tree: TreeId, paths: &[&str]) -> Event {
    let seen = galley_review::Inspected::default();
    let staged = read(json!({"tree": tree, "paths": paths, "excluded": [], "seen": seen}));
    Event::Staged { attempt, staged }
}

pub fn failure(kind: FailureKind) -> Failure {
    Failure::new(Phase::Executor, kind, "It stopped")
}

pub fn stopped(kind: FailureKind) -> Event {
    Event::Stopped {
        failure: failure(kind),
    }
}

pub fn sent_back(attempt: u32, cause: Cause) -> Event {
    let rejection = Rejection::new(cause, failure(FailureKind::LoopBudgetExhausted));
    Event::SentBack { attempt, rejection }
}

pub fn approved(tree: TreeId) -> Event {
    Event::Approved(Approval {
        by: "person".into(),
        reason: None,
        tree,
        overruled: Vec::new(),
        left_out: None,
    })
}

pub fn published(commit: CommitId) -> Event {
    Event::Forge(ForgeEvent::Published {
        number: 1,
        url: "url".into(),
        commit,
    })
}

pub fn heard(id: &str, request: PullRequestCommand) -> Event {
    let command = CommandReceived {
        id: id.into(),
        author: "author".into(),
        request,
    };
    Event::Forge(ForgeEvent::CommandReceived(command))
}

pub fn position(merged: &[CommitId], conflicts: &[&str]) -> Position {
    read(json!({
        "base": commit(1), "head": commit(2), "tree": tree(3),
        "merged": merged, "conflicts": conflicts, "holds_work": true,
    }))
}
