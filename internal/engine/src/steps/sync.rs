//! Taking in what has happened elsewhere: commits that people pushed to the branch, and a base that has moved on.

use galley_contract::{CommitId, Exclusion, RepoPath, count, some_of};
use galley_vcs::Repo;

use super::upstream::Upstream;
use super::{Halt, Result, Run, known};
use crate::ActivityKind;
use crate::history::{Event, Position, PullEvent, Staged};

impl Run<'_> {
    /// Only works out where the task stands. The files follow in the next step.
    pub(super) fn sync(&mut self) -> Result {
        let repo = self.repo()?;
        let mut before = self.position(&repo)?;
        if !self.task.state.is_accepted() {
            before.tree = self.worktree()?.save()?;
        }
        before.holds_work = self.task.state.seed.as_ref() != Some(&before.tree);
        let mut position = before.clone();
        if self.settings()?.pr.enabled {
            self.keep_peoples_commits(&repo, &mut position)?;
        }
        if self.task.state.update_due {
            self.merge_base(&repo, &mut position)?;
        }
        // Accepted work that the branch already holds stays as it was judged.
        let is_settled =
            self.task.state.is_accepted() && position.merged.is_empty() && !position.holds_work;
        if position != before && !is_settled {
            if !position.conflicts.is_empty() && !self.task.state.prepared {
                // While the files have no markers in them. This step then comes again.
                return self.set_up();
            }
            if !position.conflicts.is_empty() {
                let files = count(position.conflicts.len(), "file");
                self.say(
                    ActivityKind::Note,
                    &format!("Conflicts in {files}: {}", some_of(&position.conflicts, 10)),
                );
            }
            self.record(Event::Moved(position))?;
        }
        self.record(Event::Synced)
    }

    fn keep_peoples_commits(&mut self, repo: &Repo, position: &mut Position) -> Result {
        let branch = self.branch()?;
        let Some(tip) = repo.fetch(&format!("refs/heads/{branch}"))? else {
            return Ok(());
        };
        let forged = &self.task.state.forged;
        // With nothing of Galley's left to push, the remote's branch is the truth, even if someone has rewritten it.
        let all_pushed = forged.last_published() == Some(&position.head);
        let is_publishing = self.task.state.is_accepted() && !self.task.state.delivered;
        let rewritten = self
            .rewritten_tip(repo, &tip)?
            .filter(|_| !all_pushed || is_publishing);
        if tip == position.head
            || !all_pushed && rewritten.is_none() && holds(repo, position, &tip)?
        {
            return Ok(());
        }
        let fork = repo.fork_point(&position.head, &tip)?.ok_or_else(|| {
            Halt::Error(format!(
                "origin's {branch} shares no history with this task. Rename or delete it there"
            ))
        })?;
        let target = forged
            .target
            .as_ref()
            .map(|target| format!("refs/heads/{}", target.branch));
        let base_tip = target
            .map(|target| repo.fetch(&target))
            .transpose()?
            .flatten();
        self.say(
            ActivityKind::Note,
            &format!(
                "Keeping the commits that were pushed to {branch}, up to {}",
                tip.short()
            ),
        );
        repo.pin(&self.task.id, &format!("commits/{tip}"), &tip)?;
        position.taken_in = Some(tip.clone());

        if let Some(old_tip) = rewritten {
            // A merge would bring back what they took out, so only the work since then goes on top.
            let head = std::mem::replace(&mut position.head, tip.clone());
            repo.pin(&self.task.id, &format!("commits/{head}"), &head)?;
            replay(repo, position, &old_tip, &tip)?;
            let message = self
                .task
                .state
                .attempts
                .last()
                .and_then(|it| it.answer()?.commit_message.clone());
            (position.merged, position.subject, position.holds_work) = (Vec::new(), message, true);
            let base = position.base.clone();
            if !repo.is_ancestor(&base, &old_tip)? && !repo.is_ancestor(&base, &tip)? {
                add_parent(
                    repo,
                    position,
                    &base,
                    format!("Merge the base into {branch}"),
                )?;
            }
        } else if all_pushed || fork == position.head {
            let head = std::mem::replace(&mut position.head, tip.clone());
            replay(repo, position, &head, &tip)?;
            retain_parents(repo, position, &tip)?;
        } else {
            replay(repo, position, &fork, &tip)?;
            add_parent(
                repo,
                position,
                &tip,
                format!("Merge what was pushed to {branch}"),
            )?;
        }
        // They may have merged the base in, or rebased onto it. What came from there is not the task's change.
        if let Some(base) = base_tip
            .map(|base_tip| repo.fork_point(&tip, &base_tip))
            .transpose()?
            .flatten()
            && (repo.is_ancestor(&position.base, &base)? || !holds(repo, position, &position.base)?)
        {
            position.base = base;
        }
        let objects = repo.objects()?;
        let tree = objects.tree_of(&tip)?;
        let since = |commit| repo.changed_paths(&objects.tree_of(commit)?, &tree);
        let mut theirs = self.task.state.forged.peoples_paths.clone();
        theirs.extend(since(&fork)?);
        let paths = since(&position.base)?
            .into_iter()
            .filter(|path| theirs.contains(path))
            .collect();
        self.record(Event::Pull(PullEvent::PeoplePushed { tree, paths }))
    }

    /// The tip that the work was built on, if the remote's branch, now at `tip`, has lost it.
    pub(super) fn rewritten_tip(&self, repo: &Repo, tip: &CommitId) -> Result<Option<CommitId>> {
        let Some(known) = self.task.state.forged.remote_tip.clone() else {
            return Ok(None);
        };
        Ok((!repo.is_ancestor(&known, tip)?).then_some(known))
    }

    fn merge_base(&mut self, repo: &Repo, position: &mut Position) -> Result {
        let order = self.order()?;
        let Upstream { parts, target } = self.upstream(&order, repo, &self.settings()?.pr, true)?;
        if let Some(target) = target {
            // Now, and not once the merge is accepted, so that nobody merges into a branch that is done with.
            if let Some(pull) = self.task.state.forged.open_pull()
                && self
                    .task
                    .state
                    .forged
                    .target
                    .as_ref()
                    .is_some_and(|old| old.branch != target.branch)
            {
                self.say(
                    ActivityKind::Note,
                    &format!("Retargeting the pull request to {}", target.branch),
                );
                self.forge(repo)?
                    .retarget(pull.number, &target.branch)
                    .map_err(|why| self.forge_failed(&why))?;
            }
            self.aim_at(target)?;
        }
        let names = parts
            .iter()
            .map(|(name, _)| name.as_str())
            .collect::<Vec<_>>()
            .join(" and ");
        let held: Vec<bool> = parts
            .iter()
            .map(|(_, tip)| holds(repo, position, tip))
            .collect::<Result<_>>()?;
        if !held.contains(&false) {
            self.say(
                ActivityKind::Note,
                &format!("Already up to date with {names}"),
            );
            return Ok(());
        }
        let base = self.join(repo, &parts)?;
        self.say(
            ActivityKind::Step,
            &format!("Merging {names} at {}", base.short()),
        );
        // A dependency that was squashed is no ancestor of the new base, but all of its work is in there.
        let was_stacked = order.task.worktree.base.is_none() && !order.task.depends_on.is_empty();
        let fork = if was_stacked {
            Some(position.base.clone())
        } else {
            repo.fork_point(&position.base, &base)?
        };
        let fork = fork.ok_or_else(|| {
            Halt::Error(format!("{names} shares no history with this task's base"))
        })?;
        replay(repo, position, &fork, &base)?;
        // The base's changes to a file that people pushed are no more the task's own than theirs are.
        if let Some(pushed) = &self.task.state.forged.peoples_tree {
            let tree = repo.replay(pushed, &fork, &base)?.tree;
            repo.pin_tree(&self.task.id, &tree, &base)?;
            let paths = self
                .task
                .state
                .forged
                .peoples_paths
                .iter()
                .cloned()
                .collect();
            self.record(Event::Pull(PullEvent::PeoplePushed { tree, paths }))?;
        }
        if position.head == position.base && fork == position.base && position.merged.is_empty() {
            // There is no commit to keep, so the work simply starts from further on.
            position.head = base.clone();
        } else {
            add_parent(
                repo,
                position,
                &base,
                format!("Merge {names} into {}", self.branch()?),
            )?;
        }
        position.base = base;
        Ok(())
    }

    /// Where the journal says the work stands.
    pub(super) fn position(&self, repo: &Repo) -> Result<Position> {
        let (start, state) = (self.start(repo)?, &self.task.state);
        Ok(Position {
            holds_work: state.seed.as_ref() != Some(&start.tree),
            merged: state.merged().to_vec(),
            subject: state
                .position
                .as_ref()
                .and_then(|position| position.subject.clone()),
            taken_in: None,
            base: start.base,
            head: start.head,
            tree: start.tree,
            conflicts: start.conflicts,
        })
    }

    pub(super) fn branch(&self) -> Result<String> {
        Ok(known(self.task.state.plan.as_ref(), "branch")?
            .branch
            .clone())
    }

    /// For the gates, a file that a person pushed is measured from their version: keeping that is not the executor's
    /// doing, and taking it back is.
    pub(super) fn without_peoples_work(&mut self, mut staged: Staged) -> Result<Staged> {
        let (settings, repo, forged) = (self.settings()?, self.repo()?, &self.task.state.forged);
        let is_gated = |path: &&RepoPath| {
            settings.forbidden_paths.covers(path)
                || staged.seen.secrets.iter().any(|hit| hit.path == **path)
        };
        let gated: Vec<RepoPath> = forged
            .peoples_paths
            .iter()
            .filter(is_gated)
            .cloned()
            .collect();
        let Some(pushed) = forged.peoples_tree.as_ref().filter(|_| !gated.is_empty()) else {
            return Ok(staged);
        };
        let changed_since = repo.changed_paths(pushed, &staged.tree)?;
        let (touched, theirs): (Vec<_>, Vec<_>) = gated
            .into_iter()
            .partition(|path| changed_since.contains(path));
        staged
            .paths
            .retain(|path| !theirs.contains(path) && !touched.contains(path));
        staged.paths.extend(touched);
        staged.paths.sort();
        staged
            .seen
            .secrets
            .retain(|hit| !theirs.contains(&hit.path));
        let reason =
            "a person pushed this change to the branch; it stays, and is not the task's own";
        staged
            .excluded
            .extend(theirs.into_iter().map(|path| Exclusion {
                path,
                reason: reason.to_owned(),
            }));
        Ok(staged)
    }
}

/// Whether the next commit will descend from `commit`.
fn holds(repo: &Repo, position: &Position, commit: &CommitId) -> Result<bool> {
    for parent in [&position.head].into_iter().chain(&position.merged) {
        if repo.is_ancestor(commit, parent)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Brings what changed between two commits into the files.
pub(super) fn replay(
    repo: &Repo,
    position: &mut Position,
    from: &CommitId,
    to: &CommitId,
) -> Result {
    let merge = repo.replay(&position.tree, from, to)?;
    position.tree = merge.tree;
    position.conflicts.extend(merge.conflicts);
    position.conflicts.sort();
    position.conflicts.dedup();
    Ok(())
}

fn add_parent(repo: &Repo, position: &mut Position, parent: &CommitId, subject: String) -> Result {
    retain_parents(repo, position, parent)?;
    position.merged.push(parent.clone());
    position.subject = Some(subject);
    Ok(())
}

/// Git would drop a parent that `newer` descends from, and the commit would not be the one that was expected.
fn retain_parents(repo: &Repo, position: &mut Position, newer: &CommitId) -> Result {
    for parent in std::mem::take(&mut position.merged) {
        if !repo.is_ancestor(&parent, newer)? {
            position.merged.push(parent);
        }
    }
    Ok(())
}
