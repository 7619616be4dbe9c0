//! Keeping what a model said apart from what a person said.

/// The start of an instruction or an answer that a model gave, wherever that is shown or passed on.
pub const MODEL_LABEL: &str = "(From a model)";

/// Whether an instruction or an answer carries [`MODEL_LABEL`].
pub fn is_from_model(text: &str) -> bool {
    text.starts_with(MODEL_LABEL)
}
