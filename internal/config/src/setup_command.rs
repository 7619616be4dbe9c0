//! Set-up commands that change only their own shell.

use galley_contract::one_line;

/// Why a set-up command has no lasting effect, and what to write instead.
pub(crate) struct NoEffect {
    pub cause: String,
    pub remedy: String,
}

/// The cause and the remedy, if the set-up command `run` ends by changing only its own shell, as
/// `. .venv/bin/activate` does. Such a change is gone before the next command starts.
pub fn setup_command_warning(run: &str) -> Option<String> {
    let NoEffect { cause, remedy } = no_effect(run)?;
    Some(format!("{cause}; {remedy}"))
}

/// Looks at the last command of `run`, since what comes earlier serves the commands after it.
pub(crate) fn no_effect(run: &str) -> Option<NoEffect> {
    let lines = run.lines().filter(|line| !line.trim().starts_with('#'));
    let commands = lines.flat_map(|line| line.split([';', '&']));
    let commands: Vec<&str> = commands
        .map(str::trim)
        .filter(|command| !command.is_empty())
        .collect();
    let last = commands.last()?;
    // Text in quotes, or on its way into a file, is not run by this shell.
    let has_open_quote = ['"', '\'']
        .iter()
        .any(|q| last.matches(*q).count() % 2 == 1);
    if has_open_quote {
        return None;
    }
    let words: Vec<&str> = last
        .split_whitespace()
        .map(|word| word.trim_matches(['"', '\'']))
        .collect();
    let remedy = match words.as_slice() {
        ["." | "source", script, ..] if script.ends_with("/bin/activate") => {
            let folder = script.trim_end_matches("/activate");
            let folder = one_line(folder.trim_start_matches("./"), 100);
            format!("write `path: [{folder}]` in environment.yaml instead")
        }
        ["." | "source", script, ..] if script.ends_with("activate") => PROGRAMS.to_owned(),
        ["." | "source", script, ..] if is_settings_file(script) => VARIABLES.to_owned(),
        ["conda" | "mamba" | "micromamba" | "pyenv", "activate", ..]
        | ["nvm" | "fnm" | "rvm" | "sdk", "use", ..]
        | ["poetry" | "pipenv" | "pyenv" | "rbenv", "shell", ..] => PROGRAMS.to_owned(),
        ["export", variable, ..] if variable.starts_with("PATH=") => {
            "list the folders under `path` in environment.yaml instead".to_owned()
        }
        ["export", _, ..] => VARIABLES.to_owned(),
        // After other commands, a `cd` is usually the way back, and does no harm.
        ["cd", _] if commands.len() == 1 => format!(
            "join it to the command that needs it, as in `{} && …`",
            one_line(last, 80)
        ),
        _ => return None,
    };
    let cause = format!(
        "`{}` has no effect on later commands, checks or agents, because each set-up command runs \
         in a shell of its own",
        one_line(&without_values(&words), 80)
    );
    Some(NoEffect { cause, remedy })
}

const PROGRAMS: &str = "in environment.yaml, list the folder of its programs under `path` and its \
                        variables under `env` instead";
const VARIABLES: &str = "set the variables under `env` in environment.yaml instead";

fn is_settings_file(script: &str) -> bool {
    let name = script.rsplit('/').next().unwrap_or(script);
    name.starts_with(".env") || matches!(name, "env" | "nvm.sh" | ".bashrc" | ".profile")
}

/// The command up to the first value that it assigns, which may be a secret.
fn without_values(words: &[&str]) -> String {
    let command = words.join(" ");
    match command.split_once('=') {
        Some((start, _)) => format!("{start}=…"),
        None => command,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_command_is_read() {
        let samples = [
            ". .venv/bin/activate",
            "export A='b c' D=$E; cd f && source g",
        ];
        galley_testkit::fuzz(&samples, |text| {
            setup_command_warning(text);
        });
    }
}
