//! What OpenCode needs in a sandbox. It can use many providers, and gets only those that it will.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::Needs;
use crate::cli::acp::programs::{parse_settings, read_settings};
use crate::cli::{read_json, text};

const CONFIG_FILES: [&str; 3] = ["config.json", "opencode.json", "opencode.jsonc"];
/// What else the user may have in the folder of settings.
const SETTINGS: [&str; 13] = [
    "AGENTS.md",
    "agent",
    "agents",
    "command",
    "commands",
    "plugin",
    "plugins",
    "skill",
    "skills",
    "tool",
    "tools",
    "node_modules",
    "package.json",
];

/// The name, the key's variable and the endpoint of the main providers. The catalogue that
/// OpenCode keeps in its cache has the others.
const PROVIDERS: [(&str, &str, &str); 8] = [
    (
        "anthropic",
        "ANTHROPIC_API_KEY",
        "https://api.anthropic.com",
    ),
    (
        "google",
        "GOOGLE_GENERATIVE_AI_API_KEY",
        "https://generativelanguage.googleapis.com",
    ),
    ("groq", "GROQ_API_KEY", "https://api.groq.com"),
    ("mistral", "MISTRAL_API_KEY", "https://api.mistral.ai"),
    ("openai", "OPENAI_API_KEY", "https://api.openai.com"),
    ("opencode", "OPENCODE_API_KEY", "https://opencode.ai"),
    ("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai"),
    ("xai", "XAI_API_KEY", "https://api.x.ai"),
];

pub(super) fn add_needs(needs: &mut Needs) -> io::Result<()> {
    let folder = |variable, usual| {
        let parent = needs.environment.folder(variable, usual);
        parent.unwrap_or_default().join("opencode")
    };
    let settings = folder("XDG_CONFIG_HOME", ".config");
    let logins = read_json(Some(
        folder("XDG_DATA_HOME", ".local/share").join("auth.json"),
    ));
    let catalogue = read_json(Some(folder("XDG_CACHE_HOME", ".cache").join("models.json")));
    needs.show_settings(&settings, ".config/opencode", &CONFIG_FILES);
    needs.show_settings(&settings, ".config/opencode", &SETTINGS);
    needs.pass(&["OPENCODE_"]);
    // Its logins lie beside its database, so the database gets a folder of its own.
    needs.keep_conversation(".local/share/opencode/conversation")?;
    needs
        .variables
        .insert("OPENCODE_DB".into(), "conversation/opencode.db".into());
    needs
        .variables
        .insert("OPENCODE_DISABLE_AUTOUPDATE".into(), "1".into());
    if !needs
        .variables
        .contains_key(OsStr::new("OPENCODE_DISABLE_MODELS_FETCH"))
    {
        let url = needs.variable("OPENCODE_MODELS_URL");
        let url = url.unwrap_or_else(|| "https://models.opencode.ai".into());
        needs.spec.model_urls.push(url);
    }

    let configs = read_configs(needs, &settings);
    let mut lent = Map::new();
    for name in providers_in_use(needs, &configs, &logins) {
        add_provider(needs, &name, &configs, &catalogue[&name]);
        if let Some(login) = logins.get(&name) {
            if name == "openai" && login["type"] == "oauth" {
                needs.spec.model_urls.push("https://chatgpt.com".into());
            }
            lent.insert(name.clone(), without_refresh_token(&name, login));
        }
    }
    let inside = PathBuf::from(".local/share/opencode/auth.json");
    needs
        .spec
        .home_files
        .insert(inside, Value::from(lent).to_string().into());
    Ok(())
}

/// The user's settings, weakest first. A worktree's are left out, since they would let a change
/// open hosts and ask for keys.
fn read_configs(needs: &mut Needs, folder: &Path) -> Vec<Value> {
    let mut files = CONFIG_FILES.map(|name| folder.join(name)).to_vec();
    let path_in = |name| {
        needs
            .variable(name)
            .map(PathBuf::from)
            .filter(|it| it.is_absolute())
    };
    let own_file = path_in("OPENCODE_CONFIG");
    let own_folder = path_in("OPENCODE_CONFIG_DIR");
    files.extend(own_file.clone());
    files.extend(
        own_folder
            .iter()
            .flat_map(|it| CONFIG_FILES.map(|name| it.join(name))),
    );
    for path in own_file.into_iter().chain(own_folder) {
        if !needs.spec.is_too_wide(&path) {
            needs.spec.read.push(path);
        }
    }
    let mut configs: Vec<Value> = files.iter().map(|file| read_settings(file)).collect();
    configs.extend(
        needs
            .variable("OPENCODE_CONFIG_CONTENT")
            .map(|it| parse_settings(&it)),
    );
    configs
}

/// The providers of the models that are named. If none is, OpenCode picks among all that it has.
fn providers_in_use(needs: &Needs, configs: &[Value], logins: &Value) -> BTreeSet<String> {
    let setting = |key: &str| configs.iter().rev().find_map(|config| config[key].as_str());
    let provider_of = |model: &str| Some(model.split_once('/')?.0.to_owned());
    let mut names = BTreeSet::from_iter(setting("small_model").and_then(provider_of));
    if let Some(name) = needs
        .request
        .model
        .or(setting("model"))
        .and_then(provider_of)
    {
        names.insert(name);
        return names;
    }
    let tables = configs
        .iter()
        .map(|config| &config["provider"])
        .chain([logins]);
    names.extend(
        tables
            .filter_map(Value::as_object)
            .flat_map(Map::keys)
            .cloned(),
    );
    for (name, key, _) in PROVIDERS {
        if needs.environment.get(key).is_some() {
            names.insert(name.to_owned());
        }
    }
    if names.is_empty() {
        names.insert("opencode".to_owned());
    }
    names
}

/// Opens a provider's endpoint, and passes its key. `listed` is its entry in the catalogue.
fn add_provider(needs: &mut Needs, name: &str, configs: &[Value], listed: &Value) {
    let mut url = None;
    if let Some((_, key, usual)) = PROVIDERS.iter().find(|(known, ..)| *known == name) {
        needs.pass_one(key);
        url = Some((*usual).to_owned());
    }
    let configured = configs.iter().map(|config| &config["provider"][name]);
    for provider in [listed].into_iter().chain(configured) {
        for variable in provider["env"].as_array().into_iter().flatten() {
            needs.pass_one(text(variable));
        }
        let mut own_url = provider["options"]["baseURL"]
            .as_str()
            .or(provider["api"].as_str())
            .map(str::to_owned);
        for variable in variables_in(&provider.to_string()) {
            needs.pass_one(variable);
            let value = needs.variable(variable).unwrap_or_default();
            own_url = own_url.map(|it| it.replace(&format!("{{env:{variable}}}"), &value));
        }
        url = own_url.or(url);
    }
    // A URL with any other placeholder has to be listed under `hosts`.
    let url = url.filter(|url| url.starts_with("http") && !url.contains('{'));
    needs.spec.model_urls.extend(url);
}

/// The names in each `{env:NAME}` of `settings`.
fn variables_in(settings: &str) -> impl Iterator<Item = &str> {
    let references = settings.split("{env:").skip(1);
    references.filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// A login that cannot be renewed, since a renewal that is lost signs the user out. For Copilot
/// that field holds the login itself, which is never renewed.
fn without_refresh_token(provider: &str, login: &Value) -> Value {
    let mut login = login.clone();
    if !provider.starts_with("github-copilot")
        && let Some(token) = login.get_mut("refresh")
    {
        *token = "".into();
    }
    login
}
