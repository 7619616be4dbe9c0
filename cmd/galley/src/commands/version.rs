use serde_json::json;

use crate::context::{Context, Result};

/// Print the version
#[derive(Debug, clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let version = env!("CARGO_PKG_VERSION");
        context.print(&json!({"version": version}), || version.to_owned())
    }
}
