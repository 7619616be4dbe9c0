use std::path::PathBuf;

use galley_contract::printable;
use galley_engine::TaskSource;
use serde_json::json;

use crate::context::{Context, Result};

/// Print the prompt that the executor would get
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A task file, or the id of a task or a draft
    file: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.checker()?;
        let file =
            super::named_by(&engine, &self.file).map_or(self.file, |task| engine.file_of(&task));
        let prompt = engine.work_order(&TaskSource::read(&file)?)?;
        context.print(&json!({"work_order": prompt}), || printable(&prompt))
    }
}
