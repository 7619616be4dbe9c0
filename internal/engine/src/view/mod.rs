//! The public form of tasks, for the terminal, the dashboard and scripts.
//!
//! The JSON of these types is only ever added to. Reading never changes a task.

mod decision;
mod files;
mod filter;
mod list;
mod marks;
mod people;
mod profile;
mod report;
mod review;
mod reviewers;
mod stamp;
mod state;
mod summary;
mod task;
pub mod words;

pub use self::people::InstructionView;
pub(crate) use files::{diff, live_diff, submitted_file};
pub(crate) use filter::select;
pub use filter::{TaskFilter, parse_past_time};
pub(crate) use list::{find, list};
pub(crate) use marks::notes;
pub use marks::{Mark, Remarks};
pub(crate) use profile::profile;
pub use profile::{ProfileView, SettingView};
pub(crate) use report::report;
pub use report::{Earlier, Lines, ReportView, ReportedTask, Totals};
pub use review::{CheckView, FindingView, RoundView, RulingView, SubjectView};
pub use reviewers::FindingCounts;
pub use stamp::Stamp;
pub use state::TaskState;
pub use summary::{PlacementView, PrView, Summary};
pub use task::{ApprovalView, AttemptView, CriterionView, TaskView};
pub(crate) use task::{criteria, decisions, outside_scope, risks, show};
