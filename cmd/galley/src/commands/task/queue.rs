use std::collections::HashSet;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use galley_contract::{Error, OrLog, Status, count};
use galley_engine::{Actor, Engine, Request, TaskSource, is_task_file_name};
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::context::{Context, Result, exit};
use crate::signals::stop_on_signals;
use crate::terminal::{self, words};

const STDIN: &str = "-";
const MAX_STDIN_BYTES: u64 = 16 << 20;
/// The files that may be open besides the claim of each task.
const SPARE_FILES: u64 = 256;

/// Check task files and put a copy of each in the queue
///
/// Their relative paths are resolved, their inputs copied and their bases fixed at this moment. If
/// one of them has an error, none is queued.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A task file, a folder of them, the id of a draft, or - for tasks on stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Why, for the tasks' history
    #[arg(long, allow_hyphen_values = true)]
    reason: Option<String>,
    /// Take the files themselves, not copies
    #[arg(long = "move")]
    take: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.engine()?;
        let drafts: Vec<_> = self.files.iter().map(|it| draft(&engine, it)).collect();
        let mut sources = Vec::new();
        let mut seen = HashSet::new();
        for (argument, draft) in self.files.iter().zip(&drafts) {
            for file in files_named(draft.as_ref().unwrap_or(argument))? {
                if seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                    sources.extend(read(&engine, &file)?);
                }
            }
        }
        match (self.files.as_slice(), drafts.as_slice(), sources.as_slice()) {
            ([file], [draft], [source]) if draft.is_some() || !file.is_dir() => {
                let take = self.take || draft.is_some();
                queue_one(context, &engine, source.clone(), self.reason, take)
            }
            _ => self.queue_all(context, &engine, &sources),
        }
    }

    fn queue_all(self, context: &Context, engine: &Engine, sources: &[TaskSource]) -> Result {
        allow_open_files(sources.len() as u64 + SPARE_FILES);
        let queued = engine.check_batch(sources).and_then(|batch| {
            if !batch.warnings.warnings.is_empty() {
                terminal::note(&terminal::faults(&batch.warnings));
            }
            let ids = batch.ids();
            // From here on, Ctrl-C would leave some of them queued.
            stop_on_signals(false)?;
            let request = Request::QueueBatch {
                batch,
                reason: self.reason,
                take: self.take,
            };
            engine.handle(request, Actor::Terminal).map(|_| ids)
        });
        let said = match &queued {
            Ok(ids) => {
                super::selector::show_all(context, engine, ids)?;
                format!("Queued {}.", count(ids.len(), "task"))
            }
            Err(error) => {
                terminal::report_error(context, error);
                "Nothing was queued.".to_owned()
            }
        };
        if !context.json {
            terminal::note(&said);
        }
        exit(queued.is_ok())
    }
}

/// Queues one task, and shows where it stands.
pub fn queue_one(
    context: &Context,
    engine: &Engine,
    source: TaskSource,
    reason: Option<String>,
    take: bool,
) -> Result {
    super::validate::warn(engine, &source)?;
    let request = Request::Queue {
        source,
        reason,
        take,
    };
    let id = engine.handle(request, Actor::Terminal)?.into_task()?;
    super::show_outcome(context, engine, &id)
}

/// The file of the draft that an argument names. A draft's whole id wins over a folder's name.
pub fn draft(engine: &Engine, argument: &Path) -> Option<PathBuf> {
    let named = if argument.is_dir() {
        let name = argument.to_string_lossy();
        let found = engine.find(&name).or_log("take the folder as a draft's id");
        found.filter(|task| task.id.as_str() == name)
    } else {
        super::named_by(engine, argument)
    };
    let draft = named.filter(|task| task.status == Status::Draft)?;
    Some(engine.file_of(&draft))
}

/// The task files that lie directly in a folder, by name; or else the argument itself.
fn files_named(argument: &Path) -> Result<Vec<PathBuf>> {
    if argument == STDIN || !argument.is_dir() {
        return Ok(vec![argument.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs_err::read_dir(argument)? {
        let entry = entry?;
        if is_task_file_name(&entry.file_name().to_string_lossy()) && !entry.path().is_dir() {
            files.push(entry.path());
        }
    }
    if files.is_empty() {
        let message = format!("{} holds no task file", words::path(argument));
        return Err(Error::not_found(message)
            .hint("A task file ends in .yaml or .yml, and the folders inside are not searched"));
    }
    files.sort();
    Ok(files)
}

fn read(engine: &Engine, file: &Path) -> Result<Vec<TaskSource>> {
    if file != STDIN {
        return Ok(vec![TaskSource::read(file)?]);
    }
    if io::stdin().is_terminal() {
        terminal::note("Reading tasks from the terminal. End them with Ctrl-D.");
    }
    let mut stream = Vec::new();
    io::stdin()
        .take(MAX_STDIN_BYTES + 1)
        .read_to_end(&mut stream)?;
    if stream.len() as u64 > MAX_STDIN_BYTES {
        let message = format!("stdin holds over {} MiB", MAX_STDIN_BYTES >> 20);
        return Err(Error::invalid(message).hint("Queue fewer tasks at a time"));
    }
    let sources = engine.sources_in_stream(&stream, &std::env::current_dir()?);
    if sources.is_empty() {
        return Err(Error::invalid("stdin holds no task")
            .hint("Pipe a task file in, or several with a line of `---` between them"));
    }
    Ok(sources)
}

/// Raises this process's limit on open files to `wanted`, as far as the system allows.
fn allow_open_files(wanted: u64) {
    let mut limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(wanted.min(limit.maximum.unwrap_or(wanted)));
        setrlimit(Resource::Nofile, limit).or_log("raise the limit on open files");
    }
}
