//! A scripted stand-in for the model services, on loopback, for the real agent programs to talk
//! to.

mod acp_programs;
mod chat;
mod claude;
mod codex;
mod gemini;
mod http;

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::Value;

/// Which program's protocol. Each has a script of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wire {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Qwen,
}

impl Wire {
    /// The name of the program, which is also its `cli`.
    pub fn program(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::OpenCode => "opencode",
            Self::Qwen => "qwen",
        }
    }
}

/// This process's `PATH` with the pinned programs first, or `None` if one of `wires` is missing.
fn path_with(wires: &[Wire]) -> Option<OsString> {
    let mut folders = Vec::new();
    for wire in wires {
        folders.push(crate::tool(wire.program())?.parent()?.to_owned());
    }
    folders.dedup();
    folders.extend(std::env::split_paths(
        &std::env::var_os("PATH").unwrap_or_default(),
    ));
    std::env::join_paths(folders).ok()
}

/// What the model does in reply to one request.
#[derive(Debug, Clone)]
pub enum Turn {
    /// Writes a file with the program's own tool. Codex adds a last newline, and has the tool only
    /// for models that it knows.
    Write {
        path: String,
        content: String,
    },
    Run(String),
    Read(String),
    /// Calls any of the program's tools, by its name and with this input.
    Tool(String, Value),
    /// Ends the run with a structured answer.
    Answer(Value),
    /// Ends the run with text.
    Prose(String),
    /// Refuses the request, as with 401 or 429.
    Http(u16),
    /// Refuses the request with this status and message.
    Refuse(u16, String),
    /// Closes the connection without a word.
    Disconnect,
    /// Says nothing until the program goes away.
    Hang,
}

impl Turn {
    pub fn write(path: &str, content: &str) -> Self {
        Self::Write {
            path: path.into(),
            content: content.into(),
        }
    }

    pub fn run(command: &str) -> Self {
        Self::Run(command.into())
    }

    pub fn read(path: impl AsRef<Path>) -> Self {
        Self::Read(path.as_ref().display().to_string())
    }

    pub fn prose(text: &str) -> Self {
        Self::Prose(text.into())
    }
}

#[derive(Debug, Clone)]
pub struct ModelRequest {
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl ModelRequest {
    /// Every string in the body: the instructions, the conversation so far and the results of
    /// tools.
    pub fn text(&self) -> String {
        strings(&self.body)
    }

    /// What has come since the model last spoke: a prompt, or the result of a tool.
    pub fn latest(&self) -> String {
        let items = self.body["messages"]
            .as_array()
            .or(self.body["input"].as_array())
            .or(self.body["contents"].as_array())
            .map_or(&[][..], Vec::as_slice);
        let is_model = |item: &Value| {
            item["role"] == "assistant"
                || item["role"] == "model"
                || item["type"] == "function_call"
                || item["type"] == "custom_tool_call"
        };
        items[items.iter().rposition(is_model).map_or(0, |last| last + 1)..]
            .iter()
            .map(strings)
            .collect()
    }
}

fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(fields) => fields.values().map(strings).collect(),
        _ => String::new(),
    }
}

/// Makes up the turn for a request.
type Improviser = Box<dyn FnMut(&ModelRequest) -> Turn + Send>;

#[derive(Default)]
struct State {
    improviser: Option<Improviser>,
    scripts: BTreeMap<Wire, VecDeque<Turn>>,
    requests: Vec<(Wire, ModelRequest)>,
    last_prose: String,
    closed: bool,
}

/// Plays one [`Turn`] for each request, and refuses a request for which the script has none left.
pub struct ModelServer {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl ModelServer {
    /// What each reply claims to have consumed.
    pub const INPUT_TOKENS: u64 = 100;
    pub const OUTPUT_TOKENS: u64 = 20;

    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port is free");
        let server = Self {
            address: listener.local_addr().expect("it is bound"),
            state: Arc::default(),
        };
        let state = Arc::clone(&server.state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if state.lock().unwrap().closed {
                    break;
                }
                let state = Arc::clone(&state);
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Adds to the end of a script.
    pub fn script(&self, wire: Wire, turns: impl IntoIterator<Item = Turn>) -> &Self {
        self.state
            .lock()
            .unwrap()
            .scripts
            .entry(wire)
            .or_default()
            .extend(turns);
        self
    }

    /// Has `improviser` answer every request from now on, in place of the scripts.
    pub fn improvise(&self, improviser: impl FnMut(&ModelRequest) -> Turn + Send + 'static) {
        self.state.lock().unwrap().improviser = Some(Box::new(improviser));
    }

    /// Forgets the turns of a script that have not been played.
    pub fn clear_script(&self, wire: Wire) {
        self.state.lock().unwrap().scripts.remove(&wire);
    }

    pub fn requests(&self, wire: Wire) -> Vec<ModelRequest> {
        let state = self.state.lock().unwrap();
        state
            .requests
            .iter()
            .filter(|(of, _)| *of == wire)
            .map(|(_, request)| request.clone())
            .collect()
    }

    /// The whole environment for Claude Code and Codex, or for a Galley that starts them: use it
    /// after `env_clear`. Writes Codex's settings into the scratch folder `home`. `None` if the
    /// pinned programs are missing; see [`crate::tool`].
    pub fn environment(&self, home: &Path) -> Option<Vec<(String, OsString)>> {
        let path = path_with(&[Wire::Codex, Wire::Claude])?;
        std::fs::create_dir_all(home.join(".codex")).expect("the scratch home is writable");
        std::fs::write(home.join(".codex/config.toml"), codex::config(&self.url()))
            .expect("the scratch home is writable");
        let variables = [
            ("PATH", path),
            ("HOME", home.into()),
            ("ANTHROPIC_BASE_URL", self.url().into()),
            ("ANTHROPIC_API_KEY", "dummy-anthropic-key".into()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            ("CLAUDE_CODE_MAX_RETRIES", "0".into()),
            ("STAND_IN_API_KEY", "dummy-codex-key".into()),
            ("GALLEY_GLM_BASE_URL", self.url().into()),
            ("GALLEY_KIMI_BASE_URL", self.url().into()),
        ];
        Some(
            variables
                .map(|(name, value)| (name.to_owned(), value))
                .into(),
        )
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            state.closed = true;
        }
        // Wakes the thread that waits for connections.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut request = http::read(&stream)?;
    // As a proxy it leads only to itself. Qwen Code uses one even for the loopback.
    if request.path == stream.local_addr()?.to_string() {
        stream.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
        request = http::read(&stream)?;
    }
    let wire = match request.path.split('?').next() {
        Some("/v1/messages") => Wire::Claude,
        Some("/v1/responses") => Wire::Codex,
        Some("/opencode/v1/chat/completions") => Wire::OpenCode,
        Some("/qwen/v1/chat/completions") => Wire::Qwen,
        Some(path) if path.ends_with(":streamGenerateContent") => Wire::Gemini,
        _ => return http::refuse(&mut stream, 404, "the stand-in has no such path"),
    };
    if matches!(wire, Wire::OpenCode | Wire::Qwen) && chat::is_aside(&request) {
        let events = chat::events(Turn::prose("A title"), "aside", wire);
        return http::send_events(&mut stream, &events);
    }
    let mut state = state.lock().unwrap();
    state.requests.push((wire, request.clone()));
    if let Some(fault) = codex::strict_schema_fault(&request.body["text"]["format"]["schema"]) {
        return http::refuse(&mut stream, 400, &fault);
    }
    // A conversation may be resumed against another server, and its ids must not repeat.
    let id = format!("{}x{}", stream.local_addr()?.port(), state.requests.len());
    let turn = if claude::is_reminder(&request) {
        Some(Turn::Prose(state.last_prose.clone()))
    } else if let Some(improviser) = &mut state.improviser {
        Some(improviser(&request))
    } else {
        state.scripts.entry(wire).or_default().pop_front()
    };
    if let Some(Turn::Prose(text)) = &turn {
        state.last_prose.clone_from(text);
    }
    drop(state);
    match (turn, wire) {
        (None, _) => http::refuse(&mut stream, 400, "the stand-in's script has run out"),
        (Some(Turn::Http(status)), _) => http::refuse(&mut stream, status, "refused by the script"),
        (Some(Turn::Refuse(status, message)), _) => http::refuse(&mut stream, status, &message),
        (Some(Turn::Disconnect), _) => Ok(()),
        (Some(Turn::Hang), _) => stream.read_to_end(&mut Vec::new()).map(drop),
        (Some(turn), Wire::Claude) => {
            http::send_events(&mut stream, &claude::events(turn, &id, &request))
        }
        (Some(turn), Wire::Codex) => http::send_events(&mut stream, &codex::events(turn, &id)),
        (Some(turn), Wire::Gemini) => http::send_events(&mut stream, &gemini::events(turn)),
        (Some(turn), Wire::OpenCode | Wire::Qwen) => {
            http::send_events(&mut stream, &chat::events(turn, &id, wire))
        }
    }
}
