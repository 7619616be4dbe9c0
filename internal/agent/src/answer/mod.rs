//! Reading an agent's answer: lenient about form, never about meaning.

mod locate;
mod schema;
#[cfg(test)]
mod tests;
mod tidy;

use galley_contract::{
    ExecutorAnswer, PlanAnswer, Selection, SetupPlan, SkeletonAnswer, Verdict, VerifierAnswer,
};
use galley_contract::{head_and_tail, one_line, printable};
use galley_review::redact;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use self::schema::{schema_of, strict};

/// A kind of answer that an agent can give.
pub(crate) trait Answer: Serialize + DeserializeOwned + JsonSchema {
    /// The field that tells this answer from other JSON.
    const MARK: &'static str;

    /// What it means that a run ended well with only `prose`.
    fn when_missing(_prose: &str) -> Option<Self> {
        None
    }
}

impl Answer for ExecutorAnswer {
    const MARK: &'static str = "status";

    fn when_missing(prose: &str) -> Option<Self> {
        // Long enough for the report of a read-only task. The cut that is kept comes last, so it
        // splits no secret.
        let summary = head_and_tail(
            &redact(&printable(&head_and_tail(prose.trim(), 128 * 1024))),
            64 * 1024,
        );
        Some(Self {
            summary,
            ..Self::default()
        })
    }
}

impl Answer for Verdict {
    const MARK: &'static str = "status";
}

impl Answer for PlanAnswer {
    const MARK: &'static str = "tasks";
}

impl Answer for VerifierAnswer {
    const MARK: &'static str = "rulings";
}

impl Answer for Selection {
    const MARK: &'static str = "reviewers";
}

impl Answer for SetupPlan {
    const MARK: &'static str = "commands";
}

impl Answer for SkeletonAnswer {
    const MARK: &'static str = "skeletons";
}

/// Reads text that may hold an answer among other things. The error names the fault, for the agent
/// to mend.
pub(crate) fn from_text<A: Answer>(text: &str, prompt: &str) -> Result<A, String> {
    match find(text, prompt)? {
        Some(answer) => Ok(answer),
        None => A::when_missing(text).map_or_else(|| required(text, prompt), Ok),
    }
}

/// Reads text that has to hold an answer, such as a result file.
pub(crate) fn required<A: Answer>(text: &str, prompt: &str) -> Result<A, String> {
    if let Some(answer) = find(text, prompt)? {
        return Ok(answer);
    }
    // A lone object that is not like an answer was still meant as one, so say what is wrong with
    // it.
    let fault = serde_json::from_str(text)
        .ok()
        .and_then(|value| from_value::<A>(value).err());
    Err(fault.unwrap_or_else(|| {
        format!(
            "no answer was found: expected one JSON object with `{}`",
            A::MARK
        )
    }))
}

pub(crate) fn from_value<A: Answer>(value: Value) -> Result<A, String> {
    let schema = schema_of::<A>();
    typed(&tidy::tidy(value, &schema)?, &schema)
}

fn find<A: Answer>(text: &str, prompt: &str) -> Result<Option<A>, String> {
    if !text.contains('{') {
        return Ok(None);
    }
    let schema = schema_of::<A>();
    let mut found: Option<(A, Value)> = None;
    for value in locate::answers(text, prompt, &locate::Likeness::new(A::MARK, &schema))? {
        let answer: A = typed(&tidy::tidy(value, &schema)?, &schema)?;
        let meaning = serde_json::to_value(&answer).map_err(|error| error.to_string())?;
        if found.as_ref().is_some_and(|(_, first)| *first != meaning) {
            return Err("there are two answers, and they differ: give exactly one".into());
        }
        found = Some((answer, meaning));
    }
    Ok(found.map(|(answer, _)| answer))
}

/// `value` as an answer. The schema comes from the same type, so the validator, which is slow to
/// build, only has to explain a failure.
fn typed<A: Answer>(value: &Value, schema: &Value) -> Result<A, String> {
    A::deserialize(value).map_err(|error| {
        let faults = schema::faults(schema, value);
        let faults = if faults.is_empty() {
            one_line(&error.to_string(), 300)
        } else {
            faults.join("; ")
        };
        format!("the answer is invalid: {}", redact(&faults))
    })
}

/// A key or a word without its letter case and separators: `Needs-Revision` and `needs_revision`
/// are the same.
fn fold(word: &str) -> String {
    word.chars()
        .filter(|c| !matches!(c, '_' | '-') && !c.is_whitespace())
        .flat_map(char::to_lowercase)
        .collect()
}
