//! What every command has in common.

use clap::error::ErrorKind::{DisplayHelp, DisplayHelpOnMissingArgumentOrSubcommand};
use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser};

use crate::commands::Command;

/// Runs coding agents from a queue, has their work reviewed, and commits exactly the tree that was
/// accepted.
#[derive(Debug, clap::Parser)]
#[command(name = "galley", version, max_term_width = 100)]
#[command(
    after_help = "New here? `galley demo` shows a whole task with no account; `galley init` sets \
     a repository up."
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

    /// How to print the result; markdown is only for `report`
    #[arg(short, long, global = true, value_enum, default_value_t = Output::Text)]
    #[arg(value_name = "FORMAT", help_heading = "Global options")]
    pub output: Output,

    /// Log each step and each program to stderr; twice for more [env: GALLEY_LOG]
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    #[arg(help_heading = "Global options")]
    pub verbose: u8,

    #[command(subcommand)]
    pub command: Option<Command>,
}

impl Cli {
    /// Exits on wrong usage. Someone who types `galley list` is pointed to `galley task list`.
    pub fn from_arguments() -> Self {
        let cli = Self::try_parse().unwrap_or_else(|mut error| {
            // Grouping the help takes time that no other run should pay for.
            if matches!(
                error.kind(),
                DisplayHelp | DisplayHelpOnMissingArgumentOrSubcommand
            ) {
                crate::help::command().get_matches();
            }
            if let Some(ContextValue::String(typed)) = error.get(ContextKind::InvalidSubcommand) {
                let galley = Self::command();
                let groups = galley
                    .get_subcommands()
                    .filter(|group| group.find_subcommand(typed).is_some());
                let meant: Vec<String> = groups
                    .map(|group| format!("galley {} {typed}", group.get_name()))
                    .collect();
                if !meant.is_empty() {
                    error.insert(
                        ContextKind::SuggestedSubcommand,
                        ContextValue::Strings(meant),
                    );
                }
            }
            error.exit()
        });
        if cli.output == Output::Markdown && !matches!(cli.command, Some(Command::Report(_))) {
            let fault = "only `galley report` prints Markdown; use `-o text` or `-o json`\n";
            clap::Error::raw(clap::error::ErrorKind::InvalidValue, fault).exit()
        }
        cli
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
}
