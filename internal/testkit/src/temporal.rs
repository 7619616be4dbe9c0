//! A real Temporal server, and ports that stay a test's own while its servers restart.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::{Running, Scratch, tool, wait_until};

/// Below the ports that Galley gives to tasks, and those that systems hand out.
const PORTS: std::ops::Range<u16> = 12_000..16_000;

/// A port of the loopback that no other test takes until this is dropped.
#[derive(Debug)]
pub struct Port {
    pub number: u16,
    _lock: File,
}

impl Port {
    pub fn reserve() -> Self {
        let user = rustix::process::geteuid().as_raw();
        let folder = std::env::temp_dir().join(format!("galley-test-ports-{user}"));
        fs::create_dir_all(&folder).unwrap();
        let take = |number: u16| {
            let lock = File::create(folder.join(number.to_string())).unwrap();
            lock.try_lock().ok()?;
            // Another user's tests have other locks.
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, number)).ok()?;
            Some(Self {
                number,
                _lock: lock,
            })
        };
        let first = PORTS.start + (user % 20) as u16 * 100;
        (first..PORTS.end).find_map(take).expect("a free port")
    }

    pub fn is_open(&self) -> bool {
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.number)).is_ok()
    }
}

/// Temporal's development server, with its database in a scratch folder.
#[derive(Debug)]
pub struct TemporalServer {
    /// The port for workers.
    pub grpc: Port,
    /// The port for daemons.
    pub http: Port,
    ip: Ipv4Addr,
    program: PathBuf,
    running: Option<Running>,
    scratch: Scratch,
}

impl TemporalServer {
    /// A server on loopback that has yet to be started. `None` if Temporal is not installed; see
    /// [`tool`].
    pub fn new() -> Option<Self> {
        Self::on(Ipv4Addr::LOCALHOST)
    }

    /// Like [`Self::new`], for a server that listens on `ip`.
    pub fn on(ip: Ipv4Addr) -> Option<Self> {
        Some(Self {
            program: tool("temporal")?,
            grpc: Port::reserve(),
            http: Port::reserve(),
            ip,
            running: None,
            scratch: Scratch::empty(),
        })
    }

    /// Starts it with the jobs that it had, and waits until it answers.
    pub fn start(&mut self) {
        self.start_while(|| ());
    }

    /// Like [`Self::start`], calling `waiting` every so often.
    pub fn start_while(&mut self, mut waiting: impl FnMut()) {
        self.running = Some(Running::start(self.command()));
        wait_until("Temporal to answer", || {
            waiting();
            // It picks its inner ports itself, and exits if another program takes one first.
            if self.running.as_mut().is_some_and(Running::has_exited) {
                self.running = Some(Running::start(self.command()));
            }
            let path = "/task-queues/any?taskQueueType=TASK_QUEUE_TYPE_ACTIVITY";
            self.request(path, None).is_some()
        });
    }

    /// Sends it SIGKILL.
    pub fn kill(&mut self) {
        self.running = None;
    }

    /// Calls the HTTP API of the namespace `default`, with a POST if there is a `body`.
    pub fn request(&self, path: &str, body: Option<&Value>) -> Option<Value> {
        let port = self.http.number;
        let url = format!("http://127.0.0.1:{port}/api/v1/namespaces/default{path}");
        let config = ureq::Agent::config_builder().proxy(None);
        let config = config.timeout_global(Some(Duration::from_secs(30)));
        let agent = config.build().new_agent();
        let sent = match body {
            Some(body) => agent.post(url).send(body.to_string()),
            None => agent.get(url).call(),
        };
        sent.ok()?.body_mut().read_to_string().ok()?.parse().ok()
    }

    fn command(&self) -> Command {
        let mut command = self.scratch.command(&self.program);
        command
            .args(["server", "start-dev", "--headless", "--log-level", "error"])
            .args(["--db-filename", "temporal.db", "--ip", &self.ip.to_string()])
            .args(["--port", &self.grpc.number.to_string()])
            .args(["--http-port", &self.http.number.to_string()])
            // Otherwise it may ask its maker for news of releases.
            .args([
                "--dynamic-config-value",
                "frontend.enableServerVersionCheck=false",
            ]);
        command
    }
}
