//! Watched files: what each was, with a copy of its content.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::{OrLog, digest, printable};
use serde::{Deserialize, Serialize};

use crate::worktree::Worktree;
use crate::{Result, disk, files};

/// A file as it was at one moment. Paths are kept as bytes, which JSON's strings cannot hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Version {
    path: OsString,
    /// Where it led, if it was a link.
    link: Option<OsString>,
    /// The digest of its mode and content, through any link, if it could be read.
    content: Option<String>,
}

impl Version {
    pub fn of(path: &Path) -> Self {
        let is_link = files::metadata(path).is_some_and(|found| found.is_symlink());
        let mut link = None;
        if is_link {
            link = fs::read_link(path).or_log("read a watched link");
        }
        let mut content = None;
        if path.is_file() {
            content = fs::canonicalize(path)
                .map_err(crate::Error::from)
                .and_then(|file| files::fingerprint(&file))
                .or_log("read a watched file");
        }
        Self {
            path: path.into(),
            link: link.map(PathBuf::into_os_string),
            content: content.map(digest),
        }
    }

    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    pub fn link(&self) -> Option<&Path> {
        self.link.as_ref().map(Path::new)
    }

    pub fn exists(&self) -> bool {
        self.link.is_some() || self.content.is_some()
    }

    /// Where the worktree whose private folder is `private` keeps this content.
    pub fn copy_in(&self, private: &Path) -> Option<PathBuf> {
        Some(private.join("watched").join(self.content.as_ref()?))
    }
}

impl Worktree {
    /// Keeps the content of `version`, which `source` holds, for as long as the worktree lasts.
    pub(super) fn keep_copy(&self, version: &Version, source: &Path) -> Result<()> {
        match version.copy_in(&self.site.private) {
            Some(copy) if !copy.exists() => {
                Ok(files::if_present(copy_whole(source, &copy)).map(|_| ())?)
            }
            _ => Ok(()),
        }
    }

    /// Copies the content of `version` to the evidence, which outlives the worktree.
    pub(super) fn rescue_copy(&self, version: &Version) -> Result<Option<PathBuf>> {
        let kept = version.copy_in(&self.site.private);
        let Some(kept) = kept.filter(|kept| kept.is_file()) else {
            return Ok(None);
        };
        let content = version.content.as_deref().unwrap_or_default();
        let folder = self.rescued()?.join(format!("before-{content:.12}"));
        let copy = folder.join(version.path().file_name().unwrap_or_default());
        if !copy.exists() {
            copy_whole(&kept, &copy)?;
        }
        Ok(Some(copy))
    }

    /// The sentence that says how a file differs from `old`, if it does. `noun` says what it is.
    pub(super) fn file_change(&self, noun: &str, old: &Version) -> Result<Option<String>> {
        let now = Version::of(old.path());
        if now == *old {
            return Ok(None);
        }
        let change = match (old.exists(), now.exists()) {
            (false, _) => "was added",
            (true, false) => "was deleted",
            (true, true) => "changed",
        };
        let mut sentence = format!("The {noun} {} {change}", shown(old.path()));
        if let Some(target) = old.link() {
            sentence += &format!("; it was a link to {}", shown(target));
        }
        if let Some(copy) = self.rescue_copy(old)? {
            sentence += &format!("; the old version is in {}", shown(&copy));
        }
        Ok(Some(sentence + "."))
    }
}

/// The version of a file that was not there.
pub(super) fn absent(path: &Path) -> Version {
    Version {
        path: path.into(),
        link: None,
        content: None,
    }
}

pub(super) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).replace('\n', " ")
}

/// Copies a file with its mode, so that `to` is never a part of it, even after a power cut.
pub(super) fn copy_whole(from: &Path, to: &Path) -> std::io::Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    fs::copy(from, draft.path())?;
    draft.as_file().sync_data()?;
    draft.persist(to)?;
    disk::sync_parent(to)
}
