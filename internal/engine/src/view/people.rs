//! What people have added to a task since it began.

use galley_store::RunDir;
use galley_task::{Instruction, Step, Task, next};
use serde::Serialize;

use crate::inbox;

/// Something that a person told a task while it was under way.
#[derive(Debug, Clone, Serialize)]
pub struct InstructionView {
    pub text: String,
    /// Whether it has yet to be passed on to the executor.
    pub waiting: bool,
}

/// The instructions in the journal, and then those that are still in the inbox.
pub(super) fn instructions(task: &Task, dir: &RunDir) -> Vec<InstructionView> {
    let view = |told: &Instruction, waiting| InstructionView {
        text: told.attributed_text(),
        waiting,
    };
    let recorded = &task.instructions;
    let is_executing = next(task) == Some(Step::Execute);
    let mut views = Vec::new();
    for told in &recorded.all {
        views.push(view(
            told,
            !is_executing && recorded.unheard().contains(told),
        ));
    }
    for told in inbox::instructions(dir) {
        if !recorded.contains(&told) {
            views.push(view(&told, true));
        }
    }
    views
}
