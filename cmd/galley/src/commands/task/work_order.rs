use std::path::PathBuf;

use galley_contract::printable;
use galley_engine::Draft;
use serde_json::json;

use crate::context::{Context, Result};

/// Print the prompt that the executor would get
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A task file
    file: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let prompt = context.checker()?.work_order(&Draft::read(&self.file)?)?;
        context.print(&json!({"work_order": prompt}), || printable(&prompt))
    }
}
