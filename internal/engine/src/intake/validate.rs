//! Checking what a task file means, against the disk and the repository.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use galley_config::{Document, Profiles, Report, Resolved, Task, expand_path, peek_task, resolve};
use galley_contract::{CommitId, OrLog, TaskId};
use galley_task::{AdmittedTask, Configuration, Freshness};
use galley_vcs::Repo;

use super::dependencies::{self, Together};
use super::{TaskSource, inputs};
use crate::services::Services;
use crate::{Result, agents, folders, models, profiles, schedules};

/// A task with no faults.
#[derive(Debug, Clone)]
pub(crate) struct ValidatedTask {
    pub id: TaskId,
    /// It has no copies of its inputs yet.
    pub admitted: AdmittedTask,
    /// The file of each input, or `None` where only the copy from an earlier admission is left.
    pub sources: Vec<Option<PathBuf>>,
    pub resolved: Resolved,
    pub repo: Repo,
}

/// The commit that a task starts from, and the branch whose tip that was.
#[derive(Default)]
struct Base {
    commit: Option<CommitId>,
    branch: Option<String>,
}

pub(crate) fn preview_work_order(services: &Services, source: &TaskSource) -> Result<String> {
    let run = schedules::sample_run(services, source)?;
    let source = run.as_ref().unwrap_or(source);
    let earlier = earlier_admission(services, source);
    let ValidatedTask {
        id,
        admitted,
        resolved,
        ..
    } = validate(services, source, earlier.as_deref())?;
    let settings = Arc::new(resolved.settings);
    let configuration = Some(Configuration {
        settings: settings.clone(),
        inputs: resolved.inputs,
        rules: None,
        first_port: None,
        freshness: Freshness::Current,
    });
    let task = galley_task::Task {
        configuration,
        ..Default::default()
    };
    Ok(galley_agent::work_order(&galley_task::work_order(
        &id, &task, &admitted, &settings,
    )))
}

/// The admission of the task whose own file this is. Such a file is judged as a requeue would judge
/// it, with its relative paths starting where it was queued from.
pub(super) fn earlier_admission(
    services: &Services,
    source: &TaskSource,
) -> Option<Arc<AdmittedTask>> {
    let place = services.root.place_of(&source.path)?;
    let id = peek_task(&source.path).id;
    let task = services.tasks.load(&id).or_log("read a task")??;
    if folders::find_file(&services.root, &id, &task)? == place {
        task.admitted
    } else {
        None
    }
}

/// The task, if its file has no faults. `earlier` is the same task's last admission, which settles
/// whatever the file leaves open.
pub(crate) fn validate(
    services: &Services,
    source: &TaskSource,
    earlier: Option<&AdmittedTask>,
) -> Result<ValidatedTask> {
    let (validated, report) = inspect(services, source, source.parse(), earlier)?;
    Ok(validated.ok_or(report)?)
}

/// Like [`validate`], for a caller that wants the warnings too.
pub(crate) fn inspect(
    services: &Services,
    source: &TaskSource,
    mut document: Document<Task>,
    earlier: Option<&AdmittedTask>,
) -> Result<(Option<ValidatedTask>, Report)> {
    let Some(spec) = document.value.clone() else {
        return Ok((None, document.report));
    };
    let Some(id) = spec.id.clone() else {
        return Ok((None, document.report));
    };
    if spec.schedule.is_some() {
        schedules::refuse_schedule_key(&services.root, source, &mut document);
    }
    let origin = earlier
        .map_or(&source.origin, |earlier| &earlier.origin)
        .clone();
    let repo = find_repo(services, &spec, origin.as_deref(), earlier)
        .map_err(|fault| {
            let fix = "Set `scope.cwd` to the path of a git checkout, such as ~/code/app";
            document.error("scope.cwd", fault, fix);
        })
        .ok();
    let folder = repo.as_ref().and_then(|repo| repo.folder().cloned());
    let mut base = Base::default();
    let mut layers = Profiles::default();
    let mut faults_of_profiles = Report::default();
    if let Some(repo) = &repo {
        base = choose_base(services, &spec, repo, earlier, &mut document)?;
        (layers, faults_of_profiles) = profiles::read(&services.root, repo, base.commit.as_ref())?;
        check_worktree(&spec, repo, &mut document)?;
    }
    let sources = inputs::find_sources(&spec, origin.as_deref(), earlier, &mut document);
    let resolved = resolve(&spec, folder.as_ref(), &layers, &services.config);
    for problem in &resolved.problems {
        document.error(&problem.path, &problem.message, &problem.fix);
    }
    if resolved.problems.is_empty() {
        check_agents(services, &resolved, &mut document);
    }
    if let Some(repo) = &repo {
        let admission = models::Admission {
            spec: &spec,
            repo,
            origin: origin.as_deref(),
            earlier,
            settings: &resolved.settings,
        };
        admission.check(services, &mut document)?;
    }
    dependencies::check_cycles(services, &Together::new(), &mut document);

    let mut report = document.report;
    report.extend(faults_of_profiles);
    let (Some(repo), true) = (repo, report.is_valid()) else {
        return Ok((None, report));
    };
    let admitted = AdmittedTask {
        spec,
        origin,
        repo: repo.root().to_owned(),
        folder,
        base: base.commit,
        base_branch: base.branch,
        copies: Vec::new(),
    };
    Ok((
        Some(ValidatedTask {
            id,
            admitted,
            sources,
            resolved,
            repo,
        }),
        report,
    ))
}

/// The error is a fault of `scope.cwd`.
fn find_repo(
    services: &Services,
    spec: &Task,
    origin: Option<&Path>,
    earlier: Option<&AdmittedTask>,
) -> Result<Repo, String> {
    let repo_at = |folder: &Path| services.repo_at(folder).map_err(|error| error.to_string());
    match (&spec.scope.cwd, earlier, origin) {
        (Some(cwd), ..) => repo_at(&expand_path(cwd, origin)?),
        (None, Some(earlier), _) => repo_at(&earlier.repo),
        (None, None, None) => Err(
            "a file that is dropped in the queue must name its repository in `scope.cwd`".into(),
        ),
        (None, None, Some(origin)) => {
            let mut folders = vec![origin, Path::new(".")];
            folders.retain(|folder| !folder.starts_with(services.root.path()));
            let found = folders
                .into_iter()
                .find_map(|folder| repo_at(folder).or_log("find a repository"));
            let found =
                found.ok_or("neither this file nor the current folder is in a git repository")?;
            // The task belongs to the whole repository, not to the folder that its file lies in.
            if found.folder().is_none() {
                Ok(found)
            } else {
                repo_at(found.root())
            }
        }
    }
}

fn choose_base(
    services: &Services,
    spec: &Task,
    repo: &Repo,
    earlier: Option<&AdmittedTask>,
    document: &mut Document<Task>,
) -> Result<Base> {
    if let Some(earlier) = earlier
        && earlier.base.is_some()
        && (earlier.repo == repo.root() || has_moved_to(earlier, repo)?)
        && earlier.spec.worktree.base == spec.worktree.base
    {
        return Ok(Base {
            commit: earlier.base.clone(),
            branch: earlier.base_branch.clone(),
        });
    }
    let Some((name, commit)) = find_base(services, spec, repo, document)? else {
        return Ok(Base::default());
    };
    Ok(Base {
        commit: Some(commit),
        branch: repo.branch_named(&name)?,
    })
}

/// Whether `repo` is the task's own repository under a new name: that is gone, and this has its base.
pub(crate) fn has_moved_to(earlier: &AdmittedTask, repo: &Repo) -> Result<bool> {
    match &earlier.base {
        Some(base) if !earlier.repo.join(".git").exists() => {
            Ok(repo.resolve(base.as_str())?.is_some())
        }
        _ => Ok(false),
    }
}

/// The commit that a task would start from now, if it named none.
pub(crate) fn default_base(services: &Services, repo: &Repo) -> Result<Option<CommitId>> {
    let mut unread = Document::parse(Path::new(""), b"");
    match find_base(services, &Task::default(), repo, &mut unread)? {
        Some((_, commit)) => Ok(Some(commit)),
        None => Ok(repo.resolve("HEAD")?),
    }
}

/// The name that the base is found by, and its commit.
fn find_base(
    services: &Services,
    spec: &Task,
    repo: &Repo,
    document: &mut Document<Task>,
) -> Result<Option<(String, CommitId)>> {
    let root = repo.root().display();
    if let Some(named) = &spec.worktree.base {
        let Some(commit) = repo.resolve(named)? else {
            let message = format!("{root} has no commit called {named:?}");
            document.error(
                "worktree.base",
                message,
                "Name a branch, tag or commit that exists there",
            );
            return Ok(None);
        };
        return Ok(Some((named.clone(), commit)));
    }
    let Some(head) = repo.resolve("HEAD")? else {
        let message = format!("{root} has no commits, so the task cannot start");
        document.warn("scope.cwd", message, "Make a first commit there");
        return Ok(None);
    };
    let (layers, _) = profiles::read(&services.root, repo, Some(&head))?;
    let Some(branch) = layers.pr_base() else {
        return Ok(Some(("HEAD".to_owned(), head)));
    };
    let remote = layers.pr().remote;
    let remote = remote
        .as_deref()
        .unwrap_or(galley_contract::Remotes::ORIGIN);
    for name in [branch.clone(), format!("{remote}/{branch}")] {
        if let Some(commit) = repo.resolve(&name)? {
            return Ok(Some((name, commit)));
        }
    }
    // With pull requests it is fetched when the task starts, so this checkout need not have it.
    if layers.environment.iter().find_map(|layer| layer.pr.enabled) == Some(true) {
        return Ok(Some(("HEAD".to_owned(), head)));
    }
    let message = format!("the profile's `pr.base` is {branch:?}, which {root} does not have");
    let fix = "Fetch that branch, correct the profile, or set `worktree.base`";
    document.error("worktree.base", message, fix);
    Ok(None)
}

fn check_agents(services: &Services, resolved: &Resolved, document: &mut Document<Task>) {
    // Workers have their own programs and logins.
    if resolved.settings.workers.is_some() {
        return;
    }
    let mut reported = BTreeSet::new();
    for (key, agent, permission) in agents::all_agents(&resolved.settings) {
        if let Err(missing) = galley_agent::check_ready(agent, &services.config, permission)
            && reported.insert(missing.clone())
        {
            let fix = "See to that before the task runs; `galley doctor` checks it too";
            document.warn(key, missing, fix);
        }
    }
}

fn check_worktree(spec: &Task, repo: &Repo, document: &mut Document<Task>) -> Result {
    if let Some(branch) = &spec.worktree.branch
        && !repo.is_branch_name(branch)?
    {
        let message = format!("git does not allow {branch:?} as a branch's name");
        document.error(
            "worktree.branch",
            message,
            "Use a name such as agent/my-task",
        );
    }
    if let Some(path) = &spec.worktree.path
        && let Err(fault) = expand_path(path, Some(repo.root()))
    {
        let fix = "Use an absolute path, or one that starts at `scope.cwd`";
        document.error("worktree.path", fault, fix);
    }
    Ok(())
}
