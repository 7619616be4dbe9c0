//! A reviewer whose program lives in the repository runs from the base, so that no change can rewrite its own judge.

use std::fs;
use std::path::{Component, Path, PathBuf};

use galley_contract::{Agent, Cli, one_line};
use galley_store::At;

use super::Sitting;
use crate::steps::Halt;

/// For these, the code that runs is the script that they are given.
const INTERPRETERS: [&str; 15] =
    ["sh", "bash", "dash", "zsh", "fish", "pwsh", "python", "node", "deno", "bun", "tsx", "ruby", "perl", "php", "env"];

/// The base's files, whole, since a script may use its neighbours. They go when this is dropped.
pub(super) struct BaseCopy(PathBuf);

impl Drop for BaseCopy {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

impl Sitting<'_> {
    /// `None` if none of `agents` has its code in the repository.
    pub(super) fn copy_base(&self, agents: &[&Agent]) -> Result<Option<BaseCopy>, Halt> {
        if agents.iter().all(|agent| self.code_in(agent).is_empty()) {
            return Ok(None);
        }
        let copy = BaseCopy(self.evidence.join("base"));
        // A crash may have left one.
        if copy.0.exists() {
            fs::remove_dir_all(&copy.0).at(&copy.0)?;
        }
        self.repo.export(self.trusted, &copy.0)?;
        Ok(Some(copy))
    }

    /// `agent`, with the base's version of whatever it would have run from the tree under review.
    pub(super) fn as_in_base(&self, agent: &Agent, base: Option<&BaseCopy>) -> Result<Agent, Halt> {
        let (mut agent, code) = (agent.clone(), self.code_in(agent));
        let (Cli::Command { argv, .. }, Some(BaseCopy(base))) = (&mut agent.cli, base) else { return Ok(agent) };
        let folder = base.join(self.cwd.strip_prefix(self.worktree).unwrap_or(Path::new("")));
        for (index, word) in argv.iter_mut().enumerate().filter(|(index, _)| code.contains(index)) {
            let trusted = without_dots(&folder.join(&*word));
            if trusted.starts_with(base) && trusted.is_file() {
                *word = trusted.to_string_lossy().into_owned();
            } else if index == 0 || self.cwd.join(&*word).is_file() {
                return Err(Halt::Error(format!(
                    "The reviewer's program `{}` is not in the base commit, and a change may not bring its own judge. \
                     Commit it first, or name it by an absolute path.",
                    one_line(word, 200)
                )));
            }
        }
        Ok(agent)
    }

    /// The places in a command's arguments that name code by a relative path.
    fn code_in(&self, agent: &Agent) -> Vec<usize> {
        let Cli::Command { argv, .. } = &agent.cli else { return Vec::new() };
        let name = agent.cli.program().rsplit('/').next().unwrap_or_default();
        let interprets = INTERPRETERS.contains(&name.trim_end_matches(|it: char| it.is_numeric() || it == '.'));
        let is_script = |word: &str| {
            let looks_like_one = word.contains(['/', '.']) && !word.contains(char::is_whitespace);
            interprets && !word.starts_with('-') && (looks_like_one || self.cwd.join(word).is_file())
        };
        let is_code = |(index, word): &(usize, &String)| {
            !word.starts_with('/') && if *index == 0 { word.contains('/') } else { is_script(word) }
        };
        argv.iter().enumerate().filter(is_code).map(|(index, _)| index).collect()
    }
}

/// The task's folder may be missing from the base, so `..` cannot be left to the file system.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}
