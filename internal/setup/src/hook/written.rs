//! Validating a task file or profile that a model has just written.

use std::path::Path;

use galley_config::{Diagnostic, Report};
use galley_contract::{Folder, count};
use galley_store::is_task_file_name;

use super::effects::Effect;
use super::paths;
use galley_engine::{Engine, ProfileKind, TaskSource};

/// Enough to work on, without flooding the conversation.
const MAX_FAULTS: usize = 20;
/// Folders of the root that hold checkouts and evidence, whose YAML is not Galley's.
const NOT_SETTINGS: [&str; 3] = ["worktrees", "runs", "reviews"];

pub(super) fn faults(effects: &[Effect], open: impl FnOnce() -> Option<Engine>) -> Option<String> {
    let mut files: Vec<&Path> = (effects.iter())
        .filter_map(|effect| match effect {
            Effect::Write(file) | Effect::Replace(file) => Some(file.as_path()),
            _ => None,
        })
        .filter(|file| is_task_file_name(&name(file)) && file.is_file())
        .collect();
    files.sort();
    files.dedup();
    let engine = files.first().and_then(|_| open())?;
    let errors: Vec<Diagnostic> = files
        .iter()
        .filter_map(|file| check_written(&engine, file))
        .flat_map(|it| it.errors)
        .collect();
    let lines: String = errors
        .iter()
        .take(MAX_FAULTS)
        .map(|fault| format!("\n{fault}\n  fix: {}", fault.fix))
        .collect();
    (!errors.is_empty()).then(|| {
        format!(
            "Galley found {} in what was just written:{lines}",
            count(errors.len(), "error")
        )
    })
}

/// `None` if the file is none of Galley's.
fn check_written(engine: &Engine, file: &Path) -> Option<Report> {
    let name = name(file);
    let file = paths::entry(file);
    let is_named_task = name
        .rsplit_once('.')
        .is_some_and(|(stem, _)| stem.ends_with(".task"));
    if !is_named_task {
        let top = file
            .ancestors()
            .find(|folder| *folder == engine.root().path() || folder.ends_with(".galley"))?;
        let inside = file.strip_prefix(top).ok()?;
        if NOT_SETTINGS.iter().any(|folder| inside.starts_with(folder)) {
            return None;
        }
        let kind = if inside.starts_with("tasks") || inside.starts_with("schedules") {
            None
        } else {
            ProfileKind::from_name(&file)
        };
        if kind.is_some() || inside.starts_with("profiles") {
            return Some(engine.validate_profile(&file, kind));
        }
    }
    let is_dropped = engine
        .root()
        .place_of(&file)
        .is_some_and(|place| place.folder == Folder::Queued);
    let draft = if is_dropped {
        TaskSource::dropped(&file)
    } else {
        TaskSource::read(&file)
    };
    let validated = draft.and_then(|draft| engine.validate(&[draft]));
    match validated {
        Ok(report) => Some(report),
        Err(error) => {
            tracing::debug!("could not validate {}: {error}", file.display());
            error.find_source::<Report>().cloned()
        }
    }
}

fn name(file: &Path) -> String {
    file.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}
