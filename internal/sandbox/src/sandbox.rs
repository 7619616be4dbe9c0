//! One sandbox, from its start to its removal.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use fs_err as fs;
use galley_contract::Error;

use crate::folder::RunFolder;
#[cfg(target_os = "linux")]
use crate::linux::{Bubblewrap, LandlockRules};
use crate::mounts::{self, Mount};
use crate::network::{Network, Rules};
use crate::seatbelt::Profile;
use crate::variables::{self, Variables};
use crate::{Backend, Helper, Refusal, Refusals, Spec, private_git};

/// The confinement of one run, which all of the run's programs share.
///
/// It may be used from any thread. Dropping it stops the proxy and removes the home, the temporary
/// folder and the private git folder. Under bubblewrap that also kills whatever still runs inside,
/// so end each program first if it should have time to tidy up.
pub struct Sandbox {
    // The fields are dropped in this order: processes, then connections, then files.
    launcher: Launcher,
    network: Option<Network>,
    folder: RunFolder,
    backend: Backend,
    worktree: PathBuf,
    variables: Variables,
    dropped_variables: Vec<String>,
    private_git: Option<PathBuf>,
    /// When the private index had last been written as the sandbox started.
    index_time: Option<SystemTime>,
    refusals: Refusals,
}

enum Launcher {
    #[cfg(target_os = "linux")]
    Bubblewrap(Bubblewrap),
    #[cfg(target_os = "linux")]
    Landlock(LandlockRules),
    Seatbelt(Profile),
}

impl Sandbox {
    /// Makes the sandbox. If this fails, nothing may run unconfined in its place.
    pub fn start(backend: &Backend, helper: &Helper, spec: &Spec) -> Result<Self, Error> {
        let rules = Rules::of(spec)?;
        let folder = RunFolder::create(&spec.scratch)?;
        let mut private_git = None;
        if let Some(git) = spec.git.as_ref().filter(|git| git.own != git.common) {
            private_git::create(spec, git, &folder.git())?;
            private_git = Some(if backend.has_mounts() {
                fs::canonicalize(&git.own)?
            } else {
                folder.git()
            });
        }
        let mounts = mounts::plan(spec, helper, &folder)?;
        mounts::write_home_files(spec, &folder)?;
        if !backend.has_mounts() {
            mounts::link_into_home(&mounts, spec.home(), &folder)?;
        }
        let (launcher, network) = launch(backend, helper, spec, &mounts, &folder, rules)?;

        let port = network.as_ref().map(Network::proxy_port);
        let variables = if backend.has_mounts() {
            variables::inside(spec, spec.home().as_ref(), "/tmp".as_ref(), port)
        } else {
            variables::inside(spec, folder.home().as_ref(), folder.tmp().as_ref(), port)
        };
        let names = spec.environment.keys();
        let dropped = names.filter(|name| !variables.contains_key(*name));
        Ok(Self {
            dropped_variables: dropped.map(|it| it.to_string_lossy().into()).collect(),
            index_time: index_time(&folder),
            launcher,
            network,
            folder,
            backend: backend.clone(),
            worktree: spec.worktree.clone(),
            variables,
            private_git,
            refusals: spec.refusals.clone(),
        })
    }

    /// A command that runs `command` inside, and ends as it does.
    ///
    /// It takes the program, the arguments, the folder (or else the worktree) and the variables
    /// that were set on `command` or removed from it. Those that were set are always passed on, so
    /// do not copy inherited ones there. Set the standard streams on the result. A program that
    /// cannot be started says so on its standard error, and gives the exit code 127.
    pub fn confine(&self, command: &Command) -> Command {
        let mut variables = self.variables.clone();
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => variables.insert(name.into(), value.into()),
                None => variables.remove(name),
            };
        }
        let mut confined = match &self.launcher {
            #[cfg(target_os = "linux")]
            Launcher::Bubblewrap(bubblewrap) => bubblewrap.command(&variables),
            #[cfg(target_os = "linux")]
            Launcher::Landlock(rules) => rules.command(&variables),
            Launcher::Seatbelt(profile) => profile.command(&variables),
        };
        confined.arg(command.get_program()).args(command.get_args());
        confined.current_dir(command.get_current_dir().unwrap_or(&self.worktree));
        confined
    }

    /// Writes a script for `/bin/sh` that runs its arguments inside, and gives its path.
    ///
    /// It is for a program that is started by another, as a filter is by git. It starts in its
    /// caller's folder, and of the caller's variables it gets only those named in `kept`.
    pub fn write_launcher(&self, kept: &[&str]) -> io::Result<PathBuf> {
        let confined = self.confine(&Command::new("env"));
        let mut words: Vec<OsString> = Vec::new();
        for (name, value) in confined.get_envs() {
            words.push([name, value.unwrap_or_default()].join("=".as_ref()));
        }
        words.push(confined.get_program().into());
        words.extend(confined.get_args().map(OsString::from));
        let words = shlex::bytes::try_join(words.iter().map(|word| word.as_bytes()));

        let mut script = b"exec /usr/bin/env -i ".to_vec();
        for name in kept {
            script.extend(format!("\"{name}=${name}\" ").as_bytes());
        }
        script.extend(words.map_err(io::Error::other)?);
        script.extend(b" \"$@\"\n");
        let file = self.folder.path().join("launcher.sh");
        fs::write(&file, script)?;
        Ok(file)
    }

    /// A folder in which Galley can put files for the run, which can only read them. It has the
    /// same path inside.
    pub fn inbox(&self) -> PathBuf {
        self.folder.inbox()
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The value that programs inside get for a variable, such as `HOME` or `PATH`.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(AsRef::as_ref)
    }

    /// The sorted names of the inherited variables that programs inside do not get.
    pub fn dropped_variables(&self) -> &[String] {
        &self.dropped_variables
    }

    /// The private git folder as programs inside see it, which is a value for `GIT_DIR`.
    ///
    /// Never run git on it outside, because the run can write its settings.
    pub fn private_git(&self) -> Option<&Path> {
        self.private_git.as_deref()
    }

    /// Whether a program inside has written the private git folder's index.
    pub fn has_changed_index(&self) -> bool {
        index_time(&self.folder) != self.index_time
    }

    /// Where the new home is on the host. The run can write there, so follow no link in it.
    pub fn home_on_host(&self) -> PathBuf {
        self.folder.home()
    }

    /// What the proxy has refused so far, each host and port once.
    pub fn refusals(&self) -> Vec<Refusal> {
        self.network.iter().flat_map(Network::refusals).collect()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.refusals.add(self.refusals());
    }
}

/// Leaves out the variables, which may hold keys.
impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox")
            .field("backend", &self.backend)
            .field("worktree", &self.worktree)
            .finish_non_exhaustive()
    }
}

fn index_time(folder: &RunFolder) -> Option<SystemTime> {
    // A sandbox may have no private git folder.
    let index = folder.git().join("index").symlink_metadata();
    index.and_then(|index| index.modified()).ok()
}

#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn launch(
    backend: &Backend,
    helper: &Helper,
    spec: &Spec,
    mounts: &[Mount],
    folder: &RunFolder,
    rules: Rules,
) -> Result<(Launcher, Option<Network>), Error> {
    let on_hosts_loopback = |rules| {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        Network::serve(listener, Vec::new(), rules)
    };
    match backend {
        #[cfg(target_os = "linux")]
        Backend::Bubblewrap(program) => {
            let (bubblewrap, listeners) =
                Bubblewrap::start(program, helper, mounts, folder, &rules.ports)?;
            let network = Network::serve(listeners.proxy, listeners.forwarded, rules)?;
            Ok((Launcher::Bubblewrap(bubblewrap), Some(network)))
        }
        #[cfg(target_os = "linux")]
        Backend::Landlock if spec.denies_network => {
            let mut ports = rules.ports.clone();
            let network = on_hosts_loopback(rules)?;
            ports.push(network.proxy_port());
            let landlock = LandlockRules::write(helper, mounts, Some(ports), folder)?;
            Ok((Launcher::Landlock(landlock), Some(network)))
        }
        // Landlock cannot tell one host from another, so the network is left open.
        #[cfg(target_os = "linux")]
        Backend::Landlock => {
            let landlock = LandlockRules::write(helper, mounts, None, folder)?;
            Ok((Launcher::Landlock(landlock), None))
        }
        #[cfg(not(target_os = "linux"))]
        Backend::Bubblewrap(_) | Backend::Landlock => {
            Err(Error::invalid(format!("{} needs Linux", backend.name())))
        }
        Backend::Seatbelt => {
            let profile = Profile::new(mounts, &fs::canonicalize(&spec.worktree)?);
            Ok((Launcher::Seatbelt(profile), Some(on_hosts_loopback(rules)?)))
        }
    }
}
