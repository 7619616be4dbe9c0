//! Pushing the accepted commit, and opening its pull request or bringing that up to date.

use galley_contract::{CommitId, Failure, FailureKind, Phase};
use galley_forge::{Forge, Options, Proposal};
use galley_review::check_paths;
use galley_vcs::{Pushed, Repo};

use super::{Halt, Result, Run, known};
use crate::history::{Event, PullEvent, Target};
use crate::{ActivityKind, pulls};

impl Run<'_> {
    pub(super) fn publish(&mut self) -> Result {
        let (repo, settings, branch) = (self.repo()?, self.settings()?, self.branch()?);
        let commit = known(self.task.state.commit.clone(), "commit")?;
        self.catch_up_with_commit()?;
        if self.pull_has_ended(&repo, &commit)? {
            return Ok(());
        }
        if self.engine.stack_has_merged(&self.task.state) {
            return self.record(Event::SyncWanted { update: true });
        }
        let base = match &self.task.state.forged.target {
            Some(target) => target.branch.clone(),
            None => self.trunk(&repo, &settings.pr)?,
        };
        if branch == base || Some(&branch) == settings.pr.base.as_ref() {
            return Err(Halt::Error(format!(
                "{branch} is the base branch, which Galley never pushes to"
            )));
        }
        self.pass_gates_again()?;
        if !self.push(&repo, &commit, &branch)? {
            return self.record(Event::SyncWanted { update: false });
        }
        self.record(Event::Pull(PullEvent::Pushed {
            commit: commit.clone(),
        }))?;

        // Before there is a pull request, so that none is ever missing from the index.
        self.engine.follow(&self.task.id)?;
        let view = self.engine.show(&self.task.summary())?;
        let proposal = Proposal {
            branch: &branch,
            head: &commit,
            base: &base,
            title: &pulls::title(&self.task.state),
            draft: settings.pr.draft,
            description: &pulls::description(&self.task.state, view),
        };
        let pull = galley_forge::publish(&*self.forge(&repo)?, &proposal)
            .map_err(|why| self.forge_failed(&why))?;
        self.say(
            ActivityKind::Note,
            &format!("The pull request is {}", pull.url),
        );
        self.record(Event::Pull(PullEvent::Published {
            number: pull.number,
            url: pull.url,
            commit,
        }))?;
        pulls::ending(&pull.state).map_or(Ok(()), |ending| {
            self.record(Event::Pull(PullEvent::Ended(ending)))
        })
    }

    /// People merged or closed it while the revision was being made. That is their decision, so no other is opened.
    fn pull_has_ended(&mut self, repo: &Repo, commit: &CommitId) -> Result<bool> {
        let Some(number) = self.task.state.forged.open_pull().map(|pull| pull.number) else {
            return Ok(false);
        };
        let pull = self
            .forge(repo)?
            .pull_request(number)
            .map_err(|why| self.forge_failed(&why))?;
        let Some(ending) = pulls::ending(&pull.state) else {
            return Ok(false);
        };
        if pull.head != *commit {
            let (status, commit, branch) = (ending.status(), commit.short(), self.branch()?);
            self.notice(format!(
                "The pull request was {status} without commit {commit}, which stays on {branch}."
            ))?;
        }
        self.record(Event::Pull(PullEvent::Ended(ending)))
            .map(|()| true)
    }

    /// The rules may have changed since a commit was made, and a push takes every commit that has not gone yet.
    fn pass_gates_again(&self) -> Result {
        let (state, settings) = (&self.task.state, self.settings()?);
        for attempt in state
            .attempts
            .iter()
            .skip(state.published_attempts)
            .filter(|attempt| attempt.accepted)
        {
            let staged = known(attempt.staged.as_ref(), "submission")?;
            check_paths(&staged.tree, &staged.paths, &staged.seen.secrets, &settings).map_err(|gate| {
                let message = format!(
                    "Nothing was pushed, as the commit of attempt {} breaks today's rules. A later commit would leave \
                     it in the history, so change the rule or start a new task. {}",
                    attempt.number, gate.message
                );
                Halt::Stop(Failure::new(Phase::Publish, gate.kind, message))
            })?;
        }
        Ok(())
    }

    /// False if people have pushed something that has to be taken in first.
    fn push(&mut self, repo: &Repo, commit: &CommitId, branch: &str) -> Result<bool> {
        self.say(
            ActivityKind::Step,
            &format!("Pushing {} to {branch}", commit.short()),
        );
        // After a rewind this push would be a fast-forward, and publish again what was taken back.
        if self.task.state.forged.remote_tip.is_some()
            && let Some(tip) = repo.fetch(&format!("refs/heads/{branch}"))?
            && self.rewritten_tip(repo, &tip)?.is_some()
        {
            return Ok(false);
        }
        let (checkout, log) = (self.site()?.path, self.attempt_dir()?.join("push.log"));
        if repo.push(&checkout, commit, branch, self.time_limit()?, &log)? == Pushed::Done {
            return Ok(true);
        }
        match repo.fetch(&format!("refs/heads/{branch}"))? {
            // An earlier push got through, and people have built on it.
            Some(tip) if repo.is_ancestor(commit, &tip)? => Ok(true),
            Some(tip) if !repo.is_ancestor(&tip, commit)? => Ok(false),
            _ => Err(Halt::Error(format!(
                "origin refused {branch}, yet has nothing new on it. See {}",
                log.display()
            ))),
        }
    }

    pub(super) fn aim_at(&mut self, target: Target) -> Result {
        if self.task.state.forged.target.as_ref() == Some(&target) {
            return Ok(());
        }
        self.record(Event::Pull(PullEvent::Targeted(target)))
    }

    pub(super) fn forge(&self, repo: &Repo) -> Result<Box<dyn Forge>> {
        pulls::connect(repo, &self.scope, Options::default()).map_err(|why| self.forge_failed(&why))
    }

    pub(super) fn forge_failed(&self, why: &dyn std::fmt::Display) -> Halt {
        if self.scope.should_stop() {
            return Halt::Interrupted;
        }
        let message =
            format!("The work is safe on its branch, and a requeue goes on from here, but {why}");
        Halt::Stop(Failure::new(
            Phase::Publish,
            FailureKind::PublishFailed,
            message,
        ))
    }
}
