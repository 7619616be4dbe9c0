//! The files that users write: reading YAML, the formats, their layering and their schemas.
//!
//! A [`Document`] reads a [`Task`], a [`Quality`] or [`Environment`] profile, or a
//! [`DaemonConfig`], and keeps a [`Report`] with a [`Diagnostic`] for each fault. [`resolve()`]
//! lays them over each other as settings. [`Task::to_yaml`] and [`with_status`] give the bytes of a
//! task file for someone else to write.
//!
//! This crate reads the files that it validates. It writes nothing and starts no program.

mod document;
mod duration;
mod formats;
mod model_task;
mod report;
mod resolve;
mod schema;
mod setup_command;
mod task_file;
mod yaml;

pub use document::{Document, Format};
pub use duration::parse_duration;
pub use formats::SandboxSpec;
pub use formats::{
    AgentSpec, CheckRunning, CheckSpec, Checkout, Constraints, CriterionSpec, DaemonConfig,
    DaemonOverrides, DimensionSpec, Environment, EvidenceRequirements, ExecutionPolicy,
    ExecutorSpec, InputFile, Interval, IssueSpec, IssuesSpec, NamedAgent, Notifications,
    PassPolicySpec, PrComments, PrSpec, Preflight, Quality, ReviewerSpec, Scope, Select,
    ServiceSpec, SetupCommandSpec, SetupSpec, Shell, SkeletonSpec, SupervisorSpec, Task,
    TeardownSpec, WorktreePolicy, WorktreeSpec, parse_tag,
};
pub use formats::{RunOn, TemporalSpec, WorkersSpec};
pub use model_task::model_task_schema;
pub use report::{Diagnostic, Report};
pub use resolve::sources::{Layer, Setting, effective_settings};
pub use resolve::{Profiles, Resolved, resolve};
pub use schema::schemas;
pub use setup_command::setup_command_warning;
pub use task_file::{TaskPeek, expand_path, peek_task, with_status};
