//! Having an agent write a test skeleton for each criterion before the first attempt.

use galley_agent::SkeletonRequest;
use galley_contract::{Criterion, RepoPath, Role, Skeleton, count, some_of};

use super::agents::Ended;
use super::{Halt, Result, Run, known};
use crate::ActivityKind;
use crate::history::{Event, RunResult};

impl Run<'_> {
    pub(super) fn write_skeletons(&mut self) -> Result {
        let (settings, repo) = (self.settings()?, self.repo()?);
        let (wanted, criteria) = (
            known(settings.skeleton.as_ref(), "skeleton settings")?,
            self.task.state.criteria(),
        );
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
            let (run, ended) = self.run_agent(Role::Skeleton, &dir, |job| {
                galley_agent::write_skeletons(job, &request)
            })?;
            let skeletons = match ended {
                Ended::Answered(answer) => self.locate(answer.skeletons, &criteria)?,
                // Its answer is only a claim. The files are the work.
                Ended::Unreadable(_) => self.locate(Vec::new(), &criteria)?,
                Ended::Crashed(_, why) if wanted.required => {
                    self.record(Event::AgentRan {
                        run,
                        result: RunResult::Void,
                    })?;
                    return self.set_skeletons_aside(&why);
                }
                Ended::Crashed(_, why) => {
                    self.say(ActivityKind::Warning, &why);
                    Vec::new()
                }
            };
            self.record(Event::AgentRan {
                run,
                result: RunResult::SkeletonsWritten(skeletons),
            })?;
        }

        let before = self.start(&repo)?;
        let tree = self.worktree()?.save()?;
        let written = repo.changed_paths(&before.tree, &tree)?;
        let is_stray = |path: &&RepoPath| {
            settings.forbidden_paths.covers(path)
                || !wanted.allowed_paths.is_empty() && !wanted.allowed_paths.covers(path)
        };
        let strays: Vec<&RepoPath> = written.iter().filter(is_stray).collect();
        let covered: Vec<&str> = self
            .task
            .state
            .skeletons
            .iter()
            .flatten()
            .map(|it| it.criterion.as_str())
            .collect();
        let missing: Vec<&str> = criteria
            .iter()
            .map(|criterion| criterion.id.as_str())
            .filter(|id| !covered.contains(id))
            .collect();
        let fault = if !strays.is_empty() {
            format!(
                "The skeleton agent changed {}, which its `allowed_paths` do not allow",
                some_of(strays, 10)
            )
        } else if wanted.required && !missing.is_empty() {
            format!(
                "No test skeleton was written for {}, and `required` asks for one for each criterion",
                missing.join(", ")
            )
        } else {
            self.say(
                ActivityKind::Note,
                &format!("Skeletons in {}", count(written.len(), "file")),
            );
            self.worktree()?.holds(&tree)?;
            return self.record(Event::SkeletonsAccepted { tree });
        };
        self.set_skeletons_aside(&fault)
    }

    fn set_skeletons_aside(&mut self, fault: &str) -> Result {
        let repo = self.repo()?;
        let before = self.start(&repo)?;
        self.worktree()?.switch(&before)?;
        let fault = fault.trim_end_matches('.');
        Err(Halt::Error(format!(
            "{fault}. Its work was set aside; see `preflight.acceptance_skeleton` in the task file."
        )))
    }

    /// The claims that name a file that was really written. With no claims, what the files themselves show.
    fn locate(&mut self, claims: Vec<Skeleton>, criteria: &[Criterion]) -> Result<Vec<Skeleton>> {
        let (repo, top, cwd) = (self.repo()?, self.site()?.path, self.cwd()?);
        let (before, tree) = (self.start(&repo)?.tree, self.worktree()?.save()?);
        let (written, objects) = (repo.changed_paths(&before, &tree)?, repo.objects()?);
        let mut files = Vec::new();
        for path in &written {
            files.extend(
                objects
                    .file(&tree, path)?
                    .map(|content| (path, String::from_utf8_lossy(&content).into_owned())),
            );
        }
        let matching = |belongs: &dyn Fn(&str, &RepoPath, &str) -> bool| {
            let pairs = criteria
                .iter()
                .flat_map(|criterion| files.iter().map(move |file| (&criterion.id, file)));
            let pairs = pairs.filter(|(id, (path, text))| belongs(id, path, text));
            pairs
                .map(|(id, (path, _))| Skeleton {
                    criterion: id.clone(),
                    path: path.to_string(),
                })
                .collect::<Vec<_>>()
        };
        if !claims.is_empty() {
            return Ok(matching(&|id, path, _| {
                let is_here = |claim: &Skeleton| {
                    [&top, &cwd]
                        .iter()
                        .any(|from| from.join(&claim.path) == top.join(path.as_path()))
                };
                claims
                    .iter()
                    .any(|claim| claim.criterion.trim().eq_ignore_ascii_case(id) && is_here(claim))
            }));
        }
        let named =
            matching(&|id, path, text| mentions(&path.to_string(), id) || mentions(text, id));
        // Files that name no criterion may serve any, which the supervisor can judge.
        Ok(if named.is_empty() {
            matching(&|_, _, _| true)
        } else {
            named
        })
    }
}

/// As a whole word, so that AC1 is not found in AC10.
fn mentions(text: &str, id: &str) -> bool {
    let (text, id) = (text.to_lowercase(), id.to_lowercase());
    text.match_indices(&id).any(|(start, _)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + id.len()..].starts_with(char::is_alphanumeric)
    })
}
