//! The mount and process namespaces in which the soak runs.
//!
//! However the soak ends, the kernel then ends its processes, unmounts its disks and frees their
//! loop devices.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, fs};

use galley_testkit::{Scratch, is_alive};
use rustix::process::{Pid, geteuid};

const UNSHARE: [&str; 5] = ["--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
/// Holds the name of the process namespace that the soak was started in.
const OUTER: &str = "GALLEY_SOAK_OUTER_NAMESPACE";

/// Proof that every process in sight descends from the soak.
pub struct Namespaces(());

/// Starts this program again in namespaces of its own, unless it is in them. An error says why
/// there can be none.
pub fn enter() -> Result<Namespaces, String> {
    let Ok(current) = fs::read_link("/proc/self/ns/pid") else {
        return Err("they need Linux".into());
    };
    if env::var_os(OUTER).is_some_and(|outer| outer != current) {
        return Ok(Namespaces(()));
    }
    if !geteuid().is_root() {
        return Err("only root can mount a disk image".into());
    }
    try_mounting().map_err(|said| format!("no disk image can be mounted here ({said})"))?;
    // The shell stays as the first process, which has to collect orphans.
    let error = Command::new("unshare")
        .args(UNSHARE)
        .args(["bash", "-c", r#""$@"; exit $?"#, "soak"])
        .arg(env::current_exe().expect("the soak has a path"))
        .args(env::args_os().skip(1))
        .env(OUTER, current)
        .exec();
    Err(format!("unshare does not start ({error})"))
}

fn try_mounting() -> Result<(), String> {
    let script = "truncate -s 8M image && mkfs.ext4 -q image && mount -o loop image $OUT";
    let scratch = Scratch::empty();
    let mut command = scratch.command("unshare");
    command.args(UNSHARE).args(["sh", "-c", script]);
    let output = command.output().map_err(|error| error.to_string())?;
    if output.status.success() {
        return Ok(());
    }
    Err(String::from_utf8_lossy(&output.stderr).trim().to_owned())
}

impl Namespaces {
    /// The live processes of this user.
    pub fn processes_of(&self, user: u32) -> Vec<Pid> {
        let entries = fs::read_dir("/proc").expect("/proc is mounted").flatten();
        entries
            .filter(|entry| entry.metadata().is_ok_and(|found| found.uid() == user))
            .filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok())
            .filter(|pid| is_alive(*pid))
            .filter_map(|pid| Pid::from_raw(pid as i32))
            .collect()
    }
}
