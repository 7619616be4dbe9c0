//! Filing reported findings: under an id that exists, or a new one.

use std::collections::BTreeSet;

use galley_contract::{FindingId, FindingState, RepoPath, ReportedFinding};

use crate::anchor::{Anchor, pin};
use crate::answer::{finding_id, path_readings};
use crate::finding::{kept_text, kept_title};
use crate::matcher::{Matcher, distance};
use crate::policy::is_confident;
use crate::{Finding, RulingKind, Source, Subject};

/// The circumstances of one reviewer's answer.
pub(crate) struct Intake<'a> {
    pub round: u32,
    pub subject: &'a Subject,
    pub changed: &'a [RepoPath],
    pub source: &'a dyn Source,
    pub by: &'a str,
    /// Whether the reviewer has answered before, and so may have been told ids.
    pub has_history: bool,
}

impl Intake<'_> {
    /// Enters `reports` into `findings`, and returns those that were reported with confidence.
    pub fn file(
        &self,
        findings: &mut Vec<Finding>,
        reports: &[ReportedFinding],
    ) -> BTreeSet<FindingId> {
        let mut matcher = Matcher::new(findings);
        let drafts: Vec<Finding> = reports.iter().map(|report| self.draft(report)).collect();
        // Two entries of one answer are two faults, unless they say the very same.
        for (report, draft) in reports.iter().zip(&drafts) {
            let cited = self.cited(matcher.findings(), report, draft);
            if let Some(id) = cited.or_else(|| matcher.same(draft)) {
                matcher.take(id);
            }
        }
        let mut confirmed = BTreeSet::new();
        for (report, draft) in reports.iter().zip(drafts) {
            let confident = draft.is_open();
            let cited = self.cited(matcher.findings(), report, &draft);
            let known = cited.or_else(|| matcher.closest(&draft));
            let id = match known.and_then(|id| matcher.take(id)) {
                Some(finding) => {
                    self.merge(finding, draft);
                    finding.id
                }
                None => self.add(&mut matcher, draft),
            };
            if confident {
                confirmed.insert(id);
            }
        }
        confirmed
    }

    /// The report as a finding that has no id yet.
    fn draft(&self, report: &ReportedFinding) -> Finding {
        let named = report.file.as_deref();
        let named = named.filter(|file| !file.trim().is_empty());
        let (readings, line_in_name) = named.map(path_readings).unwrap_or_default();
        let mut file = self.resolve(&readings);
        if file.is_none() && !is_outside(named) {
            file = readings.first().cloned();
        }
        let line = match report.line.or(line_in_name) {
            Some(line) if line > 0 && file.is_some() => Some(line),
            _ => None,
        };
        let title = if report.title.trim().is_empty() {
            &report.detail
        } else {
            &report.title
        };
        let detail = match named {
            Some(name) if file.is_none() => format!("In {name}: {}", report.detail),
            _ => report.detail.clone(),
        };
        let confidence = if report.confidence.is_nan() {
            1.0
        } else {
            report.confidence.clamp(0.0, 1.0)
        };
        let state = if is_confident(report.severity, confidence) {
            FindingState::Open
        } else {
            FindingState::Held
        };
        let mut draft = Finding {
            id: FindingId(0),
            state,
            file,
            line,
            severity: report.severity,
            category: kept_title(&report.category),
            title: kept_title(title),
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
        pin(&mut draft, &self.subject.tree, self.source);
        draft
    }

    /// The first reading that exists, else the one changed file whose path ends like the name that
    /// was given.
    fn resolve(&self, readings: &[RepoPath]) -> Option<RepoPath> {
        let exists = |path| {
            self.changed.contains(path) || self.source.text(&self.subject.tree, path).is_some()
        };
        let by_ending = || {
            let ending = [b"/", readings.first()?.as_bytes()].concat();
            let has_ending = |path: &&RepoPath| path.as_bytes().ends_with(&ending);
            let mut matches = self.changed.iter().filter(has_ending);
            match (matches.next(), matches.next()) {
                (Some(only), None) => Some(only),
                _ => None,
            }
        };
        readings
            .iter()
            .find(|path| exists(*path))
            .or_else(by_ending)
            .cloned()
    }

    /// The finding whose id the report gives. Models number their own findings too, so an id counts
    /// only if the reviewer can have been told it.
    fn cited(
        &self,
        findings: &[Finding],
        report: &ReportedFinding,
        draft: &Finding,
    ) -> Option<FindingId> {
        let id = finding_id(report.id.as_deref()?)?;
        let finding = findings.iter().find(|finding| finding.id == id)?;
        let is_old = finding.history.first()?.round < self.round;
        let is_plausible = self.has_history || draft.file.is_none() || draft.file == finding.file;
        if is_old && is_plausible {
            Some(id)
        } else {
            None
        }
    }

    fn add(&self, matcher: &mut Matcher, mut draft: Finding) -> FindingId {
        let id = free_id(matcher.findings());
        draft.id = id;
        let kind = if draft.is_open() {
            RulingKind::Raised
        } else {
            RulingKind::Held
        };
        draft.rule(self.round, Some(&self.subject.tree), self.by, kind, "");
        matcher.insert(draft);
        id
    }

    fn merge(&self, finding: &mut Finding, draft: Finding) {
        let confident = draft.is_open();
        let is_far = distance(finding, &draft).is_none();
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
            finding.severity = draft.severity;
            finding.pre_existing = draft.pre_existing;
        } else if confident || finding.state == FindingState::Held {
            // A report can make a finding weigh more, never less: that would unblock it with no
            // ruling.
            finding.severity = finding.severity.max(draft.severity);
            finding.pre_existing &= draft.pre_existing;
        }
        finding.confidence = finding.confidence.max(draft.confidence);
        if is_second {
            finding.reviewers.push(self.by.to_owned());
        }
        if finding.detail.is_empty() {
            finding.detail = draft.detail;
        }
        if finding.category.is_empty() {
            finding.category = draft.category;
        }
        // Only a cited id can be far away, and then the reviewer knows better where the fault is
        // now.
        if draft.line.is_some() && (is_far || opening == Some(RulingKind::Regressed)) {
            finding.file = draft.file;
            finding.line = draft.line;
            finding.anchor = draft.anchor;
        }
        if let Some(kind) = opening {
            finding.mark_open();
            finding.note_sighting(self.subject);
            finding.rule(self.round, Some(&self.subject.tree), self.by, kind, "");
        }
    }
}

/// Whether a name that matches no file, such as an absolute path, lies outside the repository.
fn is_outside(name: Option<&str>) -> bool {
    name.is_some_and(|name| name.parse::<RepoPath>().is_err())
}

/// The id after the last one, or the lowest unused one if there is no higher number.
fn free_id(findings: &[Finding]) -> FindingId {
    let highest = findings.last().map_or(0, |last| last.id.0);
    let is_free = |number: &u32| findings.iter().all(|finding| finding.id.0 != *number);
    let number = highest.checked_add(1).or_else(|| (1..).find(is_free));
    FindingId(number.unwrap_or(1))
}
