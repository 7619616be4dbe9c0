//! Turning the executor's files into a submission, with the evidence of how.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use galley_contract::{
    ActivityKind, CommitId, Exclusion, Permission, RepoPath, Settings, TreeId, some_of,
};
use galley_review::{Inspected, Inspection};
use galley_task::Staged;
use galley_vcs::{Repo, Submission, Worktree};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::local::JobSite;
use crate::{EvidenceName, JobInput, Outcome, Result, service_files};

/// A formatter's output passes its own hook on the second run; a chain of them may need a third.
const MAX_HOOK_RUNS: u32 = 3;
/// How much of a context-only input is compared with the change, to see whether it was copied in.
const MAX_COMPARED_BYTES: u64 = 4 << 20;

/// What staging has to know besides the files. The tree is pinned under the job's name.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StageJob {
    pub base: CommitId,
    pub settings: Settings,
    /// The inputs that are never committed.
    pub context: Vec<JobInput>,
    /// The tree that the executor was given.
    pub seed: Option<TreeId>,
    /// Whether the author finished its work. If not, the `pre-commit` hook does not run.
    pub is_finished: bool,
    pub peoples_work: Option<PeoplesWork>,
    /// The folder for the patch and the record of what was staged.
    pub evidence: EvidenceName,
}

/// What people have pushed to the task's branch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PeoplesWork {
    pub tree: TreeId,
    /// The paths that they changed.
    pub paths: BTreeSet<RepoPath>,
}

pub(crate) fn run(site: &JobSite, checkout: &mut Worktree, job: &StageJob) -> Result<Outcome> {
    let folder = site.evidence.join(&job.evidence);
    fs_err::create_dir_all(&folder)?;
    checkout.repo().take_timings();
    let staged = stage_through_hook(site, checkout, job, &folder);
    let record = staging_record(job, &staged, checkout.repo());
    let written = write_json(&folder.join("review_staging.json"), &record);
    let staged = staged?;
    written?;
    Ok(Outcome::Staged(Box::new(staged)))
}

/// Runs `pre-commit` now and not only at the commit, so that what a formatter writes is reviewed.
fn stage_through_hook(
    site: &JobSite,
    checkout: &mut Worktree,
    job: &StageJob,
    folder: &Path,
) -> Result<Staged> {
    let time_limit = Duration::from_millis(job.settings.limits.timeout_ms);
    let mut staged = submit_without_service_files(site, checkout, job, folder)?;
    for run in 1..=MAX_HOOK_RUNS {
        // What a formatter does to the inputs must not pass for the executor's progress.
        let is_work = !staged.paths.is_empty() && job.seed.as_ref() != Some(&staged.tree);
        let could_be_committed = job.is_finished
            && is_work
            && staged.unresolved.is_none()
            && staged.check_paths(&job.settings).is_ok();
        if !could_be_committed {
            break;
        }
        let log = folder.join(format!("pre-commit-{run}.log"));
        let Some(hook) = checkout.run_pre_commit(time_limit, &log)? else {
            break;
        };
        let tree_before = staged.tree;
        staged = submit(site, checkout, job, folder)?;
        staged.hook_refusal = hook.err();
        if staged.tree == tree_before {
            break;
        }
        let text = "The pre-commit hook rewrote files, and they are part of the submission";
        site.io.emit(ActivityKind::Note, text);
        if staged.hook_refusal.is_none() {
            break;
        }
    }
    Ok(staged)
}

/// Submits the files, and does so again if that took in what a service went on writing.
fn submit_without_service_files(
    site: &JobSite,
    checkout: &mut Worktree,
    job: &StageJob,
    folder: &Path,
) -> Result<Staged> {
    let first = submit(site, checkout, job, folder)?;
    let files = service_files::among(site, checkout.repo(), &job.base, &first.paths)?;
    if files.is_empty() {
        return Ok(first);
    }
    let again = |checkout: &mut Worktree| submit(site, checkout, job, folder);
    let spare_folder = folder.join("service-files");
    let mut staged = service_files::submit_without(checkout, &files, &spare_folder, again)?;
    // The first submission has put git's state back, so only it saw a merge that was half done.
    staged.unresolved = first.unresolved;
    staged.excluded.retain(|it| !files.contains(&it.path));
    staged
        .excluded
        .extend(files.into_iter().map(|path| Exclusion {
            path,
            reason: "a service made it, or its folder, as it started".to_owned(),
        }));
    Ok(staged)
}

fn submit(
    site: &JobSite,
    checkout: &mut Worktree,
    job: &StageJob,
    folder: &Path,
) -> Result<Staged> {
    let mut context = Vec::new();
    for input in &job.context {
        let mut content = Vec::new();
        let file = fs_err::File::open(site.evidence.join(&input.copy))?;
        file.take(MAX_COMPARED_BYTES).read_to_end(&mut content)?;
        context.push((&input.destination, content));
    }
    let mut inspection = Inspection::new(context.iter().map(|(path, bytes)| (*path, &bytes[..])));
    let patch = folder.join("diff.patch");
    let submission = checkout.submit(&site.key.name, &patch, &mut |line| inspection.feed(line))?;
    let mut inspected = inspection.finish(&submission.patch.files, &job.settings.checks);
    leave_out_tracked_folders(&mut inspected, checkout.repo(), &job.base)?;

    let entry = |(path, state): &(String, &str)| json!({"path": path, "state": state});
    let entries: Vec<Value> = submission.status.iter().map(entry).collect();
    write_json(
        &folder.join("git_status.json"),
        &json!({"version": 1, "entries": entries}),
    )?;

    let mut staged = Staged {
        unresolved: unresolved_merge(&submission, &inspected),
        tree: submission.tree,
        paths: submission.paths,
        excluded: submission.excluded,
        ignored: submission.ignored,
        inspected,
        hook_refusal: None,
    };
    if let Some(peoples_work) = &job.peoples_work {
        leave_out_peoples_work(&mut staged, peoples_work, &job.settings, checkout.repo())?;
    }
    Ok(staged)
}

/// Takes the dependency folders that `base` has already out of those that count as new.
pub fn leave_out_tracked_folders(
    inspected: &mut Inspected,
    repo: &Repo,
    base: &CommitId,
) -> Result {
    for folder in std::mem::take(&mut inspected.new_dependency_folders) {
        let objects = repo.objects()?;
        if !objects.has(&objects.tree_of(base)?, &folder)? {
            inspected.new_dependency_folders.push(folder);
        }
    }
    Ok(())
}

/// What the executor has to finish before a merge or rebase is out of the way.
fn unresolved_merge(submission: &Submission, inspected: &Inspected) -> Option<String> {
    // Elsewhere, markers may be a manual's or a test's own text, so reviewers are only warned.
    let markers = inspected.conflict_markers.iter();
    let marked = some_of(
        markers.filter(|path| submission.conflicted.contains(path)),
        20,
    );
    match &submission.unfinished {
        Some(operation) => {
            let place = if marked.is_empty() {
                marked
            } else {
                format!(" in {marked}")
            };
            Some(format!(
                "A git {operation} was left half done. Finish it or abort it, and leave no \
                 conflict markers{place}."
            ))
        }
        None if marked.is_empty() => None,
        None => Some(format!(
            "Conflict markers are still in {marked}. Resolve the conflicts."
        )),
    }
}

/// Has the gates measure a file that a person pushed from their version. Keeping that is not the
/// executor's doing, and taking it back is.
fn leave_out_peoples_work(
    staged: &mut Staged,
    peoples_work: &PeoplesWork,
    settings: &Settings,
    repo: &Repo,
) -> Result {
    let secrets = &mut staged.inspected.secrets;
    let is_gated = |path: &&RepoPath| {
        settings.forbidden_paths.covers(path) || secrets.iter().any(|hit| hit.path == **path)
    };
    let gated: Vec<RepoPath> = peoples_work
        .paths
        .iter()
        .filter(is_gated)
        .cloned()
        .collect();
    if gated.is_empty() {
        return Ok(());
    }
    let changed_since = repo.changed_paths(&peoples_work.tree, &staged.tree)?;
    staged.paths.retain(|path| !gated.contains(path));
    for path in gated {
        if changed_since.contains(&path) {
            staged.paths.push(path);
        } else {
            secrets.retain(|hit| hit.path != path);
            let reason =
                "a person pushed this change to the branch; it stays, and is not the task's own";
            staged.excluded.push(Exclusion {
                path,
                reason: reason.to_owned(),
            });
        }
    }
    staged.paths.sort();
    Ok(())
}

/// The content of `review_staging.json`.
fn staging_record(job: &StageJob, staged: &Result<Staged>, repo: &Repo) -> Value {
    let settings = &job.settings;
    let paths = staged.as_ref().map_or(&[][..], |staged| &staged.paths);
    let is_forbidden = |path: &&RepoPath| {
        settings.forbidden_paths.covers(path) || settings.permission == Permission::ReadOnly
    };
    let result = match staged {
        Err(_) => "failed",
        Ok(_) if paths.is_empty() => "empty",
        Ok(_) => "staged",
    };
    json!({
        "version": 1,
        "result": result,
        "base": job.base,
        "tree": staged.as_ref().ok().map(|staged| &staged.tree),
        "paths": paths,
        "excluded": staged.as_ref().map_or(&[][..], |staged| &staged.excluded),
        "forbidden": paths.iter().filter(is_forbidden).collect::<Vec<_>>(),
        "error": staged.as_ref().err().map(ToString::to_string),
        "commands": repo.take_timings(),
    })
}

fn write_json(path: &Path, value: &Value) -> Result {
    Ok(fs_err::write(path, format!("{value:#}\n"))?)
}
