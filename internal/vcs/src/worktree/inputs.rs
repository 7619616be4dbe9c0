//! Copying a task's input files, and the user's `.worktreeinclude` files, into the worktree.

use std::fs;
use std::path::PathBuf;

use galley_contract::RepoPath;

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
        let reasons = ["copied from your checkout by .worktreeinclude", "a context-only input (commit: false)"];
        let copies = [included.as_slice(), inputs].into_iter().zip(reasons);
        let copies: Vec<(&Input, &str)> = copies.flat_map(|(all, why)| all.iter().map(move |one| (one, why))).collect();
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
        self.remember()?;
        for (input, _) in &copies {
            let path = self.on_disk(&input.destination);
            files::remove(&path)?;
            path.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
            fs::copy(&input.source, &path).at(&input.source)?;
        }
        if inputs.iter().any(|input| input.commit) {
            self.settled = false;
            let tree = self.save()?;
            self.holds(&tree)?;
        }
        Ok(())
    }

    fn check_destination(&self, destination: &RepoPath) -> Result<()> {
        for path in destination.folders().chain([destination.clone()]) {
            let Ok(found) = self.on_disk(&path).symlink_metadata() else { break };
            let obstacle = match (found.is_symlink(), found.is_dir(), path == *destination) {
                (true, ..) => "a symlink, which could lead out of the worktree",
                (_, true, true) => "a folder",
                (_, false, false) => "a file",
                _ => continue,
            };
            return Err(Error::Refused(format!(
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
        let named = ["ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude"];
        let named = self.repo.git().args(named).run()?;
        // The `./` keeps a name that starts with a colon from being read as a pathspec.
        let named: Vec<u8> = git::fields(&named).flat_map(|name| [b"./", name, b"\0"].concat()).collect();
        let ignored = self.repo.git().args(["check-ignore", "-z", "--stdin"]).input(named).finish()?.stdout;
        let copies = git::paths(&ignored)?.into_iter();
        let copies = copies.map(|path| Input { source: root.join(path.as_path()), destination: path, commit: false });
        Ok(copies.filter(|copy| copy.source.is_file()).collect())
    }
}
