//! What can be asked of a task while someone else holds its claim.

use galley_contract::Stored;
use serde::{Deserialize, Serialize};

use crate::{Actor, Event, Instruction, Lifecycle, Task, Turn};

/// The stored form of one request in a task's inbox.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "message", rename_all = "snake_case")]
pub enum Message {
    Cancel { actor: Actor },
    Tell(Instruction),
    Take { actor: Actor },
}

impl Stored for Message {
    const VERSION: u32 = 1;
}

impl Message {
    /// The event that records this message, or `None` if it has come too late or twice.
    pub fn into_event(self, task: &Task) -> Option<Event> {
        let is_under_way = task.lifecycle == Lifecycle::Running && !task.is_accepted();
        match self {
            Self::Cancel { actor } => {
                let is_new = task.cancellation.is_none();
                (is_under_way && is_new).then_some(Event::CancelRequested { actor })
            }
            Self::Take { actor } => {
                let is_new = task.takeover.turn != Turn::Requested;
                (is_under_way && is_new).then_some(Event::TakeRequested { actor })
            }
            Self::Tell(instruction) => {
                (!task.instructions.contains(&instruction)).then_some(Event::Told(instruction))
            }
        }
    }
}
