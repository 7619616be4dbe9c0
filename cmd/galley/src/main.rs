//! The `galley` binary: arguments and terminal output, one file a command.
//!
//! A command parses its arguments, calls the engine and shows the result. Only this crate talks to
//! the terminal.

mod cli;
mod commands;
mod context;
mod help;
mod log_file;
mod logging;
mod signals;
mod terminal;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    if arguments
        .next()
        .is_some_and(|first| first == galley_sandbox::Helper::ARGUMENT)
    {
        return galley_sandbox::helper_main(arguments);
    }
    let cli = cli::Cli::from_arguments();
    let context = context::Context::new(cli.root, cli.output, cli.verbose);
    logging::start(&context);
    commands::run(cli.command, &context).unwrap_or_else(|error| {
        terminal::report_error(&context, &error);
        ExitCode::FAILURE
    })
}
