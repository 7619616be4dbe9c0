//! Fixing the base and the settings, and finding what would fail later before any model is paid.

use galley_contract::{CommitId, ErrorKind, Failure, Permission, Phase, Resolved, Settings, Status, resolve, some_of};
use galley_vcs::Repo;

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
            repo.check_usable(&repo.objects()?.tree_of(&base)?, settings.permission != Permission::ReadOnly)?;
            self.check_agents(&settings)?;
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

    fn choose_base(&self, order: &Order, repo: &Repo) -> Result<CommitId> {
        let recorded = order.base.clone().ok_or_else(|| {
            Halt::Error(format!("{} has no commits to start from. Make a first commit there", order.repo.display()))
        })?;
        if order.task.worktree.base.is_some() {
            return Ok(recorded);
        }
        let mut base: Option<CommitId> = None;
        for id in &order.task.depends_on {
            let dependency = self.engine.summary(id)?;
            let elsewhere = |other: &std::path::PathBuf| {
                *other != order.repo && !self.engine.repo_at(other).is_ok_and(|it| it.main_root() == repo.main_root())
            };
            let Some(commit) = dependency.commit.filter(|_| !dependency.repo.as_ref().is_some_and(elsewhere)) else {
                continue;
            };
            if dependency.status == Status::Merged {
                continue;
            }
            self.say(ActivityKind::Note, &format!("Starting from {id}'s commit {}", commit.short()));
            base = Some(match base {
                None => commit,
                Some(so_far) => self.join(repo, so_far, commit, id.as_str())?,
            });
        }
        Ok(base.unwrap_or(recorded))
    }

    fn join(&self, repo: &Repo, ours: CommitId, theirs: CommitId, their_task: &str) -> Result<CommitId> {
        if repo.is_ancestor(&theirs, &ours)? {
            return Ok(ours);
        }
        if repo.is_ancestor(&ours, &theirs)? {
            return Ok(theirs);
        }
        let merge = repo.merge(&ours, &theirs)?;
        if !merge.conflicts.is_empty() {
            let message = format!(
                "{their_task} clashes with this task's other dependencies in {}. Merge them on a branch yourself, and \
                 name that branch in `worktree.base`.",
                some_of(&merge.conflicts, 10)
            );
            return Err(Halt::Stop(Failure::new(Phase::Workspace, ErrorKind::MergeConflict, message)));
        }
        let commit =
            repo.commit_merge(&merge.tree, [&ours, &theirs], &format!("Merge {their_task} for {}", self.task.id))?;
        repo.pin(&self.task.id, "base", &commit)?;
        Ok(commit)
    }
}
