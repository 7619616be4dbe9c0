//! HTTP by hand, since a client library would tidy the very paths and headers that these tests are
//! about.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: Vec<String>,
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.iter().filter_map(|line| line.split_once(':'));
        headers
            .find(|header| header.0.eq_ignore_ascii_case(name))
            .map(|header| header.1.trim())
    }

    #[track_caller]
    pub fn has(self, status: u16, text: &str) -> Self {
        assert!(
            self.status == status && self.body.contains(text),
            "expected {status} with {text:?}: {self:#?}"
        );
        self
    }
}

/// `request` is a method and a path. The Host is the right one unless `headers` has another.
pub fn send(port: u16, request: &str, headers: &[&str], body: &str) -> io::Result<Reply> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(Duration::from_secs(120)))?;
    let mut lines = vec![
        format!("{request} HTTP/1.1"),
        format!("Content-Length: {}", body.len()),
    ];
    lines.extend(headers.iter().map(|&header| header.to_owned()));
    if !headers.iter().any(|header| header.starts_with("Host:")) {
        lines.push(format!("Host: 127.0.0.1:{port}"));
    }
    stream.write_all(format!("{}\r\n\r\n{body}", lines.join("\r\n")).as_bytes())?;

    let mut stream = BufReader::new(stream);
    let head: Vec<_> = stream
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let status = head
        .first()
        .and_then(|line| line.split(' ').nth(1)?.parse().ok())
        .ok_or(io::ErrorKind::InvalidData)?;
    let mut reply = Reply {
        status,
        head,
        body: String::new(),
    };
    let mut bytes = Vec::new();
    if let Some(length) = reply.header("content-length") {
        stream
            .take(length.parse().unwrap())
            .read_to_end(&mut bytes)?;
    } else {
        while let Some(line) = stream
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .find(|line| !line.is_empty())
        {
            if stream
                .by_ref()
                .take(u64::from_str_radix(&line, 16).unwrap())
                .read_to_end(&mut bytes)?
                == 0
            {
                break;
            }
        }
    }
    reply.body = String::from_utf8_lossy(&bytes).into_owned();
    Ok(reply)
}
