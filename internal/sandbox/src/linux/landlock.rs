//! Confining each program with Landlock, where bubblewrap cannot start.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use fs_err as fs;
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, Ruleset,
    RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use serde::{Deserialize, Serialize};

use super::seccomp::{self, UnixSockets};
use super::{LANDLOCK, carried_variables, carry};
use crate::Helper;
use crate::folder::RunFolder;
use crate::helper::cannot_start;
use crate::mounts::{Kind, Mount};
use crate::variables::Variables;

/// The rights of this version are handled, as far as the kernel has them.
const NEWEST: ABI = ABI::V9;
/// Older versions cannot stop a program from truncating any file.
const OLDEST: ABI = ABI::V3;

/// `resolv.conf` is named because it is often a link that leaves `/etc`.
const READABLE: [&str; 4] = ["/proc", "/dev/random", "/dev/urandom", "/etc/resolv.conf"];
const DEVICES: [&str; 7] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];

/// A file of rules, which no program inside can reach, and the helper that applies them.
pub(crate) struct LandlockRules {
    helper: Helper,
    file: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Grants {
    read: Vec<OsString>,
    write: Vec<OsString>,
    write_and_connect: Vec<OsString>,
    /// The only TCP ports to connect to, or `None` to leave the network open.
    ports: Option<Vec<u16>>,
}

impl LandlockRules {
    pub fn write(
        helper: &Helper,
        mounts: &[Mount],
        ports: Option<Vec<u16>>,
        folder: &RunFolder,
    ) -> io::Result<Self> {
        let mut grants = Grants {
            ports,
            ..Grants::default()
        };
        for mount in mounts {
            let list = match mount.kind {
                Kind::Read => &mut grants.read,
                Kind::Write => &mut grants.write,
                Kind::WriteAndConnect => &mut grants.write_and_connect,
            };
            list.push(mount.source.clone().into());
        }
        let file = folder.path().join("landlock.json");
        fs::write(&file, serde_json::to_vec(&grants)?)?;
        let helper = helper.clone();
        Ok(Self { helper, file })
    }

    /// A command that still needs the program and its arguments.
    pub fn command(&self, variables: &Variables) -> Command {
        let mut command = self.helper.command(LANDLOCK);
        command.arg(&self.file);
        carry(variables, &mut command);
        command
    }
}

/// Confines this process, and then replaces it with the program.
pub(super) fn run(rules: &Path, program: &OsStr, args: &[OsString]) -> io::Result<ExitCode> {
    let mut grants: Grants = serde_json::from_slice(&fs::read(rules)?)?;
    // Every path was a real one at the start. An earlier program may have put a link in its place.
    for paths in [
        &mut grants.read,
        &mut grants.write,
        &mut grants.write_and_connect,
    ] {
        paths.retain(|path| std::fs::canonicalize(path).is_ok_and(|real| real == *path));
    }
    if !kernel_has(AccessFs::from_all(OLDEST))
        || restrict(&grants).map_err(io::Error::other)? == RulesetStatus::NotEnforced
    {
        let message = "Landlock is turned off, or the kernel is older than Linux 6.2";
        return Err(io::Error::other(message));
    }
    // Root's capabilities would get round the rules. The ruleset keeps them from coming back.
    let none = CapabilitySets {
        effective: CapabilitySet::empty(),
        permitted: CapabilitySet::empty(),
        inheritable: CapabilitySet::empty(),
    };
    set_capabilities(None, none)?;
    seccomp::apply(if kernel_has(AccessFs::ResolveUnix.into()) {
        UnixSockets::Allowed
    } else {
        UnixSockets::Refused
    })?;
    let mut command = Command::new(program);
    let error = command
        .args(args)
        .env_clear()
        .envs(carried_variables())
        .exec();
    Err(cannot_start(&command, &error))
}

fn kernel_has(rights: BitFlags<AccessFs>) -> bool {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    strict.handle_access(rights).is_ok()
}

fn restrict(grants: &Grants) -> Result<RulesetStatus, RulesetError> {
    let all = AccessFs::from_all(NEWEST);
    let read = AccessFs::from_read(NEWEST);
    let write_and_connect = all & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let write = write_and_connect & !AccessFs::ResolveUnix;

    let mut handled = Ruleset::default().handle_access(all)?;
    handled = handled.scope(Scope::from_all(NEWEST))?;
    if grants.ports.is_some() {
        handled = handled.handle_access(AccessNet::ConnectTcp)?;
    }
    let mut ruleset = handled
        .create()?
        .add_rules(path_beneath_rules(READABLE, read))?
        .add_rules(path_beneath_rules(DEVICES, write))?
        .add_rules(path_beneath_rules(&grants.read, read))?
        .add_rules(path_beneath_rules(&grants.write, write))?
        .add_rules(path_beneath_rules(
            &grants.write_and_connect,
            write_and_connect,
        ))?;
    for &port in grants.ports.iter().flatten() {
        ruleset = ruleset.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
    }
    Ok(ruleset.restrict_self()?.ruleset)
}
