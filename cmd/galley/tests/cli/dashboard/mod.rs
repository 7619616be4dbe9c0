//! `galley ui`, asked over plain HTTP and driven in a real browser.

mod access;
mod browser;
mod http;
mod in_browser;
mod many_tasks;
mod pages;
mod people;
mod reading;
mod states;
mod whole_job;

use galley_testkit::{Running, World, wait_until};

use self::http::Reply;

struct Ui {
    _process: Running,
    /// As printed, with the token.
    address: String,
    port: u16,
    token: String,
}

impl Ui {
    fn start(world: &World) -> Self {
        Self::of(Running::start(world.galley_command(&[
            "ui",
            "--port",
            "0",
            "--no-open",
        ])))
    }

    fn of(process: Running) -> Self {
        wait_until("the dashboard's address", || {
            process.stdout().contains('\n')
        });
        let address = process.stdout().lines().next().unwrap().to_owned();
        let (port, token) = address
            .strip_prefix("http://127.0.0.1:")
            .unwrap()
            .split_once("/?token=")
            .unwrap();
        Self {
            _process: process,
            port: port.parse().unwrap(),
            token: token.to_owned(),
            address,
        }
    }

    fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn cookie(&self) -> String {
        format!("Cookie: galley_{}={}", self.port, self.token)
    }

    fn send(&self, request: &str, headers: &[&str], body: &str) -> Reply {
        http::send(self.port, request, headers, body).unwrap()
    }

    fn get(&self, path: &str) -> Reply {
        self.send(&format!("GET {path}"), &[&self.cookie()], "")
    }

    /// Sends a form as one of the dashboard's own pages would.
    fn act(&self, task: &str, action: &str, form: &str) -> Reply {
        let headers = [&self.cookie(), &format!("Origin: {}", self.origin()), FORM];
        self.send(
            &format!("POST /tasks/{task}/actions/{action}"),
            &headers,
            form,
        )
    }
}

const FORM: &str = "Content-Type: application/x-www-form-urlencoded";

/// Records two dollars as spent today, after the lines `before`. A script reports no cost.
fn spend(world: &World, before: &str) {
    let usage = serde_json::json!({"input_tokens": 1, "output_tokens": 1, "cost_usd": 2.0});
    let now = jiff::Timestamp::now();
    let today = galley_engine::words::today();
    let line = serde_json::json!({"version": 1, "at": now, "run": "r", "usage": usage});
    // Midnight may pass during a test.
    for day in [today, today.tomorrow().unwrap()] {
        let file = world.root.join(format!("spend/{day}.jsonl"));
        world.write(file, format!("{before}{line}\n"));
    }
}
