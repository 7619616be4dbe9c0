//! One driver for each agent program: how to start it, and how to read what it prints.

pub(crate) mod acp;
pub(crate) mod claude;
mod claude_events;
mod claude_refusal;
pub(crate) mod codex;
mod codex_events;
mod command;
pub(crate) mod grok;
mod scratch;
mod tokens;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use galley_contract::{Cli, OrLog, Permission, Session, SessionTotals, Usage};
use galley_process::{Activity, Input};
use serde_json::Value;

use self::scratch::Scratch;
use crate::activity::Narrator;
use crate::environment::Environment;
use crate::evidence::Evidence;
use crate::files::if_present;
use crate::{AgentSandbox, Invocation, Limit};

/// The most denials that are reported of one run.
const MAX_DENIALS: usize = 20;

/// What an agent is asked to do, which decides what it may touch and load.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It works in the tree, with the invocation's permission and the project's own instructions.
    Work,
    /// It judges the tree, so it changes nothing and loads nothing from it.
    Review,
    /// As a review, but a cheap model will do.
    Pick,
}

/// Everything that a driver may know of a run.
pub(crate) struct Call<'a> {
    pub invocation: &'a Invocation<'a>,
    pub environment: &'a Environment,
    pub evidence: &'a Evidence,
    pub purpose: Purpose,
    pub prompt_file: &'a str,
    pub schema: fn() -> Value,
    /// A file outside the worktree that the agent has to be able to read.
    pub reads: Option<&'a Path>,
    pub resume: Option<Session>,
}

impl Call<'_> {
    pub fn permission(&self) -> Permission {
        if self.purpose == Purpose::Work {
            self.invocation.permission
        } else {
            Permission::ReadOnly
        }
    }

    pub fn is_confined(&self) -> bool {
        self.invocation.sandbox.is_some()
    }

    /// The path at which the program can read the evidence file `name`. A confined one gets a copy.
    pub fn readable(&self, name: &str) -> io::Result<PathBuf> {
        let file = self.evidence.path(name);
        let Some(confined) = self.invocation.sandbox else {
            return Ok(file);
        };
        let copy = confined.sandbox().inbox().join(name);
        fs_err::copy(file, &copy)?;
        Ok(copy)
    }

    pub fn collect_result(&self) -> io::Result<()> {
        self.invocation
            .sandbox
            .map_or(Ok(()), |it| it.collect_result(self.evidence))
    }

    pub fn empty_outbox(&self) -> io::Result<()> {
        self.invocation
            .sandbox
            .map_or(Ok(()), AgentSandbox::empty_outbox)
    }

    /// What has been counted of the conversation `id` before this run.
    fn counted(&self, id: Option<&str>) -> SessionTotals {
        let same = self
            .resume
            .as_ref()
            .filter(|session| id.is_none_or(|id| id == session.id));
        same.map(|session| session.counted).unwrap_or_default()
    }

    fn session(&self, id: &str, counted: SessionTotals) -> Option<Session> {
        // It goes back on a command line, where it must not pass for an option.
        let is_plain = id.starts_with(char::is_alphanumeric)
            && id.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        if !is_plain {
            return None;
        }
        Some(Session {
            provider: self.invocation.agent.cli.provider(),
            id: id.to_owned(),
            cwd: self.invocation.cwd.to_string_lossy().into_owned(),
            counted,
        })
    }
}

/// How to start a program.
#[derive(Default)]
pub(crate) struct Plan {
    pub args: Vec<OsString>,
    /// The variables to set. They are recorded, so they hold no key.
    pub set: Vec<(&'static str, OsString)>,
    /// Inherited variables that start with one of these are withheld.
    pub withhold: &'static [&'static str],
    /// The program is told to give the project's variables to its commands, so it does not get
    /// them itself.
    pub passes_project_on: bool,
    /// It prints nothing until it ends, so silence is not idleness.
    pub silent: bool,
    /// Folders that it may leave empty mount points in.
    pub mounted_in: Vec<PathBuf>,
    /// Its temporary folder, which is removed when the plan is dropped.
    pub scratch: Option<Scratch>,
}

impl Plan {
    /// A private folder for files that it reads, which is made when it is first asked for.
    fn scratch_folder(&mut self, call: &Call) -> io::Result<PathBuf> {
        if let Some(confined) = call.invocation.sandbox {
            return Ok(confined.sandbox().inbox());
        }
        let scratch = match self.scratch.take() {
            Some(scratch) => scratch,
            None => Scratch::new(call)?,
        };
        Ok(self.scratch.insert(scratch).path().to_owned())
    }

    fn args<T: AsRef<OsStr>>(&mut self, args: impl IntoIterator<Item = T>) {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
    }

    fn option(&mut self, name: &str, value: Option<impl AsRef<OsStr>>) {
        if let Some(value) = value {
            self.args([name.as_ref(), value.as_ref()]);
        }
    }
}

/// How the program ended, as far as a driver cares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Code(i32),
    Signal,
    /// Galley ended it for its silence.
    Idle,
    /// Galley ended it for another reason, or was itself killed and never saw the end.
    Cut,
}

/// A program's last word.
pub(crate) enum Reply {
    /// An answer that the program itself took for one.
    Structured(Value),
    /// Text that has to hold an answer.
    Required(String),
    /// Text that may hold one.
    Text(String),
    /// Text from a run that did not end by itself. It counts only if it holds a whole answer.
    Unfinished(String),
    Unusable(String),
    Limited(Limit),
    Failed(String),
}

/// What a driver made of a run.
pub(crate) struct Report {
    pub reply: Option<Reply>,
    pub usage: Usage,
    pub session: Option<Session>,
    /// Whether a model got as far as saying or doing anything.
    pub worked: bool,
    /// What its permission denied, one line each.
    pub denied: Vec<String>,
}

impl Report {
    /// The report of a program that tells nothing of its cost.
    fn unpriced(reply: Option<Reply>) -> Self {
        let unpriced_runs = u32::from(!matches!(reply, Some(Reply::Limited(_))));
        Self {
            reply,
            usage: Usage {
                unpriced_runs,
                ..Usage::default()
            },
            session: None,
            worked: true,
            denied: Vec::new(),
        }
    }
}

/// Starts one kind of agent program and reads its output.
pub(crate) trait Driver {
    /// Says how to start the program.
    fn plan(&self, call: &Call) -> io::Result<Plan>;

    /// The input of a program that is spoken to while it runs. Any other reads `prompt` on stdin.
    fn dialogue(&mut self, _prompt: &str) -> Option<Input> {
        None
    }

    /// Takes in one line of standard output.
    fn read_line(&mut self, line: &str, narrator: &mut Narrator) -> Activity;

    /// Sums the run up, once the program has ended.
    fn report(&self, call: &Call, exit: Exit) -> io::Result<Report>;
}

pub(crate) fn driver(call: &Call) -> Box<dyn Driver> {
    match &call.invocation.agent.cli {
        Cli::Acp { .. } => Box::new(acp::Client::new(call)),
        Cli::Claude | Cli::Glm | Cli::Kimi => Box::<claude_events::Claude>::default(),
        Cli::Codex => Box::<codex_events::Codex>::default(),
        Cli::Grok => Box::new(grok::Grok),
        Cli::Command { argv, .. } => Box::new(command::AnyProgram { argv: argv.clone() }),
    }
}

/// Each of `denials` once, with those past the first few only counted.
fn summarize_denials(denials: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines = Vec::new();
    for line in denials {
        if !line.is_empty() && !lines.contains(&line) {
            lines.push(line);
        }
    }
    if lines.len() > MAX_DENIALS {
        let more = lines.split_off(MAX_DENIALS).len();
        lines.push(format!("and {more} more"));
    }
    lines
}

/// A string in an event, or nothing: events differ between versions, and a strange one must not end
/// a run.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The content of a program's own settings file, or null if it cannot be read.
pub(crate) fn read_json(path: Option<PathBuf>) -> Value {
    let read = |path: PathBuf| {
        let bytes = if_present(fs_err::read(&path), "read an agent's settings")?;
        serde_json::from_slice(&bytes).or_log(&format!("parse {}", path.display()))
    };
    path.and_then(read).unwrap_or_default()
}
