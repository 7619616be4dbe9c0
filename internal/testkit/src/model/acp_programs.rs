//! Pointing Gemini CLI, OpenCode and Qwen Code at the stand-in, and at nothing else.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{ModelServer, Wire};

impl ModelServer {
    /// What each of OpenCode's replies costs, in dollars.
    pub const OPENCODE_COST: f64 = 0.25;

    /// As [`Self::environment`], for the three programs that speak ACP.
    pub fn acp_environment(&self, home: &Path) -> Option<Vec<(String, OsString)>> {
        let path = super::path_with(&[Wire::Gemini, Wire::OpenCode, Wire::Qwen])?;
        let url = self.url();
        let quiet = json!({
            "privacy": {"usageStatisticsEnabled": false},
            "general": {"enableAutoUpdate": false, "maxAttempts": 1},
        });
        write(&home.join(".gemini/settings.json"), &quiet);
        write(&home.join(".qwen/settings.json"), &quiet);
        write(
            &home.join(".config/opencode/opencode.json"),
            &opencode_config(&url),
        );
        let variables = [
            ("GEMINI_API_KEY", "dummy-gemini-key"),
            ("GEMINI_MODEL", "gemini-2.5-flash"),
            ("GOOGLE_GEMINI_BASE_URL", &url),
            ("STAND_IN_OPENCODE_KEY", "dummy-opencode-key"),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
            ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("OPENAI_API_KEY", "dummy-qwen-key"),
            ("OPENAI_BASE_URL", &format!("{url}/qwen/v1")),
            ("OPENAI_MODEL", "usual"),
            ("QWEN_CODE_DISABLE_PRECONNECT", "1"),
            // OpenCode asks npm for a package at each start. The stand-in refuses it as a proxy.
            ("HTTPS_PROXY", &url),
            ("NO_PROXY", "127.0.0.1,localhost"),
        ];
        let mut all = vec![("PATH".into(), path), ("HOME".into(), home.into())];
        all.extend(variables.map(|(name, value)| (name.into(), value.into())));
        Some(all)
    }
}

fn opencode_config(url: &str) -> Value {
    let per_million = ModelServer::OPENCODE_COST * 1e6 / ModelServer::INPUT_TOKENS as f64;
    let model = json!({
        "reasoning": true,
        "cost": {"input": per_million, "output": 0},
        "limit": {"context": 200_000, "output": 8000},
    });
    let options = json!({
        "baseURL": format!("{url}/opencode/v1"),
        "apiKey": "{env:STAND_IN_OPENCODE_KEY}",
    });
    json!({
        "model": "stand-in/usual",
        "share": "disabled",
        "enabled_providers": ["stand-in"],
        "provider": {"stand-in": {
            "npm": "@ai-sdk/openai-compatible",
            "options": options,
            "models": {"usual": model, "other": model},
        }},
    })
}

fn write(file: &Path, content: &Value) {
    fs::create_dir_all(file.parent().expect("it is in the home"))
        .and_then(|()| fs::write(file, content.to_string()))
        .expect("the scratch home is writable");
}
