//! The types that every other crate shares.
//!
//! [`RepoPath`], [`TreeId`] and [`FileDiff`] describe changes. [`Settings`] is what a task runs
//! with, and [`Status`] and [`Failure`] say where it stands. An agent gets an [`ExecutorRequest`]
//! or a [`ReviewRequest`], and gives an [`ExecutorAnswer`] or a [`Verdict`]. Whatever fails ends
//! with an [`Error`]. [`decode_text`] turns bytes into text, and [`printable`] makes text safe to
//! show.
//!
//! This crate touches no file and starts no program.

mod activity;
mod answer;
mod attribution;
mod cli;
mod diff;
mod encoding;
mod error;
mod id;
mod path_rules;
mod plan;
mod project;
pub mod project_files;
mod repo_path;
mod request;
mod sandbox;
mod second_opinion;
mod session;
mod settings;
mod status;
mod stored;
mod text;
mod workers;

pub use activity::ActivityKind;
pub use answer::{
    CriterionRuling, CriterionStatus, DeclinedFinding, ExecutorAnswer, ExecutorQuestion,
    ExecutorStatus, FixStatus, FixVerification, ReportedFinding, Selection, SetupPlan, Severity,
    Skeleton, SkeletonAnswer, Usage, Verdict, VerdictStatus,
};
pub use attribution::{MODEL_LABEL, is_from_model};
pub use cli::{AcpProgram, Cli};
pub use diff::{Change, ChangedLine, FileDiff, Hunk};
pub use encoding::{DecodedText, decode_text};
pub use error::{Error, ErrorKind, OrLog};
pub use id::{CommitId, FindingId, IdError, TaskId, TreeId, digest, hex, slug};
pub use path_rules::{PathRules, RuleError, fold_case, is_windows_path};
pub use plan::{PlanAnswer, PlanRequest, PlannedCriterion, PlannedTask};
pub use project::{ChecksCheckout, ProjectEnvironment, Service};
pub use repo_path::{PathError, RepoPath};
pub use request::HandEdit;
pub use request::{
    AnsweredQuestions, CheckResult, DiffMode, DiffPayload, DismissedFinding, EarlierWork,
    Exclusion, ExecutorRequest, OmittedFile, OpenFinding, ParentTask, PlacedInput, PlannedCheck,
    Proof, ProofResult, ReviewBackground, ReviewRequest,
};
pub use sandbox::{Confinement, SandboxMode, SandboxSettings};
pub use second_opinion::{
    Opinion, VERIFIER, VerifierAnswer, VerifierRequest, VerifierRuling, VerifierStatus,
};
pub use session::{Session, SessionTotals};
pub use settings::{
    Agent, Check, Criterion, Dimension, Limits, PassPolicy, Permission, PrSettings, Remotes,
    ReviewSettings, Reviewer, SUPERVISOR, Settings, SetupCommand, SkeletonSettings, Vendor,
};
pub use status::{Failure, FailureKind, FindingState, Folder, Phase, Role, Status};
pub use stored::Stored;
pub use text::{count, first_line, head_and_tail, is_unprintable, one_line, printable, some_of};
pub use workers::{TemporalFault, TemporalSettings, WorkersSettings, job_remote_fault};
