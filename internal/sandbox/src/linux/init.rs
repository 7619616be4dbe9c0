//! The first process of a bubblewrap sandbox, which starts every program in it.
//!
//! Its standard input is a connection to the daemon, and its standard output is the socket on which
//! requests arrive. Nothing inside can signal or trace it. When it exits, the kernel kills
//! everything else in the sandbox.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, Read};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use galley_contract::OrLog;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{
    DumpableBehavior, Pid, Resource, Rlimit, Signal, WaitOptions, kill_process_group, prlimit,
    set_dumpable_behavior, wait,
};

use super::messages::{self, Reply, Request};
use super::seccomp::{self, UnixSockets};
use crate::helper::cannot_start;

pub(super) fn run(ports: &[OsString]) -> io::Result<ExitCode> {
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    seccomp::apply(UnixSockets::Allowed)?;
    let daemon = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let requests = UnixListener::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (mut exits, on_exit) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(signal_hook::consts::SIGCHLD, on_exit)?;
    hand_over_listeners(&daemon, ports)?;

    let mut callers: HashMap<Pid, UnixStream> = HashMap::new();
    loop {
        let sources = [daemon.as_fd(), requests.as_fd(), exits.as_fd()];
        let sources = sources.into_iter().chain(callers.values().map(AsFd::as_fd));
        let mut watched: Vec<_> = sources
            .map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN))
            .collect();
        retry_on_intr(|| poll(&mut watched, None))?;
        let is_ready: Vec<bool> = watched.iter().map(|it| !it.revents().is_empty()).collect();
        let [is_over, has_request, has_exit] = [0, 1, 2].map(|index| is_ready[index]);
        let heard = callers
            .keys()
            .zip(&is_ready[3..])
            .filter(|(_, is_ready)| **is_ready);
        for pid in heard.map(|(pid, _)| *pid).collect::<Vec<Pid>>() {
            hear(&mut callers, pid);
        }
        if is_over {
            return Ok(ExitCode::SUCCESS);
        }
        if has_request {
            let (caller, _) = requests.accept()?;
            match start(&caller) {
                Ok(pid) => {
                    callers.insert(pid, caller);
                }
                Err(error) => reply(&caller, &Reply::NotStarted(error.to_string())),
            }
        }
        if has_exit {
            exits.read_exact(&mut [0])?;
            reap(&mut callers);
        }
    }
}

/// Listens on each forwarded port and, last, on one for the proxy. The daemon accepts on them.
fn hand_over_listeners(daemon: &UnixStream, ports: &[OsString]) -> io::Result<()> {
    let mut listeners = Vec::new();
    for port in ports {
        let port: u16 = port.to_string_lossy().parse().map_err(io::Error::other)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| io::Error::other(format!("cannot forward port {port}: {error}")))?;
        listeners.push(listener);
        // A machine may have no IPv6.
        listeners.extend(TcpListener::bind((Ipv6Addr::LOCALHOST, port)));
    }
    listeners.push(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?);
    let descriptors: Vec<_> = listeners.iter().map(AsFd::as_fd).collect();
    messages::send_descriptors(daemon, &descriptors)
}

fn start(caller: &UnixStream) -> io::Result<Pid> {
    let streams = <[OwnedFd; 3]>::try_from(messages::receive_descriptors(caller)?);
    let [stdin, stdout, stderr] = streams.map_err(|_| io::ErrorKind::InvalidData)?;
    let request: Request = messages::receive(caller)?;
    let mut command = Command::new(request.program);
    command.args(request.args).current_dir(request.folder);
    command.env_clear().envs(request.variables).process_group(0);
    command.stdin(stdin).stdout(stdout).stderr(stderr);
    let child = command.spawn();
    let pid = Pid::from_child(&child.map_err(|error| cannot_start(&command, &error))?);
    let [current, maximum] = request.lock_limits;
    prlimit(Some(pid), Resource::Locks, Rlimit { current, maximum }).or_log("mark a program");
    Ok(pid)
}

/// A byte from a caller says that its terminal was resized. One that has gone is forgotten.
fn hear(callers: &mut HashMap<Pid, UnixStream>, pid: Pid) {
    let read = callers.get_mut(&pid).map(|caller| caller.read(&mut [0]));
    if matches!(read, Some(Ok(1))) {
        kill_process_group(pid, Signal::WINCH).or_log("pass on a resize");
    } else {
        callers.remove(&pid);
    }
}

/// Reaps every process that has ended, orphans included, and tells whoever waits for one.
fn reap(callers: &mut HashMap<Pid, UnixStream>) {
    while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
        let ending = match status.terminating_signal() {
            Some(signal) => Reply::Signalled(signal),
            None => Reply::Exited(status.exit_status().unwrap_or(1)),
        };
        if let Some(caller) = callers.remove(&pid) {
            reply(&caller, &ending);
        }
    }
}

fn reply(caller: &UnixStream, reply: &Reply) {
    messages::send(caller, reply).or_log("answer a caller");
}
