use std::process::{Command, Stdio};

use galley_web::Dashboard;
use serde_json::json;

use crate::context::{Context, Result, exit};
use crate::terminal;

const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

/// Open the dashboard: tasks, diffs, findings and spending in your browser
///
/// It listens on 127.0.0.1 only, and needs no daemon. The first line printed is its address, with a
/// token that is new at every start: whoever has that address can read your tasks and act on them.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The port to listen on; 0 is any free one [default: 7420, or any free one if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the address; start no browser
    #[arg(long)]
    no_open: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let dashboard = Dashboard::bind(context.reader()?, self.port)?;
        let address = dashboard.address();
        // On one line even as JSON: a script reads it while the dashboard goes on running.
        terminal::print(&if context.json {
            json!({"url": address}).to_string()
        } else {
            address
        })?;
        terminal::note(
            "The dashboard is running. Stop it with Ctrl-C; your tasks go on without it.",
        );
        if !self.no_open {
            let address = dashboard.single_use_address();
            std::thread::spawn(move || open_browser(&address));
        }
        dashboard.serve()?;
        exit(true)
    }
}

fn open_browser(address: &str) {
    use std::os::unix::process::CommandExt;

    let mut opener = Command::new(OPENER);
    // In a group of its own, so that Ctrl-C here does not close the user's browser.
    opener
        .arg(address)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0);
    if !opener.status().is_ok_and(|status| status.success()) {
        terminal::note("No browser could be started. Open the address above in one.");
    }
}
