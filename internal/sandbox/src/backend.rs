//! Finding the way of confining that works on this machine.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use galley_contract::Error;

use crate::{Helper, Sandbox, Spec};

/// Tests set this to `bubblewrap`, `landlock` or `none`, so that nothing else is tried.
const ONLY_VARIABLE: &str = "GALLEY_SANDBOX_BACKEND";

/// `PATH` is not searched, because it may name a folder that an agent can write.
const BUBBLEWRAP_PATHS: [&str; 3] = [
    "/usr/bin/bwrap",
    "/usr/local/bin/bwrap",
    "/run/current-system/sw/bin/bwrap",
];

/// A way of confining programs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Backend {
    /// The bubblewrap program at this path, with seccomp.
    Bubblewrap(PathBuf),
    /// Landlock, with seccomp.
    Landlock,
    /// The `sandbox-exec` program of macOS. It is experimental.
    Seatbelt,
}

/// How much a back end stops.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Files are confined, but the loopback and the process table are the host's.
    Partial,
    Full,
}

impl Backend {
    /// The strongest back end that really starts, provided that it has the strength `at_least`.
    ///
    /// A success is remembered for the life of the process. A failure is not, so a remedy takes
    /// effect with no restart. The error is of the kind `NeedsUser`, with the remedy as a hint.
    pub fn choose(at_least: Strength, helper: &Helper) -> Result<Self, Error> {
        static CHOSEN: [OnceLock<Backend>; 2] = [OnceLock::new(), OnceLock::new()];
        let chosen = &CHOSEN[at_least as usize];
        if let Some(backend) = chosen.get() {
            return Ok(backend.clone());
        }
        let mut candidates = Self::candidates();
        candidates.retain(|backend| backend.strength() >= at_least);
        if let Some(only) = std::env::var_os(ONLY_VARIABLE) {
            candidates.retain(|backend| only == backend.name());
        }
        let backend = Self::first_that_starts(candidates, helper)?;
        Ok(chosen.get_or_init(|| backend).clone())
    }

    /// The first of `candidates` in which a shell can be run.
    pub fn first_that_starts(candidates: Vec<Self>, helper: &Helper) -> Result<Self, Error> {
        let mut message = "no sandbox can start on this machine".to_owned();
        for backend in candidates {
            match backend.try_out(helper) {
                Ok(()) => return Ok(backend),
                Err(error) => {
                    tracing::info!("{} cannot be used: {error}", backend.name());
                    message += &format!("\n{}: {}", backend.name(), error.message());
                }
            }
        }
        let error = Error::needs_user(message).hint(remedy());
        Err(error.hint("To run with no sandbox, set `sandbox: {mode: off}`"))
    }

    /// The back ends of this system, strongest first, whether or not they work.
    pub fn candidates() -> Vec<Self> {
        if cfg!(target_os = "macos") {
            return vec![Self::Seatbelt];
        }
        let program = installed_bubblewrap().unwrap_or(BUBBLEWRAP_PATHS[0]);
        vec![Self::Bubblewrap(program.into()), Self::Landlock]
    }

    pub fn strength(&self) -> Strength {
        match self {
            Self::Bubblewrap(_) => Strength::Full,
            Self::Landlock | Self::Seatbelt => Strength::Partial,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Landlock => "landlock",
            Self::Seatbelt => "sandbox-exec",
        }
    }

    /// Whether the sandbox has mounts of its own. Without them the home and the temporary folder
    /// have other paths, and git can only read unless `GIT_DIR` names the private git folder.
    pub fn has_mounts(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }

    fn try_out(&self, helper: &Helper) -> Result<(), Error> {
        let folder = tempfile::tempdir()?;
        let worktree = folder.path().join("worktree");
        fs_err::create_dir(&worktree)?;
        let sandbox = Sandbox::start(self, helper, &Spec::new(folder.path(), worktree))?;
        let mut command = sandbox.confine(Command::new("/bin/sh").args(["-c", "true"]));
        let output = command.stdin(Stdio::null()).output()?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let message = format!("{} ({})", said.trim(), output.status);
        Err(Error::needs_user(message))
    }
}

fn installed_bubblewrap() -> Option<&'static str> {
    let mut paths = BUBBLEWRAP_PATHS.into_iter();
    paths.find(|path| Path::new(path).is_file())
}

fn remedy() -> &'static str {
    let restriction = std::fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    if cfg!(target_os = "macos") {
        "Start Galley outside any other sandbox, because they do not nest on macOS"
    } else if installed_bubblewrap().is_none() {
        "Install bubblewrap, for example with `sudo apt install bubblewrap`"
    } else if restriction.is_ok_and(|value| value.starts_with(b"1")) {
        "Load the AppArmor profile `bwrap-userns-restrict` from the package `apparmor-profiles`"
    } else {
        "Let bubblewrap make user namespaces, or in a container use Landlock with \
         `sandbox: {mode: auto}`"
    }
}
