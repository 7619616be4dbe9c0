//! Opening, joining and closing the connections of one sandbox.

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

const CONNECT_LIMIT: Duration = Duration::from_secs(15);
/// A run must not use up the daemon's descriptors. Further clients wait their turn.
const MOST_SOCKETS: usize = 256;

/// The open sockets, which are all closed when the sandbox ends.
#[derive(Default)]
pub(super) struct Connections(Mutex<State>);

#[derive(Default)]
struct State {
    open: Vec<Weak<TcpStream>>,
    has_ended: bool,
}

impl Connections {
    pub fn add(&self, stream: TcpStream) -> io::Result<Arc<TcpStream>> {
        stream.set_nonblocking(false)?;
        stream.set_nodelay(true)?;
        let stream = Arc::new(stream);
        let mut state = self.state();
        if state.has_ended {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        state.open.push(Arc::downgrade(&stream));
        Ok(stream)
    }

    pub fn are_too_many(&self) -> bool {
        let mut state = self.state();
        state.open.retain(|stream| stream.strong_count() > 0);
        state.open.len() >= MOST_SOCKETS
    }

    pub fn close_all(&self) {
        let mut state = self.state();
        state.has_ended = true;
        for stream in state.open.iter().filter_map(Weak::upgrade) {
            close(&stream, Shutdown::Both);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Connects to the first of `addresses` that answers.
pub(super) fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut result = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in addresses {
        result = TcpStream::connect_timeout(address, CONNECT_LIMIT);
        if result.is_ok() {
            break;
        }
    }
    result
}

/// Copies `sent` to the server and the server's answer to the client, until both have ended.
pub(super) fn relay(
    sent: impl Read + Send,
    client: &TcpStream,
    server: &TcpStream,
) -> io::Result<()> {
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || pass_on(sent, server))?;
        pass_on(server, client);
        Ok(())
    })
}

fn pass_on(mut from: impl Read, mut to: &TcpStream) {
    match io::copy(&mut from, &mut to) {
        Ok(_) => close(to, Shutdown::Write),
        Err(error) => {
            tracing::debug!("a connection from a sandbox broke: {error}");
            close(to, Shutdown::Both);
        }
    }
}

fn close(stream: &TcpStream, how: Shutdown) {
    if let Err(error) = stream.shutdown(how)
        && error.kind() != io::ErrorKind::NotConnected
    {
        tracing::debug!("cannot close a connection: {error}");
    }
}
