//! Who reviews, when, and from which tree.

use galley_contract::{
    CommitId, DiffMode, FindingState, RepoPath, ReviewSettings, Reviewer, SUPERVISOR, Selection,
    TreeId, VerdictStatus,
};
use serde::{Deserialize, Serialize};

use crate::{Finding, Ledger, Standing, Subject};

/// What `select: auto` decided. A reviewer that becomes eligible later was never passed over, so it
/// joins.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pick {
    pub passed_over: Vec<String>,
}

impl Pick {
    /// The offered reviewers that `selection` leaves out. A selection that names only reviewers who
    /// were not offered has failed, and leaves nobody out.
    pub fn new(offered: &[&Reviewer], selection: &Selection) -> Self {
        let picked = |name: &str| {
            selection
                .reviewers
                .iter()
                .any(|pick| pick.trim().eq_ignore_ascii_case(name))
        };
        let passed_over: Vec<String> = offered
            .iter()
            .map(|r| r.name.clone())
            .filter(|name| !picked(name))
            .collect();
        if passed_over.len() == offered.len() && !selection.reviewers.is_empty() {
            return Self::default();
        }
        Self { passed_over }
    }
}

/// The reviewers for one set of changed paths.
#[derive(Debug, Clone)]
pub struct Panel<'a> {
    pub(crate) settings: &'a ReviewSettings,
    pub(crate) changed: &'a [RepoPath],
    members: Vec<&'a Reviewer>,
}

impl<'a> Panel<'a> {
    /// The reviewers whose paths cover a changed one, less those that `pick` passed over.
    pub fn new(settings: &'a ReviewSettings, changed: &'a [RepoPath], pick: Option<&Pick>) -> Self {
        let pick = if settings.auto_select { pick } else { None };
        let chosen = |reviewer: &Reviewer| {
            pick.is_none_or(|pick| !pick.passed_over.contains(&reviewer.name))
        };
        let eligible =
            |r: &Reviewer| r.paths.is_empty() || changed.iter().any(|path| r.paths.covers(path));
        let members = settings
            .reviewers
            .iter()
            .filter(|reviewer| chosen(reviewer) && eligible(reviewer))
            .collect();
        Self {
            settings,
            changed,
            members,
        }
    }

    /// The chosen, eligible reviewers, without the supervisor. With no pick, those to offer to
    /// `select: auto`.
    pub fn members(&self) -> &[&'a Reviewer] {
        &self.members
    }
}

/// How much a reviewer is shown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Look {
    /// The whole change.
    Full,
    /// The diff from the tree it last ruled on. If `base` is not today's, that tree has to be
    /// replayed onto today's first.
    Delta { tree: TreeId, base: CommitId },
    /// No diff, as it has ruled on this very subject.
    Unchanged,
}

impl Look {
    pub fn mode(&self) -> DiffMode {
        match self {
            Self::Full => DiffMode::Full,
            Self::Delta { .. } => DiffMode::Delta,
            Self::Unchanged => DiffMode::Unchanged,
        }
    }
}

/// Whose rulings on an open finding count. The list is empty if only a person can close it.
pub(crate) fn deciders<'a>(finding: &Finding, settings: &'a ReviewSettings) -> Vec<&'a str> {
    let raised = |name: &&str| finding.reviewers.iter().any(|raiser| raiser == name);
    let raisers: Vec<&str> = names(settings).filter(raised).collect();
    if settings.supervisor.is_some()
        && (finding.state == FindingState::Disputed || raisers.is_empty())
    {
        return vec![SUPERVISOR];
    }
    raisers
}

/// The supervisor, if it is a model, and then every reviewer in the settings.
fn names(settings: &ReviewSettings) -> impl Iterator<Item = &str> {
    let supervisor = settings.supervisor.iter().map(|_| SUPERVISOR);
    let reviewers = settings.reviewers.iter();
    supervisor.chain(reviewers.map(|reviewer| reviewer.name.as_str()))
}

impl Ledger {
    /// Whether anything is new since the last round. If not, the gate can decide with no model.
    pub fn needs_round(&self, subject: &Subject, panel: &Panel) -> bool {
        let last_subject = self.rounds.last().map(|round| &round.subject);
        let supervisor_is_behind =
            panel.settings.supervisor.is_some() && !self.has_ruled_on(SUPERVISOR, subject);
        let due = self.due(subject, panel);
        self.has_new_dispute()
            || last_subject != Some(subject)
            || supervisor_is_behind
            || due.iter().any(|name| self.awaits_new_judge(name))
    }

    /// Who is asked in the next round, the supervisor first. A reviewer that has had its first look
    /// and has nothing open sits out. One with something open is asked even if its paths no longer
    /// change.
    pub fn due(&self, subject: &Subject, panel: &Panel) -> Vec<String> {
        let is_due = |name: &str| {
            let mut own = self
                .findings
                .iter()
                .filter(|f| f.is_open() && deciders(f, panel.settings).contains(&name));
            let has_work = own.any(|finding| finding.unheard || !self.has_ruled_on(name, subject));
            let cannot_sit_out = self.standings.get(name).is_none_or(|last| {
                last.subject.brief != subject.brief
                    || matches!(
                        last.status,
                        VerdictStatus::HardStop | VerdictStatus::NeedsSupervisorReview
                    )
            });
            has_work || (cannot_sit_out && panel.members.iter().any(|member| member.name == name))
        };
        let due = names(panel.settings).filter(|name| *name == SUPERVISOR || is_due(name));
        due.map(str::to_owned).collect()
    }

    /// How much of the change `reviewer` has to be shown.
    pub fn look(&self, reviewer: &str, subject: &Subject) -> Look {
        let standing = self.standings.get(reviewer);
        match standing.map(|standing| &standing.subject) {
            Some(last) if last == subject => Look::Unchanged,
            // The same tree against another base, or with another report, has no delta that would
            // show the difference.
            Some(last) if last.brief == subject.brief && last.tree != subject.tree => Look::Delta {
                tree: last.tree.clone(),
                base: last.base.clone(),
            },
            _ => Look::Full,
        }
    }

    /// What `reviewer` said of this very subject.
    pub(crate) fn standing_on(&self, reviewer: &str, subject: &Subject) -> Option<&Standing> {
        let standing = self.standings.get(reviewer);
        standing.filter(|standing| standing.subject == *subject)
    }

    fn has_ruled_on(&self, reviewer: &str, subject: &Subject) -> bool {
        self.standing_on(reviewer, subject).is_some()
    }
}
