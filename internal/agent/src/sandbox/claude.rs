//! What Claude Code needs in a sandbox.

use std::io;
use std::path::Path;

use galley_contract::Cli;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::Needs;
use super::login::SharedLogin;
use crate::cli::claude::other_endpoint;
use crate::cli::{read_json, text};

/// The user's own settings, in Claude Code's folder.
const SETTINGS: [&str; 7] = [
    "CLAUDE.md",
    "rules",
    "skills",
    "agents",
    "commands",
    "hooks",
    "plugins",
];

/// The fields of `.claude.json` that describe the account. Others name servers and their secrets.
const ACCOUNT: [&str; 5] = [
    "oauthAccount",
    "userID",
    "primaryApiKey",
    "customApiKeyResponses",
    "hasCompletedOnboarding",
];

/// The starts of the variables that tune Claude Code, whichever provider it talks to.
const TUNING: [&str; 7] = [
    "CLAUDE_CODE_",
    "DISABLE_",
    "MAX_THINKING_",
    "MAX_MCP_",
    "MCP_TIMEOUT",
    "BASH_DEFAULT_",
    "API_TIMEOUT_",
];

/// The starts of the variables that hold a login for Anthropic's models.
const LOGIN: &[&str] = crate::cli::claude::ANTHROPICS_VARIABLES;

pub(super) fn add_needs(needs: &mut Needs) -> io::Result<()> {
    let environment = needs.environment;
    let folder = environment
        .folder("CLAUDE_CONFIG_DIR", ".claude")
        .unwrap_or_default();
    let settings = read_json(Some(folder.join("settings.json")));
    needs.show_settings(&folder, ".claude", &SETTINGS);
    needs.keep_conversation(".claude/projects")?;
    needs.pass(&TUNING);
    // It names a folder outside.
    needs
        .variables
        .remove(std::ffi::OsStr::new("CLAUDE_CODE_TMPDIR"));
    // The proxy would refuse that traffic, and report each host to the user.
    needs.variables.insert(
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC".into(),
        "1".into(),
    );
    if *needs.request.cli == Cli::Claude {
        needs.show_settings(&folder, ".claude", &["settings.json"]);
        add_account(needs, &folder);
        add_endpoints(needs, &settings);
    } else {
        needs
            .spec
            .model_urls
            .push(other_endpoint(needs.request.cli, environment));
        add_settings_without_login(needs, settings);
    }
    Ok(())
}

fn add_settings_without_login(needs: &mut Needs, mut settings: Value) {
    if let Some(variables) = settings.get_mut("env").and_then(Value::as_object_mut) {
        variables.retain(|name, _| !LOGIN.iter().any(|start| name.starts_with(start)));
    }
    if settings.is_object() {
        needs
            .spec
            .home_files
            .insert(".claude/settings.json".into(), settings.to_string().into());
    }
}

fn add_account(needs: &mut Needs, folder: &Path) {
    needs.pass(LOGIN);
    let state = needs.environment.folder("CLAUDE_CONFIG_DIR", "");
    let state = read_json(state.map(|folder| folder.join(".claude.json")));
    let fields = ACCOUNT
        .iter()
        .filter_map(|&name| Some((name.to_owned(), state.get(name)?.clone())));
    let mut account = Value::from(Map::from_iter(fields));
    if needs.request.is_interactive {
        let repository = needs.spec.git.as_ref().and_then(|git| git.common.parent());
        for folder in repository.into_iter().chain([&*needs.spec.worktree]) {
            account["projects"][&*folder.to_string_lossy()]["hasTrustDialogAccepted"] = true.into();
        }
    }
    needs
        .spec
        .home_files
        .insert(".claude.json".into(), account.to_string().into());

    let Some(mut login) = SharedLogin::read(folder) else {
        return;
    };
    let expiry = Timestamp::from_millisecond(login.expires_at_ms());
    login.may_renew = !expiry.is_ok_and(|expiry| needs.is_outlasted_by(expiry));
    if login.may_renew {
        needs
            .spec
            .model_urls
            .push("https://platform.claude.com".into());
    }
    needs.login = Some(login);
}

fn add_endpoints(needs: &mut Needs, settings: &Value) {
    let environment = needs.environment;
    // The user's settings outrank the environment.
    let variable = |name: &str| match text(&settings["env"][name]) {
        "" => environment
            .get(name)
            .map(|value| value.to_string_lossy().into_owned()),
        value => Some(value.to_owned()),
    };
    let url = if variable("CLAUDE_CODE_USE_BEDROCK").is_some() {
        needs.pass(&["AWS_"]);
        let region = variable("AWS_REGION").unwrap_or_else(|| "us-east-1".into());
        let usual = format!("https://bedrock-runtime.{region}.amazonaws.com");
        variable("ANTHROPIC_BEDROCK_BASE_URL").unwrap_or(usual)
    } else {
        let named = [
            "ANTHROPIC_VERTEX_BASE_URL",
            "ANTHROPIC_FOUNDRY_BASE_URL",
            "ANTHROPIC_BASE_URL",
        ];
        named
            .into_iter()
            .find_map(variable)
            .unwrap_or_else(|| "https://api.anthropic.com".into())
    };
    needs.spec.model_urls.push(url);
}
