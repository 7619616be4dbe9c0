use std::io::{ErrorKind, Write};

use galley_store::At;
use serde_json::json;

use crate::context::{Context, Result};
use crate::terminal::words;

/// The daemon's settings
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write a commented daemon.yaml, unless there is one
    Init,
}

impl Command {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?.created()?;
        let file = engine.root().config_file();
        // Only its owner can read a temporary file, as suits one that may come to hold keys.
        let mut draft =
            tempfile::NamedTempFile::with_prefix_in(".galley-", engine.root().path()).at(&file)?;
        draft.write_all(include_bytes!("daemon.yaml")).at(&file)?;
        let created = match draft.persist_noclobber(&file) {
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => false,
            written => written
                .map(|_| true)
                .map_err(|refused| refused.error)
                .at(&file)?,
        };
        context.print(
            &json!({"file": file.to_string_lossy(), "created": created}),
            || match created {
                true => format!(
                    "Wrote {}. A running daemon takes up your edits by itself.",
                    words::path(&file)
                ),
                false => format!(
                    "{} already exists, and is left as it is.",
                    words::path(&file)
                ),
            },
        )
    }
}
