use std::path::PathBuf;

use galley_contract::TaskId;
use serde_json::json;

use crate::context::{Context, Result};
use crate::terminal;
use crate::terminal::style::{COMMAND, paint};

/// Write a commented draft of a task, and print its path
///
/// The draft waits in tasks/draft in the root until you queue it.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// What should be done, in quotes
    goal: String,
    /// The task's id, and so its branch [default: from the goal]
    #[arg(long)]
    id: Option<TaskId>,
    /// The repository, or a folder in it
    #[arg(long, default_value = ".", value_name = "DIR")]
    cwd: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let (id, file) =
            galley_setup::new_draft(&context.reader()?, &self.goal, self.id, &self.cwd)?;
        let draft = json!({"id": id, "status": "draft", "file": file.to_string_lossy()});
        // In full and alone on stdout, for `$EDITOR "$(galley task new …)"`.
        let printed = context.print(&draft, || {
            galley_contract::printable(&file.to_string_lossy())
        });
        if !context.json {
            let queue = paint(
                COMMAND,
                format!(
                    "galley task queue {}",
                    shlex::try_quote(id.as_str()).unwrap_or_default()
                ),
            );
            terminal::note(&format!(
                "Add its acceptance criteria there, then run {queue}"
            ));
        }
        printed
    }
}
