//! Finding the way of confining that works on this machine.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use galley_contract::{Confinement, Error, ErrorKind, SandboxMode, one_line};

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

/// The back end that last started. A failure is not remembered, so a remedy needs no restart.
static CHOSEN: Mutex<Option<Backend>> = Mutex::new(None);

/// The source of the error that says that no sandbox can start on this machine.
#[derive(Debug)]
pub struct Unavailable {
    /// The mode that was asked for.
    pub mode: SandboxMode,
    cause: String,
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Unavailable {}

impl Backend {
    /// The strongest back end that really starts, provided that `mode` accepts it.
    ///
    /// The error has the kind `NeedsUser`, an [`Unavailable`] as its source and the remedy as a
    /// hint.
    pub fn choose(mode: SandboxMode, helper: &Helper) -> Result<Self, Error> {
        let is_accepted = |backend: &Self| mode != SandboxMode::Full || backend.has_mounts();
        let mut chosen = CHOSEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(backend) = chosen.clone().filter(is_accepted) {
            return Ok(backend);
        }
        let mut candidates = Self::candidates();
        candidates.retain(is_accepted);
        if let Some(only) = std::env::var_os(ONLY_VARIABLE) {
            candidates.retain(|backend| only == backend.name());
        }
        let backend = Self::first_that_starts(candidates, helper).map_err(|cause| {
            let error = Error::from_source(ErrorKind::NeedsUser, Unavailable { mode, cause });
            error.hint(remedy()).hint(if mode == SandboxMode::Full {
                "To accept a partial sandbox, change `mode: full` to `mode: auto`"
            } else {
                "To run with no sandbox, set `sandbox: {mode: off}` in your own environment.yaml"
            })
        })?;
        Ok(chosen.insert(backend).clone())
    }

    pub(crate) fn forget_choice() {
        *CHOSEN.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// The first of `candidates` in which a shell can be run, or why there is none.
    pub fn first_that_starts(candidates: Vec<Self>, helper: &Helper) -> Result<Self, String> {
        let mut causes = Vec::new();
        for backend in candidates {
            match backend.try_out(helper) {
                Ok(()) => return Ok(backend),
                Err(error) => {
                    tracing::info!("{} cannot be used: {error}", backend.name());
                    causes.push(format!(
                        "{}: {}",
                        backend.name(),
                        one_line(error.message(), 300)
                    ));
                }
            }
        }
        let mut message = "no sandbox can start on this machine".to_owned();
        if !causes.is_empty() {
            message += &format!(" ({})", causes.join("; "));
        }
        Err(message)
    }

    /// The back ends of this system, strongest first, whether or not they work.
    pub fn candidates() -> Vec<Self> {
        if cfg!(target_os = "macos") {
            return vec![Self::Seatbelt];
        }
        let program = installed_bubblewrap().unwrap_or(BUBBLEWRAP_PATHS[0]);
        vec![Self::Bubblewrap(program.into()), Self::Landlock]
    }

    pub fn confinement(&self) -> Confinement {
        match self {
            Self::Bubblewrap(_) => Confinement::Full,
            Self::Landlock | Self::Seatbelt => Confinement::Partial,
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

/// What to do so that a full sandbox can start.
pub fn remedy() -> &'static str {
    let restriction = std::fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    if cfg!(target_os = "macos") {
        "Start Galley outside any other sandbox, because they do not nest on macOS"
    } else if installed_bubblewrap().is_none() {
        "Install bubblewrap, for example with `sudo apt install bubblewrap`"
    } else if restriction.is_ok_and(|value| value.starts_with(b"1")) {
        "Load the AppArmor profile `bwrap-userns-restrict` from the package `apparmor-profiles`"
    } else {
        "Let bubblewrap make user namespaces, which a container may forbid"
    }
}
