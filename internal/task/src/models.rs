//! What models have had a say in, through `galley mcp`.

use galley_contract::{MODEL_LABEL, is_from_model};

use crate::{Actor, Instruction, Task};

impl Actor {
    /// `text` as it is shown and passed on, which is with a label if a model gave it.
    pub fn attribute(self, text: &str) -> String {
        match self {
            Self::Model => format!("{MODEL_LABEL} {text}"),
            _ => text.to_owned(),
        }
    }
}

impl Instruction {
    /// Its text as it is shown and passed on.
    pub fn attributed_text(&self) -> String {
        self.actor.attribute(&self.text)
    }
}

impl Task {
    /// Whether a model wrote and queued it.
    pub fn is_by_model(&self) -> bool {
        let admitted = self.admitted.as_ref();
        admitted.is_some_and(|admitted| admitted.spec.by_model)
    }

    /// How many of its instructions a model gave.
    pub fn model_instructions(&self) -> usize {
        let all = self.instructions.all.iter();
        all.filter(|told| told.actor == Actor::Model).count()
    }

    /// How often a model has answered its questions.
    pub fn model_answers(&self) -> usize {
        let answered = self.questions.answered.iter();
        let answers = answered.filter_map(|answered| answered.answer.as_deref());
        answers.filter(|answer| is_from_model(answer)).count()
    }

    /// Whether a model has had any say in what it is to do. If so, only a person lands it.
    pub fn has_model_input(&self) -> bool {
        self.is_by_model() || self.model_instructions() > 0 || self.model_answers() > 0
    }
}
