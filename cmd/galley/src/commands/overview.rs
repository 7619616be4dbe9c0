//! Bare `galley`: what needs you, what is going on, and what it has cost today.

use galley_contract::{Folder, Status, count};
use galley_engine::Summary;
use serde_json::json;

use super::task::list;
use crate::context::{Context, Result};
use crate::terminal::style::{CAUTION, COMMAND, STRONG, paint};
use crate::terminal::{table, words};

const MAX_SHOWN: usize = 8;

pub fn run(context: &Context) -> Result {
    let engine = context.reader()?;
    let tasks = engine.list()?;
    let daemon = engine.daemon_status()?;
    let in_folder = |folder| {
        tasks
            .iter()
            .filter(|task| task.status.folder() == folder)
            .count()
    };
    let [running, queued, done] = [Folder::Running, Folder::Queued, Folder::Done].map(in_folder);
    let stopped = tasks.iter().filter(|task| task.needs_person()).count();
    let figures = json!({
        "need_attention": stopped,
        "running": running,
        "queued": queued,
        "done": done,
        "daemon": daemon,
    });
    context.print(&figures, || {
        if tasks.is_empty() {
            return welcome();
        }
        let need = format!(
            "{} {} you",
            count(stopped, "task"),
            if stopped == 1 { "needs" } else { "need" }
        );
        let need = if stopped == 0 {
            "Nothing needs you".to_owned()
        } else {
            paint(CAUTION, need)
        };
        let mut text = format!("{need} · {running} running · {queued} queued · {done} done\n");
        text += match (daemon.daemons.is_empty(), daemon.paused) {
            (true, _) => "No daemon is running.",
            (false, true) => "The daemon is paused.",
            (false, false) => "The daemon is running.",
        };
        if daemon.spent_today.tokens() > 0 {
            text += &format!(" Today: {}.", words::cost(&daemon.spent_today));
        }
        text.extend(daemon.providers.iter().map(|pause| {
            let until = galley_engine::words::moment(pause.until);
            let paused = format!("{} is paused until {until}: {}", pause.name(), pause.reason);
            format!("\n{}", table::paragraph(&paused, 0).trim_end())
        }));
        let shown: Vec<Summary> = tasks
            .iter()
            .filter(|task| task.status != Status::Archived)
            .take(MAX_SHOWN)
            .cloned()
            .collect();
        text += &if shown.is_empty() {
            "\n\n".to_owned()
        } else {
            format!("\n\n{}\n", list::rows(&shown))
        };
        let mut next = Vec::new();
        if stopped > 0
            && let Some(task) = shown.first()
        {
            next.push((
                format!("galley task show {}", task.id),
                "the reason, and what to do",
            ));
        }
        if daemon.daemons.is_empty() && queued + running > 0 {
            next.push(("galley daemon start".to_owned(), "run the queue"));
        }
        next.push(("galley task list".to_owned(), "every task"));
        next.push(("galley ui".to_owned(), "the dashboard"));
        text + &commands(next)
    })
}

fn welcome() -> String {
    let first_steps = [
        ("galley demo", "see a whole task, with no account"),
        ("galley init", "set up the repository that you are in"),
        ("galley run \"GOAL\"", "run a task there, and watch it"),
        ("galley --help", "every command"),
    ];
    let about = "runs coding agents from a queue, and commits exactly what was reviewed.";
    let first_steps = commands(first_steps.map(|(command, why)| (command.to_owned(), why)));
    format!(
        "{} {about}\nThere are no tasks yet.\n\n{first_steps}",
        paint(STRONG, "Galley")
    )
}

/// Commands to type, each with what it is for.
pub fn commands(commands: impl IntoIterator<Item = (String, &'static str)>) -> String {
    table::lines(
        commands
            .into_iter()
            .map(|(command, why)| vec![format!("  {}", paint(COMMAND, command)), why.to_owned()]),
    )
}
