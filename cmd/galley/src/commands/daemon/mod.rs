mod run;

use crate::context::{Context, Result};

/// Run the queue in the background, and control it
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Run(run::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result {
        match self {
            Self::Run(args) => args.run(context),
        }
    }
}
