//! Running a project's services beside an agent, its checks or a set-up command.

use std::time::{Duration, Instant};

use galley_contract::{ActivityKind, Error, Service, slug};
use galley_process::{Background, Ending};
use galley_vcs::{Tool, Worktree};

use crate::local::JobSite;
use crate::service_files::{Listing, ServiceFiles};
use crate::shell::quoted;
use crate::{EvidenceName, JobIo, Result, ShellSettings};

/// How long each service has to become ready, unless the limit for a command is shorter.
const READY_LIMIT: Duration = Duration::from_secs(120);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// The services that are running. Dropping this ends them, the last one first.
pub(crate) struct Services<'a> {
    running: Vec<(&'a Service, Background)>,
    io: &'a dyn JobIo,
}

/// A service that did not become ready.
pub(crate) struct NotReady {
    /// Its name, what went wrong and what it printed.
    pub text: String,
    pub log: EvidenceName,
}

impl NotReady {
    pub fn into_error(self, site: &JobSite) -> Error {
        let log = site.evidence.join(&self.log);
        Error::needs_user(format!("{}\nIts log is {}", self.text, log.display()))
            .hint("Fix its `run` or `ready` command, under `services` in environment.yaml")
    }
}

impl<'a> Services<'a> {
    /// Starts the services in order, each once the one before it is ready.
    ///
    /// The checkout must hold no unsaved work, since what is written meanwhile counts as set-up's.
    pub fn start(
        site: &JobSite<'a>,
        checkout: &mut Worktree,
        shell: &'a ShellSettings,
        logs: &EvidenceName,
    ) -> Result<Result<Self, NotReady>> {
        let mut services = Self {
            running: Vec::new(),
            io: site.io,
        };
        if shell.project.services.is_empty() {
            return Ok(Ok(services));
        }
        checkout.admit(Tool::Setup)?;
        let before = Listing::of(&site.top);
        let failure = services.start_each(site, shell, logs);
        if !matches!(failure, Ok(None)) {
            services.end_each();
        }
        let tidied = checkout.tidy();
        let failure = failure?;
        tidied?;
        ServiceFiles::add(site, before.made_since(&site.top))?;
        Ok(failure.map_or(Ok(services), Err))
    }

    /// Like [`Self::start`], for a job that cannot go on without them.
    pub fn require(
        site: &JobSite<'a>,
        checkout: &mut Worktree,
        shell: &'a ShellSettings,
        logs: &EvidenceName,
    ) -> Result<Self> {
        Self::start(site, checkout, shell, logs)?.map_err(|failure| failure.into_error(site))
    }

    /// Ends them, and counts what they write as they end as set-up's. The checkout must hold no
    /// unsaved work.
    pub fn stop(self, checkout: &mut Worktree) -> Result {
        if self.running.is_empty() {
            return Ok(());
        }
        checkout.admit(Tool::Setup)?;
        drop(self);
        checkout.tidy()?;
        Ok(())
    }

    fn start_each(
        &mut self,
        site: &JobSite,
        shell: &'a ShellSettings,
        logs: &EvidenceName,
    ) -> Result<Option<NotReady>> {
        // A service ends with its job, even if `spare_processes` names its program.
        let scope = site.scope.clone().sparing(Vec::new());
        let site = &site.in_scope(&scope);
        for (service, number) in shell.project.services.iter().zip(1..) {
            let name = &service.name;
            let starting = format!("Starting the service {name}");
            site.io.emit(ActivityKind::Agent, &starting);
            let stem = format!("{number}-{:.60}", slug(name));
            let log = logs.join(format!("{stem}.log"));
            let ready_log = logs.join(format!("{stem}.ready.log"));
            let process = shell.start(site, &service.run, &log)?;
            if let Some(fault) = wait_until_ready(site, shell, service, &process, &ready_log)? {
                drop(process);
                let mut text = format!("The service `{name}` {fault}");
                let printed = quoted(&fs_err::read(site.evidence.join(&log))?);
                if !printed.is_empty() {
                    text = format!("{text}\nThe service printed:\n{printed}");
                }
                return Ok(Some(NotReady { text, log }));
            }
            self.running.push((service, process));
        }
        Ok(None)
    }

    fn end_each(&mut self) {
        while let Some((service, process)) = self.running.pop() {
            if let Some(ending) = failure_of(&process) {
                let name = &service.name;
                let text = format!("The service `{name}` {ending} while it was needed");
                self.io.emit(ActivityKind::Warning, &text);
            }
        }
    }
}

impl Drop for Services<'_> {
    fn drop(&mut self) {
        self.end_each();
    }
}

/// The folder for the logs of the services that run beside the agents of this job.
pub(crate) fn logs_beside_agents(site: &JobSite, evidence: &EvidenceName) -> EvidenceName {
    evidence.join("services").join(&site.key.name)
}

/// Gives the rest of a sentence about the service if it does not become ready.
fn wait_until_ready(
    site: &JobSite,
    shell: &ShellSettings,
    service: &Service,
    process: &Background,
    log: &EvidenceName,
) -> Result<Option<String>> {
    let Some(ready) = &service.ready else {
        return Ok(None);
    };
    let limit = READY_LIMIT.min(shell.timeout());
    let began = Instant::now();
    let mut pause = FIRST_PAUSE;
    loop {
        // The last try needs time enough to say what is wrong.
        let time_left = limit.saturating_sub(began.elapsed()).max(LONGEST_PAUSE);
        let tried = shell.run_within(time_left, site, ready, &site.top, log)?;
        if let Some(ending) = failure_of(process) {
            return Ok(Some(format!("{ending} before it was ready.")));
        }
        if tried.passed() {
            return Ok(None);
        }
        if began.elapsed() >= limit {
            let output = tried.output;
            return Ok(Some(format!(
                "was not ready within {limit:?}. `{ready}` still failed:\n{output}"
            )));
        }
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// How a service failed, if it has. One that exits 0 may have put itself in the background.
fn failure_of(process: &Background) -> Option<Ending> {
    let ending = process.has_exited();
    ending.filter(|ending| !matches!(ending, Ending::Exited(0) | Ending::Stopped))
}
