use std::time::Duration;

use galley_contract::{DaemonOverrides, parse_duration};
use galley_engine::DaemonOptions;
use serde_json::json;

use crate::context::{Context, Result, exit};
use crate::signals::stop_on_signals;
use crate::terminal::progress;

/// Run the queue in the foreground
///
/// Ctrl-C lets the running steps finish; a second one ends them. Either way their tasks go on at the next start.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Run what can run, then exit: 1 if any task failed
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    settings: Settings,
}

/// Flags that outrank daemon.yaml.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Settings, over those of daemon.yaml")]
pub struct Settings {
    /// The supervisor of tasks and profiles that name none [default: claude]
    #[arg(long, value_name = "CLI")]
    supervisor: Option<String>,
    /// How many tasks run at once [default: 2]
    #[arg(long, value_name = "N")]
    max_concurrent_tasks: Option<usize>,
    /// How many run at once in one repository [default: 0, no limit]
    #[arg(long, value_name = "N")]
    max_concurrent_per_repo: Option<usize>,
    /// How often to rescan the queue and look at pull requests [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    poll_interval: Option<Duration>,
    /// How long an agent may be silent outside a tool call [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    idle_timeout: Option<Duration>,
    /// How long a stop waits for the running steps [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    shutdown_timeout: Option<Duration>,
}

impl From<Settings> for DaemonOverrides {
    fn from(flags: Settings) -> Self {
        let Settings {
            supervisor,
            max_concurrent_tasks,
            max_concurrent_per_repo,
            poll_interval,
            idle_timeout,
            shutdown_timeout,
        } = flags;
        Self {
            supervisor,
            max_concurrent_tasks,
            max_concurrent_per_repo,
            poll_interval,
            idle_timeout,
            shutdown_timeout,
        }
    }
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let mut options = DaemonOptions::default();
        (options.once, options.overrides) = (self.once, self.settings.into());
        let failed = context.reader()?.observed(progress::log).run_daemon(&options, &stop_on_signals(false)?)?;
        context.print(&json!({"failed": failed}), String::new)?;
        exit(failed == 0 || !self.once)
    }
}
