//! Remembering the files and folders that services made in a checkout as they started.
//!
//! The checkout takes any later change to a file for the work of whoever ran at the time. A service
//! goes on writing to its log or its data, and that is not the executor's doing or a reviewer's.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use galley_contract::project_files::{is_build_folder, is_dependency_folder};
use galley_contract::{CommitId, Error, OrLog, RepoPath};
use galley_vcs::{Repo, Tool, Worktree};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::local::JobSite;

const VERSION: u32 = 1;

/// What services have made in one checkout, kept among the evidence.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ServiceFiles {
    version: u32,
    #[serde(default)]
    paths: BTreeSet<RepoPath>,
}

impl ServiceFiles {
    /// The record is empty if there is none, or a crash has torn it.
    pub fn load(site: &JobSite) -> Result<Self> {
        let file = record_file(site);
        let bytes = match fs_err::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            read => read?,
        };
        let record = serde_json::from_slice::<Self>(&bytes).or_log("read the services' files");
        let record = record.unwrap_or_default();
        if record.version > VERSION {
            let message = format!("{} was written by a newer Galley", file.display());
            return Err(Error::needs_user(message).hint("Upgrade to go on"));
        }
        Ok(record)
    }

    pub fn add(site: &JobSite, made: Vec<RepoPath>) -> Result {
        if made.is_empty() {
            return Ok(());
        }
        let mut record = Self::load(site)?;
        record.version = VERSION;
        record.paths.extend(made);
        let text = format!("{:#}\n", serde_json::json!(record));
        Ok(fs_err::write(record_file(site), text)?)
    }

    /// Whether a service made `path`, or a folder above it.
    pub fn covers(&self, path: &RepoPath) -> bool {
        self.paths.contains(path) || path.folders().any(|folder| self.paths.contains(&folder))
    }
}

fn record_file(site: &JobSite) -> PathBuf {
    let role = site.context.checkout.name();
    site.evidence.join(format!("service-files-{role}.json"))
}

/// The files among `paths` that are a service's. One that `base` has is the project's own.
pub(crate) fn among(
    site: &JobSite,
    repo: &Repo,
    base: &CommitId,
    paths: &[RepoPath],
) -> Result<Vec<RepoPath>> {
    let made = ServiceFiles::load(site)?;
    let mut files = Vec::new();
    for path in paths.iter().filter(|path| made.covers(path)) {
        let objects = repo.objects()?;
        let is_new = objects.file(&objects.tree_of(base)?, path)?.is_none();
        if is_new && site.top.join(path.as_path()).is_file() {
            files.push(path.clone());
        }
    }
    Ok(files)
}

/// Runs `submit` while `files` are out of the checkout, and then puts them back as set-up's output.
pub(crate) fn submit_without<T>(
    checkout: &mut Worktree,
    files: &[RepoPath],
    spare_folder: &Path,
    submit: impl FnOnce(&mut Worktree) -> Result<T>,
) -> Result<T> {
    let top = checkout.path().to_owned();
    for file in files {
        move_file(file, &top, spare_folder)?;
    }
    let submitted = submit(checkout);
    let admitted = checkout.admit(Tool::Setup);
    for file in files {
        move_file(file, spare_folder, &top)?;
    }
    let submitted = submitted?;
    admitted?;
    checkout.tidy()?;
    fs_err::remove_dir_all(spare_folder)?;
    Ok(submitted)
}

/// Moves `file` from one folder to another, which may be on another file system.
fn move_file(file: &RepoPath, from: &Path, to: &Path) -> io::Result<()> {
    let source = from.join(file.as_path());
    let target = to.join(file.as_path());
    fs_err::create_dir_all(target.parent().unwrap_or(to))?;
    match fs_err::rename(&source, &target) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            fs_err::copy(&source, target)?;
            fs_err::remove_file(source)
        }
        renamed => renamed,
    }
}

/// The names in a checkout at one moment, apart from those in dependency and build folders.
pub(crate) struct Listing(HashSet<PathBuf>);

impl Listing {
    pub fn of(top: &Path) -> Self {
        let mut names = HashSet::new();
        walk(top, |path| names.insert(path.to_owned()));
        Self(names)
    }

    /// The files and folders that are new. What lies in a new folder is not listed.
    pub fn made_since(&self, top: &Path) -> Vec<RepoPath> {
        let mut made = Vec::new();
        walk(top, |path| {
            let is_old = self.0.contains(path);
            if !is_old {
                made.extend(RepoPath::new(path.as_os_str().as_bytes()).or_log("name a new file"));
            }
            is_old
        });
        made
    }
}

/// Gives `visit` each path under `top`, relative to it. It answers whether to look inside.
fn walk(top: &Path, mut visit: impl FnMut(&Path) -> bool) {
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let entries = fs_err::read_dir(top.join(&folder)).or_log("list a folder");
        for entry in entries.into_iter().flatten() {
            let Some(entry) = entry.or_log("list a folder") else {
                break;
            };
            let name = entry.file_name();
            let path = folder.join(&name);
            let name = name.as_bytes();
            let is_skipped = name == b".git" || is_dependency_folder(name) || is_build_folder(name);
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if visit(&path) && is_folder && !is_skipped {
                folders.push(path);
            }
        }
    }
}
