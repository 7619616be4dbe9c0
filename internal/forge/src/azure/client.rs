//! Requests to Azure DevOps.

use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use galley_process::ProcessScope;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::http::{Pacer, Response, required};
use crate::transport::{Transport, token};
use crate::{Options, Remote};

const PERSONAL_TOKEN: &str = "AZURE_DEVOPS_EXT_PAT";
const PIPELINE_TOKEN: &str = "SYSTEM_ACCESSTOKEN";

/// The API's versions, newest first. Server 2022 stops at 7.0, 2020 at 6.0 and 2019 at 5.1.
const VERSIONS: [&str; 4] = ["7.1", "7.0", "6.0", "5.1"];

/// A client for one Azure DevOps host.
pub(super) struct Client {
    transport: Transport,
    pacer: Pacer,
    /// The variable that the token came from.
    variable: &'static str,
    /// How many of [`VERSIONS`] the server has refused as too new.
    too_new: AtomicUsize,
}

impl Client {
    pub fn new(remote: &Remote, scope: &ProcessScope, options: &Options) -> Result<Self> {
        let (variable, authorization) = authorization(options)?;
        Ok(Self {
            transport: Transport::new(remote, options, variable, authorization)?,
            pacer: Pacer::new(options.longest_wait, scope),
            variable,
            too_new: AtomicUsize::new(0),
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
        let send = || self.send_in_agreed_version(method, url, body.as_ref());
        let response = self.pacer.run(&name, method != "POST", send)?;
        if response.status == 204 {
            return Ok(Value::Null);
        }
        response.json()
    }

    /// Sends a request in the newest version that the server takes, as a preview if it must be one.
    fn send_in_agreed_version(
        &self,
        method: &str,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Response> {
        let separator = if url.contains('?') { '&' } else { '?' };
        let is_preview = url.ends_with("/connectionData")
            || (url.contains("/_apis/wit/") && url.contains("/comments"));
        let mut stage = if is_preview { "-preview" } else { "" };
        loop {
            let too_new = self.too_new.load(Ordering::Relaxed);
            let url = format!("{url}{separator}api-version={}{stage}", VERSIONS[too_new]);
            let response = self.send(method, &url, body)?;
            let is_refused_for =
                |fault: &str| response.status == 400 && response.body.contains(fault);
            if is_refused_for("VssVersionOutOfRangeException") && too_new + 1 < VERSIONS.len() {
                self.too_new.store(too_new + 1, Ordering::Relaxed);
            } else if is_refused_for("VssInvalidPreviewVersionException") && stage.is_empty() {
                stage = "-preview";
            } else {
                return Ok(response);
            }
        }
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
        let response = self.transport.send(method, url, body)?;
        // A token that is wrong or out of date gets the sign-in page, or the way to it.
        if matches!(response.status, 203 | 302) {
            return Err(self.bad_token());
        }
        Ok(response)
    }
}

/// The name of the variable that holds the token, and the header that sends it.
fn authorization(options: &Options) -> Result<(&'static str, String)> {
    if let Some(token) = token(options, PERSONAL_TOKEN) {
        let encoded = BASE64_STANDARD.encode(format!(":{token}"));
        Ok((PERSONAL_TOKEN, format!("Basic {encoded}")))
    } else if let Some(token) = token(options, PIPELINE_TOKEN) {
        Ok((PIPELINE_TOKEN, format!("Bearer {token}")))
    } else {
        let hint = format!("Set {PERSONAL_TOKEN}, or {PIPELINE_TOKEN} in a pipeline");
        Err(Error::setup("Azure DevOps needs a token", hint))
    }
}
