//! Committing the accepted tree, through the user's hooks and signing.

use std::fs;
use std::path::Path;
use std::time::Duration;

use galley_contract::{CommitId, TreeId};
use galley_process::Ending;
use galley_review::AcceptedTree;

use super::{Tool, Worktree, files};
use crate::config::Config;
use crate::error::At;
use crate::git::{Git, message};
use crate::{Error, Result};

/// With no hook to wait for, a commit that takes this long is a signer asking for a passphrase that nobody will type.
const SIGNING_LIMIT: Duration = Duration::from_secs(30);

const COMMIT_HOOKS: [&str; 4] = [
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
];

#[derive(Debug)]
pub enum Committed {
    Made(CommitId),
    /// A hook said no, with this output.
    Rejected(String),
    /// A hook changed the tree. The branch is as it was, and the hook's files are on disk to be submitted.
    Rewritten,
}

impl Worktree {
    /// Runs the `pre-commit` hook, if there is one, on the last submission: `Err` is its refusal.
    ///
    /// Submit again afterwards, since it may have rewritten files.
    pub fn run_pre_commit(
        &mut self,
        limit: Duration,
        log: &Path,
    ) -> Result<Option<Result<(), String>>> {
        let config = self.config()?;
        if !self.has_hook(&config, "pre-commit") {
            return Ok(None);
        }
        self.admit(Tool::Hook)?;
        let git = self
            .git_for_hooks(&config)?
            .env("GIT_INDEX_FILE", self.real_index());
        let ran = git
            .args(["hook", "run", "--ignore-missing", "pre-commit"])
            .time_limit(limit)
            .finish_logged(log)?;
        self.tidy()?;
        if !files::same_index(&self.real_index(), &self.submission_index())
            && let Some(staged) = self.git(&self.real_index()).arg("write-tree").ask()?
        {
            self.take_from_hook(&staged)?;
        }
        let refusal = || format!("pre-commit {}:\n{}", ran.ending, message(&ran.stdout));
        Ok(Some(if ran.success() {
            Ok(())
        } else {
            Err(refusal())
        }))
    }

    /// The commit of `tree` that an interrupted [`Self::commit`] already put on the branch.
    pub fn finished_commit(
        &mut self,
        tree: &TreeId,
        merged: &[CommitId],
    ) -> Result<Option<CommitId>> {
        if !self.memory.notes.committing {
            return Ok(None);
        }
        let Some(tip) = self.new_tip(merged)? else {
            return Ok(None);
        };
        Ok((self.repo.objects()?.tree_of(&tip)? == *tree).then_some(tip))
    }

    /// Makes one commit of `accepted` on the task's branch, with `merged` as further parents.
    pub fn commit(
        &mut self,
        accepted: &AcceptedTree,
        text: &str,
        merged: &[CommitId],
        limit: Duration,
        log: &Path,
    ) -> Result<Committed> {
        if !self.holds(accepted.tree())? {
            return Ok(Committed::Rewritten);
        }
        let config = self.config()?;
        let has_hooks = COMMIT_HOOKS.iter().any(|hook| self.has_hook(&config, hook));
        self.memory.notes.committing = true;
        if has_hooks {
            self.admit(Tool::Hook)?
        } else {
            self.remember()?
        }
        let merge_head = self.memory.admin.join("MERGE_HEAD");
        if !merged.is_empty() {
            fs::write(
                &merge_head,
                merged
                    .iter()
                    .map(|parent| format!("{parent}\n"))
                    .collect::<String>(),
            )
            .at(&merge_head)?;
        }
        let git = self.git_for_hooks(&config)?.args([
            "commit",
            "--quiet",
            "--cleanup=whitespace",
            "--file=-",
        ]);
        let limit = if has_hooks {
            limit
        } else {
            limit.min(SIGNING_LIMIT)
        };
        let ran = git.input(text).time_limit(limit).finish_logged(log)?;
        files::remove(&merge_head)?;

        if let Some(commit) = self.finished_commit(accepted.tree(), merged)? {
            return Ok(Committed::Made(commit));
        }
        self.memory.notes.committing = false;
        let other = self.new_tip(merged)?;
        self.put_head_back()?;
        let output = message(&ran.stdout);
        match (ran.ending, other) {
            (Ending::Exited(0), Some(other)) => {
                self.tidy()?;
                self.take_from_hook(&self.repo.objects()?.tree_of(&other)?)?;
                Ok(Committed::Rewritten)
            }
            (Ending::Exited(1), _) if has_hooks && output.is_empty() => {
                let hooks = COMMIT_HOOKS
                    .into_iter()
                    .filter(|hook| *hook != "post-commit" && self.has_hook(&config, hook));
                Ok(Committed::Rejected(format!(
                    "{} failed and printed nothing.",
                    hooks.collect::<Vec<_>>().join(" or ")
                )))
            }
            (Ending::Exited(1), _) if has_hooks => Ok(Committed::Rejected(output)),
            (Ending::Exited(0), None) => Err(Error::needs_user(format!(
                "a hook moved the branch while the commit was being made, so it was put back:\n{output}"
            ))),
            (ending, _) => {
                let signs = config.flag("commit.gpgsign") == Some(true);
                let hint = if signs {
                    ". Commits here are signed: check that the signer works with no prompt"
                } else {
                    ""
                };
                Err(Error::needs_user(
                    format!("`git commit` {ending}{hint}\n{output}")
                        .trim_end()
                        .to_owned(),
                ))
            }
        }
    }

    /// Puts what a hook staged on disk, where staging looks: it may have changed the index alone.
    fn take_from_hook(&self, staged: &TreeId) -> Result<()> {
        let (submitted, left_out) = (&self.memory.tree, self.left_out());
        if staged == submitted {
            return Ok(());
        }
        self.pin_tree(&format!("saved/{submitted}"), submitted)?;
        let changed = self.repo.changed_paths(submitted, staged)?.into_iter();
        self.write_paths(
            staged,
            &changed
                .filter(|path| !left_out.contains_key(path))
                .collect(),
        )
        .map(drop)
    }

    /// Takes `commit`, which the journal now records, as where the branch belongs.
    pub fn advance_to(&mut self, commit: &CommitId) -> Result<()> {
        if self.memory.head == *commit {
            return Ok(());
        }
        (self.memory.head, self.memory.notes.committing) = (commit.clone(), false);
        self.remember()
    }

    /// The branch's tip, if it is one commit on from where Galley left it.
    fn new_tip(&self, merged: &[CommitId]) -> Result<Option<CommitId>> {
        let Some(tip) = self
            .repo
            .branch_tip(self.site.branch.as_deref().unwrap_or_default())?
        else {
            return Ok(None);
        };
        let parents = self.repo.objects()?.parents(&tip)?;
        // Git drops a parent that another one already descends from.
        let expected = parents.split_first() == Some((&self.memory.head, merged))
            || !merged.is_empty() && parents == merged;
        Ok(expected.then_some(tip))
    }

    /// Git with the user's hooks, set up so that a hook's `git add -A` does not pick up what was left out.
    fn git_for_hooks(&self, config: &Config) -> Result<Git<'_>> {
        let git = self
            .repo
            .runner
            .with_hooks(&self.site.path)
            .runs_project_code();
        let mut hidden: Vec<_> = self.left_out().into_keys().collect();
        hidden.extend(self.memory.notes.nested.iter().cloned());
        if hidden.is_empty() || self.memory.notes.guest != Some(Tool::Hook) {
            return Ok(git);
        }
        let mut rules = config
            .users_file("core.excludesfile", "ignore")
            .and_then(|file| fs::read(file).ok())
            .unwrap_or_default();
        let (objects, mut tracked) = (self.repo.objects()?, Vec::new());
        for path in &hidden {
            rules.extend(b"\n/");
            rules.extend(path.as_bytes().iter().flat_map(|&byte| match byte {
                b'\n' | b'\r' => vec![b'?'],
                b'*' | b'?' | b'[' | b'\\' | b' ' => vec![b'\\', byte],
                _ => vec![byte],
            }));
            tracked.extend(
                objects
                    .entry(&self.memory.tree, path)?
                    .filter(|(mode, _)| !mode.is_tree())
                    .map(|_| path),
            );
        }
        self.git(&self.real_index())
            .args(["update-index", "--assume-unchanged", "-z", "--stdin"])
            .paths(tracked)
            .run()?;
        let file = self.site.private.join("ignore");
        fs::write(&file, rules).at(&file)?;
        Ok(git.set("core.excludesFile", file))
    }
}
