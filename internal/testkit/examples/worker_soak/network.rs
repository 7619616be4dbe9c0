//! The namespaces of the soak, and of each worker.
//!
//! The soak has a network and a process table of its own, so nothing in it can reach the machine's
//! network, and the kernel ends all its programs when it ends.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, fs};

use galley_testkit::{Running, wait_until};

/// The soak's own address on the bridge, where Temporal and the remote listen.
pub const HOME: &str = "192.0.2.1";

const BRIDGE: &str = "soak0";
const UNSHARE: [&str; 5] = ["--net", "--pid", "--fork", "--kill-child", "--mount-proc"];
/// Holds the name of the network namespace that the soak was started in.
const OUTER: &str = "GALLEY_SOAK_OUTER_NETWORK";

/// Proof that the network and every process in sight are the soak's own.
pub struct Inside(());

/// Starts this program again in namespaces of its own, unless it is in them. An error says why
/// there can be none.
pub fn enter() -> Result<Inside, String> {
    let current = fs::read_link("/proc/self/ns/net").map_err(|_| "it needs Linux")?;
    if env::var_os(OUTER).is_some_and(|outer| outer != current) {
        let up = format!(
            "ip link set lo up && ip link add name {BRIDGE} type bridge && \
             ip address add {HOME}/24 dev {BRIDGE} && ip link set {BRIDGE} up"
        );
        return succeed(shell().arg(up)).map(|()| Inside(()));
    }
    let unshare = || {
        let mut command = Command::new("unshare");
        if !rustix::process::geteuid().is_root() {
            command.arg("--map-root-user");
        }
        command.args(UNSHARE);
        command
    };
    succeed(unshare().arg("true"))?;
    // The shell stays as the first process, which has to collect orphans.
    let error = unshare()
        .args(["bash", "-c", r#""$@"; exit $?"#, "soak"])
        .arg(env::current_exe().expect("the soak has a path"))
        .args(env::args_os().skip(1))
        .env(OUTER, current)
        .exec();
    Err(format!("unshare does not start ({error})"))
}

/// One worker's network: a loopback of its own, and a link to the soak's bridge.
pub struct Network {
    /// The program that keeps the namespace while the worker is dead.
    holder: Running,
    link: String,
}

impl Network {
    pub fn new(_: &Inside, number: usize) -> Result<Self, String> {
        let mut hold = Command::new("unshare");
        hold.args(["--net", "sleep", "infinity"]);
        let holder = Running::start(hold);
        let pid = holder.pid();
        let network_of = |process: &str| fs::read_link(format!("/proc/{process}/ns/net")).ok();
        wait_until("a worker's network", || {
            network_of(&pid.to_string()) != network_of("self")
        });
        let link = format!("worker{number}");
        succeed(shell().arg(format!(
            "ip link add name {link} type veth peer name eth0 netns {pid} && \
             ip link set {link} master {BRIDGE} up && \
             nsenter --target {pid} --net sh -c 'ip link set lo up && ip link set eth0 up && \
             ip address add 192.0.2.{}/24 dev eth0'",
            number + 10
        )))?;
        Ok(Self { holder, link })
    }

    /// `command`, with its environment and its folder, in this network.
    pub fn around(&self, command: &Command) -> Command {
        let mut inside = Command::new("nsenter");
        inside.args(["--target", &self.holder.pid().to_string(), "--net"]);
        inside.arg(command.get_program()).args(command.get_args());
        let variables = command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        inside.env_clear().envs(variables);
        inside.current_dir(command.get_current_dir().expect("it has a folder"));
        inside
    }

    /// Joins the link to the bridge, or has every packet on it dropped.
    pub fn set_connected(&self, is_connected: bool) {
        let master = if is_connected {
            format!("master {BRIDGE}")
        } else {
            "nomaster".into()
        };
        succeed(shell().arg(format!("ip link set {} {master}", self.link))).unwrap();
    }
}

/// A shell that finds `ip`, which is often not on an ordinary user's PATH.
fn shell() -> Command {
    let mut path = env::var_os("PATH").unwrap_or_default();
    path.push(":/usr/sbin:/sbin");
    let mut command = Command::new("sh");
    command.env("PATH", path).arg("-c");
    command
}

fn succeed(command: &mut Command) -> Result<(), String> {
    let said = match command.output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    Err(format!("no network can be made here ({said})"))
}
