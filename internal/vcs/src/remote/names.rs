//! Which remotes a repository has, and where they lead.

use std::process::Command;
use std::time::Duration;

use galley_contract::{OrLog, Remotes};
use galley_process::{Policy, ProcessScope, Program};

use crate::{Repo, Result};

impl Repo {
    /// The same repository, fetching from and pushing to `remotes`. Both are `origin` otherwise.
    #[must_use]
    pub fn with_remotes(mut self, remotes: Remotes) -> Self {
        self.remotes = remotes;
        self
    }

    /// The remotes that are fetched from and pushed to.
    pub fn remotes(&self) -> &Remotes {
        &self.remotes
    }

    /// The URL of a remote as it is configured, before any `insteadOf`.
    pub fn remote_url(&self, remote: &str) -> Result<Option<String>> {
        self.setting(&format!("remote.{remote}.url"))
    }

    /// The URL of a remote after `insteadOf`.
    pub fn rewritten_url(&self, remote: &str) -> Result<String> {
        self.git()
            .args(["ls-remote", "--get-url", "--", remote])
            .parse()
    }

    /// The name of each remote that has the setting `variable`, with its value.
    pub fn remotes_with(&self, variable: &str) -> Result<Vec<(String, String)>> {
        let found = self.config()?.each("remote", variable);
        let usable = found.filter(|(name, _)| !name.starts_with('-'));
        Ok(Vec::from_iter(
            usable.map(|(name, value)| (name.to_owned(), value.to_owned())),
        ))
    }

    /// The host that git's `ssh` would connect to for `alias`, if it says.
    pub fn ssh_host(&self, alias: &str, scope: &ProcessScope) -> Option<String> {
        let configured = self
            .config()
            .or_log("read git's settings")?
            .get("core.sshcommand");
        let ssh = std::env::var("GIT_SSH_COMMAND").ok();
        let ssh = ssh.as_deref().or(configured).unwrap_or("ssh");
        let mut command = Command::new("sh");
        command
            .args(["-c", &format!("{ssh} -G -- \"$1\""), "sh", alias])
            .current_dir(self.root());
        let asked = Program::new(command, scope, &Policy::trusted())
            .timeout(Duration::from_secs(10))
            .run()
            .or_log("ask ssh about a host")?;
        let settings = String::from_utf8_lossy(&asked.stdout);
        let host = settings
            .lines()
            .find_map(|line| line.strip_prefix("hostname "));
        host.map(str::to_owned)
    }
}
