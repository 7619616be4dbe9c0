//! A look through the worktree's folders for what git would hang on, or pass over in silence.
//!
//! Git waits for ever on a pipe named `.gitignore`, never lists a pipe of another name, and exits
//! with 0 when it cannot enter a folder. Only the folders that have changed since the checkout have
//! their files looked at, and ignored dependency and build folders are not searched.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{FileType, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::SystemTime;

use fs_err as fs;
use galley_contract::project_files::{is_build_folder, is_dependency_folder};
use galley_contract::{OrLog, RepoPath};

use crate::worktree::Worktree;
use crate::worktree::clean::LINKS_OF_A_LEAF;
use crate::{Objects, Result, files, git};

/// The files that git opens in a checkout, whatever they are.
pub(super) const RULE_FILES: [&[u8]; 3] = [b".gitignore", b".gitattributes", b".gitmodules"];

/// What is added to the name of a pipe, socket or device that git would open.
const RENAMED: &str = ".not-a-file";

/// The name and the type of something in a folder.
type Entry = (Vec<u8>, FileType);

/// What lies in a worktree that git does not report.
#[derive(Debug, Default)]
pub(in crate::worktree) struct Survey {
    /// Pipes, sockets and devices that git does not ignore.
    special: BTreeSet<RepoPath>,
    /// Files and folders that stay unreadable and that git does not ignore, each with the cause.
    pub unreadable: BTreeMap<RepoPath, &'static str>,
    /// Files and inner repositories that have changed since the checkout, ignored or not.
    pub written: Vec<RepoPath>,
    /// When a folder that git looks into last changed, as it does when it gets a new file.
    pub last_folder_change: Option<SystemTime>,
}

impl Survey {
    /// Each path that cannot be submitted, with the reason.
    pub fn exclusions(&self) -> Vec<(RepoPath, String)> {
        let mut exclusions = Vec::new();
        for path in &self.special {
            let reason = "a pipe, socket or device, which git cannot store";
            let first_name = path.as_bytes().strip_suffix(RENAMED.as_bytes());
            exclusions.push(match first_name.and_then(|name| RepoPath::new(name).ok()) {
                Some(first_name) => (first_name, format!("{reason}; it was renamed to {path}")),
                None => (path.clone(), reason.to_owned()),
            });
        }
        for (path, cause) in &self.unreadable {
            exclusions.push((path.clone(), format!("it cannot be read, since {cause}")));
        }
        exclusions
    }

    /// Whether `name` is unreadable, or lies in a folder that is.
    pub fn hides(&self, name: &[u8]) -> bool {
        let is_unreadable = |path: &RepoPath| self.unreadable.contains_key(path);
        !self.unreadable.is_empty()
            && RepoPath::new(name).is_ok_and(|path| {
                is_unreadable(&path) || path.folders().any(|folder| is_unreadable(&folder))
            })
    }

    /// Notes that `path` cannot be read. An error that says nothing of the path is passed on.
    pub fn note_failure(&mut self, path: RepoPath, error: io::Error) -> Result<()> {
        let cause = match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => return Ok(()),
            ErrorKind::PermissionDenied => "permission is denied",
            ErrorKind::InvalidFilename => "its path is too long",
            _ => return Err(error.into()),
        };
        self.unreadable.insert(path, cause);
        Ok(())
    }
}

/// A folder that is still to be looked through.
#[derive(Clone, Default)]
struct Folder {
    /// This is absent for the top of the worktree.
    path: Option<RepoPath>,
    /// It is, or lies in, an inner repository or an untracked dependency or build folder.
    is_apart: bool,
}

impl Folder {
    fn child(&self, name: &[u8]) -> Option<RepoPath> {
        let parent = self.path.as_ref().map_or(&b"."[..], RepoPath::as_bytes);
        // Only `.git` is refused, which is git's own affair.
        RepoPath::new([parent, b"/", name].concat()).ok()
    }
}

struct Walk<'a> {
    worktree: &'a Worktree,
    objects: Objects<'a>,
    checked_out: Option<SystemTime>,
    survey: Survey,
    next: Vec<Folder>,
    /// Folders that are looked through only if git does not ignore them.
    doubtful: Vec<Folder>,
}

impl Walk<'_> {
    fn is_tracked(&self, path: &RepoPath) -> Result<bool> {
        Ok(self.objects.entry(self.worktree.tree(), path)?.is_some())
    }

    fn has_changed(&self, found: &Metadata) -> bool {
        files::changed_at(found) >= self.checked_out
    }

    /// The folder's entries and whether it has changed, unless there can be nothing to find.
    fn list(&mut self, folder: &Path) -> io::Result<(Vec<Entry>, bool)> {
        let found = fs::symlink_metadata(folder)?;
        let latest = &mut self.survey.last_folder_change;
        *latest = files::changed_at(&found).max(*latest);
        let has_changed = self.has_changed(&found);
        let mut entries = Vec::new();
        if has_changed || found.nlink() != LINKS_OF_A_LEAF {
            make_readable(folder, &found)?;
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                let kind = entry.file_type()?;
                if has_changed || kind.is_dir() {
                    entries.push((entry.file_name().into_encoded_bytes(), kind));
                }
            }
        }
        Ok((entries, has_changed))
    }

    fn visit(&mut self, mut folder: Folder) -> Result<()> {
        let on_disk = match &folder.path {
            Some(path) => self.worktree.on_disk(path),
            None => self.worktree.path().to_owned(),
        };
        let (entries, has_changed) = match (self.list(&on_disk), &folder.path) {
            (Err(error), Some(path)) => return self.survey.note_failure(path.clone(), error),
            (listed, _) => listed?,
        };
        let holds = |wanted: &[u8]| entries.iter().any(|(name, _)| name == wanted);
        let mut is_generated = false;
        let mut is_tracked = true;
        if let Some(path) = &folder.path {
            is_generated = is_dependency_folder(path.file_name())
                || is_build_folder(path.file_name())
                || holds(b"pyvenv.cfg")
                || holds(b"CACHEDIR.TAG");
            is_tracked = is_generated && self.is_tracked(path)?;
            folder.is_apart |= is_generated && !is_tracked;
            if has_changed && holds(b".git") && !folder.is_apart {
                self.survey.written.push(path.clone());
                folder.is_apart = true;
            }
        }
        for (name, kind) in &entries {
            let Some(path) = folder.child(name) else {
                continue;
            };
            if !kind.is_dir() {
                self.look_at(path, *kind, folder.is_apart)?;
                continue;
            }
            let is_doubtful = is_generated && !(is_tracked && self.is_tracked(&path)?);
            let inner = Folder {
                path: Some(path),
                is_apart: folder.is_apart,
            };
            if is_doubtful {
                self.doubtful.push(inner);
            } else {
                self.next.push(inner);
            }
        }
        Ok(())
    }

    fn look_at(&mut self, path: RepoPath, kind: FileType, is_apart: bool) -> Result<()> {
        let file = self.worktree.on_disk(&path);
        let is_special = |kind: FileType| !kind.is_file() && !kind.is_symlink() && !kind.is_dir();
        // Git follows a link of this name, and of no other.
        let leads_to_special = path.as_bytes() == b".gitmodules"
            && fs::metadata(&file).is_ok_and(|target| is_special(target.file_type()));
        if is_special(kind) || leads_to_special {
            let path = self.rename_if_git_opens(path)?;
            self.survey.special.insert(path);
            return Ok(());
        }
        match fs::symlink_metadata(&file) {
            Ok(found) if self.has_changed(&found) && !is_apart => self.survey.written.push(path),
            Ok(_) => {}
            Err(error) => self.survey.note_failure(path, error)?,
        }
        Ok(())
    }

    fn rename_if_git_opens(&self, path: RepoPath) -> Result<RepoPath> {
        if !RULE_FILES.contains(&path.file_name()) {
            return Ok(path);
        }
        let renamed = RepoPath::new([path.as_bytes(), RENAMED.as_bytes()].concat())
            .map_err(crate::Error::unreadable)?;
        let from = self.worktree.on_disk(&path);
        if let Some(folder) = from.parent() {
            permit(folder, &fs::metadata(folder)?, 0o200).or_log("make a folder writable");
        }
        fs::rename(from, self.worktree.on_disk(&renamed))?;
        Ok(renamed)
    }

    /// Forgets the findings that git would pass over even if it could read them.
    fn drop_ignored(&mut self) -> Result<()> {
        let survey = &self.survey;
        let findings = survey.special.iter().chain(survey.unreadable.keys());
        for path in self.worktree.ignored_among(findings)? {
            if !self.is_tracked(&path)? {
                self.survey.special.remove(&path);
                self.survey.unreadable.remove(&path);
            }
        }
        Ok(())
    }
}

impl Worktree {
    /// Makes the worktree safe for git to read, and says what git will still not see.
    ///
    /// A folder gets its owner's permissions back, and a pipe that git would open gets a new name.
    pub(in crate::worktree) fn survey(&self) -> Result<Survey> {
        let mut walk = Walk {
            worktree: self,
            objects: self.repo.objects()?,
            checked_out: self.checked_out_at(),
            survey: Survey::default(),
            next: vec![Folder::default()],
            doubtful: Vec::new(),
        };
        while !walk.next.is_empty() {
            while let Some(folder) = walk.next.pop() {
                walk.visit(folder)?;
            }
            let doubtful = std::mem::take(&mut walk.doubtful);
            let ignored = self.ignored_among(doubtful.iter().flat_map(|it| &it.path))?;
            walk.next = doubtful;
            walk.next
                .retain(|it| !it.path.as_ref().is_some_and(|path| ignored.contains(path)));
        }
        walk.drop_ignored()?;
        for input in self.state.notes.placed.keys() {
            self.make_file_readable(input).or_log("read an input");
        }
        Ok(walk.survey)
    }

    /// When the files were checked out, by the file system's clock.
    pub(in crate::worktree) fn checked_out_at(&self) -> Option<SystemTime> {
        let checkout = self.state.notes.checkout.as_ref();
        checkout.map(|checkout| checkout.finished)
    }

    /// Those of `paths` that an ignore rule covers, whether or not they are tracked.
    pub(in crate::worktree) fn ignored_among<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Result<BTreeSet<RepoPath>> {
        let mut input = Vec::new();
        for path in paths {
            // The `./` keeps a name that starts with a colon from being read as a pathspec.
            input.extend([b"./", path.as_bytes(), b"\0"].concat());
        }
        if input.is_empty() {
            return Ok(BTreeSet::new());
        }
        let ignored = self
            .git(&self.base_index())
            .env("GIT_FLUSH", "0")
            .args(["check-ignore", "--no-index", "-z", "--stdin"])
            .input(input)
            .answer()?;
        Ok(git::paths(&ignored.unwrap_or_default())?
            .into_iter()
            .collect())
    }

    /// Makes the file at `path` readable if there is one, and says whether that took a change.
    pub(in crate::worktree) fn make_file_readable(&self, path: &RepoPath) -> io::Result<bool> {
        let file = self.on_disk(path);
        match files::if_present(fs::symlink_metadata(&file))? {
            Some(found) if found.is_file() && found.mode() & 0o444 != 0o444 => {
                // Behind a linked folder, the file may be no part of the worktree.
                Ok(files::is_stageable(self.path(), path) && make_readable(&file, &found)?)
            }
            _ => Ok(false),
        }
    }

    /// Makes the top folder readable, and then mends the link that lies in it.
    pub(in crate::worktree) fn reenter(&mut self) -> Result<()> {
        if let Some(found) = files::metadata(self.path()).filter(Metadata::is_dir) {
            make_readable(self.path(), &found)?;
        }
        self.repair()
    }
}

/// Gives the owner of a file or folder the permission to read it, and says whether that was needed.
fn make_readable(path: &Path, found: &Metadata) -> io::Result<bool> {
    // Opening a folder's `.` takes the permission to enter it as well as to list it.
    let (opened, bits) = if found.is_dir() {
        (path.join("."), 0o700)
    } else {
        (path.to_owned(), 0o400)
    };
    match fs::File::open(&opened) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            tracing::debug!("making {path:?} readable");
            permit(path, found, bits)?;
            fs::File::open(&opened).map(|_| true)
        }
        opened => opened.map(|_| false),
    }
}

fn permit(path: &Path, found: &Metadata, bits: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(found.mode() | bits))
}
