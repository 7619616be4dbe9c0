//! What the executor has asked a person, and what they answered.
//!
//! A run that asks leaves its attempt unfinished, so the answer resumes the same attempt.

use galley_contract::{
    AnsweredQuestions, ExecutorAnswer, ExecutorQuestion, Failure, FailureKind, Phase,
};
use jiff::Timestamp;

use crate::{AdmittedTask, Task};

/// A task's questions.
#[derive(Debug, Clone, Default)]
pub struct Questions {
    /// Those that wait for a person.
    pub open: Vec<ExecutorQuestion>,
    /// The earlier ones, oldest first.
    pub answered: Vec<AnsweredQuestions>,
    /// The number of the attempt in which a person last answered.
    pub(crate) last_answered_in: Option<u32>,
}

impl Questions {
    /// Takes in an answer whose status is `needs_input`. With no question, its summary is one.
    pub(crate) fn ask(&mut self, answer: ExecutorAnswer) {
        self.open = answer.questions;
        self.open
            .retain(|question| !question.text.trim().is_empty());
        if self.open.is_empty() {
            let text = match answer.summary.trim() {
                "" => "The executor needs input, and did not say what.",
                summary => summary,
            };
            self.open.push(ExecutorQuestion {
                text: text.to_owned(),
                options: Vec::new(),
            });
        }
    }

    /// Files the open questions under `answer`.
    pub(crate) fn close(&mut self, answer: Option<String>) {
        if !self.open.is_empty() {
            let questions = std::mem::take(&mut self.open);
            self.answered.push(AnsweredQuestions { questions, answer });
        }
    }

    /// How the task stops, if a question is open.
    pub(crate) fn stop(&self) -> Option<Failure> {
        if self.open.is_empty() {
            return None;
        }
        let texts: Vec<String> = self.open.iter().map(ToString::to_string).collect();
        Some(Failure::new(
            Phase::Executor,
            FailureKind::Question,
            texts.join("\n"),
        ))
    }
}

impl Task {
    /// The attempt that asked goes on, with what is left of the loop budget.
    pub(crate) fn answer(&mut self, admitted: AdmittedTask, text: String, at: Timestamp) {
        self.questions.close(Some(text));
        self.enqueue(admitted, at);
        if let Some(attempt) = self.attempts.last_mut() {
            attempt.failure = None;
            self.questions.last_answered_in = Some(attempt.number);
        }
    }
}
