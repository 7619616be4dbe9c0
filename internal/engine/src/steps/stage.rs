//! Turning the executor's files into a submission, with the evidence of how.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use galley_contract::{ExecutorStatus, RepoPath, Settings, count, some_of};
use galley_review::{Inspection, check_paths};
use galley_store::{At, write_evidence};
use galley_vcs::Input;
use serde_json::json;

use super::{Result, Run};
use crate::ActivityKind;
use crate::history::{Event, Staged};

/// A formatter's output passes its own hook on the second run; a chain of them may need a third.
const MAX_HOOK_RUNS: u32 = 3;

/// How much of a context-only input is compared with the change, to see whether it was copied in.
const COMPARED_BYTES: u64 = 4 << 20;

impl Run<'_> {
    pub(super) fn stage(&mut self) -> Result {
        let (settings, dir, repo) = (self.settings()?, self.attempt_dir()?, self.repo()?);
        fs::create_dir_all(&dir).at(&dir)?;
        repo.take_timings();
        let staged = self.stage_through_hook(&settings, &dir);

        let (paths, excluded) = staged.as_ref().map_or((&[][..], &[][..]), |staged| {
            (&staged.paths, &staged.excluded)
        });
        let is_forbidden = |path: &&RepoPath| {
            settings.forbidden_paths.covers(path)
                || settings.permission == galley_contract::Permission::ReadOnly
        };
        let evidence = json!({
            "version": 1,
            "result": if staged.is_err() { "failed" } else if paths.is_empty() { "empty" } else { "staged" },
            "base": self.base()?,
            "tree": staged.as_ref().ok().map(|staged| &staged.tree),
            "paths": paths,
            "excluded": excluded,
            "forbidden": paths.iter().filter(is_forbidden).collect::<Vec<_>>(),
            "error": staged.as_ref().err().map(ToString::to_string),
            "commands": repo.take_timings(),
        });
        let written = write_evidence(&dir.join("review_staging.json"), &evidence);
        let staged = staged?;
        written?;

        let told = match staged.paths.len() {
            0 => "Nothing to stage".to_owned(),
            paths => format!(
                "Staged {} as tree {}",
                count(paths, "path"),
                staged.tree.short()
            ),
        };
        self.say(ActivityKind::Step, &told);
        for left_out in &staged.excluded {
            self.say(
                ActivityKind::Note,
                &format!("Left out {}: {}", left_out.path, left_out.reason),
            );
        }
        self.notice_shared_changes()?;
        self.record(Event::Staged(Box::new(staged)))
    }

    pub(super) fn notice_shared_changes(&mut self) -> Result {
        let changed = self.worktree()?.shared_changes()?;
        if changed.is_empty() {
            return Ok(());
        }
        self.notice(format!(
            "The repository's shared config or hooks changed during this attempt: {}. Galley has not put them back.",
            some_of(changed, 10)
        ))
    }

    /// `pre-commit` runs now and not only at the commit, so that what a formatter writes is what gets reviewed.
    fn stage_through_hook(&mut self, settings: &Settings, dir: &Path) -> Result<Staged> {
        let mut staged = self.submit(settings, dir)?;
        let finished = self
            .attempt()?
            .answer()
            .is_some_and(|answer| answer.status != ExecutorStatus::HardStop);
        for run in 1..=MAX_HOOK_RUNS {
            let cleared =
                check_paths(&staged.tree, &staged.paths, &staged.seen.secrets, settings).is_ok();
            // What a formatter does to the inputs must not pass for the executor's progress.
            let is_work =
                !staged.paths.is_empty() && self.task.state.seed.as_ref() != Some(&staged.tree);
            if !finished || !cleared || !is_work || staged.unresolved.is_some() {
                break;
            }
            let (limit, log) = (
                self.time_limit()?,
                dir.join(format!("pre-commit-{run}.log")),
            );
            let Some(outcome) = self.worktree()?.run_pre_commit(limit, &log)? else {
                break;
            };
            let before = std::mem::replace(&mut staged, self.submit(settings, dir)?);
            staged.hook_refusal = outcome.err();
            if staged.tree != before.tree {
                self.say(
                    ActivityKind::Note,
                    "The pre-commit hook rewrote files, and they are part of the submission",
                );
            }
            if staged.tree == before.tree || staged.hook_refusal.is_none() {
                break;
            }
        }
        Ok(staged)
    }

    fn submit(&mut self, settings: &Settings, dir: &Path) -> Result<Staged> {
        let context = self.context_inputs()?;
        let mut inspection = Inspection::new(
            context
                .iter()
                .map(|(path, content)| (path, content.as_slice())),
        );
        let name = format!("attempt-{}", self.attempt()?.number);
        let submission = self
            .worktree()?
            .submit(&name, &dir.join("diff.patch"), &mut |line| {
                inspection.feed(line)
            })?;
        let seen = inspection.finish(&submission.patch.files, &settings.checks);
        let status = submission
            .status
            .iter()
            .map(|(path, state)| json!({"path": path, "state": state}));
        write_evidence(
            &dir.join("git_status.json"),
            &json!({"version": 1, "entries": status.collect::<Vec<_>>()}),
        )?;

        // Elsewhere, markers may be a manual's or a test's own text, so the reviewers are only warned of them.
        let marked = seen
            .conflict_markers
            .iter()
            .filter(|path| submission.conflicted.contains(path));
        let marked = some_of(marked, 20);
        let unresolved = match submission.unfinished {
            Some(operation) => Some(format!(
                "A git {operation} was left half done. Finish it or abort it, and leave no conflict markers{}.",
                if marked.is_empty() {
                    marked
                } else {
                    format!(" in {marked}")
                }
            )),
            None => (!marked.is_empty())
                .then(|| format!("Conflict markers are still in {marked}. Resolve the conflicts.")),
        };
        let (tree, paths, excluded) = (submission.tree, submission.paths, submission.excluded);
        self.without_peoples_work(Staged {
            tree,
            paths,
            excluded,
            seen,
            unresolved,
            hook_refusal: None,
        })
    }

    fn context_inputs(&self) -> Result<Vec<(RepoPath, Vec<u8>)>> {
        let read = self.inputs(false)?.into_iter().map(
            |Input {
                 source,
                 destination,
                 ..
             }| {
                let mut content = Vec::new();
                File::open(&source)
                    .and_then(|file| file.take(COMPARED_BYTES).read_to_end(&mut content))
                    .at(&source)?;
                Ok((destination, content))
            },
        );
        read.collect()
    }

    /// Why a release would leave the worktree in place, if it would.
    pub fn irreplaceable_work(&mut self) -> Result<Option<String>> {
        Ok(self
            .open_worktree()?
            .map(|worktree| worktree.irreplaceable_work())
            .transpose()?
            .flatten())
    }

    /// Whether the worktree still holds the submission. If not, the task goes back to staging.
    pub(super) fn submission_stands(&mut self) -> Result<bool> {
        let tree = super::known(self.attempt()?.tree().cloned(), "submission")?;
        if self.worktree()?.holds(&tree)? {
            return Ok(true);
        }
        self.say(
            ActivityKind::Note,
            "The files have changed since they were staged",
        );
        self.record(Event::Unstaged { by_hook: false })
            .map(|()| false)
    }
}
