//! A task's input files, copied when it is queued so that later edits to them change nothing.

use std::io::Read;
use std::path::{Path, PathBuf};

use fs_err::{self as fs, File};
use galley_config::{Document, Task, expand_path};
use galley_contract::{OrLog, hex};
use galley_store::RunDir;
use galley_task::AdmittedTask;
use galley_work::EvidenceName;
use sha2::{Digest, Sha256};

use super::ValidatedTask;
use crate::Result;

/// Where a copy lies among the task's evidence.
pub(crate) fn input_copy(name: &str) -> EvidenceName {
    EvidenceName::new("inputs").join(name)
}

/// The file of each input. It is `None` where there is none, which is a fault unless an earlier
/// admission made a copy.
pub(super) fn find_sources(
    task: &Task,
    origin: Option<&Path>,
    earlier: Option<&AdmittedTask>,
    document: &mut Document<Task>,
) -> Vec<Option<PathBuf>> {
    let mut sources = Vec::new();
    for (index, input) in task.files.iter().enumerate() {
        let source = expand_path(&input.source, origin).and_then(readable_file);
        if let Err(fault) = &source
            && earlier_copy(earlier, &input.source).is_none()
        {
            let fix = "Give the path of one file that you can read";
            document.error(&format!("files[{index}].source"), fault, fix);
        }
        sources.push(source.ok());
    }
    sources
}

fn readable_file(path: PathBuf) -> Result<PathBuf, String> {
    if !path.exists() {
        return Err(format!("{} does not exist", path.display()));
    }
    if !path.is_file() {
        return Err(format!("{} is not a file", path.display()));
    }
    File::open(&path).map_err(|error| error.to_string())?;
    Ok(path)
}

/// The task with its inputs copied and its base pinned, so that both are there when it starts.
///
/// With `keep`, an input that was copied before is not read again.
pub(crate) fn copy_inputs(
    validated: ValidatedTask,
    dir: &RunDir,
    earlier: Option<&AdmittedTask>,
    keep: bool,
) -> Result<AdmittedTask> {
    let mut admitted = validated.admitted;
    if let Some(base) = &admitted.base
        && earlier.is_none_or(|earlier| earlier.base != admitted.base)
    {
        // A full disk must not keep the task out of the queue.
        validated
            .repo
            .pin(&validated.id, "base", base)
            .or_log("pin a task's base");
    }
    for (input, source) in admitted.spec.files.iter().zip(validated.sources) {
        admitted
            .copies
            .push(match earlier_copy(earlier, &input.source) {
                Some(copy) if keep || source.is_none() => copy.to_owned(),
                _ => copy_in(&source.unwrap_or_default(), dir)?,
            });
    }
    Ok(admitted)
}

fn earlier_copy<'a>(earlier: Option<&'a AdmittedTask>, source: &str) -> Option<&'a str> {
    let earlier = earlier?;
    let index = earlier
        .spec
        .files
        .iter()
        .position(|input| input.source == source)?;
    earlier.copies.get(index).map(String::as_str)
}

/// Copies `source` under the name of its digest, and gives that name.
fn copy_in(source: &Path, dir: &RunDir) -> Result<String> {
    let folder = dir.path().join(input_copy(""));
    let incoming = folder.join("incoming");
    fs::create_dir_all(&folder)?;
    // An interrupted copy may have taken its source's read-only mode.
    galley_store::remove_if_present(&incoming)?;
    fs::copy(source, &incoming)?;
    let mut file = File::open(&incoming)?;
    let mut hash = Sha256::new();
    let mut block = [0; 1 << 15];
    while let length @ 1.. = file.read(&mut block)? {
        hash.update(&block[..length]);
    }
    file.sync_data()?;
    let name = hex(&hash.finalize());
    fs::rename(&incoming, folder.join(&name))?;
    galley_store::sync_folder(&folder)?;
    Ok(name)
}
