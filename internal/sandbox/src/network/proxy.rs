//! An HTTP proxy that admits listed hosts. It serves `CONNECT` and plain HTTP, and opens no TLS.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex, PoisonError};

use http::Uri;

use super::connections::{Connections, connect, relay};
use super::rules::{Destination, Refusal, RefusalReason, Rules, bracketed};
use super::upstream::Upstream;

const LONGEST_HEAD: u64 = 64 << 10;
const MOST_HEADERS: usize = 128;
const MOST_REFUSALS: usize = 50;
/// The client's own values of these are not passed on.
const REPLACED_HEADERS: [&str; 4] = [
    "host",
    "connection",
    "proxy-connection",
    "proxy-authorization",
];

pub(super) struct Proxy {
    pub connections: Connections,
    rules: Rules,
    refusals: Mutex<Vec<Refusal>>,
}

enum Failure {
    Refused(RefusalReason),
    Unreachable(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error)
    }
}

impl Proxy {
    pub fn new(rules: Rules) -> Self {
        Self {
            connections: Connections::default(),
            rules,
            refusals: Mutex::default(),
        }
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        let refusals = self.refusals.lock();
        refusals.unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Serves one request, or one tunnel.
    pub fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        let mut sent = BufReader::new(client);
        let Some(request) = Request::parse(&read_head(&mut sent)?) else {
            return answer(
                client,
                "400 Bad Request",
                "This is the sandbox's HTTP proxy.",
            );
        };
        let destination = &request.destination;
        let upstream = self
            .rules
            .upstreams
            .choose(destination, request.is_tunnel());
        let server = match self.open(destination, upstream) {
            Ok(server) => server,
            Err(Failure::Refused(reason)) => {
                let refusal = self.record(destination, reason);
                return answer(client, "403 Forbidden", &refusal.to_string());
            }
            Err(Failure::Unreachable(error)) => {
                let text = format!("The sandbox cannot reach {}: {error}.", destination.host);
                return answer(client, "502 Bad Gateway", &text);
            }
        };
        let mut server = &*server;
        match upstream {
            None if request.is_tunnel() => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?,
            None => server.write_all(&request.head(None))?,
            Some(_) if request.is_tunnel() => {
                server.write_all(&request.head(upstream))?;
                // After a refusal the user's proxy would take further requests, for any host.
                let head = read_head(&mut BufReader::with_capacity(1, server))?;
                if !head.get(8..).is_some_and(|rest| rest.starts_with(b" 200")) {
                    return answer(client, "502 Bad Gateway", "Your own proxy refused this.");
                }
                client.write_all(&head)?;
            }
            // Likewise it gets one request's body and nothing after it.
            Some(_) => {
                let Some(length) = request.body_length else {
                    return answer(client, "411 Length Required", "Send a Content-Length.");
                };
                server.write_all(&request.head(upstream))?;
                io::copy(&mut sent.take(length), &mut server)?;
                io::copy(&mut server, &mut client)?;
                return Ok(());
            }
        }
        relay(sent, client, server)
    }

    /// Connects to the very addresses that were checked, or to the user's proxy.
    fn open(
        &self,
        destination: &Destination,
        upstream: Option<&Upstream>,
    ) -> Result<Arc<TcpStream>, Failure> {
        // The name is not even looked up before this, since a look-up can carry data out.
        let admission = self.rules.admit(destination).map_err(Failure::Refused)?;
        let mut addresses = match resolve(destination) {
            // Behind a proxy, this machine may be unable to look up outside names.
            Err(_) if upstream.is_some() => Vec::new(),
            resolved => resolved?,
        };
        for address in &addresses {
            admission.check(address.ip()).map_err(Failure::Refused)?;
        }
        if let Some(upstream) = upstream {
            addresses = resolve(&upstream.address)?;
        }
        Ok(self.connections.add(connect(&addresses)?)?)
    }

    fn record(&self, destination: &Destination, reason: RefusalReason) -> Refusal {
        let refusal = Refusal {
            host: destination.host.clone(),
            port: destination.port,
            reason,
        };
        let mut refusals = self.refusals.lock().unwrap_or_else(PoisonError::into_inner);
        if refusals.len() < MOST_REFUSALS && !refusals.contains(&refusal) {
            tracing::info!("{refusal}");
            refusals.push(refusal.clone());
        }
        refusal
    }
}

struct Request {
    method: String,
    destination: Destination,
    path: String,
    /// The lines of the headers that are passed on.
    headers: Vec<u8>,
    /// `None` if the head does not plainly say.
    body_length: Option<u64>,
}

impl Request {
    fn parse(head: &[u8]) -> Option<Self> {
        let mut space = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut parsed = httparse::Request::new(&mut space);
        if parsed.parse(head).ok()?.is_partial() {
            return None;
        }
        let method = parsed.method?;
        let uri: Uri = parsed.path?.parse().ok()?;
        if method != "CONNECT" && uri.scheme_str() != Some("http") {
            return None;
        }
        let mut headers = Vec::new();
        let mut lengths = Vec::new();
        for header in parsed.headers.iter() {
            let name = header.name.to_ascii_lowercase();
            if name == "content-length" || name == "transfer-encoding" {
                lengths.push(String::from_utf8_lossy(header.value).parse().ok());
            }
            if !REPLACED_HEADERS.contains(&name.as_str()) {
                headers.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        Some(Self {
            method: method.to_owned(),
            destination: Destination::of(&uri)?,
            path: uri.path_and_query().map_or("/", |it| it.as_str()).into(),
            headers,
            body_length: match lengths[..] {
                [] => Some(0),
                [length] => length,
                _ => None,
            },
        })
    }

    fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    /// The head to send to the server, or to the user's proxy.
    fn head(&self, upstream: Option<&Upstream>) -> Vec<u8> {
        let Self { method, path, .. } = self;
        let login = upstream.map_or("", |it| &it.login_header);
        let mut host = bracketed(&self.destination.host);
        if self.is_tunnel() || self.destination.port != 80 {
            host += &format!(":{}", self.destination.port);
        }
        if self.is_tunnel() {
            return format!("CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n{login}\r\n").into();
        }
        let origin = upstream
            .map(|_| format!("http://{host}"))
            .unwrap_or_default();
        let start = format!(
            "{method} {origin}{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{login}"
        );
        [start.as_bytes(), &self.headers, b"\r\n"].concat()
    }
}

/// Reads up to and including the first empty line.
fn read_head(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut limited = from.take(LONGEST_HEAD);
    let mut head = Vec::new();
    while limited.read_until(b'\n', &mut head)? > b"\r\n".len() {}
    Ok(head)
}

fn resolve(destination: &Destination) -> io::Result<Vec<SocketAddr>> {
    let addresses = (destination.host.as_str(), destination.port).to_socket_addrs()?;
    Ok(addresses.collect())
}

fn answer(mut client: &TcpStream, status: &str, text: &str) -> io::Result<()> {
    let length = text.len() + 1;
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close");
    client.write_all(format!("{head}\r\n\r\n{text}\n").as_bytes())?;
    client.shutdown(Shutdown::Write)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_request_is_passed_on_with_one_head_or_refused() {
        let samples = [
            "CONNECT a.example:443 HTTP/1.1\r\nHost: a\r\n\r\n",
            "POST http://[::1]:80/a?b HTTP/1.1\r\nContent-Length: 3\r\n\r\n",
        ];
        galley_testkit::fuzz(&samples, |text| {
            if let Some(request) = Request::parse(text.as_bytes()) {
                let head = String::from_utf8_lossy(&request.head(None)).into_owned();
                assert_eq!(head.matches("\r\n\r\n").count(), 1);
            }
        });
    }
}
