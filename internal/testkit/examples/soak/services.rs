//! The stand-ins for the model and the forge, and the ways in which their connections drop.

use std::fs;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use galley_testkit::forge::{self, StandIn, Vendor, When};
use galley_testkit::{ModelRequest, ModelServer, Turn, tool};
use serde_json::json;

use crate::machine::Machine;

/// A count of the connections that are still to be dropped.
#[derive(Clone, Default)]
pub struct Drops(Arc<AtomicUsize>);

impl Drops {
    pub fn add(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    pub fn pending(&self) -> usize {
        self.0.load(SeqCst)
    }

    fn take(&self) -> bool {
        let one_less = |count: usize| count.checked_sub(1);
        self.0.fetch_update(SeqCst, SeqCst, one_less).is_ok()
    }
}

/// What Galley reaches over the network. None of it loses power.
pub struct Services {
    pub forge: StandIn,
    /// Where git reaches the forge's repository.
    pub git_url: String,
    /// The same for the user's own fetches, which are never dropped.
    pub steady_git_url: String,
    pub git_drops: Drops,
    pub model_drops: Drops,
    /// Whether the pinned Claude Code is installed.
    pub has_claude: bool,
    _model: ModelServer,
}

impl Services {
    /// Starts them, and points the machine's environment at them.
    pub fn start(machine: &mut Machine, seed: u64) -> Self {
        let forge = StandIn::start(Vendor::GitHub).or_else(|| {
            println!("The forge is Azure DevOps, since gh is not installed.");
            StandIn::start(Vendor::Azure)
        });
        let forge = forge.expect("Azure DevOps needs no program");
        for (name, value) in forge.env() {
            machine.scratch.set_env(&name, value);
        }
        // gh's settings and its socket lie beside the repository.
        let bare = forge.bare();
        let folder = bare.parent().unwrap();
        machine.give_to_user(folder);
        for entry in fs::read_dir(folder).unwrap().flatten() {
            if entry.path() != bare {
                machine.give_to_user(&entry.path());
            }
        }

        let model = ModelServer::start();
        let model_drops = Drops::default();
        let drops = model_drops.clone();
        let agent = machine.bin("agent.sh");
        model.improvise(move |request| reply(request, &agent, &drops));
        let has_claude = install_claude(machine, &model).is_some();

        let git_drops = Drops::default();
        Self {
            steady_git_url: serve_git(bare.clone(), Drops::default(), Rng::with_seed(seed)),
            git_url: serve_git(bare, git_drops.clone(), Rng::with_seed(seed)),
            forge,
            git_drops,
            model_drops,
            has_claude,
            _model: model,
        }
    }

    /// Spoils a coming request to the forge's API, before or after it has had its effect.
    pub fn drop_forge_request(&self, rng: &mut Rng) {
        let when = if rng.bool() {
            When::Next
        } else {
            When::OpeningPull
        };
        let fault = match rng.u8(..3) {
            0 => forge::Fault::Status(503),
            1 => forge::Fault::Drop,
            _ => forge::Fault::SucceedThenDrop,
        };
        self.forge.inject(when, fault);
    }
}

/// Puts the pinned Claude Code where the user can reach it, and sends it to `model`.
fn install_claude(machine: &mut Machine, model: &ModelServer) -> Option<()> {
    let variables = model.environment(&machine.scratch.home)?;
    let pinned = tool("claude")?.canonicalize().unwrap();
    let own = machine.bin("claude");
    if fs::hard_link(&pinned, &own).is_err() {
        fs::copy(&pinned, &own).unwrap();
    }
    for (name, value) in variables {
        machine.scratch.env.entry(name).or_insert(value);
    }
    Some(())
}

/// The model has the scripted agent write the files until that succeeds, and then answers.
fn reply(request: &ModelRequest, agent: &Path, drops: &Drops) -> Turn {
    if drops.take() {
        Turn::Disconnect
    } else if request.latest().contains("The files are written.") {
        Turn::Answer(json!({"status": "completed"}))
    } else {
        Turn::Run(format!("bash '{}' claude", agent.display()))
    }
}

/// Serves a bare repository on loopback, and gives its URL.
fn serve_git(bare: PathBuf, drops: Drops, mut rng: Rng) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("git://{}{}", listener.local_addr().unwrap(), bare.display());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let bare = bare.clone();
            let lifetime = drops.take().then(|| Duration::from_millis(rng.u64(..12)));
            thread::spawn(move || serve_git_connection(&bare, &stream, lifetime));
        }
    });
    url
}

fn serve_git_connection(bare: &Path, stream: &TcpStream, lifetime: Option<Duration>) {
    let socket = || OwnedFd::from(stream.try_clone().unwrap());
    let mut server = Command::new("git")
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .args(["daemon", "--inetd", "--log-destination=none"])
        .args(["--export-all", "--enable=receive-pack"])
        .arg(bare)
        .current_dir(bare)
        .stdin(socket())
        .stdout(socket())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    if let Some(lifetime) = lifetime {
        thread::sleep(lifetime);
        // The client may have gone already.
        stream.shutdown(Shutdown::Both).ok();
    }
    server.wait().unwrap();
}
