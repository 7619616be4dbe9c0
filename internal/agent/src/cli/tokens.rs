//! Counting tokens in the form in which Claude Code and Grok report them.

use serde_json::Value;

#[derive(Clone, Copy, Default)]
pub(super) struct Tokens {
    pub input: u64,
    pub output: u64,
}

impl Tokens {
    pub fn plus(self, more: Self) -> Self {
        Self {
            input: self.input.saturating_add(more.input),
            output: self.output.saturating_add(more.output),
        }
    }
}

fn sum(usage: &Value, fields: &[&str]) -> u64 {
    fields
        .iter()
        .filter_map(|field| usage[field].as_u64())
        .fold(0, u64::saturating_add)
}

/// The tokens in a `usage` object, with cached ones counted as input.
pub(super) fn tokens(usage: &Value) -> Tokens {
    let input = sum(
        usage,
        &[
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
        ],
    );
    Tokens {
        input,
        output: sum(usage, &["output_tokens"]),
    }
}

/// The tokens that a result reports. `usage` leaves subagents out, so it is only for versions that
/// lack the fuller figure.
pub(super) fn result_tokens(result: &Value) -> Tokens {
    let models = result["model_usage_since_last_result"]
        .as_object()
        .filter(|models| !models.is_empty());
    let Some(models) = models else {
        return tokens(&result["usage"]);
    };
    let total = |fields: &[&str]| {
        models
            .values()
            .map(|usage| sum(usage, fields))
            .fold(0, u64::saturating_add)
    };
    Tokens {
        input: total(&[
            "inputTokens",
            "cacheCreationInputTokens",
            "cacheReadInputTokens",
        ]),
        output: total(&["outputTokens"]),
    }
}
