//! Having an agent write a test skeleton for each criterion before the first attempt.

use galley_agent::SkeletonRequest;
use galley_contract::{RepoPath, Role, Skeleton, count, some_of};

use super::agents::Ended;
use super::{Halt, Result, Run, known};
use crate::ActivityKind;
use crate::history::{Event, RunResult};

impl Run<'_> {
    pub(super) fn write_skeletons(&mut self) -> Result {
        let (settings, repo) = (self.settings()?, self.repo()?);
        let (wanted, criteria) = (known(settings.skeleton.as_ref(), "skeleton settings")?, self.task.state.criteria());
        self.worktree()?.begin_attempt()?;
        if self.task.state.skeletons.is_none() {
            self.say(ActivityKind::Step, "Writing test skeletons");
            let request = SkeletonRequest {
                goal: self.task.state.goal.clone(),
                acceptance_criteria: criteria.clone(),
                allowed_paths: wanted.allowed_paths.describe(),
                inputs: self.task.state.inputs.clone(),
            };
            let dir = self.task.dir.path().join("skeletons");
            let (run, ended) =
                self.run_agent(Role::Skeleton, &dir, |job| galley_agent::write_skeletons(job, &request))?;
            let skeletons = match ended {
                Ended::Answered(answer) => answer.skeletons,
                Ended::Unreadable(why) | Ended::Crashed(_, why) => {
                    self.say(ActivityKind::Warning, &why);
                    Vec::new()
                }
            };
            self.record(Event::AgentRan { run, result: RunResult::SkeletonsWritten(skeletons) })?;
        }

        let before = self.start(&repo)?;
        let tree = self.worktree()?.save()?;
        let written = repo.changed_paths(&before.tree, &tree)?;
        let is_stray = |path: &&RepoPath| {
            settings.forbidden_paths.covers(path)
                || !wanted.allowed_paths.is_empty() && !wanted.allowed_paths.covers(path)
        };
        let strays: Vec<&RepoPath> = written.iter().filter(is_stray).collect();
        let skeletons = self.task.state.skeletons.as_deref().unwrap_or_default();
        let is_written = |skeleton: &&Skeleton| skeleton.path.parse().is_ok_and(|path| written.contains(&path));
        let covered: Vec<&str> =
            skeletons.iter().filter(is_written).map(|skeleton| skeleton.criterion.as_str()).collect();
        let missing: Vec<&str> =
            criteria.iter().map(|criterion| criterion.id.as_str()).filter(|id| !covered.contains(id)).collect();
        let fault = if !strays.is_empty() {
            format!("The skeleton agent changed {}, which its `allowed_paths` do not allow", some_of(strays, 10))
        } else if wanted.required && !missing.is_empty() {
            format!(
                "No test skeleton was written for {}, and `required` asks for one for each criterion",
                missing.join(", ")
            )
        } else {
            self.say(ActivityKind::Note, &format!("Skeletons in {}", count(written.len(), "file")));
            self.worktree()?.holds(&tree)?;
            return self.record(Event::SkeletonsAccepted { tree });
        };
        self.worktree()?.switch(&before)?;
        Err(Halt::Error(format!(
            "{fault}. Its work was set aside; see `preflight.acceptance_skeleton` in the task file."
        )))
    }
}
