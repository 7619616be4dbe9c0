use std::collections::BTreeMap;

use galley_contract::{Usage, printable};
use galley_engine::DaemonStatus;
use galley_engine::{ProviderPause, ScheduleView, WorkersView};
use jiff::Timestamp;
use serde::Serialize;

use crate::context::{Context, Result};
use crate::terminal::style::{CAUTION, COMMAND, FAINT, GOOD, paint};
use crate::terminal::{table, words};

/// Show the daemons, what holds the queue, the workers, the schedules, and today's spending
///
/// Exits 0 whether or not a daemon is running.
#[derive(Debug, clap::Args)]
pub struct Args {}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    status: DaemonStatus,
    /// The daemons' own; with none running, those that one started from here would use.
    api_keys: BTreeMap<String, String>,
    /// Why daemon.yaml is not being used.
    config_error: Option<String>,
    schedules: Vec<ScheduleView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    workers: Vec<WorkersView>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let status = engine.daemon_status()?;
        let api_keys = match status.daemons.as_slice() {
            [] => engine.api_keys(),
            daemons => daemons
                .iter()
                .flat_map(|daemon| daemon.api_keys.clone())
                .collect(),
        };
        let report = Report {
            status,
            api_keys,
            schedules: engine.schedules()?,
            workers: engine.workers(),
            config_error: context.checker().err().map(|error| error.to_string()),
        };
        context.print(&report, || report.text())
    }
}

impl Report {
    fn text(&self) -> String {
        let status = &self.status;
        let mut rows = Vec::new();
        let command = |text| paint(COMMAND, format!("galley daemon {text}"));
        for daemon in &status.daemons {
            let age = words::duration(Timestamp::now().duration_since(daemon.started).as_secs());
            rows.push((
                "Daemon",
                format!("{} for {age} (pid {})", paint(GOOD, "running"), daemon.pid),
            ));
        }
        if status.daemons.is_empty() {
            rows.push((
                "Daemon",
                format!("not running; start one with {}", command("start")),
            ));
        }
        if let Some(error) = &self.config_error {
            rows.push((
                "Settings",
                format!(
                    "{} {}",
                    paint(CAUTION, "daemon.yaml has errors:"),
                    printable(error)
                ),
            ));
        }
        rows.push((
            "Tasks",
            format!("{} running, {} queued", status.running, status.queued),
        ));
        if status.paused {
            rows.push((
                "Queue",
                format!(
                    "{}; go on with {}",
                    paint(CAUTION, "paused"),
                    command("resume")
                ),
            ));
        }
        rows.extend(
            status
                .providers
                .iter()
                .map(|pause| ("Provider", provider(pause, &command("resume")))),
        );
        rows.extend(self.workers.iter().map(|it| ("Workers", workers(it))));
        rows.extend(self.schedules.iter().map(|it| ("Schedule", schedule(it))));
        rows.push(("Today", spending(status)));
        rows.push(("Billing", billing(&self.api_keys)));
        let lines = rows
            .iter()
            .map(|(label, text)| table::hang(&paint(FAINT, format!("{label:10}")), text));
        lines.collect()
    }
}

fn provider(pause: &ProviderPause, resume: &str) -> String {
    let paused = paint(CAUTION, format!("{} is paused", printable(pause.name())));
    let left = pause.until.duration_since(Timestamp::now()).as_secs();
    let reason = printable(&pause.reason);
    match pause.needs_person {
        true => format!("{paused}: {reason}, then run {resume}"),
        false => format!("{paused} for {} more: {reason}", words::duration(left)),
    }
}

fn workers(view: &WorkersView) -> String {
    let text = printable(&view.to_string());
    match view.problem {
        Some(_) => paint(CAUTION, text),
        None => text,
    }
}

fn schedule(schedule: &ScheduleView) -> String {
    let name = &schedule.name;
    match &schedule.error {
        Some(error) => format!(
            "{name} {} {}",
            paint(CAUTION, "cannot run:"),
            printable(error)
        ),
        None => printable(&format!("{name} {}", schedule.standing())),
    }
}

fn spending(status: &DaemonStatus) -> String {
    let spent = &status.spent_today;
    let cost = if *spent == Usage::default() {
        "no spending reported".to_owned()
    } else {
        words::cost(spent)
    };
    match status.max_daily_cost_usd {
        Some(cap) if spent.metered_usd() >= cap => {
            format!(
                "{cost}; {}",
                paint(
                    CAUTION,
                    format!("the cap of ${cap:.2} is reached (max_daily_cost_usd)")
                )
            )
        }
        Some(cap) => format!("{cost}; the cap is ${cap:.2}"),
        None => format!("{cost}; no cap (max_daily_cost_usd)"),
    }
}

fn billing(api_keys: &BTreeMap<String, String>) -> String {
    let billed: Vec<_> = api_keys
        .iter()
        .map(|(agent, key)| format!("{agent} bills an API key ({key})"))
        .collect();
    if billed.is_empty() {
        "no API key found; agents use their own logins".into()
    } else {
        printable(&billed.join("; "))
    }
}
