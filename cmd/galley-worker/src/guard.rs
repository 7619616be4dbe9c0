//! A second process that ends the jobs' programs as soon as the worker is gone, however it went.
//!
//! The worker writes the mark of each running job to the guard's stdin. The system closes that pipe
//! when the worker dies, even of SIGKILL.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{BufRead, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use galley_contract::{Error, OrLog};
use galley_process::ProcessScope;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::Result;
use crate::output::report;

/// The worker's handle on its guard.
pub struct Guard(Mutex<Child>);

impl Guard {
    /// The first argument with which `galley-worker` does the guard's work.
    pub const ARGUMENT: &str = "__guard";

    /// Starts a guard that leaves programs with the `spared` names running.
    pub fn start(spared: &[String]) -> Result<Self> {
        let child = Command::new(std::env::current_exe()?)
            .arg(Self::ARGUMENT)
            .args(spared)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            // A signal to the worker's whole group must not reach it.
            .process_group(0)
            .spawn()
            .map_err(|error| Error::from(error).context("starting the worker's guard"))?;
        Ok(Self(Mutex::new(child)))
    }

    /// Does `work`, during which the programs of `scope` die with the worker. None outlives it.
    pub fn during<T>(&self, scope: &ProcessScope, work: impl FnOnce() -> T) -> T {
        self.send('+', scope);
        let output = work();
        scope.end_all();
        self.send('-', scope);
        output
    }

    fn send(&self, sign: char, scope: &ProcessScope) {
        let mut child = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let line = format!("{sign}{}\n", scope.token());
        if let Some(pipe) = &mut child.stdin
            && pipe.write_all(line.as_bytes()).is_err()
        {
            child.stdin = None;
            report("The guard is gone, so programs would outlive a crash. Restart the worker");
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let child = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        child.wait().or_log("wait for the guard");
    }
}

/// Does the guard's work. The arguments are the names of the programs to spare.
pub fn keep_watch(arguments: impl Iterator<Item = OsString>) -> Result {
    // A service manager signals every process of a service, and the worker may drain for long.
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        signal_hook::flag::register(signal, std::sync::Arc::default())?;
    }
    let spared: Vec<String> = arguments.flat_map(OsString::into_string).collect();
    let mut marks = BTreeSet::new();
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        match line.split_at_checked(1) {
            Some(("+", mark)) => marks.insert(mark.to_owned()),
            Some((_, mark)) => marks.remove(mark),
            None => false,
        };
    }
    std::thread::scope(|threads| {
        for scope in marks.iter().filter_map(|it| ProcessScope::from_token(it)) {
            let scope = scope.sparing(spared.clone());
            threads.spawn(move || scope.end_all());
        }
    });
    Ok(())
}
