//! The commands. Each has its arguments, with its help in their doc comments, and a `run`.

mod completions;
mod daemon;
mod demo;
mod doctor;
mod eval;
mod gc;
mod hook;
mod init;
mod manual;
mod mcp;
mod overview;
mod plan;
mod profile;
mod report;
mod review;
mod run;
mod sandbox;
mod schema;
mod task;
mod ui;
mod version;

use crate::context::{Context, Result};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Run(run::Args),
    Plan(plan::Args),
    #[command(subcommand)]
    Task(task::Command),
    Report(report::Args),
    Review(review::Args),
    Eval(eval::Args),
    Daemon(daemon::Args),
    Ui(ui::Args),
    Mcp(mcp::Args),
    Doctor(doctor::Args),
    Sandbox(sandbox::Args),
    #[command(subcommand)]
    Profile(profile::Command),
    Gc(gc::Args),
    #[command(subcommand)]
    Schema(schema::Command),
    Completions(completions::Args),
    Version(version::Args),
    Hook(hook::Args),
    Manual(manual::Args),
}

pub fn run(command: Option<Command>, context: &Context) -> Result {
    match command {
        None => overview::run(context),
        Some(Command::Demo(args)) => args.run(context),
        Some(Command::Init(args)) => args.run(context),
        Some(Command::Run(args)) => args.run(context),
        Some(Command::Task(command)) => command.run(context),
        Some(Command::Plan(args)) => args.run(context),
        Some(Command::Report(args)) => args.run(context),
        Some(Command::Review(args)) => args.run(context),
        Some(Command::Eval(args)) => args.run(context),
        Some(Command::Daemon(args)) => args.run(context),
        Some(Command::Ui(args)) => args.run(context),
        Some(Command::Mcp(args)) => args.run(context),
        Some(Command::Doctor(args)) => args.run(context),
        Some(Command::Sandbox(args)) => args.run(context),
        Some(Command::Profile(command)) => command.run(context),
        Some(Command::Gc(args)) => args.run(context),
        Some(Command::Schema(command)) => command.run(context),
        Some(Command::Completions(args)) => args.run(),
        Some(Command::Version(args)) => args.run(context),
        Some(Command::Manual(args)) => args.run(),
        Some(Command::Hook(args)) => args.run(context),
    }
}
