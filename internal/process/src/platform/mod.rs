//! What differs between systems: the process table, the second mark, and staying awake.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::Duration;

use galley_contract::{OrLog, one_line};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, WaitId, WaitIdOptions, setsid, waitid};

use crate::Ending;
use crate::mark::Mark;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
use linux as system;
#[cfg(not(target_os = "linux"))]
mod macos;
#[cfg(not(target_os = "linux"))]
use macos as system;
#[cfg(any(test, not(target_os = "linux")))]
mod ps;

pub use system::{INHIBITOR, Moment, processes};

/// A pid and a start time, which together name one process for good.
pub type Identity = (i32, u64);

/// One living process. Each system adds `names` and `signal`.
#[derive(Debug)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    /// Whether it carries the mark that was asked about.
    pub marked: bool,
    /// When it started, in a form that is only good for comparing.
    started: u64,
    pub runnable: bool,
    pub cpu: Duration,
    /// The processor time of the children it has waited for, where the system tells.
    pub reaped_cpu: Duration,
    /// Linux: the kernel's short name for it. Elsewhere: its arguments and environment.
    description: String,
}

impl Process {
    pub fn identity(&self) -> Identity {
        (self.pid, self.started)
    }

    /// The name of its program, without the folder and without any argument.
    pub fn name(&self) -> String {
        let names = self.names();
        let program = names.iter().find_map(|name| name.split_whitespace().next());
        let name = Path::new(program.unwrap_or_default()).file_name();
        one_line(&name.unwrap_or_default().to_string_lossy(), 60)
    }
}

/// Starts `command` as the leader of a new process group with no controlling terminal, and gives it
/// `lasting` as a mark that outlives its environment, where the system has a place for one.
pub fn spawn(command: &mut Command, lasting: Option<Mark>) -> io::Result<Child> {
    static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        !matches!(
            rustix::fs::open("/dev/tty", flags, Mode::empty()),
            Err(Errno::NXIO | Errno::NOENT)
        )
    });
    if lasting.is_none() && !*HAS_TERMINAL {
        // With no code to run in the child, the standard library need not copy our address space.
        return command.process_group(0).spawn();
    }
    let prepare = move || {
        setsid()?;
        if let Some(mark) = lasting {
            system::take_mark(mark);
        }
        Ok(())
    };
    // SAFETY: between fork and exec `prepare` only makes system calls; it takes no lock and
    // allocates nothing.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(prepare)
    };
    command.spawn()
}

/// A descriptor that becomes readable when our child `pid` exits. The child is not reaped.
pub fn exit_notice(pid: Pid) -> io::Result<OwnedFd> {
    system::exit_notice(pid).map_or_else(|| exit_notice_by_thread(pid), Ok)
}

/// How our child `pid` ended, if it has. It is not reaped.
pub fn ending(pid: Pid) -> Option<Ending> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
    let status = waitid(WaitId::Pid(pid), options).or_log("ask how a program ended")??;
    match status.exit_status() {
        Some(code) => Some(Ending::Exited(code)),
        None => status.terminating_signal().map(Ending::Signalled),
    }
}

fn exit_notice_by_thread(pid: Pid) -> io::Result<OwnedFd> {
    let (reader, writer) = io::pipe()?;
    std::thread::Builder::new()
        .name("await-exit".into())
        .spawn(move || {
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            retry_on_intr(|| waitid(WaitId::Pid(pid), options)).or_log("wait for a program");
            drop(writer);
        })?;
    Ok(reader.into())
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::Stdio;

    use super::*;

    #[test]
    fn the_portable_exit_notice_waits_for_the_exit_and_leaves_the_status() {
        let mut child = Command::new("sh")
            .args(["-c", "read _; exit 7"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let notice = exit_notice_by_thread(Pid::from_child(&child)).unwrap();
        let mut fds = [rustix::event::PollFd::new(
            &notice,
            rustix::event::PollFlags::IN,
        )];
        let briefly = Duration::from_millis(50).try_into().unwrap();
        assert_eq!(rustix::event::poll(&mut fds, Some(&briefly)), Ok(0));

        drop(child.stdin.take());
        std::fs::File::from(notice)
            .read_to_end(&mut Vec::new())
            .unwrap();
        assert_eq!(child.try_wait().unwrap().unwrap().code(), Some(7));
    }
}
