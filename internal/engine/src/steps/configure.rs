//! Fixing the base and the settings, and finding what would fail later before any model is paid.

use galley_contract::{CommitId, ErrorKind, Failure, Permission, Phase, Resolved, Settings, resolve};
use galley_vcs::Repo;

use super::upstream::{Upstream, recorded_base};
use super::{Halt, Result, Run};
use crate::ActivityKind;
use crate::history::{Event, Order};

impl Run<'_> {
    pub(super) fn configure(&mut self) -> Result {
        let (order, repo) = (self.order()?, self.repo()?);
        let base = match &self.task.state.base {
            Some(base) if self.task.state.has_worktree || !self.task.state.attempts.is_empty() => base.clone(),
            _ => self.choose_base(&order, &repo)?,
        };
        let Resolved { settings, inputs, .. } = self.resolve(&order, &repo, &base)?;
        if !self.task.state.is_accepted() {
            let (tree, scratch) = (repo.objects()?.tree_of(&base)?, self.task.dir.path().join("base"));
            repo.check_usable(&tree, settings.permission != Permission::ReadOnly)?;
            self.check_agents(&settings)?;
            crate::panel::check_programs(&settings.review, &repo, &tree, order.folder.as_ref(), &scratch)?;
        }
        // No worktree is made for a task that could not use it yet.
        if let Some(hold) = self.engine.hold_on(&settings.executor).filter(|_| self.task.state.plan.is_none()) {
            return Err(Halt::Wait(hold));
        }
        self.record(Event::Configured { base, settings: Box::new(settings), inputs })
    }

    /// No agent will run, so none has to be ready.
    pub fn configure_for_approval(&mut self) -> Result {
        let (order, repo, base) = (self.order()?, self.repo()?, self.base()?);
        let Resolved { settings, inputs, .. } = self.resolve(&order, &repo, &base)?;
        self.record(Event::Configured { base, settings: Box::new(settings), inputs })
    }

    fn resolve(&self, order: &Order, repo: &Repo, base: &CommitId) -> Result<Resolved> {
        let invalid = |message: String| Halt::Stop(Failure::new(Phase::Intake, ErrorKind::InvalidTask, message));
        let (profiles, report) = self.engine.profiles(repo, Some(base))?;
        if !report.is_valid() {
            return Err(invalid(report.to_string()));
        }
        let resolved = resolve(&order.task, order.folder.as_ref(), &profiles, &self.engine.config);
        if let Some(problem) = resolved.problems.first() {
            return Err(invalid(format!("{}: {}. {}", problem.key, problem.message, problem.fix)));
        }
        Ok(resolved)
    }

    fn check_agents(&self, settings: &Settings) -> Result {
        let review = &settings.review;
        let reviewers = review.supervisor.iter().chain(review.reviewers.iter().map(|reviewer| &reviewer.agent));
        let mut agents = [(&settings.executor, settings.permission)]
            .into_iter()
            .chain(reviewers.map(|it| (it, Permission::ReadOnly)));
        agents
            .try_for_each(|(agent, permission)| galley_agent::check_ready(agent, &self.engine.config, permission))
            .map_err(|why| Halt::Stop(Failure::new(Phase::Setup, ErrorKind::SetupFailed, why)))
    }

    /// The profiles at the base as it was first seen say whether a newer one is to be fetched.
    fn choose_base(&mut self, order: &Order, repo: &Repo) -> Result<CommitId> {
        let first_seen = recorded_base(order)?;
        let pr = self.resolve(order, repo, &first_seen)?.settings.pr;
        let Upstream { parts, target } = self.upstream(order, repo, &pr, false)?;
        target.map_or(Ok(()), |target| self.aim_at(target))?;
        if parts.iter().all(|(_, commit)| *commit == first_seen) {
            return Ok(first_seen);
        }
        for (name, commit) in &parts {
            self.say(ActivityKind::Note, &format!("Starting from {name} at {}", commit.short()));
        }
        self.join(repo, &parts)
    }
}
