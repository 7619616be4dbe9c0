//! A task's input files, copied when it is queued so that later edits to them change nothing.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use galley_config::{Document, Task, expand_path};
use galley_contract::hex;
use galley_store::{At, RunDir};
use sha2::{Digest, Sha256};

use super::inspect::Sound;
use crate::Result;
use crate::history::Order;

pub(crate) fn copy_of(dir: &RunDir, name: &str) -> PathBuf {
    dir.path().join("inputs").join(name)
}

pub(super) fn find_sources(
    task: &Task,
    origin: Option<&Path>,
    earlier: Option<&Order>,
    document: &mut Document<Task>,
) -> Vec<Option<PathBuf>> {
    let find = |(number, input): (usize, &galley_config::InputFile)| {
        let readable = expand_path(&input.source, origin).and_then(|path| match path.metadata() {
            Ok(found) if found.is_file() => File::open(&path)
                .map(|_| path.clone())
                .map_err(|why| format!("{}: {why}", path.display())),
            Ok(_) => Err(format!("{} is not a file", path.display())),
            Err(_) => Err(format!("{} does not exist", path.display())),
        });
        if let (Err(why), None) = (&readable, earlier_copy(earlier, &input.source)) {
            document.error(
                &format!("files[{number}].source"),
                why,
                "Give the path of one file that you can read",
            );
        }
        readable.ok()
    };
    task.files.iter().enumerate().map(find).collect()
}

/// The order, with its inputs copied. With `keep`, an input that was copied before is not read again.
pub(super) fn with_copies(
    sound: Sound,
    dir: &RunDir,
    earlier: Option<&Order>,
    keep: bool,
) -> Result<Order> {
    let mut order = sound.order;
    for (input, source) in order.task.files.iter().zip(sound.sources) {
        order
            .copies
            .push(match (earlier_copy(earlier, &input.source), source) {
                (Some(copy), source) if keep || source.is_none() => copy.to_owned(),
                (_, source) => copy_in(&source.unwrap_or_default(), dir)?,
            });
    }
    Ok(order)
}

fn earlier_copy<'a>(earlier: Option<&'a Order>, source: &str) -> Option<&'a str> {
    earlier?
        .task
        .files
        .iter()
        .zip(&earlier?.copies)
        .find(|(input, _)| input.source == source)
        .map(|(_, copy)| copy.as_str())
}

fn copy_in(source: &Path, dir: &RunDir) -> Result<String> {
    let draft = copy_of(dir, "incoming");
    let copy = || {
        draft.parent().map_or(Ok(()), fs::create_dir_all)?;
        // An earlier draft may have taken its source's read-only mode.
        let _ = fs::remove_file(&draft);
        fs::copy(source, &draft)?;
        let (mut file, mut hash, mut block) = (File::open(&draft)?, Sha256::new(), [0; 1 << 15]);
        while let length @ 1.. = file.read(&mut block)? {
            hash.update(&block[..length]);
        }
        file.sync_data()?;
        let name = hex(&hash.finalize());
        fs::rename(&draft, copy_of(dir, &name)).map(|()| name)
    };
    Ok(copy().at(source)?)
}
