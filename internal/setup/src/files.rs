//! Writing the files that Galley generates, such as its schemas.

use std::io;
use std::path::Path;

use galley_config::schemas;
use galley_contract::OrLog;
use galley_engine::Engine;

use crate::Result;

/// Puts this version's schemas where the first line of a draft or a profile looks for them.
pub(crate) fn write_schemas(engine: &Engine) -> Result<()> {
    write_schemas_to(&engine.root().path().join("schemas"))?;
    Ok(())
}

/// Writes this version's schemas to `folder`, and returns their names.
pub fn write_schemas_to(folder: &Path) -> Result<Vec<&'static str>> {
    let mut names = Vec::new();
    for (name, schema) in schemas() {
        write_file(&folder.join(name), &schema)?;
        names.push(name);
    }
    Ok(names)
}

/// The names of the schemas that `folder` lacks, or holds in another version.
pub fn stale_schemas(folder: &Path) -> Vec<&'static str> {
    schemas()
        .into_iter()
        .filter(|(name, schema)| !has_content(&folder.join(name), schema))
        .map(|(name, _)| name)
        .collect()
}

/// Replaces `file` in one step, unless it already holds `content`. Missing folders are made.
pub fn write_file(file: &Path, content: &str) -> Result<()> {
    if !has_content(file, content) {
        galley_store::write_atomic(file, content.as_bytes())?;
    }
    Ok(())
}

/// Whether `file` holds exactly `content`.
pub(crate) fn has_content(file: &Path, content: &str) -> bool {
    match fs_err::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => false,
        read => read
            .or_log("compare a file")
            .is_some_and(|found| found == content.as_bytes()),
    }
}
