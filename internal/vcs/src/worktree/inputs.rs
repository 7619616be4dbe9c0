//! Copying a task's input files, and the user's `.worktreeinclude` files, into the worktree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::{OrLog, RepoPath, digest};

use super::Worktree;
use super::state::Placed;
use crate::{Result, disk, files, git};

/// A file to copy into the worktree.
#[derive(Debug, Clone)]
pub struct Input {
    pub source: PathBuf,
    pub destination: RepoPath,
    /// Whether it is part of the change. If not, it is only there to be read.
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
        let mut copies = Vec::new();
        for input in &included {
            copies.push((input, "copied from your checkout by .worktreeinclude"));
        }
        for input in inputs {
            copies.push((input, "a context-only input (commit: false)"));
        }
        for (input, _) in &copies {
            self.check_destination(&input.destination)?;
        }
        for (input, reason) in &copies {
            let notes = &mut self.state.notes;
            let path = input.destination.clone();
            if input.commit {
                notes.context.remove(&path);
                notes.forced.insert(path);
            } else {
                notes.context.insert(path, (*reason).to_owned());
            }
        }
        self.rescue_edited_context()?;
        self.save_state()?;
        let mut receipts = Vec::new();
        for (input, _) in &copies {
            let receipt = if input.commit {
                Some(self.receipt(input)?)
            } else {
                None
            };
            // Once it is part of the change it is the executor's to edit, in this worktree or a
            // later one.
            let is_in_change = !self.state.changed.is_empty()
                && receipt.as_ref().is_some_and(|(file, text)| {
                    files::read(file).is_some_and(|stored| stored == text.as_bytes())
                });
            if !is_in_change {
                self.copy_in(&input.source, &input.destination)?;
                receipts.extend(receipt);
            }
            let fingerprint = files::fingerprint(&self.on_disk(&input.destination))?;
            let source = input.source.to_str().map(str::to_owned);
            self.state.notes.placed.insert(
                input.destination.clone(),
                Placed {
                    source,
                    fingerprint,
                },
            );
        }
        if !receipts.is_empty() {
            self.is_unchanged = false;
            let tree = self.save()?;
            self.holds(&tree)?;
        }
        for (file, text) in receipts {
            files::create_parent(&file)?;
            disk::write(&file, text.as_bytes())?;
        }
        self.save_state()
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
            if let Some(source) = placed.source.as_deref().map(Path::new)
                && source.is_file()
                && self.can_place(path)
            {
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
            if self.can_place(&path) && from.is_file() {
                let version = digest(files::fingerprint(&from)?);
                let to = self
                    .rescued()?
                    .join(format!("input-{version:.12}"))
                    .join(path.as_path());
                files::remove(&to)?;
                files::create_parent(&to)?;
                fs::copy(&from, &to)?;
                disk::sync(&to)?;
            }
        }
        Ok(())
    }

    fn placed_context(&self) -> impl Iterator<Item = (&RepoPath, &Placed)> {
        let notes = &self.state.notes;
        notes
            .placed
            .iter()
            .filter(|(path, _)| notes.context.contains_key(path))
    }

    /// A file that outlives the worktree, and the text by which it says that this version of
    /// `input` was placed.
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
        files::create_parent(&path)?;
        fs::copy(source, &path)?;
        Ok(())
    }

    /// Whether a file can be written at `destination` without following a link or replacing a
    /// folder.
    pub(super) fn can_place(&self, destination: &RepoPath) -> bool {
        self.check_destination(destination)
            .or_log("reach a file")
            .is_some()
    }

    fn check_destination(&self, destination: &RepoPath) -> Result<()> {
        for path in destination.folders().chain([destination.clone()]) {
            let Some(found) = files::metadata(&self.on_disk(&path)) else {
                break;
            };
            let obstacle = match (found.is_symlink(), found.is_dir(), path == *destination) {
                (true, ..) => "a symlink, which could lead out of the worktree",
                (_, true, true) => "a folder",
                (_, false, false) => "a file",
                _ => continue,
            };
            let message = format!("cannot place {destination}: {path} is {obstacle}");
            return Err(galley_contract::Error::invalid(message)
                .hint("Choose another destination")
                .into());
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
            .answer()?
            .unwrap_or_default();
        let copies = git::paths(&ignored)?.into_iter();
        let copies = copies.map(|path| Input {
            source: root.join(path.as_path()),
            destination: path,
            commit: false,
        });
        Ok(copies.filter(|copy| copy.source.is_file()).collect())
    }
}
