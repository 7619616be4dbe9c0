//! What an agent may not do during a run, and the reason that it is given.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use galley_agent::Guard;
use galley_contract::{OrLog, RepoPath, one_line};
use galley_process::ProcessScope;
use galley_vcs::Repo;

use super::effects::Effect;
use super::{HookEvent, paths};

pub(super) fn objection(guard: &Guard, event: &HookEvent) -> Option<String> {
    let worktree = paths::followed(&guard.worktree);
    let judge = Judge {
        guard,
        worktree,
        is_command: event.is_command(),
    };
    event
        .effects()
        .iter()
        .find_map(|effect| judge.effect(effect))
}

struct Judge<'a> {
    guard: &'a Guard,
    worktree: PathBuf,
    is_command: bool,
}

impl Judge<'_> {
    fn effect(&self, effect: &Effect) -> Option<String> {
        let leave_it =
            "Leave your work in the worktree: Galley commits and publishes it once it is accepted.";
        match effect {
            Effect::Push => Some(format!("Galley does not let an agent push. {leave_it}")),
            Effect::PullRequest => Some(format!(
                "Galley does not let an agent open or merge a pull request. {leave_it}"
            )),
            // /dev/stdout and its kin are symlinks that mean something else in this process.
            Effect::Write(path) if self.is_command && is_device(&paths::tidied(path)) => None,
            Effect::Write(path) => {
                let readings = [paths::followed(path), paths::followed(&paths::tidied(path))];
                let name = Some(paths::entry(path)).filter(|name| name.starts_with(&self.worktree));
                readings
                    .iter()
                    .chain(&name)
                    .find_map(|place| self.place(place))
            }
            Effect::Replace(path) => self.place(&paths::entry(path)),
            Effect::Remove(path) => {
                let place = paths::entry(path);
                let objection = self.place(&place)?;
                if self.is_leftover(&place) {
                    None
                } else {
                    Some(objection)
                }
            }
        }
    }

    fn place(&self, place: &Path) -> Option<String> {
        let shown = |path: &Path| one_line(&path.to_string_lossy(), 300);
        let Ok(inside) = place.strip_prefix(&self.worktree) else {
            let is_answer = std::env::var_os("GALLEY_RESULT")
                .is_some_and(|it| paths::followed(it.as_ref()) == place);
            let is_allowed = is_answer || self.is_command && self.is_scratch(place);
            return (!is_allowed).then(|| {
                let place = shown(place);
                let worktree = shown(&self.worktree);
                format!(
                    "{place} is outside this task's worktree. \
                     Galley lets you change files in {worktree} only."
                )
            });
        };
        if self.guard.read_only {
            Some(format!(
                "This Galley run is read-only, so {} must stay as it is. Say in your answer what \
                 you would change.",
                shown(inside)
            ))
        } else if inside.starts_with(".git") {
            Some(
                "`.git` ties this worktree to its repository, and Galley needs it as it is."
                    .to_owned(),
            )
        } else {
            let path = RepoPath::new(inside.as_os_str().as_bytes()).ok()?;
            if !self.guard.forbidden.covers(&path) {
                return None;
            }
            Some(format!(
                "{} is a forbidden path in this task, and Galley would refuse the whole change. \
                 Do the work without it, or answer `hard_stop` and say why it is needed.",
                shown(inside)
            ))
        }
    }

    /// Commands need temporary files. Whatever lies there together with the worktree is somebody's
    /// work, though.
    fn is_scratch(&self, place: &Path) -> bool {
        let folders = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        folders
            .iter()
            .map(|folder| paths::followed(folder))
            .any(|folder| {
                let top = place
                    .strip_prefix(&folder)
                    .ok()
                    .and_then(|rest| rest.iter().next());
                top.is_some_and(|top| !self.worktree.starts_with(folder.join(top)))
            })
    }

    /// Removing a forbidden file that git does not track is how an agent takes a mistake back.
    fn is_leftover(&self, place: &Path) -> bool {
        let inside = place
            .strip_prefix(&self.worktree)
            .ok()
            .and_then(|it| RepoPath::new(it.as_os_str().as_bytes()).ok());
        let Some(path) = inside else {
            return false;
        };
        if self.guard.read_only || place.symlink_metadata().is_err() {
            return false;
        }
        let tracked = Repo::discover(&self.worktree, &ProcessScope::new())
            .and_then(|repo| repo.tracked_files())
            .or_log("list the tracked files");
        tracked.is_some_and(|files| !files.iter().any(|file| file.is_within(&path)))
    }
}

fn is_device(path: &Path) -> bool {
    path.starts_with("/dev") || path.starts_with("/proc/self/fd")
}
