mod config;
mod install;
mod pause;
mod resume;
mod run;
mod service;
mod settings;
mod start;
mod status;
mod stop;

use crate::context::{Context, Result};

/// Run the queue in the background, and control it
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Start(start::Args),
    Stop(stop::Args),
    Status(status::Args),
    Run(run::Args),
    Pause(pause::Args),
    Resume(resume::Args),
    #[command(subcommand)]
    Config(config::Command),
    Install(install::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result {
        match self {
            Self::Start(args) => args.run(context),
            Self::Stop(args) => args.run(context),
            Self::Status(args) => args.run(context),
            Self::Run(args) => args.run(context),
            Self::Pause(args) => args.run(context),
            Self::Resume(args) => args.run(context),
            Self::Config(command) => command.run(context),
            Self::Install(args) => args.run(context),
        }
    }
}
