//! A command as the debug log shows it: no variables, no input and no credentials.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use tracing::Span;

const MASK: &str = "***";

/// A longer argument is a prompt or a script, and only its size is shown.
const MAX_ARGUMENT_BYTES: usize = 2000;

/// A setting, header or option whose name holds one of these has a secret for its value.
const SECRET_NAMES: &[&str] = &[
    "apikey",
    "api-key",
    "api_key",
    "authorization",
    "cookie",
    "credential",
    "environment",
    "extraheader",
    "password",
    "secret",
    "token",
];

/// Opens the span for one run of `command`, and logs its arguments there.
pub(crate) fn start_span(command: &Command) -> Span {
    let program = Path::new(command.get_program());
    let name = program.file_name().unwrap_or_default();
    let span = tracing::debug_span!("program", name = ?name);
    span.in_scope(|| tracing::debug!("starting {program:?} {:?}", shown_arguments(command)));
    span
}

fn shown_arguments(command: &Command) -> Vec<String> {
    let mut shown = Vec::new();
    let mut follows_secret_option = false;
    for argument in command.get_args() {
        shown.push(if follows_secret_option {
            MASK.to_owned()
        } else if argument.len() > MAX_ARGUMENT_BYTES {
            format!("<{} bytes>", argument.len())
        } else {
            mask_credentials(argument)
        });
        let text = argument.to_string_lossy();
        follows_secret_option = text.starts_with("--") && !text.contains('=') && is_secret(&text);
    }
    shown
}

/// One argument of a command, without a URL's credentials or the value of a secret setting.
pub fn mask_credentials(argument: &OsStr) -> String {
    let mut text = mask_urls(&argument.to_string_lossy());
    let value = text.match_indices(['=', ':']).find(|&(at, _)| {
        let name = text[..at].rsplit([' ', '/', '=']).next();
        name.is_some_and(is_secret)
    });
    if let Some((at, _)) = value {
        text.replace_range(at + 1.., MASK);
    }
    text
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_NAMES.iter().any(|secret| name.contains(secret))
}

/// Masks the user name too, because a token is often given in its place.
fn mask_urls(text: &str) -> String {
    let mut parts = text.split("://");
    let mut masked = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        masked.push_str("://");
        let authority = part.split(['/', ' ']).next().unwrap_or_default();
        match authority.rfind('@') {
            Some(at) => masked.extend([MASK, &part[at..]]),
            None => masked.push_str(part),
        }
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_masked_and_other_arguments_are_not() {
        let cases = [
            ("https://me:p@ss@host/a@b", "https://***@host/a@b"),
            (
                "url.https://t0k@host/.insteadOf=x",
                "url.https://***@host/.insteadOf=x",
            ),
            ("http.extraHeader=Basic abc", "http.extraHeader=***"),
            (
                "http.https://host/.extraheader=abc",
                "http.https://host/.extraheader=***",
            ),
            ("Authorization: Bearer abc", "Authorization:***"),
            ("A=1 NPM_TOKEN=abc npm ci", "A=1 NPM_TOKEN=***"),
            (
                "shell_environment_policy.set.A=b",
                "shell_environment_policy.set.A=***",
            ),
            ("--password", "--password"),
            ("abc", "***"),
            ("core.hooksPath=/dev/null", "core.hooksPath=/dev/null"),
            ("git@host:é/repo", "git@host:é/repo"),
        ];
        let mut command = Command::new("git");
        command.args(cases.map(|(argument, _)| argument));
        assert_eq!(shown_arguments(&command), cases.map(|(_, shown)| shown));
    }
}
