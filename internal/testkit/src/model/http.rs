//! As much HTTP as the agent programs need: one request on a connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::ModelRequest;

pub(super) fn read(stream: &TcpStream) -> io::Result<ModelRequest> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let path = head
        .first()
        .and_then(|line| line.split(' ').nth(1))
        .unwrap_or_default()
        .to_owned();
    let headers = head.iter().skip(1).filter_map(|line| line.split_once(':'));
    let headers: BTreeMap<_, _> = headers
        .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        .collect();
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .and_then(|length| length.parse().ok())
            .unwrap_or(0)
    ];
    reader.read_exact(&mut body)?;
    Ok(ModelRequest {
        path,
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

pub(super) fn refuse(stream: &mut TcpStream, status: u16, message: &str) -> io::Result<()> {
    let kind = match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let body = json!({ "type": "error", "error": { "type": kind, "message": message } });
    send(stream, status, "application/json", &body.to_string())
}

pub(super) fn send_events(stream: &mut TcpStream, events: &[Value]) -> io::Result<()> {
    let events = events
        .iter()
        .map(|event| match (event["type"].as_str(), event.as_str()) {
            (Some(name), _) => format!("event: {name}\ndata: {event}\n\n"),
            (None, Some(word)) => format!("data: {word}\n\n"),
            (None, None) => format!("data: {event}\n\n"),
        });
    send(
        stream,
        200,
        "text/event-stream",
        &events.collect::<String>(),
    )
}

fn send(stream: &mut TcpStream, status: u16, kind: &str, body: &str) -> io::Result<()> {
    let head = format!(
        "content-type: {kind}\r\ncontent-length: {}\r\nconnection: close",
        body.len()
    );
    stream.write_all(format!("HTTP/1.1 {status} Scripted\r\n{head}\r\n\r\n{body}").as_bytes())
}
