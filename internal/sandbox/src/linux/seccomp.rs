//! The system calls that no confined program may make.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// On x86-64 a call has a second number, with this bit set.
const X32_BIT: i64 = 0x4000_0000;
const X32_IOCTL: i64 = X32_BIT | 514;
const SOCKET_TYPE_MASK: u64 = 0xf;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UnixSockets {
    Allowed,
    /// For when nothing else keeps a program from the host's sockets.
    Refused,
}

/// Loads the filter for this thread and all that it starts.
pub(super) fn apply(unix_sockets: UnixSockets) -> io::Result<()> {
    let program = compile(unix_sockets).map_err(io::Error::other)?;
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

fn compile(unix_sockets: UnixSockets) -> Result<BpfProgram, BackendError> {
    let rule = |argument, operator, value: u64| {
        let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, operator, value)?;
        SeccompRule::new(vec![condition])
    };
    // The kernel's keyrings hold the user's keys, and io_uring would get round this filter.
    let always = [
        libc::SYS_keyctl,
        libc::SYS_add_key,
        libc::SYS_request_key,
        libc::SYS_io_uring_setup,
    ];
    let mut refused = BTreeMap::from(always.map(|call| (call, Vec::new())));

    let mut families = vec![rule(0, SeccompCmpOp::Eq, libc::AF_VSOCK as u64)?];
    if unix_sockets == UnixSockets::Refused {
        families.push(rule(0, SeccompCmpOp::Eq, libc::AF_UNIX as u64)?);
        // One of a pair of datagram sockets can still send to any path.
        let of_type = |kind| rule(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_MASK), kind as u64);
        let datagrams = vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?];
        refused.insert(libc::SYS_socketpair, datagrams);
    }
    refused.insert(libc::SYS_socket, families);

    // These would type into the terminal that the program was started from.
    #[allow(
        clippy::unnecessary_cast,
        reason = "the type differs between C libraries"
    )]
    let typing = vec![
        rule(1, SeccompCmpOp::Eq, libc::TIOCSTI as u64)?,
        rule(1, SeccompCmpOp::Eq, libc::TIOCLINUX as u64)?,
    ];
    refused.insert(libc::SYS_ioctl, typing.clone());

    if cfg!(target_arch = "x86_64") {
        for (call, rules) in refused.clone() {
            refused.insert(call | X32_BIT, rules);
        }
        refused.insert(X32_IOCTL, typing);
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, architecture)?.try_into()
}
