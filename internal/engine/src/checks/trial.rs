//! Running a profile's set-up and checks once, outside any task.

use std::path::Path;

use galley_config::{Task, resolve};
use galley_contract::{CheckResult, Error, Settings};
use galley_process::ProcessScope;
use galley_vcs::{Repo, Start};
use galley_work::{EvidenceName, JobInput};
use serde::Serialize;

use super::{CheckoutPlan, CleanCheckout, reserve_ports, wait_for_turn};
use crate::activity::Progress;
use crate::scratch::ScratchDir;
use crate::services::Services;
use crate::{CheckView, DaemonControl, Result, profiles};

/// How a profile's set-up and checks went on the commit that a task would start from.
#[derive(Debug, Clone, Serialize)]
pub struct Trial {
    /// The set-up command that failed, with its output. If one did, no check ran.
    pub setup_failure: Option<String>,
    pub checks: Vec<CheckView>,
    pub notices: Vec<String>,
}

/// What came of one run of set-up and checks.
pub(crate) struct CheckedOnce {
    pub setup_failure: Option<String>,
    pub results: Vec<CheckResult>,
    pub notices: Vec<String>,
}

pub(crate) fn try_profile(
    services: &Services,
    folder: &Path,
    control: &DaemonControl,
) -> Result<Trial> {
    let signal = control.signal();
    let scope = services
        .new_scope()
        .stop_when(move || signal.is_immediate());
    let repo = Repo::discover(folder, &scope)?;
    let base = repo.resolve("HEAD")?.ok_or_else(|| {
        Error::needs_user("this branch has no commits to try the checks on")
            .hint("Make a first commit")
    })?;
    let (layers, report) = profiles::read(&services.root, &repo, Some(&base))?;
    if !report.is_valid() {
        return Err(report.into());
    }
    let settings = resolve(&Task::default(), None, &layers, &services.config).settings;
    let sandboxes = crate::sandboxes::of(&services.root, &settings, Some(&repo))?;
    let repo = repo.confined(sandboxes);
    let id = ScratchDir::id_for(&services.root, repo.root());
    let scratch = ScratchDir::take(
        services,
        id,
        "another trial of this repository",
        &repo,
        &scope,
    )?;
    let evidence = scratch.new_evidence(true)?;
    let tree = repo.objects()?.tree_of(&base)?;
    let start = Start {
        head: base.clone(),
        base,
        tree,
        conflicts: Vec::new(),
    };
    let run = OneRun {
        services,
        scratch: &scratch,
        repo: &repo,
        scope: &scope,
        settings: &settings,
        evidence: &evidence,
    };
    let mut tried = run.check(&start, Some(Vec::new()))?;
    tried
        .notices
        .extend(crate::sandboxes::take_refusals(repo.sandboxes()));
    Ok(Trial {
        setup_failure: tried.setup_failure,
        checks: CheckView::all(&tried.results, &evidence),
        notices: tried.notices,
    })
}

/// What one run of set-up and checks works with.
pub(crate) struct OneRun<'a> {
    pub services: &'a Services,
    pub scratch: &'a ScratchDir,
    pub repo: &'a Repo,
    pub scope: &'a ProcessScope,
    pub settings: &'a Settings,
    pub evidence: &'a Path,
}

impl OneRun<'_> {
    /// Sets `start` up in a clean checkout, runs the checks there, and removes it.
    pub fn check(self, start: &Start, inputs: Option<Vec<JobInput>>) -> Result<CheckedOnce> {
        let Self {
            services,
            scratch,
            repo,
            scope,
            settings,
            evidence,
        } = self;
        let progress = Progress {
            reporter: &services.reporter,
            task: None,
        };
        let (first_port, _ports) = reserve_ports(services, &scratch.id)?;
        let plan = |scope: ProcessScope| CheckoutPlan {
            repo: repo.with_scope(&scope),
            site: scratch.checks_site(),
            settings,
            setup: &settings.setup,
            inputs: inputs.clone(),
            first_port: Some(first_port),
            attempt: 0,
            evidence,
            config: &services.config,
            scope,
            progress,
        };
        let run = || {
            let mut checkout = CleanCheckout::open(plan(scope.clone()))?;
            let setup_failure = checkout.prepare(start)?;
            let mut results = Vec::new();
            if setup_failure.is_none() {
                let _turn = wait_for_turn(services, repo, settings, scope, progress)?;
                results =
                    checkout.check(settings.checks.clone(), None, EvidenceName::new("checks"))?;
            }
            Ok::<_, Error>(CheckedOnce {
                setup_failure,
                results,
                notices: checkout.notices,
            })
        };
        let checked = run();
        // The teardown runs even after an interruption.
        let removed = CleanCheckout::open(plan(scope.unstoppable()))
            .and_then(|checkout| checkout.remove_all(false));
        let mut checked = checked?;
        checked.notices.extend(removed?);
        Ok(checked)
    }
}
