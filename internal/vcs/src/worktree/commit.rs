//! Committing the accepted tree, through the user's hooks and signing.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use fs_err as fs;
use galley_contract::{CommitId, TreeId};
use galley_process::{Ending, Finished};
use galley_review::AcceptedTree;

use super::head::REFLOG_NOTE;
use super::hooks::Draft;
use super::{Tool, Worktree};
use crate::config::Config;
use crate::confined_hooks::HookSandbox;
use crate::git::{self, Git, message};
use crate::{Result, files};

/// With no hook to wait for, a commit that takes this long is a signer asking for a passphrase that
/// nobody will type.
const SIGNING_LIMIT: Duration = Duration::from_secs(30);

const COMMIT_HOOKS: [&str; 4] = [
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
];

/// The hooks that `git commit` runs too, though they are not about commits.
const OTHER_HOOKS: [&str; 2] = ["reference-transaction", "post-index-change"];

/// How a program ends the line in which it reports that the system has run out of something.
const SHORTAGES: [&str; 5] = [
    "No space left on device",
    "Disk quota exceeded",
    "Disc quota exceeded",
    "Too many open files",
    "Too many open files in system",
];

/// A disk with fewer free bytes than this counts as full.
const ROOM_FOR_A_COMMIT: usize = 64 << 10;

/// How an attempt to commit ended, short of an error.
#[derive(Debug)]
pub enum Committed {
    /// This commit holds the accepted tree, and the branch is at it.
    Made(CommitId),
    /// A hook said no, with this output.
    Rejected(String),
    /// A hook changed the tree. The branch is as it was, and the hook's files are on disk to be
    /// submitted.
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
        let (git, sandbox) = self.git_for_hooks(&config)?;
        let index = sandbox
            .as_ref()
            .map_or(self.real_index(), HookSandbox::index);
        let ran = git
            .env("GIT_INDEX_FILE", index)
            .args(["hook", "run", "--ignore-missing", "pre-commit"])
            .time_limit(limit)
            .finish_logged(log)?;
        if let Some(sandbox) = sandbox {
            self.take_staged(&sandbox)?;
        }
        self.tidy()?;
        if !files::same_index(&self.real_index(), &self.submission_index())
            && let Some(staged) = self.git(&self.real_index()).arg("write-tree").try_run()?
        {
            self.take_from_hook(&git::parse(&staged)?)?;
        }
        if ran.success() {
            return Ok(Some(Ok(())));
        }
        let output = message(&ran.stdout);
        self.check_room(&output)?;
        Ok(Some(Err(format!("pre-commit {}:\n{output}", ran.ending))))
    }

    /// The commit of `tree` that an interrupted [`Self::commit`] already put on the branch.
    pub fn finished_commit(
        &mut self,
        tree: &TreeId,
        merged: &[CommitId],
    ) -> Result<Option<CommitId>> {
        if !self.state.notes.committing {
            return Ok(None);
        }
        let Some(tip) = self.new_tip(merged)? else {
            return Ok(None);
        };
        let holds_tree = self.repo.objects()?.tree_of(&tip)? == *tree;
        Ok(if holds_tree { Some(tip) } else { None })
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
        self.commit_as(None, accepted, text, merged, limit, log)
    }

    /// Like [`Self::commit`], in the name of `author` if there is one, as `Name <address>`.
    pub fn commit_as(
        &mut self,
        author: Option<&str>,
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
        self.state.notes.committing = true;
        if has_hooks {
            self.admit(Tool::Hook)?
        } else {
            self.save_state()?
        }
        let merge_head = self.state.admin.join("MERGE_HEAD");
        if !merged.is_empty() {
            let lines: String = merged.iter().map(|parent| format!("{parent}\n")).collect();
            fs::write(&merge_head, lines)?;
        }
        let draft = Draft {
            text,
            author,
            merged,
        };
        let made = self.make_commit(&config, has_hooks, &draft, limit, log);
        files::remove(&merge_head)?;
        let (ran, rewritten) = made?;

        if let Some(commit) = self.finished_commit(accepted.tree(), merged)? {
            return Ok(Committed::Made(commit));
        }
        self.state.notes.committing = false;
        let other = match self.new_tip(merged)? {
            Some(other) => Some(self.repo.objects()?.tree_of(&other)?),
            None => rewritten,
        };
        self.put_head_back()?;
        let output = message(&ran.stdout);
        if !ran.success() {
            self.check_room(&output)?;
        }
        match (ran.ending, other) {
            (Ending::Exited(0), Some(other)) => {
                self.tidy()?;
                self.take_from_hook(&other)?;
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
            (Ending::Exited(0), None) => {
                let cause = "a hook moved the branch while the commit was being made";
                let message = format!("{cause}, so it was put back:\n{output}");
                Err(galley_contract::Error::needs_user(message).into())
            }
            (ending, _) => {
                let message = format!("`git commit` {ending}\n{output}");
                let mut error = galley_contract::Error::needs_user(message.trim_end());
                if config.flag("commit.gpgsign") == Some(true) {
                    let hint =
                        "Commits here are signed: check that the signer works with no prompt";
                    error = error.hint(hint);
                }
                Err(error.into())
            }
        }
    }

    /// Commits the last submission, and gives git's run and the tree that a confined hook made in
    /// its place, if one did.
    ///
    /// With a sandbox the hooks see a commit in a private git folder, and the real one is then made
    /// with its message. So no hook is near the key that signs.
    fn make_commit(
        &self,
        config: &Config,
        has_hooks: bool,
        draft: &Draft,
        limit: Duration,
        log: &Path,
    ) -> Result<(Finished, Option<TreeId>)> {
        let signing_limit = limit.min(SIGNING_LIMIT);
        let mut message = draft.text.as_bytes().to_vec();
        // `git commit` scans every file, so it is used only where a hook or a merge needs it.
        let has_other_hooks = OTHER_HOOKS.iter().any(|hook| self.has_hook(config, hook));
        let needs_git_commit = has_other_hooks || !draft.merged.is_empty();
        if has_hooks || needs_git_commit && self.repo.sandboxes().is_none() {
            let (git, sandbox) = self.git_for_hooks(config)?;
            let ran = git
                .args(["commit", "--quiet", "--cleanup=whitespace", "--file=-"])
                .args(draft.author.map(|author| format!("--author={author}")))
                .env("GIT_REFLOG_ACTION", REFLOG_NOTE)
                .input(draft.text)
                .time_limit(if has_hooks { limit } else { signing_limit })
                .finish_logged(log)?;
            let Some(sandbox) = sandbox else {
                return Ok((ran, None));
            };
            if !ran.success() {
                self.take_staged(&sandbox)?;
                return Ok((ran, None));
            }
            let tree;
            (tree, message) = sandbox.last_commit()?;
            if tree != *self.tree() {
                sandbox.bring_out(&tree)?;
                self.take_staged(&sandbox)?;
                return Ok((ran, Some(tree)));
            }
        }
        let ran = self.commit_without_hooks(config, draft, &message, signing_limit)?;
        Ok((ran, None))
    }

    /// Fails if a commit or hook that printed `output` failed for lack of room.
    ///
    /// Git then exits as it does when a hook refuses, but the executor could mend nothing. Neither
    /// git nor a hook always says so, which is why the disks are tried too.
    fn check_room(&self, output: &str) -> Result<()> {
        let names_shortage = |line: &str| SHORTAGES.iter().any(|words| line.ends_with(words));
        let is_full = |folder: &Path| {
            let written = tempfile::tempfile_in(folder)
                .and_then(|mut file| file.write_all(&vec![1; ROOM_FOR_A_COMMIT]));
            written.is_err_and(|error| {
                matches!(
                    error.kind(),
                    io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
                )
            })
        };
        if output.lines().any(names_shortage) || is_full(&self.state.admin) || is_full(self.path())
        {
            let message = format!("the commit ran out of disk space or open files:\n{output}");
            return Err(galley_contract::Error::transient(message.trim_end())
                .hint("Free some space; `galley gc` may help")
                .into());
        }
        Ok(())
    }

    /// Puts what a hook staged on disk, where staging looks: it may have changed the index alone.
    fn take_from_hook(&self, staged: &TreeId) -> Result<()> {
        let submitted = &self.state.tree;
        if staged == submitted {
            return Ok(());
        }
        self.pin_tree(&format!("saved/{submitted}"), submitted)?;
        let left_out = self.left_out();
        let mut changed = self.repo.changed_paths(submitted, staged)?;
        changed.retain(|path| !left_out.contains_key(path));
        self.write_paths(staged, changed)
    }

    /// Takes `commit`, which the journal now records, as where the branch belongs.
    pub fn advance_to(&mut self, commit: &CommitId) -> Result<()> {
        if self.state.head == *commit {
            return Ok(());
        }
        self.mark_at_rest();
        self.state.head = commit.clone();
        self.state.notes.committing = false;
        self.save_state()
    }

    /// The branch's tip, if it is one commit on from where Galley left it.
    fn new_tip(&self, merged: &[CommitId]) -> Result<Option<CommitId>> {
        let Some(branch) = &self.site.branch else {
            return Ok(None);
        };
        let Some(tip) = self.repo.branch_tip(branch)? else {
            return Ok(None);
        };
        let parents = self.repo.objects()?.parents(&tip)?;
        // Git drops a parent that another one already descends from.
        let expected = parents.split_first() == Some((&self.state.head, merged))
            || !merged.is_empty() && parents == merged;
        Ok(if expected { Some(tip) } else { None })
    }

    /// Git with the user's hooks, set up so that a hook's `git add -A` does not pick up what was
    /// left out, and the sandbox that it runs in.
    fn git_for_hooks(&self, config: &Config) -> Result<(Git<'_>, Option<HookSandbox<'_>>)> {
        let rules = self.hide_left_out(config)?;
        let sandbox = self.hook_sandbox(config)?;
        let mut git = self.git_with_hooks(sandbox.as_ref());
        if let Some(rules) = rules {
            let folder = sandbox
                .as_ref()
                .map_or(self.site.private.clone(), HookSandbox::inbox);
            let file = folder.join("ignore");
            fs::write(&file, rules)?;
            git = git.set("core.excludesFile", file);
        }
        Ok((git, sandbox))
    }

    /// Marks the tracked files that were left out in the real index, and gives ignore rules for
    /// the others. `None` if there is nothing to hide.
    fn hide_left_out(&self, config: &Config) -> Result<Option<Vec<u8>>> {
        let mut hidden: Vec<_> = self.left_out().into_keys().collect();
        hidden.extend(self.state.notes.nested.iter().cloned());
        if hidden.is_empty() || self.state.notes.tool != Some(Tool::Hook) {
            return Ok(None);
        }
        let mut rules = config
            .users_file("core.excludesfile", "ignore")
            .and_then(|file| files::read(&file))
            .unwrap_or_default();
        let objects = self.repo.objects()?;
        let mut tracked = Vec::new();
        for path in &hidden {
            rules.extend(b"\n/");
            rules.extend(path.as_bytes().iter().flat_map(|&byte| match byte {
                b'\n' | b'\r' => vec![b'?'],
                b'*' | b'?' | b'[' | b'\\' | b' ' => vec![b'\\', byte],
                _ => vec![byte],
            }));
            let entry = objects.entry(&self.state.tree, path)?;
            if entry.is_some_and(|(mode, _)| !mode.is_tree()) {
                tracked.push(path);
            }
        }
        self.git(&self.real_index())
            .args(["update-index", "--assume-unchanged", "-z", "--stdin"])
            .paths(tracked)
            .run()?;
        Ok(Some(rules))
    }
}
