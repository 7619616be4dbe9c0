//! The difference between two trees: a patch on disk that `git apply` takes, and an outline of it
//! in memory.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use fs_err as fs;
use galley_contract::{ChangedLine, FileDiff, RepoPath, TreeId};
use gix_object::tree::EntryKind;

use crate::git::Git;
use crate::outline::{Outline, read_records};
use crate::{Error, Repo, Result, objects};

const BUFFER_BYTES: usize = 1 << 16;

/// The difference between two trees. Its text stays in a file, so it may be of any size.
#[derive(Debug)]
pub struct Patch {
    file: File,
    /// The outline of each file that differs, in the order of the patch.
    pub files: Vec<FileDiff>,
}

impl Patch {
    /// Every path that differs, with both names of a rename, in order.
    pub fn changed_paths(&self) -> Vec<RepoPath> {
        let names = self
            .files
            .iter()
            .flat_map(|file| [&file.path, file.old_path()]);
        names
            .collect::<BTreeSet<_>>()
            .into_iter()
            .cloned()
            .collect()
    }

    /// One file's section, as valid UTF-8. Its size is the length of the file's span: check that
    /// first.
    pub fn text(&self, file: &FileDiff) -> io::Result<String> {
        let mut section = vec![0; (file.span.end - file.span.start) as usize];
        self.file.read_exact_at(&mut section, file.span.start)?;
        Ok(String::from_utf8_lossy(&section).into_owned())
    }

    /// Writes a copy of the patch to `path`, and makes the folders above it.
    ///
    /// Whatever is at `path` is replaced, and a link there is not followed.
    pub fn save_as(&self, path: &Path) -> io::Result<()> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let mut copy = tempfile::NamedTempFile::new_in(folder)?;
        // Reading by offset leaves the file's position alone, which other threads share.
        let mut block = vec![0; BUFFER_BYTES];
        let mut offset = 0;
        while let length @ 1.. = self.file.read_at(&mut block, offset)? {
            copy.write_all(&block[..length])?;
            offset += length as u64;
        }
        if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            fs::remove_dir_all(&path)?;
        }
        fs::rename(copy.path(), &path)?;
        copy.disable_cleanup(true);
        Ok(())
    }

    /// The whole patch, from its start.
    pub fn into_reader(mut self) -> io::Result<File> {
        self.file.rewind()?;
        Ok(self.file)
    }
}

impl Repo {
    /// The patch from one tree to another, in a file that goes when it is dropped.
    pub fn diff(&self, from: &TreeId, to: &TreeId) -> Result<Patch> {
        self.diff_into(from, to, None, &mut |_| {})
    }

    /// Like [`Self::diff`], keeping the patch at `path`.
    pub fn diff_at(&self, from: &TreeId, to: &TreeId, path: &Path) -> Result<Patch> {
        self.diff_into(from, to, Some(path), &mut |_| {})
    }

    /// Like [`Self::diff`], keeping the patch at `path` and showing each changed line to `inspect`,
    /// even in text that git calls binary.
    pub fn inspect_diff(
        &self,
        from: &TreeId,
        to: &TreeId,
        path: Option<&Path>,
        inspect: &mut dyn FnMut(ChangedLine),
    ) -> Result<Patch> {
        let patch = self.diff_into(from, to, path, inspect)?;
        self.objects()?
            .inspect_hidden_text(from, to, &patch.files, inspect)?;
        Ok(patch)
    }

    fn diff_into(
        &self,
        from: &TreeId,
        to: &TreeId,
        path: Option<&Path>,
        inspect: &mut dyn FnMut(ChangedLine),
    ) -> Result<Patch> {
        let file = match path {
            Some(path) => {
                let mut options = fs::File::options();
                options.read(true).write(true).create(true).truncate(true);
                options.open(path)?.into_file()
            }
            None => tempfile::tempfile()?,
        };
        if from == to {
            return Ok(Patch {
                file,
                files: Vec::new(),
            });
        }
        let scratch = match path.and_then(Path::parent) {
            Some(folder) => tempfile::tempdir_in(folder)?,
            None => tempfile::tempdir()?,
        };
        let output = scratch.path().join("output");
        let write_diff = |git: Git| -> Result<()> {
            git.args(["diff-tree", "-r", "-z", "--raw", "--patch", "--binary"])
                .args(["--full-index", "--find-renames", from.as_str(), to.as_str()])
                .write_to(fs::File::create(&output)?.into_file())
                .execute()
        };
        match write_diff(self.sealed(scratch.path())?) {
            // A partial clone may lack blobs, which only a git that knows the remote can fetch.
            Err(error @ Error::Git { .. }) => {
                tracing::debug!("fetching objects after {error}");
                write_diff(self.git())?;
                write_diff(self.sealed(scratch.path())?)?;
            }
            written => written?,
        }
        let mut output = BufReader::with_capacity(BUFFER_BYTES, fs::File::open(&output)?);
        let records = read_records(&mut output)?;
        let files = Outline::new(records, inspect)
            .read(output, BufWriter::with_capacity(BUFFER_BYTES, &file))
            .map_err(|error| {
                galley_contract::Error::from(error).context(format!(
                    "cannot write {}",
                    path.unwrap_or(scratch.path()).display()
                ))
            })?;
        Ok(Patch { file, files })
    }

    /// The paths that differ between two trees, with no search for renames.
    pub fn changed_paths(&self, from: &TreeId, to: &TreeId) -> Result<Vec<RepoPath>> {
        let objects = self.objects()?;
        let mut changed = BTreeSet::new();
        let tops = [objects::id(from.as_str())?, objects::id(to.as_str())?];
        let mut folders = vec![(Vec::new(), tops.map(Some))];
        while let Some((folder, trees)) = folders.pop() {
            let list = |tree: Option<_>| tree.map_or(Ok(HashMap::new()), |it| objects.listing(it));
            let old = list(trees[0])?;
            let new = list(trees[1])?;
            let added = new.keys().filter(|name| !old.contains_key(*name));
            for name in old.keys().chain(added) {
                // Old versions of git wrote modes that mean the same as today's.
                let entries = [&old, &new].map(|it| it.get(name).map(|it| (it.0.kind(), it.1)));
                if entries[0] == entries[1] {
                    continue;
                }
                let path = [folder.as_slice(), name].concat();
                if entries.iter().flatten().any(|it| it.0 != EntryKind::Tree) {
                    changed.insert(RepoPath::new(&path).map_err(Error::unreadable)?);
                }
                let trees = entries.map(|it| it.filter(|it| it.0 == EntryKind::Tree));
                if trees.iter().any(Option::is_some) {
                    let trees = trees.map(|tree| tree.map(|(_, id)| id));
                    folders.push(([path.as_slice(), b"/"].concat(), trees));
                }
            }
        }
        Ok(changed.into_iter().collect())
    }

    /// A git that sees this repository's objects and nothing else, so that no attribute or setting,
    /// the user's or an agent's, can turn source into "binary" or change the patch's form.
    fn sealed(&self, folder: &Path) -> Result<Git<'_>> {
        let format = if self.sha256 { "sha256" } else { "sha1" };
        let config = format!(
            "[core]\nrepositoryformatversion=1\nbare=true\n[extensions]\nobjectformat={format}\n"
        );
        fs::create_dir_all(folder.join("refs"))?;
        fs::write(folder.join("HEAD"), "ref: refs/heads/none\n")?;
        fs::write(folder.join("config"), config)?;
        let git = self
            .runner
            .git(folder)
            .set("core.attributesFile", "/dev/null")
            .set("core.quotePath", "false");
        Ok(git
            .env("GIT_DIR", folder)
            .env("GIT_OBJECT_DIRECTORY", self.common.join("objects"))
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ATTR_NOSYSTEM", "1"))
    }
}
