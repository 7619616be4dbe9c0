//! Tells a person what an agent is doing, in plain words.

use std::path::Path;
use std::sync::Arc;

use crate::pacer::Pacer;

/// Turns an agent's events into lines for a listener.
pub(crate) struct Narrator<'a> {
    pacer: Arc<Pacer<'a>>,
    worktree: &'a Path,
}

impl<'a> Narrator<'a> {
    pub fn new(listener: &'a (dyn Fn(&str) + Sync), worktree: &'a Path) -> Self {
        Self {
            pacer: Arc::new(Pacer::new(listener)),
            worktree,
        }
    }

    /// What decides when the lines are passed on.
    pub fn pacer(&self) -> Arc<Pacer<'a>> {
        self.pacer.clone()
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

    /// Passes on a line in Galley's own words.
    pub fn emit(&mut self, text: &str) {
        self.pacer.offer(text);
    }
}
