//! Which hosts and addresses a sandbox may reach.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use galley_contract::Error;
use http::Uri;
use http::uri::Authority;

use super::upstream::Upstreams;
use crate::Spec;

/// The package registries and download hosts that every run may reach, unless it has no network.
pub const PACKAGE_HOSTS: &[&str] = &[
    "index.crates.io",
    "static.crates.io",
    "static.rust-lang.org",
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "pypi.org",
    "files.pythonhosted.org",
    "proxy.golang.org",
    "sum.golang.org",
    "repo.maven.apache.org",
    "repo1.maven.org",
    "plugins.gradle.org",
    "services.gradle.org",
    "rubygems.org",
    "index.rubygems.org",
    "api.nuget.org",
    "repo.packagist.org",
    "github.com",
    "codeload.github.com",
    "raw.githubusercontent.com",
    "objects.githubusercontent.com",
    "release-assets.githubusercontent.com",
];

const WEB_PORTS: [u16; 2] = [80, 443];

/// A connection that the proxy did not make.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    /// A name or an address. It holds only letters, digits and `.-_:`.
    pub host: String,
    pub port: u16,
    pub reason: RefusalReason,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RefusalReason {
    NotListed,
    /// Only a pattern with `*` admits the host, and its address is not a public one.
    PrivateAddress,
    /// No setting admits such an address, because cloud machines serve their credentials there.
    LinkLocalAddress,
    NetworkDenied,
}

impl Refusal {
    /// The entry of `hosts` that would admit the connection, if any would.
    pub fn entry(&self) -> Option<String> {
        match self.reason {
            RefusalReason::LinkLocalAddress | RefusalReason::NetworkDenied => None,
            _ if WEB_PORTS.contains(&self.port) => Some(bracketed(&self.host)),
            _ => Some(format!("{}:{}", bracketed(&self.host), self.port)),
        }
    }
}

/// One sentence, with the setting that would allow the host.
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = bracketed(&self.host);
        write!(f, "The sandbox refused {host}:{}", self.port)?;
        match (self.entry(), self.reason) {
            (Some(entry), _) => write!(f, "; `sandbox: {{hosts: [\"{entry}\"]}}` allows it."),
            (None, RefusalReason::NetworkDenied) => write!(f, ", as the task denies the network."),
            (None, _) => write!(f, ", as its address is link-local."),
        }
    }
}

pub(super) fn bracketed(host: &str) -> String {
    if host.contains(':') {
        format!("[{host}]")
    } else {
        host.to_owned()
    }
}

/// A host, in lower case and without brackets, and a port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Destination {
    pub host: String,
    pub port: u16,
}

impl Destination {
    pub fn of(uri: &Uri) -> Option<Self> {
        let usual_port = if uri.scheme_str() == Some("http") {
            80
        } else {
            443
        };
        Some(Self {
            host: plain_host(uri.host()?)?,
            port: uri.port_u16().unwrap_or(usual_port),
        })
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|it: IpAddr| it.is_loopback())
    }
}

fn plain_host(host: &str) -> Option<String> {
    let host = host.trim_matches(['[', ']']).trim_end_matches('.');
    let is_plain = |it: char| it.is_ascii_alphanumeric() || ".-_:".contains(it);
    if host.is_empty() || host.len() > 253 || !host.chars().all(is_plain) {
        return None;
    }
    Some(host.to_ascii_lowercase())
}

/// Whether `text` can be an entry of [`Spec::hosts`].
///
/// An entry is `NAME`, `*.NAME` or `*`. It admits ports 80 and 443, or the one that follows a
/// colon.
pub fn is_host_pattern(text: &str) -> bool {
    Pattern::parse(text).is_some()
}

struct Pattern {
    host: HostPattern,
    port: Option<u16>,
}

enum HostPattern {
    Exact(String),
    /// The ending of a name with its dot, or nothing for any host.
    Ending(String),
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let authority: Authority = text.parse().ok()?;
        let port = match text.strip_prefix(authority.host())? {
            "" => None,
            rest => Some(rest.strip_prefix(':')?.parse().ok()?),
        };
        let host = match authority.host().strip_prefix("*.") {
            Some(domain) => HostPattern::Ending(format!(".{}", plain_host(domain)?)),
            None if authority.host() == "*" => HostPattern::Ending(String::new()),
            None => HostPattern::Exact(plain_host(authority.host())?),
        };
        Some(Self { host, port })
    }

    fn admits(&self, destination: &Destination) -> Option<Admission> {
        let ports = self
            .port
            .as_ref()
            .map_or(&WEB_PORTS[..], std::slice::from_ref);
        match &self.host {
            _ if !ports.contains(&destination.port) => None,
            HostPattern::Exact(host) if destination.host == *host => Some(Admission::ByName),
            HostPattern::Ending(end) if destination.host.ends_with(end) => {
                Some(Admission::IfPublic)
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Admission {
    IfPublic,
    ByName,
}

impl Admission {
    /// Says whether a host that was admitted in this way may be reached at `address`.
    pub fn check(self, address: IpAddr) -> Result<(), RefusalReason> {
        let address = match address.to_canonical() {
            IpAddr::V6(address) => translated(address).map_or(address.into(), IpAddr::V4),
            address => address,
        };
        let is_public = match address {
            IpAddr::V4(it) if it.is_link_local() => return Err(RefusalReason::LinkLocalAddress),
            IpAddr::V6(it) if it.is_unicast_link_local() => {
                return Err(RefusalReason::LinkLocalAddress);
            }
            IpAddr::V4(address) => is_public(address),
            // Only 2000::/3 is given out, and 2002::/16 wraps an IPv4 address.
            IpAddr::V6(address) => {
                matches!(address.segments()[0], 0x2000..=0x2001 | 0x2003..=0x3fff)
            }
        };
        if is_public || self == Self::ByName {
            Ok(())
        } else {
            Err(RefusalReason::PrivateAddress)
        }
    }
}

/// The IPv4 address that a NAT64 gateway would reach for `address`.
fn translated(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.octets() {
        [0, 0x64, 0xff, 0x9b, 0, 0, 0, 0, 0, 0, 0, 0, a, b, c, d] => Some([a, b, c, d].into()),
        _ => None,
    }
}

fn is_public(address: Ipv4Addr) -> bool {
    let is_reserved = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
    );
    !(is_reserved || address.is_private() || address.is_loopback())
}

/// What one sandbox may reach.
pub(crate) struct Rules {
    /// The ports of the host's loopback.
    pub ports: Vec<u16>,
    pub(super) upstreams: Upstreams,
    patterns: Vec<Pattern>,
    denies_network: bool,
}

impl Rules {
    pub fn of(spec: &Spec) -> Result<Self, Error> {
        let mut ports = Vec::new();
        let mut patterns = Vec::new();
        if !spec.denies_network {
            ports.extend(&spec.ports);
            let listed = spec.hosts.iter().map(String::as_str);
            for host in listed.chain(PACKAGE_HOSTS.iter().copied()) {
                patterns.push(Pattern::parse(host).ok_or_else(|| {
                    Error::invalid(format!("the sandbox's host {host:?} is not a host's name"))
                        .hint("Write `NAME`, `NAME:PORT`, `*.NAME` or `*`")
                })?);
            }
        }
        for url in &spec.model_urls {
            // The URL is not shown, because it may hold a password.
            let model = url.parse().ok().as_ref().and_then(Destination::of);
            let model = model.ok_or_else(|| Error::invalid("the model's endpoint is not a URL"))?;
            if model.is_loopback() {
                ports.push(model.port);
            }
            patterns.push(Pattern {
                host: HostPattern::Exact(model.host),
                port: Some(model.port),
            });
        }
        ports.sort_unstable();
        ports.dedup();
        Ok(Self {
            ports,
            upstreams: Upstreams::of(spec),
            patterns,
            denies_network: spec.denies_network,
        })
    }

    pub(super) fn admit(&self, destination: &Destination) -> Result<Admission, RefusalReason> {
        let admissions = self.patterns.iter().filter_map(|it| it.admits(destination));
        admissions.max().ok_or(if self.denies_network {
            RefusalReason::NetworkDenied
        } else {
            RefusalReason::NotListed
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admit(spec: &Spec, authority: &str) -> Result<Admission, RefusalReason> {
        let destination = Destination::of(&authority.parse().unwrap()).unwrap();
        Rules::of(spec).unwrap().admit(&destination)
    }

    #[test]
    fn a_host_is_admitted_by_its_whole_name_and_its_port() {
        let mut spec = Spec::new("/s", "/w");
        spec.hosts = ["A.test", "*.b.test", "c.test:8080"]
            .map(String::from)
            .into();
        assert_eq!(admit(&spec, "a.TEST.:443"), Ok(Admission::ByName));
        assert_eq!(admit(&spec, "x.y.b.test:80"), Ok(Admission::IfPublic));
        assert_eq!(admit(&spec, "c.test:8080"), Ok(Admission::ByName));
        for other in ["a.test:22", "xa.test:443", "xb.test:443", "c.test:443"] {
            assert_eq!(
                admit(&spec, other),
                Err(RefusalReason::NotListed),
                "{other}"
            );
        }
    }

    #[test]
    fn a_denied_network_leaves_only_the_model() {
        let mut spec = Spec::new("/s", "/w");
        spec.hosts = vec!["*".into()];
        spec.ports = vec![5432];
        spec.model_urls = vec!["https://model.test/v1".into(), "http://[::1]:8000".into()];
        spec.denies_network = true;
        assert_eq!(admit(&spec, "model.test:443"), Ok(Admission::ByName));
        let registry = format!("{}:443", PACKAGE_HOSTS[0]);
        assert_eq!(admit(&spec, &registry), Err(RefusalReason::NetworkDenied));
        assert_eq!(Rules::of(&spec).unwrap().ports, [8000]);
    }

    #[test]
    fn only_names_and_endings_are_patterns() {
        for good in ["*", "*:8080", "*.a.test", "a.test", "[::1]:80"] {
            assert!(is_host_pattern(good), "{good}");
        }
        for bad in [
            "",
            "https://a.test",
            "a.test/x",
            "a*.test",
            "u@a.test",
            "a:99999",
            "a b",
        ] {
            assert!(!is_host_pattern(bad), "{bad}");
        }
    }

    #[test]
    fn a_wildcard_reaches_only_public_addresses() {
        let check = |admission: Admission, text: &str| admission.check(text.parse().unwrap());
        let private = "127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 100.64.0.1 224.0.0.1 \
                       :: ::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::";
        for address in private.split(' ') {
            let refused = Err(RefusalReason::PrivateAddress);
            assert_eq!(check(Admission::IfPublic, address), refused, "{address}");
            assert_eq!(check(Admission::ByName, address), Ok(()), "{address}");
        }
        for address in ["169.254.1.1", "fe80::1", "::ffff:169.254.1.1"] {
            let refused = Err(RefusalReason::LinkLocalAddress);
            assert_eq!(check(Admission::ByName, address), refused, "{address}");
        }
        for address in ["203.0.113.5", "172.32.0.1", "2001:db8::1"] {
            assert_eq!(check(Admission::IfPublic, address), Ok(()), "{address}");
        }
    }

    #[test]
    fn any_pattern_is_read_or_refused() {
        let samples = ["*.example.com:443", "[::1]:80", "10.0.0.1"];
        galley_testkit::fuzz(&samples, |text| {
            is_host_pattern(text);
            if let Ok(uri) = text.parse() {
                Destination::of(&uri);
            }
        });
    }
}
