//! Only the owner gets in. Every request passes here, and every response gets its security headers
//! here.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::{Request, State};
use axum::http::header::{COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src \
         'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // Under `no-referrer` a browser sends `Origin: null` with our own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

type Refusal = (StatusCode, &'static str);

const FOREIGN_HOST: Refusal = (
    StatusCode::FORBIDDEN,
    "The dashboard answers only at the address that `galley ui` printed.\n",
);
const FOREIGN_ORIGIN: Refusal = (
    StatusCode::FORBIDDEN,
    "Only the dashboard's own pages may ask for this.\n",
);
const NO_TOKEN: Refusal = (
    StatusCode::UNAUTHORIZED,
    "Open the whole address that `galley ui` printed, with its token. The token is new at every \
     start.\n",
);

pub struct Access {
    port: u16,
    token: String,
    single_use_token: String,
    single_use_spent: AtomicBool,
}

enum Proof {
    Address,
    Cookie,
}

impl Access {
    pub fn new(port: u16) -> io::Result<Self> {
        Ok(Self {
            port,
            token: new_token()?,
            single_use_token: new_token()?,
            single_use_spent: AtomicBool::new(false),
        })
    }

    pub fn address(&self) -> String {
        self.address_with(&self.token)
    }

    pub fn single_use_address(&self) -> String {
        self.address_with(&self.single_use_token)
    }

    fn address_with(&self, token: &str) -> String {
        format!("http://127.0.0.1:{}/?token={token}", self.port)
    }

    /// A host's ports share their cookies, so two dashboards need two names.
    fn cookie_prefix(&self) -> String {
        format!("galley_{}=", self.port)
    }

    fn check(&self, request: &Request) -> Result<Proof, Refusal> {
        let headers = request.headers();
        let host = values(headers, HOST.as_str())
            .next()
            .filter(|host| self.is_own_host(host))
            .ok_or(FOREIGN_HOST)?;
        // A page on another port of this host counts as the same site, and its requests carry the
        // cookie.
        let is_own_origin = headers
            .get(ORIGIN)
            .map(|origin| *origin == format!("http://{host}"));
        if !is_own_origin.unwrap_or(request.method().is_safe()) {
            return Err(FOREIGN_ORIGIN);
        }
        let given = request
            .uri()
            .query()
            .and_then(|query| query.split('&').find_map(|it| it.strip_prefix("token=")));
        if given.is_some_and(|given| same(given, &self.token) || self.spend(given)) {
            return Ok(Proof::Address);
        }
        let prefix = self.cookie_prefix();
        let mut cookies = values(headers, COOKIE.as_str()).flat_map(|line| line.split(';'));
        let has_cookie = cookies.any(|it| {
            it.trim()
                .strip_prefix(&prefix)
                .is_some_and(|it| same(it, &self.token))
        });
        if has_cookie {
            Ok(Proof::Cookie)
        } else {
            Err(NO_TOKEN)
        }
    }

    /// Any other name may be an outsider's that was pointed at loopback.
    fn is_own_host(&self, host: &str) -> bool {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        matches!(name, "127.0.0.1" | "localhost") && port.parse() == Ok(self.port)
    }

    fn spend(&self, given: &str) -> bool {
        same(given, &self.single_use_token) && !self.single_use_spent.swap(true, Ordering::Relaxed)
    }
}

pub async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let mut response = match access.check(&request) {
        Err(refusal) => refusal.into_response(),
        Ok(Proof::Cookie) => next.run(request).await,
        Ok(Proof::Address) => {
            let cookie = format!(
                "{}{}; Path=/; HttpOnly; SameSite=Strict",
                access.cookie_prefix(),
                access.token
            );
            ([(SET_COOKIE, cookie)], next.run(request).await).into_response()
        }
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Another program's cookie need not be ASCII.
fn values<'a>(headers: &'a HeaderMap, name: &'static str) -> impl Iterator<Item = &'a str> {
    headers
        .get_all(name)
        .into_iter()
        .filter_map(|value| str::from_utf8(value.as_bytes()).ok())
}

fn same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

fn new_token() -> io::Result<String> {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes)
        .map_err(|cause| io::Error::other(format!("no random numbers for a token: {cause}")))?;
    Ok(galley_contract::hex(&bytes))
}
