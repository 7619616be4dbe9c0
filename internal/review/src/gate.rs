//! Deciding whether a tree is accepted.

use galley_contract::{
    Check, CheckResult, Criterion, CriterionStatus, FindingState, SUPERVISOR, TreeId,
    VerdictStatus, count, some_of,
};

use crate::answer::same_id;
use crate::{
    Finding, Ledger, Panel, PathsCleared, RulingKind, Standing, Subject, panel, policy, redact,
};

const STUCK_ROUNDS: u32 = 3;
const MAX_DISPUTES: usize = 2;

/// Proof that a tree passed the gate, or that a person overruled it. It can't be stored: a resume
/// decides again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AcceptedTree(TreeId);

impl AcceptedTree {
    pub fn tree(&self) -> &TreeId {
        &self.0
    }
}

/// What the [`Gate`] says should happen next.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    Accept(AcceptedTree),
    /// These reviewers have to see the tree before anything else can be said.
    CatchUp(Vec<String>),
    /// The executor has to try again, with this feedback beside the open findings.
    Revise {
        feedback: Vec<String>,
    },
    /// The supervisor ends the task, for this reason.
    HardStop(String),
    /// More rounds would settle nothing, for this reason.
    NeedsPerson(String),
}

/// Everything that acceptance depends on.
#[derive(Debug, Clone, Copy)]
pub struct Gate<'a> {
    pub ledger: &'a Ledger,
    pub subject: &'a Subject,
    pub panel: &'a Panel<'a>,
    pub criteria: &'a [Criterion],
    /// The checks that were to run. A required one with no result has not passed. Leave out those
    /// that are waived.
    pub checks: &'a [Check],
    /// How they went on this very tree.
    pub results: &'a [CheckResult],
    /// [`Ledger::round`] at the last requeue, else 0. Stuck rounds and disputes count from there.
    pub since_round: u32,
}

impl Gate<'_> {
    /// Decides on the subject, whose tree has to be the one that was `cleared`.
    pub fn decide(&self, cleared: &PathsCleared) -> Decision {
        let tree = &self.subject.tree;
        if cleared.tree() != tree {
            let gated = cleared.tree().short();
            let reviewed = tree.short();
            return Decision::NeedsPerson(format!(
                "The path rules passed tree {gated}, but {reviewed} was reviewed."
            ));
        }
        let failed = self.failed_checks(true);
        if !failed.is_empty() {
            return Decision::Revise { feedback: failed };
        }
        if self.has_supervisor() && self.standing_of(SUPERVISOR).is_none() {
            return Decision::CatchUp(vec![SUPERVISOR.to_owned()]);
        }
        if let Some(stop) = self.stop() {
            return stop;
        }
        let objections = self.objections();
        if !objections.is_empty() {
            let summary = self
                .standing_of(SUPERVISOR)
                .filter(|standing| !standing.summary.is_empty());
            let summary =
                summary.map(|standing| format!("The supervisor says: {}", standing.summary));
            return Decision::Revise {
                feedback: summary.into_iter().chain(objections).collect(),
            };
        }
        if let Some(why) = self.names().find_map(|name| self.will_not_open(name)) {
            return Decision::NeedsPerson(why);
        }
        let behind = self.behind();
        if !behind.is_empty() {
            return Decision::CatchUp(behind);
        }
        if self.names().next().is_none() && !self.checks.iter().any(|check| check.required) {
            let why = "Nothing has judged this change: the supervisor is `checks`, and no \
                       required check ran. Add a check, or name a model as the supervisor.";
            return Decision::NeedsPerson(why.to_owned());
        }
        Decision::Accept(AcceptedTree(tree.clone()))
    }

    /// Decides on a tree whose patch has been accepted before, line for line, on an older base.
    ///
    /// The path rules and the checks have to pass on it. The reviewers are not asked again.
    pub fn decide_replayed(&self, cleared: &PathsCleared) -> Decision {
        let failed = self.failed_checks(true);
        if failed.is_empty() && *cleared.tree() == self.subject.tree {
            return Decision::Accept(AcceptedTree(self.subject.tree.clone()));
        }
        self.decide(cleared)
    }

    /// Accepts the tree that passed the path rules because a person says so, and lists what that
    /// overrules, a sentence each.
    pub fn overrule(&self, cleared: &PathsCleared) -> (AcceptedTree, Vec<String>) {
        let mut overruled = self.failed_checks(false);
        overruled.extend(self.requests_to_stop().map(|(_, why)| why));
        overruled.extend(self.objections());
        overruled.extend(
            self.behind()
                .iter()
                .map(|name| format!("{} has not seen all of this tree.", who(name))),
        );
        (AcceptedTree(cleared.tree().clone()), overruled)
    }

    fn has_supervisor(&self) -> bool {
        self.panel.settings.supervisor.is_some()
    }

    /// Everyone who has to be up to date.
    fn names(&self) -> impl Iterator<Item = &str> {
        let supervisor = self.panel.settings.supervisor.iter().map(|_| SUPERVISOR);
        let members = self.panel.members().iter();
        supervisor.chain(members.map(|member| member.name.as_str()))
    }

    /// What a reviewer said of this very subject.
    fn standing_of(&self, name: &str) -> Option<&Standing> {
        self.ledger.standing_on(name, self.subject)
    }

    /// Those who have not seen all of this tree.
    fn behind(&self) -> Vec<String> {
        let is_behind = |name: &&str| {
            self.standing_of(name)
                .is_none_or(|standing| !standing.unopened.is_empty())
        };
        self.names().filter(is_behind).map(str::to_owned).collect()
    }

    /// Why a person is needed, if a reviewer was sent back to its omitted files and still left some
    /// unopened. Without this limit, catching up would have no end.
    fn will_not_open(&self, name: &str) -> Option<String> {
        let unopened = &self.standing_of(name)?.unopened;
        let answered = self.ledger.rounds.last()?.reviewers.iter();
        let answers = answered.filter(|reviewer| *reviewer == name).count();
        if answers < 2 || unopened.is_empty() {
            return None;
        }
        let files = some_of(unopened, 10);
        Some(format!(
            "{} was asked twice and did not open {files}, too big for its diff.",
            who(name)
        ))
    }

    /// A sentence for each required check that failed or has not run.
    fn failed_checks(&self, with_output: bool) -> Vec<String> {
        let required = || self.checks.iter().filter(|check| check.required);
        let mut failures = Vec::new();
        for result in self.results.iter().filter(|result| !result.passed) {
            if !result.required && !required().any(|check| self.is_result_of(check, result)) {
                continue;
            }
            let mut failure = format!("The check {} failed: {}", result.id, result.command);
            let output = result.output.trim_end();
            if with_output && !output.is_empty() {
                failure = format!("{failure}\n{output}");
            }
            failures.push(failure);
        }
        for check in required() {
            let mut results = self.results.iter();
            if !results.any(|result| self.is_result_of(check, result)) {
                failures.push(format!("The check {} has not run on this tree.", check.id));
            }
        }
        let masked = failures.iter().map(|text| redact(text).into_owned());
        masked.collect()
    }

    /// Whether `result` counts for a required check. A profile's optional check may share its id
    /// and even its command with a criterion's check, and then keeps its own result.
    fn is_result_of(&self, required: &Check, result: &CheckResult) -> bool {
        let mut optional = self.checks.iter().filter(|check| !check.required);
        let is_optional = !result.required && optional.any(|check| check.produced(result));
        required.produced(result) && !is_optional
    }

    /// The requests to stop, each with whether it ends the task outright, which only the supervisor
    /// may ask.
    fn requests_to_stop(&self) -> impl Iterator<Item = (bool, String)> {
        self.names().filter_map(|name| {
            let standing = self.standing_of(name)?;
            let wish = match standing.status {
                VerdictStatus::HardStop => "asks to stop",
                VerdictStatus::NeedsSupervisorReview => "asks for a person's decision",
                VerdictStatus::Accepted | VerdictStatus::NeedsRevision => return None,
            };
            let is_final = name == SUPERVISOR && standing.status == VerdictStatus::HardStop;
            Some((
                is_final,
                sentence(format!("{} {wish}", who(name)), &standing.summary),
            ))
        })
    }

    fn stop(&self) -> Option<Decision> {
        if let Some((is_final, why)) = self.requests_to_stop().next() {
            return Some(if is_final {
                Decision::HardStop(why)
            } else {
                Decision::NeedsPerson(why)
            });
        }
        let deadlocks: Vec<String> = self
            .blockers()
            .into_iter()
            .filter_map(|f| self.deadlock(f))
            .collect();
        (!deadlocks.is_empty()).then(|| Decision::NeedsPerson(deadlocks.join("\n")))
    }

    fn blockers(&self) -> Vec<&Finding> {
        policy::blockers(&self.ledger.findings, self.panel.settings)
    }

    /// Why more rounds would not settle a blocker.
    fn deadlock(&self, finding: &Finding) -> Option<String> {
        let rulings = finding.history.iter();
        let recent = rulings.filter(|ruling| ruling.round > self.since_round);
        let kinds = recent.map(|ruling| ruling.kind);
        let recent: Vec<RulingKind> = kinds.filter(|kind| *kind != RulingKind::Merged).collect();
        let disputes = recent.iter().filter(|kind| **kind == RulingKind::Disputed);
        let opening = finding.last(&[RulingKind::Raised, RulingKind::Regressed]);
        let opening = opening.or(finding.history.first());
        let opened = opening.map_or(0, |ruling| ruling.round);
        let age = self
            .ledger
            .round()
            .saturating_sub(opened.max(self.since_round));
        let why = if recent.last() == Some(&RulingKind::DismissalAdvised) {
            "is disputed and the reviewer agrees, but only a person may dismiss it".to_owned()
        } else if recent.last() == Some(&RulingKind::Refuted) {
            let reason = &finding.last(&[RulingKind::Refuted])?.reason;
            format!("was refuted by the verifier ({reason}), but only a person may dismiss it")
        } else if disputes.count() >= MAX_DISPUTES {
            "was disputed twice".to_owned()
        } else if age >= STUCK_ROUNDS {
            format!("is still open after {}", count(age as usize, "more round"))
        } else if panel::deciders(finding, self.panel.settings).is_empty() {
            "has no reviewer left to rule on it".to_owned()
        } else {
            return None;
        };
        Some(format!("{finding} ({}) {why}.", finding.severity))
    }

    /// What the executor has to mend.
    fn objections(&self) -> Vec<String> {
        let mut objections = self.unmet_criteria();
        objections.extend(self.blockers().into_iter().map(|finding| {
            let open = format!("{finding} ({})", finding.severity);
            match finding.history.last() {
                Some(last) if last.kind == RulingKind::DisputeRejected => sentence(
                    format!("{open} stands, and the dispute was rejected"),
                    &last.reason,
                ),
                Some(last) if last.kind == RulingKind::StillPresent => {
                    sentence(format!("{open} is still present"), &last.reason)
                }
                _ if finding.state == FindingState::Disputed => {
                    format!("{open} is disputed, and was not dismissed.")
                }
                _ => format!("{open} is open."),
            }
        }));
        let score = self.ledger.score(self.panel.settings);
        let least = self.panel.settings.policy.min_score;
        if score < least {
            objections.push(format!(
                "The score is {score} and has to reach {least}; each open finding lowers it."
            ));
        }
        objections
    }

    fn unmet_criteria(&self) -> Vec<String> {
        if !self.has_supervisor() {
            return Vec::new();
        }
        let standing = self.standing_of(SUPERVISOR);
        // With no criterion to satisfy and no finding to weigh, the status is all that the
        // supervisor said.
        let refused =
            standing.is_some_and(|standing| standing.status == VerdictStatus::NeedsRevision);
        if refused && self.criteria.is_empty() && self.ledger.findings.is_empty() {
            return vec!["The supervisor asks for a revision.".to_owned()];
        }
        let unmet = |Criterion { id, text, .. }: &Criterion| {
            let mut rulings = standing
                .iter()
                .flat_map(|standing| &standing.acceptance)
                .filter(|r| same_id(&r.id, id))
                .peekable();
            let text = crate::finding::kept_title(text);
            if rulings.peek().is_none() {
                return Some(format!(
                    "{id} ({text}) was not confirmed by the supervisor."
                ));
            }
            let against = rulings.find(|ruling| ruling.status == CriterionStatus::NotSatisfied)?;
            Some(sentence(
                format!("{id} ({text}) is not satisfied"),
                &against.evidence,
            ))
        };
        self.criteria.iter().filter_map(unmet).collect()
    }
}

fn who(name: &str) -> String {
    if name == SUPERVISOR {
        "The supervisor".to_owned()
    } else {
        format!("The reviewer {name}")
    }
}

fn sentence(claim: String, reason: &str) -> String {
    if reason.is_empty() {
        claim + "."
    } else {
        format!("{claim}: {reason}")
    }
}
