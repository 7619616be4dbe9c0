//! The process outside a bubblewrap sandbox that stands for one program inside.
//!
//! The program gets this process's standard streams and marks, so Galley reads its output and finds
//! it in the process table as it does any other. This process ends in the way that the program did.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitCode;

use rustix::process::{DumpableBehavior, Resource, getrlimit, set_dumpable_behavior};
use rustix::stdio::{stderr, stdin, stdout};

use super::carried_variables;
use super::messages::{self, Reply, Request};

pub(super) fn run(folder: &Path, program: &OsStr, args: &[OsString]) -> io::Result<ExitCode> {
    let locks = getrlimit(Resource::Locks);
    let request = Request {
        program: program.into(),
        args: args.to_vec(),
        variables: carried_variables().into_iter().collect(),
        folder: std::env::current_dir()?.into(),
        lock_limits: [locks.current, locks.maximum],
    };
    let reply = ask(folder, &request)
        .map_err(|error| io::Error::other(format!("the sandbox has ended: {error}")))?;
    match reply {
        Reply::Exited(code) => Ok(exit_code(code)),
        Reply::Signalled(signal) => {
            // A core file of this process would only mislead.
            set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
            if signal == signal_hook::consts::SIGKILL {
                signal_hook::low_level::raise(signal)?;
            } else if signal_hook::low_level::signal_name(signal).is_some() {
                signal_hook::low_level::emulate_default_handler(signal)?;
            }
            Ok(exit_code(signal.saturating_add(128)))
        }
        Reply::NotStarted(cause) => Err(io::Error::other(cause)),
    }
}

fn ask(folder: &Path, request: &Request) -> io::Result<Reply> {
    let socket = messages::with_socket_in(folder, UnixStream::connect)?;
    messages::send_descriptors(&socket, &[stdin(), stdout(), stderr()])?;
    messages::send(&socket, request)?;
    // The program is in a session of its own, and so does not hear that the terminal was resized.
    signal_hook::low_level::pipe::register(signal_hook::consts::SIGWINCH, socket.try_clone()?)?;
    messages::receive(&socket)
}

fn exit_code(code: i32) -> ExitCode {
    u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from)
}
