use std::sync::{Arc, Mutex, PoisonError};

use galley_contract::{Status, TaskId, count, one_line, printable};
use galley_engine::{ActivityKind, Engine, LandingResult, LandingView, Summary, TaskView};

use super::selector::Selector;
use crate::context::{Context, Result, exit};
use crate::signals::stop_on_signals;
use crate::terminal;
use crate::terminal::progress::Progress;
use crate::terminal::style::{BAD, COMMAND, GOOD, STRONG, paint};
use crate::terminal::table::paragraph;

/// Put accepted tasks on your branch, one commit each
///
/// Each task is replayed on the tip of the branch that it started from, after the tasks that it
/// depends on, and its checks run on that tree. A conflict or a failing check goes to its executor,
/// and what that changes is reviewed. Then the branch is fast-forwarded. Edits that you have not
/// committed are never overwritten.
///
/// Exits 1 if any task has not landed. After an interruption, run it again.
#[derive(Debug, clap::Args)]
#[command(group = Selector::required().arg("all"))]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
    /// Every accepted task of this repository that has a commit and no pull request
    #[arg(long, conflicts_with = "names")]
    all: bool,
    /// Land on this local branch, and not on the one that each task started from
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.engine()?;
        let tasks = self.select(&engine)?;
        let results = watch(engine, &tasks, self.into.as_deref())?;
        context.print(&results, || summary(&results))?;
        exit(results.iter().all(|result| result.landed))
    }

    fn select(&self, engine: &Engine) -> Result<Vec<Summary>> {
        let mut tasks = if self.all {
            engine.landable(&std::env::current_dir()?, &self.selector.filter())?
        } else {
            self.selector.choose(engine, Summary::is_waiting_to_land)?
        };
        if !self.selector.has_names() {
            tasks.sort_by_key(|task| (task.queued_at, task.id.clone()));
        }
        Ok(tasks)
    }
}

/// Lands `tasks`, with the progress of each under its id on stderr.
fn watch(engine: Engine, tasks: &[Summary], into: Option<&str>) -> Result<Vec<LandingResult>> {
    let progress = Arc::new(Progress::new(terminal::note));
    let shown = progress.clone();
    let current = Mutex::new(None::<TaskId>);
    let engine = engine.observed(move |id, activity| {
        if activity.kind == ActivityKind::Outcome {
            return shown.finish();
        }
        let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(id) = id
            && current.replace(id.clone()).as_ref() != Some(id)
        {
            shown.finish();
            terminal::note(&paint(STRONG, id));
        }
        let mut activity = activity.clone();
        activity.text = one_line(&activity.text, 300);
        shown.show(&activity);
    });
    let results = engine.land(tasks, into, &stop_on_signals(true)?);
    progress.finish();
    if progress.has_shown_anything() {
        terminal::note("");
    }
    results
}

fn summary(results: &[LandingResult]) -> String {
    if results.is_empty() {
        return "There is nothing to land. That takes an accepted task with a commit and no pull \
                request."
            .to_owned();
    }
    let mut text: String = results.iter().map(line).collect();
    let landed = results.iter().filter(|result| result.landed).count();
    if results.len() > 1 {
        text += &format!("\nLanded {landed} of {}.\n", count(results.len(), "task"));
    }
    text
}

fn line(result: &LandingResult) -> String {
    let task = &result.task;
    let id = paint(STRONG, &task.id);
    let Some(reason) = &result.reason else {
        let headline = task.landed().and_then(LandingView::headline);
        let headline = headline.unwrap_or_else(|| "Its pull request was merged".to_owned());
        return format!("{} {id}  {}\n", paint(GOOD, "✓"), printable(&headline));
    };
    let mut text = format!(
        "{} {id}  Not landed\n{}",
        paint(BAD, "✗"),
        paragraph(reason, 4)
    );
    if task.landing.is_some() && task.status != Status::Archived {
        let land = paint(COMMAND, printable(&task.land_command()));
        text += &match task.error {
            Some(_) => format!(
                "    Next  {}\n    then  {land}\n",
                paint(COMMAND, format!("galley task show {}", task.id))
            ),
            None => format!("    Next  {land}\n"),
        };
    }
    text
}

/// What `task show` says of a task that has landed.
pub fn record(task: &TaskView) -> String {
    let landing = task.summary.landed();
    let headline = landing.and_then(LandingView::headline).unwrap_or_default();
    let relation = landing.and_then(LandingView::relation).unwrap_or_default();
    format!("{headline}. {relation}")
}
