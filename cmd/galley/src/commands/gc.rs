use galley_contract::printable;
use galley_engine::{GcOptions, Reclaimed, parse_past_time};
use indicatif::HumanBytes;
use jiff::Timestamp;

use crate::context::{Context, Result};
use crate::terminal::words;

/// Reclaim disk space
///
/// Saves and removes the worktrees of tasks that are over, empties the pool of idle worktrees, and
/// drops review history that has expired. It removes only what Galley recorded as its own. The
/// worktree of a task that stopped stays until you archive it.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Say what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Also remove the branches, refs and evidence of the merged tasks that last changed before
    /// then, such as 30d or 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = parse_past_time)]
    older_than: Option<Timestamp>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let reclaimed = context.reader()?.gc(GcOptions {
            dry_run: self.dry_run,
            merged_before: self.older_than,
        })?;
        context.print(&reclaimed, || {
            let mut lines: Vec<String> = reclaimed.iter().map(|item| self.line(item)).collect();
            lines.push(self.total(&reclaimed));
            lines.join("\n")
        })
    }

    fn line(&self, item: &Reclaimed) -> String {
        let size = HumanBytes(item.bytes);
        let what = format!("{} ({size}, {})", item.what, words::path(&item.path));
        match &item.kept_because {
            Some(why) => format!("Kept {what}: {}", printable(why)),
            None if self.dry_run => format!("Would remove {what}"),
            None => format!("Removed {what}"),
        }
    }

    fn total(&self, reclaimed: &[Reclaimed]) -> String {
        let removed = reclaimed.iter().filter(|item| item.kept_because.is_none());
        match removed
            .map(|item| item.bytes)
            .reduce(|sum, more| sum + more)
        {
            None if reclaimed.is_empty() => "Nothing to reclaim.".to_owned(),
            None => "No space is freed.".to_owned(),
            Some(bytes) if self.dry_run => format!("That would free {}.", HumanBytes(bytes)),
            Some(bytes) => format!("Freed {}.", HumanBytes(bytes)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_had_to_be_kept_is_not_called_nothing() {
        let args = Args {
            dry_run: false,
            older_than: None,
        };
        let kept = Reclaimed {
            what: "files".into(),
            task: None,
            path: "leftover".into(),
            bytes: 1,
            kept_because: Some("they are another user's".into()),
        };
        assert_eq!(args.total(&[kept]), "No space is freed.");
    }
}
