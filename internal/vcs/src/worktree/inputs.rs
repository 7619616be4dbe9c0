//! Copying a task's input files, and the user's `.worktreeinclude` files, into the worktree.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use galley_contract::{RepoPath, digest};

use super::memory::Placed;
use super::{Worktree, files};
use crate::error::At;
use crate::{Error, Result, git};

#[derive(Debug, Clone)]
pub struct Input {
    pub source: PathBuf,
    pub destination: RepoPath,
    pub commit: bool,
}

impl Worktree {
    /// Places `inputs` and the included files. Nothing is written unless every destination is safe.
    pub fn place(&mut self, inputs: &[Input]) -> Result<()> {
        self.tidy()?;
        let included = self.included_files()?;
        if inputs.is_empty() && included.is_empty() {
            return Ok(());
        }
        let reasons = [
            "copied from your checkout by .worktreeinclude",
            "a context-only input (commit: false)",
        ];
        let copies = [included.as_slice(), inputs].into_iter().zip(reasons);
        let copies: Vec<(&Input, &str)> = copies
            .flat_map(|(all, why)| all.iter().map(move |one| (one, why)))
            .collect();
        for (input, _) in &copies {
            self.check_destination(&input.destination)?;
        }
        for (input, reason) in &copies {
            let (notes, path) = (&mut self.memory.notes, input.destination.clone());
            if input.commit {
                notes.context.remove(&path);
                notes.forced.insert(path);
            } else {
                notes.context.insert(path, (*reason).to_owned());
            }
        }
        self.rescue_edited_context()?;
        self.remember()?;
        let mut receipts = Vec::new();
        for (input, _) in &copies {
            let receipt = input.commit.then(|| self.receipt(input)).transpose()?;
            // Once it is part of the change it is the executor's to edit, in this worktree or a later one.
            let is_in_change = !self.memory.changed.is_empty()
                && receipt.as_ref().is_some_and(|(file, text)| {
                    fs::read_to_string(file).is_ok_and(|it| it == *text)
                });
            if !is_in_change {
                self.copy_in(&input.source, &input.destination)?;
                receipts.extend(receipt);
            }
            let fingerprint = files::fingerprint(&self.on_disk(&input.destination))?;
            let source = input.source.to_str().map(str::to_owned);
            self.memory.notes.placed.insert(
                input.destination.clone(),
                Placed {
                    source,
                    fingerprint,
                },
            );
        }
        if !receipts.is_empty() {
            self.settled = false;
            let tree = self.save()?;
            self.holds(&tree)?;
        }
        for (file, text) in receipts {
            file.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&file, text))
                .at(&file)?;
        }
        self.remember()
    }

    /// The context files that are no longer as they were placed.
    pub(super) fn edited_context(&self) -> Result<BTreeSet<RepoPath>> {
        let mut edited = BTreeSet::new();
        for (path, placed) in self.placed_context() {
            if files::fingerprint(&self.on_disk(path))? != placed.fingerprint {
                edited.insert(path.clone());
            }
        }
        Ok(edited)
    }

    /// Copies the `wanted` context files in again, where that is still possible, and names them.
    pub(super) fn restore_context(
        &self,
        wanted: impl Fn(&RepoPath) -> bool,
    ) -> Result<Vec<RepoPath>> {
        let mut restored = Vec::new();
        for (path, placed) in self.placed_context().filter(|(path, _)| wanted(path)) {
            let source = placed
                .source
                .as_deref()
                .map(Path::new)
                .filter(|source| source.is_file());
            if let Some(source) = source.filter(|_| self.check_destination(path).is_ok()) {
                self.copy_in(source, path)?;
                restored.push(path.clone());
            }
        }
        Ok(restored)
    }

    /// Copies out the context files that were edited. They may hold secrets, so they go in no ref.
    pub(super) fn rescue_edited_context(&self) -> Result<()> {
        for path in self.edited_context()? {
            let from = self.on_disk(&path);
            if self.check_destination(&path).is_ok() && from.is_file() {
                let version = digest(files::fingerprint(&from)?);
                let to = self
                    .rescued()?
                    .join(format!("input-{version:.12}"))
                    .join(path.as_path());
                files::remove(&to)?;
                to.parent()
                    .map_or(Ok(()), fs::create_dir_all)
                    .and_then(|()| fs::copy(&from, &to))
                    .at(&to)?;
            }
        }
        Ok(())
    }

    fn placed_context(&self) -> impl Iterator<Item = (&RepoPath, &Placed)> {
        let notes = &self.memory.notes;
        notes
            .placed
            .iter()
            .filter(|(path, _)| notes.context.contains_key(path))
    }

    /// A file that outlives the worktree, and the text by which it says that this version of `input` was placed.
    fn receipt(&self, input: &Input) -> Result<(PathBuf, String)> {
        let file = self
            .site
            .private
            .with_file_name("placed")
            .join(digest(input.destination.as_bytes()));
        Ok((file, files::fingerprint(&input.source)?))
    }

    pub(super) fn copy_in(&self, source: &Path, destination: &RepoPath) -> Result<()> {
        let path = self.on_disk(destination);
        files::remove(&path)?;
        path.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
        fs::copy(source, &path).map(drop).at(source)
    }

    pub(super) fn check_destination(&self, destination: &RepoPath) -> Result<()> {
        for path in destination.folders().chain([destination.clone()]) {
            let Ok(found) = self.on_disk(&path).symlink_metadata() else {
                break;
            };
            let obstacle = match (found.is_symlink(), found.is_dir(), path == *destination) {
                (true, ..) => "a symlink, which could lead out of the worktree",
                (_, true, true) => "a folder",
                (_, false, false) => "a file",
                _ => continue,
            };
            return Err(Error::needs_user(format!(
                "cannot place {destination}: {path} is {obstacle}. Choose another destination"
            )));
        }
        Ok(())
    }

    /// The files in the user's checkout that git ignores and `.worktreeinclude` names.
    fn included_files(&self) -> Result<Vec<Input>> {
        let root = self.repo.root();
        if !root.join(".worktreeinclude").is_file() {
            return Ok(Vec::new());
        }
        let named = [
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-from=.worktreeinclude",
        ];
        let named = self.repo.git().args(named).run()?;
        // The `./` keeps a name that starts with a colon from being read as a pathspec.
        let named: Vec<u8> = git::fields(&named)
            .flat_map(|name| [b"./", name, b"\0"].concat())
            .collect();
        let ignored = self
            .repo
            .git()
            .args(["check-ignore", "-z", "--stdin"])
            .input(named)
            .finish()?
            .stdout;
        let copies = git::paths(&ignored)?.into_iter();
        let copies = copies.map(|path| Input {
            source: root.join(path.as_path()),
            destination: path,
            commit: false,
        });
        Ok(copies.filter(|copy| copy.source.is_file()).collect())
    }
}
