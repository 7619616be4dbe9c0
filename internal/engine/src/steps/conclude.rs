//! The gate, and the commit of what passes it.

use galley_contract::{Failure, FailureKind, Permission, Phase, head_and_tail};
use galley_review::{AcceptedTree, Decision, Gate, Panel, PathsCleared, check_paths};
use galley_vcs::{Committed, Start};

use super::commit_message::commit_message;
use super::{Halt, Result, Run, known};
use crate::ActivityKind;
use crate::history::{Attempt, Cause, Event, Setback};

/// A hook that changes the tree on every run would otherwise have it reviewed for ever.
const MAX_REWRITES: u32 = 2;

impl Run<'_> {
    pub(super) fn conclude(&mut self) -> Result {
        let attempt = self.attempt()?.clone();
        let escalation = |kind, why| Setback::new(Cause::Escalation, Phase::Supervisor, kind, why);
        let setback = match self.at_gate(&attempt, |gate, cleared| gate.decide(cleared))? {
            Decision::CatchUp(reviewers) => return self.record(Event::CatchUpWanted { reviewers }),
            Decision::HardStop(why) => escalation(FailureKind::HardStop, why),
            Decision::NeedsPerson(why) => escalation(FailureKind::HumanDecision, why),
            Decision::Revise { feedback } => {
                let message = head_and_tail(&feedback.join("\n"), 3000);
                let failure =
                    Failure::new(Phase::Supervisor, FailureKind::LoopBudgetExhausted, message);
                Setback {
                    cause: Cause::Review,
                    failure,
                    feedback,
                }
            }
            Decision::Accept(accepted) => match self.commit(&accepted)? {
                None => return Ok(()),
                Some(Committed::Rejected(output)) => {
                    let mut setback = Setback::by_hook(&output);
                    let message = commit_message(&self.task.id, &*self.order()?, &self.task.state);
                    setback.feedback.push(format!(
                        "If the hook objects to the commit message, answer with a new `commit_message`. It was:\n{message}"
                    ));
                    setback
                }
                Some(_) if attempt.rewrites < MAX_REWRITES => {
                    return self.record(Event::Unstaged { by_hook: true });
                }
                Some(_) => {
                    return Err(Halt::Error(
                        "A commit hook changes the files every time it runs, or adds one that is left out, so no \
                         reviewed tree can be committed. Make the hook leave its own output and those files alone."
                            .into(),
                    ));
                }
            },
        };
        self.send_back(setback)
    }

    /// Commits the very tree that a person approved, whatever has happened to the files since.
    pub(super) fn commit_approved(&mut self) -> Result {
        let (attempt, accepted, _) = self.overrule()?;
        if known(self.task.state.approval.as_ref(), "approval")?.tree != *accepted.tree() {
            return Err(Halt::Error(format!(
                "attempt {} is not the one that was approved",
                attempt.number
            )));
        }
        let (repo, merged) = (self.repo()?, self.task.state.merged().to_vec());
        let start = Start {
            tree: accepted.tree().clone(),
            ..self.start(&repo)?
        };
        let worktree = self.worktree()?;
        if worktree
            .finished_commit(accepted.tree(), &merged)?
            .is_none()
            && !worktree.holds(accepted.tree())?
        {
            worktree.switch(&start)?;
        }
        match self.commit(&accepted)? {
            None => Ok(()),
            Some(Committed::Rejected(output)) => Err(Halt::Error(format!(
                "A commit hook refused the change. {output}"
            ))),
            Some(_) => Err(Halt::Error(
                "A commit hook changed the approved files. Requeue the task to have them reviewed."
                    .into(),
            )),
        }
    }

    /// The last submission as a person may accept it, and what that would overrule. The path gates still hold.
    pub fn overrule(&self) -> Result<(Attempt, AcceptedTree, Vec<String>)> {
        let submitted = self
            .task
            .state
            .attempts
            .iter()
            .rev()
            .find_map(|attempt| Some((attempt, attempt.staged.as_ref()?)));
        let is_report = self
            .task
            .state
            .settings
            .as_ref()
            .is_some_and(|it| it.permission == Permission::ReadOnly);
        let (attempt, staged) = submitted
            .filter(|(_, staged)| {
                is_report
                    || !staged.paths.is_empty()
                        && self.task.state.seed.as_ref() != Some(&staged.tree)
            })
            .ok_or_else(|| self.nothing_to_approve())?;
        if let Some(unresolved) = &staged.unresolved {
            return Err(Halt::Error(unresolved.clone()));
        }
        let (accepted, overruled) =
            self.at_gate(attempt, |gate, cleared| gate.overrule(cleared))?;
        Ok((attempt.clone(), accepted, overruled))
    }

    fn nothing_to_approve(&self) -> Halt {
        let id = &self.task.id;
        Halt::Error(format!(
            "it has submitted no change. Go on with `galley task requeue {id}`, or put it away with `galley task archive {id}`"
        ))
    }

    /// The path gates run again here: their proof is never stored.
    fn at_gate<T>(
        &self,
        attempt: &Attempt,
        decide: impl FnOnce(Gate, &PathsCleared) -> T,
    ) -> Result<T> {
        let (state, settings) = (&self.task.state, self.settings()?);
        let staged = known(attempt.staged.as_ref(), "submission")?;
        let cleared = check_paths(&staged.tree, &staged.paths, &staged.seen.secrets, &settings)
            .map_err(Halt::Stop)?;
        let gate = Gate {
            ledger: &state.ledger,
            subject: &self.subject(attempt)?,
            panel: &Panel::new(&settings.review, &staged.paths, state.pick.as_ref()),
            criteria: &state.criteria(),
            checks: &settings.checks,
            results: attempt.checks.as_deref().unwrap_or_default(),
            since_round: state.earlier_rounds,
        };
        Ok(decide(gate, &cleared))
    }

    /// What a hook did in place of a commit. With `None`, the journal says how to go on.
    fn commit(&mut self, accepted: &AcceptedTree) -> Result<Option<Committed>> {
        let tree = accepted.tree().clone();
        if self.settings()?.permission == Permission::ReadOnly {
            return self
                .record(Event::Accepted { tree, commit: None })
                .map(|()| None);
        }
        let (merged, limit) = (self.task.state.merged().to_vec(), self.time_limit()?);
        // A person's force-push may have left the revision nothing to add.
        if let Some(head) = self.task.state.head.clone().filter(|_| merged.is_empty())
            && self.repo()?.objects()?.tree_of(&head)? == tree
        {
            return self
                .record(Event::Accepted {
                    tree,
                    commit: Some(head),
                })
                .map(|()| None);
        }
        let message = commit_message(&self.task.id, &*self.order()?, &self.task.state);
        let log = self.attempt_dir()?.join("commit.log");
        self.say(
            ActivityKind::Step,
            &format!("Committing tree {}", tree.short()),
        );
        let worktree = self.worktree()?;
        let committed = match worktree.finished_commit(&tree, &merged)? {
            Some(commit) => Committed::Made(commit),
            // After a `git clean -x`, git would commit without husky's hooks.
            None if worktree.check_hooks_present().is_err() => {
                self.say(
                    ActivityKind::Note,
                    "The commit hooks were deleted, so set-up runs again",
                );
                return self.record(Event::HooksLost).map(|()| None);
            }
            None => worktree.commit(accepted, &message, &merged, limit, &log)?,
        };
        let Committed::Made(commit) = committed else {
            return Ok(Some(committed));
        };
        self.repo()?.pin(&self.task.id, "accepted", &commit)?;
        self.record(Event::Accepted {
            tree,
            commit: Some(commit),
        })
        .map(|()| None)
    }
}
