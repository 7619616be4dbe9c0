//! Lending Claude Code's subscription login to a sandbox.
//!
//! A refresh token works once, so a renewal that is not saved signs the user out everywhere. A run
//! therefore gets a copy with no refresh token, unless the access token may end while it runs.
//! Only then is a renewal taken back, and only one that is whole.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use fs_err as fs;
use galley_contract::OrLog;
use galley_sandbox::Sandbox;
use rustix::fs::{AtFlags, Mode, OFlags};
use serde_json::{Value, json};

use crate::cli::{read_json, text};
use crate::evidence::read_plain_file;

const FILE: &str = ".credentials.json";
/// The field that holds the login. The others hold the secrets of MCP servers.
const FIELD: &str = "claudeAiOauth";
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// The user's login, as it was last seen.
pub(super) struct SharedLogin {
    file: PathBuf,
    login: Value,
    /// Whether the run gets the refresh token.
    pub may_renew: bool,
}

impl SharedLogin {
    /// The login in Claude Code's `folder`, if there is one.
    pub fn read(folder: &Path) -> Option<Self> {
        let file = folder.join(FILE);
        let login = read_json(Some(file.clone())).get(FIELD)?.clone();
        login.is_object().then_some(Self {
            file,
            login,
            may_renew: false,
        })
    }

    pub fn expires_at_ms(&self) -> i64 {
        expires_at_ms(&self.login)
    }

    fn copy_in(&self, inside: BorrowedFd) -> io::Result<()> {
        let mut login = self.login.clone();
        if !self.may_renew {
            login["refreshToken"] = Value::Null;
        }
        replace(inside, FILE.as_ref(), &json!({ FIELD: login }))
    }

    /// Passes on a renewal, whether the user's own session made it or the run.
    fn exchange(&mut self, inside: BorrowedFd) -> io::Result<()> {
        let mut users = read_json(Some(self.file.clone()));
        // The user has logged out, or the file is being written.
        if !users[FIELD].is_object() {
            return Ok(());
        }
        if users[FIELD] != self.login {
            self.login = users[FIELD].take();
            return self.copy_in(inside);
        }
        let Some(renewed) = self.renewal(inside)? else {
            return Ok(());
        };
        users[FIELD] = renewed.clone();
        let real = fs::canonicalize(&self.file)?;
        let folder = fs::File::open(real.parent().unwrap_or(&real))?;
        replace(
            folder.file().as_fd(),
            real.file_name().unwrap_or_default().as_ref(),
            &users,
        )?;
        self.login = renewed;
        Ok(())
    }

    /// The run's login, if it may renew and has a whole one that ends later.
    fn renewal(&self, inside: BorrowedFd) -> io::Result<Option<Value>> {
        if !self.may_renew {
            return Ok(None);
        }
        let bytes = read_plain_file(inside, FILE.as_ref())?.unwrap_or_default();
        let file: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let login = &file[FIELD];
        let is_whole = ["accessToken", "refreshToken"]
            .iter()
            .all(|name| !text(&login[name]).is_empty());
        Ok((is_whole && expires_at_ms(login) > self.expires_at_ms()).then(|| login.clone()))
    }
}

fn expires_at_ms(login: &Value) -> i64 {
    login["expiresAt"].as_i64().unwrap_or(0)
}

/// Replaces a private file in `folder`, whole or not at all, and follows no link.
fn replace(folder: BorrowedFd, name: &Path, content: &Value) -> io::Result<()> {
    let draft = format!(
        ".galley-{}-{:?}",
        std::process::id(),
        std::thread::current().id()
    );
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = std::fs::File::from(rustix::fs::openat(
        folder,
        &draft,
        flags,
        Mode::RUSR | Mode::WUSR,
    )?);
    let written = file
        .write_all(content.to_string().as_bytes())
        .and_then(|()| file.sync_all())
        .and_then(|()| Ok(rustix::fs::renameat(folder, &draft, folder, name)?));
    if written.is_err() {
        rustix::fs::unlinkat(folder, &draft, AtFlags::empty()).or_log("remove a draft of a login");
    }
    written
}

/// The thread that keeps a run's copy and the user's login in step, until this is dropped.
pub(super) struct LoginSync(Option<(Sender<()>, JoinHandle<()>)>);

impl LoginSync {
    /// Nothing may have run in `sandbox` yet.
    pub fn start(mut login: SharedLogin, sandbox: &Sandbox) -> io::Result<Self> {
        let folder = sandbox.home_on_host().join(".claude");
        fs::create_dir_all(&folder)?;
        // The folder is held open, so that the run cannot put a link in its place.
        let inside = fs::File::open(folder)?.into_file();
        login.copy_in(inside.as_fd())?;
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::Builder::new()
            .name("login".into())
            .spawn(move || {
                let mut is_running = true;
                while is_running {
                    is_running = stopped.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout);
                    login
                        .exchange(inside.as_fd())
                        .or_log("keep a login in step");
                }
            })?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for LoginSync {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            if thread.join().is_err() {
                tracing::warn!("the thread that saves a login panicked");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use galley_testkit::Scratch;

    use super::*;

    fn login(name: &str, expires_at: i64) -> Value {
        json!({"accessToken": name, "refreshToken": name, "expiresAt": expires_at})
    }

    /// Lends a login, lets `change` write the user's file and the run's, and gives both afterwards.
    fn after(may_renew: bool, change: impl Fn(&Path, &Path)) -> [Value; 2] {
        let scratch = Scratch::empty();
        let stored = json!({FIELD: login("first", 1), "mcpOAuth": "kept"});
        let users = scratch.write(scratch.home.join(FILE), stored.to_string());
        let runs = scratch.out.join(FILE);
        let inside = std::fs::File::open(&scratch.out).unwrap();
        let mut shared = SharedLogin::read(&scratch.home).unwrap();
        shared.may_renew = may_renew;
        shared.copy_in(inside.as_fd()).unwrap();
        change(&users, &runs);
        shared.exchange(inside.as_fd()).unwrap();
        [users, runs].map(|file| read_json(Some(file)))
    }

    fn store(file: &Path, login: Value) {
        fs::write(file, json!({ FIELD: login }).to_string()).unwrap();
    }

    #[test]
    fn a_runs_renewal_is_saved_only_if_it_may_renew() {
        let renew = |_: &Path, runs: &Path| store(runs, login("second", 2));
        let [users, _] = after(true, renew);
        assert_eq!(
            users,
            json!({FIELD: login("second", 2), "mcpOAuth": "kept"})
        );
        assert_eq!(after(false, renew)[0][FIELD], login("first", 1));
    }

    #[test]
    fn a_damaged_or_older_login_is_not_saved() {
        for faulty in [login("", 2), login("older", 0), Value::Null] {
            let [users, _] = after(true, |_, runs| store(runs, faulty.clone()));
            assert_eq!(users[FIELD], login("first", 1));
        }
    }

    #[test]
    fn the_users_own_renewal_wins_and_reaches_the_run() {
        let both = |users: &Path, runs: &Path| {
            store(users, login("users", 2));
            store(runs, login("runs", 3));
        };
        let expected = json!({ FIELD: login("users", 2) });
        assert_eq!(after(true, both), [expected.clone(), expected]);
        assert_eq!(after(false, both)[1][FIELD]["refreshToken"], Value::Null);
    }
}
