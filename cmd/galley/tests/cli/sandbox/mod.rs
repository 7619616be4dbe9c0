//! Tasks in a sandbox, under each back end of Linux.

#![cfg(target_os = "linux")]

/// Makes one test for each back end out of each story.
macro_rules! under_both {
    ($($story:ident),* $(,)?) => {$(
        mod $story {
            #[test]
            fn bubblewrap() {
                crate::sandbox::confined("bubblewrap").into_iter().for_each(super::$story);
            }

            #[test]
            fn landlock() {
                crate::sandbox::confined("landlock").into_iter().for_each(super::$story);
            }
        }
    )*};
}

mod builds;
mod git;
mod reach;
mod runs;
mod settings;

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use galley_testkit::World;
use serde_json::{Value, json};

const BACK_END: &str = "GALLEY_SANDBOX_BACKEND";
/// Names a copy of `galley` that an ordinary user can run.
const BINARY: &str = "GALLEY_TEST_BINARY";
const NOBODY: u32 = 65534;

fn world() -> World {
    std::env::var_os(BINARY).map_or_else(crate::world, World::new)
}

/// A world whose tasks are confined by `back_end`, and can write `$OUT`. `None` if that cannot
/// start here, which in CI is a failure.
pub fn confined(back_end: &str) -> Option<World> {
    let mut world = world();
    world.set_env(BACK_END, back_end);
    let tried = world.galley(&["sandbox", "--", "true"]);
    if tried.code != Some(0) {
        assert!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "{tried}");
        // The test harness would hide what `eprintln!` prints.
        let line = format!("skipped: {}", tried.stderr);
        std::io::stderr().write_all(line.as_bytes()).unwrap();
        return None;
    }
    configure(&world, "auto", json!({}));
    Some(world)
}

/// Writes daemon.yaml with the keys of `config`, and a sandbox that scripted agents can run in.
fn configure(world: &World, mode: &str, mut config: Value) {
    let write = [world.agents(), world.out.clone()];
    config["sandbox"] = json!({"mode": mode, "write": write, "env": ["OUT"]});
    world.daemon_config(&config);
}

pub fn is_full(world: &World) -> bool {
    world.env[BACK_END] == "bubblewrap"
}

/// What `task show` should call the world's sandbox.
pub fn kind(world: &World) -> &'static str {
    if is_full(world) { "full" } else { "partial" }
}

/// The text of a file in `$OUT`, which is empty if there is none.
fn left(world: &World, name: &str) -> String {
    std::fs::read_to_string(world.out.join(name)).unwrap_or_default()
}

fn criterion(check: &str) -> Value {
    json!({"id": "AC1", "text": "It passes", "check": check, "prove": false})
}

/// Root and other users meet different rules in the kernel, so root runs these tests a second time.
#[test]
fn everything_holds_for_an_ordinary_user_too() {
    if !rustix::process::geteuid().is_root() {
        return;
    }
    // The build's own folder may be closed to other users.
    let folder = galley_testkit::Scratch::empty();
    folder.sh("chmod 755 ..");
    let share = |program: &Path| -> PathBuf {
        let copy = folder.out.join(program.file_name().unwrap());
        let mut cp = Command::new("cp");
        let is_linked = std::fs::hard_link(program, &copy).is_ok();
        assert!(is_linked || cp.arg(program).arg(&copy).status().unwrap().success());
        copy
    };
    let mut tests = Command::new(share(&std::env::current_exe().unwrap()));
    tests.uid(NOBODY).gid(NOBODY).current_dir("/").env_clear();
    tests.arg("sandbox::");
    tests.env("PATH", "/usr/local/bin:/usr/bin:/bin");
    tests.env(BINARY, share(env!("CARGO_BIN_EXE_galley").as_ref()));
    tests.envs(std::env::var_os("CI").map(|value| ("CI", value)));
    let output = tests.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}");
    assert!(printed.contains("::landlock ... ok"), "{printed}");
}
