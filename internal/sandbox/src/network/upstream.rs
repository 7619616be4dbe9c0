//! The user's own proxy, through which the sandbox's connections go on.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Uri;
use percent_encoding::percent_decode_str;

use super::rules::Destination;
use crate::Spec;

pub(super) struct Upstream {
    pub address: Destination,
    /// The header that logs in, with its line ending, or nothing.
    pub login_header: String,
}

pub(super) struct Upstreams {
    for_tunnels: Option<Upstream>,
    for_plain: Option<Upstream>,
    /// The domains of `NO_PROXY`.
    direct: Vec<String>,
}

impl Upstreams {
    pub fn of(spec: &Spec) -> Self {
        let value = |name: &str| {
            let value = spec.variable(name);
            value.or(spec.variable(&name.to_uppercase()))?.to_str()
        };
        let direct = value("no_proxy").unwrap_or_default().split(',');
        let domain = |entry: &str| {
            entry
                .trim()
                .trim_start_matches("*.")
                .trim_matches('.')
                .into()
        };
        Self {
            for_tunnels: value("https_proxy").and_then(Upstream::parse),
            for_plain: value("http_proxy").and_then(Upstream::parse),
            direct: direct.map(domain).collect(),
        }
    }

    pub fn choose(&self, destination: &Destination, is_tunnel: bool) -> Option<&Upstream> {
        let host = format!(".{}", destination.host);
        let covers = |it: &String| it == "*" || host.ends_with(&format!(".{}", it.to_lowercase()));
        if self.direct.iter().any(covers) {
            None
        } else if is_tunnel {
            self.for_tunnels.as_ref()
        } else {
            self.for_plain.as_ref()
        }
    }
}

impl Upstream {
    fn parse(url: &str) -> Option<Self> {
        let uri = url.parse::<Uri>().ok();
        let Some(uri) = uri.filter(|uri| matches!(uri.scheme_str(), None | Some("http"))) else {
            tracing::warn!("the sandbox ignores a proxy whose URL does not start with http://");
            return None;
        };
        let login_header = match uri.authority()?.as_str().rsplit_once('@') {
            Some((login, _)) => {
                let login: Vec<u8> = percent_decode_str(login).collect();
                let encoded = BASE64_STANDARD.encode(login);
                format!("Proxy-Authorization: Basic {encoded}\r\n")
            }
            None => String::new(),
        };
        Some(Self {
            address: Destination::of(&uri)?,
            login_header,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_proxy_address_is_read_or_refused() {
        let samples = ["http://a:b%40c@proxy.example:3128/", "proxy:8080"];
        galley_testkit::fuzz(&samples, |text| {
            Upstream::parse(text);
        });
    }
}
