//! A program that runs beside its caller, such as a database server.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use galley_contract::OrLog;

use crate::Ending;
use crate::pipes::Pipes;
use crate::running::{Running, TICK};

/// A program that [`Program::start`](crate::Program::start) started.
///
/// When this is dropped, the program is ended with all that it started. Until then its children are
/// left alone even if it exits, since many servers put themselves in the background that way.
#[derive(Debug)]
#[must_use = "the program is ended when this is dropped"]
pub struct Background {
    state: Arc<State>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Debug, Default)]
struct State {
    is_dropped: AtomicBool,
    ending: OnceLock<Ending>,
}

impl Background {
    /// Starts the thread that copies the program's output and, in the end, ends it.
    pub(crate) fn watch(running: Running, pipes: Pipes) -> io::Result<Self> {
        let state = Arc::<State>::default();
        let shared = Arc::clone(&state);
        let span = tracing::Span::current();
        let thread = std::thread::Builder::new()
            .name("background".into())
            .spawn(move || span.in_scope(|| copy_output(running, pipes, &shared)))?;
        Ok(Self {
            state,
            thread: Some(thread),
        })
    }

    /// Stands for a program that was not started, because its scope had been told to stop.
    pub(crate) fn stopped() -> Self {
        let state = State {
            ending: Ending::Stopped.into(),
            ..State::default()
        };
        Self {
            state: Arc::new(state),
            thread: None,
        }
    }

    /// How the program ended, or `None` while it runs.
    pub fn has_exited(&self) -> Option<Ending> {
        self.state.ending.get().copied()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.state.is_dropped.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take()
            && thread.join().is_err()
        {
            tracing::warn!("the thread of a background program panicked");
        }
    }
}

/// Copies output until the program is no longer wanted, and then ends it.
fn copy_output(mut running: Running, mut pipes: Pipes, state: &State) {
    while !state.is_dropped.load(Ordering::Relaxed) && !running.should_stop() {
        // The ending is made known after the pump, so that the log has the last output by then.
        let ending = running.ending();
        // A server is not ended because its log cannot be written.
        let copied = pipes.pump(TICK, None, |_, _| {});
        if copied.or_log("copy a program's output").is_none() {
            std::thread::sleep(TICK);
        }
        if let Some(ending) = ending {
            state.ending.get_or_init(|| ending);
        }
    }
    state.ending.get_or_init(|| Ending::Stopped);
    let ended = running.end_all(&mut pipes, |_, _| {});
    ended.or_log("copy a program's output");
    running.reap();
    pipes.finish(|_, _| {}).or_log("finish a program's log");
}
