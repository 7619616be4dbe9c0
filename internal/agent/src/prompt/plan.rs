//! The planner's prompt.

use galley_contract::PlanRequest;
use minijinja::context;

use super::markdown::{bullets, code, code_list, fence, output};
use super::{MAX_FEEDBACK_BYTES, commands, render};

pub(crate) fn plan(request: &PlanRequest) -> String {
    let previous = request.previous.as_ref();
    let previous = previous.map(|answer| format!("{:#}", serde_json::json!(answer)));
    let values = context! {
        // A to-do list has headings of its own.
        goal => fence("markdown", request.goal.trim()),
        max_tasks => request.max_tasks,
        checks => bullets(request.checks.iter().map(|command| code(command))),
        commands => commands(&request.commands),
        forbidden => code_list(&request.forbidden_paths),
        faults => output(&request.faults.join("\n"), MAX_FEEDBACK_BYTES),
        previous => fence("json", &previous.unwrap_or_default()),
    };
    render(include_str!("../../prompts/planner.md"), values)
}
