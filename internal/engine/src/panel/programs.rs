//! A reviewer whose program lives in the repository runs from the base, so that no change can rewrite its own judge.

use std::fs;
use std::path::{Component, Path, PathBuf};

use galley_contract::{Agent, Cli, RepoPath, ReviewSettings, TreeId, one_line};
use galley_store::At;
use galley_vcs::Repo;

use super::Sitting;
use crate::steps::Halt;

/// For these, the code that runs is the script that they are given.
const INTERPRETERS: [&str; 15] = [
    "sh", "bash", "dash", "zsh", "fish", "pwsh", "python", "node", "deno", "bun", "tsx", "ruby",
    "perl", "php", "env",
];

/// The base's files, whole, since a script may use its neighbours. They go when this is dropped.
pub(super) struct BaseCopy(PathBuf);

impl BaseCopy {
    fn export(repo: &Repo, base: &TreeId, to: PathBuf) -> Result<Self, Halt> {
        // A crash may have left one.
        if to.exists() {
            fs::remove_dir_all(&to).at(&to)?;
        }
        let copy = Self(to);
        repo.export(base, &copy.0)?;
        Ok(copy)
    }

    /// The base's own file that `word` names, seen from `folder`.
    fn find(&self, folder: &Path, word: &str) -> Option<PathBuf> {
        Some(without_dots(&self.0.join(folder).join(word)))
            .filter(|path| path.starts_with(&self.0) && path.is_file())
    }
}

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
        BaseCopy::export(self.repo, self.trusted, self.evidence.join("base")).map(Some)
    }

    /// `agent`, with the base's version of whatever it would have run from the tree under review.
    pub(super) fn as_in_base(&self, agent: &Agent, base: Option<&BaseCopy>) -> Result<Agent, Halt> {
        let (mut agent, code) = (agent.clone(), self.code_in(agent));
        let (Cli::Command { argv, .. }, Some(base)) = (&mut agent.cli, base) else {
            return Ok(agent);
        };
        let folder = self
            .cwd
            .strip_prefix(self.worktree)
            .unwrap_or(Path::new(""));
        for (index, word) in argv
            .iter_mut()
            .enumerate()
            .filter(|(index, _)| code.contains(index))
        {
            if let Some(trusted) = base.find(folder, word) {
                *word = trusted.to_string_lossy().into_owned();
            } else if index == 0 || self.cwd.join(&*word).is_file() {
                return Err(not_in_base(word));
            }
        }
        Ok(agent)
    }

    /// The places in a command's arguments that name code by a relative path.
    fn code_in(&self, agent: &Agent) -> Vec<usize> {
        let Cli::Command { argv, .. } = &agent.cli else {
            return Vec::new();
        };
        let interprets = interpreter(agent).is_some();
        let is_script = |word: &str| {
            let looks_like_one = word.contains(['/', '.']) && !word.contains(char::is_whitespace);
            interprets
                && !word.starts_with('-')
                && (looks_like_one || self.cwd.join(word).is_file())
        };
        let is_code = |(index, word): &(usize, &String)| {
            !word.starts_with('/')
                && if *index == 0 {
                    word.contains('/')
                } else {
                    is_script(word)
                }
        };
        argv.iter()
            .enumerate()
            .filter(is_code)
            .map(|(index, _)| index)
            .collect()
    }
}

/// Refuses, before anyone is paid, a reviewer whose code is sure to be missing when its turn comes.
pub(crate) fn check_programs(
    review: &ReviewSettings,
    repo: &Repo,
    base: &TreeId,
    folder: Option<&RepoPath>,
    scratch: &Path,
) -> Result<(), Halt> {
    let (objects, folder) = (
        repo.objects()?,
        folder.map_or(Path::new(""), |folder| folder.as_path()),
    );
    let agents = review
        .supervisor
        .iter()
        .chain(review.reviewers.iter().map(|reviewer| &reviewer.agent));
    for word in agents.filter_map(own_code) {
        let path = RepoPath::new(folder.join(word).as_os_str().as_encoded_bytes()).ok();
        // Only the files themselves show where a link or a `..` leads.
        if path
            .map(|path| objects.file(base, &path))
            .transpose()?
            .flatten()
            .is_none()
        {
            BaseCopy::export(repo, base, scratch.to_owned())?
                .find(folder, word)
                .ok_or_else(|| not_in_base(word))?;
        }
    }
    Ok(())
}

/// The relative path of a command's program or script, where it can be nothing else.
fn own_code(agent: &Agent) -> Option<&str> {
    let Cli::Command { argv, .. } = &agent.cli else {
        return None;
    };
    let takes_script = interpreter(agent)
        .is_some_and(|name| !["env", "deno", "bun", "tsx", "node", "pwsh"].contains(&name));
    let program = argv.first().filter(|word| word.contains('/'));
    let script = argv
        .get(1)
        .filter(|word| takes_script && !word.starts_with(['-', '+']));
    program
        .into_iter()
        .chain(script)
        .map(String::as_str)
        .find(|word| !word.starts_with('/'))
}

fn interpreter(agent: &Agent) -> Option<&str> {
    let name = agent.cli.program().rsplit('/').next()?;
    Some(name.trim_end_matches(|it: char| it.is_numeric() || it == '.'))
        .filter(|name| INTERPRETERS.contains(name))
}

fn not_in_base(program: &str) -> Halt {
    Halt::Error(format!(
        "The reviewer's program `{}` is not in the base commit, and a change may not bring its own judge. Commit it \
         first, or name it by an absolute path.",
        one_line(program, 200)
    ))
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
