//! The keys that no code enforces, as sentences for the agents.

use super::Profiles;
use crate::Task;
use crate::formats::prose;

pub(super) fn for_executor(task: &Task, profiles: &Profiles) -> Vec<String> {
    let policy = &task.execution_policy;
    let labelled = [
        (
            "Network access",
            profiles.environment(|layer| layer.constraints.network.clone()),
        ),
        (
            "Secrets",
            profiles.environment(|layer| layer.constraints.secrets_policy.clone()),
        ),
        (
            "Destructive commands",
            profiles.environment(|layer| layer.constraints.destructive_commands.clone()),
        ),
        (
            "When a choice is open and nobody can be asked",
            policy.afk_decision_policy.clone(),
        ),
    ];
    let stops = [
        (
            policy.stop_on_destructive_operation,
            "the work needs a destructive operation",
        ),
        (
            policy.stop_on_missing_secret,
            "a secret that the work needs is missing",
        ),
        (
            policy.stop_on_external_service_unavailable,
            "an outside service that the work needs is unavailable",
        ),
    ];
    (labelled
        .into_iter()
        .filter_map(|(label, value)| Some(format!("{label}: {}", value?))))
    .chain(
        stops
            .iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, when)| format!("Answer hard_stop if {when}.")),
    )
    .chain(
        task.decisions
            .iter()
            .map(|decision| format!("Already decided: {}", prose(decision))),
    )
    .chain(
        task.risks
            .iter()
            .map(|risk| format!("Known risk: {}", prose(risk))),
    )
    .collect()
}

pub(super) fn for_reviewers(profiles: &Profiles) -> Vec<String> {
    let wishes = [
        (
            profiles.quality(|layer| layer.evidence_requirements.file_line_references),
            "Cite a file and line for each claim.",
        ),
        (
            profiles.quality(|layer| layer.evidence_requirements.command_outputs),
            "Cite command output for each claim about behaviour.",
        ),
    ];
    wishes
        .into_iter()
        .filter(|(is_set, _)| *is_set == Some(true))
        .map(|(_, wish)| wish.to_owned())
        .collect()
}
