//! The state of a review, and the plan for its next round. A task and a branch share both.

use std::collections::{BTreeMap, BTreeSet};

use galley_contract::{Agent, RepoPath, ReviewSettings, SUPERVISOR, Session, VerifierRuling};
use galley_review::{Answer, Ledger, Look, Panel, Pick, Source, Subject, judges};
use jiff::Timestamp;

use crate::{AgentRun, RunResult};

/// Everything that the reviewers have said about one line of work.
#[derive(Debug, Clone, Default)]
pub struct ReviewState {
    pub ledger: Ledger,
    /// What `select: auto` decided, once it has.
    pub pick: Option<Pick>,
    pub round: RoundState,
    pub reviewers: Conversations,
}

/// Whether the reviewers have finished with the current tree.
#[derive(Debug, Clone)]
pub enum RoundState {
    Open(OpenRound),
    /// All their answers are in the ledger, so the gate can decide.
    Closed,
}

impl Default for RoundState {
    fn default() -> Self {
        Self::Open(OpenRound::default())
    }
}

/// A round as far as it has got.
#[derive(Debug, Clone, Default)]
pub struct OpenRound {
    /// Answers that the ledger does not hold yet.
    pub answers: Vec<Answer>,
    /// What was wrong with each reviewer's answers so far.
    pub faults: BTreeMap<String, Vec<String>>,
    /// Those whom the gate has sent for. If there are any, the last round goes on.
    pub catch_up: Vec<String>,
    /// Those whose conversation could not be resumed, and who therefore see the whole change.
    pub restarted: BTreeSet<String>,
    /// Those who were asked once more because files had been edited, and which files those were.
    pub asked_again: BTreeMap<String, Vec<RepoPath>>,
    /// What the verifier said of these very answers, once it has been asked.
    pub second_opinion: Option<Vec<VerifierRuling>>,
}

/// How often each agent has run, and the conversation that it left, by name.
#[derive(Debug, Clone, Default)]
pub struct Conversations {
    pub runs: BTreeMap<String, u32>,
    pub sessions: BTreeMap<String, Session>,
    /// The program and model of the fallback that gave the last answer, where one did.
    pub stand_ins: BTreeMap<String, (String, Option<String>)>,
}

impl Conversations {
    pub fn run_count(&self, name: &str) -> u32 {
        self.runs.get(name).copied().unwrap_or(0)
    }

    /// The conversation that `name` left, if `agent` is the program that holds it.
    pub fn resumable(&self, name: &str, agent: &Agent) -> Option<Session> {
        self.sessions
            .get(name)
            .filter(|session| session.fits(agent))
            .cloned()
    }

    /// Whether the last answer under `name` came from `agent`, and not from another who has that
    /// place by turns.
    pub fn was_last_to_answer(&self, name: &str, agent: &Agent) -> bool {
        let own = (agent.cli.name().to_owned(), agent.model.clone());
        self.stand_ins.get(name) == agent.stands_in_for.as_ref().and(Some(&own))
    }

    /// Drops what `name` left, so that its next run is a new one in a new conversation.
    pub(crate) fn forget(&mut self, name: &str) {
        self.sessions.remove(name);
        // A finished run that was never recorded may lie under the next number.
        *self.runs.entry(name.to_owned()).or_default() += 1;
    }

    pub(crate) fn record(&mut self, run: &AgentRun) {
        *self.runs.entry(run.name.clone()).or_default() += 1;
        match &run.session {
            Some(session) => self.sessions.insert(run.name.clone(), session.clone()),
            None => self.sessions.remove(&run.name),
        };
    }
}

impl ReviewState {
    /// `None` if the round is closed.
    pub fn open_round(&self) -> Option<&OpenRound> {
        match &self.round {
            RoundState::Open(round) => Some(round),
            RoundState::Closed => None,
        }
    }

    /// The answers that the ledger does not hold yet.
    pub fn pending_answers(&self) -> &[Answer] {
        self.open_round().map_or(&[], |round| &round.answers)
    }

    /// Notes who the reviewers are now. Where a name stands for another program, model, focus or
    /// rules than before, all that was said under it stops counting, except for its findings.
    ///
    /// `rules` is a digest of the repository's review rules, if that is known.
    pub fn seat_reviewers(&mut self, settings: &ReviewSettings, rules: Option<&str>) {
        for name in self.ledger.seat(&judges(settings, rules)) {
            self.reviewers.forget(&name);
            if let Some(pick) = &mut self.pick {
                pick.passed_over.retain(|passed_over| *passed_over != name);
            }

            match &mut self.round {
                RoundState::Open(round) => {
                    round.answers.retain(|answer| answer.reviewer != name);
                    round.faults.remove(&name);
                    round.second_opinion = None;
                }
                RoundState::Closed => self.round = RoundState::default(),
            }
        }
    }

    /// Takes in one run of a reviewer, or of the agent that picks among them.
    pub fn record_run(&mut self, run: &AgentRun, result: RunResult) {
        let lost_session = run.session.is_none() && self.reviewers.sessions.contains_key(&run.name);
        self.reviewers.record(run);
        let RoundState::Open(round) = &mut self.round else {
            return;
        };
        match result {
            RunResult::Reviewed(answer) => {
                let stand_ins = &mut self.reviewers.stand_ins;
                match run.stands_in_for {
                    Some(_) => {
                        stand_ins.insert(run.name.clone(), (run.cli.clone(), run.model.clone()))
                    }
                    None => stand_ins.remove(&run.name),
                };
                round.answers.push(*answer);
                // The findings may get other ids now.
                round.second_opinion = None;
            }
            RunResult::Verified(rulings) => round.second_opinion = Some(rulings),
            RunResult::Unusable(fault) => {
                round
                    .faults
                    .entry(run.name.clone())
                    .or_default()
                    .push(fault);
            }
            RunResult::Picked(pick) => {
                round
                    .catch_up
                    .retain(|name| !pick.passed_over.contains(name));
                self.pick = Some(pick);
            }
            RunResult::Void if lost_session => {
                round.restarted.insert(run.name.clone());
            }
            _ => {}
        }
    }

    /// Those of `reviewers` whose answers do not count, given that files were edited as they ran.
    ///
    /// Nobody is asked again twice, or a reviewer that always edits would never be done.
    pub fn answers_to_withdraw(&self, mut reviewers: Vec<String>) -> Vec<String> {
        let asked_again = self.open_round().map(|round| &round.asked_again);
        reviewers.retain(|name| asked_again.is_some_and(|asked| !asked.contains_key(name)));
        reviewers
    }

    /// Has `reviewers` asked once more, since they may have ruled on the `edited` files.
    pub fn withdraw_answers(&mut self, reviewers: &[String], edited: &[RepoPath]) {
        let RoundState::Open(round) = &mut self.round else {
            return;
        };
        round
            .answers
            .retain(|answer| !reviewers.contains(&answer.reviewer));
        round.second_opinion = None;
        for name in reviewers {
            round.asked_again.insert(name.clone(), edited.to_vec());
        }
    }

    /// Opens the last round again, for the reviewers that the gate has sent for.
    pub fn call_back(&mut self, catch_up: Vec<String>) {
        self.round = RoundState::Open(OpenRound {
            catch_up,
            ..OpenRound::default()
        });
    }

    /// The reviewers for a change to `paths`.
    pub fn panel<'a>(&self, settings: &'a ReviewSettings, paths: &'a [RepoPath]) -> Panel<'a> {
        Panel::new(settings, paths, self.pick.as_ref())
    }
}

/// Who is still to be asked about a tree, and what their answers do to the ledger.
pub struct RoundPlan<'a> {
    pub settings: &'a ReviewSettings,
    pub subject: &'a Subject,
    pub panel: Panel<'a>,
    /// The ledger, with its findings carried to the subject's tree.
    pub ledger: &'a Ledger,
    pub round: &'a OpenRound,
    /// Whether a round is held even if nothing is new.
    pub insist: bool,
}

impl RoundPlan<'_> {
    /// The number of the round that the answers will belong to.
    pub fn number(&self) -> u32 {
        self.ledger
            .round()
            .saturating_add(u32::from(self.is_new_round()))
    }

    /// The names of those who have yet to answer.
    pub fn due(&self) -> Vec<String> {
        let mut due = if self.is_new_round() {
            self.ledger.due(self.subject, &self.panel)
        } else {
            self.round.catch_up.clone()
        };
        due.retain(|name| {
            self.round
                .answers
                .iter()
                .all(|answer| answer.reviewer != *name)
        });
        due.retain(|name| self.is_configured(name));
        due
    }

    /// How much of the change a reviewer is shown.
    pub fn look(&self, name: &str) -> Look {
        if self.round.restarted.contains(name) {
            Look::Full
        } else {
            self.ledger.look(name, self.subject)
        }
    }

    /// The ledger with the answers entered.
    pub fn close(&self, now: Timestamp, source: &dyn Source) -> Ledger {
        let mut ledger = self.ledger.clone();
        let mut answers = self.round.answers.clone();
        // The ids of findings must not depend on who happened to finish first.
        answers.sort_by_key(|answer| self.position(&answer.reviewer));
        if self.is_new_round() {
            ledger.record_round(self.subject, &self.panel, now, &answers, source);
        } else if !answers.is_empty() {
            ledger.record_catch_up(self.subject, &self.panel, now, &answers, source);
        }
        if let Some(rulings) = &self.round.second_opinion {
            ledger.record_second_opinion(self.ledger, rulings, self.settings);
        }
        ledger
    }

    fn is_new_round(&self) -> bool {
        self.round.catch_up.is_empty()
            && (self.insist || self.ledger.needs_round(self.subject, &self.panel))
    }

    fn is_configured(&self, name: &str) -> bool {
        match name {
            SUPERVISOR => self.settings.supervisor.is_some(),
            _ => self.position(name).is_some(),
        }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.settings
            .reviewers
            .iter()
            .position(|reviewer| reviewer.name == name)
    }
}
