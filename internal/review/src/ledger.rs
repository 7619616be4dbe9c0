//! The memory of a review, and the rulings that come from outside a round.

use std::collections::BTreeMap;

use galley_contract::{
    Change, CommitId, CriterionRuling, DismissedFinding, FileDiff, FindingId, FindingState,
    OpenFinding, RepoPath, ReviewSettings, SUPERVISOR, TreeId, VerdictStatus, some_of,
};
use serde::{Deserialize, Serialize};

use crate::finding::kept_text;
use crate::{Finding, Judges, Round, RulingKind, Source, anchor, panel, policy};

/// Exactly what a verdict is about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub base: CommitId,
    pub tree: TreeId,
    /// A digest of the goal, the criteria and the inputs.
    pub brief: String,
    /// A digest of a read-only task's report. Its tree never changes, so a new report counts as a
    /// new tree.
    #[serde(default)]
    pub report: Option<String>,
}

impl Subject {
    /// A name for the work itself, whatever was asked for.
    pub(crate) fn content(&self) -> String {
        format!(
            "{}{}",
            self.tree,
            self.report.as_deref().unwrap_or_default()
        )
    }
}

/// A reviewer's latest answer, and what it was about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub subject: Subject,
    pub round: u32,
    pub status: VerdictStatus,
    pub summary: String,
    /// The rulings on the criteria. Only the supervisor has any.
    pub acceptance: Vec<CriterionRuling>,
    pub residual_risks: Vec<String>,
    pub discussion_items: Vec<String>,
    /// Files that were left out of its diffs and that it has not opened since.
    pub unopened: Vec<RepoPath>,
}

/// Every finding and round of one task or branch. It has no version of its own: the file that holds
/// it has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub(crate) findings: Vec<Finding>,
    pub(crate) rounds: Vec<Round>,
    pub(crate) standings: BTreeMap<String, Standing>,
    pub(crate) anchored_in: Option<TreeId>,
    /// Rounds that took place before the first of `rounds`. Only a stored ledger can have any.
    pub(crate) lost_rounds: u32,
    #[serde(skip_serializing_if = "Judges::is_empty")]
    pub(crate) judges: Judges,
}

/// Why a finding cannot be disputed or dismissed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RulingError {
    #[error("there is no finding {id}; {}", open_ones(open))]
    Unknown { id: FindingId, open: Vec<FindingId> },
    #[error("{id} is {state}, not open, so it needs no ruling")]
    NotOpen { id: FindingId, state: FindingState },
    #[error("give a reason why {0} does not hold; reviewers are shown it")]
    NoReason(FindingId),
}

fn open_ones(open: &[FindingId]) -> String {
    if open.is_empty() {
        "none is open".to_owned()
    } else {
        format!("the open ones are {}", some_of(open, 20))
    }
}

impl Ledger {
    /// Every finding, in the order of the ids.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn finding(&self, id: FindingId) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.id == id)
    }

    /// Every round, oldest first.
    pub fn rounds(&self) -> &[Round] {
        &self.rounds
    }

    /// The number of the last round, or 0.
    pub fn round(&self) -> u32 {
        self.rounds
            .last()
            .map_or(self.lost_rounds, |round| round.number)
    }

    pub(crate) fn next_round(&self) -> u32 {
        self.round().saturating_add(1)
    }

    /// The latest answer of each reviewer, the supervisor included, by name.
    pub fn standings(&self) -> &BTreeMap<String, Standing> {
        &self.standings
    }

    /// The supervisor's latest answer.
    pub fn supervisor(&self) -> Option<&Standing> {
        self.standings.get(SUPERVISOR)
    }

    /// The supervisor's last rulings on the criteria.
    pub fn acceptance(&self) -> &[CriterionRuling] {
        self.supervisor()
            .map_or(&[], |standing| &standing.acceptance)
    }

    /// The risks in everyone's latest answer, each once.
    pub fn residual_risks(&self) -> Vec<&str> {
        distinct(
            self.standings
                .values()
                .flat_map(|standing| &standing.residual_risks),
        )
    }

    /// The items to discuss in everyone's latest answer, each once.
    pub fn discussion_items(&self) -> Vec<&str> {
        distinct(
            self.standings
                .values()
                .flat_map(|standing| &standing.discussion_items),
        )
    }

    /// The score as it stands, with rulings made since the last round.
    pub fn score(&self, settings: &ReviewSettings) -> u32 {
        policy::score(&self.findings, settings)
    }

    /// The tree in which the findings' places hold.
    pub fn anchored_in(&self) -> Option<&TreeId> {
        self.anchored_in.as_ref()
    }

    /// Moves every finding, closed ones too, along `diff`, which leads from [`Self::anchored_in`]
    /// to `to`.
    pub fn carry(&mut self, to: &TreeId, diff: &[FileDiff], source: &dyn Source) {
        if self.anchored_in.replace(to.clone()).as_ref() == Some(to) {
            return;
        }
        anchor::carry(&mut self.findings, to, diff, source);
        let renames = diff.iter().filter(|file| file.change == Change::Renamed);
        let renames: BTreeMap<_, _> = renames.map(|file| (file.old_path(), &file.path)).collect();
        for path in self
            .standings
            .values_mut()
            .flat_map(|standing| &mut standing.unopened)
        {
            if let Some(&renamed) = renames.get(path) {
                *path = renamed.clone();
            }
        }
    }

    /// Looks for each finding's code in its own file and in the `changed` ones. This takes the
    /// place of [`Self::carry`] when the old tree is gone.
    pub fn carry_by_search(&mut self, to: &TreeId, changed: &[RepoPath], source: &dyn Source) {
        if self.anchored_in.replace(to.clone()).as_ref() != Some(to) {
            anchor::carry_by_search(&mut self.findings, to, changed, source);
        }
    }

    /// Records the executor's or a developer's case against an open finding. Until it is heard,
    /// another one replaces it and does not count as a second dispute.
    pub fn dispute(&mut self, id: FindingId, reason: &str, by: &str) -> Result<(), RulingError> {
        let round = self.next_round();
        let tree = self.anchored_in.clone();
        let finding =
            self.contestable(id, reason, &[FindingState::Open, FindingState::Disputed])?;
        finding
            .history
            .pop_if(|last| last.kind == RulingKind::Disputed && last.round == round);
        finding.state = FindingState::Disputed;
        finding.dispute = Some(kept_text(reason));
        finding.unheard = true;
        finding.rule(round, tree.as_ref(), by, RulingKind::Disputed, reason);
        Ok(())
    }

    /// Records a person's dismissal, which may be of a finding of any severity.
    pub fn dismiss(
        &mut self,
        id: FindingId,
        reason: &str,
        person: &str,
    ) -> Result<(), RulingError> {
        let round = self.next_round();
        let tree = self.anchored_in.clone();
        let finding = self.contestable(
            id,
            reason,
            &[
                FindingState::Open,
                FindingState::Disputed,
                FindingState::Held,
            ],
        )?;
        finding.mark_dismissed();
        finding.dispute = None;
        finding.rule(round, tree.as_ref(), person, RulingKind::Dismissed, reason);
        Ok(())
    }

    /// The finding, if it is in one of the states `from` and `reason` is not empty.
    fn contestable(
        &mut self,
        id: FindingId,
        reason: &str,
        from: &[FindingState],
    ) -> Result<&mut Finding, RulingError> {
        let open = self
            .findings
            .iter()
            .filter(|finding| finding.is_open())
            .map(|finding| finding.id)
            .collect();
        match self.findings.iter_mut().find(|finding| finding.id == id) {
            None => Err(RulingError::Unknown { id, open }),
            Some(finding) if !from.contains(&finding.state) => Err(RulingError::NotOpen {
                id,
                state: finding.state,
            }),
            Some(_) if kept_text(reason).is_empty() => Err(RulingError::NoReason(id)),
            Some(finding) => Ok(finding),
        }
    }

    /// Whether a dispute waits for its hearing, which makes an unchanged tree worth another round.
    pub fn has_new_dispute(&self) -> bool {
        self.findings.iter().any(|finding| finding.unheard)
    }

    /// Every open finding that this change brought, for the executor to mend.
    pub fn open_findings(&self, settings: &ReviewSettings) -> Vec<OpenFinding> {
        self.list(settings, |finding| !finding.pre_existing)
    }

    /// The findings on which `reviewer` is to rule.
    pub fn findings_for(&self, reviewer: &str, settings: &ReviewSettings) -> Vec<OpenFinding> {
        self.list(settings, |finding| {
            panel::deciders(finding, settings).contains(&reviewer)
        })
    }

    fn list(
        &self,
        settings: &ReviewSettings,
        wanted: impl Fn(&Finding) -> bool,
    ) -> Vec<OpenFinding> {
        let blockers = policy::blockers(&self.findings, settings);
        let open = self
            .findings
            .iter()
            .filter(|finding| finding.is_open() && wanted(finding));
        open.map(|finding| OpenFinding {
            id: finding.id,
            file: finding.file.clone(),
            line: finding.line,
            severity: finding.severity,
            category: finding.category.clone(),
            title: finding.title.clone(),
            detail: finding.detail.clone(),
            dispute: finding.dispute.clone(),
            blocking: blockers.iter().any(|blocker| blocker.id == finding.id),
        })
        .collect()
    }

    /// The dismissed findings with their reasons, which reviewers are told not to raise again.
    pub fn dismissed_findings(&self) -> Vec<DismissedFinding> {
        let dismissed = |finding: &Finding| {
            let reason = finding.dismissal_reason()?.to_owned();
            Some(DismissedFinding {
                id: finding.id,
                title: finding.title.clone(),
                reason,
            })
        };
        self.findings.iter().filter_map(dismissed).collect()
    }
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut seen = std::collections::BTreeSet::new();
    texts
        .map(String::as_str)
        .filter(|text| seen.insert(*text))
        .collect()
}
