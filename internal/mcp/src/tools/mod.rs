//! The tools. Each is the type of its arguments, whose doc comments are what a model reads.

mod diff;
mod list;
mod new_task;
mod review;
mod show;
mod steer;

use galley_contract::{Error, one_line};
use rmcp::model::ToolAnnotations;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::reply::Reply;
use crate::session::{Caller, Session};
use crate::{Result, schema};

/// The arguments of one tool, and what it does with them.
trait Tool: DeserializeOwned {
    const NAME: &str;
    /// Its name for people.
    const TITLE: &str;
    const DESCRIPTION: &str;
    const EFFECT: Effect;

    fn schema() -> Value;

    fn run(self, session: &Session, caller: &dyn Caller) -> Result<Reply>;
}

/// What a call can cost, which a client goes by when it decides whether to ask its user.
#[derive(PartialEq, Eq)]
enum Effect {
    Reads,
    StartsWork,
}

/// A tool as the handler sees it.
pub(crate) struct Entry {
    pub definition: rmcp::model::Tool,
    pub run: fn(Map<String, Value>, &Session, &dyn Caller) -> Result<Reply>,
}

pub(crate) fn all() -> Vec<Entry> {
    vec![
        entry::<new_task::ValidateTask>(),
        entry::<new_task::QueueTask>(),
        entry::<list::ListTasks>(),
        entry::<show::ShowTask>(),
        entry::<diff::TaskDiff>(),
        entry::<steer::TellTask>(),
        entry::<steer::AnswerQuestion>(),
        entry::<review::Review>(),
    ]
}

fn entry<T: Tool>() -> Entry {
    let only_reads = T::EFFECT == Effect::Reads;
    // Money that was spent cannot be had back, so work counts as destructive.
    let annotations = ToolAnnotations::with_title(T::TITLE)
        .read_only(only_reads)
        .idempotent(only_reads)
        .destructive(!only_reads)
        .open_world(!only_reads);
    let input = schema::for_input(T::schema());
    Entry {
        definition: rmcp::model::Tool::new(T::NAME, T::DESCRIPTION, input)
            .with_title(T::TITLE)
            .with_annotations(annotations),
        run: |arguments, session, caller| parse::<T>(arguments)?.run(session, caller),
    }
}

fn parse<T: Tool>(mut arguments: Map<String, Value>) -> Result<T> {
    // Some models fill in every argument, with null for those that they do not want.
    arguments.retain(|_, value| !value.is_null());
    serde_path_to_error::deserialize(Value::from(arguments)).map_err(|fault| {
        let fault = one_line(&fault.to_string(), 600);
        Error::invalid(format!("the arguments of {} are wrong: {fault}", T::NAME))
            .hint("Compare them with the tool's schema, and call it again")
    })
}
