//! Help that lists commands in groups, with the everyday ones first.

use std::fmt::Write;

use clap::builder::StyledStr;
use clap::{Command, CommandFactory};

use crate::cli::Cli;

/// A heading, and the names of the commands under it.
type Group = (&'static str, &'static [&'static str]);

const GALLEY: [Group; 4] = [
    (
        "Everyday commands",
        &["run", "task", "report", "review", "ui"],
    ),
    ("Getting started", &["demo", "init", "doctor"]),
    ("Working unattended", &["daemon", "plan", "gc"]),
    (
        "Settings and measuring",
        &["profile", "sandbox", "eval", "schema"],
    ),
];

const TASK: [Group; 4] = [
    (
        "Everyday commands",
        &["add", "list", "show", "diff", "land"],
    ),
    ("Task files", &["new", "validate", "work-order", "queue"]),
    ("While a task runs", &["logs", "wait", "tell", "cancel"]),
    (
        "When a task stops",
        &["answer", "requeue", "take", "submit", "approve", "dismiss"],
    ),
];

/// The command line's definition, for showing help. The commands that no group names follow as
/// "Other commands".
pub fn command() -> Command {
    grouped(Cli::command(), &GALLEY).mut_subcommand("task", |task| grouped(task, &TASK))
}

fn grouped(mut command: Command, groups: &[Group]) -> Command {
    let header = *command.get_styles().get_header();
    let mut text = StyledStr::new();
    for (heading, names) in groups {
        let members = names
            .iter()
            .filter_map(|name| command.find_subcommand(name));
        let members = members.cloned().enumerate();
        let list = Command::new("group")
            .help_template("{subcommands}")
            .disable_help_subcommand(true)
            .max_term_width(100)
            .subcommands(members.map(|(order, member)| member.display_order(order)))
            .render_help();
        // Writing to a string cannot fail.
        let _ = writeln!(text, "{header}{heading}:{header:#}\n{}", list.ansi());
        for name in *names {
            command = command.mut_subcommand(name, |member| member.hide(true));
        }
    }
    let top = "{about-with-newline}\n{usage-heading} {usage}";
    let template = format!("{top}\n\n{}{{all-args}}{{after-help}}", text.ansi());
    command
        .help_template(template)
        .subcommand_help_heading("Other commands")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_help_starts_with_five_commands_and_names_each_command_once() {
        let help = super::command().render_help().to_string();
        let everyday = help.split("\n\n").nth(2).unwrap();
        assert!(everyday.starts_with("Everyday commands:\n  run "), "{help}");
        assert_eq!(everyday.lines().count(), 6);
        let plain = <crate::cli::Cli as clap::CommandFactory>::command();
        for command in plain.get_subcommands().filter(|it| !it.is_hide_set()) {
            let line = format!("\n  {} ", command.get_name());
            assert_eq!(help.matches(&line).count(), 1, "{line}");
        }
    }
}
