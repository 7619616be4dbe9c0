//! Checking a task's `depends_on`.

use std::collections::{BTreeMap, BTreeSet};

use galley_config::{Document, Task};
use galley_contract::TaskId;

use crate::services::Services;

/// What each of the tasks that are being checked together depends on.
pub(super) type Together = BTreeMap<TaskId, Vec<TaskId>>;

/// Adds an error if the task depends on itself through others.
pub(super) fn check_cycles(
    services: &Services,
    together: &Together,
    document: &mut Document<Task>,
) {
    let Some(Task {
        id: Some(id),
        depends_on,
        ..
    }) = &document.value
    else {
        return;
    };
    let others = depends_on.iter().filter(|other| *other != id);
    let mut chains: Vec<Vec<TaskId>> = others.map(|other| vec![other.clone()]).collect();
    let mut visited = BTreeSet::new();
    while let Some(chain) = chains.pop() {
        let Some(last) = chain.last() else { continue };
        if !visited.insert(last.clone()) {
            continue;
        }
        if last == id {
            let cycle: Vec<&str> = chain.iter().map(TaskId::as_str).collect();
            let cycle = cycle.join(" → ");
            let message = format!("these tasks depend on each other in a cycle: {id} → {cycle}");
            return document.error("depends_on", message, "Remove one of those dependencies");
        }
        let recorded = || Some(services.tasks.summary_if_readable(last)?.depends_on);
        let further = together.get(last).cloned().or_else(recorded);
        for next in further.unwrap_or_default() {
            chains.push([chain.as_slice(), &[next]].concat());
        }
    }
}

/// Adds a warning for each dependency that is neither among `together` nor known to the root.
pub(super) fn warn_of_unknown(
    services: &Services,
    together: &Together,
    document: &mut Document<Task>,
) {
    let depends_on = document.value.as_ref().map(|task| task.depends_on.clone());
    for (index, id) in depends_on.unwrap_or_default().iter().enumerate() {
        if !together.contains_key(id) && matches!(services.tasks.dependency(id), Ok(None)) {
            document.warn(
                &format!("depends_on[{index}]"),
                format!("{id} is not among these tasks, and has not been queued"),
                "Correct the id, or queue that task too; this one waits until then",
            );
        }
    }
}
