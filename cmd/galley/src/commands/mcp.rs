use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use galley_config::parse_duration;
use galley_contract::Error;
use galley_mcp::Options;

use crate::context::{Context, Result, exit};
use crate::terminal;

/// Serve Galley's tools to an agent, by the Model Context Protocol on stdin and stdout
///
/// The plugin starts this for Claude Code and Codex, and any other MCP client can. A model can then
/// check, queue and follow tasks, instruct them, answer their questions, and have a change
/// reviewed. It cannot approve, dismiss or land, or loosen a profile, and what it does is recorded
/// as a model's.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A folder in the repository that tasks and reviews are for
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// How long one call waits for a review, which then goes on for the next call to collect. Keep
    /// it under the client's own limit
    #[arg(long, value_name = "TIME", default_value = "50s", value_parser = parse_duration)]
    review_wait: Duration,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        if !self.cwd.is_dir() {
            let message = format!("--cwd {} is not a folder", self.cwd.display());
            return Err(Error::not_found(message).hint("Give the path of a git checkout"));
        }
        if io::stdin().is_terminal() {
            terminal::note(
                "This command is for an MCP client to start, and `galley init --plugin` sets that \
                 up for Claude Code and Codex. It is now reading JSON-RPC; stop it with Ctrl-C.",
            );
        }
        let options = Options {
            folder: std::path::absolute(&self.cwd)?,
            review_wait: self.review_wait,
            no_review_history: super::review::history_is_off(),
            is_in_run: std::env::var_os("GALLEY_ROLE").is_some_and(|role| !role.is_empty()),
        };
        galley_mcp::serve(context.unconfigured()?, options)?;
        exit(true)
    }
}
