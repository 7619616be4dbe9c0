//! `galley review`: a task's reviewers, ledger and gate, for a change that a person made.
//!
//! A `target` says what is reviewed. Its `record` is the history, and its `desk` is where one review at a time works.
//! The `hearing` puts the tree through the gates and the reviewers, and `pull` is all that touches a forge.

mod desk;
mod expiry;
mod hearing;
mod pull;
mod record;
mod target;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use galley_config::{Resolved, Task, resolve};
use galley_contract::{
    CheckResult, CommitId, Exclusion, FindingId, RepoPath, Settings, TreeId, Usage,
};
use galley_process::ProcessScope;
use galley_review::Round;
use galley_vcs::Repo;
use serde::Serialize;

use self::desk::Desk;
use self::hearing::Hearing;
use self::record::Record;
use self::target::Target;
use crate::steps::Halt;
use crate::{Activity, ActivityKind, DaemonControl, Engine, Error, FindingView, Result};

/// What to review, and how. The default is the working tree against the default branch, with history.
#[derive(Debug, Clone, Default)]
pub struct ReviewOrder {
    pub base: Option<String>,
    pub head: Option<String>,
    pub pr: Option<u64>,
    /// Shows the result on the pull request.
    pub post: bool,
    /// Runs the profile's set-up and checks, and so the change's code.
    pub checks: bool,
    /// Starts again at round 1.
    pub fresh: bool,
    /// Reads and writes no history.
    pub no_history: bool,
    pub allow_secrets: Vec<String>,
    pub max_changed_paths: Option<u32>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ReviewView {
    pub passed: bool,
    /// The number of the last round, or 0.
    pub round: u32,
    /// With any dismissals since that round.
    pub score: u32,
    pub findings: Vec<FindingView>,
    pub rounds: Vec<Round>,
    /// Why it did not pass.
    pub reasons: Vec<String>,
    /// Such as "the branch fix-login".
    pub subject: String,
    pub base: CommitId,
    pub tree: TreeId,
    pub changed_paths: Vec<RepoPath>,
    pub excluded: Vec<Exclusion>,
    pub checks: Vec<CheckResult>,
    /// The supervisor's, if it has seen this tree.
    pub summary: Option<String>,
    pub risks: Vec<String>,
    pub discussion_items: Vec<String>,
    /// Each reviewer's name and program, the supervisor first.
    pub reviewers: Vec<(String, String)>,
    /// Nothing was new since the last round, so no model was called.
    pub from_history: bool,
    /// Of this run alone.
    pub usage: Usage,
    /// The folder of the record, unless none is kept.
    pub history: Option<PathBuf>,
    pub posted: Option<PostedView>,
}

#[derive(Debug, Clone, Serialize)]
pub struct PostedView {
    pub url: String,
    pub new_threads: usize,
    pub replies: usize,
}

/// A target that this process alone is reviewing.
struct Case<'a> {
    engine: &'a Engine,
    order: &'a ReviewOrder,
    scope: ProcessScope,
    repo: Repo,
    target: Target,
    desk: Desk,
    record: Record,
}

impl Engine {
    /// Reviews a change in the repository that holds `folder`, and leaves its files, index and branches as they are.
    pub fn review(
        &self,
        folder: &Path,
        order: &ReviewOrder,
        control: &DaemonControl,
    ) -> Result<ReviewView> {
        let brake = control.brake();
        let scope = self
            .new_scope()
            .stop_when(move || brake.now.load(Ordering::Relaxed));
        let mut case = Case::open(self, folder, order, scope).map_err(|halt| self.explain(halt))?;
        let settings = case.settings()?;
        Hearing::hold(&mut case, &settings).map_err(|halt| self.explain(halt))
    }

    /// Records a person's ruling on a finding of the review that `order` names. The next review goes on from it.
    pub fn dismiss_in_review(
        &self,
        folder: &Path,
        order: &ReviewOrder,
        finding: FindingId,
        reason: &str,
    ) -> Result<FindingView> {
        if order.no_history {
            return Err(Error::Refused(
                "a dismissal is kept in the history, which GALLEY_REVIEW_HISTORY turns off".into(),
            ));
        }
        let mut case = Case::open(self, folder, order, self.new_scope())?;
        let (name, ledger) = (&case.target.name, &mut case.record.ledger);
        if ledger.round() == 0 {
            return Err(Error::Refused(format!(
                "{name} has not been reviewed yet. Run `galley review` first"
            )));
        }
        let by = case.repo.user()?.unwrap_or_else(|| "a person".to_owned());
        ledger
            .dismiss(finding, reason, &by)
            .map_err(|why| Error::Refused(why.to_string()))?;
        case.save()?;
        let dismissed = FindingView::all(&case.record.ledger)
            .into_iter()
            .find(|view| view.id == finding);
        dismissed.ok_or_else(|| Error::Refused(format!("there is no finding {finding}")))
    }

    fn explain(&self, halt: Halt) -> Error {
        Error::Refused(match halt {
            Halt::Interrupted => "the review was interrupted. Run it again to go on".to_owned(),
            Halt::Wait(hold) => self.held_by(&hold).map_or_else(
                || "a reviewer is rate limited. Run the review again in a moment".to_owned(),
                |obstacle| format!("the review has to wait: {}", obstacle.reason),
            ),
            halt => halt.to_string(),
        })
    }

    /// A review has no task to keep a log for, so only the observer hears of it.
    fn mention(&self, kind: ActivityKind, text: &str) {
        self.tell(None, &Activity::new(kind, text));
    }
}

impl<'a> Case<'a> {
    fn open(
        engine: &'a Engine,
        folder: &Path,
        order: &'a ReviewOrder,
        scope: ProcessScope,
    ) -> Result<Self, Halt> {
        let repo = Repo::discover(folder, &scope).map_err(|why| match why {
            galley_vcs::Error::Refused(why) => Halt::Error(format!(
                "{why}. Run this in the repository whose change you want reviewed"
            )),
            other => other.into(),
        })?;
        let target = Target::find(engine, &repo, order, &scope)?;
        let desk = Desk::take(engine, &target, &repo, &scope)?;
        engine.clear_abandoned_desks();
        let mut record = if order.no_history {
            Record::default()
        } else {
            engine.read_history(&target, &repo, order.fresh)?
        };
        // What was posted is history too. But whoever posts must know it, or old threads would get new ids.
        if let Some(pull) = target
            .pull
            .as_ref()
            .filter(|_| !order.fresh && (order.post || !order.no_history))
        {
            pull.recall(&repo, &mut record)?;
        }
        Ok(Self {
            engine,
            order,
            scope,
            repo,
            target,
            desk,
            record,
        })
    }

    /// The profiles come from the base, so that a change cannot choose its own reviewers.
    fn settings(&self) -> Result<Settings> {
        let (profiles, report) = self
            .engine
            .profiles(&self.repo, Some(&self.target.base_tip))?;
        if !report.is_valid() {
            return Err(report.into());
        }
        let mut task = Task::default();
        task.scope
            .allow_secrets
            .clone_from(&self.order.allow_secrets);
        task.execution_policy.max_changed_paths = self.order.max_changed_paths;
        let Resolved {
            settings, problems, ..
        } = resolve(&task, None, &profiles, &self.engine.config);
        let review = &settings.review;
        if review.supervisor.is_none() && review.reviewers.is_empty() && !self.order.checks {
            let why = "the supervisor is `checks`, so nothing would judge this change. Add --checks, or name a model";
            return Err(Error::Refused(why.into()));
        }
        match problems
            .iter()
            .find(|problem| !problem.key.starts_with("executor"))
        {
            Some(problem) => Err(Error::Refused(format!(
                "{}: {}. {}",
                problem.key, problem.message, problem.fix
            ))),
            None => Ok(settings),
        }
    }

    fn save(&self) -> Result<(), galley_store::Error> {
        if self.order.no_history {
            Ok(())
        } else {
            self.record.write(&self.target.history)
        }
    }
}
