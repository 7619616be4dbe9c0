//! The messages on an agent's stdin and stdout.

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES, Error, ErrorCode, Implementation, InitializeRequest, InitializeResponse,
    JsonRpcMessage, Notification, Request, RequestId, Response,
};
use galley_contract::{OrLog, one_line};
use galley_process::{Ending, Input};
use galley_review::redact;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The most lines in a row that are no messages. Some programs print a banner or a warning.
const MAX_STRAY_LINES: usize = 1000;
/// The most bytes that may wait for an agent to read them.
const MAX_BACKLOG_BYTES: usize = 32 * 1024 * 1024;
/// Gemini CLI prints this and waits for a person, in place of an error, if its login does not work.
const GOOGLE_SIGN_IN: &str = "https://accounts.google.com/";

/// A line from an agent.
pub(super) enum Incoming {
    /// The response to the request that was sent last.
    Response(Result<Value, Error>),
    Request {
        id: RequestId,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// A line that is no message, or a response that nothing waits for.
    Stray,
}

/// Galley's end of the connection. It has one request open at a time.
#[derive(Default)]
pub(super) struct Connection {
    pub input: Input,
    requests_sent: i64,
    stray_lines: usize,
    /// The first of the lines since the last message.
    first_stray: Option<String>,
}

impl Connection {
    /// Sends the first request. It offers no files and no terminal, so the agent uses its own.
    pub fn initialize(&mut self) {
        let galley = Implementation::new("galley", env!("CARGO_PKG_VERSION"));
        let request = InitializeRequest::new(ProtocolVersion::V1).client_info(galley);
        self.request(AGENT_METHOD_NAMES.initialize, request);
    }

    pub fn request(&mut self, method: &str, params: impl Serialize) {
        self.requests_sent += 1;
        self.input.send(&encode(Request {
            id: RequestId::Number(self.requests_sent),
            method: method.into(),
            params: Some(params),
        }));
    }

    pub fn respond(&self, id: RequestId, result: Result<impl Serialize, Error>) {
        self.input.send(&encode(Response::new(id, result)));
    }

    /// Has a notification sent if the run is stopped or reaches a limit.
    pub fn notify_on_interruption(&self, method: &str, params: impl Serialize) {
        self.input.on_interruption(encode(Notification {
            method: method.into(),
            params: Some(params),
        }));
    }

    pub fn read(&mut self, line: &str) -> Incoming {
        let incoming = match self.decode(line) {
            Some(message) => message,
            None if line.starts_with(GOOGLE_SIGN_IN) => {
                let code = ErrorCode::AuthRequired.into();
                Incoming::Response(Err(Error::new(code, "it asks to sign in with Google")))
            }
            None => Incoming::Stray,
        };
        if !matches!(incoming, Incoming::Stray) {
            self.stray_lines = 0;
            self.first_stray = None;
        } else {
            self.stray_lines += 1;
            if self.first_stray.is_none() && !line.trim().is_empty() {
                self.first_stray = Some(excerpt(line));
            }
        }
        incoming
    }

    fn decode(&self, line: &str) -> Option<Incoming> {
        let mut message: serde_json::Map<String, Value> = serde_json::from_str(line).ok()?;
        let id = message.remove("id");
        if let Some(Value::String(method)) = message.remove("method") {
            let params = message.remove("params").unwrap_or_default();
            return Some(match id {
                Some(id) => Incoming::Request {
                    id: serde_json::from_value(id).ok()?,
                    method,
                    params,
                },
                None => Incoming::Notification { method, params },
            });
        }
        let id = id?;
        let error = message.remove("error").filter(|error| !error.is_null());
        // An agent that cannot read a request does not know its id.
        if id != self.requests_sent && !(id.is_null() && error.is_some()) {
            return None;
        }
        Some(Incoming::Response(match error {
            Some(error) => Err(serde_json::from_value(error.clone())
                .unwrap_or_else(|_| Error::internal_error().data(error))),
            None => Ok(message.remove("result").unwrap_or_default()),
        }))
    }

    /// Why there is no use in going on, if there is none.
    pub fn fault(&self) -> Option<String> {
        if self.stray_lines > MAX_STRAY_LINES {
            Some(not_acp(self.first_stray.as_deref().unwrap_or_default()))
        } else if self.input.backlog() > MAX_BACKLOG_BYTES {
            Some("it does not read what it is sent".into())
        } else {
            None
        }
    }

    /// The fault of an agent that has ended, if it never answered the first request.
    pub fn never_answered(&self, ending: Ending, stderr: &str) -> Option<String> {
        if self.requests_sent > 1 {
            return None;
        }
        // A program that refuses an argument says so first, and then prints its help.
        Some(match (&self.first_stray, stderr.trim().lines().next()) {
            (Some(stray), _) => not_acp(stray),
            (None, Some(line)) => format!("it {ending} before it answered ({})", excerpt(line)),
            (None, None) => format!("it {ending} before it answered"),
        })
    }
}

/// The start of an agent's text, fit for a message.
pub(super) fn excerpt(text: &str) -> String {
    one_line(&redact(&text[..text.floor_char_boundary(4096)]), 200)
}

fn not_acp(line: &str) -> String {
    format!(
        "it printed `{line}` in place of the Agent Client Protocol; \
         check the arguments that make it speak that"
    )
}

fn encode(message: impl Serialize) -> Vec<u8> {
    let encoded = serde_json::to_vec(&JsonRpcMessage::wrap(message));
    let mut line = encoded.or_log("encode a message").unwrap_or_default();
    line.push(b'\n');
    line
}

/// The result of the request `method`, or what is wrong with it.
pub(super) fn typed<T: DeserializeOwned>(method: &str, result: Value) -> Result<T, String> {
    serde_json::from_value(result).map_err(|error| {
        let error = one_line(&error.to_string(), 200);
        format!("its response to `{method}` breaks the Agent Client Protocol: {error}")
    })
}

/// The result of [`Connection::initialize`], if the agent speaks Galley's version.
pub(super) fn initialized(result: Value) -> Result<InitializeResponse, String> {
    let response: InitializeResponse = typed(AGENT_METHOD_NAMES.initialize, result)?;
    if response.protocol_version != ProtocolVersion::V1 {
        return Err(format!(
            "it speaks version {} of the Agent Client Protocol, and Galley speaks version 1; \
             install a release of it that has that one",
            response.protocol_version
        ));
    }
    Ok(response)
}
