//! The sections, common to every role, that say what people have added to a task since it began.

use std::collections::BTreeSet;

use galley_contract::{AnsweredQuestions, HandEdit};
use minijinja::context;

use super::markdown::{join, output};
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
                Some(answer) => format!("{asked}\n\nThe answer: {}", answer.trim()),
                None => {
                    format!("{asked}\n\nThe person gave no answer, and left it to the executor.")
                }
            }
        });
    let values = context! { exchanges => join(exchanges, "\n\n") };
    let section = render(include_str!("../../prompts/answers.md"), values);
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
