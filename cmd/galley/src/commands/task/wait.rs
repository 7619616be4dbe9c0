use std::time::{Duration, Instant};

use galley_config::parse_duration;
use galley_contract::{Error, Folder, Status};
use galley_engine::{Summary, TaskView};

use super::selector::Selector;
use crate::context::{Context, Result, exit};
use crate::terminal;

/// Wait until tasks have ended; exit 0 if all were accepted
#[derive(Debug, clap::Args)]
#[command(group = Selector::required())]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
    /// Give up after this long, such as 30m, and exit 1
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

pub const POLL: Duration = Duration::from_millis(100);

pub fn is_active(task: &Summary) -> bool {
    matches!(task.status, Status::Queued | Status::Running)
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let started = Instant::now();
        let applies = |task: &Summary| !matches!(task.status, Status::Draft | Status::Archived);
        let named = self.selector.choose(&engine, applies)?;
        if named.is_empty() {
            return Err(Error::not_found("only drafts and archived tasks match")
                .hint("Queue a task before you wait for it"));
        }
        let mut tasks: Vec<TaskView> = Vec::new();
        for mut task in named {
            if let Some(why) = engine.show(&task)?.summary.waiting {
                terminal::note(&terminal::table::paragraph(
                    &format!("{} {}: {why}", task.id, task.predicate()),
                    0,
                ));
            }
            task = engine.find(task.id.as_str())?;
            while is_active(&task) && self.timeout.is_none_or(|limit| started.elapsed() < limit) {
                std::thread::sleep(POLL);
                task = engine.find(task.id.as_str())?;
            }
            tasks.push(engine.show(&task)?);
        }
        context.print(&tasks, || {
            tasks
                .iter()
                .map(super::show::outcome)
                .collect::<Vec<_>>()
                .join("\n")
        })?;
        exit(
            tasks
                .iter()
                .all(|task| task.summary.accepted || task.summary.status.folder() == Folder::Done),
        )
    }
}
