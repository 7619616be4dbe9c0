//! The sections, common to every role, that say what people have added to a task since it began.

use std::collections::BTreeSet;

use galley_contract::{AnsweredQuestions, HandEdit, MODEL_LABEL, is_from_model};
use minijinja::context;

use super::markdown::{bullets, join, output};
use super::{MAX_FEEDBACK_BYTES, paths, render};

/// The section of questions and their answers, or nothing. Only the answers are instructions.
pub(super) fn answers(answered: &[AnsweredQuestions]) -> String {
    if answered.is_empty() {
        return String::new();
    }
    let exchanges = answered
        .iter()
        .map(|AnsweredQuestions { questions, answer }| {
            let asked = output(&join(questions, "\n"), MAX_FEEDBACK_BYTES);
            match answer {
                // In a list item, its later lines cannot pass for another section or answer.
                Some(answer) if is_from_model(answer) => {
                    format!("{asked}\n\nThe answer:\n\n{}", bullets([answer]))
                }
                Some(answer) => format!("{asked}\n\nThe answer: {}", answer.trim()),
                None => {
                    format!("{asked}\n\nThe person gave no answer, and left it to the executor.")
                }
            }
        });
    let values = context! {
        exchanges => join(exchanges, "\n\n"),
        by_model => has_model_answer(answered),
    };
    let section = render(include_str!("../../prompts/answers.md"), values);
    section.trim_end().to_owned()
}

fn has_model_answer(answered: &[AnsweredQuestions]) -> bool {
    let mut answers = answered.iter().filter_map(|it| it.answer.as_deref());
    answers.any(is_from_model)
}

/// The section that says which parts of a task came from a model, or nothing.
pub(super) fn models(
    wrote_goal: bool,
    made_requests: bool,
    answered: &[AnsweredQuestions],
) -> String {
    let labelled = made_requests || has_model_answer(answered);
    if !wrote_goal && !labelled {
        return String::new();
    }
    let values = context! { by_model => wrote_goal, labelled => labelled, label => MODEL_LABEL };
    let section = render(include_str!("../../prompts/models.md"), values);
    section.trim_end().to_owned()
}

/// The section that tells the executor what a person changed, or nothing.
pub(super) fn hand_edits(edits: &[HandEdit]) -> String {
    if edits.is_empty() {
        return String::new();
    }
    let edited: BTreeSet<_> = edits.iter().flat_map(|edit| edit.paths.clone()).collect();
    let patches = join(edits.iter().map(|edit| &edit.patch), "\n");
    let values = context! {
        paths => paths(&Vec::from_iter(edited)),
        patches => output(&patches, MAX_FEEDBACK_BYTES),
    };
    let section = render(include_str!("../../prompts/hand_edits.md"), values);
    section.trim_end().to_owned()
}
