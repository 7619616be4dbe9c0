//! What every command has in common.

use crate::commands::Command;

/// Runs coding agents from a queue, has their work reviewed, and commits exactly the tree that was accepted.
#[derive(Debug, clap::Parser)]
#[command(name = "galley", version, max_term_width = 100)]
#[command(
    after_help = "New here? `galley demo` shows a whole task with no account; `galley init` sets a repository up."
)]
pub struct Cli {
    /// The folder that holds the queue, the profiles and the evidence [default: ~/.galley]
    #[arg(
        long,
        global = true,
        env = "GALLEY_ROOT",
        value_name = "DIR",
        hide_env_values = true,
        help_heading = "Global options"
    )]
    pub root: Option<std::ffi::OsString>,

    /// How to print the result
    #[arg(short, long, global = true, value_enum, default_value_t = Output::Text, value_name = "FORMAT", help_heading = "Global options")]
    pub output: Output,

    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
}
