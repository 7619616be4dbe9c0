//! Task files in the queue folders. No operation here ever replaces another task's file.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_config::with_status;
use galley_contract::{Folder, OrLog, Status};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::{Result, Root, disk};

/// Larger than any task file that can be valid.
const MAX_EDITED_BYTES: u64 = 2 << 20;

/// Where a task file is.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub folder: Folder,
    pub name: String,
}

/// Dotfiles and other extensions are an editor's or the user's own.
pub fn is_task_file_name(name: &str) -> bool {
    let is_yaml = |extension: &str| {
        ["yaml", "yml"]
            .iter()
            .any(|yaml| extension.eq_ignore_ascii_case(yaml))
    };
    !name.starts_with('.')
        && name
            .rsplit_once('.')
            .is_some_and(|(_, extension)| is_yaml(extension))
}

impl Root {
    pub fn file(&self, place: &Place) -> PathBuf {
        self.folder(place.folder).join(&place.name)
    }

    /// The place of a file in one of the queue folders.
    pub fn place_of(&self, path: &Path) -> Option<Place> {
        let parent = path
            .parent()
            .filter(|parent| *parent != "")
            .unwrap_or(Path::new("."))
            .canonicalize()
            .ok()?;
        let folder = Folder::ALL
            .iter()
            .copied()
            .find(|&folder| self.folder(folder) == parent)?;
        Some(Place {
            folder,
            name: path.file_name()?.to_str()?.to_owned(),
        })
    }

    pub fn task_files(&self, folder: Folder) -> Result<Vec<Place>> {
        let names = disk::names_in(&self.folder(folder))?.into_iter();
        Ok(names
            .filter(|name| is_task_file_name(name))
            .map(|name| Place { folder, name })
            .collect())
    }

    /// Adds a whole file in one step, as `name` or, if that is taken, as `name~2`.
    pub fn add_task_file(&self, folder: Folder, name: &str, content: &[u8]) -> Result<Place> {
        let path = self.folder(folder).join(name);
        let file = disk::temporary_file(&path, content)?;
        file.as_file()
            .sync_data()
            .map_err(|cause| disk::about(&path, &cause))?;
        let place = self.rename_into(file.path(), folder, name)?;
        disk::sync_folder(&self.folder(folder))?;
        Ok(place)
    }

    /// Moves the file to the folder of `status`, and keeps its `status:` line true if it has one.
    pub fn file_under(&self, place: &Place, status: Status) -> Result<Place> {
        let path = self.file(place);
        let found = fs::symlink_metadata(&path)?;
        if found.is_file()
            && found.len() <= MAX_EDITED_BYTES
            && let Some(edited) = fs::read(&path)
                .or_log("read a task file")
                .and_then(|content| with_status(&content, status))
        {
            disk::write_atomic(&path, &edited)?;
            fs::set_permissions(&path, found.permissions())?;
        }
        if place.folder == status.folder() {
            return Ok(place.clone());
        }
        let moved = self.rename_into(&path, status.folder(), &place.name)?;
        // A daemon finds the file of an active task only in the queue or among the running.
        if !matches!(place.folder, Folder::Queued | Folder::Running) {
            disk::sync_folder(&self.folder(moved.folder))?;
        }
        Ok(moved)
    }

    fn rename_into(&self, from: &Path, folder: Folder, name: &str) -> Result<Place> {
        fs::create_dir_all(self.folder(folder))?;
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, "yaml"));
        let stem = stem
            .rsplit_once('~')
            .filter(|(_, copy)| copy.parse::<u32>().is_ok())
            .map_or(stem, |(stem, _)| stem);
        let mut place = Place {
            folder,
            name: name.to_owned(),
        };
        for copy in 2_u64.. {
            match rename_to_new(from, &self.file(&place)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    place.name = format!("{stem}~{copy}.{extension}")
                }
                Err(error) => return Err(disk::about(from, &error).into()),
                Ok(()) => return Ok(place),
            }
        }
        Err(disk::about(from, &ErrorKind::AlreadyExists.into()).into())
    }
}

fn rename_to_new(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // Some network file systems lack the flag.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            fs::hard_link(from, to).and_then(|()| fs::remove_file(from))
        }
        renamed => Ok(renamed?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_taken_is_never_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let root = Root::at(folder.path()).unwrap().create().unwrap();
        let filed = ["first", "second", "third"].map(|goal| {
            let queued = root
                .add_task_file(
                    Folder::Queued,
                    "t.yaml",
                    format!("goal: {goal}\n").as_bytes(),
                )
                .unwrap();
            let done = root.file_under(&queued, Status::Accepted).unwrap();
            (
                done.name.clone(),
                fs::read_to_string(root.file(&done)).unwrap(),
            )
        });
        let expected = [
            ("t.yaml", "goal: first\n"),
            ("t~2.yaml", "goal: second\n"),
            ("t~3.yaml", "goal: third\n"),
        ];
        assert_eq!(
            filed,
            expected.map(|(name, text)| (name.to_owned(), text.to_owned()))
        );
    }
}
