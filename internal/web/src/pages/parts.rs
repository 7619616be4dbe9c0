//! Small pieces that several pages use.

use galley_contract::{Status, one_line, printable, some_of};
use galley_engine::{PrView, Summary};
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

/// A task's status, as it matters to its owner.
pub struct StatusLabel {
    pub tone: Tone,
    pub label: &'static str,
}

impl StatusLabel {
    pub fn of(task: &Summary) -> Self {
        let (tone, label) = match task.status {
            Status::Failed if task.is_cancelled() => (Tone::Quiet, "Cancelled"),
            Status::Failed => (Tone::Bad, "Failed"),
            Status::NeedsSupervisorReview => match task.error.as_ref().map(|error| error.kind) {
                Some(galley_contract::FailureKind::Question) => (Tone::Caution, "Has a question"),
                Some(galley_contract::FailureKind::Taken) => (Tone::Caution, "Taken over"),
                _ => (Tone::Caution, "Needs a decision"),
            },
            Status::Running if task.is_landing() => (Tone::Busy, "Landing"),
            Status::Running => (Tone::Busy, "Running"),
            Status::Queued => (Tone::Waiting, "Queued"),
            Status::PrOpened if task.needs_person() => (Tone::Caution, "Pull request blocked"),
            Status::PrOpened => (Tone::Good, "Pull request open"),
            Status::Accepted if task.needs_person() => (Tone::Caution, "Not landed"),
            Status::Accepted => (Tone::Good, "Accepted"),
            Status::Merged => (Tone::Good, "Merged"),
            Status::Closed => (Tone::Quiet, "Closed"),
            Status::Draft => (Tone::Quiet, "Draft"),
            Status::Archived => (Tone::Quiet, "Archived"),
        };
        Self { tone, label }
    }

    pub fn badge(&self) -> Markup {
        self.tone.badge(self.label)
    }
}

/// Why a task waits, or why it stopped.
pub fn reason(task: &Summary) -> Option<String> {
    let of_pr = |pr: &PrView| {
        let mut reasons = Vec::new();
        if !pr.failing_checks.is_empty() {
            let failing = some_of(&pr.failing_checks, 5);
            reasons.push(format!("Failing on the pull request: {failing}."));
        }
        if pr.conflicts {
            reasons.push("It conflicts with its base.".to_owned());
        }
        reasons.join(" ")
    };
    match task.status {
        Status::Queued => task.waiting.as_ref().map(|why| format!("Waiting: {why}")),
        Status::Failed | Status::NeedsSupervisorReview => {
            task.error.as_ref().map(|error| error.message.clone())
        }
        Status::Accepted => task.why_not_landed(),
        Status::PrOpened if task.needs_person() => task.pr.as_ref().map(of_pr),
        _ => None,
    }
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

pub fn repo_name(task: &Summary) -> Option<String> {
    Some(printable(
        &task.repo.as_ref()?.file_name()?.to_string_lossy(),
    ))
}

/// Text from anyone, with what stands between backticks as code.
pub fn prose(text: &str) -> Markup {
    let text = printable(text.trim());
    let pieces: Vec<&str> = text.split('`').collect();
    let is_span = |piece: &&str| !piece.is_empty() && !piece.contains('\n');
    if pieces.len().is_multiple_of(2) || !pieces.iter().skip(1).step_by(2).all(is_span) {
        return html! { (text) };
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
