//! How the queue stands, and what a daemon says of itself.

use std::collections::BTreeMap;

use galley_agent::Billing;
use galley_config::DaemonConfig;
use galley_contract::{AcpProgram, Cli, Folder, Usage};
use galley_store::{DaemonInfo, ProviderPause};
use jiff::Timestamp;
use serde::Serialize;

use crate::services::Services;
use crate::{Result, words};

/// The variables that decide which programs a daemon finds and which account they use.
pub const RECORDED_VARIABLES: [&str; 6] = [
    "PATH",
    "HOME",
    "SSH_AUTH_SOCK",
    "GH_CONFIG_DIR",
    "CODEX_HOME",
    "CLAUDE_CONFIG_DIR",
];
/// How the name of a variable that may hold a key ends.
const KEY_ENDINGS: [&str; 4] = ["_KEY", "_TOKEN", "_PAT", "ACCESSTOKEN"];

/// How the queue stands.
#[derive(Debug, Clone, Serialize)]
pub struct DaemonStatus {
    /// Those that are alive, oldest first.
    pub daemons: Vec<DaemonInfo>,
    pub paused: bool,
    /// Those that are refusing work.
    pub providers: Vec<ProviderPause>,
    pub running: usize,
    pub queued: usize,
    pub spent_today: Usage,
    pub max_daily_cost_usd: Option<f64>,
}

impl DaemonStatus {
    /// The daily cap, if today's spending has reached it.
    pub fn reached_cap(&self) -> Option<f64> {
        let spent = self.spent_today.metered_usd();
        self.max_daily_cost_usd.filter(|cap| spent >= *cap)
    }
}

pub(crate) fn status(services: &Services) -> Result<DaemonStatus> {
    let root = &services.root;
    Ok(DaemonStatus {
        daemons: root.daemons()?,
        paused: root.is_paused(),
        providers: root.provider_pauses()?,
        running: root.task_files(Folder::Running)?.len(),
        queued: root.task_files(Folder::Queued)?.len(),
        spent_today: root.spent_on(words::today())?,
        max_daily_cost_usd: services.config.max_daily_cost_usd,
    })
}

pub(crate) fn api_keys(config: &DaemonConfig) -> BTreeMap<String, String> {
    let mut clis = vec![Cli::Claude, Cli::Codex, Cli::Grok, AcpProgram::Gemini.cli()];
    if config.glm_api_key.is_some() {
        clis.push(Cli::Glm);
    }
    if config.kimi_api_key.is_some() {
        clis.push(Cli::Kimi);
    }
    let mut keys = BTreeMap::new();
    for cli in clis {
        if let Billing::ApiKey(holder) = galley_agent::billing(&cli) {
            keys.insert(cli.name().to_owned(), holder);
        }
    }
    keys
}

pub(super) fn this_daemon(config: &DaemonConfig) -> DaemonInfo {
    let mut environment = BTreeMap::new();
    for (name, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let name = name.to_string_lossy().into_owned();
        if RECORDED_VARIABLES.contains(&name.as_str()) {
            environment.insert(name, value.to_string_lossy().into_owned());
        } else if KEY_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            environment.insert(name, String::new());
        }
    }
    let api_keys = api_keys(config);
    DaemonInfo {
        pid: std::process::id(),
        started: Timestamp::now(),
        environment,
        api_keys,
        slots: super::scheduler::slots(config),
    }
}
