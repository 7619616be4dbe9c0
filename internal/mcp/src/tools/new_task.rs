//! `validate_task` and `queue_task`, whose arguments are the keys of a task file.

use galley_config::{Diagnostic, Report, model_task_schema};
use galley_contract::{Error, TaskId};
use galley_engine::{Actor, Engine, Request, TaskSource};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Effect, Tool, show};
use crate::Result;
use crate::reply::{Reply, with_fix};
use crate::session::{Caller, Session};

#[derive(Deserialize)]
pub(super) struct ValidateTask(Map<String, Value>);

impl Tool for ValidateTask {
    const NAME: &str = "validate_task";
    const TITLE: &str = "Check a task";
    const DESCRIPTION: &str = "Report every error in a task, each with its fix, and change \
        nothing. It takes the same arguments as queue_task.";
    const EFFECT: Effect = Effect::Reads;

    fn schema() -> Value {
        model_task_schema()
    }

    fn run(self, session: &Session, _: &dyn Caller) -> Result<Reply> {
        let engine = session.configured()?;
        let source = engine.source_for_model(self.0, &session.options.folder)?;
        let (id, report) = check(&engine, &source)?;
        let result = json!({
            "valid": report.is_valid(),
            "id": id,
            "errors": describe(&report.errors, &source),
            "warnings": describe(&report.warnings, &source),
        });
        Ok(Reply::bounded(&result, "Check a smaller part of the task."))
    }
}

#[derive(Deserialize)]
pub(super) struct QueueTask(Map<String, Value>);

impl Tool for QueueTask {
    const NAME: &str = "queue_task";
    const TITLE: &str = "Queue a task";
    const DESCRIPTION: &str = "Queue a coding task. A daemon gives it to an agent in a worktree of \
        the last commit, runs the checks, has the change reviewed, and commits it to a branch. The \
        agent sees nothing of this conversation, so the task has to say everything. It spends the \
        user's money and runs each `check` on their machine: get their agreement first.";
    const EFFECT: Effect = Effect::StartsWork;

    fn schema() -> Value {
        model_task_schema()
    }

    fn run(self, session: &Session, _: &dyn Caller) -> Result<Reply> {
        let engine = session.configured()?.created()?;
        // Two calls at once must not make the same id of their goals.
        let _lock = engine.lock("drafts")?;
        let source = engine.source_for_model(self.0, &session.options.folder)?;
        let (_, report) = check(&engine, &source)?;
        if !report.is_valid() {
            let faults = describe(&report.errors, &source).join("\n");
            return Err(Error::invalid(format!("Nothing was queued.\n{faults}"))
                .hint("Fix the task, and check it with validate_task"));
        }
        let warnings = describe(&report.warnings, &source);
        let request = Request::Queue {
            source,
            reason: None,
            take: false,
        };
        let id = engine.handle(request, Actor::Model)?.into_task()?;
        show::standing(&engine, &id, warnings)
    }
}

/// The task's id if it could be queued now, and what there is to say about it.
fn check(engine: &Engine, source: &TaskSource) -> Result<(Option<TaskId>, Report)> {
    match engine.check_batch(std::slice::from_ref(source)) {
        Ok(batch) => Ok((batch.ids().pop(), batch.warnings)),
        Err(error) => match error.find_source::<Report>() {
            Some(report) => Ok((None, report.clone())),
            None => Err(error),
        },
    }
}

/// A sentence for each fault. One in the task goes by its key, since the caller saw no lines.
fn describe(faults: &[Diagnostic], source: &TaskSource) -> Vec<String> {
    let sentence = |fault: &Diagnostic| {
        let cause = if fault.file != source.name() {
            fault.to_string()
        } else if fault.path.is_empty() {
            fault.message.clone()
        } else {
            format!("{}: {}", fault.path, fault.message)
        };
        with_fix(&cause, &fault.fix)
    };
    faults.iter().map(sentence).collect()
}
