//! The flags that `run` and `start` share.

use std::time::Duration;

use galley_config::{DaemonOverrides, parse_duration};

/// Flags that outrank daemon.yaml.
#[derive(Debug, Default, PartialEq, clap::Args)]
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
    /// A service file written for the Go program may pass it. Claims here end with their owner.
    #[arg(long = "claim-ttl", hide = true)]
    _claim_ttl: Option<String>,
    /// As with `--claim-ttl`: claims here need no heartbeat.
    #[arg(long = "heartbeat-interval", hide = true)]
    _heartbeat_interval: Option<String>,
}

impl Settings {
    pub fn overrides(&self) -> DaemonOverrides {
        DaemonOverrides {
            supervisor: self.supervisor.clone(),
            max_concurrent_tasks: self.max_concurrent_tasks,
            max_concurrent_per_repo: self.max_concurrent_per_repo,
            poll_interval: self.poll_interval,
            idle_timeout: self.idle_timeout,
            shutdown_timeout: self.shutdown_timeout,
        }
    }

    /// The same flags, for another process.
    pub fn arguments(&self) -> Vec<String> {
        let number = |value: Option<usize>| value.map(|number| number.to_string());
        let time = |value: Option<Duration>| value.map(|time| format!("{}s", time.as_secs_f64()));
        let flags = [
            ("supervisor", self.supervisor.clone()),
            ("max-concurrent-tasks", number(self.max_concurrent_tasks)),
            (
                "max-concurrent-per-repo",
                number(self.max_concurrent_per_repo),
            ),
            ("poll-interval", time(self.poll_interval)),
            ("idle-timeout", time(self.idle_timeout)),
            ("shutdown-timeout", time(self.shutdown_timeout)),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)))
            .collect()
    }
}
