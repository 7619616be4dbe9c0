//! The messages between a daemon and a worker. Each carries a version, and a newer one is refused.

use galley_agent::Run;
use galley_contract::{
    ActivityKind, CommitId, Error, ErrorKind, RepoPath, Settings, SetupCommand, Stored, TaskId,
    TreeId, Usage, head_and_tail,
};
use galley_review::redact;
use galley_task::StagingNotes;
use galley_vcs::Start;
use galley_work::{
    AgentCall, CheckJob, CheckoutRole, EvidenceName, JobInput, JobKey, Outcome, Reply, ReviewJob,
    StageJob,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Result;

/// The most of an error's message that is passed on.
const MAX_FAULT_BYTES: usize = 16 << 10;

/// A job's input in Temporal. It says only where the job is to be fetched.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ticket {
    /// It has the form of a task's id, which is safe in a ref and as a file's name.
    pub id: TaskId,
    pub remote: String,
    /// The parcel with the [`JobRequest`].
    pub commit: CommitId,
}

/// What a worker tells Temporal of a running job. Temporal keeps only the latest.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Heartbeat {
    pub lines: Vec<Line>,
    /// The agents that have finished, such as a reviewer beside others who are at work.
    pub runs: Vec<FinishedRun>,
}

/// A job's result in Temporal. The [`JobResult`] is on the remote, unless there is a fault.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Receipt {
    pub fault: Option<Fault>,
}

/// All that a worker needs for one job, besides its tree and its input files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobRequest {
    /// The id of the task's first job. Jobs that share it may share checkouts and conversations.
    pub series: String,
    pub key: JobKey,
    pub settings: Settings,
    pub checkout: CheckoutSpec,
    pub work: Work,
    /// What the task has used so far, which its caps count.
    pub usage: Usage,
    pub idle_timeout_ms: u64,
}

/// The checkout that a job runs in.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckoutSpec {
    pub role: CheckoutRole,
    pub base: CommitId,
    pub head: CommitId,
    pub tree: TreeId,
    pub conflicts: Vec<RepoPath>,
    pub setup: Vec<SetupCommand>,
    /// The inputs that are only context. The others are in the tree.
    pub inputs: Vec<JobInput>,
}

/// What is done once the checkout is set up.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// Nothing more. The result says whether set-up passed.
    SetUp,
    /// An agent runs, and its files are staged.
    Execute {
        call: Box<AgentCall>,
        stage: Box<StageJob>,
    },
    Check {
        job: Box<CheckJob>,
        /// Whether the tree is not the submission, so that nothing built from that may help.
        is_other_tree: bool,
        /// Whether the checks are meant to fail, so that no word is said of each result.
        is_quiet: bool,
    },
    Review(ReviewJob),
}

/// What came of a [`JobRequest`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobResult {
    pub worker: String,
    /// If the work could not begin for a failed set-up, this is that set-up's outcome.
    pub outcome: Result<Outcome, Fault>,
    /// The run of each agent that came to an end.
    pub runs: Vec<FinishedRun>,
    /// What became of an executor's files. They are the parcel's tree.
    pub staging: Option<StagingNotes>,
    pub lines: Vec<Line>,
    /// What the user should know, each with its cause and its remedy.
    pub notices: Vec<String>,
}

/// One agent's run, under the name of its call.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FinishedRun {
    pub name: String,
    pub run: Run<Reply>,
}

/// One line of a job's progress.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Line {
    /// Greater than that of every earlier line of the job.
    pub number: i64,
    pub kind: ActivityKind,
    pub text: String,
}

/// An [`Error`] on its way to another machine.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fault {
    kind: ErrorKind,
    message: String,
    hints: Vec<String>,
}

impl Stored for Ticket {
    const VERSION: u32 = 1;
}

impl Stored for Heartbeat {
    const VERSION: u32 = 1;
}

impl Stored for Receipt {
    const VERSION: u32 = 1;
}

impl Stored for JobRequest {
    const VERSION: u32 = 1;
}

impl Stored for JobResult {
    const VERSION: u32 = 1;
}

impl JobRequest {
    pub fn calls(&self) -> &[AgentCall] {
        match &self.work {
            Work::Execute { call, .. } => std::slice::from_ref(call),
            Work::Review(job) => &job.calls,
            Work::SetUp | Work::Check { .. } => &[],
        }
    }

    /// The folders of evidence that the job writes. Nothing else comes back.
    pub fn outputs(&self) -> Vec<EvidenceName> {
        let mut folders = vec![self.checkout.role.setup_logs()];
        folders.extend(self.calls().iter().map(|call| call.evidence.clone()));
        match &self.work {
            Work::Check { job, .. } => folders.push(job.logs.clone()),
            Work::Review(job) => folders.push(job.evidence.clone()),
            Work::SetUp | Work::Execute { .. } => {}
        }
        folders
    }
}

impl JobResult {
    /// A result with nothing but its outcome.
    pub fn of(worker: String, outcome: Result<Outcome, Fault>) -> Self {
        Self {
            worker,
            outcome,
            runs: Vec::new(),
            staging: None,
            lines: Vec::new(),
            notices: Vec::new(),
        }
    }
}

impl CheckoutSpec {
    pub fn start(&self) -> Start {
        Start {
            base: self.base.clone(),
            head: self.head.clone(),
            tree: self.tree.clone(),
            conflicts: self.conflicts.clone(),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self {
            kind: error.kind(),
            message: head_and_tail(&redact(error.message()), MAX_FAULT_BYTES),
            hints: error.hints().to_vec(),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let error = Self::new(fault.kind, fault.message);
        fault.hints.into_iter().fold(error, Self::hint)
    }
}

/// `message` as JSON, with its version.
pub fn encode<T: Stored + Serialize>(message: &T) -> Result<Value> {
    let mut value = serde_json::to_value(message).map_err(std::io::Error::from)?;
    value["version"] = json!(T::VERSION);
    Ok(value)
}

/// What [`encode`] made, unless a newer Galley made it.
pub fn decode<T: Stored + DeserializeOwned>(json: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let unreadable = |cause: serde_json::Error| {
        Error::needs_user(format!("a job's message cannot be read: {cause}"))
            .hint("Run the same version of `galley` and `galley-worker`")
    };
    let Header { version } = serde_json::from_slice(json).map_err(unreadable)?;
    if version > T::VERSION {
        let message = format!("a job's message has version {version}, from a newer Galley");
        return Err(Error::needs_user(message)
            .hint("Upgrade, so that `galley` and `galley-worker` have the same version"));
    }
    serde_json::from_slice(json).map_err(unreadable)
}

/// Masks the secrets in every text of `value`.
pub(crate) fn redact_texts(value: &mut Value) {
    match value {
        Value::String(text) => *text = redact(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(redact_texts),
        Value::Object(fields) => fields.values_mut().for_each(redact_texts),
        _ => {}
    }
}
