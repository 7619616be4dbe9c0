//! The words in which services and agent programs say that they will not work.
//!
//! These are read only in a program's own errors, and never in what a model wrote.

use super::LimitKind;

/// These name the cause whatever the status is. Anthropic gives a spend limit as 400, and Z.ai an
/// empty balance as 429.
const NO_CREDIT: &[&str] = &[
    "api usage limits",
    "credit balance is too low",
    "insufficient balance",
    "insufficient_quota",
    "out of credits",
    "package has expired",
    "quota exceeded",
    "spend cap",
    "spend limit",
    "spending limit",
    "\"code\":\"1113\"",
    "\"code\":1113",
    "余额不足",
];
const SUSPENDED: &[&str] = &[
    "account has been locked",
    "account is suspended",
    "account_deactivated",
    "been deactivated",
    "been suspended",
    "deactivated_workspace",
    "disabled organization",
    "organization has been disabled",
];
/// An allowance that is renewed. Kimi gives this as 403.
const USED_UP: &[&str] = &["usage limit", "quota will"];

/// These count only in a message that has no status.
const BUSY: &[&str] = &[
    "at capacity",
    "capacity is unavailable",
    "rate limit",
    "too many requests",
];
const SIGNED_OUT: &[&str] = &[
    "missing environment variable",
    "not logged in",
    "not signed in",
    "sign in again",
];
const UNREACHABLE: &[&str] = &[
    "bad gateway",
    "connection closed",
    "connection failed",
    "connection refused",
    "connection reset",
    "dns error",
    "error sending request",
    "error while reading the server response",
    // Codex's words for a 500.
    "high demand",
    "internal server error",
    "network error",
    "network is unreachable",
    "overloaded",
    "request timed out",
    "service unavailable",
    "stream disconnected",
];
/// Codex gives these as a dropped stream too, but asking again would end the same way.
const BAD_REQUEST: &[&str] = &["context window", "incomplete response"];

const ONE_MODEL: &[&str] = &["another model", "a different model"];

/// The kind of limit that `message` names.
///
/// `by_code` is the kind that the error's status or code stands for. Most of the wording is not
/// read if there was a `status`, since the server's own text may quote anything.
pub(crate) fn kind_of(
    message: &str,
    status: Option<u64>,
    by_code: Option<LimitKind>,
) -> Option<LimitKind> {
    let message = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let by_code = by_code.or(status.and_then(LimitKind::of_status));
    if by_code == Some(LimitKind::Outage) {
        by_code
    } else if says(NO_CREDIT) {
        Some(LimitKind::Billing)
    } else if says(SUSPENDED) {
        Some(LimitKind::Account)
    } else if says(USED_UP) && matches!(status, None | Some(403)) {
        Some(LimitKind::Rate)
    } else if by_code.is_some() || status.is_some() || says(BAD_REQUEST) {
        by_code
    } else if says(BUSY) {
        Some(LimitKind::Rate)
    } else if says(&["upgrade to plus"]) {
        Some(LimitKind::Billing)
    } else if says(UNREACHABLE) {
        Some(LimitKind::Outage)
    } else if says(SIGNED_OUT) {
        Some(LimitKind::Auth)
    } else {
        None
    }
}

/// The first HTTP status that `message` gives, as in "status 429", "status: 429" or "HTTP 502".
pub(crate) fn status_in(message: &str) -> Option<u64> {
    let message = message.to_lowercase();
    let words = message.split(|c: char| !c.is_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    words.windows(2).find_map(|pair| match pair {
        ["status" | "http" | "code", number] if number.len() == 3 => {
            let status = number.parse().ok()?;
            if status >= 400 { Some(status) } else { None }
        }
        _ => None,
    })
}

/// Whether `message` says that another model would still work.
pub(crate) fn names_one_model(message: &str) -> bool {
    let message = message.to_lowercase();
    ONE_MODEL.iter().any(|phrase| message.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_message_is_read() {
        let samples = [
            "API Error: 429 rate limit for model a",
            "unexpected status 503: overloaded",
        ];
        galley_testkit::fuzz(&samples, |text| {
            kind_of(text, status_in(text), None);
            names_one_model(text);
        });
    }
}
