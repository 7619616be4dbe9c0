//! What a scalar means, given the type that is wanted.

use galley_contract::{TaskId, one_line};
use serde_json::Value;

use super::did_you_mean;
use crate::parse_duration;

/// The largest number that a key with no limit of its own takes. A float still holds it exactly.
const MAX_NUMBER: f64 = 1e15;

/// Why a scalar does not fit its key.
pub(super) struct Mismatch {
    /// The rest of a sentence that starts with the key's name.
    pub complaint: String,
    pub fix: String,
}

fn mismatch(complaint: impl Into<String>, fix: impl Into<String>) -> Result<Value, Mismatch> {
    Err(Mismatch {
        complaint: complaint.into(),
        fix: fix.into(),
    })
}

/// Reads `text` as a value of the JSON type `wanted`, within the limits of `schema`.
pub(super) fn read(text: &str, wanted: &str, schema: &Value) -> Result<Value, Mismatch> {
    if let Some(choices) = schema["enum"].as_array() {
        return choice(text, choices);
    }
    match wanted {
        "boolean" => boolean(text),
        "integer" | "number" => number(text, wanted == "integer", schema),
        _ => string(text, schema),
    }
}

fn choice(text: &str, choices: &[Value]) -> Result<Value, Mismatch> {
    let choices: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
    let plain = |word: &str| word.to_lowercase().replace(['-', ' '], "_");
    if let Some(&chosen) = choices.iter().find(|choice| plain(choice) == plain(text)) {
        return Ok(chosen.into());
    }
    let guess = did_you_mean(text, choices.iter().copied());
    mismatch(
        format!("cannot be `{}`{guess}", one_line(text, 60)),
        format!("use one of: {}", choices.join(", ")),
    )
}

fn boolean(text: &str) -> Result<Value, Mismatch> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "1" => Ok(true.into()),
        "false" | "no" | "n" | "off" | "0" => Ok(false.into()),
        _ => mismatch(
            format!("must be true or false, not `{}`", one_line(text, 60)),
            "write `true` or `false`",
        ),
    }
}

fn string(text: &str, schema: &Value) -> Result<Value, Mismatch> {
    if text.contains('\0') {
        return mismatch(
            "holds a NUL character",
            "use single quotes around backslashes",
        );
    }
    if schema["x-kind"] == "task-id" && text.parse::<TaskId>().is_err() {
        let shown = one_line(text, 60);
        let complaint = format!(
            "cannot be `{shown}`: an id is up to 100 letters, digits, `.`, `_` and `-`, \
             and valid in a git ref"
        );
        return mismatch(complaint, format!("write `{}`", TaskId::from_text(text)));
    }
    if schema["x-kind"] == "duration"
        && let Err(cause) = parse_duration(text)
    {
        return mismatch(
            format!("is wrong: {cause}"),
            "write it like 30s, 10m or 1h30m",
        );
    }
    Ok(text.into())
}

fn number(text: &str, whole: bool, schema: &Value) -> Result<Value, Mismatch> {
    let shown = one_line(text, 60);
    let Some(number) = parse_number(text, whole) else {
        let kind = if whole { "a whole number" } else { "a number" };
        let example = if whole { "5000" } else { "2.5" };
        return mismatch(
            format!("must be {kind}, not `{shown}`"),
            format!("write it like {example}, with no unit or commas"),
        );
    };
    let widest = if schema["format"] == "uint32" {
        f64::from(u32::MAX)
    } else {
        MAX_NUMBER
    };
    let minimum = schema["minimum"].as_f64().unwrap_or(-widest);
    let maximum = schema["maximum"].as_f64().unwrap_or(widest);
    if number < minimum {
        mismatch(
            format!("must be at least {minimum}, not {shown}"),
            "raise it, or leave the key out",
        )
    } else if number > maximum {
        mismatch(
            format!("must be at most {maximum}, not {shown}"),
            "lower it, or leave the key out",
        )
    } else if whole {
        Ok((number as i64).into())
    } else {
        Ok(number.into())
    }
}

fn parse_number(text: &str, whole: bool) -> Option<f64> {
    let digits = text.replace('_', "");
    let number: f64 = if let Some(hex) = digits.strip_prefix("0x") {
        u32::from_str_radix(hex, 16).ok()?.into()
    } else if let Some(octal) = digits.strip_prefix("0o") {
        u32::from_str_radix(octal, 8).ok()?.into()
    } else {
        digits.parse().ok()?
    };
    // Much of the world writes five thousand as 5.000.
    let may_be_grouped = digits.ends_with(".000");
    if !number.is_finite() || whole && (number.fract() != 0.0 || may_be_grouped) {
        return None;
    }
    Some(number)
}
