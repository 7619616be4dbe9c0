//! What findings weigh: the confidence bars, the score, and which of them block.

use galley_contract::{Dimension, ReviewSettings, Severity};

use crate::Finding;

/// Whether a report is sure enough to open a finding. The worse the fault, the less it takes.
pub(crate) fn is_confident(severity: Severity, confidence: f64) -> bool {
    let least = match severity {
        Severity::Critical => 0.5,
        Severity::High | Severity::Medium => 0.6,
        Severity::Low => 0.8,
    };
    confidence >= least
}

/// The open findings that the change brought.
fn counted(findings: &[Finding]) -> impl Iterator<Item = &Finding> {
    findings
        .iter()
        .filter(|finding| finding.is_open() && !finding.pre_existing)
}

fn dimension<'a>(finding: &Finding, settings: &'a ReviewSettings) -> Option<&'a Dimension> {
    settings
        .dimensions
        .iter()
        .find(|dimension| dimension.id.eq_ignore_ascii_case(&finding.category))
}

/// 100, less a cost for each counted finding by its severity and the weight of its dimension.
pub(crate) fn score(findings: &[Finding], settings: &ReviewSettings) -> u32 {
    let weights = settings.dimensions.iter().map(|dimension| dimension.weight);
    let mean = weights.sum::<f64>() / settings.dimensions.len().max(1) as f64;
    let cost = |finding: &Finding| {
        let share = match dimension(finding, settings) {
            Some(dimension) if mean > 0.0 => dimension.weight / mean,
            _ => 1.0,
        };
        let points = match finding.severity {
            Severity::Critical => 40.0,
            Severity::High => 15.0,
            Severity::Medium => 5.0,
            Severity::Low => 1.0,
        };
        share * points
    };
    let total: f64 = counted(findings).map(cost).sum();
    (100.0 - total).round().clamp(0.0, 100.0) as u32
}

/// The findings that keep the change from being accepted.
pub(crate) fn blockers<'a>(findings: &'a [Finding], settings: &ReviewSettings) -> Vec<&'a Finding> {
    let policy = &settings.policy;
    let highs = counted(findings)
        .filter(|finding| finding.severity == Severity::High)
        .count();
    let highs_allowed = highs <= policy.unresolved_high_findings_allowed as usize;
    let by_severity = |finding: &Finding| {
        policy.blocking_severities.contains(&finding.severity)
            && !(finding.severity == Severity::High && highs_allowed)
    };
    let by_dimension = |finding: &Finding| {
        policy.required_dimensions_must_pass
            && finding.severity >= Severity::Medium
            && dimension(finding, settings).is_some_and(|dimension| dimension.required)
    };
    counted(findings)
        .filter(|finding| by_severity(finding) || by_dimension(finding))
        .collect()
}
