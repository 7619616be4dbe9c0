//! One poll of every open pull request.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use galley_contract::{Folder, Status, TaskId};
use galley_forge::{Forge, Inbox, Options, acknowledge};
use galley_process::ProcessScope;
use galley_store::Place;

use super::news;
use crate::claimed::Claimed;
use crate::history::{Asked, Ending, Event, PullEvent, State};
use crate::{ActivityKind, Engine, Requeue, Result, Summary};

/// Keep one between polls: it holds what makes the next poll cheap.
#[derive(Default)]
pub(crate) struct Follower {
    /// By repository. Each remembers its ETags, and the wait that a rate limit asked for.
    forges: HashMap<PathBuf, Arc<dyn Forge>>,
    watches: HashMap<TaskId, Watch>,
}

#[derive(Default)]
struct Watch {
    state: Arc<State>,
    /// The length of the journal that `state` was folded from.
    length: u64,
    /// The pull request that the inbox and the answers belong to.
    number: u64,
    inbox: Inbox,
    /// Comments that were answered, perhaps while the task was too busy for that to be recorded.
    answered: BTreeSet<String>,
    /// The last thing that went wrong, so that an outage is reported once.
    trouble: Option<String>,
}

impl Follower {
    /// Looks at each open pull request once. Gives the tasks that have just ended as merged or closed.
    pub fn poll(&mut self, engine: &Engine, scope: &ProcessScope) -> Vec<Summary> {
        // Two daemons could each find no answer to a comment, and both give one.
        let Ok(Some(_alone)) = engine.root.try_lock("pulls") else {
            return Vec::new();
        };
        let Ok(ids) = engine.followed() else {
            return Vec::new();
        };
        self.watches.retain(|id, _| ids.binary_search(id).is_ok());
        let mut ended = Vec::new();
        for id in ids.iter().take_while(|_| !scope.should_stop()) {
            let watch = self.watches.entry(id.clone()).or_default();
            let mut visit = Visit {
                engine,
                scope,
                id,
                watch,
                forges: &mut self.forges,
            };
            let looked = visit.look().map(|task| ended.extend(task));
            // What is already on record is acted on even if the forge is down.
            let outcome = looked.and(visit.settle()).and(visit.answer());
            visit.report(outcome);
        }
        // Those stacked on one that has just been merged may have been visited before it.
        for id in ids.iter().filter(|_| !ended.is_empty()) {
            let watch = self.watches.entry(id.clone()).or_default();
            // The next poll tries again, and reports.
            let _ = Visit {
                engine,
                scope,
                id,
                watch,
                forges: &mut self.forges,
            }
            .settle();
        }
        ended
    }
}

struct Visit<'a> {
    engine: &'a Engine,
    scope: &'a ProcessScope,
    id: &'a TaskId,
    watch: &'a mut Watch,
    forges: &'a mut HashMap<PathBuf, Arc<dyn Forge>>,
}

impl Visit<'_> {
    /// Records what is new on the forge. Gives the task if that has ended it.
    fn look(&mut self) -> Result<Option<Summary>> {
        let state = self.state()?;
        // Others may be stacked on an archived task, and wait for its merge.
        let is_archived = state.status() == Status::Archived;
        let (Some(known), Some(settings), true) = (
            state.forged.open_pull(),
            &state.settings,
            is_at_rest(&state) || is_archived,
        ) else {
            return Ok(None);
        };
        let forge = self.forge(&state)?;
        let now = forge.pull_request(known.number)?;
        if let Some(ending) = super::ending(&now.state) {
            return self.claim()?.map(|task| self.end(task, ending)).transpose();
        }
        if is_archived {
            return Ok(None);
        }
        let commands = match settings.pr.comments {
            true => news::commands(&*forge, &mut self.watch.inbox, known, &now),
            false => Ok(Vec::new()),
        };
        let health = news::health(&*forge, known, &now, &settings.pr, state.status());
        // Trouble with one half does not hold the other up.
        self.record(
            [&commands, &health]
                .into_iter()
                .flatten()
                .flatten()
                .cloned()
                .collect(),
        )?;
        commands.and(health).map(|_| None)
    }

    /// The worktree goes first: once the end is on record, no poll comes back to the task.
    fn end(&self, mut task: Claimed, ending: Ending) -> Result<Summary> {
        if task.state.status() != Status::Archived {
            self.engine
                .attend(&mut task, |run| Ok(run.release_finished(false)?))?;
        }
        task.record(Event::Pull(PullEvent::Ended(ending)))?;
        task.file()?;
        self.engine.say(
            self.id,
            ActivityKind::Outcome,
            &format!("The pull request was {}", ending.status()),
        );
        Ok(task.summary())
    }

    /// Does what the journal asks for: a new round, the rest of a move that a crash cut short, or an end to following.
    fn settle(&mut self) -> Result<()> {
        let state = self.state()?;
        let is_open = state.forged.open_pull().is_some();
        let restack = state.status() == Status::PrOpened && self.engine.stack_has_merged(&state);
        let is_wanted =
            is_open && is_at_rest(&state) && (restack || state.forged.asked != Asked::default());
        let is_over = !is_open && !matches!(state.status(), Status::Queued | Status::Running);
        let place = Place {
            folder: state.status().folder(),
            name: state.file.clone(),
        };
        let is_misfiled = !matches!(state.status(), Status::Running | Status::Archived)
            && !self.engine.root.file(&place).exists();
        if !(is_wanted || is_over || is_misfiled) {
            return Ok(());
        }
        let Some(mut task) = self.claim()? else {
            return Ok(());
        };
        if is_wanted {
            let reason = match &state.forged.asked {
                _ if restack => "a pull request that it is stacked on was merged",
                Asked {
                    requests,
                    update: false,
                    ..
                } if requests.is_empty() => "the pull request's checks failed",
                _ => "a comment on the pull request asked for it",
            };
            let how = Requeue {
                reason: Some(reason.to_owned()),
                update: restack,
                ..Requeue::default()
            };
            self.engine.requeue_claimed(&mut task, how)?;
            self.engine.say(
                self.id,
                ActivityKind::Note,
                &format!("Back in the queue, as {reason}"),
            );
        }
        task.file()?;
        if is_over {
            self.engine.unfollow(self.id);
        }
        Ok(())
    }

    /// The marker in an answer keeps it from being given twice; the record only saves looking for that again.
    fn answer(&mut self) -> Result<()> {
        let state = self.state()?;
        let (Some(pull), Some(settings)) = (state.forged.open_pull(), &state.settings) else {
            return Ok(());
        };
        for command in &pull.unanswered {
            if settings.pr.reply && !self.watch.answered.contains(&command.id) {
                acknowledge(
                    &*self.forge(&state)?,
                    pull.number,
                    &command.id,
                    &news::answer(command, self.id),
                )?;
                self.watch.answered.insert(command.id.clone());
            }
        }
        // A claim, however short, would keep a queued task from starting.
        let answered = pull.unanswered.iter().filter(|_| is_at_rest(&state));
        self.record(
            answered
                .map(|command| PullEvent::Answered {
                    comment: command.id.clone(),
                })
                .collect(),
        )
    }

    fn record(&self, news: Vec<PullEvent>) -> Result<()> {
        if !news.is_empty()
            && let Some(mut task) = self.claim()?
        {
            news.into_iter()
                .try_for_each(|event| task.record(Event::Pull(event)))?;
        }
        Ok(())
    }

    /// `None` if someone has the task, or has changed it since it was read. The next poll starts afresh.
    fn claim(&self) -> Result<Option<Claimed>> {
        Ok(self
            .engine
            .try_claim(self.id)?
            .filter(|task| task.dir.journal_length() == self.watch.length))
    }

    fn state(&mut self) -> Result<Arc<State>> {
        let (watch, length) = (
            &mut *self.watch,
            self.engine.root.run(self.id).journal_length(),
        );
        if watch.length != length {
            let state = if length == 0 {
                State::default()
            } else {
                self.engine.state(self.id)?
            };
            (watch.state, watch.length) = (Arc::new(state), length);
        }
        if let Some(pull) = watch
            .state
            .forged
            .pull
            .as_ref()
            .filter(|pull| pull.number != watch.number)
        {
            (watch.number, watch.inbox, watch.answered) =
                (pull.number, Inbox::default(), BTreeSet::new());
        }
        Ok(watch.state.clone())
    }

    fn forge(&mut self, state: &State) -> Result<Arc<dyn Forge>> {
        let folder = state
            .order
            .as_ref()
            .map(|order| order.repo.clone())
            .unwrap_or_default();
        if let Some(forge) = self.forges.get(&folder) {
            return Ok(forge.clone());
        }
        let options = Options {
            longest_wait: Duration::ZERO,
            ..Options::default()
        };
        let forge = super::connect(&self.engine.repo_at(&folder)?, self.scope, options)?;
        Ok(self.forges.entry(folder).or_insert(forge.into()).clone())
    }

    fn report(&mut self, outcome: Result<()>) {
        let trouble = outcome
            .err()
            .filter(|_| !self.scope.should_stop())
            .map(|why| why.to_string());
        // A rate limit's message counts down.
        let gist = trouble
            .as_ref()
            .map(|why| why.replace(|letter: char| letter.is_ascii_digit(), ""));
        if let Some(why) = trouble.filter(|_| gist != self.watch.trouble) {
            self.engine.say(
                self.id,
                ActivityKind::Warning,
                &format!("Its pull request cannot be followed: {why}"),
            );
        }
        self.watch.trouble = gist;
    }
}

fn is_at_rest(state: &State) -> bool {
    matches!(state.status().folder(), Folder::Done | Folder::Failed)
}
