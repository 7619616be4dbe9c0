//! Looking a repository over, for `init` and `doctor`. Nothing here changes it, prompts, or waits
//! for long.

use std::process::Command;
use std::time::Duration;

use galley_contract::{ErrorKind, RepoPath};
use galley_process::{Ending, Finished, Policy, ProcessScope, Program};

use crate::git::{self, Git, LIST_IGNORED, message};
use crate::{Error, Repo, Result};

const TIME_LIMIT: Duration = Duration::from_secs(15);

impl Repo {
    /// The files in the checkout's index.
    pub fn tracked_files(&self) -> Result<Vec<RepoPath>> {
        git::paths(&self.git().args(["ls-files", "-z"]).run()?)
    }

    /// What git ignores in the checkout. A folder stands for all that is in it.
    pub fn ignored_entries(&self) -> Result<Vec<RepoPath>> {
        Ok(git::fields(&self.git().args(LIST_IGNORED).run()?)
            .filter_map(|name| RepoPath::new(name).ok())
            .collect())
    }

    /// Signs something as a commit would be signed. The answer is false if commits are not signed
    /// here.
    pub fn try_signing(&self, scope: &ProcessScope) -> Result<bool> {
        let signs = self.git().args(["config", "--type=bool", "commit.gpgsign"]);
        if signs.ask::<bool>()? != Some(true) {
            return Ok(false);
        }
        let signed = match self.setting("gpg.format")?.as_deref() {
            None | Some("openpgp") => self.sign_with_gpg(scope)?,
            Some(_) => self.sign_with_git()?,
        };
        succeeded(&signed)?;
        Ok(true)
    }

    /// Runs gpg itself, because git has no way to keep it from asking for a passphrase.
    fn sign_with_gpg(&self, scope: &ProcessScope) -> Result<Finished> {
        let program = self
            .setting("gpg.openpgp.program")?
            .or(self.setting("gpg.program")?)
            .unwrap_or("gpg".into());
        let key = self
            .setting("user.signingkey")?
            .or(self.setting("user.email")?)
            .unwrap_or_default();
        let mut gpg = Command::new(&program);
        gpg.args(["--batch", "--no-tty", "--pinentry-mode=error"])
            .args(["-bsau", &key]);
        let signed = Program::new(gpg, scope, &Policy::trusted())
            .stdin(b"probe")
            .timeout(TIME_LIMIT)
            .run();
        signed.map_err(|error| {
            galley_contract::Error::from_source(ErrorKind::NeedsUser, error)
                .context(program)
                .into()
        })
    }

    /// Makes a signed commit in a temporary store of objects.
    fn sign_with_git(&self) -> Result<Finished> {
        let objects = tempfile::tempdir()?;
        let git = || {
            self.unattended()
                .env("GIT_OBJECT_DIRECTORY", objects.path())
        };
        let tree: String = git().arg("mktree").parse()?;
        git()
            .args(["commit-tree", "-S", "-m", "probe", &tree])
            .finish()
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
            .time_limit(TIME_LIMIT)
            .env("GCM_INTERACTIVE", "never");
        git.env("SSH_ASKPASS_REQUIRE", "force")
            .env("SSH_ASKPASS", "false")
    }
}

fn succeeded(finished: &Finished) -> Result<()> {
    let message = match finished.ending {
        Ending::Exited(0) => return Ok(()),
        Ending::Stopped => return Err(Error::Stopped),
        Ending::Exited(_) if !finished.stderr.is_empty() => message(&finished.stderr),
        ending => format!("it {ending}"),
    };
    Err(galley_contract::Error::needs_user(message).into())
}
