//! Git, the root, file events and the disk.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use notify::{RecursiveMode, Watcher};
use rustix::fs::{Access, access, statvfs};

use super::{Diagnosis, probe};
use galley_contract::OrLog;
use galley_engine::Engine;

const OLDEST_GIT: [u32; 2] = [2, 39];
const MEGABYTE: u64 = 1_000_000;

pub(super) fn git_health(engine: &Engine) -> Diagnosis {
    let remedy = format!(
        "Install git {}.{} or later, and put it first on PATH",
        OLDEST_GIT[0], OLDEST_GIT[1]
    );
    let said = match probe(engine, "git", &["--version"]) {
        Ok(said) => said,
        Err(why) => return Diagnosis::fault("git", why, remedy),
    };
    let version = said.trim_start_matches("git version ");
    let numbers = version
        .split(['.', ' '])
        .map_while(|number| number.parse::<u32>().ok());
    if numbers.lt(OLDEST_GIT) {
        return Diagnosis::fault("git", format!("{version} is too old"), remedy);
    }
    Diagnosis::ok("git", version)
}

pub(super) fn root_health(engine: &Engine) -> Diagnosis {
    let root = engine.root().path();
    let existing = nearest_to_root(engine);
    let shown = galley_engine::words::path(root);
    let elsewhere = "or name another root with --root or GALLEY_ROOT";
    if !existing.is_dir() {
        Diagnosis::fault(
            "root",
            format!("{} is not a folder", existing.display()),
            format!("Move it away, {elsewhere}"),
        )
    } else if let Err(why) = access(existing, Access::WRITE_OK | Access::EXEC_OK) {
        let detail = format!("{} cannot be written to: {why}", existing.display());
        Diagnosis::fault(
            "root",
            detail,
            format!("Correct its owner and permissions, {elsewhere}"),
        )
    } else if existing != root {
        Diagnosis::ok("root", format!("{shown} will be made on first use"))
    } else if root
        .metadata()
        .is_ok_and(|found| found.permissions().mode() & 0o077 != 0)
    {
        let detail = format!("{shown} holds keys and code, and is open to other users");
        Diagnosis::warning("root", detail, format!("Run `chmod 700 {shown}`"))
    } else {
        Diagnosis::ok("root", shown)
    }
}

pub(super) fn watch_health(engine: &Engine) -> Diagnosis {
    let folder = if engine.root().path().is_dir() {
        engine.root().path().to_owned()
    } else {
        std::env::temp_dir()
    };
    match see_a_change(&folder) {
        Ok(()) => Diagnosis::ok(
            "watching",
            "file events arrive, so a dropped task starts at once",
        ),
        Err(why) => Diagnosis::warning(
            "watching",
            format!(
                "no file events ({why}), so a dropped task can wait {:?}",
                engine.config().poll_interval()
            ),
            "Keep the root on a local disk. On Linux, raise fs.inotify.max_user_instances and \
             max_user_watches",
        ),
    }
}

pub(super) fn disk_health(engine: &Engine) -> Diagnosis {
    let remedy =
        "Run `galley gc`, or free some space. Each running task needs a checkout and its build";
    let free = match statvfs(nearest_to_root(engine)) {
        Ok(disk) => disk.f_bavail.saturating_mul(disk.f_frsize) / MEGABYTE,
        Err(why) => {
            return Diagnosis::warning(
                "disk",
                format!("the free space is unknown: {why}"),
                "Check the root",
            );
        }
    };
    match free {
        ..100 => Diagnosis::fault("disk", format!("only {free} MB free"), remedy),
        100..2000 => Diagnosis::warning("disk", format!("only {free} MB free"), remedy),
        _ => Diagnosis::ok("disk", format!("{} GB free", free / 1000)),
    }
}

/// The root, or the nearest thing above it that exists.
fn nearest_to_root(engine: &Engine) -> &Path {
    engine
        .root()
        .path()
        .ancestors()
        .find(|path| path.symlink_metadata().is_ok())
        .unwrap_or(engine.root().path())
}

fn see_a_change(parent: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::Builder::new()
        .prefix(".doctor-")
        .tempdir_in(parent)?;
    let (sender, events) = mpsc::channel();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        sender.send(event).or_log("pass a file event on");
    })?;
    watcher.watch(folder.path(), RecursiveMode::NonRecursive)?;
    std::fs::write(folder.path().join("probe"), "")?;
    events.recv_timeout(Duration::from_secs(5))??;
    Ok(())
}
