//! The command line, and checking what it says.

use std::path::PathBuf;

use galley_contract::{Error, TemporalFault, TemporalSettings, job_remote_fault, slug};

use crate::Result;

/// Run Galley's agents and checks on this machine, for daemons on others
///
/// It takes jobs from a Temporal queue, and their files from a git remote. Whoever can start a job
/// there and push to that remote can run any command as this user.
///
/// On SIGTERM or Ctrl-C it takes no more jobs, and exits once those that it has are done. A second
/// Ctrl-C, or SIGQUIT, ends them at once and sends their work home.
#[derive(Debug, clap::Parser)]
#[command(name = "galley-worker", version)]
pub struct Args {
    /// A git remote whose jobs it runs, spelled as in `workers.remote`. Repeat it for several
    #[arg(long = "remote", value_name = "GIT_URL", required = true)]
    remotes: Vec<String>,
    /// Temporal's gRPC port, which is not the HTTP port that the daemon uses
    #[arg(long, value_name = "HOST:PORT", default_value = "localhost:7233")]
    address: String,
    /// Temporal's namespace
    #[arg(long, value_name = "NAME", default_value = TemporalSettings::DEFAULT_NAMESPACE)]
    namespace: String,
    /// The queue to take jobs from
    #[arg(long, value_name = "NAME", default_value = TemporalSettings::DEFAULT_QUEUE)]
    queue: String,
    /// How many jobs it runs at once
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=256))]
    pub slots: u16,
    /// The name under which daemons show it [default: this machine's]
    #[arg(long)]
    name: Option<String>,
    /// The folder for its clones and checkouts [default: ~/.galley-worker]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// A file that holds an API key for Temporal
    #[arg(long, value_name = "FILE")]
    api_key_file: Option<PathBuf>,
    /// A PEM file of the authorities that may sign Temporal's certificate [default: the system's]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A PEM file with a client certificate
    #[arg(long, value_name = "FILE")]
    cert_file: Option<PathBuf>,
    /// A PEM file with that certificate's private key
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// Let an http:// address lead to another machine
    #[arg(long)]
    allow_plain_http: bool,
    /// Log each program that it starts
    #[arg(short, long)]
    pub verbose: bool,
}

impl Args {
    pub fn temporal(&self) -> Result<TemporalSettings> {
        let settings = TemporalSettings {
            address: self.address.clone(),
            namespace: self.namespace.clone(),
            queue: self.queue.clone(),
            api_key_file: self.api_key_file.clone(),
            ca_file: self.ca_file.clone(),
            cert_file: self.cert_file.clone(),
            key_file: self.key_file.clone(),
            allow_plain_http: self.allow_plain_http,
        };
        let Some(fault) = settings.fault() else {
            return Ok(settings);
        };
        Err(Error::invalid(fault.to_string()).hint(match fault {
            TemporalFault::Address => "Write it as in `--address localhost:7233`",
            TemporalFault::PlainHttp => {
                "Use https://, or on a private network add `--allow-plain-http`"
            }
            TemporalFault::UnusedCertificate => "Use https://",
            TemporalFault::HalfACertificate => "Give both `--cert-file` and `--key-file`",
            TemporalFault::Namespace => "Correct `--namespace`",
            TemporalFault::Queue => "Correct `--queue`",
        }))
    }

    pub fn remotes(&self) -> Result<&[String]> {
        match self.remotes.iter().find_map(|it| job_remote_fault(it)) {
            Some(fault) => Err(Error::invalid(format!("the remote {fault}"))
                .hint("Write it as in `--remote git@example.com:team/project.git`")),
            None => Ok(&self.remotes),
        }
    }

    pub fn name(&self) -> Result<String> {
        let Some(name) = &self.name else {
            let machine = slug(&rustix::system::uname().nodename().to_string_lossy());
            return Ok(if machine.is_empty() {
                "worker".into()
            } else {
                machine
            });
        };
        if name.is_empty() || name.len() > 64 || slug(name) != *name {
            return Err(Error::invalid(format!("{name:?} cannot name a worker"))
                .hint("Use up to 64 letters and digits, with '.', '_' or '-' between them"));
        }
        Ok(name.clone())
    }

    pub fn root(&self) -> Result<PathBuf> {
        let in_home = || Some(std::env::home_dir()?.join(".galley-worker"));
        let root = self.root.clone().or_else(in_home);
        root.ok_or_else(|| Error::needs_user("HOME is not set").hint("Name a folder with `--root`"))
    }
}
