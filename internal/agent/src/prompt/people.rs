//! The sections, common to every role, that say what people have added to a task since it began.

use galley_contract::AnsweredQuestions;
use minijinja::context;

use super::markdown::{join, output};
use super::{MAX_FEEDBACK_BYTES, render};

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
