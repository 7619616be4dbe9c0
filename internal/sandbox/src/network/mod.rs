//! The proxy and the forwarded ports, which are a sandbox's only ways out.

mod connections;
mod proxy;
mod rules;
mod upstream;

use std::io::{self, PipeReader, PipeWriter};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use galley_contract::OrLog;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use self::connections::{Connections, connect, relay};
use self::proxy::Proxy;
pub(crate) use self::rules::Rules;
pub use self::rules::{PACKAGE_HOSTS, Refusal, RefusalReason, is_host_pattern};

/// The wait before the next try when no connection can be taken.
const PAUSE: Duration = Duration::from_millis(20);

/// The threads that serve one sandbox. They end when this is dropped.
pub(crate) struct Network {
    proxy: Arc<Proxy>,
    proxy_port: u16,
    /// Closing the pipe stops the thread that accepts connections.
    acceptor: Option<(PipeWriter, JoinHandle<()>)>,
}

impl Network {
    /// Serves the proxy on `listener`, and joins each of `forwarded` to the host's same port.
    pub fn serve(
        listener: TcpListener,
        mut forwarded: Vec<TcpListener>,
        rules: Rules,
    ) -> io::Result<Self> {
        let proxy_port = listener.local_addr()?.port();
        let proxy = Arc::new(Proxy::new(rules));
        let (stopped, stop) = io::pipe()?;
        forwarded.push(listener);
        let acceptor = Acceptor {
            listeners: forwarded,
            proxy: proxy.clone(),
            proxy_port,
            stopped,
        };
        let thread = thread::Builder::new().name("sandbox-proxy".into());
        let thread = thread.spawn(move || {
            acceptor.run().or_log("serve a sandbox's network");
        })?;
        Ok(Self {
            proxy,
            proxy_port,
            acceptor: Some((stop, thread)),
        })
    }

    pub fn proxy_port(&self) -> u16 {
        self.proxy_port
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        self.proxy.refusals()
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.acceptor.take() {
            drop(stop);
            if thread.join().is_err() {
                tracing::warn!("a sandbox's proxy panicked");
            }
        }
        self.proxy.connections.close_all();
    }
}

struct Acceptor {
    listeners: Vec<TcpListener>,
    proxy: Arc<Proxy>,
    proxy_port: u16,
    stopped: PipeReader,
}

impl Acceptor {
    fn run(&self) -> io::Result<()> {
        for listener in &self.listeners {
            listener.set_nonblocking(true)?;
        }
        loop {
            let mut watched = vec![PollFd::new(&self.stopped, PollFlags::IN)];
            watched.extend(
                self.listeners
                    .iter()
                    .map(|it| PollFd::new(it, PollFlags::IN)),
            );
            retry_on_intr(|| poll(&mut watched, None))?;
            if !watched[0].revents().is_empty() {
                return Ok(());
            }
            for (listener, state) in self.listeners.iter().zip(&watched[1..]) {
                if state.revents().is_empty() {
                    continue;
                }
                let is_full = self.proxy.connections.are_too_many();
                if is_full
                    || self
                        .accept(listener)
                        .or_log("accept a connection")
                        .is_none()
                {
                    thread::sleep(PAUSE);
                }
            }
        }
    }

    fn accept(&self, listener: &TcpListener) -> io::Result<()> {
        let port = listener.local_addr()?.port();
        let is_proxy = port == self.proxy_port;
        let client = self.proxy.connections.add(listener.accept()?.0)?;
        let proxy = self.proxy.clone();
        let thread = thread::Builder::new().name("sandbox-connection".into());
        thread.spawn(move || {
            let served = if is_proxy {
                proxy.serve(&client)
            } else {
                forward(&client, port, &proxy.connections)
            };
            if let Err(error) = served {
                tracing::debug!("a connection from a sandbox failed: {error}");
            }
        })?;
        Ok(())
    }
}

fn forward(client: &TcpStream, port: u16, connections: &Connections) -> io::Result<()> {
    let addresses = [
        SocketAddr::from((Ipv4Addr::LOCALHOST, port)),
        SocketAddr::from((Ipv6Addr::LOCALHOST, port)),
    ];
    let server = connections.add(connect(&addresses)?)?;
    relay(client, client, &server)
}
