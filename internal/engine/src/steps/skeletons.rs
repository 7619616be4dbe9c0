//! Having an agent write a test skeleton for each criterion before the first attempt.

use galley_agent::SkeletonRequest;
use galley_contract::{
    ActivityKind, Criterion, Error, RepoPath, Skeleton, SkeletonSettings, TreeId, count, some_of,
};
use galley_task::{Event, RunResult, Skeletons, Task};
use galley_work::{EvidenceName, Question, Reply};

use super::env::{Expected, StepEnv};
use super::execute::{Ending, call_executor};
use super::workspace;
use crate::Result;
use crate::error::{StepResult, required, wrong_outcome};

/// Has the skeletons written. The step then comes again, and holds them to the task's rules.
pub(super) fn write_skeletons(task: &Task, env: &mut StepEnv) -> StepResult {
    let rules = required(task.run_settings()?.skeleton.as_ref(), "skeleton settings")?;
    match task.preparation.skeletons {
        Skeletons::NotWritten => ask_agent(task, env, rules),
        Skeletons::Written(_) | Skeletons::Accepted(_) => accept(task, env, rules),
    }
}

fn ask_agent(task: &Task, env: &mut StepEnv, rules: &SkeletonSettings) -> StepResult {
    env.emit(ActivityKind::Step, "Writing test skeletons");
    let question = Question::WriteSkeletons(SkeletonRequest {
        goal: task.goal.clone(),
        acceptance_criteria: task.criteria(),
        allowed_paths: rules.allowed_paths.describe(),
        inputs: task.inputs().to_vec(),
    });
    let (run, ending) = call_executor(task, env, question, EvidenceName::new("skeletons"))?;
    let skeletons = match ending {
        Ending::Answered(Reply::WriteSkeletons(answer)) => locate(task, env, &answer.skeletons)?,
        Ending::Answered(_) => return Err(wrong_outcome().into()),
        // Its answer is only a claim. The files are the work.
        Ending::Unreadable(_) => locate(task, env, &[])?,
        Ending::Crashed(_, message) if rules.required => {
            env.record(Event::AgentRan {
                attempt: 0,
                run,
                result: RunResult::Void,
            })?;
            return set_aside(task, env, &message);
        }
        Ending::Crashed(_, message) => {
            env.emit(ActivityKind::Warning, &message);
            Vec::new()
        }
    };
    env.record(Event::AgentRan {
        attempt: 0,
        run,
        result: RunResult::SkeletonsWritten(skeletons),
    })
}

fn accept(task: &Task, env: &mut StepEnv, rules: &SkeletonSettings) -> StepResult {
    let (tree, written) = written_files(task, env)?;
    let forbidden = &task.run_settings()?.forbidden_paths;
    let is_allowed = |path| rules.allowed_paths.is_empty() || rules.allowed_paths.covers(path);
    let strays: Vec<&RepoPath> = written
        .iter()
        .filter(|path| forbidden.covers(path) || !is_allowed(path))
        .collect();
    if !strays.is_empty() {
        let strays = some_of(strays, 10);
        let fault =
            format!("The skeleton agent changed {strays}, which its `allowed_paths` do not allow");
        return set_aside(task, env, &fault);
    }
    let skeletons = task.preparation.skeletons.list();
    let mut missing: Vec<String> = task
        .criteria()
        .into_iter()
        .map(|criterion| criterion.id)
        .collect();
    missing.retain(|id| skeletons.iter().all(|skeleton| skeleton.criterion != *id));
    if rules.required && !missing.is_empty() {
        let fault = format!(
            "No test skeleton was written for {}, and `required` asks for one for each criterion",
            missing.join(", ")
        );
        return set_aside(task, env, &fault);
    }
    env.emit(
        ActivityKind::Note,
        &format!("Skeletons in {}", count(written.len(), "file")),
    );
    // This also puts HEAD and the index back, if the agent moved them.
    env.worktree(task)?.holds(&tree)?;
    env.record(Event::SkeletonsAccepted { tree })
}

/// The worktree's files as a tree, and the paths that the agent has changed in it.
fn written_files(task: &Task, env: &mut StepEnv) -> Result<(TreeId, Vec<RepoPath>)> {
    let repo = env.repo(task)?;
    let before = workspace::start(task, &repo)?.tree;
    let tree = env.worktree(task)?.save()?;
    let written = repo.changed_paths(&before, &tree)?;
    Ok((tree, written))
}

fn set_aside(task: &Task, env: &mut StepEnv, fault: &str) -> StepResult {
    let before = workspace::start(task, &env.repo(task)?)?;
    env.worktree(task)?.switch(&before)?;
    let error = Error::needs_user(format!(
        "{}. Its work was set aside",
        fault.trim_end_matches('.')
    ));
    Err(error
        .hint("See `preflight.acceptance_skeleton` in the task file")
        .into())
}

/// The claims that name a file which was really written. With no claims, what the files show.
fn locate(task: &Task, env: &mut StepEnv, claims: &[Skeleton]) -> Result<Vec<Skeleton>> {
    let (tree, written) = written_files(task, env)?;
    let repo = env.repo(task)?;
    let mut files = Vec::new();
    for path in written {
        if let Some(content) = repo.objects()?.file(&tree, &path)? {
            files.push((path, String::from_utf8_lossy(&content).into_owned()));
        }
    }
    let criteria = task.criteria();
    if claims.is_empty() {
        let is_named = |id: &str, path: &RepoPath, text: &str| {
            mentions(&path.to_string(), id) || mentions(text, id)
        };
        let named = pairs(&criteria, &files, is_named);
        // Files that name no criterion may serve any, which the supervisor can judge.
        return Ok(if named.is_empty() {
            pairs(&criteria, &files, |_, _, _| true)
        } else {
            named
        });
    }
    let top = &task.planned()?.plan.path;
    let mut cwd = top.clone();
    cwd.extend(
        task.admission()?
            .folder
            .as_ref()
            .map(|folder| folder.as_path()),
    );
    Ok(pairs(&criteria, &files, |id, path, _| {
        let file = top.join(path.as_path());
        claims.iter().any(|claim| {
            claim.criterion.trim().eq_ignore_ascii_case(id)
                && (top.join(&claim.path) == file || cwd.join(&claim.path) == file)
        })
    }))
}

/// Each pair of a criterion's id and a file, with its text, that `belongs` says go together.
fn pairs(
    criteria: &[Criterion],
    files: &[(RepoPath, String)],
    belongs: impl Fn(&str, &RepoPath, &str) -> bool,
) -> Vec<Skeleton> {
    let mut skeletons = Vec::new();
    for Criterion { id, .. } in criteria {
        for (path, _) in files.iter().filter(|(path, text)| belongs(id, path, text)) {
            skeletons.push(Skeleton {
                criterion: id.clone(),
                path: path.to_string(),
            });
        }
    }
    skeletons
}

/// Whether `text` has `id` as a whole word, so that AC1 is not found in AC10.
fn mentions(text: &str, id: &str) -> bool {
    let text = text.to_lowercase();
    let id = id.to_lowercase();
    text.match_indices(&id).any(|(start, _)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + id.len()..].starts_with(char::is_alphanumeric)
    })
}
