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
///
/// With flags and no command, it is `galley daemon run`.
#[derive(Debug, clap::Args)]
#[command(arg_required_else_help = true)]
#[group(skip)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let has_flags = self.run != run::Args::default();
        let fault = match (self.command, has_flags) {
            (Some(command), false) => return command.run(context),
            (None, true) => return self.run.run(context),
            (Some(_), true) => "flags go after the command, as in `galley daemon run --once`\n",
            (None, false) => {
                "`galley daemon` needs a command, such as start, stop, status or run\n"
            }
        };
        clap::Error::raw(clap::error::ErrorKind::InvalidSubcommand, fault).exit()
    }
}

#[derive(Debug, clap::Subcommand)]
enum Command {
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
    fn run(self, context: &Context) -> Result {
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
