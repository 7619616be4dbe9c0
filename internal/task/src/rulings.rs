//! What a person's ruling does to a task.

use galley_contract::{FindingId, OrLog};

use crate::{Approval, Lifecycle, Task};

impl Task {
    pub(crate) fn approve(&mut self, approval: Approval) {
        self.lifecycle = Lifecycle::Running;
        self.approval = Some(approval);
        self.questions.close(None);
        self.instructions.mark_heard();
        self.work.sync = None;
    }

    /// Closes a finding, and corrects the reason for a stop that calls it open.
    pub(crate) fn dismiss(&mut self, id: FindingId, reason: &str, by: &str) {
        let ledger = &mut self.review.ledger;
        ledger.dismiss(id, reason, by).or_log("replay a dismissal");
        let Lifecycle::Stopped(failure) = &mut self.lifecycle else {
            return;
        };
        let Some(finding) = ledger.findings().iter().find(|it| it.id == id) else {
            return;
        };
        let name = format!("{finding} ({})", finding.severity);
        let correct = |line: &str| match line.split_once(&name) {
            Some((before, _)) => format!("{before}{name} has been dismissed since."),
            None => line.to_owned(),
        };
        let lines: Vec<String> = failure.message.lines().map(correct).collect();
        failure.message = lines.join("\n");
    }
}
