//! The first ten minutes: setting a repository up, checking the machine, and drafting a task.

mod detect;
mod doctor;
mod draft;
mod init;
mod plugin;
mod python;
mod templates;

pub use detect::{Project, ProjectCheck};
pub use doctor::{Diagnosis, Health};
pub use init::{Proposal, Standing, Survey};
pub use plugin::PluginHost;

use crate::{Engine, Result};

impl Engine {
    /// Puts this version's schemas where the first line of a draft or a profile in the root looks for them.
    fn write_schemas(&self) -> Result<()> {
        for (name, schema) in galley_config::schemas() {
            write_if_changed(&self.root.path().join("schemas").join(name), &schema)?;
        }
        Ok(())
    }
}

fn write_if_changed(file: &std::path::Path, content: &str) -> Result<()> {
    if !std::fs::read(file).is_ok_and(|found| found == content.as_bytes()) {
        galley_store::write_atomic(file, content.as_bytes())?;
    }
    Ok(())
}
