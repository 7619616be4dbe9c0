//! Putting a tree before its reviewers. A task and a person's branch go through the same code.
//!
//! A [`Round`] says who is still due, and closes once nobody is. A [`RoundRunner`] asks those who
//! are, once each; its caller records their runs and opens the round again.

mod request;
mod runner;

use galley_contract::{Agent, OpenFinding, RepoPath, SUPERVISOR, Settings, some_of};
use galley_review::{Ledger, Subject};
use galley_task::{OpenRound, ReviewState, RoundPlan};
use galley_vcs::Repo;
use jiff::Timestamp;

pub(crate) use self::request::{Briefing, rules_digest};
pub(crate) use self::runner::RoundRunner;
use crate::Result;
use crate::error::required;

/// The open round of a review, about one tree.
pub(crate) struct Round<'a> {
    pub repo: Repo,
    settings: &'a Settings,
    state: &'a ReviewState,
    progress: &'a OpenRound,
    subject: Subject,
    /// The paths in which the tree differs from the base.
    paths: &'a [RepoPath],
    /// The state's ledger, with its findings carried to the subject's tree.
    ledger: Ledger,
    insist: bool,
}

impl<'a> Round<'a> {
    /// With `insist`, the reviewers are asked even if nothing is new.
    pub fn open(
        repo: Repo,
        settings: &'a Settings,
        state: &'a ReviewState,
        subject: Subject,
        paths: &'a [RepoPath],
        insist: bool,
    ) -> Result<Self> {
        let mut ledger = state.ledger.clone();
        carry(&mut ledger, &repo, &subject, paths)?;
        let progress = required(state.open_round(), "open round")?;
        Ok(Self {
            repo,
            settings,
            state,
            progress,
            subject,
            paths,
            ledger,
            insist,
        })
    }

    pub fn plan(&self) -> RoundPlan<'_> {
        RoundPlan {
            settings: &self.settings.review,
            subject: &self.subject,
            panel: self.state.panel(&self.settings.review, self.paths),
            ledger: &self.ledger,
            round: self.progress,
            insist: self.insist,
        }
    }

    /// The verifier, if every reviewer has answered and it has yet to hear what they raised.
    pub fn due_verifier(&self) -> Result<Option<&'a Agent>> {
        let Some(verifier) = &self.settings.review.verifier else {
            return Ok(None);
        };
        if self.progress.second_opinion.is_some() || !self.plan().due().is_empty() {
            return Ok(None);
        }
        let (new, _) = self.findings_to_verify()?;
        Ok((!new.is_empty()).then_some(verifier))
    }

    /// The blockers that the round's answers raise, and the other open findings.
    fn findings_to_verify(&self) -> Result<(Vec<OpenFinding>, Vec<OpenFinding>)> {
        let settings = &self.settings.review;
        let ledger = self.close()?;
        let new = ledger.new_blockers(&self.ledger, settings);
        let open = ledger.open_findings(settings).into_iter();
        Ok(open.partition(|finding| new.contains(&finding.id)))
    }

    /// The ledger with the round's answers entered.
    pub fn close(&self) -> Result<Ledger> {
        Ok(self.plan().close(Timestamp::now(), &self.repo.objects()?))
    }
}

/// Moves the findings' anchors to the subject's tree.
pub(crate) fn carry(
    ledger: &mut Ledger,
    repo: &Repo,
    subject: &Subject,
    changed: &[RepoPath],
) -> Result {
    let tree = &subject.tree;
    let Some(old) = ledger.anchored_in().filter(|old| *old != tree).cloned() else {
        return Ok(());
    };
    let objects = repo.objects()?;
    if ledger.findings().is_empty() || !objects.contains_tree(&old)? {
        ledger.carry_by_search(tree, changed, &objects);
    } else {
        ledger.carry(tree, &repo.diff(&old, tree)?.files, &objects);
    }
    Ok(())
}

/// What to say of the edits that were undone after the reviewers left, if there were any.
pub(crate) fn undone_edits_notice(undone: &[RepoPath]) -> Option<String> {
    (!undone.is_empty()).then(|| {
        format!(
            "A reviewer edited {}. The edits were undone.",
            some_of(undone, 10)
        )
    })
}

/// Each reviewer's name and program, the supervisor first.
pub(crate) fn reviewer_programs(settings: &Settings) -> Vec<(String, String)> {
    let review = &settings.review;
    let supervisor = review
        .supervisor
        .as_ref()
        .map_or("checks", |agent| agent.cli.name());
    let mut programs = vec![(SUPERVISOR.to_owned(), supervisor.to_owned())];
    for reviewer in &review.reviewers {
        programs.push((reviewer.name.clone(), reviewer.agent.cli.name().to_owned()));
    }
    programs
}
