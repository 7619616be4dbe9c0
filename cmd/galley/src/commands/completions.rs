use clap::CommandFactory;

use crate::cli::Cli;
use crate::context::{Result, exit};
use crate::terminal;

/// Print a completion script for your shell
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The shell that will read it
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> Result {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "galley", &mut script);
        terminal::print(&String::from_utf8_lossy(&script))?;
        exit(true)
    }
}
