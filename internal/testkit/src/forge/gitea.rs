//! A real Gitea on loopback, with the organisation `acme` and its empty repository `widgets`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::ME;
use super::state::git;
use crate::wait_until;

/// Gitea refuses to run as root.
const NOBODY: u32 = 65_534;
/// What the manual tells users to grant.
const SCOPES: &str = "write:repository,write:issue,read:user,read:organization";

/// A running Gitea. It stops when dropped. [`ME`] has an account, and no rights yet.
pub struct Gitea {
    server: Child,
    site: String,
    admin_token: String,
    token: String,
    folder: tempfile::TempDir,
}

impl Gitea {
    /// The administrator, who owns the organisation.
    pub const OWNER: &str = "owner";
    /// The repository's route in the API.
    pub const REPO: &str = "repos/acme/widgets";

    /// `None` when the test must be skipped because `gitea` is missing.
    pub fn start() -> Option<Self> {
        let program = crate::tool("gitea")?.canonicalize().unwrap();
        let folder = tempfile::tempdir().unwrap();
        // The original may lie where only root can reach it.
        let own = folder.path().join("gitea");
        if fs::hard_link(&program, &own).is_err() {
            fs::copy(&program, &own).unwrap();
        }
        if rustix::process::geteuid().is_root() {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        // Migrating first keeps short the time in which another test could take the port.
        configure(folder.path(), 0);
        run(folder.path(), "migrate");
        let account = "admin user create --password pass-word-1 --must-change-password=false";
        let create = |name: &str, more: &str| {
            let named = format!("--username {name} --email {name}@example.test");
            let said = run(
                folder.path(),
                &format!("{account} {named} --access-token {more}"),
            );
            let line = said.lines().find(|line| line.starts_with("Access token"));
            line.and_then(|line| line.rsplit(' ').next())
                .expect(&said)
                .to_owned()
        };
        let admin_token = create(Self::OWNER, "--admin");
        let token = create(ME, &format!("--access-token-scopes {SCOPES}"));
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        configure(folder.path(), address.port());
        let log = fs::File::create(folder.path().join("web.log")).unwrap();
        let server = command(folder.path(), "web")
            .stdout(log)
            .stderr(Stdio::null())
            .spawn();
        let gitea = Self {
            server: server.unwrap(),
            site: format!("http://{address}"),
            admin_token,
            token,
            folder,
        };
        wait_until("Gitea to start", || {
            let log = fs::read_to_string(gitea.folder.path().join("web.log")).unwrap_or_default();
            log.contains("Starting new Web server")
        });
        gitea.call(Self::OWNER, "POST", "orgs", json!({"username": "acme"}));
        let repository = json!({"name": "widgets", "default_branch": "main"});
        gitea.call(Self::OWNER, "POST", "orgs/acme/repos", repository);
        Some(gitea)
    }

    /// What to add to Galley's environment.
    pub fn env(&self) -> Vec<(String, String)> {
        vec![("GITEA_TOKEN".to_owned(), self.token.clone())]
    }

    /// The URL of `owner`'s repository `widgets`.
    pub fn url(&self, owner: &str) -> String {
        format!("{}/{owner}/widgets.git", self.site)
    }

    /// Makes the repository `origin` of `repository`, and pushes its `HEAD` as `main`. Git there
    /// is then logged in as [`ME`].
    pub fn attach(&self, repository: &Path) {
        git(repository, &["remote", "add", "origin", &self.url("acme")]).unwrap();
        self.push(repository, "main");
        let login = BASE64_STANDARD.encode(format!("{ME}:{}", self.token));
        let key = format!("http.{}.extraHeader", self.site);
        git(
            repository,
            &["config", &key, &format!("Authorization: Basic {login}")],
        )
        .unwrap();
    }

    /// Forks the repository for [`ME`]. In `repository`, which must be attached, `origin` becomes
    /// the fork and `upstream` the original.
    pub fn fork(&self, repository: &Path) {
        self.repo(ME, "POST", "/forks", json!({}));
        git(repository, &["remote", "rename", "origin", "upstream"]).unwrap();
        git(repository, &["remote", "add", "origin", &self.url(ME)]).unwrap();
    }

    /// Pushes a repository's `HEAD` to `branch`, as the owner.
    pub fn push(&self, repository: &Path, branch: &str) {
        let key = format!("http.{}.extraHeader", self.site);
        let forget = format!("{key}=");
        let login = format!("{key}=Authorization: token {}", self.admin_token);
        let target = format!("HEAD:refs/heads/{branch}");
        let url = self.url("acme");
        git(
            repository,
            &[
                "-c", &forget, "-c", &login, "push", "--quiet", &url, &target,
            ],
        )
        .unwrap();
        // Gitea learns of a push from a queue.
        let route = format!("api/v1/{}/branches/{branch}", Self::REPO);
        wait_until("Gitea to see the branch", || {
            let repository = self.repo(Self::OWNER, "GET", "", Value::Null);
            repository["empty"] == false && self.send("GET", &route, &[], &Value::Null).0 == 200
        });
    }

    /// Makes an account.
    pub fn sign_up(&self, login: &str) {
        let account = json!({
            "username": login, "email": format!("{login}@example.test"),
            "password": "pass-word-1", "must_change_password": false,
        });
        self.call(Self::OWNER, "POST", "admin/users", account);
    }

    /// Makes someone a collaborator who may `read` or `write`.
    pub fn grant(&self, login: &str, permission: &str) {
        let route = format!("/collaborators/{login}");
        self.repo(
            Self::OWNER,
            "PUT",
            &route,
            json!({"permission": permission}),
        );
    }

    /// [`Gitea::call`], for a route under [`Gitea::REPO`].
    #[track_caller]
    pub fn repo(&self, login: &str, method: &str, route: &str, body: Value) -> Value {
        self.call(login, method, &format!("{}{route}", Self::REPO), body)
    }

    /// Calls the API as `login`, and panics if that is refused.
    #[track_caller]
    pub fn call(&self, login: &str, method: &str, route: &str, body: Value) -> Value {
        let (status, answer) = self.try_call(login, method, route, &body);
        assert!(status < 300, "{method} {route}: {status} {answer}");
        answer
    }

    /// Calls the API as `login`, and returns the status and the answer.
    pub fn try_call(&self, login: &str, method: &str, route: &str, body: &Value) -> (u16, Value) {
        let token = format!("token {}", self.admin_token);
        let headers = [("Authorization", token.as_str()), ("Sudo", login)];
        self.send(method, &format!("api/v1/{route}"), &headers, body)
    }

    /// Acts as a runner of Gitea Actions: takes the next job, and fails it with this line of log.
    pub fn fail_a_job(&self, log: &str) {
        let route = "/actions/runners/registration-token";
        let invitation = self.repo(Self::OWNER, "POST", route, Value::Null);
        let service = "api/actions/runner.v1.RunnerService";
        let request = json!({"name": "r", "token": invitation["token"], "labels": ["any"]});
        let (_, answer) = self.send("POST", &format!("{service}/Register"), &[], &request);
        let secret = |key: &str| answer["runner"][key].as_str().expect("a runner");
        let headers = [
            ("x-runner-uuid", secret("uuid")),
            ("x-runner-token", secret("token")),
        ];
        let call = |name: &str, body: Value| {
            let (status, answer) = self.send("POST", &format!("{service}/{name}"), &headers, &body);
            assert_eq!(status, 200, "{name}: {answer}");
            answer
        };
        let mut task = Value::Null;
        wait_until("a job", || {
            task = call("FetchTask", json!({}))["task"]["id"].clone();
            !task.is_null()
        });
        let row = json!({"time": "2026-01-01T00:00:00Z", "content": log});
        call(
            "UpdateLog",
            json!({"taskId": task, "rows": [row], "noMore": true}),
        );
        call(
            "UpdateTask",
            json!({"state": {"id": task, "result": "RESULT_FAILURE"}}),
        );
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &Value,
    ) -> (u16, Value) {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None);
        let agent = config.build().new_agent();
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/{path}", self.site))
            .header("Content-Type", "application/json");
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let answered = match body {
            Value::Null => agent.run(request.body(()).unwrap()),
            body => agent.run(request.body(body.to_string()).unwrap()),
        };
        let mut response = answered.unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        let answer = serde_json::from_str(&text).unwrap_or(Value::String(text));
        (response.status().as_u16(), answer)
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}

/// Writes the settings. Pages are tiny, so that short lists have several.
fn configure(folder: &Path, port: u16) {
    let settings = format!(
        "[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nROOT_URL=http://127.0.0.1:{port}/\n\
         DISABLE_SSH=true\nOFFLINE_MODE=true\n\
         [database]\nDB_TYPE=sqlite3\nSQLITE_TIMEOUT=30000\nSQLITE_JOURNAL_MODE=WAL\n\
         [security]\nINSTALL_LOCK=true\nPASSWORD_HASH_ALGO=pbkdf2_v1\n\
         [cron.update_checker]\nENABLED=false\n\
         [indexer]\nISSUE_INDEXER_TYPE=db\n\
         [api]\nMAX_RESPONSE_ITEMS=3\n"
    );
    let file = folder.join("app.ini");
    fs::write(&file, settings).unwrap();
    if rustix::process::geteuid().is_root() {
        chown(file, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(folder.join("gitea"));
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("HOME", folder)
        .env("USER", "gitea")
        .current_dir(folder)
        .stdin(Stdio::null())
        .arg("--work-path")
        .arg(folder)
        .arg("--config")
        .arg(folder.join("app.ini"))
        .args(arguments.split_whitespace());
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn run(folder: &Path, arguments: &str) -> String {
    let output = command(folder, arguments).output().unwrap();
    assert!(output.status.success(), "gitea {arguments}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}
