//! Pictures of tasks, for the terminal, the dashboard and scripts. Reading never changes a task.

mod find;
mod source;
mod summary;
mod task;
pub mod words;

pub use summary::{PrView, Summary};
pub use task::{AttemptView, CriterionView, FindingView, TaskView};
