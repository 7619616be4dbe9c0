//! Checking what a task file means, against the disk and the repository. Changes nothing.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use galley_config::{Document, Profiles, Report, Resolved, Task, expand_path, peek_task, resolve};
use galley_contract::{CommitId, Folder, Permission, TaskId};
use galley_store::At;
use galley_vcs::Repo;

use crate::claimed::find_file;
use crate::history::{Order, State};
use crate::{Engine, Error, Result};

/// More than any task file may hold, so that a larger one is refused and not cut short.
const MAX_READ: u64 = 2 << 20;

/// A task file's content, read once, and where its relative paths start.
#[derive(Debug, Clone)]
pub struct Draft {
    pub(crate) path: PathBuf,
    pub(crate) content: Vec<u8>,
    /// A dropped file has none: it must use absolute paths.
    pub(crate) origin: Option<PathBuf>,
}

impl Draft {
    pub fn read(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).at(path)?;
        Ok(Self {
            origin: absolute.parent().map(Path::to_owned),
            ..Self::dropped(path)?
        })
    }

    pub fn dropped(path: &Path) -> Result<Self> {
        let mut content = Vec::new();
        // Opening a named pipe would wait for ever.
        if !path.is_file()
            || File::open(path)
                .and_then(|file| file.take(MAX_READ).read_to_end(&mut content))
                .is_err()
        {
            return Err(Document::<Task>::read(path).report.into());
        }
        Ok(Self {
            path: path.to_owned(),
            content,
            origin: None,
        })
    }

    /// A task that has nothing but a goal, for the repository that holds `folder`.
    pub fn from_goal(engine: &Engine, goal: &str, folder: &Path) -> Result<Self> {
        let repo = engine
            .repo_at(folder)
            .map_err(|why| Error::Refused(format!("{why}. Run this in a repository")))?;
        let has_no_draft = |id: &TaskId| {
            !engine
                .root
                .folder(Folder::Draft)
                .join(format!("{id}.yaml"))
                .exists()
        };
        let id = engine.id_for_goal(goal, &repo, has_no_draft);
        let (goal, cwd) = (
            serde_json::json!(goal),
            serde_json::json!(repo.root().to_string_lossy()),
        );
        let content = format!("goal: {goal}\nscope:\n  cwd: {cwd}\n").into_bytes();
        Ok(Self {
            path: format!("{id}.yaml").into(),
            content,
            origin: Some(folder.to_owned()),
        })
    }

    pub(crate) fn file_name(&self) -> String {
        self.path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub(crate) fn parse(&self) -> Document<Task> {
        let mut document = Document::<Task>::parse(&self.path, &self.content);
        if let Some(task) = &mut document.value {
            task.id
                .get_or_insert_with(|| TaskId::from_file_name(&self.file_name()));
        }
        document
    }
}

/// A task with no faults.
pub(crate) struct Sound {
    pub id: TaskId,
    /// Without the copies of its inputs, which admitting it makes.
    pub order: Order,
    /// One for each input; `None` where only the copy from an earlier admission is left.
    pub sources: Vec<Option<PathBuf>>,
    pub resolved: Resolved,
}

impl Engine {
    /// Every fault that can be found in one pass. No two of `drafts` may share an id.
    pub fn validate(&self, drafts: &[Draft]) -> Result<Report> {
        let (mut report, mut seen) = (Report::default(), Vec::<(TaskId, &Draft)>::new());
        for draft in drafts {
            let mut document = draft.parse();
            if let Some(id) = document.value.as_ref().and_then(|task| task.id.clone()) {
                if let Some((_, twin)) = seen
                    .iter()
                    .find(|(other, twin)| *other == id && twin.path != draft.path)
                {
                    document.error(
                        "id",
                        format!("{} has the id {id} too", twin.path.display()),
                        "Give each task its own `id`",
                    );
                } else if let Some(why) = self.id_in_use(&id, &draft.path)? {
                    document.warn(
                        "id",
                        why,
                        "To queue this file as a new task, give it another `id`",
                    );
                }
                seen.push((id, draft));
            }
            report.extend(
                self.inspect(draft, document, self.admission_of(draft).as_deref())?
                    .1,
            );
        }
        Ok(report)
    }

    /// The prompt that the executor would get for its first attempt.
    pub fn work_order(&self, draft: &Draft) -> Result<String> {
        let Sound {
            id,
            order,
            resolved,
            ..
        } = self.sound(draft, self.admission_of(draft).as_deref())?;
        let state = State::with_inputs(resolved.inputs);
        Ok(galley_agent::work_order(&crate::steps::work_order(
            id.as_str(),
            &order,
            &resolved.settings,
            &state,
        )))
    }

    /// A task's own file is judged as a requeue would judge it: its relative paths start where it was queued from.
    fn admission_of(&self, draft: &Draft) -> Option<Arc<Order>> {
        let place = self.root.place_of(&draft.path)?;
        let id = peek_task(&draft.path).id;
        let state = self.state(&id).ok()?;
        state
            .order
            .clone()
            .filter(|_| find_file(&self.root, &id, &state) == Some(place))
    }

    /// `earlier` is the same task's last admission, which settles whatever the file leaves open.
    pub(crate) fn sound(&self, draft: &Draft, earlier: Option<&Order>) -> Result<Sound> {
        let (sound, report) = self.inspect(draft, draft.parse(), earlier)?;
        sound.ok_or(Error::Invalid(report))
    }

    pub(super) fn inspect(
        &self,
        draft: &Draft,
        mut document: Document<Task>,
        earlier: Option<&Order>,
    ) -> Result<(Option<Sound>, Report)> {
        let Some((id, task)) = document
            .value
            .clone()
            .and_then(|task| Some((task.id.clone()?, task)))
        else {
            return Ok((None, document.report));
        };
        let origin = earlier.map_or(draft.origin.clone(), |earlier| earlier.origin.clone());
        let repo = self.find_repo(&task, origin.as_deref(), earlier, &mut document);
        let folder = repo.as_ref().and_then(|repo| repo.folder().cloned());
        let (mut profiles, mut elsewhere) = (Profiles::default(), Report::default());
        let (mut base, mut base_branch) = (None, None);
        if let Some(repo) = &repo {
            let kept = earlier
                .filter(|it| it.repo == repo.root() && it.task.worktree.base == task.worktree.base);
            (base, base_branch) = match kept.filter(|it| it.base.is_some()) {
                Some(kept) => (kept.base.clone(), kept.base_branch.clone()),
                None => match self.find_base(&task, repo, &mut document)? {
                    Some((name, commit)) => (Some(commit), repo.branch_named(&name)?),
                    None => (None, None),
                },
            };
            (profiles, elsewhere) = self.profiles(repo, base.as_ref())?;
            check_worktree(&task, repo, &mut document)?;
        }
        let sources = super::inputs::find_sources(&task, origin.as_deref(), earlier, &mut document);
        let resolved = resolve(&task, folder.as_ref(), &profiles, &self.config);
        for problem in &resolved.problems {
            document.error(&problem.key, &problem.message, &problem.fix);
        }
        self.check_agents(&resolved, &mut document);
        self.check_dependencies(&id, &task, &mut document);

        let mut report = document.report;
        report.extend(elsewhere);
        let sound = repo.filter(|_| report.is_valid()).map(|repo| {
            let order = Order {
                task,
                origin,
                repo: repo.root().to_owned(),
                folder,
                base,
                base_branch,
                copies: Vec::new(),
            };
            Sound {
                id,
                order,
                sources,
                resolved,
            }
        });
        Ok((sound, report))
    }

    fn find_repo(
        &self,
        task: &Task,
        origin: Option<&Path>,
        earlier: Option<&Order>,
        document: &mut Document<Task>,
    ) -> Option<Repo> {
        let at = |folder: &Path| self.repo_at(folder).map_err(|why| why.to_string());
        let found = match (&task.scope.cwd, earlier, origin) {
            (Some(cwd), ..) => expand_path(cwd, origin).and_then(|cwd| at(&cwd)),
            (None, Some(earlier), _) => at(&earlier.repo),
            (None, None, None) => Err(
                "a file that is dropped in the queue must name its repository in `scope.cwd`"
                    .into(),
            ),
            // The task belongs to the whole repository, not to the folder that its file happens to lie in.
            (None, None, Some(origin)) => (at(origin)
                .ok()
                .filter(|_| !origin.starts_with(self.root.path())))
            .map_or_else(|| at(Path::new(".")), Ok)
            .and_then(|repo| at(repo.root()))
            .map_err(|_| "neither this file nor the current folder is in a git repository".into()),
        };
        found
            .map_err(|why| {
                document.error(
                    "scope.cwd",
                    why,
                    "Set `scope.cwd` to the path of a git checkout, such as ~/code/app",
                )
            })
            .ok()
    }

    /// The base, and the name that it was found by.
    fn find_base(
        &self,
        task: &Task,
        repo: &Repo,
        document: &mut Document<Task>,
    ) -> Result<Option<(String, CommitId)>> {
        let find = |name: &str| {
            repo.resolve(name)
                .map(|commit| Some((name.to_owned(), commit?)))
        };
        let root = repo.root().display();
        if let Some(named) = &task.worktree.base {
            let base = find(named)?;
            if base.is_none() {
                document.error(
                    "worktree.base",
                    format!("{root} has no commit called {named:?}"),
                    "Name a branch, tag or commit that exists there",
                );
            }
            return Ok(base);
        }
        let Some(head) = find("HEAD")? else {
            document.warn(
                "scope.cwd",
                format!("{root} has no commits, so the task cannot start"),
                "Make a first commit there",
            );
            return Ok(None);
        };
        let profiles = self.profiles(repo, Some(&head.1))?.0;
        let Some(branch) = profiles.pr_base() else {
            return Ok(Some(head));
        };
        // It is fetched when the task starts, so this checkout need not have it.
        let is_fetched = profiles
            .environment
            .iter()
            .find_map(|layer| layer.pr.enabled)
            == Some(true);
        let base = find(&branch)?
            .map_or_else(|| find(&format!("origin/{branch}")), |base| Ok(Some(base)))?;
        let base = base.or(is_fetched.then_some(head));
        if base.is_none() {
            let message =
                format!("the profile's `pr.base` is {branch:?}, which {root} does not have");
            document.error(
                "worktree.base",
                message,
                "Fetch that branch, correct the profile, or set `worktree.base`",
            );
        }
        Ok(base)
    }

    fn check_agents(&self, resolved: &Resolved, document: &mut Document<Task>) {
        let (settings, review) = (&resolved.settings, &resolved.settings.review);
        let reviewers = review
            .supervisor
            .iter()
            .chain(review.reviewers.iter().map(|reviewer| &reviewer.agent));
        let agents = reviewers.map(|agent| ("supervisor", agent, Permission::ReadOnly));
        let mut told = Vec::new();
        for (key, agent, permission) in [("executor", &settings.executor, settings.permission)]
            .into_iter()
            .chain(agents)
        {
            if let Err(why) = galley_agent::check_ready(agent, &self.config, permission)
                && resolved.problems.is_empty()
                && !told.contains(&why)
            {
                document.warn(
                    key,
                    &why,
                    "See to that before the task runs; `galley doctor` checks it too",
                );
                told.push(why);
            }
        }
    }

    fn check_dependencies(&self, id: &TaskId, task: &Task, document: &mut Document<Task>) {
        let mut paths: Vec<Vec<TaskId>> = task
            .depends_on
            .iter()
            .filter(|it| *it != id)
            .map(|it| vec![it.clone()])
            .collect();
        let mut visited = std::collections::BTreeSet::new();
        while let Some(path) = paths.pop() {
            let Some(last) = path.last().filter(|last| visited.insert((*last).clone())) else {
                continue;
            };
            if last == id {
                let circle = path
                    .iter()
                    .map(TaskId::as_str)
                    .collect::<Vec<_>>()
                    .join(" → ");
                let message =
                    format!("these tasks depend on each other in a cycle: {id} → {circle}");
                return document.error("depends_on", message, "Remove one of those dependencies");
            }
            let further = self
                .summary(last)
                .map(|task| task.depends_on)
                .unwrap_or_default();
            paths.extend(
                further
                    .into_iter()
                    .map(|next| [path.as_slice(), &[next]].concat()),
            );
        }
    }
}

fn check_worktree(task: &Task, repo: &Repo, document: &mut Document<Task>) -> Result<()> {
    if let Some(branch) = &task.worktree.branch
        && !repo.is_branch_name(branch)?
    {
        document.error(
            "worktree.branch",
            format!("git does not allow {branch:?} as a branch's name"),
            "Use a name such as agent/my-task",
        );
    }
    if let Some(Err(why)) = task
        .worktree
        .path
        .as_ref()
        .map(|path| expand_path(path, Some(repo.root())))
    {
        document.error(
            "worktree.path",
            why,
            "Use an absolute path, or one that starts at `scope.cwd`",
        );
    }
    Ok(())
}
