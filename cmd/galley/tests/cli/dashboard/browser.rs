//! Headless Chromium, through chromedriver's WebDriver protocol.

use galley_testkit::{Running, World, tool, wait_until};
use serde_json::{Value, json};

use super::{Ui, http};

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";

const BROWSERS: [&str; 3] = ["chromium", "google-chrome", "chrome"];
const OFFLINE: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Browser {
    _driver: Running,
    /// The dashboard, if it was started for this browser alone.
    _ui: Option<Ui>,
    port: u16,
    session: String,
    origin: String,
}

impl Browser {
    /// Starts a dashboard, and opens it at `path`. `None` if the test has to be skipped.
    pub fn at(world: &World, path: &str) -> Option<Self> {
        let ui = Ui::start(world);
        let mut browser = Self::open(world, &ui)?;
        browser._ui = Some(ui);
        browser.visit(path);
        Some(browser)
    }

    /// Logged in, and on the board. `None` if the test has to be skipped.
    pub fn open(world: &World, ui: &Ui) -> Option<Self> {
        let name = BROWSERS
            .into_iter()
            .find(|name| galley_process::find_program(name).is_some());
        let binary = tool(name.unwrap_or(BROWSERS[0]))?;
        let mut driver = world.command(tool("chromedriver")?);
        driver.arg("--port=0");
        let driver = Running::start(driver);
        let mut port = None;
        wait_until("chromedriver's port", || {
            let said = driver.stdout();
            port = said
                .split_once("successfully on port ")
                .and_then(|it| it.1.split_once('.')?.0.parse().ok());
            port.is_some()
        });
        let mut args = Vec::from(OFFLINE.map(String::from));
        args.extend([
            format!("--user-data-dir={}", world.dir.join("browser").display()),
            "--window-size=1280,800".into(),
        ]);
        args.extend(
            rustix::process::geteuid()
                .is_root()
                .then(|| "--no-sandbox".into()),
        );
        let wanted = json!({
            "goog:chromeOptions": {"binary": binary, "args": args},
            "goog:loggingPrefs": {"browser": "ALL"},
        });

        let mut browser = Self {
            _driver: driver,
            _ui: None,
            port: port?,
            session: "/session".into(),
            origin: ui.origin(),
        };
        let started = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session = format!("/session/{}", started["sessionId"].as_str().unwrap());
        browser.post("/url", json!({"url": ui.address}));
        Some(browser)
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let request = format!("POST {}{path}", self.session);
        let reply = http::send(
            self.port,
            &request,
            &["Content-Type: application/json"],
            &body.to_string(),
        )
        .unwrap();
        serde_json::from_str::<Value>(&reply.has(200, "").body).unwrap()["value"].take()
    }

    pub fn visit(&self, path: &str) {
        self.post("/url", json!({"url": format!("{}{path}", self.origin)}));
    }

    pub fn back(&self) {
        self.post("/back", json!({}));
    }

    pub fn resize(&self, width: u32, height: u32) {
        self.post("/window/rect", json!({"width": width, "height": height}));
    }

    #[track_caller]
    pub fn wait_until(&self, expression: &str) {
        wait_until(expression, || self.eval(expression) == true);
    }

    /// Opens the form called `id`, types `text` if there is any, and sends it.
    #[track_caller]
    pub fn act(&self, id: &str, text: &str) {
        self.click(&format!("#{id} > summary"));
        if !text.is_empty() {
            self.type_in(&format!("#{id} textarea"), text);
        }
        self.click(&format!("#{id} > form > button"));
    }

    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// What a reader sees in the first element that matches.
    pub fn text(&self, selector: &str) -> Option<String> {
        self.eval(&format!(
            "document.querySelector({})?.innerText",
            json!(selector)
        ))
        .as_str()
        .map(str::to_owned)
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) {
        wait_until(&format!("{text:?} in {selector}"), || {
            self.text(selector).is_some_and(|it| it.contains(text))
        });
    }

    #[track_caller]
    fn element(&self, selector: &str) -> String {
        self.wait_for(selector, "");
        let found = self.post(
            "/element",
            json!({"using": "css selector", "value": selector}),
        );
        format!(
            "/element/{}",
            found
                .as_object()
                .unwrap()
                .values()
                .next()
                .unwrap()
                .as_str()
                .unwrap()
        )
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        let element = self.element(selector);
        // The driver would scroll it to the very edge, under a file's heading.
        self.eval(&format!(
            "document.querySelector({}).scrollIntoView({{block: 'center'}})",
            json!(selector)
        ));
        self.post(&format!("{element}/click"), json!({}));
    }

    #[track_caller]
    pub fn type_in(&self, selector: &str, text: &str) {
        self.post(
            &format!("{}/value", self.element(selector)),
            json!({"text": text}),
        );
    }

    /// Presses keys wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}),
        );
    }

    /// No script has failed, and nothing has run into the content security policy.
    #[track_caller]
    pub fn assert_quiet_console(&self) {
        assert_eq!(self.post("/se/log", json!({"type": "browser"})), json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = http::send(self.port, &format!("DELETE {}", self.session), &[], "");
    }
}
