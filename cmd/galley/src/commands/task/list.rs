use std::path::PathBuf;

use galley_contract::{FailureKind, Folder, Status, one_line};
use galley_engine::Summary;

use super::selector::Selector;
use crate::context::{Context, Result};
use crate::terminal::style::{FAINT, paint, status_label};
use crate::terminal::{self, table, words};

/// The least room worth giving to the last column; others are dropped to make it.
const ROOM_FOR_WORDS: usize = 24;

/// List tasks, with those that need you first
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
    /// Only those with this status, such as accepted, needs-you or cancelled, or in this folder
    /// (done); may be repeated, or a list with commas
    #[arg(long, value_delimiter = ',', value_parser = Wanted::named)]
    status: Vec<Wanted>,
    /// Only those of the repository that holds this folder, or that has this name
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
}

/// One value of `--status`.
#[derive(Debug, Clone, Copy)]
enum Wanted {
    Status(Status),
    Folder(Folder),
    /// A word of the list that stands for one reason to stop.
    Kind(FailureKind),
}

impl Wanted {
    /// Takes the words of the list as well as the values of JSON.
    fn named(name: &str) -> std::result::Result<Self, String> {
        let words = name.trim().to_lowercase().replace(['-', '_'], " ");
        let is_label = |status: Status, kind| status.label(kind) == words;
        let mut statuses = Status::ALL.iter().copied();
        let mut kinds = FailureKind::ALL.iter().copied();
        Status::named(name)
            .or_else(|| statuses.find(|&status| is_label(status, None)))
            .map(Self::Status)
            .or_else(|| Folder::named(name).map(Self::Folder))
            .or_else(|| {
                kinds
                    .find(|&it| is_label(it.status(), Some(it)))
                    .map(Self::Kind)
            })
            .ok_or_else(|| {
                let statuses = Vec::from_iter(Status::ALL.iter().map(|it| it.as_str()));
                format!(
                    "use needs-you, has-a-question, cancelled, done, {}",
                    statuses.join(", ")
                )
            })
    }

    fn fits(self, task: &Summary) -> bool {
        match self {
            Self::Status(status) => task.status == status,
            Self::Folder(folder) => task.status.folder() == folder,
            Self::Kind(kind) => task.failure_kind() == Some(kind),
        }
    }
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let mut tasks = engine.select(&self.selector.filter())?;
        tasks.retain(|task| {
            self.status.is_empty() || self.status.iter().any(|wanted| wanted.fits(task))
        });
        if let Some(named) = &self.repo {
            let repo = engine
                .profile_files(named)
                .map_or(named.clone(), |found| found.repo);
            tasks.retain(|task| task.repo.as_ref().is_some_and(|own| own.ends_with(&repo)));
        }
        let all = match tasks.len() {
            0 => engine.list()?.len(),
            some => some,
        };
        context.print(&tasks, || match (tasks.len(), all) {
            (_, 0) => {
                "No tasks yet. Write one with `galley task new \"GOAL\"`, or try `galley demo`."
                    .to_owned()
            }
            (0, all) => format!("None of the {all} tasks matches."),
            _ => rows(&tasks),
        })
    }
}

/// A table that fits the terminal, if there is one.
pub fn rows(tasks: &[Summary]) -> String {
    let columns = terminal::width();
    let longest_id = columns.map_or(100, |columns| {
        (columns / 3)
            .max(shared_start(tasks) + 2)
            .min(columns / 2)
            .max(8)
    });
    let lay_out = |kept: usize| {
        let heading = ["ID", "STATUS", "COST", "UPDATED", "REPO"].map(|name| paint(FAINT, name));
        let cells = [heading]
            .into_iter()
            .chain(tasks.iter().map(|task| cells(task, longest_id)));
        table::align(cells.map(|row| row.into_iter().take(kept).chain([String::new()]).collect()))
    };
    let room = |lines: &Vec<String>| {
        columns
            .map(|columns| columns.saturating_sub(lines.first().map_or(0, |it| table::width(it))))
    };
    let lines = (3..=5)
        .rev()
        .map(lay_out)
        .find(|lines| room(lines).is_none_or(|room| room >= ROOM_FOR_WORDS));
    let lines = lines.unwrap_or_else(|| lay_out(2));
    let room = room(&lines).unwrap_or(160);
    let last = [paint(FAINT, table::fit("WHAT", room))]
        .into_iter()
        .chain(tasks.iter().map(|task| table::fit(&what(task), room)));
    lines
        .iter()
        .zip(last)
        .map(|(line, last)| format!("{line}{last}\n"))
        .collect()
}

/// The most that two ids have in common. An id that is cut after that can still be typed.
fn shared_start(tasks: &[Summary]) -> usize {
    let mut ids: Vec<&str> = tasks.iter().map(|task| task.id.as_str()).collect();
    ids.sort_unstable();
    let shared = |(one, next): (&&str, &&str)| {
        one.bytes()
            .zip(next.bytes())
            .take_while(|(a, b)| a == b)
            .count()
    };
    ids.iter()
        .zip(ids.iter().skip(1))
        .map(shared)
        .max()
        .unwrap_or(0)
}

fn cells(task: &Summary, longest_id: usize) -> [String; 5] {
    let cost = words::short_cost(&task.usage);
    let repo = task
        .repo
        .as_ref()
        .and_then(|repo| repo.file_name())
        .unwrap_or("-".as_ref());
    [
        table::fit(task.id.as_str(), longest_id),
        status_label(task),
        cost,
        words::ago(task.updated_at),
        one_line(&repo.to_string_lossy(), 20),
    ]
}

/// The goal, after what a person most needs to know.
fn what(task: &Summary) -> String {
    let goal = match task.tags.as_slice() {
        [] => task.goal.clone(),
        tags => format!("[{}] {}", tags.join(", "), task.goal),
    };
    match (&task.error, task.waiting.as_ref().or(task.stuck.as_ref())) {
        (Some(error), _) if task.unlabelled_kind().is_some() => {
            format!(
                "{}: {}",
                error.kind,
                if task.goal.is_empty() {
                    &error.message
                } else {
                    &goal
                }
            )
        }
        (_, Some(why)) => format!("waits: {why} · {goal}"),
        _ if let Some(worker) = task.workers.as_ref().and_then(|it| it.worker.as_ref()) => {
            format!("on {worker} · {goal}")
        }
        _ if !task.marks.is_empty() => {
            let marks = Vec::from_iter(task.marks.iter().map(|mark| mark.label()));
            format!("{} · {goal}", marks.join(", "))
        }
        _ => goal,
    }
}
