//! Holding a task that a model wrote to the profiles.

use galley_contract::Settings;

use super::paths::forbid;
use super::{Profiles, executor};
use crate::{DaemonConfig, Diagnostic, Task, model_task};

/// The folder of a repository's own profiles. A change there would apply to the tasks that follow.
const SHARED_PROFILES: &str = "/.galley";

/// Adds what the task may not ask for to `problems`, and keeps it from changing the profiles.
pub(super) fn limit(
    task: &Task,
    profiles: &Profiles,
    daemon: &DaemonConfig,
    settings: &mut Settings,
    problems: &mut Vec<Diagnostic>,
) {
    // A fault in this agent is the profile's, and is reported there.
    let usual = executor(&Task::default(), profiles, daemon, &mut Vec::new());
    let mut configured: Vec<_> = usual.with_fallbacks().collect();
    configured.extend(settings.review.agents());
    problems.extend(model_task::problems(task, &configured, daemon));
    forbid(
        &mut settings.forbidden_paths,
        "by_model",
        &[SHARED_PROFILES.to_owned()],
        None,
        problems,
    );
}
