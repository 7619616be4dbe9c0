//! Looking into a task's inbox without taking anything out of it.

use galley_contract::OrLog;
use galley_store::RunDir;
use galley_task::{Instruction, Message};

/// How soon the holder of a task's claim has to read its inbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// Once the step has ended.
    Later,
    /// At once, if the step yields to instructions.
    Redirect,
    /// At once.
    Stop,
}

/// The urgency of the most urgent message.
pub(crate) fn urgency(dir: &RunDir) -> Urgency {
    if dir.cancel_file().exists() {
        return Urgency::Stop;
    }
    let inbox = dir.inbox();
    let ids = inbox.ids().or_log("read an inbox").unwrap_or_default();
    let of_message = |id: &String| match inbox.read(id).or_log("read a message") {
        Some(Some(Message::Tell(Instruction { now: true, .. }))) => Urgency::Redirect,
        Some(Some(Message::Tell(_)) | None) => Urgency::Later,
        // The holder reports one that cannot be read.
        Some(Some(_)) | None => Urgency::Stop,
    };
    ids.iter().map(of_message).max().unwrap_or(Urgency::Later)
}

/// The instructions in the inbox, oldest first.
pub(crate) fn instructions(dir: &RunDir) -> Vec<Instruction> {
    let inbox = dir.inbox();
    let ids = inbox.ids().or_log("read an inbox").unwrap_or_default();
    let instruction = |id: &String| match inbox.read(id).or_log("read a message")?? {
        Message::Tell(instruction) => Some(instruction),
        _ => None,
    };
    ids.iter().filter_map(instruction).collect()
}
