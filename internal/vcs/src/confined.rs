//! Keeping Galley's own git from running an agent's code outside the sandbox.
//!
//! Git runs such code in three ways: hooks, filters that name a script in the worktree, and the
//! settings of a nested repository. This module gives all three their sandboxes.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use fs_err as fs;
use galley_process::MARK_VARIABLE;
use galley_sandbox::{GitFolders, Sandbox, Sandboxes, Spec};

use crate::config::Config;
use crate::{Error, Repo, Result};

/// These filters run nothing from a worktree, and need the user's keys and network.
const KNOWN_FILTERS: [&str; 2] = ["git-lfs", "git-crypt"];

/// A repository's source of sandboxes, with the one that is kept for filters.
#[derive(Debug)]
pub(crate) struct Confiner {
    sandboxes: Arc<Sandboxes>,
    /// Git runs dozens of times in a step, so it does not get a new sandbox each time.
    reader: Mutex<Option<Reader>>,
}

/// A sandbox that can only read one checkout.
#[derive(Debug, Clone)]
pub(crate) struct Reader {
    /// The checkout's path and inode. Another folder may take its place.
    folder: (PathBuf, u64),
    pub sandbox: Arc<Sandbox>,
    launcher: PathBuf,
}

impl Repo {
    /// The same repository, in whose worktrees an agent's code only runs in one of `sandboxes`.
    #[must_use]
    pub fn confined(mut self, sandboxes: Option<Arc<Sandboxes>>) -> Self {
        self.confiner = sandboxes.map(|sandboxes| {
            Arc::new(Confiner {
                sandboxes,
                reader: Mutex::default(),
            })
        });
        self
    }

    /// What was given to [`Self::confined`].
    pub fn sandboxes(&self) -> Option<&Arc<Sandboxes>> {
        self.confiner.as_ref().map(|confiner| &confiner.sandboxes)
    }

    /// What a run in `checkout` gets. With `own`, git's folder for that checkout, the run gets a
    /// private copy of that folder, and without it git can only read.
    pub fn sandbox_spec(
        &self,
        sandboxes: &Sandboxes,
        checkout: &Path,
        own: Option<&Path>,
    ) -> Result<Spec> {
        let config = self.config()?;
        let setting = |key| config.get(key).map(str::to_owned);
        let git = GitFolders {
            common: self.common.clone(),
            own: own.unwrap_or(&self.common).to_owned(),
            identity: setting("user.name").zip(setting("user.email")),
        };
        let mut spec = sandboxes.spec(checkout, Some(git));
        for key in ["core.excludesfile", "core.attributesfile"] {
            spec.read
                .extend(config.path(key).filter(|file| file.is_absolute()));
        }
        Ok(spec)
    }

    /// What a run in the worktree at `path` gets, for a caller who has not opened it.
    pub fn worktree_sandbox_spec(&self, sandboxes: &Sandboxes, path: &Path) -> Result<Spec> {
        let own = crate::worktree::admin::folders_for(self, path)?.pop();
        self.sandbox_spec(sandboxes, path, own.as_deref())
    }

    /// The sandbox that can only read `checkout`, unless nothing is confined.
    pub(crate) fn reader(&self, checkout: &Path) -> Result<Option<Reader>> {
        let Some(Confiner { sandboxes, reader }) = self.confiner.as_deref() else {
            return Ok(None);
        };
        let folder = (checkout.to_owned(), fs::metadata(checkout)?.ino());
        let mut reader = reader.lock().unwrap_or_else(PoisonError::into_inner);
        if reader.as_ref().is_none_or(|it| it.folder != folder) {
            let mut spec = self.sandbox_spec(sandboxes, checkout, None)?;
            spec.worktree_is_writable = false;
            let sandbox = sandboxes.start(&spec)?;
            let launcher = sandbox.write_launcher(&[MARK_VARIABLE])?;
            *reader = Some(Reader {
                folder,
                sandbox,
                launcher,
            });
        }
        Ok(reader.clone())
    }

    /// The variables that make git start the user's filters for `checkout` in a sandbox, and that
    /// sandbox. There is none if no filter needs it.
    pub(crate) fn confine_filters(&self, checkout: &Path) -> Result<Option<(Variables, Reader)>> {
        if self.confiner.is_none() {
            return Ok(None);
        }
        let filters = unknown_filters(self.config()?);
        if filters.is_empty() {
            return Ok(None);
        }
        let Some(reader) = self.reader(checkout)? else {
            return Ok(None);
        };
        let inherited = std::env::var("GIT_CONFIG_COUNT").unwrap_or_default();
        let mut count: usize = inherited.parse().unwrap_or(0);
        let mut variables = Variables::new();
        for (key, command) in filters {
            let command = through_launcher(&reader.launcher, command, !key.ends_with(".process"))?;
            variables.push((format!("GIT_CONFIG_KEY_{count}"), key.into()));
            variables.push((format!("GIT_CONFIG_VALUE_{count}"), command.into()));
            count += 1;
        }
        variables.push(("GIT_CONFIG_COUNT".into(), count.to_string().into()));
        Ok(Some((variables, reader)))
    }
}

type Variables = Vec<(String, OsString)>;

/// The key and the command of each filter that may run a file of the worktree.
fn unknown_filters(config: &Config) -> Vec<(String, &str)> {
    let mut filters = Vec::new();
    for kind in ["clean", "smudge", "process"] {
        for (name, command) in config.each("filter", kind) {
            if !command.is_empty() && !is_known(command) {
                filters.push((format!("filter.{name}.{kind}"), command));
            }
        }
    }
    filters
}

/// Whether `command` is one of the known programs, with nothing else for a shell to do.
fn is_known(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let program = words.first().map_or("", String::as_str);
    let name = match program.rsplit_once('/') {
        Some((_, name)) if program.starts_with('/') => name,
        _ => program,
    };
    KNOWN_FILTERS.contains(&name) && !command.contains(|c| ";&|<>()$`\n".contains(c))
}

/// A filter's `command` as one that runs it inside. If `has_placeholders`, git replaces `%f` with
/// a quoted path and `%%` with `%`.
fn through_launcher(launcher: &Path, command: &str, has_placeholders: bool) -> Result<String> {
    let mut script = command.to_owned();
    if has_placeholders {
        // The path has to stay outside the quotes round the script, so it becomes an argument.
        let parts: Vec<String> = command
            .split("%%")
            .map(|it| it.replace("%f", "\"$1\""))
            .collect();
        script = parts.join("%");
    }
    let words = [
        "/bin/sh",
        &launcher.to_string_lossy(),
        "/bin/sh",
        "-c",
        &script,
        "sh",
    ];
    let line = shlex::try_join(words).map_err(Error::unreadable)?;
    Ok(if has_placeholders {
        line.replace('%', "%%") + " %f"
    } else {
        line
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_program_by_itself_stays_outside() {
        for known in ["git-lfs clean -- %f", "\"/usr/bin/git-crypt\" smudge"] {
            assert!(is_known(known), "{known}");
        }
        for other in [
            "./git-lfs clean",
            "git-lfs clean | ./tidy",
            "sh git-lfs",
            "cat",
        ] {
            assert!(!is_known(other), "{other}");
        }
    }
}
