//! What a worker keeps of one task between its jobs: two checkouts, and the evidence.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use galley_config::{DaemonConfig, Profiles};
use galley_contract::{Error, OrLog, Settings, SetupCommand, Stored, TaskId};
use galley_process::ProcessScope;
use galley_remote::{JobRequest, Ticket};
use galley_store::{read_versioned, write_versioned};
use galley_vcs::{Pool, Repo, Site};
use galley_work::CheckoutRole;
use serde::{Deserialize, Serialize};

use crate::activity::Progress;
use crate::checks::{self, CheckoutPlan, CleanCheckout};
use crate::services::Services;
use crate::{Result, folders, sandboxes, steps};

const RECORD: &str = "task.json";

/// All that it takes to tear a task's checkouts down when no job is at hand.
#[derive(Serialize, Deserialize)]
struct Record {
    remote: String,
    owner: TaskId,
    settings: Settings,
    setup: Vec<SetupCommand>,
    /// The job whose agents have had the executor's checkout, unless they left it in order.
    unfinished: Option<TaskId>,
}

impl Stored for Record {
    const VERSION: u32 = 1;
}

/// The folder of one series of jobs.
pub(super) struct HostedTask<'a> {
    pub services: &'a Services,
    pub series: TaskId,
    pub evidence: PathBuf,
    /// The job's settings, with a sandbox that is no weaker than this worker asks for.
    pub settings: Settings,
    record: std::cell::RefCell<Record>,
}

impl<'a> HostedTask<'a> {
    /// Takes up the folder of `series` for `request`, and makes it if there is none.
    pub fn open(
        services: &'a Services,
        series: &TaskId,
        ticket: &Ticket,
        request: &JobRequest,
    ) -> Result<Self> {
        let unfinished = match read_record(services, series) {
            Ok(earlier) => earlier.and_then(|record| record.unfinished),
            // Nothing is known of the checkout, so it is taken for one that a job left half done.
            Err(galley_store::Error::Damaged { .. }) => Some(series.clone()),
            Err(error) => return Err(error.into()),
        };
        let record = Record {
            remote: ticket.remote.clone(),
            owner: request.key.owner.clone(),
            settings: with_own_sandbox(&request.settings, &services.config),
            setup: request.checkout.setup.clone(),
            unfinished,
        };
        let task = Self::with(services, series, record);
        fs_err::create_dir_all(&task.evidence)?;
        task.save()?;
        Ok(task)
    }

    fn with(services: &'a Services, series: &TaskId, record: Record) -> Self {
        Self {
            services,
            series: series.clone(),
            evidence: folder(services, series).join("evidence"),
            settings: record.settings.clone(),
            record: record.into(),
        }
    }

    /// The job that last had agents in the executor's checkout, if it has not ended well.
    pub fn unfinished(&self) -> Option<TaskId> {
        self.record.borrow().unfinished.clone()
    }

    /// Notes which job's agents have the executor's checkout, if any do.
    pub fn set_unfinished(&self, job: Option<&TaskId>) -> Result {
        if self.unfinished().as_ref() == job {
            return Ok(());
        }
        self.record.borrow_mut().unfinished = job.cloned();
        self.save()
    }

    /// `clone`, with the sandboxes that the task's programs need.
    pub fn confined(&self, clone: &Repo) -> Result<Repo> {
        let sandboxes = sandboxes::of(&self.services.root, &self.settings, Some(clone))?;
        Ok(clone.clone().confined(sandboxes))
    }

    /// Where the checkout for `role` is, if there is one.
    pub fn existing_site(&self, role: CheckoutRole) -> Option<Site> {
        checks::recorded_site(&self.record.borrow().owner, &self.holder(role))
    }

    /// Like [`Self::existing_site`], or else a new place, which an idle checkout fills.
    pub fn site(&self, repo: &Repo, role: CheckoutRole) -> Result<Site> {
        if let Some(site) = self.existing_site(role) {
            return Ok(site);
        }
        let holder = self.holder(role);
        fs_err::create_dir_all(&holder)?;
        let suffix = match role {
            CheckoutRole::Executor => "",
            CheckoutRole::Checks => "+checks",
        };
        let keep = self.settings.keep.iter().flat_map(|name| name.parse());
        let wish = steps::FolderWish {
            owner: &self.series,
            keep: keep.collect(),
            suffix,
        };
        let root = &self.services.root;
        Ok(Site {
            task: self.record.borrow().owner.clone(),
            path: steps::pooled_folder(root, &wish, repo, &self.pool(role), &holder)?,
            branch: None,
            private: holder.join("git"),
        })
    }

    fn pool(&self, role: CheckoutRole) -> Pool {
        match role {
            CheckoutRole::Executor => self.services.pool(),
            CheckoutRole::Checks => self.services.check_pool(),
        }
    }

    /// The folder for what is known about the checkout for `role`.
    fn holder(&self, role: CheckoutRole) -> PathBuf {
        folder(self.services, &self.series).join(role.name())
    }

    fn save(&self) -> Result {
        let file = folder(self.services, &self.series).join(RECORD);
        Ok(write_versioned(&file, &*self.record.borrow())?)
    }

    fn remove_checkouts(&self, clone: &Path, scope: &ProcessScope) -> Result<Vec<String>> {
        let repo = self.confined(&Repo::discover(clone, scope)?)?;
        let record = self.record.borrow();
        let (first_port, _ports) = checks::reserve_ports(self.services, &self.series)?;
        let mut notices = Vec::new();
        for role in [CheckoutRole::Checks, CheckoutRole::Executor] {
            let Some(site) = self.existing_site(role) else {
                continue;
            };
            let checkout = CleanCheckout::open(CheckoutPlan {
                repo: repo.clone(),
                site,
                settings: &self.settings,
                setup: &record.setup,
                inputs: None,
                first_port: Some(first_port),
                attempt: 0,
                evidence: &self.evidence,
                config: &self.services.config,
                scope: scope.clone(),
                progress: Progress {
                    reporter: &self.services.reporter,
                    task: None,
                },
            })?;
            notices.extend(checkout.in_role(role).remove_all(true)?);
            self.pool(role).put(&repo, &self.holder(role))?;
        }
        repo.unpin(&repo.pins(&record.owner)?)?;
        Ok(notices)
    }
}

/// Every series that has a folder, with how long ago its last job began, the latest first.
pub(super) fn by_last_use(services: &Services) -> Vec<(TaskId, Duration)> {
    let names = galley_store::names_in(&services.root.path().join("hosted"));
    let names = names.or_log("list a worker's tasks").unwrap_or_default();
    let with_age = |series: TaskId| {
        let used = folders::modified(&folder(services, &series).join(RECORD));
        let age = used.map_or(Duration::MAX, |at| at.elapsed().unwrap_or_default());
        (series, age)
    };
    let mut all: Vec<_> = names
        .iter()
        .flat_map(|it| it.parse())
        .map(with_age)
        .collect();
    all.sort_by_key(|(_, age)| *age);
    all
}

/// Tears down a series' checkouts, hands them to the pools, and deletes its folder.
pub(super) fn remove(
    services: &Services,
    series: &TaskId,
    clones: &BTreeMap<String, PathBuf>,
    scope: &ProcessScope,
) -> Result<Vec<String>> {
    let mut notices = Vec::new();
    if let Some(record) = read_record(services, series)? {
        let clone = clones
            .get(&record.remote)
            .ok_or_else(|| Error::conflict(format!("{} is no longer served", record.remote)))?;
        notices = HostedTask::with(services, series, record).remove_checkouts(clone, scope)?;
    }
    galley_vcs::remove_all(&folder(services, series))?;
    Ok(notices)
}

fn read_record(
    services: &Services,
    series: &TaskId,
) -> Result<Option<Record>, galley_store::Error> {
    read_versioned(&folder(services, series).join(RECORD))
}

fn folder(services: &Services, series: &TaskId) -> PathBuf {
    services.root.path().join("hosted").join(series.as_str())
}

/// `settings`, with the stricter of the two sandboxes' modes, and the lists of both.
fn with_own_sandbox(settings: &Settings, config: &DaemonConfig) -> Settings {
    let own = Profiles::default().sandbox(config);
    let mut settings = settings.clone();
    let sandbox = &mut settings.sandbox;
    sandbox.mode = sandbox.mode.max(own.mode);
    sandbox.hosts.extend(own.hosts);
    sandbox.ports.extend(own.ports);
    sandbox.read.extend(own.read);
    sandbox.write.extend(own.write);
    sandbox.env.extend(own.env);
    settings
}
