//! Making a command of several lines fail at its first failing line.

use std::path::Path;

use crate::Result;

const POSIX_SHELLS: [&str; 8] = ["sh", "ash", "bash", "dash", "ksh", "mksh", "yash", "zsh"];
/// Under `set -e`, this exits if the line before it failed. It leaves `$?` as it was.
const GUARD: &str = "(exit $?); ";

/// The text that `shell` is given for `command`. `parses` says whether the shell accepts a text.
///
/// `set -e` lets a failure of `! a` or of the `a` in `a && b` pass, so a guard follows those. What
/// is added shares a line with the user's text, which keeps the line numbers in errors right.
pub(crate) fn stopping_at_failure(
    shell: &Path,
    command: &str,
    parses: impl Fn(&str) -> Result<bool>,
) -> Result<String> {
    let is_posix = POSIX_SHELLS.iter().any(|name| shell.ends_with(name));
    if !is_posix || !command.trim().contains('\n') {
        return Ok(command.to_owned());
    }
    let mut script = String::from("set -e; ");
    let mut needs_guard = false;
    for line in command.split_inclusive('\n') {
        if needs_guard && is_complete(&script, &parses)? {
            script.push_str(GUARD);
            needs_guard = false;
        }
        script.push_str(line);
        needs_guard |= line.contains("&&") || line.contains("! ");
    }
    Ok(script)
}

/// Whether a new command starts after `script`. An open here-document parses too, but it then takes
/// in a stray bracket, which is an error anywhere else.
fn is_complete(script: &str, parses: impl Fn(&str) -> Result<bool>) -> Result<bool> {
    Ok(!script.ends_with("\\\n") && parses(script)? && !parses(&format!("{script})"))?)
}
