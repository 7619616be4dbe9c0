//! The task that mends what a review found.

use std::path::Path;

use galley_config::CriterionSpec;
use galley_contract::FindingState;

use super::{ReviewOptions, ReviewView};
use crate::services::Services;
use crate::{FindingView, Result, TaskOverrides, TaskSource, intake};

/// A task on the reviewed commit, with a criterion for each open finding. `None` if there is none.
pub(crate) fn fixing_task(
    services: &Services,
    folder: &Path,
    options: &ReviewOptions,
    view: &ReviewView,
) -> Result<Option<TaskSource>> {
    let is_to_mend = |finding: &&FindingView| {
        matches!(finding.state, FindingState::Open | FindingState::Disputed)
            && !finding.pre_existing
    };
    let criteria: Vec<CriterionSpec> = view
        .findings
        .iter()
        .filter(is_to_mend)
        .map(criterion)
        .collect();
    if criteria.is_empty() {
        return Ok(None);
    }
    let overrides = TaskOverrides {
        supervisor: options.supervisor.clone(),
        ..TaskOverrides::default()
    };
    let goal = format!("Fix the review findings on {}", view.subject);
    let source = intake::from_goal(services, &goal, folder, &overrides)?;
    let mut task = source.parse().finish()?;
    task.acceptance_criteria = criteria;
    task.worktree.base.clone_from(&options.head);
    Ok(Some(TaskSource {
        content: task.to_yaml().into_bytes(),
        ..source
    }))
}

fn criterion(finding: &FindingView) -> CriterionSpec {
    let place = match (&finding.file, finding.line) {
        (Some(file), Some(line)) => format!(" at {file}:{line}"),
        (Some(file), None) => format!(" in {file}"),
        (None, _) => String::new(),
    };
    let text = format!(
        "The fault that a reviewer reported{place} is gone: {}\n{}",
        finding.title, finding.detail
    );
    CriterionSpec {
        text: text.trim_end().to_owned(),
        ..CriterionSpec::default()
    }
}
