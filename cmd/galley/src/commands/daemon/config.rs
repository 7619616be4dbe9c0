use std::io::{ErrorKind, Write};

use galley_contract::Error;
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
        let name_file = |cause: std::io::Error| Error::from(cause).context(file.display());
        // Only its owner can read a temporary file, as suits one that may come to hold keys.
        let mut draft = tempfile::NamedTempFile::with_prefix_in(".galley-", engine.root().path())
            .map_err(name_file)?;
        draft
            .write_all(include_bytes!("daemon.yaml"))
            .map_err(name_file)?;
        let created = match draft.persist_noclobber(&file) {
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => false,
            Err(refused) => return Err(name_file(refused.error)),
            Ok(_) => true,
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
