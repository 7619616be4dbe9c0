use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;

use galley_contract::OrLog;
use galley_setup::HookEvent;

use crate::context::{Context, Result};
use crate::terminal;

const MAX_EVENT_BYTES: u64 = 64 << 20;

/// Answer a hook of Claude Code or Codex, given as JSON on stdin
///
/// The plugin calls this. It always exits 0, and says nothing about an event that it cannot make
/// sense of.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A newer plugin may pass more, and a usage error's exit code would block the tool call.
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    ignored: Vec<std::ffi::OsString>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        if io::stdin().is_terminal() {
            terminal::note(
                "This command is for the plugin, which `galley init` installs. It reads an event \
                 on stdin.",
            );
        } else if let Some(answer) = answer(context) {
            terminal::print(&answer).or_log("print the answer");
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn answer(context: &Context) -> Option<String> {
    let mut input = Vec::new();
    io::stdin()
        .take(MAX_EVENT_BYTES)
        .read_to_end(&mut input)
        .or_log("read the event")?;
    // The writer would take a pipe that is closed early for a failure.
    io::copy(&mut io::stdin(), &mut io::sink()).or_log("read the rest of the event")?;
    let event = HookEvent::parse(&input)?;
    let open = || {
        let engine = context.reader().or_log("open the root")?;
        // A task that names no repository belongs to the conversation's.
        std::env::set_current_dir(event.cwd()).or_log("enter the conversation's folder");
        Some(engine)
    };
    Some(event.answer(open)?.to_string())
}
