//! Finding and reading a repository's profiles.

use std::fs;
use std::path::{Path, PathBuf};

use galley_contract::{CommitId, Document, Environment, Format, Profiles, Report, SetupCommand, TreeId};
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

impl Engine {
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
    pub(crate) fn profiles(&self, repo: &Repo, base: Option<&CommitId>) -> Result<(Profiles, Report)> {
        let (tree, mut report) = (base.map(|base| repo.objects()?.tree_of(base)).transpose()?, Report::default());
        let quality = self.layers(repo, tree.as_ref(), "quality.yaml", &mut report)?;
        let environment = self.layers(repo, tree.as_ref(), "environment.yaml", &mut report)?;
        Ok((Profiles { quality, environment }, report))
    }

    fn layers<T: Format>(&self, repo: &Repo, base: Option<&TreeId>, name: &str, report: &mut Report) -> Result<Vec<T>> {
        // A linked worktree with no profile of its own uses the main checkout's.
        let own = [repo.root(), repo.main_root()].map(|top| self.root.profiles(top).join(name));
        let mut documents: Vec<Document<T>> =
            own.iter().find(|file| file.exists()).map(|file| Document::read(file)).into_iter().collect();

        let shared = format!(".galley/{name}");
        let committed =
            base.zip(shared.parse().ok()).map(|(tree, path)| repo.objects()?.file(tree, &path)).transpose()?.flatten();
        let on_disk = repo.root().join(&shared);
        documents.extend(committed.as_ref().map(|content| Document::parse(&on_disk, content)));
        let lines = |content: Vec<u8>| content.into_iter().filter(|&byte| byte != b'\r').collect::<Vec<_>>();
        if on_disk.is_file() && fs::read(&on_disk).ok().map(lines) != committed.map(lines) {
            let mut uncommitted = Document::<T>::read(&on_disk);
            uncommitted.report = Report::default();
            let message =
                format!("{shared} is not committed like this at the task's base, so what you see here has no effect");
            uncommitted.warn("", message, "Commit it, or move it to the root; `galley profile resolve` says where");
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
    pub(crate) fn save_setup_plan(&self, repo: &Path, plan: &[SetupCommand]) -> Result<PathBuf> {
        let (_lock, file) = (self.root.lock("profiles")?, self.profile_files_of(repo).environment_profile_file);
        let old = if file.exists() { fs::read_to_string(&file).at(&file)? } else { String::new() };
        let mut in_setup = false;
        let mut new: String = (old.split_inclusive('\n'))
            .filter(|line| {
                if line.starts_with(|first: char| first.is_alphanumeric()) {
                    in_setup = line.split(':').next().is_some_and(|key| key.trim().eq_ignore_ascii_case("setup"));
                }
                !in_setup || line.starts_with('#')
            })
            .collect();
        new += if new.is_empty() || new.ends_with('\n') { "" } else { "\n" };
        new += "setup:\n  discover: true\n  # Found by an agent, and then run by Galley.\n  commands:";
        new.extend(plan.iter().map(|command| format!("\n    - {}", serde_json::json!(command))));
        new += if plan.is_empty() { " []\n" } else { "\n" };

        let rest = |text: &str| {
            let profile = Document::<Environment>::parse(&file, text.as_bytes()).finish().ok()?;
            Some(Environment { setup: Default::default(), ..profile })
        };
        if rest(&new).is_none() || rest(&new) != rest(if old.is_empty() { "{}" } else { &old }) {
            return Err(Error::Refused(format!("{} has a layout that Galley does not edit", file.display())));
        }
        if !old.is_empty() {
            write_atomic(&file.with_extension("yaml.before-discovery"), old.as_bytes())?;
        }
        write_atomic(&file, new.as_bytes())?;
        Ok(file)
    }
}
