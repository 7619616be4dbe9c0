//! Following open pull requests: their commands, their checks, and their end. Issues that
//! become tasks are followed by the same poll.
//!
//! A poll reads the forge with no claim on the task, and claims it only to record what it found. A
//! task that is queued or running is left alone: its comments wait on the forge until it rests.

mod description;
mod follower;
mod index;
mod issues;
mod news;
mod place;
mod stops;
mod threads;

use galley_forge::PullState;
use galley_task::{PullEnding, Task};

pub(crate) use self::description::{description, title};
pub(crate) use self::follower::Follower;
pub(crate) use self::index::{follow, unfollow};
pub(crate) use self::issues::source_for_issue;
pub use self::place::{address, with_chosen_remotes};
pub(crate) use self::place::{locate, written_url};
pub(crate) use self::threads::reply_to_all;
use crate::tasks::Tasks;

/// Whether a pull request that this task's is stacked on has been merged.
pub(crate) fn stack_has_merged(tasks: &Tasks, task: &Task) -> bool {
    let mut below = task
        .forge
        .target
        .iter()
        .flat_map(|target| &target.stacked_on);
    below.any(|id| {
        tasks
            .summary_if_readable(id)
            .is_some_and(|other| other.is_merged())
    })
}

pub(crate) fn ending(state: &PullState) -> Option<PullEnding> {
    match state {
        PullState::Open => None,
        PullState::Merged { .. } => Some(PullEnding::Merged),
        PullState::Closed => Some(PullEnding::Closed),
    }
}
