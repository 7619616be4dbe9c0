//! Passing lines on at a pace that can be read, and saying how many were left out.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use galley_contract::{OrLog, count, one_line};
use galley_review::redact;

/// Lines that may come at once. One more is earned at each tick.
const BURST: u32 = 30;
const TICK: Duration = Duration::from_secs(1);
const MAX_READ_BYTES: usize = 4096;
const MAX_SHOWN_CHARS: usize = 160;

/// Gives lines to a listener. Of those that come too fast, it gives the last and their number.
pub(crate) struct Pacer<'a> {
    listener: &'a (dyn Fn(&str) + Sync),
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How much of the burst has been used.
    used: u32,
    last_shown: String,
    /// How many lines have come since one was shown, and the last of them.
    waiting: usize,
    last_waiting: String,
}

impl<'a> Pacer<'a> {
    pub fn new(listener: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self {
            listener,
            state: Mutex::default(),
        }
    }

    pub fn offer(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        let text = &text[..text.floor_char_boundary(MAX_READ_BYTES)];
        let mut state = self.state();
        if state.used < BURST {
            state.used += 1;
            self.show(&mut state, text);
        } else {
            state.waiting += 1;
            text.clone_into(&mut state.last_waiting);
        }
    }

    /// Runs `work`. Meanwhile, and at its end, the last line of each burst is passed on.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        let output = std::thread::scope(|scope| {
            let (_is_working, end) = mpsc::channel::<()>();
            let tick = move || {
                while end.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    self.tick();
                }
            };
            let ticker = std::thread::Builder::new().spawn_scoped(scope, tick);
            ticker.or_log("start a thread for an agent's activity");
            work()
        });
        self.tick();
        output
    }

    fn tick(&self) {
        let mut state = self.state();
        let waiting = std::mem::take(&mut state.waiting);
        if waiting == 0 {
            state.used = state.used.saturating_sub(1);
            return;
        }
        if waiting > 1 {
            (self.listener)(&format!("… {} left out", count(waiting - 1, "line")));
            state.last_shown.clear();
        }
        let text = std::mem::take(&mut state.last_waiting);
        self.show(&mut state, &text);
    }

    fn show(&self, state: &mut State, text: &str) {
        let line = one_line(&redact(text), MAX_SHOWN_CHARS);
        if !line.is_empty() && line != state.last_shown {
            (self.listener)(&line);
            state.last_shown = line;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_ends_with_its_last_line_and_the_number_left_out() {
        let lines = Mutex::new(Vec::new());
        let listener = |line: &str| lines.lock().unwrap().push(line.to_owned());
        let pacer = Pacer::new(&listener);
        (1..=100).for_each(|number| pacer.offer(&format!("line {number}")));
        pacer.during(|| {});
        let lines = lines.lock().unwrap();
        assert_eq!(lines[29..], ["line 30", "… 69 lines left out", "line 100"]);
    }
}
