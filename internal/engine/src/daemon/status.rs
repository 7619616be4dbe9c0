//! How the queue stands, and holding it.

use galley_contract::{Folder, Usage};
use galley_store::{DaemonInfo, ProviderPause};
use serde::Serialize;

use crate::waiting::today;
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
