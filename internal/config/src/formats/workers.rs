//! The `workers` section of daemon.yaml and of the root's environment profile.

use std::path::PathBuf;
use std::time::Duration;

use galley_contract::{TemporalFault, TemporalSettings, job_remote_fault};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Diagnostic, Interval, expand_path};

/// A worker reports once a second, and has to be able to miss a few.
const MIN_LOST_AFTER: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkersSpec {
    /// The Temporal server that hands out the jobs.
    pub temporal: Option<TemporalSpec>,
    /// The URL of a private git remote that you and the workers can push to. It holds unreviewed
    /// work.
    pub remote: Option<String>,
    /// How long a worker may be silent before its job goes to another. Default: 1m.
    pub lost_after: Option<Interval>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["address"]))]
pub struct TemporalSpec {
    /// The server's HTTP port, such as `https://temporal.example.com:7243`.
    pub address: String,
    /// Default: default.
    pub namespace: Option<String>,
    /// The queue that the workers poll. Default: galley.
    pub queue: Option<String>,
    /// A file that holds an API key.
    pub api_key_file: Option<String>,
    /// A PEM file of the authorities that may sign the server's certificate. Default: the system's.
    pub ca_file: Option<String>,
    /// A PEM file with a client certificate.
    pub cert_file: Option<String>,
    /// A PEM file with that certificate's private key.
    pub key_file: Option<String>,
    /// Whether `http://` may lead to another machine. Default: false.
    pub allow_plain_http: bool,
}

/// Where a task's agents and checks run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunOn {
    Local,
    Workers,
}

impl TemporalSpec {
    pub(crate) fn settings(&self) -> TemporalSettings {
        // A faulty path has been reported with the file that holds it.
        let file = |path: &Option<String>| {
            let path = path.as_deref()?;
            Some(expand_path(path, None).unwrap_or_else(|_| PathBuf::from(path)))
        };
        let or = |name: &Option<String>, default: &str| name.as_deref().unwrap_or(default).into();
        TemporalSettings {
            address: self.address.clone(),
            namespace: or(&self.namespace, TemporalSettings::DEFAULT_NAMESPACE),
            queue: or(&self.queue, TemporalSettings::DEFAULT_QUEUE),
            api_key_file: file(&self.api_key_file),
            ca_file: file(&self.ca_file),
            cert_file: file(&self.cert_file),
            key_file: file(&self.key_file),
            allow_plain_http: self.allow_plain_http,
        }
    }

    fn problems(&self) -> Vec<Diagnostic> {
        let mut problems = Vec::new();
        let mut add = |key: &str, message: String, fix: &str| {
            let key = format!("workers.temporal.{key}");
            problems.push(Diagnostic::new(key, message, fix));
        };
        if let Some(fault) = self.settings().fault() {
            let (key, fix) = match fault {
                TemporalFault::Address => ("address", "write it as in `localhost:7243`"),
                TemporalFault::PlainHttp => (
                    "address",
                    "use https://, or on a private network set `allow_plain_http: true`",
                ),
                TemporalFault::UnusedCertificate => ("address", "use https://"),
                TemporalFault::HalfACertificate => {
                    ("cert_file", "set both `cert_file` and `key_file`")
                }
                TemporalFault::Namespace => ("namespace", "correct the name"),
                TemporalFault::Queue => ("queue", "choose another name"),
            };
            add(key, fault.to_string(), fix);
        }
        for (key, path) in [
            ("api_key_file", &self.api_key_file),
            ("ca_file", &self.ca_file),
            ("cert_file", &self.cert_file),
            ("key_file", &self.key_file),
        ] {
            // The text is not quoted, since it may be the key itself.
            if path
                .as_ref()
                .is_some_and(|it| expand_path(it, None).is_err())
            {
                let message = format!("`{key}` is not the full path of a file");
                add(key, message, "write a path that starts with / or ~/");
            }
        }
        problems
    }
}

impl WorkersSpec {
    pub(crate) fn problems(&self) -> Vec<Diagnostic> {
        let temporal = self.temporal.iter();
        let mut problems: Vec<_> = temporal.flat_map(TemporalSpec::problems).collect();
        if let Some(fault) = self.remote.as_deref().and_then(job_remote_fault) {
            problems.push(Diagnostic::new(
                "workers.remote",
                format!("the remote {fault}"),
                "write it as in `git@example.com:team/project.git`",
            ));
        }
        if self.lost_after.is_some_and(|it| it.0 < MIN_LOST_AFTER) {
            problems.push(Diagnostic::new(
                "workers.lost_after",
                "`lost_after` is so short that workers would be given up by mistake",
                "write 5s or more",
            ));
        }
        problems
    }

    /// The error of having this section in a repository's `.galley/`.
    pub(crate) fn shared_profile_fault(&self) -> Option<Diagnostic> {
        (*self != Self::default()).then(|| {
            Diagnostic::new(
                "workers",
                "a repository's own profile cannot decide where your code is sent",
                "move `workers` to daemon.yaml, or to your own profile for this repository; \
                 `galley profile resolve` says where",
            )
        })
    }
}
