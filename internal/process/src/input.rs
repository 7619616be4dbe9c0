//! What is still to be written to a program.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A program's standard input, which stays open until it is closed here. Clones share it.
///
/// Sending never blocks: the bytes wait until the program reads them.
#[derive(Debug, Clone, Default)]
pub struct Input(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    unsent: VecDeque<u8>,
    /// When the program is to see the end of its input. Nothing more is sent once this is set.
    ends_at: Option<Instant>,
    interruption: Option<Vec<u8>>,
    was_interrupted: bool,
}

impl Input {
    /// Adds to what the program reads, unless the input is closed.
    pub fn send(&self, bytes: &[u8]) {
        let mut state = self.state();
        if state.ends_at.is_none() {
            state.unsent.extend(bytes);
        }
    }

    /// Ends the input, once the program has read what was sent.
    pub fn close(&self) {
        self.close_after(Duration::ZERO);
    }

    /// As [`Self::close`], but the program sees the end only after `delay`.
    pub fn close_after(&self, delay: Duration) {
        self.state().ends_at.get_or_insert(Instant::now() + delay);
    }

    /// Has `bytes` sent if the program is stopped or reaches a limit while its input is open. It
    /// then gets three seconds to exit before it is ended.
    pub fn on_interruption(&self, bytes: Vec<u8>) {
        self.state().interruption = Some(bytes);
    }

    /// Whether the bytes of [`Self::on_interruption`] have been sent.
    pub fn was_interrupted(&self) -> bool {
        self.state().was_interrupted
    }

    /// How many bytes wait for the program to read.
    pub fn backlog(&self) -> usize {
        self.state().unsent.len()
    }

    /// Sends the interruption, and says whether there was one to send.
    pub(crate) fn interrupt(&self) -> bool {
        let mut state = self.state();
        if state.ends_at.is_none()
            && let Some(bytes) = state.interruption.take()
        {
            state.unsent.extend(bytes);
            state.was_interrupted = true;
        }
        state.was_interrupted
    }

    /// Whether it is closed, and everything has been written.
    pub(crate) fn has_ended(&self) -> bool {
        let state = self.state();
        state.ends_at.is_some_and(|end| end <= Instant::now()) && state.unsent.is_empty()
    }

    /// Writes as much as `pipe` takes at once.
    pub(crate) fn write_to(&self, mut pipe: impl Write) -> io::Result<()> {
        let mut state = self.state();
        let written = pipe.write(state.unsent.as_slices().0)?;
        state.unsent.drain(..written);
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
