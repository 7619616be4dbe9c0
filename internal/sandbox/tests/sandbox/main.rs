//! What a confined program can reach, under each back end of Linux.

#![cfg(target_os = "linux")]

mod agents;
mod choosing;
mod files;
mod git;
mod network;
mod processes;
mod site;

use std::os::unix::process::CommandExt;
use std::process::Command;

const NOBODY: u32 = 65534;

/// Root and other users meet different rules in the kernel, so root runs every test a second time.
#[test]
fn everything_holds_for_an_ordinary_user_too() {
    if !rustix::process::geteuid().is_root() {
        return;
    }
    // The build's own folder may be closed to other users.
    let folder = tempfile::tempdir().unwrap();
    let copy = "chmod 755 . && cp \"$0\" tests && cp \"$1\" helper";
    let mut shell = Command::new("sh");
    shell.args(["-c", copy]).current_dir(&folder);
    shell.arg(std::env::current_exe().unwrap());
    assert!(
        shell
            .arg(site::helper().program)
            .status()
            .unwrap()
            .success()
    );

    let mut tests = Command::new(folder.path().join("tests"));
    tests.uid(NOBODY).gid(NOBODY).current_dir("/").env_clear();
    // The agent programs are in that folder too, and are too large to copy.
    tests.args(["--skip", "agents::"]);
    tests.env("PATH", "/usr/local/bin:/usr/bin:/bin");
    tests.env(site::HELPER_VARIABLE, folder.path().join("helper"));
    tests.envs(std::env::var_os("CI").map(|value| ("CI", value)));
    let output = tests.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}");
}
