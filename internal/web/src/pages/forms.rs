//! The forms behind the buttons. Each says what it will do before it does it.

use galley_contract::{Status, TaskId};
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
    explanation: "Ends the task's processes and saves its work. A requeue goes on from there.",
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
const DISMISS: Form = Form {
    action: "dismiss",
    button: "Dismiss",
    explanation: "This only records your ruling. Requeue or approve the task to go on.",
    text: Text::Required("Why is it no fault? Reviewers are shown this."),
    confirm: "Dismiss the finding",
};

pub fn task_actions(task: &TaskView) -> Markup {
    let id = &task.summary.id;
    let form_for = |action: &Action| match action {
        Action::Answer => Some(ANSWER),
        Action::Tell => Some(TELL),
        Action::Submit => Some(SUBMIT),
        Action::Take => None,
        Action::Revise => Some(REVISE),
        Action::Approve => Some(APPROVE),
        Action::Requeue if task.summary.status == Status::Draft => Some(QUEUE),
        Action::Requeue => Some(REQUEUE),
        Action::Cancel => Some(CANCEL),
        Action::Archive => Some(ARCHIVE),
        // Each finding has a form of its own.
        Action::Dismiss | Action::Land => None,
    };
    let shown =
        html! { @if let Some(tree) = &task.tree { input type="hidden" name="tree" value=(tree); } };
    html! { div.actions { @for form in task.actions.iter().filter_map(form_for) {
        (form.render(form.action, id, &shown))
    } } }
}

pub fn dismiss(task: &TaskId, finding: &FindingView) -> Markup {
    let which = html! { input type="hidden" name="finding" value=(finding.id); };
    DISMISS.render(&format!("dismiss-{}", finding.id), task, &which)
}

impl Form {
    fn render(&self, id: &str, task: &TaskId, hidden: &Markup) -> Markup {
        html! { details.action id=(id) name="action" {
            summary.button { (self.button) }
            form method="post" action={ "/tasks/" (task) "/actions/" (self.action) } {
                @match self.text {
                    Text::None => {}
                    Text::Optional(label) => label {
                        (label) " " span.muted { "(optional)" } textarea name="text" rows="2" {}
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
                button.button.primary { (self.confirm) }
                (hidden)
            }
        } }
    }
}
