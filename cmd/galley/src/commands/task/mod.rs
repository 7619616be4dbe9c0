pub mod add;
mod answer;
mod approve;
mod archive;
mod cancel;
mod details;
mod diff;
mod dismiss;
mod land;
pub mod list;
mod logs;
mod new;
mod queue;
mod requeue;
mod rm;
pub mod selector;
pub mod show;
mod submit;
mod take;
mod tell;
pub mod validate;
mod wait;
mod work_order;

use galley_contract::OrLog;
use galley_engine::{Engine, Summary};

use crate::context::{Context, Result};

/// Write, queue, follow and rule on tasks
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Add(add::Args),
    New(new::Args),
    Validate(validate::Args),
    WorkOrder(work_order::Args),
    Queue(queue::Args),
    List(list::Args),
    Show(show::Args),
    Logs(logs::Args),
    Diff(diff::Args),
    Wait(wait::Args),
    Answer(answer::Args),
    Tell(tell::Args),
    Take(take::Args),
    Submit(submit::Args),
    Requeue(requeue::Args),
    Approve(approve::Args),
    Dismiss(dismiss::Args),
    Land(land::Args),
    Cancel(cancel::Args),
    Archive(archive::Args),
    Rm(rm::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result {
        match self {
            Self::Add(args) => args.run(context),
            Self::New(args) => args.run(context),
            Self::Validate(args) => args.run(context),
            Self::WorkOrder(args) => args.run(context),
            Self::Queue(args) => args.run(context),
            Self::List(args) => args.run(context),
            Self::Show(args) => args.run(context),
            Self::Logs(args) => args.run(context),
            Self::Diff(args) => args.run(context),
            Self::Wait(args) => args.run(context),
            Self::Answer(args) => args.run(context),
            Self::Tell(args) => args.run(context),
            Self::Take(args) => args.run(context),
            Self::Submit(args) => args.run(context),
            Self::Requeue(args) => args.run(context),
            Self::Approve(args) => args.run(context),
            Self::Dismiss(args) => args.run(context),
            Self::Land(args) => args.run(context),
            Self::Cancel(args) => args.run(context),
            Self::Archive(args) => args.run(context),
            Self::Rm(args) => args.run(context),
        }
    }
}

#[derive(Debug, clap::Args)]
struct Named {
    /// A task's id, the start of one, or its file
    #[arg(value_name = "ID")]
    name: String,
}

impl Named {
    fn find(&self, engine: &Engine) -> Result<Summary> {
        engine.find(&self.name)
    }
}

/// The task whose id was given in place of a file.
fn named_by(engine: &Engine, file: &std::path::Path) -> Option<Summary> {
    if file.exists() {
        return None;
    }
    engine
        .find(&file.to_string_lossy())
        .or_log("take the file's name as a task's id")
}

/// Ends a command that changed a task by showing where it stands now.
fn show_outcome(context: &Context, engine: &Engine, id: &galley_contract::TaskId) -> Result {
    let task = engine.show(&engine.find(id.as_str())?)?;
    context.print(&task, || show::outcome(&task))
}
