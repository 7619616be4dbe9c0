//! What passes between the daemon, the sandbox's first process and the helpers outside.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// No command line and environment that the kernel takes comes near this many bytes of JSON.
const LONGEST: u32 = 64 << 20;

/// A program to start inside. Its three standard streams are sent before it.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub folder: OsString,
    /// The soft and hard limits on file locks, in which Galley marks its processes.
    pub lock_limits: [Option<u64>; 2],
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Exited(i32),
    Signalled(i32),
    NotStarted(String),
}

pub(super) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let length = u32::try_from(json.len()).map_err(io::Error::other)?;
    socket.write_all(&[&length.to_le_bytes(), json.as_slice()].concat())
}

pub(super) fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut json = vec![0; u32::from_le_bytes(length).min(LONGEST) as usize];
    socket.read_exact(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}

/// Sends descriptors one at a time, each with a byte, and then a byte with none.
pub(super) fn send_descriptors(mut socket: &UnixStream, all: &[BorrowedFd]) -> io::Result<()> {
    for one in all.chunks(1) {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(one));
        let byte = [IoSlice::new(&[1])];
        retry_on_intr(|| sendmsg(socket, &byte, &mut control, SendFlags::NOSIGNAL))?;
    }
    socket.write_all(&[0])
}

pub(super) fn receive_descriptors(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut all = Vec::new();
    loop {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut byte = [0];
        let received = retry_on_intr(|| {
            let mut buffers = [IoSliceMut::new(&mut byte)];
            recvmsg(socket, &mut buffers, &mut control, RecvFlags::CMSG_CLOEXEC)
        })?;
        if received.bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if byte == [0] {
            return Ok(all);
        }
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                all.extend(descriptors);
            }
        }
    }
}

/// Calls `open` with a short name for the socket in `folder`, whose own path may be too long.
pub(super) fn with_socket_in<T>(
    folder: &Path,
    open: impl FnOnce(String) -> io::Result<T>,
) -> io::Result<T> {
    let folder = fs_err::File::open(folder)?;
    open(format!("/proc/self/fd/{}/socket", folder.as_raw_fd()))
}
