//! Making tasks of issues: one that the user names, or each one that gets a profile's label.
//!
//! A labelled issue that has had a task gets an empty file, `issues/REPO-KEY/NUMBER`, so that it is
//! not queued again after that task is removed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use galley_config::{Document, Environment, IssueSpec, Task, expand_path};
use galley_contract::{ActivityKind, Error, ErrorKind, OrLog, PrSettings, TaskId, printable};
use galley_forge::{Forge, IssueTalk, IssueText, Options};
use galley_process::ProcessScope;
use galley_store::{names_in, repo_key, write_atomic};
use galley_task::Actor;
use galley_vcs::Repo;

use crate::profiles::{self, ENVIRONMENT};
use crate::services::Services;
use crate::{Result, Summary, TaskOverrides, TaskSource, intake, requests};

/// How long an issue that was not queued is left alone, since each look takes several requests.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(120);

/// The task for an issue as it reads now.
pub(crate) fn source_for_issue(
    services: &Services,
    number: u64,
    folder: &Path,
    overrides: &TaskOverrides,
) -> Result<TaskSource> {
    let repo = services.repo_at(folder)?;
    if overrides.id.is_none()
        && let Some(id) = task_for(services, &repo, number)?
    {
        return Err(
            Error::conflict(format!("issue {number} already has the task {id}"))
                .hint(format!("Go on with it: `galley task requeue {id}`"))
                .hint("For a second one, give an `--id`"),
        );
    }
    let forge = connect(services, &repo, &services.new_scope(), Options::default())?;
    let issue = forge.issue(number).map_err(Error::from);
    let issue = issue.map_err(|error| error.context(format!("issue {number}")))?;
    if !issue.open {
        return Err(Error::conflict(format!("{} is closed", issue.url)).hint("Reopen it first"));
    }
    source(services, &repo, &*forge, number, &issue.text, overrides)
}

/// The forge that has a repository's issues.
fn connect(
    services: &Services,
    repo: &Repo,
    scope: &ProcessScope,
    options: Options,
) -> Result<Box<dyn Forge>> {
    let pr = settings(services, repo)?;
    let repo = super::with_chosen_remotes(repo, &pr, scope)?;
    Ok(super::locate(&repo, pr.forge, scope, options)?.forge)
}

/// What the profiles say of a repository's forge, for a task that has no settings yet.
pub(super) fn settings(services: &Services, repo: &Repo) -> Result<PrSettings> {
    let base = intake::default_base(services, repo)?;
    let (layers, _) = profiles::read(&services.root, repo, base.as_ref())?;
    Ok(layers.pr())
}

/// The text becomes the goal, and no other key.
fn source(
    services: &Services,
    repo: &Repo,
    forge: &dyn Forge,
    number: u64,
    text: &IssueText,
    overrides: &TaskOverrides,
) -> Result<TaskSource> {
    let goal = printable(&format!("{}\n\n{}", text.title, text.body));
    let mut task = Task {
        goal: goal.trim().to_owned(),
        issue: Some(IssueSpec {
            number,
            stranger: text.is_a_strangers(forge)?,
        }),
        ..Task::default()
    };
    task.scope.cwd = Some(repo.root().to_string_lossy().into_owned());
    overrides.apply(&mut task);
    // An id with only a file is not passed over: that may be this very issue's, left by a crash.
    let pr = settings(services, repo)?;
    task.id.get_or_insert_with(|| {
        intake::free_id(&services.root, &format!("issue-{number}"), |id| {
            repo.check_branch_free(&pr.branch_for(id)).is_ok()
        })
    });
    Ok(TaskSource::written_from(
        &task,
        Some(repo.root().to_owned()),
    ))
}

fn task_for(services: &Services, repo: &Repo, number: u64) -> Result<Option<TaskId>> {
    let is_for_it = |task: &Summary| {
        let mut folders = [repo.root(), repo.main_root()].into_iter();
        task.issue == Some(number) && folders.any(|it| task.repo.as_deref() == Some(it))
    };
    Ok(summaries(services)?.find(is_for_it).map(|task| task.id))
}

fn summaries(services: &Services) -> Result<impl Iterator<Item = Summary>> {
    let ids = services.root.run_ids()?.into_iter();
    Ok(ids.filter_map(|id| services.tasks.summary_if_readable(&id)))
}

/// The daemon's watch on the labels that the root's profiles name.
#[derive(Default)]
pub(super) struct Labels {
    /// By the key of each repository.
    watched: HashMap<String, Watched>,
}

/// What is remembered of one repository between polls.
#[derive(Default)]
struct Watched {
    connection: Option<(Repo, Box<dyn Forge>)>,
    /// The issues that were not queued: when, and what was said of each.
    passed_over: HashMap<u64, (Instant, String)>,
    /// The kind of the last trouble, so that an outage is reported once.
    trouble: Option<ErrorKind>,
}

impl Labels {
    /// Queues each labelled issue that has had no task. The caller holds the lock on polls.
    pub fn poll(&mut self, services: &Services, scope: &ProcessScope) {
        let profiles = services.root.path().join("profiles");
        let keys = names_in(&profiles).or_log("list the profiles");
        for key in keys.unwrap_or_default() {
            let file = profiles.join(&key).join(ENVIRONMENT);
            let Some(profile) = Document::<Environment>::read(&file).value else {
                continue;
            };
            let Some(label) = &profile.issues.label else {
                continue;
            };
            let watched = self.watched.entry(key.clone()).or_default();
            let polled = watched
                .connect(services, scope, &key, &profile)
                .and_then(|()| watched.poll(services, &key, label));
            let earlier =
                std::mem::replace(&mut watched.trouble, polled.as_ref().err().map(Error::kind));
            if let Err(error) = polled
                && earlier != watched.trouble
                && !scope.should_stop()
            {
                let text = format!(
                    "The issues that {} asks for cannot be read: {error}",
                    file.display()
                );
                services.reporter.emit(None, ActivityKind::Warning, &text);
            }
        }
    }
}

impl Watched {
    fn connect(
        &mut self,
        services: &Services,
        scope: &ProcessScope,
        key: &str,
        profile: &Environment,
    ) -> Result {
        if self.connection.is_none() {
            let repo = find_repo(services, key, profile)?;
            let options = Options {
                longest_wait: Duration::ZERO,
                ..Options::default()
            };
            let forge = connect(services, &repo, scope, options)?;
            self.connection = Some((repo, forge));
        }
        Ok(())
    }

    fn poll(&mut self, services: &Services, key: &str, label: &str) -> Result {
        let Some((repo, forge)) = &self.connection else {
            return Ok(());
        };
        let mut numbers = forge.labelled_issues(label)?;
        numbers.sort_unstable();
        self.passed_over
            .retain(|number, _| numbers.contains(number));
        for number in numbers {
            let record = services.root.path().join(format!("issues/{key}/{number}"));
            let earlier = self.passed_over.get(&number);
            if record.exists() || earlier.is_some_and(|(at, _)| at.elapsed() < LOOK_AGAIN_AFTER) {
                continue;
            }
            match queue(services, repo, &**forge, number, label) {
                Ok(()) => write_atomic(&record, b"")?,
                Err(error) if error.kind() == ErrorKind::Transient => return Err(error),
                Err(error) => {
                    let text = format!(
                        "Issue {number} of {} is not queued: {error}",
                        repo.root().display()
                    );
                    if earlier.is_none_or(|(_, said)| *said != text) {
                        services.reporter.emit(None, ActivityKind::Warning, &text);
                    }
                    self.passed_over.insert(number, (Instant::now(), text));
                }
            }
        }
        Ok(())
    }
}

/// Queues a labelled issue, unless it has a task.
fn queue(services: &Services, repo: &Repo, forge: &dyn Forge, number: u64, label: &str) -> Result {
    if task_for(services, repo, number)?.is_some() {
        return Ok(());
    }
    let labelling = match forge.labelling(number, label)? {
        Some(it) if !it.by.id.is_empty() && forge.may_write(&it.by)? => it,
        _ => {
            let message = "whoever labelled it is not known to have write permission";
            let hint = format!("To queue it yourself: `galley task add --issue {number}`");
            return Err(Error::needs_user(message).hint(hint));
        }
    };
    // A refusal stands for this labelling, since Galley's own comment can hide the edit.
    let talk = IssueTalk::read(forge, number)?;
    let refusal = format!("edited {}", labelling.id);
    let (Some(text), false) = (&labelling.text, talk.has_said(&refusal)) else {
        let cause = "it changed after it was labelled";
        let remedy = "Read it again, then take the label off and put it back";
        let comment = format!("Galley has not queued this issue, as {cause}. {remedy}.");
        talk.say(&refusal, &comment)?;
        return Err(Error::needs_user(cause).hint(remedy));
    };
    let source = source(
        services,
        repo,
        forge,
        number,
        text,
        &TaskOverrides::default(),
    )?;
    let reason = format!("{} labelled issue {number}", printable(&labelling.by.name));
    let claimed = requests::admit(services, &source, Some(reason.clone()), Actor::Issue)?;
    let text = format!("Queued, as {reason}");
    services
        .reporter
        .emit(Some(&claimed.id), ActivityKind::Note, &text);
    Ok(())
}

/// The repository of a profile. Its key is a digest, so the path has to come from elsewhere.
fn find_repo(services: &Services, key: &str, profile: &Environment) -> Result<Repo> {
    let named: Option<PathBuf> = profile
        .cwd
        .iter()
        .flat_map(|cwd| expand_path(cwd, None))
        .next();
    let named = named.and_then(|cwd| services.repo_at(&cwd).or_log("open a profile's repository"));
    if let Some(repo) = named.filter(|repo| repo_key(repo.root()) == key) {
        return Ok(repo);
    }
    let mut known = summaries(services)?.filter_map(|task| task.repo);
    match known.find(|folder| repo_key(folder) == key) {
        Some(folder) => services.repo_at(&folder),
        None => Err(
            Error::needs_user("the profile does not say where its repository is")
                .hint("Set `cwd` in it to the repository's path"),
        ),
    }
}
