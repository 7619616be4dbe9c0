//! Laying the `sandbox` sections of the profiles and daemon.yaml over each other.

use galley_contract::{SandboxMode, SandboxSettings};

use super::Profiles;
use crate::{DaemonConfig, SandboxSpec, Task, expand_path};

impl Profiles {
    /// The sandbox of this repository's tasks. It has the lists of every layer.
    pub fn sandbox(&self, daemon: &DaemonConfig) -> SandboxSettings {
        let from_profiles = self.environment.iter().map(|layer| &layer.sandbox);
        let layers: Vec<&SandboxSpec> = from_profiles.chain([&daemon.sandbox]).collect();
        let mut settings = SandboxSettings {
            mode: mode(&layers),
            ..SandboxSettings::default()
        };
        // A faulty path has been reported with the file that holds it.
        let expand = |path: &String| expand_path(path, None);
        for layer in layers {
            settings.hosts.extend(layer.hosts.iter().flatten().cloned());
            settings.ports.extend(layer.ports.iter().flatten());
            settings
                .read
                .extend(layer.read.iter().flatten().flat_map(expand));
            settings
                .write
                .extend(layer.write.iter().flatten().flat_map(expand));
            settings.env.extend(layer.env.iter().flatten().cloned());
        }
        settings
    }
}

/// The sandbox of one task. A stranger's text gets one whatever the profiles say.
pub(super) fn for_task(task: &Task, profiles: &Profiles, daemon: &DaemonConfig) -> SandboxSettings {
    let mut settings = profiles.sandbox(daemon);
    if task.issue.as_ref().is_some_and(|issue| issue.stranger) {
        settings.mode = settings.mode.max(SandboxMode::Auto);
    }
    settings
}

/// The strongest layer that names a mode says whether there is a sandbox. If there is, the
/// strictest mode holds, so that a repository's `auto` cannot weaken the user's `full`.
fn mode(layers: &[&SandboxSpec]) -> SandboxMode {
    let modes = || layers.iter().filter_map(|layer| layer.mode);
    match modes().next() {
        Some(SandboxMode::Off) => SandboxMode::Off,
        Some(first) => modes().fold(first, Ord::max),
        None if layers.iter().all(|layer| **layer == SandboxSpec::default()) => SandboxMode::Off,
        None => SandboxMode::Auto,
    }
}
