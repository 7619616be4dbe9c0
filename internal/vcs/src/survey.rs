//! Looking a repository over, for `init` and `doctor`. Nothing here changes it, prompts, or waits for long.

use std::process::Command;
use std::time::Duration;

use galley_contract::RepoPath;
use galley_process::{Ending, Finished, Policy, ProcessScope, Program};

use crate::error::At;
use crate::git::{self, Git, message};
use crate::{Error, Repo, Result};

const PATIENCE: Duration = Duration::from_secs(15);

impl Repo {
    pub fn tracked_files(&self) -> Result<Vec<RepoPath>> {
        Ok(git::paths(&self.git().args(["ls-files", "-z"]).run()?)?
            .into_iter()
            .collect())
    }

    /// What git ignores in the checkout. A folder stands for all that is in it.
    pub fn ignored_entries(&self) -> Result<Vec<RepoPath>> {
        let listing = [
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ];
        Ok(git::fields(&self.git().args(listing).run()?)
            .filter_map(|name| RepoPath::new(name).ok())
            .collect())
    }

    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.git().args(["config", "--get", key]).ask()
    }

    /// Signs something as a commit would be signed. False if commits are not signed here.
    pub fn try_signing(&self, scope: &ProcessScope) -> Result<bool> {
        if self
            .git()
            .args(["config", "--type=bool", "commit.gpgsign"])
            .ask::<bool>()?
            != Some(true)
        {
            return Ok(false);
        }
        if self
            .setting("gpg.format")?
            .is_none_or(|format| format == "openpgp")
        {
            // Git has no way to keep gpg from asking for a passphrase.
            let program = self
                .setting("gpg.openpgp.program")?
                .or(self.setting("gpg.program")?)
                .unwrap_or("gpg".into());
            let key = self
                .setting("user.signingkey")?
                .or(self.setting("user.email")?)
                .unwrap_or_default();
            let mut gpg = Command::new(&program);
            gpg.args([
                "--batch",
                "--no-tty",
                "--pinentry-mode=error",
                "-bsau",
                &key,
            ]);
            let signed = Program::new(gpg, scope, &Policy::trusted())
                .stdin(b"probe")
                .timeout(PATIENCE)
                .run();
            return succeeded(
                &signed.map_err(|why| Error::needs_user(format!("{program}: {why}")))?,
            )
            .map(|()| true);
        }
        let objects = tempfile::tempdir().at(&std::env::temp_dir())?;
        let apart = || {
            self.unattended()
                .env("GIT_OBJECT_DIRECTORY", objects.path())
        };
        let tree: String = apart().arg("mktree").parse()?;
        succeeded(
            &apart()
                .args(["commit-tree", "-S", "-m", "probe", &tree])
                .finish()?,
        )
        .map(|()| true)
    }

    /// Asks the remote whether it would take a new branch, and sends nothing.
    pub fn try_push(&self, remote: &str) -> Result<()> {
        let push = [
            "push",
            "--dry-run",
            "--no-verify",
            remote,
            "HEAD:refs/heads/agent/galley-doctor",
        ];
        succeeded(&self.unattended().args(push).finish()?)
    }

    fn unattended(&self) -> Git<'_> {
        let git = self
            .git()
            .time_limit(PATIENCE)
            .env("GCM_INTERACTIVE", "never");
        git.env("SSH_ASKPASS_REQUIRE", "force")
            .env("SSH_ASKPASS", "false")
    }
}

fn succeeded(finished: &Finished) -> Result<()> {
    match finished.ending {
        Ending::Exited(0) => Ok(()),
        Ending::Exited(_) if !finished.stderr.is_empty() => {
            Err(Error::needs_user(message(&finished.stderr)))
        }
        ending => Err(Error::needs_user(format!("it {ending}"))),
    }
}
