use super::Named;
use super::wait::{POLL, is_active};
use crate::context::{Context, Result, exit};
use crate::terminal;
use crate::terminal::progress::Progress;

/// Show what a task has been doing
///
/// With `-o json`, each line is one JSON object. The agents' raw output is in each attempt's
/// folder.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
    /// Keep showing it until the task ends
    #[arg(short, long)]
    follow: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let mut task = self.task.find(&engine)?;
        let mut reader = engine.activity(&task.id);
        let progress = Progress::new(print_line);
        let mut unexplained = true;
        loop {
            // Asked before reading, so that the last lines are not missed.
            let goes_on = self.follow && (is_active(&task) || engine.is_claimed(&task.id));
            for activity in reader.read_new() {
                unexplained = false;
                if context.json {
                    terminal::print(
                        &serde_json::to_string(&activity).map_err(terminal::json_error)?,
                    )?
                } else {
                    progress.show(&activity)
                }
            }
            if std::mem::take(&mut unexplained) {
                let why = engine
                    .show(&task)?
                    .summary
                    .waiting
                    .map(|why| format!(": {}", galley_contract::printable(&why)));
                terminal::note(&format!(
                    "Nothing has happened yet. {} {}{}",
                    task.id,
                    task.predicate(),
                    why.unwrap_or_default()
                ));
            }
            if !goes_on {
                progress.finish();
                return exit(true);
            }
            std::thread::sleep(POLL);
            task = engine.find(task.id.as_str())?;
        }
    }
}

/// Prints a line of activity. A failure is noted and not logged, since [`Progress`] forbids that.
fn print_line(line: &str) {
    if let Err(error) = terminal::print(line) {
        terminal::note(&format!("cannot write to stdout: {error}"));
    }
}
