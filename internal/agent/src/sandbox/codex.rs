//! What Codex needs in a sandbox.

use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fs_err as fs;
use galley_contract::OrLog;
use galley_process::{Activity, Policy, Program};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use toml::Table;

use super::Needs;
use crate::cli::codex::OTHER_TRAFFIC;
use crate::cli::{read_json, text};
use crate::files::if_present;

const SETTINGS: [&str; 2] = ["AGENTS.md", "skills"];
const CONFIG: &str = "config.toml";
const LOGIN: &str = "auth.json";
const RENEWAL_LIMIT: Duration = Duration::from_secs(30);
/// Codex renews a token that names no end once it is this old.
const LONGEST_AGE: SignedDuration = SignedDuration::from_hours(8 * 24);

pub(super) fn add_needs(needs: &mut Needs) -> io::Result<()> {
    let folder = needs
        .environment
        .folder("CODEX_HOME", ".codex")
        .unwrap_or_default();
    needs.show_settings(&folder, ".codex", &SETTINGS);
    needs.keep_conversation(".codex/sessions")?;
    needs.pass(&["CODEX_API_KEY", "OPENAI_"]);
    add_config(needs, &folder)?;

    let mut login = read_json(Some(folder.join(LOGIN)));
    if needs_renewal(needs, &login) {
        // A refresh token works once, so runs take turns, and the first renews for all.
        let lock = fs::File::open(&folder)?;
        lock.file().lock()?;
        if needs_renewal(needs, &read_json(Some(folder.join(LOGIN)))) {
            renew(needs, &folder).or_log("renew Codex's login");
        }
        login = read_json(Some(folder.join(LOGIN)));
    }
    if let Some(token) = login.pointer_mut("/tokens/refresh_token") {
        *token = "".into();
    }
    if login.is_object() {
        let inside = Path::new(".codex").join(LOGIN);
        needs
            .spec
            .home_files
            .insert(inside, login.to_string().into());
    }
    Ok(())
}

/// Gives the run a copy of the user's settings, with the project's variables added. On a command
/// line, other users of the machine could read those.
fn add_config(needs: &mut Needs, folder: &Path) -> io::Result<()> {
    let users = if_present(
        fs::read_to_string(folder.join(CONFIG)),
        "read Codex's settings",
    );
    let users = users.unwrap_or_default();
    let inside = Path::new(".codex").join(CONFIG);
    let Some(mut config) = users.parse::<Table>().or_log("parse Codex's settings") else {
        // Codex itself says what is wrong with them.
        needs.spec.home_files.insert(inside, users.into());
        return Ok(());
    };
    add_provider(needs, &serde_json::to_value(&config)?);
    let worktree = needs.spec.worktree.to_string_lossy();
    if needs.request.is_interactive
        && let Some(project) =
            table_in(&mut config, "projects").and_then(|it| table_in(it, &worktree))
    {
        project.insert("trust_level".into(), "trusted".into());
    }
    let policy = table_in(&mut config, "shell_environment_policy");
    if let Some(variables) = policy.and_then(|policy| table_in(policy, "set")) {
        for (name, value) in &needs.request.project.variables {
            variables.insert(name.clone(), value.to_string_lossy().as_ref().into());
        }
    }
    needs
        .spec
        .home_files
        .insert(inside, config.to_string().into());
    Ok(())
}

/// The table called `name`, which is made if it is missing. `None` if it is something else.
fn table_in<'a>(table: &'a mut Table, name: &str) -> Option<&'a mut Table> {
    table
        .entry(name)
        .or_insert(Table::new().into())
        .as_table_mut()
}

/// Opens the endpoint of the provider that the settings choose, and passes its key.
fn add_provider(needs: &mut Needs, config: &Value) {
    let profile = &config["profiles"][text(&config["profile"])];
    let setting = |name: &str| profile[name].as_str().or(config[name].as_str());
    let name = setting("model_provider").unwrap_or("openai");
    let provider = &config["model_providers"][name];
    let headers = provider["env_http_headers"]
        .as_object()
        .into_iter()
        .flatten();
    for variable in headers
        .map(|(_, name)| name)
        .chain([&provider["env_key"]])
        .map(text)
    {
        needs.pass_one(variable);
    }
    let from_variable = needs
        .environment
        .get("OPENAI_BASE_URL")
        .and_then(|url| url.to_str());
    let urls = match (provider["base_url"].as_str(), name) {
        (Some(url), _) => vec![url],
        (None, "ollama") => vec!["http://localhost:11434"],
        (None, "lmstudio") => vec!["http://localhost:1234"],
        (None, _) => vec![
            setting("openai_base_url")
                .or(from_variable)
                .unwrap_or("https://api.openai.com"),
            setting("chatgpt_base_url").unwrap_or("https://chatgpt.com"),
        ],
    };
    needs
        .spec
        .model_urls
        .extend(urls.into_iter().map(str::to_owned));
}

/// Whether `login` is a subscription's, and may end during the run.
fn needs_renewal(needs: &Needs, login: &Value) -> bool {
    let tokens = &login["tokens"];
    if text(&tokens["refresh_token"]).is_empty() || login["auth_mode"] == "apikey" {
        return false;
    }
    let by_age = || {
        text(&login["last_refresh"])
            .parse::<Timestamp>()
            .ok()?
            .checked_add(LONGEST_AGE)
            .ok()
    };
    let expiry = expiry_of(text(&tokens["access_token"])).or_else(by_age);
    expiry.is_some_and(|expiry| !needs.is_outlasted_by(expiry))
}

/// The end that a JSON web token names.
fn expiry_of(token: &str) -> Option<Timestamp> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    Timestamp::from_second(claims["exp"].as_i64()?).ok()
}

/// Has Codex renew and save its login outside the sandbox. No model is asked.
fn renew(needs: &Needs, folder: &Path) -> io::Result<()> {
    let client = json!({"name": "galley", "version": env!("CARGO_PKG_VERSION")});
    let requests = [
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": client}}),
        json!({"method": "initialized"}),
        json!({"id": 2, "method": "account/read", "params": {"refreshToken": true}}),
    ];
    let requests: String = requests
        .iter()
        .map(|request| format!("{request}\n"))
        .collect();
    // The server would exit at the end of its input, before it has answered.
    let script = "{ cat; sleep 60; } | \"$0\" app-server \"$@\"";
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).current_dir(folder);
    command.arg(needs.environment.locate("codex", folder));
    for name in OTHER_TRAFFIC {
        command.args(["-c", &format!("{name}=false")]);
    }

    let is_answered = Arc::new(AtomicBool::new(false));
    let stop = is_answered.clone();
    // Not even a cancel may come between the renewal and its saving.
    let scope = needs
        .request
        .scope
        .clone()
        .stop_when(move || stop.load(Ordering::Relaxed));
    let program = Program::new(command, &scope, &Policy::trusted()).on_line(|line| {
        let message: Value = serde_json::from_slice(line).unwrap_or_default();
        is_answered.fetch_or(message["id"] == 2, Ordering::Relaxed);
        Activity::Output
    });
    program
        .stdin(requests.as_bytes())
        .timeout(RENEWAL_LIMIT)
        .contain()
        .run()?;
    Ok(())
}
