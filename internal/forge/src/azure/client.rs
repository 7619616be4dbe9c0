//! Requests to Azure DevOps. This is the only place that sees the token.

use std::ffi::OsStr;
use std::io::Read;
use std::net::IpAddr;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use galley_contract::decode_text;
use galley_process::ProcessScope;
use serde_json::Value;
use ureq::http::{HeaderValue, Request};
use ureq::tls::{RootCerts, TlsConfig};

use crate::error::{Error, Result};
use crate::http::{Pacer, Response, required};
use crate::{Options, Remote};

const MAX_ANSWER_BYTES: u64 = 64 << 20;
const PERSONAL_TOKEN: &str = "AZURE_DEVOPS_EXT_PAT";
const PIPELINE_TOKEN: &str = "SYSTEM_ACCESSTOKEN";

/// A client for one Azure DevOps host.
pub(super) struct Client {
    agent: ureq::Agent,
    pacer: Pacer,
    /// The variable that the token came from.
    variable: &'static str,
    authorization: HeaderValue,
}

impl Client {
    pub fn new(remote: &Remote, scope: &ProcessScope, options: &Options) -> Result<Self> {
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
        let (variable, authorization) = authorization(options)?;
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc"
        )]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        // The system's own roots, since a company's server is often signed by the company.
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(crypto);
        // With no redirects, and no URL taken from an answer, the token stays with the remote's
        // host.
        let config = ureq::Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(options.timeout))
            .user_agent(concat!("galley/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build());
        let config = if loopback { config.proxy(None) } else { config };
        let agent = config.build().new_agent();
        Ok(Self {
            agent,
            pacer: Pacer::new(options.longest_wait, scope),
            variable,
            authorization,
        })
    }

    pub fn get(&self, url: &str) -> Result<Value> {
        self.call("GET", url, None)
    }

    pub fn list(&self, url: &str) -> Result<Vec<Value>> {
        required(self.get(url)?["value"].as_array().cloned(), "list")
    }

    pub fn call(&self, method: &str, url: &str, body: Option<Value>) -> Result<Value> {
        let name = format!("{method} {}", url.split('?').next().unwrap_or(url));
        let separator = if url.contains('?') { '&' } else { '?' };
        let url = if url.contains("api-version=") {
            url.to_owned()
        } else {
            format!("{url}{separator}api-version=7.1")
        };
        self.pacer
            .run(&name, method != "POST", || {
                self.send(method, &url, body.as_ref())
            })?
            .json()
    }

    /// Says what to mend when a refusal is about the token.
    pub fn explain(&self, error: Error) -> Error {
        let Error::Refused { status: 401, .. } = error else {
            return error;
        };
        self.bad_token()
    }

    fn bad_token(&self) -> Error {
        let variable = self.variable;
        Error::setup(
            format!("Azure DevOps refused the token in {variable}"),
            "Renew it, with the scope Code (read & write)",
        )
    }

    fn send(&self, method: &str, url: &str, body: Option<&Value>) -> Result<Response> {
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header("Authorization", &self.authorization);
        let request = request.header("Accept", "application/json");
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
        // A token that is wrong or out of date gets the sign-in page, or the way to it.
        if matches!(head.status.as_u16(), 203 | 302) {
            return Err(self.bad_token());
        }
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
        let body = decode_text(&bytes).text;
        Ok(Response {
            status: head.status.as_u16(),
            headers: headers.collect(),
            body,
        })
    }
}

/// The name of the variable that holds the token, and the header that sends it.
fn authorization(options: &Options) -> Result<(&'static str, HeaderValue)> {
    let token = |name: &str| {
        let value = options.environment.get(OsStr::new(name))?.to_str()?;
        Some(value.trim()).filter(|token| !token.is_empty())
    };
    let (variable, value) = if let Some(token) = token(PERSONAL_TOKEN) {
        let encoded = BASE64_STANDARD.encode(format!(":{token}"));
        (PERSONAL_TOKEN, format!("Basic {encoded}"))
    } else if let Some(token) = token(PIPELINE_TOKEN) {
        (PIPELINE_TOKEN, format!("Bearer {token}"))
    } else {
        let hint = format!("Set {PERSONAL_TOKEN}, or {PIPELINE_TOKEN} in a pipeline");
        return Err(Error::setup("Azure DevOps needs a token", hint));
    };
    let Ok(mut header) = HeaderValue::try_from(value) else {
        let cause = format!("{variable} holds characters that no token has");
        return Err(Error::setup(cause, "Set it again"));
    };
    header.set_sensitive(true);
    Ok((variable, header))
}
