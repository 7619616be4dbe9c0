//! Small pieces that several pages use.

use galley_contract::{one_line, printable};
use galley_engine::{Summary, TaskState};
use jiff::Timestamp;
use maud::{Markup, html};

use crate::words;

/// A colour with a shape of its own, so that nothing is told by colour alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Caution,
    Busy,
    Waiting,
    Quiet,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Caution => "caution",
            Self::Busy => "busy",
            Self::Waiting | Self::Quiet => "quiet",
        }
    }

    pub fn icon(self) -> Markup {
        let shape = match self {
            Self::Good => "M5.2 8.3l2 2 3.6-4.2",
            Self::Bad => "M5.8 5.8l4.4 4.4m0-4.4l-4.4 4.4",
            Self::Caution => "M8 4.8v3.8m0 2.5v.1",
            Self::Busy => "M8 1.25A6.75 6.75 0 0 1 14.75 8",
            Self::Waiting => "M8 4.8V8l2.2 1.4",
            Self::Quiet => "M5.4 8h5.2",
        };
        html! {
            svg class={ "icon " (self.class()) } viewBox="0 0 16 16" aria-hidden="true" {
                circle cx="8" cy="8" r="6.75" {}
                path d=(shape) {}
            }
        }
    }

    pub fn badge(self, text: &str) -> Markup {
        html! { span class={ "badge " (self.class()) } { (text) } }
    }
}

/// A task's state, as a word and a colour.
pub struct StatusLabel {
    pub tone: Tone,
    pub label: &'static str,
}

impl StatusLabel {
    pub fn of(task: &Summary) -> Self {
        let (tone, label) = match task.state() {
            TaskState::Draft => (Tone::Quiet, "Draft"),
            TaskState::Queued => (Tone::Waiting, "Queued"),
            TaskState::Blocked => (Tone::Caution, "Blocked"),
            TaskState::Running => (Tone::Busy, "Running"),
            TaskState::Landing => (Tone::Busy, "Landing"),
            TaskState::Interrupted => (Tone::Caution, "Interrupted"),
            TaskState::Question => (Tone::Caution, "Has a question"),
            TaskState::TakenOver => (Tone::Caution, "Taken over"),
            TaskState::Decision => (Tone::Caution, "Needs a decision"),
            TaskState::Failed => (Tone::Bad, "Failed"),
            TaskState::Cancelled => (Tone::Quiet, "Cancelled"),
            TaskState::Accepted => (Tone::Good, "Accepted"),
            TaskState::NotLanded => (Tone::Caution, "Not landed"),
            TaskState::PullRequestOpen => (Tone::Good, "Pull request open"),
            TaskState::PullRequestBlocked => (Tone::Caution, "Pull request blocked"),
            TaskState::Merged => (Tone::Good, "Merged"),
            TaskState::Closed => (Tone::Quiet, "Closed"),
            TaskState::Archived => (Tone::Quiet, "Archived"),
        };
        Self { tone, label }
    }

    pub fn badge(&self) -> Markup {
        self.tone.badge(self.label)
    }
}

/// Whether a process is at work on the task, so that a clock may run.
pub fn is_working(task: &Summary) -> bool {
    matches!(task.state(), TaskState::Running | TaskState::Landing)
}

/// A message that stands across the page.
pub fn notice(id: &str, tone: Tone, content: Markup) -> Markup {
    html! { div id=(id) class={ "notice " (tone.class()) } { (tone.icon()) div { (content) } } }
}

/// The goal's first paragraph. A file that could not be read has only its id.
pub fn title(task: &Summary, width: usize) -> String {
    let first = task
        .goal
        .trim()
        .split("\n\n")
        .next()
        .filter(|goal| !goal.is_empty());
    one_line(first.unwrap_or(task.id.as_str()), width)
}

/// Text from anyone, with what stands between backticks on one line as code.
pub fn prose(text: &str) -> Markup {
    html! { @for line in printable(text.trim()).split_inclusive('\n') { (prose_line(line)) } }
}

fn prose_line(line: &str) -> Markup {
    let pieces: Vec<&str> = line.split('`').collect();
    let mut spans = pieces.iter().skip(1).step_by(2);
    if pieces.len().is_multiple_of(2) || spans.any(|span| span.is_empty()) {
        return html! { (line) };
    }
    html! { @for (number, piece) in pieces.iter().enumerate() {
        @if number % 2 == 1 { code { (piece) } } @else { (piece) }
    } }
}

pub fn ago(then: Timestamp) -> Markup {
    html! { @if then != Timestamp::UNIX_EPOCH {
        time datetime=(then) title=(words::local(then, "%F %T")) { (words::ago(then)) }
    } }
}

/// The script keeps it counting.
pub fn stopwatch(since: Timestamp) -> Markup {
    html! {
        time.stopwatch datetime=(since) {
            (words::duration(Timestamp::now().duration_since(since).as_secs()))
        }
    }
}

pub fn card(id: &str, title: &str, aside: Markup, body: Markup) -> Markup {
    html! { section.card id=(id) { header { h2 { (title) } span.aside { (aside) } } (body) } }
}

pub fn bullets<T: ToString>(title: &str, items: &[T]) -> Markup {
    html! { @if !items.is_empty() {
        h3 { (title) }
        ul.bullets { @for item in items { li.text { (prose(&item.to_string())) } } }
    } }
}
