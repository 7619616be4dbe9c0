//! The limits on what a model may ask for, and the record of what it did ask for.
//!
//! The keys that a model's task may set are checked with its settings, by `galley_config`. This
//! module has the rules that need the root or the repository.

use std::path::Path;

use galley_config::Document;
use galley_contract::{CommitId, Error, OrLog, Settings, Status, count};
use galley_task::{AdmittedTask, Task};
use galley_vcs::Repo;

use crate::services::Services;
use crate::{Request, Result, TaskRequest, intake, profiles, scratch, view};

/// Fails unless a model may make `request`. Whatever is not named here stays with people.
pub(crate) fn check_request(request: &Request) -> Result {
    let is_allowed = match request {
        Request::Queue { source, take, .. } => {
            let spec = source.parse().value;
            !take && spec.is_some_and(|spec| spec.by_model)
        }
        Request::Task {
            task,
            request: TaskRequest::Tell { .. },
            ..
        } if task.is_landing() => {
            return Err(Error::conflict(format!("a person is landing {}", task.id))
                .hint("Ask for more in a new task"));
        }
        Request::Task { request, .. } => {
            matches!(
                request,
                TaskRequest::Tell { .. } | TaskRequest::Answer { .. }
            )
        }
        _ => false,
    };
    if is_allowed {
        return Ok(());
    }
    Err(
        Error::invalid("a model may only queue a task of its own, instruct one, or answer one")
            .hint("Ask the user to do this"),
    )
}

/// One reading of a task's file.
pub(crate) struct Admission<'a> {
    pub spec: &'a galley_config::Task,
    pub repo: &'a Repo,
    /// The folder from which the task was first queued.
    pub origin: Option<&'a Path>,
    pub earlier: Option<&'a AdmittedTask>,
    pub settings: &'a Settings,
}

impl Admission<'_> {
    /// Adds the faults that the file has because a model wrote the task, if one did.
    pub fn check(
        &self,
        services: &Services,
        document: &mut Document<galley_config::Task>,
    ) -> Result {
        if !self.spec.by_model {
            if self.earlier.is_some_and(|earlier| earlier.spec.by_model) {
                document.error(
                    "by_model",
                    "a model queued this task, so `by_model: true` has to stay",
                    "Put it back. To make the task your own, queue a copy with another `id`",
                );
            }
            return Ok(());
        }
        let is_as_before = match self.earlier {
            Some(earlier) if earlier.repo == self.repo.root() => true,
            Some(earlier) => intake::has_moved_to(earlier, self.repo)?,
            None => false,
        };
        if !is_as_before && let Err(error) = check_repository(services, self.repo, self.origin) {
            document.error("scope.cwd", error.message(), error.hints().join(". "));
        }
        if self.settings.sandbox.is_off() {
            document.warn(
                "",
                "there is no sandbox, so the task's agents and checks run with the user's rights",
                "The user can turn it on with `sandbox: {mode: auto}` in the environment profile",
            );
        }
        Ok(())
    }
}

/// Fails unless the user chose `repo`: by starting the model at `origin`, or by giving it a
/// profile. One that a model made would have no profile, and so no sandbox.
pub(crate) fn check_repository(services: &Services, repo: &Repo, origin: Option<&Path>) -> Result {
    let top = repo.root();
    let started_in = origin.and_then(|folder| services.repo_at(folder).or_log("find a repository"));
    if started_in.is_some_and(|own| own.root() == top)
        || profiles::file_in_root(&services.root, repo, profiles::ENVIRONMENT).is_some()
    {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "a model cannot start work in {}: the server does not run there, and Galley's root has no \
         environment profile for it",
        top.display()
    ))
    .hint("Have the user run `galley init` there, or start the conversation there"))
}

/// Fails if reviewing against `base` would let a model choose the profiles, which name commands.
pub(crate) fn check_review_base(repo: &Repo, base: &CommitId) -> Result {
    let checked_out = match repo.resolve("HEAD")? {
        Some(head) => profiles::committed(repo, &head)?,
        None => Vec::new(),
    };
    if profiles::committed(repo, base)? == checked_out {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the profiles in .galley/ differ between the base {} and HEAD, and a model cannot choose \
         between them",
        base.short()
    ))
    .hint("Leave `base` out, or have the user run `galley review --base`"))
}

/// Whether `folder` is in the worktree of a running task, or in a scratch checkout.
pub(crate) fn runs_agents_in(services: &Services, folder: &Path) -> Result<bool> {
    let folder = fs_err::canonicalize(folder)?;
    let mut checkouts = vec![services.root.path().join(scratch::SCRATCH_DIRS)];
    for task in view::list(services)? {
        if task.status == Status::Running {
            checkouts.extend(task.worktree);
        }
    }
    // One that does not exist holds no folder.
    let mut real_paths = checkouts.iter().flat_map(|path| path.canonicalize());
    Ok(real_paths.any(|checkout| folder.starts_with(checkout)))
}

/// What models have had a say in, a sentence each.
pub(crate) fn notes(task: &Task) -> Vec<String> {
    let mut notes = Vec::new();
    if task.is_by_model() {
        notes.push("A model wrote and queued this task.".to_owned());
    }
    let given = [
        (task.model_instructions(), "instruction"),
        (task.model_answers(), "answer"),
    ];
    for (number, noun) in given {
        if number > 0 {
            notes.push(format!("A model gave it {}.", count(number, noun)));
        }
    }
    let would_land = task
        .settings()
        .is_some_and(|settings| settings.auto_land && !settings.pr.enabled);
    if would_land && task.has_model_input() && task.landing.landed.is_none() {
        notes.push("`land.auto` skips such work, so a person has to land it.".to_owned());
    }
    notes
}
