use crate::context::{Context, Result};

/// Not built yet
#[derive(Debug, clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, _: &Context) -> Result {
        Err("this command is not built yet".into())
    }
}
