//! Laying the `workers` sections over each other, and deciding where a task runs.

use std::time::Duration;

use galley_contract::WorkersSettings;

use super::Profiles;
use crate::{DaemonConfig, Diagnostic, RunOn, Task, WorkersSpec};

const LOST_AFTER: Duration = Duration::from_secs(60);

impl Profiles {
    /// The workers of this repository's tasks, if the layers name both a server and a remote.
    ///
    /// `temporal` comes whole from one layer, so that no key goes to another layer's server.
    pub fn workers(&self, daemon: &DaemonConfig) -> Option<WorkersSettings> {
        let temporal = self.of_workers(daemon, |it| it.temporal.as_ref())?;
        let remote = self.of_workers(daemon, |it| it.remote.clone())?;
        let lost_after = self.of_workers(daemon, |it| it.lost_after);
        let lost_after = lost_after.map_or(LOST_AFTER, |interval| interval.0);
        Some(WorkersSettings {
            temporal: temporal.settings(),
            remote,
            lost_after_ms: u64::try_from(lost_after.as_millis()).unwrap_or(u64::MAX),
        })
    }

    /// The value from the strongest layer that sets it.
    fn of_workers<'a, T>(
        &'a self,
        daemon: &'a DaemonConfig,
        key: impl Fn(&'a WorkersSpec) -> Option<T>,
    ) -> Option<T> {
        self.environment(|layer| key(&layer.workers))
            .or_else(|| key(&daemon.workers))
    }
}

/// `None` if the task runs on this machine.
pub(super) fn for_task(
    task: &Task,
    profiles: &Profiles,
    daemon: &DaemonConfig,
    problems: &mut Vec<Diagnostic>,
) -> Option<WorkersSettings> {
    if task.run_on == Some(RunOn::Local) {
        return None;
    }
    let workers = profiles.workers(daemon);
    let remote = profiles.of_workers(daemon, |it| it.remote.as_ref());
    if workers.is_none() && (task.run_on.is_some() || remote.is_some()) {
        let missing = match remote {
            Some(_) => "workers.temporal",
            None => "workers.remote",
        };
        problems.push(Diagnostic::new(
            "run_on",
            format!("the task is to run on workers, but no `{missing}` is set"),
            "set `workers: {temporal: {address: ADDRESS}, remote: GIT_URL}` in daemon.yaml or \
             your profile, or write `run_on: local`",
        ));
    }
    workers
}
