//! Noticing what changes outside the task's own files while its programs run.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::{OrLog, RepoPath};
use serde::{Deserialize, Serialize};

use super::mend::Originals;
use super::refs::Refs;
use super::settings::{self, Entry, Settings};
use super::versions::{self, Version};
use crate::worktree::{Tool, Worktree};
use crate::{Result, disk, files, threads};

const VERSION: u32 = 1;
const FILE: &str = "watch.json";

/// How things were when a watch began, stored as `watch.json` in the worktree's private folder.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Watch {
    version: u32,
    settings: Settings,
    refs: Refs,
    files: Vec<Version>,
    hook_folders: Vec<OsString>,
    hooks: Vec<Version>,
    pub originals: Originals,
}

impl Watch {
    /// The watch in the folder `private`. A damaged one is logged, and counts as absent.
    pub fn load(private: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let path = private.join(FILE);
        let Some(bytes) = files::if_present(fs::read(&path))? else {
            return Ok(None);
        };
        if serde_json::from_slice::<Header>(&bytes).is_ok_and(|header| header.version > VERSION) {
            let message = format!("{} was written by a newer Galley", path.display());
            return Err(galley_contract::Error::needs_user(message)
                .hint("Upgrade to go on")
                .into());
        }
        Ok(serde_json::from_slice(&bytes).or_log("read a watch"))
    }

    fn save(&self, private: &Path) -> std::io::Result<()> {
        let path = private.join(FILE);
        let bytes = serde_json::to_vec(self)?;
        if files::read(&path).as_ref() == Some(&bytes) {
            return Ok(());
        }
        disk::write(&path, &bytes)
    }
}

impl Worktree {
    /// Notes how `files`, the hooks, git's config, the branches and the stash are now.
    ///
    /// Call it before set-up and before each attempt. A file need not exist yet.
    pub fn watch(&mut self, files: &[PathBuf]) -> Result<()> {
        let earlier = Watch::load(&self.site.private)?;
        let (entries, refs) = self.config_and_refs()?;
        let config = settings::in_effect(&entries);
        let mut paths: BTreeSet<PathBuf> = files.iter().cloned().collect();
        paths.extend(["info/exclude", "info/attributes"].map(|it| self.repo.common.join(it)));
        let users_files = [
            config.users_file("core.excludesfile", "ignore"),
            config.users_file("core.attributesfile", "attributes"),
        ];
        paths.extend(
            users_files
                .iter()
                .flatten()
                .map(|it| self.repo.root().join(it)),
        );
        let files: Vec<Version> = paths.iter().map(|path| Version::of(path)).collect();

        let mut folders = self.shared_hook_folders(&entries);
        folders.extend(config.path("core.hookspath").map(|it| self.path().join(it)));
        let hooks = hooks_in(&folders);
        let hooks: Vec<Version> = hooks.iter().map(|path| Version::of(path)).collect();
        for version in files.iter().chain(&hooks) {
            self.keep_copy(version, version.path())?;
        }
        let watch = Watch {
            version: VERSION,
            settings: settings::masked(&entries),
            refs,
            originals: self.originals(earlier, &entries, &hooks)?,
            files,
            hook_folders: folders.into_iter().map(OsString::from).collect(),
            hooks,
        };
        Ok(watch.save(&self.site.private)?)
    }

    /// A sentence for each change since [`Self::watch`], with the old value.
    ///
    /// Galley's own moves are left out. The user may have made the others, so the sentences blame
    /// nobody and nothing is put back.
    pub fn changes_since_watch(&self) -> Result<Vec<String>> {
        let Some(watch) = Watch::load(&self.site.private)? else {
            return Ok(Vec::new());
        };
        let mut sentences = Vec::new();
        for old in &watch.files {
            sentences.extend(self.file_change("file", old)?);
        }
        for old in &watch.hooks {
            if !self.came_with_set_up(old.path()) {
                sentences.extend(self.file_change("hook", old)?);
            }
        }
        for hook in hooks_in(&watch.hook_folders) {
            let is_new = watch.hooks.iter().all(|old| old.path() != hook);
            if is_new && !self.came_with_set_up(&hook) {
                sentences.extend(self.file_change("hook", &versions::absent(&hook))?);
            }
        }
        let (entries, refs) = self.config_and_refs()?;
        let now = settings::masked(&entries);
        sentences.extend(settings::changes(&watch.settings, &now));
        sentences.extend(self.ref_changes(&watch.refs, &refs)?);
        Ok(sentences)
    }

    fn config_and_refs(&self) -> Result<(Vec<Entry>, Refs)> {
        let (entries, refs) = threads::both(|| self.config_entries(), || self.repo.refs());
        Ok((entries?, refs?))
    }

    /// The folders from which git may take hooks in the user's checkout.
    pub(super) fn shared_hook_folders(&self, entries: &[Entry]) -> BTreeSet<PathBuf> {
        let config = settings::in_effect(entries.iter().filter(|entry| !entry.is_own()));
        let named = config.path("core.hookspath");
        let mut folders = BTreeSet::from([self.repo.common.join("hooks")]);
        folders.extend(named.map(|folder| self.repo.root().join(folder)));
        folders
    }

    /// Whether `hook` lies in the worktree as set-up or an input left it. Every new checkout has
    /// to have such hooks installed, so that is no news.
    fn came_with_set_up(&self, hook: &Path) -> bool {
        let inside = hook.strip_prefix(self.path()).ok();
        let inside = inside.and_then(|it| RepoPath::new(it.as_os_str().as_encoded_bytes()).ok());
        let Some(path) = inside else {
            return false;
        };
        let is_as_placed = self.state.notes.placed.get(&path).is_some_and(|placed| {
            files::fingerprint(hook).is_ok_and(|now| now == placed.fingerprint)
        });
        is_as_placed || self.tool_at_last_change(&path) == Some(Tool::Setup)
    }
}

/// The hooks in `folders`, with the files beside them that they may run.
pub(super) fn hooks_in(folders: impl IntoIterator<Item: AsRef<Path>>) -> BTreeSet<PathBuf> {
    let mut hooks = BTreeSet::new();
    for folder in folders {
        hooks.extend(files::entries(folder.as_ref()));
    }
    hooks.retain(|hook| !files::is_folder(hook) && hook.extension() != Some("sample".as_ref()));
    hooks
}
