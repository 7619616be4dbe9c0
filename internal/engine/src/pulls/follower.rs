//! One poll of every open pull request.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use galley_contract::{ActivityKind, ErrorKind, Folder, OrLog, Remotes, Status, TaskId, Vendor};
use galley_forge::{Forge, Inbox, Options, PullState, acknowledge};
use galley_process::ProcessScope;
use galley_store::Place;
use galley_task::{
    Actor, CommandReceived, Event, ForgeEvent, PullEnding, PullRequestCommand, Task,
};
use jiff::{SignedDuration, Timestamp};

use super::issues::Labels;
use super::{index, news, stops, threads};
use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Requeue, Result, Summary, driver, folders, requests, steps};

/// How long a closed pull request is looked at in every poll, in case it is reopened.
const CLOSED_LATELY: SignedDuration = SignedDuration::from_hours(1);
/// How often it is looked at after that, and for how long.
const CLOSED_INTERVAL: Duration = Duration::from_secs(900);
const CLOSED_FOR_GOOD: SignedDuration = SignedDuration::from_hours(90 * 24);

/// Forges by their repository's folder, its remotes and the vendor that was named for it.
type Forges = HashMap<(PathBuf, Remotes, Option<Vendor>), Arc<dyn Forge>>;

/// What makes the next poll cheap. Keep one between polls.
#[derive(Default)]
pub(crate) struct Follower {
    /// The forge of each repository. It remembers its ETags, and any wait for a rate limit.
    forges: Forges,
    followed: HashMap<TaskId, Followed>,
    labels: Labels,
}

/// What is remembered of one task between polls.
#[derive(Default)]
struct Followed {
    task: Arc<Task>,
    /// The length of the journal that `task` was folded from.
    journal_length: u64,
    /// The pull request that the inbox and the answers belong to.
    number: u64,
    inbox: Inbox,
    /// The comments that were answered, perhaps while the task was too busy to record that.
    answered: BTreeSet<String>,
    /// The kind of the last trouble, so that an outage is reported once.
    trouble: Option<ErrorKind>,
    /// When its pull request was last seen to be still closed.
    seen_closed: Option<Instant>,
}

impl Follower {
    /// Looks at each open pull request once, and gives the tasks that were just merged or closed.
    pub fn poll(&mut self, services: &Services, scope: &ProcessScope) -> Vec<Summary> {
        let mut ended = Vec::new();
        // Two daemons could each find no answer to a comment, and both give one.
        let Some(Some(_alone)) = services
            .root
            .try_lock("pulls")
            .or_log("lock the pull requests")
        else {
            return ended;
        };
        self.labels.poll(services, scope);
        let Some(ids) = index::followed(services).or_log("list the pull requests") else {
            return ended;
        };
        self.followed.retain(|id, _| ids.binary_search(id).is_ok());
        for id in ids.iter().take_while(|_| !scope.should_stop()) {
            let _span = tracing::debug_span!("pull_request", task = %id).entered();
            let mut visit = self.visit(services, scope, id);
            let looked = visit
                .notice_reopening()
                .and_then(|()| visit.look())
                .map(|task| ended.extend(task));
            // What is already on record is acted on even if the forge is down.
            let outcome = looked.and(visit.settle()).and(visit.answer());
            let outcome = outcome.and(visit.talk_on_issue());
            visit.report(outcome);
        }
        // Those stacked on one that has just been merged may have been visited before it.
        if !ended.is_empty() {
            for id in &ids {
                // The next poll tries again, and reports.
                self.visit(services, scope, id)
                    .settle()
                    .or_log("restack a pull request");
            }
        }
        ended
    }

    fn visit<'a>(
        &'a mut self,
        services: &'a Services,
        scope: &'a ProcessScope,
        id: &'a TaskId,
    ) -> Visit<'a> {
        let followed = self.followed.entry(id.clone()).or_default();
        Visit {
            services,
            scope,
            id,
            followed,
            forges: &mut self.forges,
        }
    }
}

/// One look at one task's pull request.
struct Visit<'a> {
    services: &'a Services,
    scope: &'a ProcessScope,
    id: &'a TaskId,
    followed: &'a mut Followed,
    forges: &'a mut Forges,
}

impl Visit<'_> {
    /// Follows a closed pull request again if a person has reopened it.
    fn notice_reopening(&mut self) -> Result {
        let task = self.task()?;
        let (Some(pull), Some(age)) = (&task.forge.pull, closed_for(&task)) else {
            return Ok(());
        };
        let seen = self.followed.seen_closed;
        if age > CLOSED_LATELY && seen.is_some_and(|at| at.elapsed() < CLOSED_INTERVAL) {
            return Ok(());
        }
        if self.forge(&task)?.pull_request(pull.number)?.state == PullState::Closed {
            self.followed.seen_closed = Some(Instant::now());
            return Ok(());
        }
        let Some(mut claimed) = self.claim()? else {
            return Ok(());
        };
        self.emit(ActivityKind::Note, "The pull request was reopened");
        // A revision that was accepted after the closing has yet to be published.
        if task.is_accepted() && task.commit() != task.forge.last_published() {
            let how = Requeue {
                reason: Some("its pull request was reopened".to_owned()),
                ..Requeue::default()
            };
            return requests::requeue_claimed(self.services, &mut claimed, how, Actor::PullRequest);
        }
        claimed.record(Event::Forge(ForgeEvent::Reopened))
    }

    /// Posts a stop on the task's issue, and has the task go on if someone has answered there.
    fn talk_on_issue(&mut self) -> Result {
        let task = self.task()?;
        let Some(stop) = stops::Stop::of(self.id, &task) else {
            return Ok(());
        };
        let forge = self.forge(&task)?;
        if let Some(text) = stop.post_and_listen(&*forge)?
            && let Some(claimed) = self.claim()?
        {
            stop.resume(self.services, claimed, text)?;
            self.emit(
                ActivityKind::Note,
                "Back in the queue, as its issue has an answer",
            );
        }
        Ok(())
    }

    /// Records what is new on the forge. Gives the task if that has ended it.
    fn look(&mut self) -> Result<Option<Summary>> {
        let task = self.task()?;
        let (Some(known), Some(settings)) = (task.forge.open_pull(), task.settings()) else {
            return Ok(None);
        };
        if task.is_active() {
            return Ok(None);
        }
        let forge = self.forge(&task)?;
        let now = forge.pull_request(known.number)?;
        if let Some(ending) = super::ending(&now.state) {
            return self
                .claim()?
                .map(|claimed| self.end(claimed, ending))
                .transpose();
        }
        // An archived task is followed only because others may be stacked on it.
        if task.status() == Status::Archived {
            return Ok(None);
        }
        let commands = if settings.pr.comments {
            let source = threads::Source {
                repo: &|| {
                    let repo = self.services.repo_at(&repo_folder(&task))?;
                    Ok(repo.with_remotes(task.forge.remotes.clone()))
                },
                pull: &now,
                base: task.work.base.as_ref(),
            };
            news::commands(&*forge, &mut self.followed.inbox, known, &source)
        } else {
            Ok(Vec::new())
        };
        let health = news::health(&*forge, known, &now, &settings.pr, task.status());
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

    /// The worktree goes first, since no poll comes back once the end is on record.
    fn end(&self, mut claimed: ClaimedTask, ending: PullEnding) -> Result<Summary> {
        if claimed.task.status() != Status::Archived {
            driver::outside_run(self.services, &mut claimed, |task, env| {
                steps::release_finished(task, env, false)
            })?;
        }
        claimed.record(Event::Forge(ForgeEvent::Ended(ending)))?;
        folders::refile(&self.services.root, &mut claimed)?;
        self.emit(
            ActivityKind::Outcome,
            &format!("The pull request was {}", ending.status()),
        );
        Ok(claimed.summary())
    }

    /// Does what the journal asks for: a requeue, the rest of a move of the task's file that a
    /// crash cut short, or an end to following.
    fn settle(&mut self) -> Result {
        let root = &self.services.root;
        let task = self.task()?;
        let requeue = self.wanted_requeue(&task);
        let may_resume = closed_for(&task).is_some()
            || task.issue().is_some() && task.status().folder() == Folder::Failed;
        let is_over = task.forge.open_pull().is_none() && !task.is_active() && !may_resume;
        let place = Place {
            folder: task.status().folder(),
            name: task.file.clone(),
        };
        let is_misfiled = !matches!(task.status(), Status::Running | Status::Archived)
            && !root.file(&place).exists();
        if requeue.is_none() && !is_over && !is_misfiled {
            return Ok(());
        }
        let Some(mut claimed) = self.claim()? else {
            return Ok(());
        };
        if let Some(how) = requeue {
            let text = format!(
                "Back in the queue, as {}",
                how.reason.as_deref().unwrap_or_default()
            );
            requests::requeue_claimed(self.services, &mut claimed, how, Actor::PullRequest)?;
            self.emit(ActivityKind::Note, &text);
        }
        folders::refile(root, &mut claimed)?;
        if is_over {
            index::unfollow(root, self.id);
        }
        Ok(())
    }

    fn wanted_requeue(&self, task: &Task) -> Option<Requeue> {
        if task.forge.open_pull().is_none() || !is_at_rest(task) || task.is_taken() {
            return None;
        }
        let pending = &task.forge.pending;
        let restack = task.status() == Status::PrOpened
            && super::stack_has_merged(&self.services.tasks, task);
        let reason = if restack {
            "a pull request that it is stacked on was merged"
        } else if pending.is_empty() {
            return None;
        } else if pending.revisions.is_empty() && !pending.update {
            "the pull request's checks failed"
        } else {
            "a comment on the pull request asked for it"
        };
        Some(Requeue {
            reason: Some(reason.to_owned()),
            revision_request: None,
            update: restack,
        })
    }

    /// Replies to each command. The marker in a reply keeps it from being given twice; the record
    /// only saves looking for that again.
    fn answer(&mut self) -> Result {
        let task = self.task()?;
        let (Some(pull), Some(settings)) = (task.forge.open_pull(), task.settings()) else {
            return Ok(());
        };
        let mut answered = Vec::new();
        for command in &pull.unanswered {
            if settings.pr.reply && !self.followed.answered.contains(&command.id) {
                if !self.reply(&task, pull.number, command)? {
                    continue;
                }
                self.followed.answered.insert(command.id.clone());
            }
            answered.push(ForgeEvent::Answered {
                comment: command.id.clone(),
            });
        }
        // A claim, however short, would keep a queued task from starting.
        if is_at_rest(&task) {
            self.record(answered)
        } else {
            Ok(())
        }
    }

    /// False if the reply has to wait, as one in a review thread does until the work is published.
    fn reply(&mut self, task: &Task, number: u64, command: &CommandReceived) -> Result<bool> {
        let forge = self.forge(task)?;
        if !matches!(command.request, PullRequestCommand::Thread(_)) {
            acknowledge(
                &*forge,
                number,
                &command.id,
                &news::answer(command, self.id),
            )?;
            return Ok(true);
        }
        match task.forge.last_published() {
            Some(commit) if task.status() == Status::PrOpened => {
                threads::reply(&*forge, number, task, commit, command)
            }
            _ => Ok(false),
        }
    }

    fn record(&self, news: Vec<ForgeEvent>) -> Result {
        if !news.is_empty()
            && let Some(mut claimed) = self.claim()?
        {
            news.into_iter()
                .try_for_each(|event| claimed.record(Event::Forge(event)))?;
        }
        Ok(())
    }

    /// `None` if someone has the task, or has changed it since it was read.
    fn claim(&self) -> Result<Option<ClaimedTask>> {
        let claimed = ClaimedTask::try_claim(self.services, self.id)?;
        Ok(claimed.filter(|claimed| claimed.dir.journal_length() == self.followed.journal_length))
    }

    fn task(&mut self) -> Result<Arc<Task>> {
        let followed = &mut *self.followed;
        let length = self.services.root.run(self.id).journal_length();
        if followed.journal_length != length {
            followed.task = Arc::new(self.services.tasks.load(self.id)?.unwrap_or_default());
            followed.journal_length = length;
        }
        if let Some(pull) = &followed.task.forge.pull
            && pull.number != followed.number
        {
            followed.number = pull.number;
            followed.inbox = Inbox::default();
            followed.answered.clear();
        }
        Ok(followed.task.clone())
    }

    fn forge(&mut self, task: &Task) -> Result<Arc<dyn Forge>> {
        let folder = repo_folder(task);
        let (remotes, vendor) = match task.settings() {
            Some(settings) => (task.forge.remotes.clone(), settings.pr.forge),
            None => {
                let repo = self.services.repo_at(&folder)?;
                let pr = super::issues::settings(self.services, &repo)?;
                let repo = super::with_chosen_remotes(&repo, &pr, self.scope)?;
                (repo.remotes().clone(), pr.forge)
            }
        };
        let key = (folder.clone(), remotes.clone(), vendor);
        if let Some(forge) = self.forges.get(&key) {
            return Ok(forge.clone());
        }
        let options = Options {
            longest_wait: Duration::ZERO,
            ..Options::default()
        };
        let repo = self.services.repo_at(&folder)?.with_remotes(remotes);
        let forge = super::locate(&repo, vendor, self.scope, options)?.forge;
        Ok(self.forges.entry(key).or_insert(forge.into()).clone())
    }

    fn report(&mut self, outcome: Result) {
        let Err(error) = outcome else {
            return self.followed.trouble = None;
        };
        tracing::debug!("could not follow it: {error}");
        // The repository may have been renamed, which the next connection finds out.
        if error.kind() != ErrorKind::Transient {
            let folder = repo_folder(&self.followed.task);
            self.forges.retain(|(repo, ..), _| *repo != folder);
        }
        if !self.scope.should_stop()
            && self.followed.trouble.replace(error.kind()) != Some(error.kind())
        {
            let subject = match self.followed.task.forge.pull {
                Some(_) => "pull request",
                None => "issue",
            };
            let text = format!("Its {subject} cannot be followed: {error}");
            self.emit(ActivityKind::Warning, &text);
        }
    }

    fn emit(&self, kind: ActivityKind, text: &str) {
        self.services.reporter.emit(Some(self.id), kind, text);
    }
}

fn repo_folder(task: &Task) -> PathBuf {
    let admitted = task.admitted.as_ref();
    admitted.map(|it| it.repo.clone()).unwrap_or_default()
}

/// How long ago the pull request was closed, while it is still watched for a reopening.
fn closed_for(task: &Task) -> Option<SignedDuration> {
    let age = Timestamp::now().duration_since(task.updated_at);
    let is_closed = task.status() == Status::Closed && !task.is_pruned;
    (is_closed && age < CLOSED_FOR_GOOD).then_some(age)
}

fn is_at_rest(task: &Task) -> bool {
    matches!(task.status().folder(), Folder::Done | Folder::Failed)
}
