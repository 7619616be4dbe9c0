//! Finding out whether there is a server and a worker, for tasks that wait and for people who ask.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use galley_config::{Document, Environment, Profiles};
use galley_contract::{OrLog, TemporalSettings, WorkersSettings, count, one_line, some_of};
use galley_remote::{Temporal, WorkerView};
use galley_task::WaitReason;
use serde::Serialize;

use crate::error::{StepError, StepResult};
use crate::services::Services;
use crate::{ProfileFiles, Summary};

/// How long an answer of Temporal's is taken to hold.
const FRESH_FOR: Duration = Duration::from_secs(2);

/// One queue of one Temporal server, and the workers on it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct WorkersView {
    pub address: String,
    pub namespace: String,
    pub queue: String,
    pub workers: Vec<WorkerView>,
    /// Why no job can run just now, with the remedy.
    pub problem: Option<String>,
}

impl WorkersView {
    /// Asks the server, which takes some seconds if it does not answer.
    pub fn ask(settings: &TemporalSettings) -> Self {
        let workers = Temporal::new(settings).and_then(|temporal| temporal.workers());
        let problem = match &workers {
            Ok(workers) if workers.is_empty() => Some(format!(
                "no worker is on the queue {} of Temporal at {}. Start `galley-worker`",
                settings.queue,
                settings.url()
            )),
            Ok(_) => None,
            Err(error) => Some(one_line(&error.to_string(), 500)),
        };
        Self {
            address: settings.url(),
            namespace: settings.namespace.clone(),
            queue: settings.queue.clone(),
            workers: workers.unwrap_or_default(),
            problem,
        }
    }
}

impl std::fmt::Display for WorkersView {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(problem) = &self.problem {
            return f.write_str(problem);
        }
        let name = |it: &WorkerView| match it.slots {
            Some(slots) => format!("{} ({})", it.name, count(slots as usize, "slot")),
            None => it.name.clone(),
        };
        let names = some_of(self.workers.iter().map(name), 20);
        write!(f, "{names}, on the queue {}", self.queue)
    }
}

/// The latest answers of Temporal servers, for callers that must not be held up by one.
#[derive(Debug, Default)]
pub(crate) struct Probes(Mutex<HashMap<TemporalSettings, Probe>>);

#[derive(Debug, Default)]
struct Probe {
    /// The answer, and when it was asked for.
    last: Option<(WorkersView, jiff::Timestamp)>,
    answered: Option<Instant>,
    is_under_way: bool,
}

impl Probes {
    /// What the servers that have been asked about last said. It reads no file.
    pub fn digest(self: &Arc<Self>) -> Vec<String> {
        let servers: Vec<_> = self.all().keys().cloned().collect();
        let views = servers.iter().filter_map(|settings| self.latest(settings));
        views.map(|(view, _)| view.to_string()).collect()
    }

    fn all(&self) -> MutexGuard<'_, HashMap<TemporalSettings, Probe>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The latest answer, if there is one yet. An old one is renewed in the background.
    fn latest(
        self: &Arc<Self>,
        settings: &TemporalSettings,
    ) -> Option<(WorkersView, jiff::Timestamp)> {
        let mut probes = self.all();
        let probe = probes.entry(settings.clone()).or_default();
        if !probe.is_under_way && probe.answered.is_none_or(|at| at.elapsed() > FRESH_FOR) {
            let probes = self.clone();
            let settings = settings.clone();
            let ask = move || {
                let asked = jiff::Timestamp::now();
                let probe = Probe {
                    last: Some((WorkersView::ask(&settings), asked)),
                    answered: Some(Instant::now()),
                    is_under_way: false,
                };
                probes.all().insert(settings, probe);
            };
            let thread = std::thread::Builder::new().spawn(ask);
            probe.is_under_way = thread.or_log("start a thread").is_some();
        }
        probe.last.clone()
    }
}

/// Why no job can run just now, if none can.
pub(super) fn obstacle(workers: &WorkersSettings) -> Option<String> {
    WorkersView::ask(&workers.temporal).problem
}

/// Has the task go back to the queue unless there is a server and a worker.
pub(crate) fn wait_for_workers(workers: &WorkersSettings) -> StepResult {
    match obstacle(workers) {
        None => Ok(()),
        Some(cause) => Err(StepError::Wait(WaitReason::Workers {
            workers: Box::new(workers.clone()),
            cause,
        })),
    }
}

/// Whether `reason` is a wait for workers that is worth another try. Only a daemon asks Temporal.
pub(crate) fn is_worth_retrying(services: &Services, task: &Summary, reason: &WaitReason) -> bool {
    let (WaitReason::Workers { workers, cause }, Some(started)) = (reason, services.started_at)
    else {
        return false;
    };
    // Another obstacle is worth a try too, after which the task names that one.
    let has_news = || {
        let remedy = |problem: &str| problem.rsplit(". ").next().map(str::to_owned);
        let latest = services.probes.latest(&workers.temporal);
        latest.is_some_and(|(view, asked)| {
            asked > task.updated_at && view.problem.as_deref().and_then(remedy) != remedy(cause)
        })
    };
    let file = |repo: &Path| ProfileFiles::of(&services.root, repo).environment_profile_file;
    let profile = task.repo.as_deref().map(file);
    started > task.updated_at
        || has_news()
        || has_changed_since(&services.root.config_file(), task)
        || profile.is_some_and(|file| has_changed_since(&file, task))
}

/// Whether a file of settings, in which the remedy may be, is newer than the task's wait.
fn has_changed_since(file: &Path, task: &Summary) -> bool {
    let written = crate::folders::modified(file).and_then(|time| time.try_into().ok());
    written.is_some_and(|at: jiff::Timestamp| at > task.updated_at && at <= jiff::Timestamp::now())
}

/// Each queue that daemon.yaml or a profile in the root names. Unless this `may_wait`, a server
/// that has yet to answer is left out.
pub(crate) fn views(services: &Services, may_wait: bool) -> Vec<WorkersView> {
    let mut layers = vec![Profiles::default()];
    let folders = fs_err::read_dir(services.root.path().join("profiles"));
    for folder in folders.into_iter().flatten().flatten() {
        let profile = Document::<Environment>::read(&folder.path().join("environment.yaml"));
        layers.push(Profiles {
            environment: profile.value.into_iter().collect(),
            ..Profiles::default()
        });
    }
    let mut servers = Vec::new();
    for workers in layers.iter().filter_map(|it| it.workers(&services.config)) {
        if !servers.contains(&workers.temporal) {
            servers.push(workers.temporal);
        }
    }
    services
        .probes
        .all()
        .retain(|settings, _| servers.contains(settings));
    let view = |settings| match may_wait {
        true => Some(WorkersView::ask(settings)),
        false => services.probes.latest(settings).map(|(view, _)| view),
    };
    servers.iter().filter_map(view).collect()
}
