//! Tells a person what an agent is doing, in plain words and at a pace that can be read.

use std::path::Path;
use std::time::Instant;

use galley_contract::one_line;
use galley_review::redact;

/// Lines that may come at once. One more is earned each second.
const BURST: u32 = 30;

/// Turns an agent's events into lines for a listener, and leaves some out when they come too fast.
pub(crate) struct Narrator<'a> {
    listener: &'a (dyn Fn(&str) + Sync),
    worktree: &'a Path,
    allowance: u32,
    refilled: Instant,
    last: String,
}

impl<'a> Narrator<'a> {
    pub fn new(listener: &'a (dyn Fn(&str) + Sync), worktree: &'a Path) -> Self {
        Self {
            listener,
            worktree,
            allowance: BURST,
            refilled: Instant::now(),
            last: String::new(),
        }
    }

    /// Passes on the first line of what an agent or a program said, unless it is JSON.
    pub fn message(&mut self, text: &str) {
        let line = text.trim_start().lines().next().unwrap_or("");
        let is_data = line.starts_with(['{', '}', ']', '"'])
            || line.starts_with("```")
            || line.contains("{\"");
        if !is_data && line != "[" {
            self.emit(line);
        }
    }

    pub fn running(&mut self, command: &str) {
        self.emit(&format!("Running {command}"));
    }

    /// Passes on `verb` and a path, shortened to start at the worktree.
    pub fn touching(&mut self, verb: &str, path: &str) {
        let path = Path::new(path);
        self.emit(&format!(
            "{verb} {}",
            path.strip_prefix(self.worktree).unwrap_or(path).display()
        ));
    }

    fn emit(&mut self, text: &str) {
        let earned = u32::try_from(self.refilled.elapsed().as_secs()).unwrap_or(BURST);
        if earned > 0 {
            self.allowance = self.allowance.saturating_add(earned).min(BURST);
            self.refilled = Instant::now();
        }
        if self.allowance == 0 || text.is_empty() {
            return;
        }
        self.allowance -= 1;
        let line = one_line(&redact(&text[..text.floor_char_boundary(4096)]), 160);
        if !line.is_empty() && line != self.last {
            (self.listener)(&line);
            self.last = line;
        }
    }
}
