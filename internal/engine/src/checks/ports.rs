//! Giving each task ten ports of its own.

use std::net::{Ipv4Addr, TcpListener};

use galley_contract::{Error, TaskId, digest};
use galley_store::Lock;

use crate::Result;
use crate::services::Services;

const BLOCK_SIZE: u16 = 10;
/// The blocks lie between the ports that servers usually take and those that systems hand out.
const FIRST_PORT: u16 = 20_000;
const BLOCKS: u16 = 1_200;

/// The first of ten ports that are free, and that no other task of this root has.
///
/// They stay a task's for as long as it is under way or has a worktree. Any other `owner` has them
/// until the lock is dropped.
pub(crate) fn reserve_ports(services: &Services, owner: &TaskId) -> Result<(u16, Lock)> {
    // Starting at a place of its own keeps a task apart from those of other roots too.
    let seed = digest(format!("{} {owner}", services.root.path().display()));
    let start = u16::from_str_radix(&seed[..4], 16).unwrap_or_default() % BLOCKS;
    for block in (start..BLOCKS).chain(0..start) {
        let first = FIRST_PORT + block * BLOCK_SIZE;
        let name = format!("ports-{first}");
        let Some(lock) = services.root.try_lock(&name)? else {
            continue;
        };
        let file = services.root.path().join("locks").join(name);
        let holder = fs_err::read_to_string(&file)?
            .parse()
            .ok()
            .filter(|holder| holder != owner);
        let holder = holder.and_then(|holder| services.tasks.summary_if_readable(&holder));
        let is_taken = holder.is_some_and(|holder| holder.is_active() || holder.worktree.is_some());
        if !is_taken && (first..first + BLOCK_SIZE).all(is_free) {
            fs_err::write(&file, owner.as_str())?;
            return Ok((first, lock));
        }
    }
    Err(Error::transient("no ten ports in a row are free")
        .hint("`galley gc` frees those of finished tasks"))
}

/// A machine with no loopback has no port in use either.
fn is_free(port: u16) -> bool {
    let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    !bound.is_err_and(|error| error.kind() == std::io::ErrorKind::AddrInUse)
}
