//! HTTP with a token, for the forges that Galley calls itself.

use std::ffi::OsStr;
use std::io::Read;
use std::net::IpAddr;
use std::sync::Arc;

use galley_contract::decode_text;
use serde_json::Value;
use ureq::http::{HeaderValue, Request};
use ureq::tls::{RootCerts, TlsConfig};

use crate::error::{Error, Result};
use crate::http::Response;
use crate::{Options, Remote};

const MAX_ANSWER_BYTES: u64 = 64 << 20;

/// The token in `variable`, unless that is unset or blank.
pub(crate) fn token<'a>(options: &'a Options, variable: &str) -> Option<&'a str> {
    let value = options.environment.get(OsStr::new(variable))?.to_str()?;
    Some(value.trim()).filter(|token| !token.is_empty())
}

/// A connection to one host. It follows no redirect, so the token stays with that host.
pub(crate) struct Transport {
    agent: ureq::Agent,
    authorization: HeaderValue,
}

impl Transport {
    /// `authorization` is the header that holds the token from `variable`.
    pub fn new(
        remote: &Remote,
        options: &Options,
        variable: &str,
        authorization: String,
    ) -> Result<Self> {
        let host = remote.host.split(':').next().unwrap_or_default();
        let loopback = host == "localhost"
            || host
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback());
        if remote.plain_http && !loopback {
            return Err(Error::setup(
                format!("the token would reach {host} unencrypted"),
                "Use an https or ssh remote",
            ));
        }
        let Ok(mut authorization) = HeaderValue::try_from(authorization) else {
            let cause = format!("{variable} holds characters that no token has");
            return Err(Error::setup(cause, "Set it again"));
        };
        authorization.set_sensitive(true);
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc"
        )]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        // The system's own roots, since a company's server is often signed by the company.
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(crypto);
        let config = ureq::Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(options.timeout))
            .user_agent(concat!("galley/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build());
        let config = if loopback { config.proxy(None) } else { config };
        Ok(Self {
            agent: config.build().new_agent(),
            authorization,
        })
    }

    /// Sends one request. `url` must be built from the remote, and never taken from an answer.
    pub fn send(&self, method: &str, url: &str, body: Option<&Value>) -> Result<Response> {
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header("Authorization", &self.authorization)
            .header("Accept", "application/json");
        let sent = match body {
            Some(body) => {
                let request = request
                    .header("Content-Type", "application/json")
                    .body(body.to_string());
                request.map(|request| self.agent.run(request))
            }
            None => request.body(()).map(|request| self.agent.run(request)),
        };
        let sent = sent.map_err(|error| {
            Error::setup(
                format!("the remote's URL cannot be used: {error}"),
                "Correct the remote",
            )
        })?;
        let (head, body) = sent
            .map_err(|error| Error::Unavailable(error.to_string()))?
            .into_parts();
        let mut bytes = Vec::new();
        let read = body
            .into_reader()
            .take(MAX_ANSWER_BYTES)
            .read_to_end(&mut bytes);
        read.map_err(|error| Error::Unavailable(error.to_string()))?;
        let headers = head
            .headers
            .iter()
            .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
        Ok(Response {
            status: head.status.as_u16(),
            headers: headers.collect(),
            body: decode_text(&bytes).text,
        })
    }
}
