//! The engine's words for things, and a few that only the terminal needs.

use galley_contract::{Usage, count};
pub use galley_engine::words::*;

/// Never zero for a cost that is unknown.
pub fn cost(usage: &Usage) -> String {
    let mut parts = vec![
        usage
            .cost_usd
            .map_or("no cost reported".to_owned(), dollars),
    ];
    if usage.notional_usd > 0.0 {
        parts.push(format!(
            "of which ${:.2} is notional, on a subscription",
            usage.notional_usd
        ));
    }
    if usage.cost_usd.is_some() && usage.unpriced_runs > 0 {
        parts.push(format!(
            "plus {} with no cost reported",
            count(usage.unpriced_runs as usize, "run")
        ));
    }
    if usage.tokens() > 0 {
        parts.push(format!(
            "{} tokens in, {} out",
            quantity(usage.input_tokens),
            quantity(usage.output_tokens)
        ));
    }
    parts.join(", ")
}

/// A cost for a column: `~` says that part of it is notional, and `+` that some runs reported none.
pub fn short_cost(usage: &Usage) -> String {
    let Some(cost) = usage.cost_usd else {
        return "-".to_owned();
    };
    let notional = if usage.notional_usd > 0.0 { "~" } else { "" };
    let more = if usage.unpriced_runs > 0 { "+" } else { "" };
    format!("{notional}${cost:.2}{more}")
}
