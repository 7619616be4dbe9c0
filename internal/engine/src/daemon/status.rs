//! How the queue stands, and holding it.

use std::collections::BTreeMap;

use galley_agent::Billing;
use galley_config::peek_task;
use galley_contract::{Cli, Folder, Usage};
use galley_store::{DaemonInfo, ProviderPause};
use serde::Serialize;

use crate::words::today;
use crate::{Engine, Result};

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

impl Engine {
    /// Reads no task and changes none, so it is cheap however many have finished.
    pub fn daemon_status(&self) -> Result<DaemonStatus> {
        Ok(DaemonStatus {
            daemons: self.root.daemons()?,
            paused: self.root.is_paused(),
            providers: self.root.provider_pauses()?,
            running: self.root.task_files(Folder::Running)?.len(),
            queued: self.root.task_files(Folder::Queued)?.len(),
            spent_today: self.root.spent_on(today())?,
            max_daily_cost_usd: self.config.max_daily_cost_usd,
        })
    }

    /// The agents that would bill an API key if this process ran them, each with the name of what holds the key.
    pub fn api_keys(&self) -> BTreeMap<String, String> {
        let own = [
            (Cli::Glm, &self.config.glm_api_key),
            (Cli::Kimi, &self.config.kimi_api_key),
        ];
        let own = own
            .into_iter()
            .filter_map(|(cli, key)| key.as_ref().map(|_| cli));
        let billed = [Cli::Claude, Cli::Codex, Cli::Grok]
            .into_iter()
            .chain(own)
            .filter_map(|cli| {
                let Billing::ApiKey(holder) = galley_agent::billing(&cli) else {
                    return None;
                };
                Some((cli.name().to_owned(), holder))
            });
        billed.collect()
    }

    /// Ends whatever dead daemons left running, and puts their tasks back in the queue. Says how many tasks that was.
    pub fn recover(&self) -> Result<usize> {
        let mut recovered = 0;
        for place in self.root.task_files(Folder::Running)? {
            let path = self.root.file(&place);
            // A damaged history is reported where its task is listed.
            if let Ok(Some(mut task)) = self.try_claim(&peek_task(&path).id)
                && path.exists()
            {
                self.put_back(&mut task, &place)?;
                recovered += 1;
            }
        }
        Ok(recovered)
    }

    /// No daemon starts another task. Those that are running go on.
    pub fn pause(&self) -> Result<()> {
        Ok(self.root.set_paused(true)?)
    }

    /// Lifts the queue's pause and every provider's.
    pub fn resume(&self) -> Result<()> {
        self.root.resume_providers()?;
        Ok(self.root.set_paused(false)?)
    }
}
