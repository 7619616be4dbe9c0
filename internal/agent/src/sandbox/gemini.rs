//! What Gemini CLI needs in a sandbox, and Qwen Code, which began as a copy of it.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use serde_json::Value;

use super::Needs;
use crate::cli::acp::programs::{GEMINI_TRUST, gemini_folder, gemini_login, read_settings, set};
use crate::cli::text;
use crate::files::if_present;

/// The user's own settings that both have in their folder, beside `settings.json`.
const SETTINGS: [&str; 6] = [
    ".env",
    "agents",
    "commands",
    "extensions",
    "hooks",
    "skills",
];

const GEMINI_VARIABLES: [&str; 8] = [
    "GEMINI_",
    "GOOGLE_API_KEY",
    "GOOGLE_CLOUD_LOCATION",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_GEMINI_",
    "GOOGLE_GENAI_",
    "GOOGLE_VERTEX_",
    "CODE_ASSIST_",
];

/// The files of a login with Google. Its refresh token can be used again, so a copy loses nothing.
const GOOGLE_LOGIN: [&str; 2] = ["oauth_creds.json", "google_accounts.json"];

pub(super) fn add_needs(needs: &mut Needs) -> io::Result<()> {
    let folder = gemini_folder(needs.environment);
    add_settings(needs, &folder, ".gemini");
    needs.show_settings(&folder, ".gemini", &["GEMINI.md", "policies"]);
    needs.keep_conversation(".gemini/tmp")?;
    needs.pass(&GEMINI_VARIABLES);
    needs.variables.remove(OsStr::new("GEMINI_CLI_HOME"));
    if needs.request.is_interactive {
        let trust = needs.variables.entry(GEMINI_TRUST.into());
        trust.or_insert("true".into());
    }
    // Sandboxes do not nest.
    needs
        .variables
        .insert("GEMINI_SANDBOX".into(), "false".into());

    let endpoint = |name, usual: &str| needs.variable(name).unwrap_or_else(|| usual.to_owned());
    let login = gemini_login(needs.environment);
    let mut urls = vec![match login.as_str() {
        "oauth-personal" => endpoint(
            "CODE_ASSIST_ENDPOINT",
            "https://cloudcode-pa.googleapis.com",
        ),
        "vertex-ai" => endpoint(
            "GOOGLE_VERTEX_BASE_URL",
            "https://aiplatform.googleapis.com",
        ),
        _ => endpoint(
            "GOOGLE_GEMINI_BASE_URL",
            "https://generativelanguage.googleapis.com",
        ),
    }];
    if login == "oauth-personal" {
        urls.push("https://oauth2.googleapis.com".into());
        for name in GOOGLE_LOGIN {
            let content = if_present(fs_err::read(folder.join(name)), "read Gemini CLI's login");
            let inside = Path::new(".gemini").join(name);
            needs.spec.home_files.extend(content.map(|it| (inside, it)));
        }
    }
    needs.spec.model_urls.extend(urls);
    Ok(())
}

pub(super) fn add_needs_of_qwen(needs: &mut Needs) -> io::Result<()> {
    let folder = needs.environment.folder("QWEN_HOME", ".qwen");
    let folder = folder.unwrap_or_default();
    let settings = add_settings(needs, &folder, ".qwen");
    needs.show_settings(&folder, ".qwen", &["QWEN.md"]);
    needs.keep_conversation(".qwen/projects")?;
    needs.pass(&["QWEN_", "OPENAI_", "DASHSCOPE_"]);
    // These name folders outside.
    for name in ["QWEN_HOME", "QWEN_RUNTIME_DIR"] {
        needs.variables.remove(OsStr::new(name));
    }
    needs
        .variables
        .insert("QWEN_SANDBOX".into(), "false".into());
    // It would greet a host that it may not be going to use.
    needs
        .variables
        .insert("QWEN_CODE_DISABLE_PRECONNECT".into(), "1".into());

    let mut urls = Vec::from_iter(needs.variable("OPENAI_BASE_URL"));
    let mut named = vec![&settings["security"]["auth"]["baseUrl"]];
    let providers = settings["modelProviders"].as_object().into_iter().flatten();
    for model in providers.filter_map(|(_, it)| it.as_array()).flatten() {
        needs.pass_one(text(&model["envKey"]));
        named.push(&model["baseUrl"]);
    }
    urls.extend(
        named
            .into_iter()
            .filter_map(Value::as_str)
            .map(str::to_owned),
    );
    // A URL that is left to a variable of the settings has to be listed under `hosts`.
    urls.retain(|url| url.starts_with("http") && !url.contains('$'));
    if urls.is_empty() {
        urls.push("https://dashscope.aliyuncs.com".into());
    }
    needs.spec.model_urls.extend(urls);
    Ok(())
}

/// Gives the run the user's settings, and returns them. `settings.json` is a copy, since both
/// programs rewrite it, and it turns off the traffic that the proxy would refuse and report.
fn add_settings(needs: &mut Needs, folder: &Path, inside: &str) -> Value {
    needs.show_settings(folder, inside, &SETTINGS);
    let mut settings = read_settings(&folder.join("settings.json"));
    for keys in [
        ["privacy", "usageStatisticsEnabled"],
        ["general", "enableAutoUpdate"],
    ] {
        set(&mut settings, &keys, false.into());
    }
    let copy = Path::new(inside).join("settings.json");
    needs
        .spec
        .home_files
        .insert(copy, settings.to_string().into());
    settings
}
