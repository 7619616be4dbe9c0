//! Putting back the shared hooks that set-up pointed into a checkout that is about to go.
//!
//! Each watch carries along the last version of each hook that led into none of Galley's checkouts.
//! A checkout that first sees a hook after another's set-up takes that version from the other.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fs_err as fs;
use galley_contract::OrLog;
use serde::{Deserialize, Serialize};

use super::settings::{self, Entry};
use super::versions::{Version, copy_whole, shown};
use super::watch::{Watch, hooks_in};
use crate::worktree::Worktree;
use crate::{Result, files};

/// A file in git's folder for a watched worktree. It holds the paths of the checkout and of its
/// private folder, with a NUL between them.
const WATCHED: &str = "galley-watched";

const HOOKS_PATH: &str = "core.hookspath";

/// The user's own hooks, from before any set-up pointed them into a checkout.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Originals {
    hooks: Vec<Version>,
    /// The value of `core.hooksPath` at each level of the config.
    hooks_paths: BTreeMap<String, String>,
}

impl Originals {
    fn hook(&self, path: &Path) -> Option<&Version> {
        self.hooks.iter().find(|hook| hook.path() == path)
    }
}

/// One of Galley's checkouts, with what it knows of the originals.
struct Checkout {
    path: PathBuf,
    private: PathBuf,
    originals: Originals,
}

impl Worktree {
    /// Puts back each shared hook and `core.hooksPath` that leads into this checkout, or removes it
    /// if there was none before, and gives a sentence for each.
    ///
    /// Call it before the checkout goes, since the user could not commit afterwards.
    pub fn mend_hooks(&self) -> Result<Vec<String>> {
        let watch = Watch::load(&self.site.private)?;
        let originals = watch.map(|watch| watch.originals).unwrap_or_default();
        let mut sentences = Vec::new();
        let mut entries = self.repo.config_entries(None)?;
        for entry in &entries {
            if entry.key == HOOKS_PATH && self.names(entry, self.path()) {
                sentences.push(self.mend_hooks_path(entry, &originals)?);
            }
        }
        if !sentences.is_empty() {
            entries = self.repo.config_entries(None)?;
        }
        for hook in hooks_in(self.shared_hook_folders(&entries)) {
            if leads_into(&hook, self.path()) {
                sentences.push(self.mend_hook(&hook, &originals)?);
            }
        }
        Ok(sentences)
    }

    fn mend_hooks_path(&self, entry: &Entry, originals: &Originals) -> Result<String> {
        let _lock = self.repo.lock()?;
        let git = self.repo.git().args(["config", "--file"]).arg(&entry.file);
        let git = git.arg("--fixed-value");
        let (git, outcome) = match originals.hooks_paths.get(&entry.level) {
            Some(old) => (
                git.args(["--replace-all", "--", "core.hooksPath", old]),
                format!("set it back to `{}`", shown(old.as_ref())),
            ),
            None => (
                git.args(["--unset-all", "--", "core.hooksPath"]),
                "removed it".to_owned(),
            ),
        };
        // Git exits with 5 if the value is no longer there.
        git.arg(&entry.value)
            .finish_if(|code| code == 0 || code == 5)?;
        let place = settings::place(&entry.level);
        Ok(format!(
            "In {place}, core.hooksPath led into the task's checkout, so Galley {outcome}."
        ))
    }

    fn mend_hook(&self, hook: &Path, originals: &Originals) -> Result<String> {
        // The user may have added to it since.
        let replaced = Version::of(hook);
        self.keep_copy(&replaced, hook)?;
        let saved = self.rescue_copy(&replaced)?;

        let original = originals.hook(hook);
        let content = original.and_then(|it| it.copy_in(&self.site.private));
        let mut outcome = "put the earlier one back";
        if let Some(target) = original.and_then(Version::link) {
            files::remove(hook)?;
            fs::os::unix::fs::symlink(target, hook)?;
        } else if let Some(content) = content.filter(|copy| copy.is_file()) {
            copy_whole(&content, hook)?;
        } else {
            files::remove(hook)?;
            outcome = "removed it";
        }
        // Set-up may have written through the user's link.
        if let Some(content) = original.and_then(|it| it.copy_in(&self.site.private))
            && leads_into(hook, self.path())
        {
            copy_whole(&content, &fs::canonicalize(hook)?)?;
        }
        let hook = shown(hook);
        let mut sentence =
            format!("The hook {hook} led into the task's checkout, so Galley {outcome}");
        if let Some(saved) = saved {
            sentence += &format!("; the version that it took away is in {}", shown(&saved));
        }
        Ok(sentence + ".")
    }

    /// The originals of `hooks` and of the `core.hooksPath` among `entries`.
    pub(super) fn originals(
        &self,
        earlier: Option<Watch>,
        entries: &[Entry],
        hooks: &[Version],
    ) -> Result<Originals> {
        let checkouts = self.watched_checkouts(earlier);
        let mut originals = Originals::default();
        for hook in hooks {
            let path = hook.path();
            let Some(owner) = checkouts.iter().find(|it| leads_into(path, &it.path)) else {
                originals.hooks.push(hook.clone());
                continue;
            };
            if let Some(original) = owner.originals.hook(path) {
                if let Some(copy) = original.copy_in(&owner.private) {
                    self.keep_copy(original, &copy)?;
                }
                originals.hooks.push(original.clone());
            }
        }
        for entry in entries.iter().filter(|entry| entry.key == HOOKS_PATH) {
            let original = match checkouts.iter().find(|it| self.names(entry, &it.path)) {
                Some(owner) => owner.originals.hooks_paths.get(&entry.level),
                None => Some(&entry.value),
            };
            if let Some(original) = original {
                let level = entry.level.clone();
                originals.hooks_paths.insert(level, original.clone());
            }
        }
        Ok(originals)
    }

    /// This checkout and the others that are watched. From now on they can find this one too.
    fn watched_checkouts(&self, earlier: Option<Watch>) -> Vec<Checkout> {
        let mut checkouts = vec![Checkout {
            path: self.site.path.clone(),
            private: self.site.private.clone(),
            originals: earlier.map(|watch| watch.originals).unwrap_or_default(),
        }];
        let paths = [&self.site.path, &self.site.private].map(|it| it.as_os_str().as_bytes());
        fs::write(self.state.admin.join(WATCHED), paths.join(&0)).or_log("mark a watched worktree");
        for admin in files::entries(&self.repo.common.join("worktrees")) {
            if admin != self.state.admin {
                checkouts.extend(watched_checkout(&admin));
            }
        }
        checkouts
    }

    /// Whether the `core.hooksPath` in `entry` names a folder in `checkout` for the user.
    fn names(&self, entry: &Entry, checkout: &Path) -> bool {
        let folder = settings::in_effect([entry]).path(HOOKS_PATH);
        folder.is_some_and(|folder| lies_in(&self.repo.root().join(folder), checkout))
    }
}

fn watched_checkout(admin: &Path) -> Option<Checkout> {
    let mark = files::read(&admin.join(WATCHED))?;
    let (path, private) = mark.split_once_str("\0")?;
    let private = PathBuf::from(OsStr::from_bytes(private));
    let watch = Watch::load(&private).or_log("read another worktree's watch")??;
    Some(Checkout {
        path: OsStr::from_bytes(path).into(),
        private,
        originals: watch.originals,
    })
}

/// Whether `hook` is a link into `checkout`, or names a path there.
fn leads_into(hook: &Path, checkout: &Path) -> bool {
    let is_dangling_into = fs::read_link(hook).is_ok_and(|target| target.starts_with(checkout));
    if is_dangling_into || lies_in(hook, checkout) {
        return true;
    }
    if !hook.is_file() {
        return false;
    }
    let text = files::read(hook).unwrap_or_default();
    [checkout, &resolved(checkout)].iter().any(|folder| {
        let folder = folder.as_os_str().as_bytes();
        // The checkout `t` is not the checkout `t2`.
        let ends_name = |at: usize| {
            let next = text.get(at + folder.len());
            next.is_none_or(|next| b"/\"' \t\r\n:;)`".contains(next))
        };
        text.find_iter(folder).any(ends_name)
    })
}

fn lies_in(path: &Path, checkout: &Path) -> bool {
    path.starts_with(checkout) || resolved(path).starts_with(resolved(checkout))
}

/// `path` without links, or as it is if it leads nowhere.
fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}
