//! Filing reported findings: under an id that exists, or a new one.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use galley_contract::{FindingId, FindingState, RepoPath, ReportedFinding};

use crate::anchor::{Anchor, pin};
use crate::answer::{finding_id, path_readings};
use crate::finding::{kept_text, kept_title};
use crate::policy::is_confident;
use crate::wording::{Likeness, Wording};
use crate::{Finding, RulingKind, Source, Subject};

const NEAR_LINES: u32 = 3;

/// The circumstances of one reviewer's answer.
pub(crate) struct Intake<'a> {
    pub round: u32,
    pub subject: &'a Subject,
    pub changed: &'a [RepoPath],
    pub source: &'a dyn Source,
    pub by: &'a str,
    /// It has answered before, so it may have been told ids.
    pub has_history: bool,
}

impl Intake<'_> {
    /// Returns the findings that were reported with confidence.
    pub fn file(
        &self,
        findings: &mut Vec<Finding>,
        reports: &[ReportedFinding],
    ) -> BTreeSet<FindingId> {
        let drafts: Vec<_> = reports
            .iter()
            .map(|report| (report, self.draft(report)))
            .collect();
        // Two entries of one answer are two faults, unless they say the very same.
        let surely = |(report, draft): &(&ReportedFinding, Finding)| {
            self.cited(findings, report, draft)
                .or_else(|| closest(findings, draft, |_| true))
        };
        let mut taken: BTreeSet<FindingId> = drafts.iter().filter_map(surely).collect();
        let mut confirmed = BTreeSet::new();
        for (report, draft) in drafts {
            let confident = draft.state == FindingState::Open;
            let id = self
                .cited(findings, report, &draft)
                .or_else(|| closest(findings, &draft, |f| taken.contains(&f)));
            let id = match findings.iter_mut().find(|finding| Some(finding.id) == id) {
                Some(finding) => {
                    self.merge(finding, draft);
                    finding.id
                }
                None => self.add(findings, draft),
            };
            taken.insert(id);
            confirmed.extend(confident.then_some(id));
        }
        confirmed
    }

    /// The report as a finding that has no id yet.
    fn draft(&self, report: &ReportedFinding) -> Finding {
        let named = report
            .file
            .as_deref()
            .filter(|file| !file.trim().is_empty());
        let (readings, line_in_name) = named.map(path_readings).unwrap_or_default();
        let file = self
            .resolve(&readings)
            .or_else(|| readings.first().filter(|_| !is_outside(named)).cloned());
        let detail = match named.filter(|_| file.is_none()) {
            Some(name) => format!("In {name}: {}", report.detail),
            None => report.detail.clone(),
        };
        let confidence = if report.confidence.is_nan() {
            1.0
        } else {
            report.confidence.clamp(0.0, 1.0)
        };
        let mut draft = Finding {
            id: FindingId(0),
            state: if is_confident(report.severity, confidence) {
                FindingState::Open
            } else {
                FindingState::Held
            },
            line: report
                .line
                .or(line_in_name)
                .filter(|line| *line > 0 && file.is_some()),
            file,
            severity: report.severity,
            category: kept_title(&report.category),
            title: kept_title(if report.title.trim().is_empty() {
                &report.detail
            } else {
                &report.title
            }),
            detail: kept_text(&detail),
            reviewers: vec![self.by.to_owned()],
            confidence,
            pre_existing: report.pre_existing,
            dispute: None,
            history: Vec::new(),
            anchor: Anchor::default(),
            seen_in: vec![self.subject.content()],
            unheard: false,
        };
        let text = draft
            .line
            .and(draft.file.as_ref())
            .and_then(|path| self.source.text(&self.subject.tree, path));
        pin(&mut draft, text.as_deref());
        draft
    }

    /// The first reading that exists, else the one changed file whose path ends like the name that was given.
    fn resolve(&self, readings: &[RepoPath]) -> Option<RepoPath> {
        let exists = |path| {
            self.changed.contains(path) || self.source.text(&self.subject.tree, path).is_some()
        };
        let by_ending = || {
            let ending = [b"/", readings.first()?.as_bytes()].concat();
            let mut matches = self
                .changed
                .iter()
                .filter(|path| path.as_bytes().ends_with(&ending));
            matches.next().filter(|_| matches.next().is_none())
        };
        readings
            .iter()
            .find(|path| exists(*path))
            .or_else(by_ending)
            .cloned()
    }

    /// Models number their own findings too, so an id counts only if the reviewer can have been told it.
    fn cited(
        &self,
        findings: &[Finding],
        report: &ReportedFinding,
        draft: &Finding,
    ) -> Option<FindingId> {
        let id = finding_id(report.id.as_deref()?)?;
        let finding = findings.iter().find(|finding| finding.id == id)?;
        let is_old = finding
            .history
            .first()
            .is_some_and(|ruling| ruling.round < self.round);
        (is_old && (self.has_history || draft.file.is_none() || draft.file == finding.file))
            .then_some(id)
    }

    fn add(&self, findings: &mut Vec<Finding>, mut draft: Finding) -> FindingId {
        let free = || {
            (1..)
                .map(FindingId)
                .find(|id| findings.iter().all(|finding| finding.id != *id))
        };
        let next = findings
            .last()
            .and_then(|last| last.id.0.checked_add(1))
            .map(FindingId);
        let id = next.or_else(free).unwrap_or(FindingId(1));
        draft.id = id;
        let kind = if draft.is_open() {
            RulingKind::Raised
        } else {
            RulingKind::Held
        };
        draft.rule(self.round, Some(&self.subject.tree), self.by, kind, "");
        findings.insert(findings.partition_point(|finding| finding.id < id), draft);
        id
    }

    fn merge(&self, finding: &mut Finding, draft: Finding) {
        let confident = draft.is_open();
        let is_second = !finding.reviewers.iter().any(|name| name == self.by);
        let closed_now = finding
            .history
            .last()
            .is_some_and(|ruling| ruling.round == self.round);
        let opening = match finding.state {
            FindingState::Open | FindingState::Disputed => None,
            FindingState::Held if confident || is_second => Some(RulingKind::Raised),
            FindingState::Held => None,
            _ if !confident => return,
            FindingState::Dismissed if !finding.anchor.changed => return,
            // Rulings of one round differ, so it was never gone.
            FindingState::Fixed | FindingState::Obsolete if closed_now => {
                Some(RulingKind::StillPresent)
            }
            FindingState::Fixed | FindingState::Obsolete | FindingState::Dismissed => {
                Some(RulingKind::Regressed)
            }
        };
        if confident && finding.state == FindingState::Held {
            (finding.severity, finding.pre_existing) = (draft.severity, draft.pre_existing);
        } else if confident || finding.state == FindingState::Held {
            // A report can make a finding weigh more, never less: that would unblock it with no ruling.
            finding.severity = finding.severity.max(draft.severity);
            finding.pre_existing &= draft.pre_existing;
        }
        finding.confidence = finding.confidence.max(draft.confidence);
        finding
            .reviewers
            .extend(is_second.then(|| self.by.to_owned()));
        if finding.detail.is_empty() {
            finding.detail = draft.detail;
        }
        if finding.category.is_empty() {
            finding.category = draft.category;
        }
        // Only a cited id can be far away, and then the reviewer knows better where the fault is now.
        if draft.line.is_some()
            && (opening == Some(RulingKind::Regressed)
                || distance(finding, &draft.file, draft.line).is_none())
        {
            (finding.file, finding.line, finding.anchor) = (draft.file, draft.line, draft.anchor);
        }
        if let Some(kind) = opening {
            (finding.state, finding.dispute) = (FindingState::Open, None);
            finding.note_sighting(self.subject);
            finding.rule(self.round, Some(&self.subject.tree), self.by, kind, "");
        }
    }
}

/// An absolute path none of whose tails exists is not in the repository.
fn is_outside(name: Option<&str>) -> bool {
    name.is_some_and(|name| name.parse::<RepoPath>().is_err())
}

/// How many lines lie between a finding and a place, if they are near each other.
fn distance(finding: &Finding, file: &Option<RepoPath>, line: Option<u32>) -> Option<u32> {
    let lines = finding
        .line
        .zip(line)
        .map_or(NEAR_LINES, |(a, b)| a.abs_diff(b));
    (finding.file == *file && lines <= NEAR_LINES).then_some(lines)
}

/// The nearby finding that is most like `draft`. One for which `must_be_same` holds has to be more than similar.
fn closest(
    findings: &[Finding],
    draft: &Finding,
    must_be_same: impl Fn(FindingId) -> bool,
) -> Option<FindingId> {
    let wording = Wording::new(&draft.title, &draft.detail);
    let rank = |finding: &Finding| {
        let distance = distance(finding, &draft.file, draft.line)?;
        let likeness = wording.likeness(&Wording::new(&finding.title, &finding.detail));
        let enough = likeness == Likeness::Same
            || (likeness != Likeness::Different && !must_be_same(finding.id));
        enough.then_some((
            likeness,
            finding.is_open(),
            Reverse(distance),
            Reverse(finding.id),
        ))
    };
    findings
        .iter()
        .filter_map(rank)
        .max()
        .map(|(.., Reverse(id))| id)
}
