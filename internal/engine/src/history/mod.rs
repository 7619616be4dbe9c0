//! A task's history: the events in its journal, the state that they fold to, and the step that follows. Pure.

mod attempt;
mod event;
mod next;
mod pull;
mod resume;
mod state;
#[cfg(test)]
mod tests;

pub(crate) use attempt::Attempt;
pub use event::Approval;
pub(crate) use event::*;
pub(crate) use next::{Step, next};
pub(crate) use pull::{Asked, Ending, Forged, Health, MAX_CI_FIXES, Pull, PullEvent, Target};
pub(crate) use state::State;
