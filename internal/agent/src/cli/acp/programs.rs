//! Starting an ACP agent, with what the protocol cannot tell Gemini CLI, OpenCode and Qwen Code.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use galley_contract::{AcpProgram, Cli, OrLog, Permission};
use serde_json::{Value, json};

use crate::Billing;
use crate::cli::{Call, Plan, text};
use crate::environment::Environment;
use crate::files::if_present;

/// Without this, Gemini CLI opens a browser when its login does not work.
pub(super) const NO_BROWSER: &str = "NO_BROWSER";
pub(crate) const GEMINI_TRUST: &str = "GEMINI_CLI_TRUST_WORKSPACE";
const OPENCODE_PERMISSION: &str = "OPENCODE_PERMISSION";
const QWEN_SYSTEM_SETTINGS: &str = "QWEN_CODE_SYSTEM_SETTINGS_PATH";

pub(super) fn plan(call: &Call) -> io::Result<Plan> {
    let agent = call.invocation.agent;
    let mut plan = Plan::default();
    if let Cli::Acp { argv, .. } = &agent.cli {
        plan.args(argv.iter().skip(1));
    }
    if takes_model_as_flag(&agent.cli) {
        plan.args(agent.model.as_deref().map(model_flag));
    }
    let is_read_only = call.permission() == Permission::ReadOnly;
    match agent.cli.acp_program() {
        Some(AcpProgram::Gemini) => plan_gemini(call, &mut plan),
        Some(AcpProgram::OpenCode) => plan_opencode(call, &mut plan),
        Some(AcpProgram::Qwen) if is_read_only => distrust_for_qwen(call, &mut plan)?,
        Some(AcpProgram::Qwen) | None => {}
    }
    Ok(plan)
}

/// Whether the program gets `model` on its command line, since its session takes no such name.
pub(super) fn takes_model_as_flag(cli: &Cli) -> bool {
    matches!(
        cli.acp_program(),
        Some(AcpProgram::Gemini | AcpProgram::Qwen)
    )
}

/// The argument that names a model. As two words, a name such as `--yolo` would pass for a flag.
pub(crate) fn model_flag(model: &str) -> String {
    format!("--model={model}")
}

/// How long the program's input stays open after its turn. Qwen Code exits at the end of its input,
/// and loses what it has not yet written of its conversation.
pub(super) fn time_to_save(cli: &Cli) -> Duration {
    match cli.acp_program() {
        Some(AcpProgram::Qwen) => Duration::from_secs(1),
        _ => Duration::ZERO,
    }
}

/// The folders that the agent needs beside the one in which it starts.
pub(super) fn other_folders(call: &Call) -> Vec<PathBuf> {
    let invocation = call.invocation;
    let mut folders = Vec::new();
    if invocation.worktree != invocation.cwd {
        folders.push(invocation.worktree.to_owned());
    }
    let readable = call.reads.and_then(Path::parent);
    folders.extend(readable.filter(|it| it.is_dir()).map(Path::to_owned));
    folders
}

/// In a folder that it does not trust, Gemini CLI loads no instructions, settings or hooks.
fn plan_gemini(call: &Call, plan: &mut Plan) {
    if call.permission() == Permission::ReadOnly {
        plan.set.push((GEMINI_TRUST, "false".into()));
    } else if call.environment.get(GEMINI_TRUST).is_none() {
        plan.set.push((GEMINI_TRUST, "true".into()));
    }
    plan.set.push((NO_BROWSER, "true".into()));
    for folder in other_folders(call) {
        plan.option("--include-directories", Some(folder));
    }
}

/// OpenCode asks before hardly anything, so it is told what to deny. It is never told to allow or
/// to ask, which would replace the user's own denials.
fn plan_opencode(call: &Call, plan: &mut Plan) {
    let mut denied = Vec::new();
    let is_read_only = call.permission() == Permission::ReadOnly;
    if is_read_only {
        denied.extend(["edit", "bash", "task", "skill"]);
        plan.set
            .push(("OPENCODE_DISABLE_PROJECT_CONFIG", "1".into()));
        plan.set
            .push(("OPENCODE_DISABLE_EXTERNAL_SKILLS", "1".into()));
        // It runs code from its cache, and the sandbox's usual one is shared with the executor.
        let home = call
            .invocation
            .sandbox
            .and_then(|it| it.sandbox().variable("HOME"));
        let cache = home.map(|home| Path::new(home).join(".local/cache"));
        plan.set
            .extend(cache.map(|it| ("XDG_CACHE_HOME", it.into())));
    }
    if is_read_only || !call.invocation.network {
        denied.extend(["webfetch", "websearch"]);
    }
    if denied.is_empty() {
        return;
    }
    let users = call
        .environment
        .get(OPENCODE_PERMISSION)
        .unwrap_or_default();
    let mut rules: serde_json::Map<String, Value> =
        serde_json::from_slice(users.as_encoded_bytes()).unwrap_or_default();
    for tool in denied {
        // The last rule that matches holds.
        rules.shift_remove(tool);
        rules.insert(tool.into(), "deny".into());
    }
    plan.set
        .push((OPENCODE_PERMISSION, Value::from(rules).to_string().into()));
}

/// Keeps the tree's settings, hooks and `QWEN.md` from Qwen Code. Only the system's settings can
/// turn its check of a folder on for one run, so it gets a copy of those with that added.
fn distrust_for_qwen(call: &Call, plan: &mut Plan) -> io::Result<()> {
    let usual = if cfg!(target_os = "macos") {
        "/Library/Application Support/QwenCode/settings.json"
    } else {
        "/etc/qwen-code/settings.json"
    };
    let system = call.environment.get(QWEN_SYSTEM_SETTINGS);
    let mut settings = read_settings(Path::new(system.unwrap_or(usual.as_ref())));
    set(
        &mut settings,
        &["security", "folderTrust", "enabled"],
        true.into(),
    );
    let cwd = fs_err::canonicalize(call.invocation.cwd)?;
    let trust = json!({ cwd.to_string_lossy(): "DO_NOT_TRUST" });
    let folder = plan.scratch_folder(call)?;
    for (variable, name, content) in [
        (QWEN_SYSTEM_SETTINGS, "system-settings.json", settings),
        (
            "QWEN_CODE_TRUSTED_FOLDERS_PATH",
            "trusted-folders.json",
            trust,
        ),
    ] {
        fs_err::write(folder.join(name), content.to_string())?;
        plan.set.push((variable, folder.join(name).into()));
    }
    Ok(())
}

/// The content of a settings file, which may have comments, or null if it cannot be read.
pub(crate) fn read_settings(file: &Path) -> Value {
    let bytes = if_present(fs_err::read(file), "read an agent's settings");
    parse_settings(&galley_contract::decode_text(&bytes.unwrap_or_default()).text)
}

pub(crate) fn parse_settings(text: &str) -> Value {
    let parsed = jsonc_parser::parse_to_serde_value(text, &Default::default());
    parsed
        .or_log("parse an agent's settings")
        .unwrap_or_default()
}

/// Sets the value under `keys`, and makes the objects that lead to it.
pub(crate) fn set(settings: &mut Value, keys: &[&str], value: Value) {
    let mut place = settings;
    for key in keys {
        if !place.is_object() {
            *place = json!({});
        }
        place = &mut place[key];
    }
    *place = value;
}

/// The folder of Gemini CLI's own files.
pub(crate) fn gemini_folder(environment: &Environment) -> PathBuf {
    let home = environment.folder("GEMINI_CLI_HOME", "");
    home.unwrap_or_default().join(".gemini")
}

/// How Gemini CLI signs in, by the name that its settings have for that way.
pub(crate) fn gemini_login(environment: &Environment) -> String {
    let settings = read_settings(&gemini_folder(environment).join("settings.json"));
    text(&settings["security"]["auth"]["selectedType"]).to_owned()
}

pub(crate) fn gemini_billing(environment: &Environment) -> Billing {
    let mut keys = ["GEMINI_API_KEY", "GOOGLE_API_KEY"].into_iter();
    let key = keys.find(|name| environment.get(name).is_some());
    match (gemini_login(environment).as_str(), key) {
        ("oauth-personal", _) => Billing::Subscription,
        (_, Some(key)) => Billing::ApiKey(key.into()),
        ("", None) => Billing::Unknown,
        (_, None) => Billing::ApiKey("security.auth.selectedType".into()),
    }
}
