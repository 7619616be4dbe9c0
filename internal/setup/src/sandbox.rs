//! A sandbox for a user to try things in.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use galley_config::{Profiles, Task, resolve};
use galley_contract::{Error, ErrorKind, SandboxMode, Settings};
use galley_engine::Engine;
use galley_sandbox::Sandbox;
use galley_vcs::Repo;
use tempfile::TempDir;

use crate::Result;

/// A sandbox like that of a repository's checks, round the user's own checkout.
pub struct TrialSandbox {
    pub sandbox: Arc<Sandbox>,
    /// Whether the settings leave tasks unconfined.
    pub is_off_for_tasks: bool,
    /// The top of the checkout, or else an empty folder.
    top: PathBuf,
    folder: PathBuf,
    settings: Settings,
    _empty: TempDir,
}

impl TrialSandbox {
    /// Starts one with the settings of the repository that holds `folder`, even if they turn the
    /// sandbox off. Outside a repository it has an empty folder.
    pub fn start(engine: &Engine, folder: &Path) -> Result<Self> {
        let repo = match engine.repo_at(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            repo => Some(repo?),
        };
        let mut profiles = Profiles::default();
        if let Some(repo) = &repo {
            let report;
            (profiles, report) = engine.profiles(repo, repo.resolve("HEAD")?.as_ref())?;
            if !report.is_valid() {
                return Err(report.into());
            }
        }
        let settings = resolve(&Task::default(), None, &profiles, engine.config()).settings;
        Self::with_settings(engine, repo.as_ref(), settings)
    }

    pub(crate) fn with_settings(
        engine: &Engine,
        repo: Option<&Repo>,
        mut settings: Settings,
    ) -> Result<Self> {
        let is_off_for_tasks = settings.sandbox.is_off();
        settings.sandbox.mode = settings.sandbox.mode.max(SandboxMode::Auto);
        let sandboxes = engine.sandboxes(&settings, repo)?;
        let sandboxes = sandboxes.ok_or_else(|| Error::internal("the sandbox is off"))?;
        // A repository of dotfiles holds the whole home.
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let holds_home = |repo: &Repo| home.as_ref().is_some_and(|it| it.starts_with(repo.root()));
        let empty = tempfile::tempdir()?;
        let (mut spec, inner) = match repo.filter(|repo| !holds_home(repo)) {
            Some(repo) => (
                repo.sandbox_spec(&sandboxes, repo.root(), None)?,
                repo.folder(),
            ),
            None => (sandboxes.spec(&empty.path().canonicalize()?, None), None),
        };
        // Trying a sandbox must not make a root.
        if !engine.root().path().exists() {
            spec.scratch = std::env::temp_dir();
            spec.caches = None;
        }
        let mut folder = spec.worktree.clone();
        folder.extend(inner.map(|inner| inner.as_path()));
        Ok(Self {
            sandbox: sandboxes.start(&spec)?,
            is_off_for_tasks,
            top: spec.worktree,
            folder,
            settings,
            _empty: empty,
        })
    }

    /// `program` with the project's variables and `PATH`, for the sandbox to confine.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Result<Command> {
        let project = &self.settings.project;
        let first = project.path.iter().map(|folder| self.top.join(folder));
        let rest = std::env::split_paths(self.sandbox.variable("PATH").unwrap_or_default());
        let path = std::env::join_paths(first.chain(rest));
        let mut command = Command::new(program);
        command.current_dir(&self.folder).envs(&project.env);
        command.env(
            "PATH",
            path.map_err(|error| Error::from_source(ErrorKind::Invalid, error))?,
        );
        Ok(command)
    }
}
