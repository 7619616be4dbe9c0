//! The forms behind the buttons. Each says what it will do before it does it.

use galley_contract::Status;
use galley_engine::{Action, FindingView, TaskView};
use maud::{Markup, html};

enum Text {
    None,
    Optional(&'static str),
    Required(&'static str),
    /// A required text, with a box to tick if it cannot wait.
    Urgent(&'static str),
}

struct Form {
    action: &'static str,
    button: &'static str,
    explanation: &'static str,
    text: Text,
    confirm: &'static str,
}

const ANSWER: Form = Form {
    action: "answer",
    button: "Answer",
    explanation: "The executor goes on with the same attempt, and the reviewers see the question \
        with your answer.",
    text: Text::Required("Your answer"),
    confirm: "Send the answer",
};
const TELL: Form = Form {
    action: "tell",
    button: "Tell",
    explanation: "The executor gets this once its present run has ended, and the supervisor checks \
        it like a criterion.",
    text: Text::Urgent("What should the executor do?"),
    confirm: "Send the instruction",
};
const SUBMIT: Form = Form {
    action: "submit",
    button: "Submit",
    explanation: "Queues the worktree's files for checks and review. No executor runs.",
    text: Text::Optional("The commit message"),
    confirm: "Submit the files",
};
const REVISE: Form = Form {
    action: "revise",
    button: "Request a revision",
    explanation: "The executor goes on from its saved work, and the supervisor checks your \
        request like a criterion.",
    text: Text::Required("What should change?"),
    confirm: "Queue the revision",
};
const APPROVE: Form = Form {
    action: "approve",
    button: "Approve",
    explanation: "Commits the last submission on your authority, over open findings and failing \
        checks. Forbidden paths and secrets still stop it. Later edits in the worktree are saved, \
        but not committed.",
    text: Text::Optional("Why, for the record"),
    confirm: "Approve and commit",
};
const REQUEUE: Form = Form {
    action: "requeue",
    button: "Requeue",
    explanation: "Reads the task file again and goes on from the saved work, with a new loop \
        budget.",
    text: Text::Optional("Why, for the record"),
    confirm: "Requeue the task",
};
const QUEUE: Form = Form {
    action: "requeue",
    button: "Queue",
    explanation: "Validates the draft and puts it in the queue.",
    text: Text::None,
    confirm: "Queue the task",
};
const CANCEL: Form = Form {
    action: "cancel",
    button: "Cancel",
    explanation: "Ends the task's processes and saves its work. A requeue goes on from there. If it \
        is a revision that has not begun, the task stays accepted.",
    text: Text::None,
    confirm: "Cancel the task",
};
const ARCHIVE: Form = Form {
    action: "archive",
    button: "Archive",
    explanation: "Removes the worktree and puts the task away. Its branch, saved work and \
        evidence stay.",
    text: Text::None,
    confirm: "Archive the task",
};
const RESTORE: Form = Form {
    action: "requeue",
    button: "Restore",
    explanation: "Takes the task out of the archive, accepted as it was. An agent runs only if its \
        file asks for something new.",
    text: Text::None,
    confirm: "Restore the task",
};
const LAND: Form = Form {
    action: "land",
    button: "Land",
    explanation: "Puts the change on the branch that it started from, after the tasks that it \
        depends on. If that branch has moved, the checks run again, and a conflict goes to the \
        executor. Edits that you have not committed are never overwritten.",
    text: Text::None,
    confirm: "Land the task",
};
const COMMENTS: Form = Form {
    action: "revise",
    button: "Send the comments",
    explanation: "The executor gets the comments as one request, and the supervisor checks it like \
        a criterion.",
    text: Text::Optional("Anything else"),
    confirm: "Send as one request",
};
const DISMISS: Form = Form {
    action: "dismiss",
    button: "Dismiss",
    explanation: "This only records your ruling. Requeue or approve the task to go on.",
    text: Text::Required("Why is it not a problem? Reviewers are shown this."),
    confirm: "Dismiss the finding",
};

pub fn task_actions(task: &TaskView) -> Markup {
    let form_for = |action: &Action| match action {
        Action::Answer => Some(ANSWER),
        Action::Tell => Some(TELL),
        Action::Submit => Some(SUBMIT),
        Action::Take => None,
        Action::Revise => Some(REVISE),
        Action::Approve => Some(APPROVE),
        Action::Requeue if task.summary.status == Status::Draft => Some(QUEUE),
        Action::Requeue if task.summary.accepted => Some(RESTORE),
        Action::Requeue => Some(REQUEUE),
        Action::Cancel => Some(CANCEL),
        Action::Archive => Some(ARCHIVE),
        Action::Land => Some(LAND),
        // Each finding has a form of its own.
        Action::Dismiss => None,
    };
    html! { div.actions { @for form in task.actions.iter().filter_map(form_for) {
        (form.render(form.action, task, html! {}))
    } } }
}

pub fn dismiss(task: &TaskView, finding: &FindingView) -> Markup {
    let which = html! { input type="hidden" name="finding" value=(finding.id); };
    DISMISS.render(&format!("dismiss-{}", finding.id), task, which)
}

/// The form that sends comments on the diff, if the task can take a request. The script fills it.
pub fn comments(task: &TaskView) -> Markup {
    let form = if task.actions.contains(&Action::Revise) {
        COMMENTS
    } else if task.actions.contains(&Action::Tell) {
        Form {
            action: TELL.action,
            ..COMMENTS
        }
    } else {
        return html! {};
    };
    html! { div #comment-bar data-task=(task.summary.id) data-tree=[&task.tree] {
        b #comment-count data-own {}
        (form.render("comments", task, html! { ul #comment-list data-own {} }))
    } }
}

/// A button that acts at once, for what is about no one task.
pub fn button(id: &str, address: &str, label: &str, hidden: Markup) -> Markup {
    html! { form.single id=(id) method="post" action=(address) {
        button.button { (label) } output.text {} (hidden)
    } }
}

impl Form {
    /// While the form is open, the script keeps the version and the tree that it was opened on.
    fn render(&self, id: &str, task: &TaskView, more: Markup) -> Markup {
        let version = task.summary.version();
        html! { details.action id=(id) name="action" data-seen=(version) {
            summary.button { (self.button) }
            form method="post" action={ "/tasks/" (task.summary.id) "/actions/" (self.action) } {
                (more)
                @match self.text {
                    Text::None => {}
                    Text::Optional(label) => label {
                        span { (label) " " span.muted { "(optional)" } }
                        textarea name="text" rows="2" {}
                    },
                    Text::Required(label) | Text::Urgent(label) => label {
                        (label) textarea name="text" rows="3" required {}
                    },
                }
                @if let Text::Urgent(_) = self.text {
                    label { span { input type="checkbox" name="now"; " End that run now" } }
                }
                p.muted { (self.explanation) }
                output.text {}
                p.moved role="alert" {
                    "The task has moved on since you opened this form, so the form does nothing. \
                     Close it, and look at the task again."
                }
                button.button.primary { (self.confirm) }
                input type="hidden" name="seen" value=(version);
                @if let Some(tree) = &task.tree { input type="hidden" name="tree" value=(tree); }
            }
        } }
    }
}
