//! Requests to Gitea and GitLab, whose APIs page and refuse in the same way.

use std::sync::OnceLock;

use galley_process::ProcessScope;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::http::{MAX_PAGES, Pacer, Response, items, required};
use crate::transport::{Transport, token};
use crate::{Options, Remote};

/// What differs between the vendors.
pub(crate) struct Dialect {
    pub vendor: &'static str,
    /// The variable that holds the token.
    pub variable: &'static str,
    /// What the token needs, as in "a token with …".
    pub scopes: &'static str,
    /// The query that asks for the largest page.
    pub page_size: &'static str,
}

/// A client for one host's API. Routes start after the API's root, with no `/`.
pub(crate) struct Rest {
    dialect: &'static Dialect,
    root: String,
    transport: Transport,
    pacer: Pacer,
    me: OnceLock<u64>,
}

impl Rest {
    pub fn new(
        dialect: &'static Dialect,
        root: String,
        remote: &Remote,
        scope: &ProcessScope,
        options: &Options,
    ) -> Result<Self> {
        let variable = dialect.variable;
        let Some(token) = token(options, variable) else {
            return Err(Error::setup(
                format!("{} needs a token", dialect.vendor),
                format!("Set {variable} to one with {}", dialect.scopes),
            ));
        };
        Ok(Self {
            dialect,
            root,
            transport: Transport::new(remote, options, variable, format!("Bearer {token}"))?,
            pacer: Pacer::new(options.longest_wait, scope),
            me: OnceLock::new(),
        })
    }

    /// The id of the token's owner.
    pub fn me(&self) -> Result<u64> {
        if let Some(id) = self.me.get() {
            return Ok(*id);
        }
        let id = required(self.get("user")?["id"].as_u64(), "user")?;
        Ok(*self.me.get_or_init(|| id))
    }

    pub fn get(&self, route: &str) -> Result<Value> {
        self.call("GET", route, None)?.json()
    }

    pub fn text(&self, route: &str) -> Result<String> {
        Ok(self.call("GET", route, None)?.body)
    }

    pub fn write(&self, method: &str, route: &str, body: Value) -> Result<Value> {
        self.call(method, route, Some(&body))?.json()
    }

    /// Every item of a list.
    pub fn list(&self, route: &str) -> Result<Vec<Value>> {
        self.list_at(route, "")
    }

    /// Every item of the list that each page holds at `pointer`.
    ///
    /// Only the headers say whether there is more: some of Gitea's lists ignore the page's number,
    /// and a server may cap its size.
    pub fn list_at(&self, route: &str, pointer: &str) -> Result<Vec<Value>> {
        let separator = if route.contains('?') { '&' } else { '?' };
        let size = self.dialect.page_size;
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let response = self.call(
                "GET",
                &format!("{route}{separator}{size}&page={page}"),
                None,
            )?;
            let answer = response.json()?;
            let found = items(required(answer.pointer(pointer), "list")?);
            all.extend_from_slice(found);
            if found.is_empty() || !has_more(&response, all.len()) {
                return Ok(all);
            }
        }
        Err(Error::Unexpected(format!("the pages of {route} never end")))
    }

    /// Where in this API a renamed repository is now. The answer's host is never used.
    fn new_route<'a>(&self, response: &'a Response) -> Option<&'a str> {
        let location = response.headers.get("location")?;
        let api = &self.root[self.root.rfind("/api/")?..];
        let (_, route) = location.split_once(api)?;
        route
            .strip_prefix('/')
            .filter(|_| matches!(response.status, 301 | 302 | 307 | 308))
    }

    fn call(&self, method: &str, route: &str, body: Option<&Value>) -> Result<Response> {
        let url = format!("{}/{route}", self.root);
        let name = format!("{method} {}", url.split('?').next().unwrap_or(&url));
        let send = || {
            let response = self.transport.send(method, &url, body)?;
            match self.new_route(&response).filter(|_| method == "GET") {
                Some(route) => self
                    .transport
                    .send(method, &format!("{}/{route}", self.root), None),
                None => Ok(response),
            }
        };
        match self.pacer.run(&name, method != "POST", send) {
            Err(Error::Refused { status: 401, .. }) => {
                let dialect = self.dialect;
                Err(Error::setup(
                    format!(
                        "{} refused the token in {}",
                        dialect.vendor, dialect.variable
                    ),
                    format!("Renew it, with {}", dialect.scopes),
                ))
            }
            answered => answered,
        }
    }
}

/// Whether a page follows this one, after `read` items in all.
fn has_more(response: &Response, read: usize) -> bool {
    let header = |name: &str| response.headers.get(name);
    let total = header("x-total-count").and_then(|total| total.parse::<usize>().ok());
    header("link").is_some_and(|link| link.contains("rel=\"next\""))
        || total.is_some_and(|total| read < total)
}
