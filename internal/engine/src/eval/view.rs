//! Scoring the measurements.

use std::collections::BTreeMap;
use std::path::PathBuf;

use galley_contract::{CommitId, Usage};
use serde::Serialize;

use super::cases::{Case, PlantedLines};
use super::record::{Blocker, Measurement, Record};
use super::{Eval, Mean, Share, Side};
use crate::Result;

/// The names of the two panels. No reviewer's name has brackets.
const TOGETHER: &str = "(together)";
const VERIFIED: &str = "(together, verified)";

/// The result of `galley eval`. Its JSON is public.
#[derive(Debug, Clone, Serialize)]
pub struct EvalView {
    /// Each reviewer, the supervisor first.
    pub reviewers: Vec<EvalScore>,
    pub together: EvalScore,
    /// All together with the verifier, if there is one.
    pub verified: Option<EvalScore>,
    pub cases: Vec<EvalCase>,
    pub calls_left: CallsLeft,
    /// Why this run ended before its last case.
    pub stopped: Option<String>,
    /// What this run alone consumed.
    pub usage: Usage,
    /// The folder of the measurements.
    pub history: PathBuf,
}

/// The calls that a run would make, if every answer could be used.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct CallsLeft {
    pub reviewers: usize,
    /// At most this many, since it is not asked about a change with no blocker.
    pub verifier: usize,
}

/// How one reviewer, or all together, did on the scored cases that it saw.
#[derive(Debug, Clone, Serialize)]
pub struct EvalScore {
    pub name: String,
    /// The program and the model of the reviewer, or of the verifier.
    pub agent: Option<String>,
    pub faults_found: Share,
    pub controls_blocked: Share,
    pub blockers_on_controls: usize,
    /// The changes about which a reviewer gave no usable answer.
    pub unanswered: usize,
    pub calls: usize,
    pub usage: Usage,
    /// This and the next two are for one change. An amount that nobody reported is `None`.
    pub tokens: Option<Mean>,
    pub cost_usd: Option<Mean>,
    pub duration_ms: Option<Mean>,
}

/// One bug fix, and what was said of it.
#[derive(Debug, Clone, Serialize)]
pub struct EvalCase {
    pub commit: CommitId,
    pub subject: String,
    pub fault: Vec<PlantedLines>,
    /// Whether both changes have all their measurements. Only then does the case count.
    pub scored: bool,
    /// By the name of the score.
    pub results: BTreeMap<String, CaseResult>,
}

/// What one reviewer, or all together, said of a case.
#[derive(Debug, Clone, Serialize)]
pub struct CaseResult {
    pub found: bool,
    pub blockers_on_fault: Vec<Blocker>,
    pub blockers_on_control: Vec<Blocker>,
}

/// The measurements of a case's two changes under one name.
struct Pair {
    found: bool,
    planted: Measurement,
    control: Measurement,
}

impl Eval {
    /// The scores so far, and the calls that are left. It calls no agent.
    pub fn view(&self) -> Result<EvalView> {
        let mut calls_left = CallsLeft::default();
        let mut pairs: BTreeMap<&str, Vec<Pair>> = BTreeMap::new();
        let mut cases = Vec::new();
        for case in &self.cases {
            let mut read = |side| -> Result<_> {
                let record = Record::read(&self.record_file(case, side))?;
                self.count_calls(case, &record, &mut calls_left);
                Ok(self.by_name(case, &record))
            };
            let both = read(Side::Planted)?.zip(read(Side::Control)?);
            let scored = both.is_some();
            let (planted, control) = both.unwrap_or_default();
            let mut results = BTreeMap::new();
            for ((name, planted), (_, control)) in planted.into_iter().zip(control) {
                let found = planted.blockers.iter().any(|it| is_at_fault(it, case));
                let result = CaseResult {
                    found,
                    blockers_on_fault: planted.blockers.clone(),
                    blockers_on_control: control.blockers.clone(),
                };
                results.insert(name.to_owned(), result);
                pairs.entry(name).or_default().push(Pair {
                    found,
                    planted,
                    control,
                });
            }
            cases.push(EvalCase {
                commit: case.commit.clone(),
                subject: case.subject.clone(),
                fault: case.fault.clone(),
                scored,
                results,
            });
        }
        let score_of = |name: &str, agent: Option<String>| {
            score(name, agent, pairs.get(name).map_or(&[], Vec::as_slice))
        };
        let reviewers = self.reviewers().into_iter();
        let verifier = self.settings.review.verifier.as_ref();
        Ok(EvalView {
            reviewers: reviewers
                .map(|(name, agent)| score_of(name, Some(agent.label())))
                .collect(),
            together: score_of(TOGETHER, None),
            verified: verifier.map(|agent| score_of(VERIFIED, Some(agent.label()))),
            cases,
            calls_left,
            stopped: None,
            usage: Usage::default(),
            history: self.folder.clone(),
        })
    }

    fn count_calls(&self, case: &Case, record: &Record, calls: &mut CallsLeft) {
        let mut due = self.panel(case);
        due.retain(|name| record.lacks(&self.alone(name)));
        calls.reviewers += due.len();
        if let Some(verified) = self.verified(case, record) {
            calls.verifier += usize::from(!due.is_empty() || record.lacks(&verified));
        }
    }

    /// A change's measurement under each name, or `None` if any is missing.
    fn by_name(&self, case: &Case, record: &Record) -> Option<Vec<(&str, Measurement)>> {
        let mut named = Vec::new();
        let mut together = record.get(&self.together(case, record))?.clone();
        for name in self.panel(case) {
            let alone = record.get(&self.alone(name))?;
            together.unanswered |= alone.unanswered;
            together.calls += alone.calls;
            together.usage += alone.usage;
            // In a review they run side by side.
            together.duration_ms = together.duration_ms.max(alone.duration_ms);
            named.push((name, alone.clone()));
        }
        if let Some(lineup) = self.verified(case, record) {
            let mut verified = record.get(&lineup)?.clone();
            verified.unanswered |= together.unanswered;
            verified.calls += together.calls;
            verified.usage += together.usage;
            verified.duration_ms += together.duration_ms;
            named.push((VERIFIED, verified));
        }
        named.push((TOGETHER, together));
        Some(named)
    }
}

fn is_at_fault(blocker: &Blocker, case: &Case) -> bool {
    let (Some(file), Some(line)) = (&blocker.file, blocker.line) else {
        return false;
    };
    case.fault.iter().any(|lines| lines.are_near(file, line))
}

fn score(name: &str, agent: Option<String>, pairs: &[Pair]) -> EvalScore {
    let changes = || pairs.iter().flat_map(|it| [&it.planted, &it.control]);
    let share = |counts: fn(&Pair) -> bool| {
        Share::new(pairs.iter().filter(|it| counts(it)).count(), pairs.len())
    };
    let mean = |amount: fn(&Measurement) -> f64| Mean::of(&Vec::from_iter(changes().map(amount)));
    let mut usage = Usage::default();
    for change in changes() {
        usage += change.usage;
    }
    EvalScore {
        name: name.to_owned(),
        agent,
        faults_found: share(|it| it.found),
        controls_blocked: share(|it| !it.control.blockers.is_empty()),
        blockers_on_controls: pairs.iter().map(|it| it.control.blockers.len()).sum(),
        unanswered: changes().filter(|it| it.unanswered).count(),
        calls: changes().map(|it| it.calls).sum(),
        usage,
        tokens: mean(|it| it.usage.tokens() as f64).filter(|tokens| tokens.mean > 0.0),
        cost_usd: usage
            .cost_usd
            .and(mean(|it| it.usage.cost_usd.unwrap_or(0.0))),
        duration_ms: mean(|it| it.duration_ms as f64),
    }
}
