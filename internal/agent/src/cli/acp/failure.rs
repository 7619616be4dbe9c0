//! Telling a provider's limit from a crash, in the errors of an agent's responses.

use agent_client_protocol_schema::v1::{Error, ErrorCode, StopReason};
use galley_contract::{AcpProgram, Cli};

use crate::cli::Reply;
use crate::limit::wording;
use crate::{Limit, LimitKind};

/// How services refuse a key. Google gives this as 400, and OpenCode passes on no status.
const BAD_KEY: &[&str] = &[
    "api key is missing",
    "api key not valid",
    "api key expired",
    "incorrect api key",
    "invalid api key",
    "invalid x-api-key",
    "token refresh failed",
];
/// How Gemini CLI, OpenCode and Qwen Code say that there was no answer.
const NO_ANSWER: &[&str] = &["fetch failed", "cannot connect to api", "connection error"];

/// Why a turn that ended for `reason` has no answer.
pub(super) fn of_stop(reason: StopReason) -> &'static str {
    match reason {
        StopReason::EndTurn => "it ended its turn, and its model had said nothing",
        StopReason::MaxTokens => "its model reached its limit on tokens",
        StopReason::MaxTurnRequests => "it reached its limit on requests to its model",
        StopReason::Refusal => "its model refused to go on",
        StopReason::Cancelled => "it cancelled its turn",
        _ => "it stopped early",
    }
}

pub(super) fn of_error(cli: &Cli, error: &Error) -> Reply {
    let said = account_of(error);
    match kind_of(cli, error.code, &said) {
        Some(kind) => Reply::Limited(Limit::new(kind, cli, &said, None)),
        None => Reply::Failed(said),
    }
}

/// The error's message, or the details that it has in place of one.
pub(super) fn account_of(error: &Error) -> String {
    let data = error.data.as_ref();
    let places = data.map(|it| [&it["details"], &it["message"], it]);
    let details = places.into_iter().flatten().find_map(|it| it.as_str());
    match details {
        Some(details) if error.code == ErrorCode::InternalError => details.to_owned(),
        Some(details) => format!("{}: {details}", error.message),
        None => error
            .message
            .trim_start_matches("Internal error: ")
            .to_owned(),
    }
}

fn kind_of(cli: &Cli, code: ErrorCode, said: &str) -> Option<LimitKind> {
    let status = match i32::from(code) {
        // Google calls a rate limit "quota exceeded", which for others means a lack of credit.
        429 => return Some(LimitKind::Rate),
        // Gemini CLI has the service's status as its code, but 500 for any fault of its own too.
        status @ (400..=499 | 501..=599) => Some(status.unsigned_abs().into()),
        _ => leading_status(cli, said).or_else(|| wording::status_in(said)),
    };
    let lower = said.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    // Further on in a message, the word may be anything, such as a name in a stack trace.
    let has_bad_key = says(BAD_KEY) || lower.starts_with("unauthorized");
    let kind = wording::kind_of(said, status, None);
    match (kind, status) {
        (Some(kind), _) => Some(kind),
        (None, None | Some(400)) if has_bad_key => Some(LimitKind::Auth),
        (None, None) if says(NO_ANSWER) => Some(LimitKind::Outage),
        (None, _) if code == ErrorCode::AuthRequired => Some(LimitKind::Auth),
        (None, _) => None,
    }
}

/// The status with which Qwen Code starts a service's message.
fn leading_status(cli: &Cli, said: &str) -> Option<u64> {
    if cli.acp_program() != Some(AcpProgram::Qwen) {
        return None;
    }
    let status = said.split_once(' ')?.0.parse().ok()?;
    (400..600).contains(&status).then_some(status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_qwen_code_starts_a_services_message_with_its_status() {
        let kind = |program: &str, said: &str| {
            let cli = Cli::Acp {
                name: "any".into(),
                argv: vec![program.into()],
            };
            kind_of(&cli, ErrorCode::InternalError, said)
        };
        assert_eq!(kind("qwen", "429 Later"), Some(LimitKind::Rate));
        assert_eq!(kind("qwen", "500 Later"), Some(LimitKind::Outage));
        assert_eq!(kind("qwen", "404 No such model"), None);
        assert_eq!(kind("other", "500 files are too many"), None);
    }

    #[test]
    fn the_cause_may_be_a_message_in_the_errors_data() {
        let data = serde_json::json!({"message": "foo is undefined"});
        let error = Error::internal_error().data(data);
        assert_eq!(account_of(&error), "foo is undefined");
    }
}
