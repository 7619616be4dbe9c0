//! Noticing at once that the client has gone.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, ReadBuf, Stdin};

/// Stdin, with something to do at its end.
///
/// `rmcp` waits for open calls before it reports the end, and by then a client may have killed the
/// server.
pub(crate) struct Input<F> {
    stdin: Stdin,
    on_end: F,
}

impl<F: Fn()> Input<F> {
    pub fn new(on_end: F) -> Self {
        Self {
            stdin: tokio::io::stdin(),
            on_end,
        }
    }
}

impl<F: Fn() + Unpin> AsyncRead for Input<F> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let result = ready!(Pin::new(&mut self.stdin).poll_read(context, buffer));
        if room > 0 && buffer.remaining() == room {
            (self.on_end)();
        }
        Poll::Ready(result)
    }
}
