//! Running a reviewer whose program lives in the repository from the base's copy of it, so that no
//! change can rewrite its own judge.

use std::path::{Component, Path, PathBuf};

use fs_err as fs;
use galley_contract::{Agent, Cli, Error, OrLog, RepoPath, ReviewSettings, TreeId, one_line};
use galley_vcs::Repo;

use crate::local::JobSite;
use crate::{AgentCall, Result, ReviewJob};

/// Programs whose first argument is the script that they run.
const SCRIPT_RUNNERS: [&str; 9] = [
    "sh", "bash", "dash", "zsh", "fish", "python", "ruby", "perl", "php",
];
/// Programs that run a script which may be any of their arguments.
const OTHER_INTERPRETERS: [&str; 6] = ["env", "deno", "bun", "tsx", "node", "pwsh"];

/// The files of the base, whole, since a script may use its neighbours. They go when it is dropped.
pub(crate) struct BaseFiles(PathBuf);

impl BaseFiles {
    fn export(repo: &Repo, base: &TreeId, folder: PathBuf) -> Result<Self> {
        // A crash may have left an earlier copy there.
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        let files = Self(folder);
        repo.export(base, &files.0)?;
        Ok(files)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The base's own file that `word` names, seen from `folder`.
    fn find(&self, folder: Option<&RepoPath>, word: &str) -> Option<PathBuf> {
        let path = without_dots(&self.0.join(within(folder, word)));
        (path.starts_with(&self.0) && path.is_file()).then_some(path)
    }
}

impl Drop for BaseFiles {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).or_log("remove the copy of the base");
    }
}

/// The agent of each call, with the base's version of whatever it would run from the checkout, and
/// the files that those point to.
pub(crate) fn trusted_agents(
    site: &JobSite,
    repo: &Repo,
    job: &ReviewJob,
) -> Result<(Vec<Agent>, Option<BaseFiles>)> {
    let mut agents: Vec<Agent> = job.calls.iter().map(|call| call.agent.clone()).collect();
    if job
        .calls
        .iter()
        .all(|call| code_arguments(site, call).is_empty())
    {
        return Ok((agents, None));
    }
    let folder = site.evidence.join(job.evidence.join("base"));
    let base = BaseFiles::export(repo, &job.trusted_tree, folder)?;
    for (call, agent) in job.calls.iter().zip(&mut agents) {
        let (Cli::Command { argv, .. } | Cli::Acp { argv, .. }) = &mut agent.cli else {
            continue;
        };
        for index in code_arguments(site, call) {
            let word = &mut argv[index];
            if let Some(trusted) = base.find(call.folder.as_ref(), word) {
                *word = trusted.to_string_lossy().into_owned();
            } else if index == 0 || is_in_checkout(site, call, word) {
                return Err(not_in_base(word));
            }
        }
    }
    Ok((agents, Some(base)))
}

/// The places in a command's arguments that name code by a relative path.
fn code_arguments(site: &JobSite, call: &AgentCall) -> Vec<usize> {
    let (Cli::Command { argv, .. } | Cli::Acp { argv, .. }) = &call.agent.cli else {
        return Vec::new();
    };
    let name = program_name(&call.agent);
    let is_interpreter = SCRIPT_RUNNERS.contains(&name) || OTHER_INTERPRETERS.contains(&name);
    let is_script = |word: &str| {
        let looks_like_one = word.contains(['/', '.']) && !word.contains(char::is_whitespace);
        !word.starts_with('-') && (looks_like_one || is_in_checkout(site, call, word))
    };
    let is_code = |&index: &usize| match argv[index].as_str() {
        word if word.starts_with('/') => false,
        word if index == 0 => word.contains('/'),
        word => is_interpreter && is_script(word),
    };
    (0..argv.len()).filter(is_code).collect()
}

fn is_in_checkout(site: &JobSite, call: &AgentCall, word: &str) -> bool {
    site.top.join(within(call.folder.as_ref(), word)).is_file()
}

/// Refuses, before anyone is paid, a reviewer whose code is sure to be missing when its turn comes.
///
/// The base's files may be written to `scratch` for a moment.
pub fn check_reviewer_programs(
    review: &ReviewSettings,
    repo: &Repo,
    base: &TreeId,
    folder: Option<&RepoPath>,
    scratch: &Path,
) -> Result {
    let objects = repo.objects()?;
    for word in review.agents().filter_map(own_code) {
        let is_plain_file = match RepoPath::new(within(folder, word).as_os_str().as_encoded_bytes())
        {
            Ok(path) => objects.file(base, &path)?.is_some(),
            Err(_) => false,
        };
        // Only the files themselves show where a link or a `..` leads.
        if !is_plain_file {
            let files = BaseFiles::export(repo, base, scratch.to_owned())?;
            files.find(folder, word).ok_or_else(|| not_in_base(word))?;
        }
    }
    Ok(())
}

/// The relative path of a command's program or script, where it can be nothing else.
fn own_code(agent: &Agent) -> Option<&str> {
    let (Cli::Command { argv, .. } | Cli::Acp { argv, .. }) = &agent.cli else {
        return None;
    };
    let takes_script = SCRIPT_RUNNERS.contains(&program_name(agent));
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

/// The name of the agent's program, without its folder or a version such as `3.11`.
fn program_name(agent: &Agent) -> &str {
    let name = agent.cli.program().rsplit('/').next().unwrap_or_default();
    name.trim_end_matches(|character: char| character.is_numeric() || character == '.')
}

fn within(folder: Option<&RepoPath>, word: &str) -> PathBuf {
    folder
        .map_or(Path::new(""), |folder| folder.as_path())
        .join(word)
}

fn not_in_base(program: &str) -> Error {
    let message = format!(
        "The reviewer's program `{}` is not in the base commit, and a change may not bring its own \
         judge",
        one_line(program, 200)
    );
    Error::invalid(message).hint("Commit it first, or name it by an absolute path")
}

/// `path` with each `..` applied. The task's folder may be missing from the base, so that cannot be
/// left to the file system.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
