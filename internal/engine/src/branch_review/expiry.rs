//! Reading history, and dropping it 30 days after its pull request closed or its branch went.

use std::path::{Path, PathBuf};

use galley_contract::{Error, OrLog};
use galley_vcs::Repo;
use jiff::{SignedDuration, Timestamp};

use super::pull::Pull;
use super::record::{FILE, Line, Record};
use super::target::Target;
use crate::scratch::{self, ScratchDir, remove_folder};
use crate::services::Services;
use crate::{Reclaimed, Result};

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
/// How deep a record may lie: `reviews/<host>/<owner>/<repo>/<line>`.
const MAX_DEPTH: usize = 4;

/// How thoroughly [`age`] goes to work.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Beside a review. No forge is asked.
    InPassing,
    DryRun,
    Collect,
}

/// Drops the history that has expired, and what killed reviews left behind.
///
/// Galley cannot know when a branch went, so the days count from when this, or a review in the same
/// repository, first finds it gone.
pub(crate) fn collect_expired(services: &Services, dry_run: bool) -> Vec<Reclaimed> {
    let mut reclaimed = Vec::new();
    if !dry_run {
        reclaimed.extend(scratch::clear_abandoned(services));
    }
    let mode = if dry_run { Mode::DryRun } else { Mode::Collect };
    for folder in records_under(&services.root.reviews(), MAX_DEPTH) {
        let item = Reclaimed::new(folder, "a review's history");
        match age(services, &item.path, mode) {
            Ok(None) => {}
            Ok(Some(line)) => reclaimed.push(Reclaimed {
                what: format!("the review history of {line}"),
                ..item
            }),
            Err(error) => reclaimed.push(Reclaimed {
                kept_because: Some(error.to_string()),
                ..item
            }),
        }
    }
    reclaimed
}

/// The record of a target whose scratch folder the caller holds. A `fresh` one is empty, and the
/// old one is kept beside it.
pub(super) fn read_history(
    services: &Services,
    target: &Target,
    repo: &Repo,
    fresh: bool,
) -> Result<Record> {
    let folder = &target.history;
    let others = folder
        .parent()
        .map(|parent| records_under(parent, 1))
        .unwrap_or_default();
    for other in others.iter().filter(|other| *other != folder) {
        // Another branch's trouble is no reason to refuse this review, and `gc` reports it.
        age(services, other, Mode::InPassing).or_log("age another review's history");
    }
    let mut record = match Record::read(folder) {
        Err(galley_store::Error::Damaged { .. }) if fresh => Record::default(),
        Err(galley_store::Error::Damaged { path, cause, .. }) => {
            return Err(
                Error::needs_user(format!("{} is damaged: {cause}", path.display()))
                    .hint("`galley review fresh` sets it aside and starts again"),
            );
        }
        read => read?.unwrap_or_default(),
    };
    if has_expired(&record) {
        remove_folder(folder)?;
        record = Record::default();
    } else if fresh && folder.join(FILE).exists() {
        let name = format!(
            "until-{}.json",
            Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ")
        );
        fs_err::rename(folder.join(FILE), folder.join(name))?;
        record = Record::default();
    }
    record.ended = match &target.line {
        Line::Commit(_) => Some(Timestamp::now()),
        _ if target.pull.as_ref().is_some_and(Pull::is_over) => {
            record.ended.or(Some(Timestamp::now()))
        }
        _ => None,
    };
    record.line = Some(target.line.clone());
    record.repo = repo.main_root().to_owned();
    Ok(record)
}

/// Notes whether the line of work in `folder` has ended, and gives it if its history has expired.
fn age(services: &Services, folder: &Path, mode: Mode) -> Result<Option<Line>> {
    // It is first read with no lock, since nearly always there is nothing to do.
    let Some(seen) = Record::read(folder)? else {
        return Ok(None);
    };
    let repo = services
        .repo_at(&seen.repo)
        .or_log("open a review's repository");
    let is_over = match (&seen.line, &repo) {
        (Some(Line::Branch(name)), Some(repo)) => repo.resolve(name)?.is_none(),
        (Some(Line::Pull(_)), Some(_)) if mode == Mode::InPassing => seen.ended.is_some(),
        (Some(Line::Pull(number)), Some(repo)) => {
            let pull = Pull::open(&services.root, repo, *number, &services.new_scope())
                .or_log("read a pull request");
            pull.map_or(seen.ended.is_some(), |pull| pull.is_over())
        }
        _ => true,
    };
    let is_expired = is_over && has_expired(&seen);
    if mode == Mode::DryRun {
        return Ok(if is_expired { seen.line } else { None });
    }
    if !is_expired && is_over == seen.ended.is_some() {
        return Ok(None);
    }
    let id = ScratchDir::id_for(&services.root, folder);
    let Some(scratch) = ScratchDir::try_take(services, id)? else {
        return Ok(None);
    };
    let Some(mut record) = Record::read(folder)?.filter(|record| record.ended == seen.ended) else {
        return Ok(None);
    };
    if !is_expired {
        record.ended = is_over.then(Timestamp::now);
        record.write(folder)?;
        return Ok(None);
    }
    if let Some(repo) = repo {
        repo.unpin_trees(&scratch.id, &[])?;
    }
    scratch.drop_evidence()?;
    remove_folder(folder)?;
    Ok(record.line)
}

fn has_expired(record: &Record) -> bool {
    record
        .ended
        .is_some_and(|ended| Timestamp::now().duration_since(ended) >= KEPT_FOR)
}

fn records_under(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if folder.join(FILE).is_file() {
        return vec![folder.to_owned()];
    }
    if depth == 0 {
        return Vec::new();
    }
    let names = galley_store::names_in(folder)
        .or_log("list review histories")
        .unwrap_or_default();
    let paths = names.iter().map(|name| folder.join(name));
    let folders = paths.filter(|path| path.is_dir() && !path.is_symlink());
    folders
        .flat_map(|folder| records_under(&folder, depth - 1))
        .collect()
}
