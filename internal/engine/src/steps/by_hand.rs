//! Finding what a person has changed in the worktree of a stopped task.

use galley_contract::{ActivityKind, HandEdit, TreeId, head_and_tail, printable, some_of};
use galley_review::redact;
use galley_task::{Attempt, Event, LeftOut, Task};
use galley_vcs::Patch;

use super::env::{Expected, StepEnv};
use super::wind_down::reconcile;
use crate::Result;
use crate::error::{StepResult, required};

/// How much of a person's patch is kept for the executor's prompts.
const MAX_PATCH_BYTES: usize = 8 << 10;

/// Saves the worktree's files, and records how they differ from those that Galley left there.
///
/// The answer is their tree, or `None` if there is no worktree to go on from.
pub(crate) fn note_hand_edits(task: &Task, env: &mut StepEnv) -> StepResult<Option<TreeId>> {
    reconcile(task, env)?;
    let Some(worktree) = env.workspace.open_worktree(env.id, env.dir, task)? else {
        return Ok(None);
    };
    let before = worktree.tree().clone();
    let after = worktree.save()?;
    if task.takeover.is_at_rest && after != before {
        let patch = worktree.repo().diff(&before, &after)?;
        let edit = HandEdit {
            paths: patch.changed_paths(),
            patch: excerpt(&patch)?,
        };
        let text = format!("Edited by hand: {}", some_of(&edit.paths, 10));
        env.emit(ActivityKind::Note, &text);
        env.record(Event::EditedByHand(edit))?;
    }
    Ok(Some(after))
}

/// Like [`note_hand_edits`], for a task that stays at rest: the files are also synced, so that they
/// are still trusted after a restart of the machine.
pub(crate) fn save_hand_edits(task: &Task, env: &mut StepEnv) -> StepResult<Option<TreeId>> {
    let tree = note_hand_edits(task, env)?;
    if tree.is_some() {
        env.worktree(task)?.leave()?;
    }
    Ok(tree)
}

/// Whether `tree` adds nothing to what the task started from, or has had accepted.
pub(crate) fn holds_nothing_new(task: &Task, env: &mut StepEnv, tree: &TreeId) -> Result<bool> {
    let base = env.repo(task)?.objects()?.tree_of(task.base()?)?;
    Ok(task.work.merged().is_empty() && (*tree == base || task.work.is_seed(tree)))
}

/// The edits that a commit of the last submission would leave out, once they are saved.
pub(crate) fn left_out_by_approval(task: &Task, env: &mut StepEnv) -> StepResult<Option<LeftOut>> {
    let submitted = required(task.last_submitted().and_then(Attempt::tree), "submission")?;
    let repo = env.repo(task)?;
    let (tree, saved_as) = match save_hand_edits(task, env)? {
        Some(tree) if tree == *submitted => return Ok(None),
        Some(tree) => (tree, env.worktree(task)?.saved_ref()?),
        // With the worktree gone, only commits on the branch can hold any.
        None => {
            let checkout = task.planned()?;
            let tip = repo.branch_tip(&checkout.plan.branch)?;
            let Some(tip) = tip.filter(|tip| Some(tip) != task.work.head()) else {
                return Ok(None);
            };
            let name = format!("commits/{tip}");
            repo.pin(env.id, &name, &tip)?;
            (
                repo.objects()?.tree_of(&tip)?,
                format!("refs/galley/{}/{name}", env.id),
            )
        }
    };
    let paths = repo.changed_paths(submitted, &tree)?;
    Ok((!paths.is_empty()).then_some(LeftOut { paths, saved_as }))
}

fn excerpt(patch: &Patch) -> Result<String> {
    let mut text = String::new();
    for file in &patch.files {
        if text.len() > MAX_PATCH_BYTES {
            break;
        }
        text += &redact(&patch.text(file)?);
    }
    Ok(head_and_tail(&printable(&text), MAX_PATCH_BYTES))
}
