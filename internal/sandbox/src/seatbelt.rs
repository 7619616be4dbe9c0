//! The profile for `sandbox-exec` on macOS. It has only been tested as text.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::mounts::{Kind, Mount};
use crate::variables::Variables;

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.logd")
  (global-name "com.apple.trustd.agent"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

/// `F_MAKECOMPRESSED` and `F_TRANSFEREXTENTS` write through a descriptor that is open for reading.
const LAST: &str = r#"(deny system-fcntl (fcntl-command 80 110))
(deny file-write* (subpath (param "GIT_LINK")))
(deny file-write-unlink (literal (param "WORKTREE")))
"#;

/// A profile and its parameters. Paths are parameters, so that no name can change the rules.
pub(crate) struct Profile {
    text: String,
    parameters: Vec<OsString>,
}

impl Profile {
    pub fn new(mounts: &[Mount], worktree: &Path) -> Self {
        let mut text = BASE.to_owned();
        let mut parameters = vec![
            parameter("WORKTREE", worktree),
            parameter("GIT_LINK", &worktree.join(".git")),
        ];
        for (number, mount) in mounts.iter().enumerate() {
            let name = format!("PATH_{number}");
            let filter = format!("(subpath (param \"{name}\"))");
            text += &format!("(allow file-read* file-map-executable {filter})\n");
            if mount.is_writable() {
                text += &format!("(allow file-write* {filter})\n");
            }
            if mount.kind == Kind::WriteAndConnect {
                text += &format!("(allow network-bind (local unix-socket {filter}))\n");
                text += &format!("(allow network-outbound (remote unix-socket {filter}))\n");
            }
            parameters.push(parameter(&name, &mount.source));
        }
        text += LAST;
        Self { text, parameters }
    }

    /// A command that still needs the program and its arguments.
    pub fn command(&self, variables: &Variables) -> Command {
        let mut command = Command::new("/usr/bin/sandbox-exec");
        command.arg("-p").arg(&self.text).args(&self.parameters);
        command.arg("--").env_clear().envs(variables);
        command
    }
}

fn parameter(name: &str, path: &Path) -> OsString {
    let mut argument = OsString::from(format!("-D{name}="));
    argument.push(path);
    argument
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_denies_by_default_and_holds_no_path() {
        let mount = |path: &str, kind| Mount {
            source: path.into(),
            target: path.into(),
            kind,
            is_link: false,
        };
        let odd = "/work \"tree\")";
        let mounts = [mount("/tools", Kind::Read), mount(odd, Kind::Write)];
        let Profile { text, parameters } = Profile::new(&mounts, Path::new(odd));

        assert!(text.starts_with("(version 1)\n(deny default)\n"));
        assert!(text.ends_with(LAST));
        assert_eq!(text.matches('(').count(), text.matches(')').count());
        assert!(!text.contains("tree"));
        assert!(!text.contains(r#"(allow file-write* (subpath (param "PATH_0")))"#));
        assert!(text.contains(r#"(allow file-write* (subpath (param "PATH_1")))"#));
        assert_eq!(parameters[2], "-DPATH_0=/tools");
        assert_eq!(parameters[3], format!("-DPATH_1={odd}").as_str());
    }
}
