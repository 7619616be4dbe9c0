//! What a scalar means, given the type that is wanted. An error is a message and a fix.

use serde_json::Value;

use super::nearest;
use crate::parse_duration;
use galley_contract::{TaskId, one_line};

type Misfit = (String, String);

pub(super) fn read(text: &str, wanted: &str, schema: &Value) -> Result<Value, Misfit> {
    let shown = one_line(text, 60);
    if let Some(choices) = schema["enum"].as_array() {
        let choices: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
        let plain = |word: &str| word.to_lowercase().replace(['-', ' '], "_");
        let chosen = choices.iter().find(|choice| plain(choice) == plain(text));
        return chosen.map(|&choice| choice.into()).ok_or_else(|| {
            let guess = nearest(text, choices.iter().copied())
                .map(|near| format!("; did you mean `{near}`?"));
            (
                format!("cannot be `{shown}`{}", guess.unwrap_or_default()),
                format!("use one of: {}", choices.join(", ")),
            )
        });
    }
    match wanted {
        "boolean" => match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "y" | "on" | "1" => Ok(true.into()),
            "false" | "no" | "n" | "off" | "0" => Ok(false.into()),
            _ => Err((
                format!("must be true or false, not `{shown}`"),
                "write `true` or `false`".into(),
            )),
        },
        "integer" | "number" => number(text, wanted == "integer", schema),
        _ if text.contains('\0') => Err((
            "holds a NUL character".into(),
            "use single quotes around backslashes".into(),
        )),
        _ => match schema["x-kind"].as_str() {
            Some("task-id") if text.parse::<TaskId>().is_err() => Err((
                format!(
                    "cannot be `{shown}`: an id is up to 100 letters, digits, `.`, `_` and `-`, and valid in a git ref"
                ),
                format!("write `{}`", TaskId::from_text(text)),
            )),
            Some("duration") => match parse_duration(text) {
                Ok(_) => Ok(text.into()),
                Err(cause) => Err((
                    format!("is wrong: {cause}"),
                    "write it like 30s, 10m or 1h30m".into(),
                )),
            },
            _ => Ok(text.into()),
        },
    }
}

fn number(text: &str, whole: bool, schema: &Value) -> Result<Value, Misfit> {
    let shown = one_line(text, 60);
    let digits = text.replace('_', "");
    let radix = |prefix, radix| {
        Some(f64::from(
            u32::from_str_radix(digits.strip_prefix(prefix)?, radix).ok()?,
        ))
    };
    let parsed = digits
        .parse::<f64>()
        .ok()
        .or_else(|| radix("0x", 16))
        .or_else(|| radix("0o", 8));
    // Much of the world writes five thousand as 5.000.
    let may_be_grouped = digits
        .split_once('.')
        .is_some_and(|(_, decimals)| decimals == "000");
    let Some(number) =
        parsed.filter(|n| n.is_finite() && !(whole && (n.fract() != 0.0 || may_be_grouped)))
    else {
        let (kind, example) = if whole {
            ("a whole number", "5000")
        } else {
            ("a number", "2.5")
        };
        return Err((
            format!("must be {kind}, not `{shown}`"),
            format!("write it like {example}, with no unit or commas"),
        ));
    };
    let widest = if schema["format"] == "uint32" {
        f64::from(u32::MAX)
    } else {
        1e15
    };
    let (least, most) = (
        schema["minimum"].as_f64().unwrap_or(-widest),
        schema["maximum"].as_f64().unwrap_or(widest),
    );
    if number < least {
        Err((
            format!("must be at least {least}, not {shown}"),
            "raise it, or leave the key out".into(),
        ))
    } else if number > most {
        Err((
            format!("must be at most {most}, not {shown}"),
            "lower it, or leave the key out".into(),
        ))
    } else {
        Ok(if whole {
            (number as i64).into()
        } else {
            number.into()
        })
    }
}
