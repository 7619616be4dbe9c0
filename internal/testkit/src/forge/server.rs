//! Just enough HTTP for the stand-in forges, and the faults of a real network.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use super::Vendor;
use super::state::State;

/// Which request a fault waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    Next,
    OpeningPull,
    /// A new comment, thread or reply.
    Commenting,
    AskingPermission,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// Nothing is done, and this is the answer.
    Status(u16),
    /// Nothing is done; wait so many seconds. It is 429, but 200 in GraphQL.
    RateLimited(u64),
    /// It is done, and the answer still says to wait so many seconds.
    SlowDown(u64),
    /// It is done, and no answer comes for as long as the client waits.
    SucceedThenHang,
    /// Nothing is done, and the connection is closed.
    Drop,
    /// It is done, and the connection is closed.
    SucceedThenDrop,
}

#[derive(Debug, Clone)]
pub struct Exchange {
    pub at: Instant,
    pub method: String,
    /// With its query.
    pub target: String,
    pub request: Value,
    pub status: u16,
    pub answer: String,
}

impl Exchange {
    pub fn is_write(&self) -> bool {
        let operation = self.request["operationName"].as_str();
        operation.map_or(self.method != "GET", |name| name.ends_with("Thread"))
    }
}

pub struct Request {
    pub method: String,
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn segments(&self) -> Vec<String> {
        self.path().split('/').skip(1).map(decode).collect()
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let pairs = self
            .target
            .split_once('?')?
            .1
            .split('&')
            .filter_map(|pair| pair.split_once('='));
        pairs
            .filter(|(key, _)| decode(key) == name)
            .map(|(_, value)| decode(&value.replace('+', " ")))
            .next()
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.query(name)?.parse().ok()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn matches(&self, when: When) -> bool {
        let ends = |names: &[&str]| {
            names
                .iter()
                .any(|name| self.path().to_lowercase().ends_with(name))
        };
        match when {
            When::Next => true,
            When::OpeningPull => {
                self.method == "POST" && ends(&["/pulls", "/pullrequests", "/merge_requests"])
            }
            When::Commenting => {
                self.method == "POST"
                    && ends(&[
                        "/comments",
                        "/replies",
                        "/threads",
                        "/notes",
                        "/discussions",
                    ])
            }
            When::AskingPermission => {
                ends(&["/permission", "/identities"]) || self.path().contains("/members/")
            }
        }
    }
}

fn decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text)
        .decode_utf8_lossy()
        .into_owned()
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Response {
    pub fn json(status: u16, body: Value) -> Self {
        Self {
            status,
            headers: vec![("Content-Type", "application/json".into())],
            body: body.to_string(),
        }
    }

    pub fn text(body: &str) -> Self {
        Self {
            status: 200,
            headers: vec![("Content-Type", "text/plain".into())],
            body: body.into(),
        }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({"message": message}))
    }

    pub fn with(mut self, header: &'static str, value: impl ToString) -> Self {
        self.headers.push((header, value.to_string()));
        self
    }
}

/// Answers a request; `None` is 404.
type Routes = fn(&mut State, &Request) -> Option<Response>;

pub struct Server {
    address: String,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn on_loopback(state: Arc<Mutex<State>>, routes: Routes) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Self::start(
            listener.local_addr().unwrap().to_string(),
            move || Ok(listener.accept()?.0),
            state,
            routes,
        )
    }

    pub fn on_socket(path: &Path, state: Arc<Mutex<State>>, routes: Routes) -> Self {
        let listener = UnixListener::bind(path).unwrap();
        Self::start(
            path.display().to_string(),
            move || Ok(listener.accept()?.0),
            state,
            routes,
        )
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    fn start<S: Read + Write + Send + 'static>(
        address: String,
        accept: impl Fn() -> io::Result<S> + Send + 'static,
        state: Arc<Mutex<State>>,
        routes: Routes,
    ) -> Self {
        let server = Self {
            address,
            stopped: Arc::default(),
        };
        let stopped = server.stopped.clone();
        thread::spawn(move || {
            while let (Ok(stream), false) = (accept(), stopped.load(Ordering::SeqCst)) {
                let state = state.clone();
                thread::spawn(move || converse(BufReader::new(stream), &state, routes));
            }
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // One last connection wakes the listener.
        if self.address.starts_with('/') {
            UnixStream::connect(&self.address).ok();
        } else {
            TcpStream::connect(&self.address).ok();
        }
    }
}

fn converse(
    mut stream: BufReader<impl Read + Write>,
    state: &Mutex<State>,
    routes: Routes,
) -> io::Result<()> {
    let request = read_request(&mut stream)?;
    let (response, fault) = answer(
        &mut state.lock().unwrap_or_else(PoisonError::into_inner),
        request,
        routes,
    );
    match fault {
        Some(Fault::Drop | Fault::SucceedThenDrop) => return Ok(()),
        Some(Fault::SucceedThenHang) => return io::copy(&mut stream, &mut io::sink()).map(drop),
        _ => {}
    }
    let Response {
        status,
        headers,
        body,
    } = response;
    let headers: String = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let head = format!(
        "HTTP/1.1 {status} Answer\r\nConnection: close\r\nContent-Length: {}\r\n",
        body.len()
    );
    stream
        .get_mut()
        .write_all(format!("{head}{headers}\r\n{body}").as_bytes())
}

fn answer(state: &mut State, request: Request, routes: Routes) -> (Response, Option<Fault>) {
    let due = state
        .faults
        .iter()
        .position(|(when, _)| request.matches(*when));
    let fault = if state.down {
        Some(Fault::Status(503))
    } else {
        due.map(|index| state.faults.remove(index).1)
    };
    let mut response = match fault {
        Some(Fault::Status(status)) => Response::error(status, "The service could not do that"),
        Some(Fault::RateLimited(_))
            if state.vendor != Vendor::Azure && request.path().ends_with("/graphql") =>
        {
            Response::json(
                200,
                json!({"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}),
            )
        }
        Some(Fault::Drop) => Response::error(503, "This answer is never sent"),
        Some(Fault::RateLimited(_)) => Response::error(429, "API rate limit exceeded"),
        _ => routes(state, &request).unwrap_or_else(|| Response::error(404, "Not Found")),
    };
    if let Some(Fault::RateLimited(seconds) | Fault::SlowDown(seconds)) = fault {
        response = response.with("Retry-After", seconds);
    }
    let Request {
        method,
        target,
        body,
        ..
    } = request;
    let status = response.status;
    let answer = response.body.clone();
    state.exchanges.push(Exchange {
        at: Instant::now(),
        method,
        target,
        request: body,
        status,
        answer,
    });
    (response, fault)
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Request> {
    let first = line(stream)?;
    let mut words = first.split(' ').map(str::to_owned);
    let (method, target) = words
        .next()
        .zip(words.next())
        .ok_or(io::ErrorKind::InvalidData)?;
    let mut headers = BTreeMap::new();
    while let Some((name, value)) = line(stream)?.split_once(':') {
        headers.insert(name.to_lowercase(), value.trim().to_owned());
    }
    let mut body = Vec::new();
    if headers.contains_key("transfer-encoding") {
        while let Ok(size @ 1..) = u64::from_str_radix(&line(stream)?, 16) {
            stream.by_ref().take(size).read_to_end(&mut body)?;
            line(stream)?;
        }
        line(stream)?;
    } else if let Some(size) = headers.get("content-length") {
        stream
            .take(size.parse().map_err(io::Error::other)?)
            .read_to_end(&mut body)?;
    }
    Ok(Request {
        method,
        target,
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

fn line(stream: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    stream.read_line(&mut line)?;
    Ok(line.trim_end().to_owned())
}
