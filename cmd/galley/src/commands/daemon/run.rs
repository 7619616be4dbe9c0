use galley_engine::DaemonOptions;
use serde_json::json;

use super::settings::Settings;
use crate::context::{Context, Result, exit};
use crate::signals::stop_on_signals;
use crate::terminal::progress;

/// Run the queue in the foreground
///
/// Ctrl-C lets the running steps finish; a second one ends them. Either way their tasks go on at
/// the next start.
#[derive(Debug, Default, PartialEq, clap::Args)]
pub struct Args {
    /// Run what can run, then exit: 1 if any task failed
    #[arg(long)]
    once: bool,
    /// Leave the terminal's session, as `daemon start` has it do
    #[arg(long, hide = true)]
    detached: bool,
    #[command(flatten)]
    settings: Settings,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        if self.detached {
            rustix::process::setsid().map_err(std::io::Error::from)?;
        }
        let mut options = DaemonOptions::default();
        options.once = self.once;
        options.overrides = self.settings.overrides();
        let engine = context.reader()?;
        crate::log_file::adopt(engine.root().log_file());
        let failed = engine
            .observed(progress::log)
            .run_daemon(&options, &stop_on_signals(false)?)?;
        context.print(&json!({"failed": failed}), String::new)?;
        exit(failed == 0 || !self.once)
    }
}
