//! The least of an MCP client.

use std::io::{PipeWriter, Write};
use std::process::Command;

use galley_testkit::{Outcome, Running, World, wait_until};
use serde_json::{Value, json};

/// A running `galley mcp`, and its stdin.
pub struct Client {
    pub server: Running,
    stdin: PipeWriter,
    last_id: u64,
}

impl Client {
    /// A server in the world's repository, after the handshake.
    pub fn new(world: &World) -> Self {
        Self::connect(world.galley_command(&["mcp"]))
    }

    pub fn connect(command: Command) -> Self {
        let mut client = Self::start(command);
        client.initialize();
        client
    }

    /// A server that has been told nothing yet.
    pub fn start(mut command: Command) -> Self {
        let (reader, stdin) = std::io::pipe().unwrap();
        command.stdin(reader);
        Self {
            server: Running::start(command),
            stdin,
            last_id: 0,
        }
    }

    pub fn initialize(&mut self) -> Value {
        let params = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"},
        });
        let response = self.ask("initialize", params);
        self.notify("notifications/initialized", json!({}));
        response["result"].clone()
    }

    pub fn write_line(&mut self, line: &str) {
        writeln!(self.stdin, "{line}").unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        let message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        self.write_line(&message.to_string());
    }

    /// Sends a request, and gives its id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.write_line(&message.to_string());
        id
    }

    /// Every whole line on stdout so far. Each has to be a message of the protocol.
    pub fn messages(&self) -> Vec<Value> {
        let printed = self.server.stdout();
        let lines = printed.split_inclusive('\n');
        let message = |line: &str| {
            let message: Value = serde_json::from_str(line).expect(line);
            assert_eq!(message["jsonrpc"], "2.0");
            message
        };
        let whole = lines.filter(|line| line.ends_with('\n'));
        whole.map(message).collect()
    }

    #[track_caller]
    pub fn response(&self, id: u64) -> Value {
        let find = || self.messages().into_iter().find(|it| it["id"] == id);
        wait_until(&format!("the response to {id}"), || find().is_some());
        find().unwrap()
    }

    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.response(id)
    }

    pub fn tools(&mut self) -> Vec<Value> {
        let response = self.ask("tools/list", json!({}));
        response["result"]["tools"].as_array().unwrap().clone()
    }

    /// Calls a tool that has to succeed, and gives its JSON and its text.
    #[track_caller]
    pub fn page(&mut self, tool: &str, arguments: Value) -> (Value, String) {
        let blocks = self.blocks(tool, arguments, false);
        let json = serde_json::from_str(&blocks[0]).unwrap();
        (json, blocks[1..].concat())
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.page(tool, arguments).0
    }

    /// Calls a tool that has to fail, and gives its error.
    #[track_caller]
    pub fn fails(&mut self, tool: &str, arguments: Value) -> String {
        self.blocks(tool, arguments, true).concat()
    }

    /// Closes stdin, and waits for the server's end.
    #[track_caller]
    pub fn leave(self) -> Outcome {
        drop(self.stdin);
        self.server.wait()
    }

    /// The texts of a tool's result. Every result in every test has to be small.
    #[track_caller]
    fn blocks(&mut self, tool: &str, arguments: Value, is_error: bool) -> Vec<String> {
        let response = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        let result = &response["result"];
        assert_eq!(result["isError"], is_error, "{response:#}");
        let blocks = result["content"].as_array().unwrap().iter();
        let texts = Vec::from_iter(blocks.map(|it| it["text"].as_str().unwrap().to_owned()));
        let size = texts.concat().len();
        assert!(size < 21_000, "{tool} gave {size} bytes");
        texts
    }
}
