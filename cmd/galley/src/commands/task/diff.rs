use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read, Write};
use std::process::{Command, Stdio};

use anstyle::Style;
use galley_contract::{Change, FileDiff, count, one_line, printable};
use galley_engine::{Engine, Patch, TaskView};
use serde_json::json;

use super::Named;
use crate::context::{Context, Result, exit};
use crate::terminal::style::{BAD, COMMAND, FAINT, GOOD, STRONG, paint};
use crate::terminal::{self, table};

/// A longer line is shown in pieces.
const MAX_LINE: u64 = 1 << 20;

/// Show a task's change
///
/// On a terminal it is coloured and paged (GALLEY_PAGER, else PAGER, else less). Piped, it is a
/// patch for `git apply`.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
    /// This attempt's submission, not the last one
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Only what changed since this attempt
    #[arg(long, value_name = "N")]
    since: Option<u32>,
    /// Only each file's name, with how many lines it gains and loses
    #[arg(long)]
    stat: bool,
    /// The worktree as it is now, with what has not been submitted yet
    #[arg(long, conflicts_with = "attempt")]
    live: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let task = engine.show(&self.task.find(&engine)?)?;
        let patch = self.patch(&engine, &task)?;
        let files = patch.files.clone();
        let mut text = patch.into_reader()?;
        if context.json {
            let files = files.iter().map(|file| {
                json!({
                    "path": file.path,
                    "renamed_from": file.renamed_from,
                    "change": file.change,
                    "binary": file.binary,
                "added": file.added,
                    "removed": file.removed,
                })
            });
            let mut shown = json!({"id": task.summary.id, "files": files.collect::<Vec<_>>()});
            if !self.stat {
                let mut bytes = Vec::new();
                text.read_to_end(&mut bytes)?;
                shown["patch"] = json!(String::from_utf8_lossy(&bytes));
            }
            return context.print(&shown, String::new);
        }
        if files.is_empty() {
            let id = &task.summary.id;
            terminal::note(&format!(
                "There is no change to show. `galley task show {id}` lists the attempts."
            ));
            return exit(true);
        }
        if self.stat {
            terminal::print(&stat(&files))?;
            return exit(true);
        }
        let shown = if io::stdout().is_terminal() {
            page(text)
        } else {
            io::copy(&mut text, &mut io::stdout()).map(drop)
        };
        if let Err(error) = shown
            && error.kind() != ErrorKind::BrokenPipe
        {
            return Err(error.into());
        }
        exit(true)
    }

    fn patch(&self, engine: &Engine, task: &TaskView) -> Result<Patch> {
        if self.live
            && let Some(patch) = engine.live_diff(task, self.since)?
        {
            return Ok(patch);
        }
        let patch = engine.diff(task, self.attempt, self.since)?;
        if self.live {
            let id = &task.summary.id;
            terminal::note(&format!(
                "{id} has no worktree, so this is its last submission."
            ));
        }
        Ok(patch)
    }
}

/// A line for each file, and then the totals.
fn stat(files: &[FileDiff]) -> String {
    let row = |file: &FileDiff| {
        let mut name = one_line(&file.path.to_string(), usize::MAX);
        let note = match (&file.renamed_from, file.change) {
            (Some(old), _) => format!(" (was {})", one_line(&old.to_string(), usize::MAX)),
            (None, Change::Added) => " (new)".to_owned(),
            (None, Change::Deleted) => " (deleted)".to_owned(),
            (None, _) => String::new(),
        };
        name += &paint(FAINT, note);
        if file.binary {
            return vec!["binary".to_owned(), String::new(), name];
        }
        let added = paint(GOOD, format!("+{}", file.added));
        let removed = paint(BAD, format!("-{}", file.removed));
        vec![added, removed, name]
    };
    let added: u64 = files.iter().map(|file| file.added).sum();
    let removed: u64 = files.iter().map(|file| file.removed).sum();
    format!(
        "{}{} changed, {} added, {removed} removed",
        table::lines(files.iter().map(row)),
        count(files.len(), "file"),
        count(added as usize, "line")
    )
}

fn page(patch: impl Read) -> io::Result<()> {
    let chosen = ["GALLEY_PAGER", "PAGER"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok());
    let pager = chosen.or_else(|| galley_process::find_program("less").map(|_| "less".to_owned()));
    let Some(pager) = pager.filter(|pager| !pager.is_empty()) else {
        return colour(patch, io::stdout());
    };
    let less_options = std::env::var_os("LESS").unwrap_or("FRX".into());
    let mut pager = Command::new("sh")
        .args(["-c", &pager])
        .env("LESS", less_options)
        .stdin(Stdio::piped())
        .spawn()?;
    let written = pager
        .stdin
        .take()
        .map_or(Ok(()), |input| colour(patch, input));
    pager.wait().and(written)
}

fn colour(patch: impl Read, out: impl Write) -> io::Result<()> {
    let wanted = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    let mut patch = BufReader::new(patch);
    let mut out = io::BufWriter::new(out);
    let mut line = Vec::new();
    let mut in_hunk = false;
    let mut in_binary = false;
    while patch.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? > 0 {
        let mut text = printable(String::from_utf8_lossy(&line).trim_end_matches('\n'));
        line.clear();
        if text.starts_with("diff --git ") {
            in_hunk = false;
            in_binary = false;
        } else if in_binary || !in_hunk && text.starts_with("index ") {
            continue;
        } else if !in_hunk && text == "GIT binary patch" {
            in_binary = true;
            text = "A binary file".to_owned();
        }
        in_hunk |= text.starts_with("@@ ");
        let style = match text.as_bytes().first() {
            _ if !wanted => Style::new(),
            _ if !in_hunk => STRONG,
            Some(b'@') => COMMAND,
            Some(b'+') => GOOD,
            Some(b'-') => BAD,
            _ => Style::new(),
        };
        writeln!(out, "{}", paint(style, text))?;
    }
    out.flush()
}
