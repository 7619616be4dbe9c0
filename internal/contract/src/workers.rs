//! Where a task's jobs go when they do not run on this machine.

use std::net::IpAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The Temporal server that hands jobs to workers, and the git remote that carries their files.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WorkersSettings {
    pub temporal: TemporalSettings,
    pub remote: String,
    /// How long a worker may be silent before its job goes to another.
    pub lost_after_ms: u64,
}

/// How to reach a Temporal server. It names the files that hold keys, and never a key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct TemporalSettings {
    pub address: String,
    pub namespace: String,
    pub queue: String,
    pub api_key_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub allow_plain_http: bool,
}

/// What is wrong with one of the [`TemporalSettings`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TemporalFault {
    #[error("the address is not HOST:PORT, with or without http:// or https:// in front")]
    Address,
    #[error("the address is plain HTTP to another machine, which anyone on the way can change")]
    PlainHttp,
    #[error("certificates are named, but the address is plain HTTP")]
    UnusedCertificate,
    #[error("a client certificate and its private key are needed together")]
    HalfACertificate,
    #[error("a namespace's name has only letters, digits, '.', '_' and '-'")]
    Namespace,
    #[error("a queue's name has only letters, digits, '.', '_' and '-'")]
    Queue,
}

impl TemporalSettings {
    pub const DEFAULT_NAMESPACE: &str = "default";
    pub const DEFAULT_QUEUE: &str = "galley";

    /// The address with its scheme. One that has none gets TLS, unless it is this machine's and no
    /// certificate is named.
    pub fn url(&self) -> String {
        let address = self.address.trim_end_matches('/');
        if address.contains("://") {
            address.to_owned()
        } else if self.is_loopback() && !self.names_certificates() {
            format!("http://{address}")
        } else {
            format!("https://{address}")
        }
    }

    pub fn uses_tls(&self) -> bool {
        self.url().starts_with("https://")
    }

    pub fn is_loopback(&self) -> bool {
        self.host().is_some_and(|host| {
            host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        })
    }

    /// The first thing that is wrong with these settings, if anything is.
    pub fn fault(&self) -> Option<TemporalFault> {
        if self.host().is_none() {
            Some(TemporalFault::Address)
        } else if !self.uses_tls() && self.names_certificates() {
            Some(TemporalFault::UnusedCertificate)
        } else if !self.uses_tls() && !self.is_loopback() && !self.allow_plain_http {
            Some(TemporalFault::PlainHttp)
        } else if self.cert_file.is_some() != self.key_file.is_some() {
            Some(TemporalFault::HalfACertificate)
        } else if !is_name(&self.namespace) {
            Some(TemporalFault::Namespace)
        } else if !is_name(&self.queue) {
            Some(TemporalFault::Queue)
        } else {
            None
        }
    }

    fn names_certificates(&self) -> bool {
        self.ca_file.is_some() || self.cert_file.is_some()
    }

    /// `None` unless the address is a host and perhaps a port, with nothing else but a scheme.
    fn host(&self) -> Option<&str> {
        let address = self.address.trim_end_matches('/');
        let authority = match address.split_once("://") {
            Some(("http" | "https", authority)) => authority,
            Some(_) => return None,
            None => address,
        };
        let host = match authority.rsplit_once(':') {
            Some((host, port)) if port.parse::<u16>().is_ok() => host,
            _ => authority,
        };
        match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(ip) => ip.parse::<IpAddr>().is_ok().then_some(ip),
            None => is_name(host).then_some(host),
        }
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= 200
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(crate::id::is_name_character)
}

/// Why `remote` cannot carry jobs, if it cannot. It is written to journals and to Temporal.
pub fn job_remote_fault(remote: &str) -> Option<&'static str> {
    let (scheme, rest) = remote.split_once("://").unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    let has_login = authority
        .rsplit_once('@')
        .is_some_and(|(login, _)| login.contains(':') || scheme.starts_with("http"));
    if has_login {
        Some("holds a login, which belongs in git's credential helper")
    } else if remote.starts_with('-')
        || remote.contains(crate::is_unprintable)
        || !(remote.contains(':') || remote.starts_with('/'))
    {
        Some("is neither a git URL nor an absolute path")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(address: &str) -> TemporalSettings {
        TemporalSettings {
            address: address.into(),
            namespace: "default".into(),
            queue: "galley".into(),
            ..TemporalSettings::default()
        }
    }

    #[test]
    fn only_loopback_gets_plain_http_without_being_allowed_it() {
        for (address, url) in [
            ("localhost:7243", "http://localhost:7243"),
            ("[::1]:7243", "http://[::1]:7243"),
            ("http://127.0.0.2:1/", "http://127.0.0.2:1"),
            ("temporal.example:7243", "https://temporal.example:7243"),
            ("localhost.example", "https://localhost.example"),
        ] {
            assert_eq!(at(address).url(), url);
            assert_eq!(at(address).fault(), None, "{address}");
        }
        let mut plain = at("http://127.0.0.1.example:7243");
        assert_eq!(plain.fault(), Some(TemporalFault::PlainHttp));
        plain.allow_plain_http = true;
        assert_eq!(plain.fault(), None);
        for address in [
            "",
            "http://localhost:1@host.example",
            "grpc://localhost:1",
            "localhost:1/api",
            "localhost:99999",
        ] {
            let fault = at(address).fault();
            assert_eq!(fault, Some(TemporalFault::Address), "{address}");
        }
    }

    #[test]
    fn a_remote_is_a_url_with_no_login() {
        for remote in [
            "git@host.example:a/b.git",
            "ssh://git@host.example/a",
            "https://host.example/a@b",
            "/srv/a.git",
        ] {
            assert_eq!(job_remote_fault(remote), None, "{remote}");
        }
        for remote in [
            "origin",
            "--upload-pack=a:b",
            "https://token@host.example/a",
            "ssh://me:word@host.example/a",
        ] {
            assert!(job_remote_fault(remote).is_some(), "{remote}");
        }
    }
}
