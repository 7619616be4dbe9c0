//! `galley mcp`: a Model Context Protocol server on stdin and stdout.
//!
//! [`serve`] answers one client until it goes away. Each of the `tools` is a blocking function of a
//! `Session`, which reaches tasks only through the [`Engine`], and changes them only as
//! [`Actor::Model`](galley_engine::Actor). So what a model may do is decided by the engine, and not
//! here. Every `Reply` is bounded. A review runs on a thread of its own, so it can outlast a call.

mod handler;
mod input;
mod reply;
mod reviews;
mod schema;
mod session;
mod tools;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use galley_contract::{Error, OrLog};
use galley_engine::Engine;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::signal::unix::{SignalKind, signal};

use crate::handler::Handler;
use crate::input::Input;
use crate::session::Session;

type Result<T = (), E = Error> = std::result::Result<T, E>;

/// How a server is to run.
#[derive(Debug, Clone)]
pub struct Options {
    /// The folder that the client works in, as an absolute path.
    pub folder: PathBuf,
    /// How long one call of `review` waits before it says that the review is still running.
    pub review_wait: Duration,
    /// Whether reviews read and write no history.
    pub no_review_history: bool,
    /// Whether the environment says that the client is an agent which Galley is running.
    pub is_in_run: bool,
}

/// Serves until stdin closes or a signal comes, and returns once its programs have ended.
///
/// `engine` only names the root. Its settings are read for each call, so edits to them count.
pub fn serve(engine: Engine, options: Options) -> Result {
    // Some clients pass on next to no environment, so the folder has to tell as well.
    let in_checkout = || {
        engine
            .runs_agents_in(&options.folder)
            .or_log("read the tasks")
    };
    let is_in_run = options.is_in_run || in_checkout() == Some(true);
    let session = Arc::new(Session::new(engine, options));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(until_signal(converse(session.clone(), is_in_run)));
    session.close();
    // A read of stdin cannot be cancelled, so the runtime's threads are not waited for.
    runtime.shutdown_background();
    served
}

async fn converse(session: Arc<Session>, is_in_run: bool) -> Result {
    let handler = Handler::new(session.clone(), is_in_run);
    let input = Input::new(move || session.reviews.stop_for_good());
    let service = match handler.serve((input, tokio::io::stdout())).await {
        Ok(service) => service,
        // A client may ask what the server offers, and then leave.
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        Err(error) => {
            tracing::debug!("the handshake failed: {error}");
            return Err(
                Error::invalid("the client did not complete an MCP handshake")
                    .hint("Have an MCP client start `galley mcp`, with stdio as its transport"),
            );
        }
    };
    match service.waiting().await {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::internal(format!("the server failed: {error}"))),
    }
}

async fn until_signal(work: impl Future<Output = Result>) -> Result {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! {
        result = work => result,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
    }
}
