//! What `galley init` finds in a repository, and the files that it proposes.

use std::path::{Path, PathBuf};

use galley_contract::{AcpProgram, Confinement, Error, Remotes, RepoPath, SandboxMode, printable};
use galley_engine::Engine;
use galley_process::find_program;
use galley_sandbox::{Backend, Helper, remedy};
use galley_vcs::Repo;
use serde::Serialize;

use super::detect::Files;
use super::sharing::{self, SharedCopy};
use super::{Project, templates};
use crate::Result;
use crate::files::{has_content, write_schemas};

const UPSTREAM: &str = "upstream";
const INCLUDE_FILE: &str = ".worktreeinclude";

/// What `galley init` finds in a repository.
#[derive(Debug, Clone, Serialize)]
pub struct Survey {
    pub repo: PathBuf,
    #[serde(flatten)]
    pub project: Project,
    /// The agent programs that are installed, the one to prefer first.
    pub agents: Vec<&'static str>,
    /// The executor that daemon.yaml names, which a new profile must not override.
    pub default_executor: Option<String>,
    /// Ignored files of local settings, which a worktree would lack. Empty if there is a
    /// `.worktreeinclude`.
    pub local_files: Vec<String>,
    pub has_commits: bool,
    /// Whether there are profiles in `.galley/`.
    pub has_shared_profiles: bool,
    /// The strongest sandbox that starts here.
    pub sandbox: Confinement,
    /// Why none starts, if none does.
    pub no_sandbox_because: Option<String>,
    /// The remote that origin looks like a fork of, unless `gh` has chosen a base already.
    pub upstream: Option<String>,
    /// The remote that the user wants pull requests to go to.
    #[serde(skip)]
    pub pr_remote: Option<String>,
    #[serde(skip)]
    pub(super) tracks_env_file: bool,
}

/// A file that could be written.
#[derive(Debug, Clone)]
pub struct Proposal {
    pub file: PathBuf,
    content: String,
    /// The user's own profile, if this is a copy of it.
    pub copy_of: Option<PathBuf>,
    /// What the user should know about the copy, a sentence each.
    pub notes: Vec<String>,
}

/// How a proposal compares with what is on disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileState {
    New,
    Same,
    Different,
}

/// Looks at the repository that holds `folder`, and changes nothing.
pub fn survey(engine: &Engine, folder: &Path) -> Result<Survey> {
    let repo = engine.repo_at(folder).map_err(|cause| {
        Error::invalid(cause.to_string())
            .hint("Run this in the repository to set up, or make one with `git init`")
    })?;
    let top = repo.root();
    let text = |path: &RepoPath| path.as_path().to_string_lossy().into_owned();
    let tracked = repo.tracked_files()?;
    let head = repo.resolve("HEAD")?;
    let files = Files {
        top,
        tracked: tracked.iter().map(text).collect(),
    };
    let ignored = if files.has(INCLUDE_FILE) {
        Vec::new()
    } else {
        repo.ignored_entries()?
    };
    let backend = Backend::choose(SandboxMode::Auto, &Helper::current()?);
    Ok(Survey {
        sandbox: backend
            .as_ref()
            .map(Backend::confinement)
            .unwrap_or_default(),
        no_sandbox_because: backend
            .err()
            .map(|error| format!("{}. {}", error.message(), remedy())),
        repo: top.to_owned(),
        project: Project::detect(&files),
        agents: ["claude", "codex", "grok"]
            .into_iter()
            .chain(AcpProgram::ALL.map(AcpProgram::name))
            .filter(|cli| find_program(cli).is_some())
            .collect(),
        default_executor: engine.config().executor.agent.cli.clone(),
        local_files: ignored
            .iter()
            .map(text)
            .filter(|path| is_local_settings(path) && files.has(path))
            .collect(),
        has_commits: head.is_some(),
        upstream: upstream(engine, &repo)?,
        pr_remote: None,
        has_shared_profiles: files.has(".galley/quality.yaml")
            || files.has(".galley/environment.yaml"),
        tracks_env_file: files
            .tracked
            .iter()
            .any(|path| Path::new(path).ends_with(".env")),
    })
}

/// Another remote on origin's forge that is called `upstream`, or whose repository has the same
/// name. No forge is asked, since `init` needs no login.
fn upstream(engine: &Engine, repo: &Repo) -> Result<Option<String>> {
    let names = repo.remotes_with("url")?;
    if names.len() < 2 || !repo.remotes_with("gh-resolved")?.is_empty() {
        return Ok(None);
    }
    let scope = engine.new_scope();
    let address = |name: &str| galley_engine::address(repo, name, None, &scope).ok();
    let Some(origin) = address(Remotes::ORIGIN) else {
        return Ok(None);
    };
    let candidates = names.into_iter().map(|(name, _)| name).filter(|name| {
        address(name).is_some_and(|other| {
            other.host == origin.host
                && other != origin
                && (name == UPSTREAM || other.repo == origin.repo)
        })
    });
    Ok(candidates.max_by_key(|name| name == UPSTREAM))
}

/// The quality and environment profiles, for the root or, if `shared`, for the repository's
/// `.galley/`. There, a profile that the user has in the root takes the place of a guess.
pub fn propose_profiles(engine: &Engine, survey: &Survey, shared: bool) -> Result<[Proposal; 2]> {
    let folder = if shared {
        survey.repo.join(".galley")
    } else {
        engine.root().profiles(&survey.repo)
    };
    write_schemas(engine)?;
    let repo = engine.repo_at(&survey.repo)?;
    let propose = |name: &str, guess, share: fn(&Path) -> Result<SharedCopy>| -> Result<Proposal> {
        let file = folder.join(name);
        let (true, Some(own)) = (shared, engine.own_profile(&repo, name)) else {
            return Ok(Proposal::new(file, guess));
        };
        let SharedCopy { content, notes } = share(&own)?;
        Ok(Proposal {
            file,
            content,
            copy_of: Some(own),
            notes,
        })
    };
    let quality = templates::quality(survey, shared);
    let environment = templates::environment(survey, shared);
    Ok([
        propose("quality.yaml", quality, sharing::quality)?,
        propose("environment.yaml", environment, sharing::environment)?,
    ])
}

impl Survey {
    /// A `.worktreeinclude` that names the local files, if there are any.
    pub fn propose_include(&self) -> Option<Proposal> {
        let literal = |character: char| {
            if "[]*?\\ ".contains(character) {
                format!("\\{character}")
            } else {
                character.into()
            }
        };
        let mut content =
            "# Ignored files that are copied into each task's worktree, and never committed.\n"
                .to_owned();
        content.extend(
            self.local_files
                .iter()
                .map(|path| format!("/{}\n", String::from_iter(path.chars().map(literal)))),
        );
        (!self.local_files.is_empty()).then(|| Proposal::new(self.repo.join(INCLUDE_FILE), content))
    }
}

impl Proposal {
    fn new(file: PathBuf, content: String) -> Self {
        Self {
            file,
            content,
            copy_of: None,
            notes: Vec::new(),
        }
    }

    pub fn state(&self) -> FileState {
        if self.file.symlink_metadata().is_err() {
            FileState::New
        } else if self.file.is_file() && has_content(&self.file, &self.content) {
            FileState::Same
        } else {
            FileState::Different
        }
    }

    /// Writes the file. If one was there, it is renamed, and its new name is returned.
    pub fn write(&self) -> Result<Option<PathBuf>> {
        let mut kept = None;
        if self.state() != FileState::New {
            kept = (1..)
                .map(|number| self.file.with_added_extension(format!("old-{number}")))
                .find(|name| name.symlink_metadata().is_err());
        }
        if let Some(kept) = &kept {
            fs_err::rename(&self.file, kept)?;
        }
        if let Some(folder) = self.file.parent() {
            fs_err::create_dir_all(folder)?;
        }
        fs_err::write(&self.file, &self.content)?;
        Ok(kept)
    }
}

/// Whether `path` names a file of local settings. Production settings never count, because an agent
/// must not get those keys.
fn is_local_settings(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_settings = name.starts_with(".env.")
        || [".env", ".envrc", ".dev.vars", "local.properties"].contains(&name);
    is_settings && !name.contains("prod") && printable(path) == path && !path.contains('\n')
}
