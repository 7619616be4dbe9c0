//! The two back ends of Linux, and the helper's jobs for them.
//!
//! With bubblewrap, the helper is the sandbox's first process ([`init`]), and starts each program
//! there for another helper that waits outside ([`enter`]). With Landlock, the helper confines
//! itself and then becomes the program.

mod bubblewrap;
mod enter;
mod init;
mod landlock;
mod messages;
mod seccomp;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitCode};

pub(crate) use self::bubblewrap::Bubblewrap;
pub(crate) use self::landlock::LandlockRules;
use crate::variables::Variables;

const INIT: &str = "init";
const ENTER: &str = "enter";
const LANDLOCK: &str = "landlock";

/// The helper starts unconfined, where a variable such as `LD_PRELOAD` could make it run the
/// worktree's code. So it carries the program's variables under names with this prefix.
const CARRIED: &str = "GALLEY_INSIDE_";

pub(crate) fn run_helper(args: &[OsString]) -> io::Result<ExitCode> {
    close_fds::set_fds_cloexec(3, &[]);
    match args {
        [job, ports @ ..] if job == INIT => init::run(ports),
        [job, folder, program, args @ ..] if job == ENTER => {
            enter::run(Path::new(folder), program, args)
        }
        [job, rules, program, args @ ..] if job == LANDLOCK => {
            landlock::run(Path::new(rules), program, args)
        }
        _ => Err(io::Error::other(
            "this command is only for Galley's own use",
        )),
    }
}

fn carry(variables: &Variables, helper: &mut Command) {
    for (name, value) in variables {
        let mut carried = OsString::from(CARRIED);
        carried.push(name);
        helper.env(carried, value);
    }
}

/// The carried variables, and over them any that were set on the helper later, such as a mark.
fn carried_variables() -> Variables {
    let mut carried = Variables::new();
    let mut later = Variables::new();
    for (name, value) in std::env::vars_os() {
        match name.as_bytes().strip_prefix(CARRIED.as_bytes()) {
            Some(name) => carried.insert(OsStr::from_bytes(name).into(), value),
            None => later.insert(name, value),
        };
    }
    carried.extend(later);
    carried
}
