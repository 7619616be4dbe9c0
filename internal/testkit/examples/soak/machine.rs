//! The user's side of the soak: an ordinary account, two disks and two daemons.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use galley_testkit::{Scratch, wait_until};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use serde_json::Value;

use crate::disk::Disk;
use crate::namespaces::Namespaces;
use crate::options::Options;

/// The user and group that run Galley when root runs the soak.
const NOBODY: u32 = 65534;
pub const DAEMONS: usize = 2;
const GIT_CONFIG: &str = "\
[user]
name = Soak
email = soak@example.com
[init]
defaultBranch = main
";

/// Which disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holding {
    Root,
    Repositories,
}

/// Where Galley runs. The home folder and the soak's own records lie on neither disk.
pub struct Machine {
    pub scratch: Scratch,
    /// One for each [`Holding`], or none if nothing can be mounted.
    pub disks: Vec<Disk>,
    namespaces: Option<Namespaces>,
    daemons: [Option<Child>; DAEMONS],
    /// How long each daemon's log was when it was last started.
    log_starts: [usize; DAEMONS],
}

impl Machine {
    pub fn new(options: &Options, namespaces: Option<Namespaces>) -> Self {
        let mut scratch = Scratch::empty();
        let root_disk = scratch.dir.join("root-disk");
        let bin = scratch.dir.join("bin");
        fs::create_dir(&root_disk).unwrap();
        fs::create_dir(&bin).unwrap();
        fs::set_permissions(&scratch.dir, Permissions::from_mode(0o755)).unwrap();
        // The user may not be able to reach the build, and it may be replaced meanwhile.
        fs::copy(&options.galley, bin.join("galley")).unwrap();
        fs::write(bin.join("agent.sh"), include_str!("agent.sh")).unwrap();
        scratch.root = root_disk.join("root");
        scratch.set_env("GALLEY_ROOT", scratch.root.clone());
        let mut path = bin.into_os_string();
        path.push(":");
        path.push(&scratch.env["PATH"]);
        scratch.set_env("PATH", path);

        let mut disks = Vec::new();
        if namespaces.is_some() {
            let tasks = options.tasks;
            disks.push(Disk::create(&root_disk, 32 + tasks / 2, 4000 + tasks * 100));
            disks.push(Disk::create(
                &scratch.repo,
                24 + tasks / 6,
                2000 + tasks * 40,
            ));
        }
        let machine = Self {
            scratch,
            disks,
            namespaces,
            daemons: Default::default(),
            log_starts: Default::default(),
        };
        let scratch = &machine.scratch;
        let gitconfig = scratch.home.join(".gitconfig");
        // Git keeps its defaults, among them its upkeep in the background.
        fs::write(&gitconfig, GIT_CONFIG).unwrap();
        let tmp = scratch.dir.join("tmp");
        for path in [
            &root_disk,
            &scratch.repo,
            &scratch.home,
            &scratch.out,
            &gitconfig,
            &tmp,
        ] {
            machine.give_to_user(path);
        }
        machine
            .sh(&root_disk, "mkdir -p root/tasks/queued")
            .unwrap();
        machine
    }

    pub fn bin(&self, name: &str) -> PathBuf {
        self.scratch.dir.join("bin").join(name)
    }

    pub fn give_to_user(&self, path: &Path) {
        if geteuid().is_root() {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    /// A program that the user runs at home.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.scratch.command(program);
        command.current_dir(&self.scratch.home);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Runs a bash snippet as the user. It gives the output, or all that a failure printed.
    pub fn sh(&self, folder: &Path, script: &str) -> Result<String, String> {
        let mut command = self.command("bash");
        command.args(["-ec", script]).current_dir(folder);
        let output = command.output().map_err(|error| error.to_string())?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        if output.status.success() {
            return Ok(stdout.trim_end().to_owned());
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        Err(format!("{}: {stdout}{}", output.status, stderr.trim_end()))
    }

    /// The ids of the task files in a folder of the root.
    pub fn tasks_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.scratch.root.join("tasks").join(folder));
        let names = entries.into_iter().flatten().flatten();
        names
            .filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".yaml")?.into()))
            .collect()
    }

    /// The whole lines of a task's journal.
    pub fn events(&self, id: &str) -> Vec<Value> {
        let path = self.scratch.root.join(format!("runs/{id}/events.jsonl"));
        let text = fs::read_to_string(path).unwrap_or_default();
        let lines = text
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        lines.filter_map(|line| line.parse().ok()).collect()
    }

    pub fn daemon_log(&self, number: usize) -> PathBuf {
        self.scratch.dir.join(format!("daemon-{number}.log"))
    }

    /// Starts each daemon that is not running.
    pub fn start_daemons(&mut self) {
        for number in 0..DAEMONS {
            if self.daemons[number].is_some() {
                continue;
            }
            let path = self.daemon_log(number);
            let log = File::options()
                .create(true)
                .append(true)
                .open(path)
                .unwrap();
            self.log_starts[number] = log.metadata().unwrap().len() as usize;
            let mut command = self.command(self.bin("galley"));
            command
                .args(["daemon", "run", "--max-concurrent-tasks", "3"])
                .args(["--poll-interval", "2s"])
                .envs(std::env::var_os("GALLEY_LOG").map(|level| ("GALLEY_LOG", level)))
                .stdout(log.try_clone().unwrap())
                .stderr(log);
            self.daemons[number] = Some(command.spawn().unwrap());
        }
    }

    /// How each daemon ended that has done so by itself, except by refusing to start on a full disk.
    pub fn take_exits(&mut self) -> Vec<ExitStatus> {
        let mut exits = Vec::new();
        for number in 0..DAEMONS {
            let daemon = self.daemons[number].as_mut();
            let Some(exit) = daemon.and_then(|child| child.try_wait().unwrap()) else {
                continue;
            };
            self.daemons[number] = None;
            let log = fs::read(self.daemon_log(number)).unwrap();
            let said = String::from_utf8_lossy(&log[self.log_starts[number]..]);
            if said.contains("Watching") || !said.contains("No space left on device") {
                exits.push(exit);
            }
        }
        exits
    }

    /// Signals a daemon alone, and waits until it is gone.
    pub fn end_daemon(&mut self, number: usize, signal: Signal) {
        if let Some(mut daemon) = self.daemons[number].take() {
            kill_process(Pid::from_child(&daemon), signal).unwrap();
            wait_until("a daemon to end", || daemon.try_wait().unwrap().is_some());
        }
    }

    /// Ends every program of the user, and leaves both disks with only what had reached them.
    pub fn cut_power(&mut self) {
        // The daemons go first, or they would see their agents die.
        for daemon in self.daemons.iter_mut().flatten() {
            daemon.kill().unwrap();
        }
        let namespaces = self.namespaces.as_ref().expect("there are disks");
        wait_until("the user's programs to end", || {
            let processes = namespaces.processes_of(NOBODY);
            // They are stopped first for the same reason. One that has ended meanwhile is no error.
            for signal in [Signal::STOP, Signal::KILL] {
                for pid in &processes {
                    kill_process(*pid, signal).ok();
                }
            }
            processes.is_empty()
        });
        for number in 0..DAEMONS {
            self.end_daemon(number, Signal::KILL);
        }
        self.disks.iter().for_each(Disk::copy_image);
        self.disks.iter_mut().for_each(Disk::mount_copy);
    }

    /// The command lines of the programs that Galley has left running.
    pub fn leftovers(&self) -> Vec<String> {
        let all = self.scratch.sh("ps -Aww -o uid= -o state= -o args=");
        let folder = self.scratch.dir.to_str().unwrap();
        let is_left = |line: &&str| {
            let mut fields = line.split_whitespace();
            let is_users = fields.next() == Some(&NOBODY.to_string());
            let has_ended = fields.next().is_some_and(|state| state.starts_with('Z'));
            !has_ended && (line.contains(folder) || is_users && self.namespaces.is_some())
        };
        all.lines().filter(is_left).map(str::to_owned).collect()
    }

    /// Leaves the folder for a person to look at, and gives its path.
    pub fn keep(self) -> String {
        let folder = self.scratch.dir.display().to_string();
        std::mem::forget(self);
        folder
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        for number in 0..DAEMONS {
            self.end_daemon(number, Signal::KILL);
        }
        for disk in &self.disks {
            disk.unmount();
        }
    }
}
