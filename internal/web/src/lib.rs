//! The dashboard: tasks, their diffs and their evidence in the owner's browser.
//!
//! A [`Dashboard`] listens on loopback and renders every page on the server. Each page carries a
//! stamp of what it was made from; the browser is told when that stamp changes, fetches the page
//! again and patches its own copy.
//!
//! This crate sees neither the store nor git: it reads and changes tasks through the engine. It is
//! the only one that uses tokio: one thread serves, and whatever touches the disk or git runs
//! beside it.

mod access;
mod actions;
mod app;
mod changes;
mod comments;
mod evidence;
mod graph;
mod highlight;
mod listing;
mod live;
mod pages;
mod problem;
mod repositories;
mod routes;
mod words;
mod writing;

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use galley_contract::Error;
use galley_engine::Engine;

use crate::access::Access;
use crate::app::App;

const USUAL_PORT: u16 = 7420;

/// A dashboard that has its port. Browsers that connect wait until [`Self::serve`] is called.
pub struct Dashboard {
    listener: TcpListener,
    access: Arc<Access>,
    engine: Engine,
}

impl Dashboard {
    /// With no `port` it takes the usual one, or any other if that is in use.
    pub fn bind(engine: Engine, port: Option<u16>) -> Result<Self, Error> {
        let listen = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let wanted = port.unwrap_or(USUAL_PORT);
        let listener = match listen(wanted) {
            Err(taken) if port.is_none() && taken.kind() == ErrorKind::AddrInUse => listen(0)?,
            bound => bound.map_err(|cause| listen_error(wanted, &cause))?,
        };
        let access = Arc::new(Access::new(listener.local_addr()?.port())?);
        Ok(Self {
            listener,
            access,
            engine,
        })
    }

    /// Whoever has this gets in.
    pub fn address(&self) -> String {
        self.access.address()
    }

    /// An address that works once, for a browser's command line, which other users of the machine
    /// can read.
    pub fn single_use_address(&self) -> String {
        self.access.single_use_address()
    }

    /// Serves until the process ends.
    pub fn serve(self) -> Result<(), Error> {
        self.listener.set_nonblocking(true)?;
        let router = routes::router(Arc::new(App::new(self.engine)), self.access);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        Ok(runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, router).await
        })?)
    }
}

fn listen_error(port: u16, cause: &io::Error) -> Error {
    let message = format!("cannot listen on port {port}: {cause}");
    let error = match cause.kind() {
        ErrorKind::AddrInUse => Error::busy(message),
        _ => Error::needs_user(message),
    };
    error.hint("Choose another with --port, or leave that out")
}
