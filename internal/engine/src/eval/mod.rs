//! `galley eval`: measuring reviewers on a repository's own bug fixes.
//!
//! Each of the `cases` is two changes: a fix reversed, which plants its fault, and the fix itself.
//! An [`Eval`] puts each change before each reviewer alone, through `galley review`'s code. The same
//! answers then make the round of all together, and go to the verifier. The `record` keeps every
//! measurement, and the `view` scores them.

mod cases;
mod intervals;
mod record;
mod run;
mod view;

use std::path::{Path, PathBuf};

use galley_contract::{Agent, Error, Permission, ReviewSettings, SUPERVISOR, Settings};
use galley_review::Panel;
use galley_store::repo_key;
use galley_vcs::Repo;

use self::cases::Case;
pub use self::intervals::{Mean, Share};
use self::record::{Lineup, Record};
pub use self::view::{EvalScore, EvalView};
use crate::services::Services;
use crate::{Result, branch_review};

/// One of the two changes of a case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Side {
    Planted,
    Control,
}

/// The cases of one repository, and the reviewers to measure on them.
pub struct Eval {
    services: Services,
    repo: Repo,
    settings: Settings,
    cases: Vec<Case>,
    /// The folder of the records.
    folder: PathBuf,
}

impl Eval {
    /// Finds up to `wanted` cases in the repository that holds `folder`. No agent is called.
    pub(crate) fn prepare(services: &Services, folder: &Path, wanted: usize) -> Result<Self> {
        let repo = services.repo_at(folder)?;
        let tip = repo.resolve("HEAD")?.ok_or_else(no_cases)?;
        let settings = measured(branch_review::settings_at_head(services, folder)?);
        if settings.review.supervisor.is_none() && settings.review.reviewers.is_empty() {
            return Err(Error::invalid(
                "the supervisor is `checks` and there is no reviewer, so there is none to measure",
            )
            .hint("Name some under `supervisor` in environment.yaml"));
        }
        let cases = cases::find(&repo, &tip, &settings, wanted)?;
        if cases.is_empty() {
            return Err(no_cases());
        }
        let evals = services.root.path().join("evals");
        Ok(Self {
            services: services.clone(),
            folder: evals.join(repo_key(repo.main_root())),
            repo,
            settings,
            cases,
        })
    }

    /// Fails if an agent cannot start, so that the others are not paid for cases that never end.
    pub fn check_agents(&self) -> Result {
        for agent in self.settings.review.agents() {
            galley_agent::check_ready(agent, &self.services.config, Permission::ReadOnly)
                .map_err(Error::needs_user)?;
        }
        Ok(())
    }

    fn record_file(&self, case: &Case, side: Side) -> PathBuf {
        let side = match side {
            Side::Planted => "planted",
            Side::Control => "control",
        };
        self.folder.join(format!("{}-{side}.json", case.commit))
    }

    /// Every reviewer by name, the supervisor first.
    fn reviewers(&self) -> Vec<(&str, &Agent)> {
        let review = &self.settings.review;
        let supervisor = review.supervisor.iter().map(|agent| (SUPERVISOR, agent));
        let others = review.reviewers.iter();
        supervisor
            .chain(others.map(|it| (it.name.as_str(), &it.agent)))
            .collect()
    }

    /// The names of the reviewers whose `paths` let them see `case`.
    fn panel(&self, case: &Case) -> Vec<&str> {
        let panel = Panel::new(&self.settings.review, &case.paths, None);
        let is_member = |name: &str| panel.members().iter().any(|it| it.name == name);
        let names = self.reviewers().into_iter().map(|(name, _)| name);
        names
            .filter(|name| *name == SUPERVISOR || is_member(name))
            .collect()
    }

    /// The settings with only the reviewers called `names`, and no verifier.
    fn only(&self, names: &[&str]) -> ReviewSettings {
        let mut review = self.settings.review.clone();
        review.verifier = None;
        review
            .reviewers
            .retain(|it| names.contains(&it.name.as_str()));
        if !names.contains(&SUPERVISOR) {
            review.supervisor = None;
        }
        review
    }

    fn alone(&self, name: &str) -> Lineup {
        Lineup {
            review: self.only(&[name]),
            answers: Vec::new(),
        }
    }

    /// All who have answered about `case`, with their answers.
    fn together(&self, case: &Case, record: &Record) -> Lineup {
        let mut names = Vec::new();
        let mut answers = Vec::new();
        for name in self.panel(case) {
            let measurement = record.get(&self.alone(name));
            if let Some(answer) = measurement.and_then(|it| it.answer.clone()) {
                names.push(name);
                answers.push(answer);
            }
        }
        Lineup {
            review: self.only(&names),
            answers,
        }
    }

    /// The same with the verifier, if there is one.
    fn verified(&self, case: &Case, record: &Record) -> Option<Lineup> {
        let verifier = self.settings.review.verifier.clone()?;
        let mut lineup = self.together(case, record);
        lineup.review.verifier = Some(verifier);
        Some(lineup)
    }
}

/// `settings`, less whatever would put another agent, or none, in the place of a measured one.
fn measured(mut settings: Settings) -> Settings {
    let review = &mut settings.review;
    review.auto_select = false;
    let reviewers = review.reviewers.iter_mut().map(|it| &mut it.agent);
    let supervisor = review.supervisor.iter_mut();
    for agent in supervisor.chain(reviewers).chain(&mut review.verifier) {
        agent.fallback.clear();
    }
    // An old commit need not have today's folders.
    settings.sparse.clear();
    settings
}

fn no_cases() -> Error {
    Error::not_found("this branch's history has no bug fix that makes a case")
        .hint(format!(
            "A case is a commit whose subject has a word such as \"fix\" or \"bug\", and which \
             changes at most {} lines in at most {} source files",
            cases::MAX_LINES,
            cases::MAX_FILES
        ))
        .hint("In a shallow clone, run `git fetch --unshallow`")
}
