use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;
use galley_store::At;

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
        fs::create_dir_all(&self.dir)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &self.dir))
            .at(&self.dir)?;
        exit(true)
    }
}
