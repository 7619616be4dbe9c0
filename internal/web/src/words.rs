//! Times, costs and sizes, short enough for a table.

use galley_contract::{Usage, count};
pub use galley_engine::words::*;

pub fn has_run(usage: &Usage) -> bool {
    *usage != Usage::default()
}

/// Never zero for a cost that is unknown. A plus marks one that is known only in part.
pub fn cost(usage: &Usage) -> String {
    match usage.cost_usd {
        Some(cost) if usage.unpriced_runs > 0 => format!("{}+", dollars(cost)),
        Some(cost) => dollars(cost),
        None if has_run(usage) => "unknown".to_owned(),
        None => "–".to_owned(),
    }
}

/// What [`cost`] leaves unsaid.
pub fn cost_notes(usage: &Usage) -> Vec<String> {
    let mut notes = Vec::new();
    if usage.notional_usd > 0.0 {
        let amount = dollars(usage.notional_usd);
        notes.push(format!("{amount} is notional, on a subscription"));
    }
    if usage.unpriced_runs > 0 {
        let runs = count(usage.unpriced_runs as usize, "run");
        notes.push(format!("{runs} reported no cost"));
    }
    notes
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{} kB", bytes / 1000),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// `text` as part of an address. Slashes stay.
pub fn percent_encoded(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    text.bytes()
        .map(|byte| {
            if is_plain(byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_that_is_unknown_or_tiny_is_not_zero() {
        let of = |cost_usd, unpriced_runs| {
            cost(&Usage {
                cost_usd,
                unpriced_runs,
                ..Usage::default()
            })
        };
        assert_eq!(
            [of(None, 0), of(None, 2), of(Some(1.5), 1)],
            ["–", "unknown", "$1.50+"]
        );
        assert_eq!([of(Some(0.001), 0), of(Some(0.0), 0)], ["<$0.01", "$0.00"]);
    }
}
