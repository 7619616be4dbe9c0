//! Fixing the base and the settings, and finding what would fail later before any model is paid.

use galley_config::{Resolved, resolve};
use galley_contract::{CommitId, Failure, FailureKind, Permission, Phase, Settings};
use galley_vcs::Repo;

use super::upstream::{Upstream, recorded_base};
use super::{Halt, Result, Run};
use crate::ActivityKind;
use crate::history::{Event, Order};

impl Run<'_> {
    pub(super) fn configure(&mut self) -> Result {
        let (order, repo) = (self.order()?, self.repo()?);
        let base = match &self.task.state.base {
            Some(base) if self.task.state.has_worktree || !self.task.state.attempts.is_empty() => {
                base.clone()
            }
            _ => self.choose_base(&order, &repo)?,
        };
        let source = profile_source(&order, &repo, &base)?;
        let Resolved {
            settings, inputs, ..
        } = self.resolve(&order, &repo, &source)?;
        if order.base.as_ref() != Some(&base) {
            self.compare_profiles(&order, &repo, &base, &source)?;
        }
        if !self.task.state.is_accepted() {
            let (tree, scratch) = (
                repo.objects()?.tree_of(&base)?,
                self.task.dir.path().join("base"),
            );
            repo.check_usable(&tree, settings.permission != Permission::ReadOnly)?;
            self.check_agents(&settings)?;
            crate::panel::check_programs(
                &settings.review,
                &repo,
                &tree,
                order.folder.as_ref(),
                &scratch,
            )?;
        }
        // No worktree is made for a task that could not use it yet.
        if let Some(hold) = self
            .engine
            .hold_on(&settings.executor)
            .filter(|_| self.task.state.plan.is_none())
        {
            return Err(Halt::Wait(hold));
        }
        self.record(Event::Configured {
            base,
            settings: Box::new(settings),
            inputs,
        })
    }

    /// No agent will run, so none has to be ready.
    pub fn configure_for_approval(&mut self) -> Result {
        let (order, repo, base) = (self.order()?, self.repo()?, self.base()?);
        let Resolved {
            settings, inputs, ..
        } = self.resolve(&order, &repo, &profile_source(&order, &repo, &base)?)?;
        self.record(Event::Configured {
            base,
            settings: Box::new(settings),
            inputs,
        })
    }

    fn resolve(&self, order: &Order, repo: &Repo, source: &CommitId) -> Result<Resolved> {
        let invalid = |message: String| {
            Halt::Stop(Failure::new(
                Phase::Intake,
                FailureKind::InvalidTask,
                message,
            ))
        };
        let (profiles, report) = self.engine.profiles(repo, Some(source))?;
        if !report.is_valid() {
            return Err(invalid(report.to_string()));
        }
        let resolved = resolve(
            &order.task,
            order.folder.as_ref(),
            &profiles,
            &self.engine.config,
        );
        if let Some(problem) = resolved.problems.first() {
            return Err(invalid(format!(
                "{}: {}. {}",
                problem.key, problem.message, problem.fix
            )));
        }
        Ok(resolved)
    }

    /// Validation saw the profiles of the base as it was first seen, so a difference would go unnoticed.
    fn compare_profiles(
        &self,
        order: &Order,
        repo: &Repo,
        base: &CommitId,
        used: &CommitId,
    ) -> Result {
        let first_seen = recorded_base(order)?;
        if committed_profiles(repo, base)? == committed_profiles(repo, &first_seen)? {
            return Ok(());
        }
        let told = format!(
            "The profiles in .galley/ differ between the base {} and {}, where the task was queued. Those of {} apply. \
             Push or pull to bring them in line",
            base.short(),
            first_seen.short(),
            used.short()
        );
        self.say(ActivityKind::Warning, &told);
        Ok(())
    }

    fn check_agents(&self, settings: &Settings) -> Result {
        let review = &settings.review;
        let reviewers = review
            .supervisor
            .iter()
            .chain(review.reviewers.iter().map(|reviewer| &reviewer.agent));
        let mut agents = [(&settings.executor, settings.permission)]
            .into_iter()
            .chain(reviewers.map(|it| (it, Permission::ReadOnly)));
        agents
            .try_for_each(|(agent, permission)| {
                galley_agent::check_ready(agent, &self.engine.config, permission)
            })
            .map_err(|why| Halt::Stop(Failure::new(Phase::Setup, FailureKind::SetupFailed, why)))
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
            self.say(
                ActivityKind::Note,
                &format!("Starting from {name} at {}", commit.short()),
            );
        }
        self.join(repo, &parts)
    }
}

/// The commit whose `.galley/` applies. A fetched base that has yet to get that folder must not switch off the gates
/// that the task was queued under.
fn profile_source(order: &Order, repo: &Repo, base: &CommitId) -> Result<CommitId> {
    let Some(first_seen) = order.base.as_ref().filter(|first_seen| *first_seen != base) else {
        return Ok(base.clone());
    };
    let is_behind = committed_profiles(repo, base)?.is_empty()
        && !committed_profiles(repo, first_seen)?.is_empty()
        && !repo.is_ancestor(first_seen, base)?;
    Ok(if is_behind { first_seen } else { base }.clone())
}

/// None for a commit that git has since collected.
fn committed_profiles(repo: &Repo, commit: &CommitId) -> Result<Vec<Vec<u8>>> {
    let objects = repo.objects()?;
    let Ok(tree) = objects.tree_of(commit) else {
        return Ok(Vec::new());
    };
    let paths = [".galley/quality.yaml", ".galley/environment.yaml"]
        .into_iter()
        .filter_map(|path| path.parse().ok());
    Ok(paths
        .filter_map(|path| objects.file(&tree, &path).transpose())
        .collect::<Result<_, _>>()?)
}
