//! Reading history, and dropping it 30 days after its pull request closed or its branch went.

use std::fs;
use std::path::{Path, PathBuf};

use galley_store::At;
use galley_vcs::Repo;
use jiff::{SignedDuration, Timestamp};

use super::desk::{Desk, remove};
use super::pull::Pull;
use super::record::{FILE, Line, Record};
use super::target::Target;
use crate::{Engine, Error, Reclaimed, Result};

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

/// `reviews/<host>/<owner>/<repo>/<line>`.
const DEEPEST: usize = 4;

impl Record {
    fn has_expired(&self) -> bool {
        self.ended
            .is_some_and(|ended| Timestamp::now().duration_since(ended) >= KEPT_FOR)
    }
}

impl Engine {
    /// Drops the review history that has expired, and what killed reviews left behind. Galley cannot know when a
    /// branch went, so the days count from when this, or a review in the same repository, first finds it gone.
    pub fn expired_reviews(&self, dry_run: bool) -> Result<Vec<Reclaimed>> {
        let reclaimed = |path, what, kept_because| Reclaimed {
            path,
            what,
            task: None,
            kept_because,
        };
        let abandoned = if dry_run {
            Vec::new()
        } else {
            self.clear_abandoned_desks()
        };
        let abandoned = abandoned
            .into_iter()
            .map(|path| reclaimed(path, "a killed review's checkout".to_owned(), None));
        let histories = records_under(&self.root.reviews(), DEEPEST)
            .into_iter()
            .filter_map(|folder| match self.age(&folder, true, dry_run) {
                Ok(expired) => Some(reclaimed(
                    folder,
                    format!("the review history of {}", expired?),
                    None,
                )),
                Err(why) => Some(reclaimed(
                    folder,
                    "a review's history".to_owned(),
                    Some(why.to_string()),
                )),
            });
        Ok(abandoned.chain(histories).collect())
    }

    /// The target's record, whose desk the caller holds. A `fresh` one is empty, and the old one is kept beside it.
    pub(super) fn read_history(&self, target: &Target, repo: &Repo, fresh: bool) -> Result<Record> {
        let folder = &target.history;
        let others = folder
            .parent()
            .map(|parent| records_under(parent, 1))
            .unwrap_or_default();
        for other in others.iter().filter(|other| *other != folder) {
            // Another branch's trouble is no reason to refuse this review; `gc` reports it.
            let _ = self.age(other, false, false);
        }
        let mut record = match Record::read(folder) {
            Err(galley_store::Error::Damaged { .. }) if fresh => Record::default(),
            Err(galley_store::Error::Damaged { path, cause, .. }) => {
                let remedy = "`galley review fresh` sets it aside and starts again";
                return Err(Error::Refused(format!(
                    "{} is damaged: {cause}. {remedy}",
                    path.display()
                )));
            }
            read => read?.unwrap_or_default(),
        };
        if record.has_expired() {
            remove(folder)?;
            record = Record::default();
        } else if fresh && folder.join(FILE).exists() {
            let kept = folder.join(format!(
                "until-{}.json",
                Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ")
            ));
            fs::rename(folder.join(FILE), &kept).at(&kept)?;
            record = Record::default();
        }
        record.ended = match &target.line {
            Line::Commit(_) => Some(Timestamp::now()),
            _ if target.pull.as_ref().is_some_and(Pull::is_over) => {
                record.ended.or(Some(Timestamp::now()))
            }
            _ => None,
        };
        Ok(Record {
            line: Some(target.line.clone()),
            repo: repo.main_root().to_owned(),
            ..record
        })
    }

    /// Notes whether the line of work in `folder` has ended, and gives it if its history has expired.
    fn age(&self, folder: &Path, ask_forge: bool, dry_run: bool) -> Result<Option<Line>> {
        let id = Desk::id_for(self, folder);
        // Read once with no lock: nearly always there is nothing to do.
        let Some(seen) = Record::read(folder)? else {
            return Ok(None);
        };
        let repo = self.repo_at(&seen.repo).ok();
        let is_over = match (&seen.line, &repo) {
            (Some(Line::Branch(name)), Some(repo)) => repo.resolve(name)?.is_none(),
            (Some(Line::Pull(number)), Some(repo)) => {
                let pull = ask_forge
                    .then(|| Pull::open(repo, *number, &self.new_scope()).ok())
                    .flatten();
                pull.map_or(seen.ended.is_some(), |pull| pull.is_over())
            }
            _ => true,
        };
        let has_expired = is_over && seen.has_expired();
        if dry_run || !has_expired && is_over == seen.ended.is_some() {
            return Ok(seen.line.filter(|_| has_expired));
        }
        let Some(desk) = Desk::try_take(self, id)? else {
            return Ok(None);
        };
        let Some(record) = Record::read(folder)?.filter(|record| record.ended == seen.ended) else {
            return Ok(None);
        };
        if !has_expired {
            Record {
                ended: is_over.then(Timestamp::now),
                ..record
            }
            .write(folder)?;
            return Ok(None);
        }
        repo.map_or(Ok(()), |repo| repo.unpin_trees(&desk.id, &[]))?;
        desk.drop_evidence()?;
        remove(folder).map(|()| record.line)
    }
}

fn records_under(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if folder.join(FILE).is_file() {
        return vec![folder.to_owned()];
    }
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|_| depth > 0);
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders
        .flat_map(|entry| records_under(&entry.path(), depth - 1))
        .collect()
}
