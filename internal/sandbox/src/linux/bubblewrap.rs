//! Starting and ending a bubblewrap sandbox.

use std::io;
use std::net::{Shutdown, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use fs_err as fs;
use galley_contract::{Error, OrLog};

use super::{ENTER, INIT, carry, messages};
use crate::Helper;
use crate::folder::RunFolder;
use crate::helper::cannot_start;
use crate::mounts::{Kind, Mount};
use crate::variables::Variables;

const START_LIMIT: Duration = Duration::from_secs(30);
/// A process that is stuck in the kernel keeps a sandbox alive, and must not hold the daemon up.
const END_LIMIT: Duration = Duration::from_secs(10);

/// `--die-with-parent` is not here, because it follows the thread that started bubblewrap. The
/// first process watches its connection to the daemon instead.
const OPTIONS: &str = "--unshare-user --unshare-pid --unshare-ipc --unshare-uts --unshare-net \
                       --unshare-cgroup-try --cap-drop ALL --new-session --as-pid-1 \
                       --dev /dev --proc /proc --ro-bind /proc/sys /proc/sys \
                       --symlink /tmp /var/tmp --chdir /";

/// A running sandbox. It ends, with all that is in it, when this is dropped or the daemon dies.
pub(crate) struct Bubblewrap {
    process: Child,
    connection: UnixStream,
    helper: Helper,
    folder: PathBuf,
}

/// Sockets that listen on the sandbox's loopback.
pub(crate) struct Listeners {
    pub proxy: TcpListener,
    pub forwarded: Vec<TcpListener>,
}

impl Bubblewrap {
    pub fn start(
        program: &Path,
        helper: &Helper,
        mounts: &[Mount],
        folder: &RunFolder,
        ports: &[u16],
    ) -> Result<(Self, Listeners), Error> {
        let (connection, far_end) = UnixStream::pair()?;
        connection.set_read_timeout(Some(START_LIMIT))?;
        // This socket's path is not mounted, so only programs outside can ask for a start.
        let requests = messages::with_socket_in(folder.path(), UnixListener::bind)?;
        let log = folder.path().join("bubblewrap.log");

        let mut command = Command::new(program);
        command.env_clear().process_group(0).current_dir("/");
        command.args(OPTIONS.split(' '));
        for mount in mounts {
            command.arg(match mount.kind {
                _ if mount.is_link => "--symlink",
                Kind::Read => "--ro-bind",
                Kind::Write | Kind::WriteAndConnect => "--bind",
            });
            command.arg(&mount.source).arg(&mount.target);
        }
        command.args(["--remount-ro", "/", "--"]);
        command.arg(fs::canonicalize(&helper.program)?);
        command.args(&helper.args).arg(INIT);
        command.args(ports.iter().map(u16::to_string));
        command.stdin(OwnedFd::from(far_end));
        command.stdout(OwnedFd::from(requests));
        command.stderr(fs::File::create(&log)?.into_file());
        let process = command
            .spawn()
            .map_err(|error| Error::transient(cannot_start(&command, &error).to_string()))?;
        // The command holds the far end, which would hide an early exit.
        drop(command);

        let sandbox = Self {
            process,
            connection,
            helper: helper.clone(),
            folder: folder.path().to_owned(),
        };
        match sandbox.receive_listeners() {
            Ok(listeners) => Ok((sandbox, listeners)),
            Err(error) => {
                drop(sandbox);
                let said = String::from_utf8_lossy(&fs::read(log)?).trim().to_owned();
                let cause = if said.is_empty() {
                    error.to_string()
                } else {
                    said
                };
                Err(Error::transient(format!(
                    "the sandbox did not start: {cause}"
                )))
            }
        }
    }

    fn receive_listeners(&self) -> io::Result<Listeners> {
        let received = messages::receive_descriptors(&self.connection)?;
        let mut forwarded: Vec<_> = received.into_iter().map(TcpListener::from).collect();
        let proxy = forwarded.pop().ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Listeners { proxy, forwarded })
    }

    /// A command that still needs the program and its arguments.
    pub fn command(&self, variables: &Variables) -> Command {
        let mut command = self.helper.command(ENTER);
        command.arg(&self.folder);
        carry(variables, &mut command);
        command
    }
}

impl Drop for Bubblewrap {
    fn drop(&mut self) {
        let closed = self.connection.shutdown(Shutdown::Both);
        closed.or_log("tell a sandbox to end");
        let began = Instant::now();
        while let Some(None) = self.process.try_wait().or_log("wait for bubblewrap") {
            if began.elapsed() > END_LIMIT {
                tracing::warn!("a sandbox did not end within {END_LIMIT:?}");
                self.process.kill().or_log("kill bubblewrap");
                self.process.wait().or_log("reap bubblewrap");
                return;
            }
            std::thread::sleep(Duration::from_micros(500).max(began.elapsed() / 8));
        }
    }
}
