//! Finds what would fail after a model had been paid.

use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use galley_contract::TreeId;
use galley_process::find_program;

use crate::config::Config;
use crate::git::fields;
use crate::{Error, Repo, Result};

impl Repo {
    /// Whether git could check `base` out, stage files and, if the task `commits`, make a commit.
    pub fn check_usable(&self, base: &TreeId, commits: bool) -> Result<()> {
        let config = self.config()?;
        let configured = config.get("user.name").is_some() && config.get("user.email").is_some();
        for who in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"]
            .into_iter()
            .filter(|_| commits && !configured)
        {
            // Git would otherwise invent an address from the host's name.
            if !self
                .git()
                .set("user.useConfigOnly", "true")
                .args(["var", who])
                .finish()?
                .success()
            {
                return Err(Error::needs_user(
                    "git has no identity to commit with. Set one with `git config --global user.name \"Your Name\"` \
                     and `git config --global user.email you@example.com`",
                ));
            }
        }
        self.check_filters(config, base)
    }

    fn check_filters(&self, config: &Config, base: &TreeId) -> Result<()> {
        let commands = ["process", "clean", "smudge"]
            .into_iter()
            .flat_map(|kind| config.each("filter", kind));
        for (filter, program) in
            commands.filter_map(|(filter, command)| Some((filter, self.missing_program(command)?)))
        {
            if self.uses_filter(filter, base)? {
                return Err(Error::needs_user(format!(
                    "this repository's files go through git's `{filter}` filter, but its program `{program}` is not \
                     installed. Install it, or mend `filter.{filter}` in git's config"
                )));
            }
        }
        let attributes = ".gitattributes".parse().map_err(Error::unreadable)?;
        let wants_lfs = self
            .objects()?
            .file(base, &attributes)?
            .is_some_and(|text| names_filter(&text, "lfs"));
        if wants_lfs
            && config
                .get("filter.lfs.clean")
                .or(config.get("filter.lfs.process"))
                .is_none()
        {
            return Err(Error::needs_user(
                "this repository keeps files in Git LFS, but git has no `lfs` filter, so they would be committed \
                 whole. Install git-lfs and run `git lfs install`",
            ));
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
        (is_plain && !is_shell_word && !found).then_some(program)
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
        Ok(fs::read(self.common.join("info/attributes"))
            .is_ok_and(|text| names_filter(&text, filter))
            || self.git().args(search).finish()?.success())
    }

    /// Whether a new task may take this branch.
    pub fn check_branch_free(&self, branch: &str) -> Result<()> {
        if self.branch_tip(branch)?.is_some() {
            return Err(Error::needs_user(format!(
                "the branch {branch} already exists and is not this task's. Name another in `worktree.branch`, or \
                 delete it if you no longer need it"
            )));
        }
        Ok(())
    }

    /// Whether the task's own branch can be moved without changing anyone's checkout but `own`.
    pub fn check_not_checked_out(&self, branch: &str, own: &Path) -> Result<()> {
        let _lock = self.lock()?;
        let listing = self
            .git()
            .args(["worktree", "list", "--porcelain", "-z"])
            .run()?;
        let (wanted, mut folder) = (format!("branch refs/heads/{branch}"), None);
        for field in fields(&listing) {
            folder = field
                .strip_prefix(b"worktree ")
                .map(|path| path.to_path_lossy())
                .or(folder);
            if let Some(folder) = folder
                .as_deref()
                .filter(|folder| field == wanted.as_bytes() && *folder != own)
            {
                return Err(Error::needs_user(format!(
                    "the branch {branch} is checked out in {}. Switch that checkout to another branch",
                    folder.display()
                )));
            }
        }
        Ok(())
    }
}

pub(crate) fn check_vacant(folder: &Path) -> Result<()> {
    if folder.symlink_metadata().is_err()
        || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
    {
        return Ok(());
    }
    Err(Error::needs_user(format!(
        "{} already exists and is not this task's. Name another folder in `worktree.path`, or move it away",
        folder.display()
    )))
}

fn names_filter(attributes: &[u8], filter: &str) -> bool {
    let attribute = format!("filter={filter}");
    let mut rules = attributes.lines().filter(|line| !line.starts_with(b"#"));
    rules.any(|rule| {
        rule.split(u8::is_ascii_whitespace)
            .any(|word| word == attribute.as_bytes())
    })
}
