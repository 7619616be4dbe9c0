use std::path::PathBuf;

use clap::CommandFactory;
use galley_contract::Error;

use crate::cli::Cli;
use crate::context::{Result, exit};

/// Write a manual page for each command, for packaging
#[derive(Debug, clap::Args)]
#[command(hide = true)]
pub struct Args {
    dir: PathBuf,
}

impl Args {
    pub fn run(self) -> Result {
        fs_err::create_dir_all(&self.dir)?;
        clap_mangen::generate_to(Cli::command(), &self.dir)
            .map_err(|cause| Error::from(cause).context(self.dir.display()))?;
        exit(true)
    }
}
