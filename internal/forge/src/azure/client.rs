//! Requests to Azure DevOps.

use base64::prelude::{BASE64_STANDARD, Engine};
use galley_process::ProcessScope;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::http::{Pacer, Response, required};
use crate::transport::{Transport, token};
use crate::{Options, Remote};

const PERSONAL_TOKEN: &str = "AZURE_DEVOPS_EXT_PAT";
const PIPELINE_TOKEN: &str = "SYSTEM_ACCESSTOKEN";

/// A client for one Azure DevOps host.
pub(super) struct Client {
    transport: Transport,
    pacer: Pacer,
    /// The variable that the token came from.
    variable: &'static str,
}

impl Client {
    pub fn new(remote: &Remote, scope: &ProcessScope, options: &Options) -> Result<Self> {
        let (variable, authorization) = authorization(options)?;
        Ok(Self {
            transport: Transport::new(remote, options, variable, authorization)?,
            pacer: Pacer::new(options.longest_wait, scope),
            variable,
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
