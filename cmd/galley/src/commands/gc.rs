use galley_contract::printable;
use galley_engine::Reclaimed;

use crate::context::{Context, Result};
use crate::terminal::words;

/// Reclaim disk space
///
/// Saves and removes the worktrees of tasks that are over, empties the pool of idle worktrees, and
/// drops review history that has expired. It removes only what Galley recorded as its own. Branches
/// and evidence stay, and so does the worktree of a task that stopped, until you archive it.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Say what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let reclaimed = context.reader()?.gc(self.dry_run)?;
        let line = |item: &Reclaimed| match &item.kept_because {
            Some(why) => format!(
                "Kept {} ({}): {}",
                item.what,
                words::path(&item.path),
                printable(why)
            ),
            None => format!(
                "{} {} ({})",
                if self.dry_run {
                    "Would remove"
                } else {
                    "Removed"
                },
                item.what,
                words::path(&item.path)
            ),
        };
        context.print(&reclaimed, || match reclaimed.as_slice() {
            [] => "Nothing to reclaim.".to_owned(),
            items => items.iter().map(line).collect::<Vec<_>>().join("\n"),
        })
    }
}
