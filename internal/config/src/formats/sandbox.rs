//! The `sandbox` section of environment.yaml and daemon.yaml.

use std::path::Path;

use galley_contract::{SandboxMode, one_line};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Diagnostic, expand_path};

/// A program that can use one of these sockets can start others outside the sandbox.
const ESCAPES: [&str; 6] = [
    "docker.sock",
    "podman.sock",
    "containerd.sock",
    "bus",
    "dbus",
    "system_bus_socket",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-shorthand" = "mode"))]
pub struct SandboxSpec {
    /// `auto` takes the strongest sandbox that starts, and `full` refuses a partial one. Default:
    /// auto if another key is set here, and otherwise off.
    pub mode: Option<SandboxMode>,
    /// Further hosts to reach: NAME, NAME:PORT, *.NAME or *.
    pub hosts: Option<Vec<String>>,
    /// Ports of this machine's loopback to reach, such as 5432.
    #[schemars(inner(range(min = 1024, max = 65535)))]
    pub ports: Option<Vec<u16>>,
    /// Further files and folders to read. Not in a repository's own profile.
    #[schemars(extend("x-kind" = "paths"))]
    pub read: Option<Vec<String>>,
    /// Further files, folders and sockets to write. Not in a repository's own profile.
    #[schemars(extend("x-kind" = "paths"))]
    pub write: Option<Vec<String>>,
    /// The names of further variables to pass on. Not in a repository's own profile.
    pub env: Option<Vec<String>>,
}

impl SandboxSpec {
    pub(crate) fn problems(&self) -> Vec<Diagnostic> {
        let mut problems = Vec::new();
        for (key, host) in entries("hosts", &self.hosts) {
            if !galley_sandbox::is_host_pattern(host) {
                let message = format!("`{}` is not the name of a host", one_line(host, 80));
                let fix = "write NAME, NAME:PORT, *.NAME or *, with no scheme and no path";
                problems.push(Diagnostic::new(key, message, fix));
            }
        }
        for (key, path) in entries("read", &self.read).chain(entries("write", &self.write)) {
            if expand_path(path, None).is_err() {
                let message = format!("`{}` is not an absolute path", one_line(path, 80));
                problems.push(Diagnostic::new(key, message, "start it with `/` or `~/`"));
            }
        }
        for (key, name) in entries("env", &self.env) {
            let start = name.strip_suffix('*').unwrap_or(name);
            if start.is_empty() || !start.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                let message = "this is not the name of a variable";
                let fix = "write NAME or PREFIX*; a value belongs under the profile's own `env`";
                problems.push(Diagnostic::new(key, message, fix));
            }
        }
        problems
    }

    pub(crate) fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for (key, path) in entries("read", &self.read).chain(entries("write", &self.write)) {
            if ESCAPES.iter().any(|name| Path::new(path).ends_with(name)) {
                let message = format!(
                    "`{}` lets a run start programs outside, which undoes the sandbox",
                    one_line(path, 80)
                );
                let fix = "start the server yourself, and list its port under `ports`";
                warnings.push(Diagnostic::new(key, message, fix));
            }
        }
        warnings
    }

    /// An error for each key that a repository's own profile may not set, so that no merged change
    /// can open the user's files.
    pub(crate) fn shared_profile_faults(&self) -> Vec<Diagnostic> {
        let refused = [
            ("mode", "mode: off", self.mode == Some(SandboxMode::Off)),
            ("read", "read", self.read.is_some()),
            ("write", "write", self.write.is_some()),
            ("env", "env", self.env.is_some()),
        ];
        let mut faults = Vec::new();
        for (key, shown, is_set) in refused {
            if is_set {
                let message = format!(
                    "`sandbox.{shown}` is refused in a repository's own profile, which may only \
                     turn the sandbox on and set `hosts` and `ports`"
                );
                let fix = "move it to daemon.yaml, or to your own profile for this repository; \
                           `galley profile resolve` says where that is";
                faults.push(Diagnostic::new(format!("sandbox.{key}"), message, fix));
            }
        }
        faults
    }
}

/// Each item of a list, with its key.
fn entries<'a>(
    name: &'a str,
    list: &'a Option<Vec<String>>,
) -> impl Iterator<Item = (String, &'a String)> {
    let items = list.iter().flatten().enumerate();
    items.map(move |(index, item)| (format!("sandbox.{name}[{index}]"), item))
}
