use std::path::PathBuf;

use galley_contract::count;
use serde_json::json;

use crate::context::{Context, Result, exit};

/// Write or check the JSON schemas that editors use to complete task files
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write the schemas of task files, profiles, daemon.yaml and agents' answers
    Generate(Folder),
    /// Fail if the schemas on disk are not this version's
    Check(Folder),
}

#[derive(Debug, clap::Args)]
pub struct Folder {
    /// Where the schemas are
    #[arg(long, default_value = "schemas")]
    dir: PathBuf,
}

impl Command {
    pub fn run(self, context: &Context) -> Result {
        match self {
            Self::Generate(Folder { dir }) => {
                let written = galley_setup::write_schemas_to(&dir)?;
                context.print(&json!({"written": written}), || {
                    format!(
                        "Wrote {} to {}.",
                        count(written.len(), "schema"),
                        dir.display()
                    )
                })
            }
            Self::Check(Folder { dir }) => {
                let stale = galley_setup::stale_schemas(&dir);
                context.print(
                    &json!({"valid": stale.is_empty(), "stale": stale}),
                    || match stale.join(", ") {
                        none if none.is_empty() => {
                            format!("The schemas in {} are current.", dir.display())
                        }
                        names => format!(
                            "Missing or stale in {}: {names}. Run `galley schema generate`.",
                            dir.display()
                        ),
                    },
                )?;
                exit(stale.is_empty())
            }
        }
    }
}
