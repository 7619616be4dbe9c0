//! `galley review`: a task's reviewers, ledger and gate, for a change that a person made.
//!
//! A `target` says what is reviewed, and its `record` is the history. One review at a time works in
//! its `scratch` folder. `judge` takes the tree through the same rounds as a task's, and `pull` is
//! all that touches a forge.

mod expiry;
mod fix;
mod judge;
mod pull;
mod record;
mod target;
mod view;

use std::path::Path;

use galley_config::{Task, resolve};
use galley_contract::{Error, ErrorKind, FindingId, Settings};
use galley_process::ProcessScope;
use galley_vcs::Repo;

pub(crate) use self::expiry::collect_expired;
pub(crate) use self::fix::fixing_task;
pub(crate) use self::judge::single_round::{settings_at_head, single_round};
use self::record::Record;
use self::target::Target;
pub use self::view::{PostedView, ReviewView};
use crate::activity::Progress;
use crate::error::StepError;
use crate::sandboxes;
use crate::scratch::{self, ScratchDir};
use crate::services::Services;
use crate::{DaemonControl, FindingView, Result, models, profiles, requests, waiting};

/// What to review, and how. By default that is the working tree against the default branch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReviewOptions {
    pub base: Option<String>,
    pub head: Option<String>,
    pub pr: Option<u64>,
    /// Whether the result is shown on the pull request.
    pub post: bool,
    /// Whether the profile's set-up and checks run, and so the change's code.
    pub checks: bool,
    /// Whether to start again at round 1.
    pub fresh: bool,
    /// Whether to read and write no history.
    pub no_history: bool,
    pub allow_secrets: Vec<String>,
    pub max_changed_paths: Option<u32>,
    /// What the change is meant to do, in the user's words.
    pub goal: Option<String>,
    /// The `cli` that supervises, in place of the profile's.
    pub supervisor: Option<String>,
    /// Whether a task is to mend the findings, for which the change has to be committed.
    pub fix: bool,
    /// Whether a model asked for the review.
    pub by_model: bool,
}

/// A target that this process alone is reviewing.
struct BranchReview<'a> {
    services: &'a Services,
    options: &'a ReviewOptions,
    scope: ProcessScope,
    repo: Repo,
    target: Target,
    scratch: ScratchDir,
}

pub(crate) fn review(
    services: &Services,
    folder: &Path,
    options: &ReviewOptions,
    control: &DaemonControl,
) -> Result<ReviewView> {
    let signal = control.signal();
    let scope = services
        .new_scope()
        .stop_when(move || signal.is_immediate());
    let run = || {
        let (mut review, record) = BranchReview::open(services, folder, options, scope.clone())?;
        let settings = review.settings()?;
        // A pull request may be a stranger's, which must not alter what later tasks build with.
        let caches_of = review.target.pull.is_none().then_some(&review.repo);
        let sandboxes = sandboxes::of(&services.root, &settings, caches_of)?;
        sandboxes::check(sandboxes.as_ref(), review.progress())?;
        review.repo = review.repo.confined(sandboxes.clone());
        let judged = judge::judge(&review, record, &settings);
        for refusal in sandboxes::take_refusals(sandboxes.as_ref()) {
            review
                .progress()
                .emit(galley_contract::ActivityKind::Warning, &refusal);
        }
        judged
    };
    run().map_err(|error| match error {
        _ if scope.should_stop() => {
            Error::transient("the review was interrupted").hint("Run it again to go on")
        }
        StepError::Wait(reason) => match waiting::explain_reason(services, &reason) {
            Some(wait) => Error::transient(format!("the review has to wait: {}", wait.text)),
            None => Error::transient("a reviewer is rate limited")
                .hint("Run the review again in a moment"),
        },
        error => error.into_error(),
    })
}

/// Records a person's ruling on a finding. The next review goes on from it.
pub(crate) fn dismiss(
    services: &Services,
    folder: &Path,
    options: &ReviewOptions,
    finding: FindingId,
    reason: &str,
) -> Result<FindingView> {
    if options.no_history {
        let message = "a dismissal is kept in the history, which GALLEY_REVIEW_HISTORY turns off";
        return Err(Error::invalid(message));
    }
    let (review, mut record) = BranchReview::open(services, folder, options, services.new_scope())?;
    if record.state.ledger.round() == 0 {
        return Err(
            Error::not_found(format!("{} has not been reviewed yet", review.target.name))
                .hint("Run `galley review` first"),
        );
    }
    let by = review.repo.user()?.unwrap_or_else(|| "a person".to_owned());
    record
        .state
        .ledger
        .dismiss(finding, reason, &by)
        .map_err(requests::ruling_error)?;
    review.save(&record)?;
    let dismissed = record.state.ledger.finding(finding).map(FindingView::of);
    dismissed.ok_or_else(|| Error::not_found(format!("there is no finding {finding}")))
}

impl<'a> BranchReview<'a> {
    fn open(
        services: &'a Services,
        folder: &Path,
        options: &'a ReviewOptions,
        scope: ProcessScope,
    ) -> Result<(Self, Record)> {
        let repo = Repo::discover(folder, &scope)
            .map_err(Error::from)
            .map_err(|error| match error.kind() {
                ErrorKind::NotFound => {
                    error.hint("Run this in the repository whose change you want reviewed")
                }
                _ => error,
            })?;
        let target = Target::find(&services.root, &repo, options, &scope)?;
        let id = ScratchDir::id_for(&services.root, &target.history);
        let other = format!("another review of {}", target.name);
        let scratch = ScratchDir::take(services, id, &other, &repo, &scope)?;
        scratch::clear_abandoned(services);
        let mut record = if options.no_history {
            Record::default()
        } else {
            expiry::read_history(services, &target, &repo, options.fresh)?
        };
        // What was posted is history too. Whoever posts must know it, or old threads get new ids.
        if let Some(pull) = &target.pull
            && !options.fresh
            && (options.post || !options.no_history)
        {
            pull.recall(&repo, &mut record.state)?;
        }
        Ok((
            Self {
                services,
                options,
                scope,
                repo,
                target,
                scratch,
            },
            record,
        ))
    }

    /// The profiles come from the base, so that a change cannot choose its own reviewers.
    fn settings(&self) -> Result<Settings> {
        if self.options.by_model && self.options.base.is_some() {
            models::check_review_base(&self.repo, &self.target.base_tip)?;
        }
        let (layers, report) =
            profiles::read(&self.services.root, &self.repo, Some(&self.target.base_tip))?;
        if !report.is_valid() {
            return Err(report.into());
        }
        let mut task = Task::default();
        task.scope
            .allow_secrets
            .clone_from(&self.options.allow_secrets);
        task.supervisor
            .agent
            .cli
            .clone_from(&self.options.supervisor);
        task.execution_policy.max_changed_paths = self.options.max_changed_paths;
        let mut resolved = resolve(&task, None, &layers, &self.services.config);
        // A profile that turns the sandbox on may be committed, and not be in the base yet.
        if resolved.settings.sandbox.is_off() {
            let checked_out = profiles::at_head(&self.services.root, &self.repo)?;
            resolved.settings.sandbox.mode = checked_out.sandbox(&self.services.config).mode;
        }
        let review = &resolved.settings.review;
        if review.supervisor.is_none() && review.reviewers.is_empty() && !self.options.checks {
            return Err(Error::invalid(
                "the supervisor is `checks`, so nothing would judge this change",
            )
            .hint("Add --checks, or name a model"));
        }
        // No executor runs here, so a fault in its settings does no harm.
        match resolved
            .problems
            .iter()
            .find(|problem| !problem.path.starts_with("executor"))
        {
            Some(problem) => Err(
                Error::invalid(format!("{}: {}", problem.path, problem.message)).hint(&problem.fix),
            ),
            None => Ok(resolved.settings),
        }
    }

    fn save(&self, record: &Record) -> Result {
        if self.options.no_history {
            Ok(())
        } else {
            record.write(&self.target.history)
        }
    }

    /// A review has no task to keep a log for, so only the observer hears of it.
    fn progress(&self) -> Progress<'a> {
        Progress {
            reporter: &self.services.reporter,
            task: None,
        }
    }
}
