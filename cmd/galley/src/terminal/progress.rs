//! What a task is doing, as it happens: plain lines, and on a terminal a last line that keeps the
//! time.

use std::io::IsTerminal;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use anstyle::Style;
use galley_contract::{TaskId, one_line};
use galley_engine::{Activity, ActivityKind};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use jiff::Timestamp;

use super::style::{CAUTION, FAINT, STRONG, paint};
use super::{table, words};

/// The last line of the terminal, while a step runs. The log has to write above it.
static SPINNER: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn lock_spinner() -> MutexGuard<'static, Option<ProgressBar>> {
    SPINNER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes a line to stderr from any thread, above the spinner if there is one.
pub fn note_above(line: &str) {
    let spinner = lock_spinner().clone();
    match spinner {
        Some(spinner) => spinner.suspend(|| super::note(line)),
        None => super::note(line),
    }
}

/// Follows one task.
pub struct Progress {
    write: fn(&str),
    started: OnceLock<Timestamp>,
}

impl Progress {
    /// Its lines go to `write`.
    pub fn new(write: fn(&str)) -> Self {
        Self {
            write,
            started: OnceLock::new(),
        }
    }

    pub fn show(&self, activity: &Activity) {
        let elapsed = activity
            .at
            .duration_since(*self.started.get_or_init(|| activity.at))
            .as_secs();
        let line = styled(
            &paint(FAINT, format!("{:>7}  ", words::duration(elapsed))),
            activity,
        );

        if matches!(activity.kind, ActivityKind::Step | ActivityKind::Outcome) {
            self.finish();
        }
        // `write` must not log, because the log would wait for the suspended spinner.
        let spinner = lock_spinner().clone();
        match spinner {
            Some(spinner) => spinner.suspend(|| (self.write)(&line)),
            None => (self.write)(&line),
        }
        let stderr = std::io::stderr();
        let is_lively = stderr.is_terminal()
            && anstream::AutoStream::choice(&stderr) != anstream::ColorChoice::Never;
        if activity.kind == ActivityKind::Step && is_lively {
            *lock_spinner() = Some(spinner_for(activity));
        }
    }

    pub fn has_shown_anything(&self) -> bool {
        self.started.get().is_some()
    }

    pub fn finish(&self) {
        if let Some(spinner) = lock_spinner().take() {
            spinner.finish_and_clear();
        }
    }
}

fn spinner_for(step: &Activity) -> ProgressBar {
    let began = step.at;
    let elapsed = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
        // Writing to memory cannot fail.
        let _ = out.write_str(&words::duration(
            Timestamp::now().duration_since(began).as_secs(),
        ));
    };
    let style = ProgressStyle::with_template("      {spinner}  {for}  {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    let spinner = ProgressBar::new_spinner()
        .with_style(style.with_key("for", elapsed))
        .with_message(one_line(&step.text, 200));
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

/// A line of a daemon's log, which mixes tasks and leaves out what their agents do.
pub fn log(task: Option<&TaskId>, activity: &Activity) {
    if activity.kind != ActivityKind::Agent {
        let time = words::local(activity.at, "%F %T");
        let task = task.map(|id| format!("{id}  ")).unwrap_or_default();
        super::note(&styled(
            &format!("{}  {task}", paint(FAINT, time)),
            activity,
        ));
    }
}

fn styled(lead: &str, activity: &Activity) -> String {
    let (indent, style) = match activity.kind {
        ActivityKind::Step => ("", Style::new()),
        ActivityKind::Agent => ("  ", FAINT),
        ActivityKind::Note => ("  ", Style::new()),
        ActivityKind::Warning => ("  ", CAUTION),
        ActivityKind::Outcome => ("", STRONG),
    };
    table::hang(
        &format!("{lead}{indent}"),
        &paint(style, activity.text.trim_end()),
    )
}
