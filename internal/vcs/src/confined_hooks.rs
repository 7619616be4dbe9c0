//! Running the user's hooks in a sandbox, on a private copy of a worktree's git folder.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fs_err as fs;
use galley_contract::{CommitId, TreeId};
use galley_process::{Finished, mask_credentials};
use galley_sandbox::{Sandbox, Sandboxes};

use crate::config::Config;
use crate::git::{Git, fields};
use crate::remote::transient_if_outage;
use crate::{Error, Repo, Result, files};

/// A sandbox in which git runs the user's hooks. Only a tree and a message ever come out of it.
pub(crate) struct HookSandbox<'a> {
    repo: &'a Repo,
    checkout: &'a Path,
    hooks: PathBuf,
    sandbox: Arc<Sandbox>,
}

impl<'a> HookSandbox<'a> {
    /// `own` is git's folder for `checkout`. Without one, the hooks can only read.
    pub fn start(
        repo: &'a Repo,
        sandboxes: &Sandboxes,
        config: &Config,
        checkout: &'a Path,
        own: Option<&Path>,
    ) -> Result<Self> {
        let hooks = repo.hooks_folder(config, checkout);
        let mut spec = repo.sandbox_spec(sandboxes, checkout, own)?;
        spec.worktree_is_writable = own.is_some();
        if !hooks.starts_with(checkout) {
            // A hook is often a link to a script in the user's own checkout.
            let links = files::entries(&hooks)
                .into_iter()
                .filter(|hook| hook.is_symlink());
            spec.read.extend(links.flat_map(fs::canonicalize));
            spec.read.push(hooks.clone());
        }
        let sandbox = sandboxes.start(&spec)?;
        Ok(Self {
            repo,
            checkout,
            hooks,
            sandbox,
        })
    }

    /// A folder for files that the hooks are to read.
    pub fn inbox(&self) -> PathBuf {
        self.sandbox.inbox()
    }

    /// Git inside, with the user's hooks.
    pub fn git(&self) -> Git<'a> {
        let git = self.repo.runner.with_hooks(self.checkout);
        let git = git.runs_project_code(Some(self.sandbox.clone()));
        let git = git.set("core.hooksPath", &self.hooks);
        match self.sandbox.private_git() {
            Some(private) => git.env("GIT_DIR", private),
            None => git,
        }
    }

    /// The private index, as the hooks see it.
    pub fn index(&self) -> PathBuf {
        self.sandbox
            .private_git()
            .unwrap_or(&self.repo.common)
            .join("index")
    }

    /// The tree in the private index, unless a hook has left that unreadable.
    pub fn staged_tree(&self) -> Result<Option<TreeId>> {
        let tree = self.git().arg("write-tree").try_run()?;
        tree.map(|tree| crate::git::parse(&tree)).transpose()
    }

    /// The tree and the message of the private HEAD.
    pub fn last_commit(&self) -> Result<(TreeId, Vec<u8>)> {
        let format = [
            "log",
            "-1",
            "--no-show-signature",
            "--encoding=none",
            "--format=format:%T%x00%B",
        ];
        let shown = self.git().args(format).args(["HEAD", "--"]).run()?;
        let mut parts = fields(&shown);
        let tree = crate::git::parse(parts.next().unwrap_or_default())?;
        Ok((tree, parts.next().unwrap_or_default().to_vec()))
    }

    /// Copies the objects of `tree` that only the private folder has into the repository.
    pub fn bring_out(&self, tree: &TreeId) -> Result<()> {
        let pack = ["pack-objects", "--revs", "--local", "--quiet", "--stdout"];
        let file = tempfile::NamedTempFile::new()?;
        self.git()
            .args(pack)
            .input(format!("{tree}\n"))
            .write_to(file.reopen()?)
            .execute()?;
        // Git works out each id from the content, so the sandbox cannot forge an object.
        let unpack = self.repo.git().args(["unpack-objects", "-q"]);
        unpack.input(fs::read(file.path())?).execute()
    }
}

impl Repo {
    fn hooks_folder(&self, config: &Config, checkout: &Path) -> PathBuf {
        let named = config.path("core.hookspath");
        named.map_or(self.common.join("hooks"), |path| checkout.join(path))
    }

    pub(crate) fn has_hook(&self, config: &Config, checkout: &Path, name: &str) -> bool {
        let hook = self.hooks_folder(config, checkout).join(name).metadata();
        // A newer git also takes hooks from its config.
        config.each("hook", "command").next().is_some()
            || hook.is_ok_and(|hook| hook.is_file() && hook.permissions().mode() & 0o111 != 0)
    }

    /// Does what `git push` would do through the `pre-push` hook: the hook runs in a sandbox, and
    /// LFS uploads outside. It gives the hook's run if that refused.
    pub(crate) fn prepare_confined_push(
        &self,
        sandboxes: &Sandboxes,
        checkout: &Path,
        commit: &CommitId,
        branch: &str,
        limit: Duration,
        log: &Path,
    ) -> Result<Option<Finished>> {
        let config = self.config()?;
        if !self.has_hook(config, checkout, "pre-push") {
            return Ok(None);
        }
        let remote = self.remotes.push.as_str();
        let target = format!("refs/heads/{branch}");
        let url: String = self
            .git()
            .args(["remote", "get-url", "--push", remote])
            .parse()?;
        let listing = self
            .git()
            .untranslated()
            .args(["ls-remote", "--", &url, &target])
            .run();
        let listing = String::from_utf8_lossy(&listing.map_err(transient_if_outage)?).into_owned();
        let none = "0".repeat(commit.as_str().len());
        let tip = listing
            .lines()
            .find_map(|line| line.strip_suffix(&format!("\t{target}")));
        let update = format!("{commit} {commit} {target} {}\n", tip.unwrap_or(&none));

        let own = crate::worktree::admin::folders_for(self, checkout)?.pop();
        let hooks = HookSandbox::start(self, sandboxes, config, checkout, own.as_deref())?;
        let mut git = hooks.git().env("GIT_LFS_SKIP_PUSH", "1");
        if config.each("hook", "command").next().is_some() {
            let file = hooks.inbox().join("update");
            fs::write(&file, update)?;
            git = git
                .args(["hook", "run", "--ignore-missing", "--to-stdin"])
                .arg(file);
            git = git.args(["pre-push", "--"]);
        } else {
            // Before 2.40, `git hook run` cannot give a hook any input.
            let hook = hooks.hooks.join("pre-push").to_string_lossy().into_owned();
            let hook = shlex::try_quote(&hook).map_err(Error::unreadable)?;
            git = git
                .set("alias.pre-push", format!("!{hook}"))
                .arg("pre-push")
                .input(update);
        }
        // An `insteadOf` rule in a hidden file may have put a token in the URL.
        let url = if url.starts_with("http") {
            mask_credentials(url.as_ref())
        } else {
            url
        };
        let ran = git
            .args([remote, &url])
            .time_limit(limit)
            .finish_logged(log)?;
        if !ran.success() {
            return Ok(Some(ran));
        }
        if self.common.join("lfs/objects").is_dir() && config.get("filter.lfs.clean").is_some() {
            let upload = self
                .git()
                .untranslated()
                .args(["lfs", "push", remote, commit.as_str()]);
            upload
                .time_limit(limit)
                .execute()
                .map_err(transient_if_outage)?;
        }
        Ok(None)
    }
}
