//! Finding and reading a repository's profiles.

use std::fs;
use std::path::{Path, PathBuf};

use galley_config::{DaemonConfig, Document, Environment, Format, Profiles, Quality, Report};
use galley_contract::{CommitId, SetupCommand, TreeId};
use galley_store::{At, repo_key, write_atomic};
use galley_vcs::Repo;
use serde::Serialize;

use crate::{Engine, Error, Result};

/// Where a repository's profiles in the root are, or would be.
#[derive(Debug, Clone, Serialize)]
pub struct ProfileFiles {
    pub repo: PathBuf,
    pub repo_key: String,
    pub quality_profile_file: PathBuf,
    pub quality_exists: bool,
    pub environment_profile_file: PathBuf,
    pub environment_exists: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProfileKind {
    Quality,
    Environment,
    /// daemon.yaml, which is checked like a profile.
    Daemon,
}

impl ProfileKind {
    pub fn from_name(file: &Path) -> Option<Self> {
        let name = file.file_name()?.to_string_lossy().to_lowercase();
        let kinds = [
            ("quality", Self::Quality),
            ("environment", Self::Environment),
            ("daemon", Self::Daemon),
        ];
        kinds
            .into_iter()
            .find(|(word, _)| name.contains(word))
            .map(|(_, kind)| kind)
    }
}

impl Engine {
    /// Without a `kind`, a file whose name does not say what it is counts as the kind that it fits best.
    pub fn validate_profile(&self, file: &Path, kind: Option<ProfileKind>) -> Report {
        let read = |kind| match kind {
            ProfileKind::Quality => Document::<Quality>::read(file).report,
            ProfileKind::Daemon => Document::<DaemonConfig>::read(file).report,
            ProfileKind::Environment => {
                let mut document = Document::<Environment>::read(file);
                let problems = document
                    .value
                    .as_ref()
                    .map(|profile| profile.unknown_agents(&self.config));
                for problem in problems.unwrap_or_default() {
                    document.error(&problem.key, problem.message, problem.fix);
                }
                document.report
            }
        };
        let all = vec![
            ProfileKind::Quality,
            ProfileKind::Environment,
            ProfileKind::Daemon,
        ];
        let kinds = kind
            .or_else(|| ProfileKind::from_name(file))
            .map_or(all, |kind| vec![kind]);
        kinds
            .into_iter()
            .map(read)
            .min_by_key(|report| report.errors.len())
            .unwrap_or_default()
    }

    /// The profiles of the repository that holds `folder`.
    pub fn profile_files(&self, folder: &Path) -> Result<ProfileFiles> {
        Ok(self.profile_files_of(self.repo_at(folder)?.root()))
    }

    fn profile_files_of(&self, repo: &Path) -> ProfileFiles {
        let [quality, environment] =
            ["quality.yaml", "environment.yaml"].map(|name| self.root.profiles(repo).join(name));
        ProfileFiles {
            repo: repo.to_owned(),
            repo_key: repo_key(repo),
            quality_exists: quality.exists(),
            quality_profile_file: quality,
            environment_exists: environment.exists(),
            environment_profile_file: environment,
        }
    }

    /// The root's profiles, then those in `.galley/` at `base`, with the faults of them all.
    pub fn profiles(&self, repo: &Repo, base: Option<&CommitId>) -> Result<(Profiles, Report)> {
        let (tree, mut report) = (
            base.map(|base| repo.objects()?.tree_of(base)).transpose()?,
            Report::default(),
        );
        let quality = self.layers(repo, tree.as_ref(), "quality.yaml", &mut report)?;
        let environment = self.layers(repo, tree.as_ref(), "environment.yaml", &mut report)?;
        Ok((
            Profiles {
                quality,
                environment,
            },
            report,
        ))
    }

    /// A linked worktree with no profile of its own uses the main checkout's.
    fn profile_in_root(&self, repo: &Repo, name: &str) -> Option<PathBuf> {
        let files = [repo.root(), repo.main_root()].map(|top| self.root.profiles(top).join(name));
        files.into_iter().find(|file| file.exists())
    }

    fn layers<T: Format>(
        &self,
        repo: &Repo,
        base: Option<&TreeId>,
        name: &str,
        report: &mut Report,
    ) -> Result<Vec<T>> {
        let mut documents: Vec<Document<T>> = self
            .profile_in_root(repo, name)
            .iter()
            .map(|file| Document::read(file))
            .collect();

        let shared = format!(".galley/{name}");
        let committed = base
            .zip(shared.parse().ok())
            .map(|(tree, path)| repo.objects()?.file(tree, &path))
            .transpose()?
            .flatten();
        let on_disk = repo.root().join(&shared);
        documents.extend(
            committed
                .as_ref()
                .map(|content| Document::parse(&on_disk, content)),
        );
        let lines = |content: Vec<u8>| {
            content
                .into_iter()
                .filter(|&byte| byte != b'\r')
                .collect::<Vec<_>>()
        };
        if on_disk.is_file() && fs::read(&on_disk).ok().map(lines) != committed.map(lines) {
            let mut uncommitted = Document::<T>::read(&on_disk);
            uncommitted.report = Report::default();
            let message = format!(
                "{shared} is not committed like this at the task's base, so what you see here has no effect"
            );
            uncommitted.warn(
                "",
                message,
                "Commit it on that branch, or move it to the root; `galley profile resolve` says where",
            );
            report.extend(uncommitted.report);
        }
        let keep = |document: Document<T>| {
            report.extend(document.report);
            document.value
        };
        Ok(documents.into_iter().filter_map(keep).collect())
    }

    /// Puts a proven plan in the root's environment profile, in place of its `setup` section. The rest of the file,
    /// comments included, stays; if that cannot be made sure of, so does all of it.
    pub(crate) fn save_setup_plan(&self, repo: &Repo, plan: &[SetupCommand]) -> Result<PathBuf> {
        let _lock = self.root.lock("profiles")?;
        // A new file would hide the one in effect, with its forbidden paths; and a symlink should stay one.
        let in_effect = self
            .profile_in_root(repo, "environment.yaml")
            .and_then(|file| file.canonicalize().ok());
        let old = in_effect
            .as_ref()
            .map(|file| fs::read_to_string(file).at(file))
            .transpose()?
            .unwrap_or_default();
        let file = in_effect
            .unwrap_or_else(|| self.profile_files_of(repo.root()).environment_profile_file);
        let new = with_setup(&old, plan);

        let rest = |text: &str| {
            let profile = Document::<Environment>::parse(&file, text.as_bytes())
                .finish()
                .ok()?;
            Some(Environment {
                setup: Default::default(),
                ..profile
            })
        };
        if rest(&new).is_none() || rest(&new) != rest(&old) {
            return Err(Error::Refused(format!(
                "{} has a layout that Galley does not edit",
                file.display()
            )));
        }
        if !old.is_empty() {
            write_atomic(
                &file.with_extension("yaml.before-discovery"),
                old.as_bytes(),
            )?;
        }
        write_atomic(&file, new.as_bytes())?;
        Ok(file)
    }
}

fn with_setup(profile: &str, plan: &[SetupCommand]) -> String {
    // With no commands at all, the agent would be paid to look again for every task.
    let nothing = [SetupCommand {
        run: "true".into(),
        why: Some("Nothing needs setting up".into()),
    }];
    let mut section =
        "setup:\n  discover: true\n  # Found by an agent, and then run by Galley.\n  commands:\n"
            .to_owned();
    let commands = if plan.is_empty() { &nothing } else { plan };
    section.extend(
        commands
            .iter()
            .map(|command| format!("    - {}\n", serde_json::json!(command))),
    );

    let (mut section, mut in_setup, mut new) = (Some(section), false, String::new());
    for line in profile.trim_start_matches('\u{feff}').lines() {
        if line.starts_with(|first: char| first.is_alphanumeric() || first == '"') {
            in_setup = line
                .split(':')
                .next()
                .is_some_and(|key| key.trim_matches([' ', '"']).eq_ignore_ascii_case("setup"));
            new.extend(section.take_if(|_| in_setup));
        }
        if !in_setup || line.is_empty() || line.starts_with('#') {
            new.extend([line, "\n"]);
        }
    }
    new + &section.unwrap_or_default()
}
