//! Who has really run for a task, which a fallback may make differ from its settings.

use galley_contract::Role;
use serde::Serialize;

use crate::{AgentRun, Task};

/// One agent in one role.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Participant {
    pub role: Role,
    /// A reviewer's name, or else the role's.
    pub name: String,
    pub cli: String,
    pub model: Option<String>,
    /// For a fallback, the agent whose place it took.
    pub stands_in_for: Option<String>,
}

impl Task {
    pub(crate) fn note_participant(&mut self, run: &AgentRun) {
        let participant = Participant {
            role: run.role,
            name: run.name.trim_matches(['(', ')']).to_owned(),
            cli: run.cli.clone(),
            model: run.model.clone(),
            stands_in_for: run.stands_in_for.clone(),
        };
        if !self.participants.contains(&participant) {
            self.participants.push(participant);
        }
    }

    /// A program that both wrote and reviewed, if there is one. An unnamed command could be anyone's.
    pub fn vendor_on_both_sides(&self) -> Option<&str> {
        let in_roles = |roles: &'static [Role]| {
            let all = self.participants.iter();
            all.filter(|it| roles.contains(&it.role))
                .map(|it| it.cli.as_str())
        };
        let has_reviewed =
            |cli: &str| in_roles(&[Role::Supervisor, Role::Reviewer]).any(|other| other == cli);
        in_roles(&[Role::Executor]).find(|cli| *cli != "command" && has_reviewed(cli))
    }
}
