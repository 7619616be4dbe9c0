//! Finding, before a task starts, what would fail after a model had been paid.

use std::path::Path;

use bstr::ByteSlice;
use galley_contract::{RepoPath, TreeId};
use galley_process::find_program;

use crate::config::Config;
use crate::{Error, Repo, Result, files};

impl Repo {
    /// Fails unless git could check `base` out, stage files and, if the task `commits`, make a
    /// commit.
    pub fn check_usable(&self, base: &TreeId, commits: bool) -> Result<()> {
        let config = self.config()?;
        let configured = config.get("user.name").is_some() && config.get("user.email").is_some();
        if commits && !configured {
            self.check_identity()?;
        }
        self.check_filters(config, base)
    }

    /// The paths in the user's checkout that no commit holds as they are, and that a task will
    /// therefore not see. A new folder stands for all that is in it.
    pub fn uncommitted_paths(&self) -> Result<Vec<RepoPath>> {
        let status = self
            .git()
            .args(["status", "--porcelain", "-z", "--no-renames"])
            .arg("--untracked-files=normal")
            .run()?;
        let paths = status
            .split(|byte| *byte == 0)
            .filter_map(|entry| entry.get(3..));
        Ok(paths.flat_map(RepoPath::new).collect())
    }

    fn check_identity(&self) -> Result<()> {
        for who in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            // Git would otherwise invent an address from the host's name.
            let git = self.git().set("user.useConfigOnly", "true");
            if git.args(["var", who]).try_run()?.is_none() {
                let hint = "Set one with `git config --global user.name \"Your Name\"` \
                            and `git config --global user.email you@example.com`";
                let message = "git has no identity to commit with";
                return Err(galley_contract::Error::needs_user(message)
                    .hint(hint)
                    .into());
            }
        }
        Ok(())
    }

    fn check_filters(&self, config: &Config, base: &TreeId) -> Result<()> {
        let commands = ["process", "clean", "smudge"]
            .into_iter()
            .flat_map(|kind| config.each("filter", kind));
        for (filter, command) in commands {
            if let Some(program) = self.missing_program(command)
                && self.uses_filter(filter, base)?
            {
                let hint = format!("Install it, or fix `filter.{filter}` in git's config");
                let message = format!(
                    "this repository's files go through git's `{filter}` filter, \
                     but its program `{program}` is not installed"
                );
                return Err(galley_contract::Error::needs_user(message)
                    .hint(hint)
                    .into());
            }
        }
        let attributes = ".gitattributes".parse().map_err(Error::unreadable)?;
        let wants_lfs = self
            .objects()?
            .file(base, &attributes)?
            .is_some_and(|text| names_filter(&text, "lfs"));
        let has_lfs =
            config.get("filter.lfs.clean").is_some() || config.get("filter.lfs.process").is_some();
        if wants_lfs && !has_lfs {
            let message = "this repository keeps files in Git LFS, but git has no `lfs` filter, \
                           so they would be committed whole";
            return Err(galley_contract::Error::needs_user(message)
                .hint("Install git-lfs and run `git lfs install`")
                .into());
        }
        Ok(())
    }

    /// The program that a filter's command starts, if it is plainly not there.
    fn missing_program<'a>(&self, command: &'a str) -> Option<&'a str> {
        let program = command.split_whitespace().next()?;
        let is_plain = program
            .chars()
            .all(|c| c.is_alphanumeric() || "/._-+".contains(c));
        let is_shell_word = matches!(
            program,
            "if" | "for" | "while" | "case" | "exec" | "command" | "cd" | "exit" | "."
        );
        let found = if program.contains('/') {
            self.root().join(program).is_file()
        } else {
            find_program(program).is_some()
        };
        if is_plain && !is_shell_word && !found {
            Some(program)
        } else {
            None
        }
    }

    fn uses_filter(&self, filter: &str, base: &TreeId) -> Result<bool> {
        let pattern = format!("filter={filter}");
        let search = [
            "grep",
            "-qwF",
            "-e",
            &pattern,
            base.as_str(),
            "--",
            ":(glob)**/.gitattributes",
        ];
        let local = files::read(&self.common.join("info/attributes")).unwrap_or_default();
        Ok(names_filter(&local, filter) || self.git().args(search).test()?)
    }

    /// Fails unless a new task may take this branch.
    pub fn check_branch_free(&self, branch: &str) -> Result<()> {
        if self.branch_tip(branch)?.is_some() {
            let hint = "Name another in `worktree.branch`, or delete it if you no longer need it";
            let message = format!("the branch {branch} already exists and is not this task's");
            return Err(galley_contract::Error::conflict(message).hint(hint).into());
        }
        Ok(())
    }

    /// Fails unless the task's own branch can be moved without changing anyone's checkout but
    /// `own`.
    pub fn check_not_checked_out(&self, branch: &str, own: &Path) -> Result<()> {
        let Some(folder) = self.checkouts_of(branch)?.into_iter().find(|it| it != own) else {
            return Ok(());
        };
        let message = format!("the branch {branch} is checked out in {}", folder.display());
        Err(galley_contract::Error::conflict(message)
            .hint("Switch that checkout to another branch")
            .into())
    }
}

fn names_filter(attributes: &[u8], filter: &str) -> bool {
    let attribute = format!("filter={filter}");
    let mut rules = attributes.lines().filter(|line| !line.starts_with(b"#"));
    rules.any(|rule| {
        rule.split(u8::is_ascii_whitespace)
            .any(|word| word == attribute.as_bytes())
    })
}
