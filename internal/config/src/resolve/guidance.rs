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
    let mut guidance = Vec::new();
    for (label, value) in labelled {
        if let Some(value) = value {
            guidance.push(format!("{label}: {value}"));
        }
    }
    for (is_set, when) in stops {
        if is_set {
            guidance.push(format!("Answer hard_stop if {when}."));
        }
    }
    for decision in &task.decisions {
        guidance.push(format!("Already decided: {}", prose(decision)));
    }
    for risk in &task.risks {
        guidance.push(format!("Known risk: {}", prose(risk)));
    }
    guidance
}

pub(super) fn for_reviewers(profiles: &Profiles) -> Vec<String> {
    let mut guidance = Vec::new();
    if profiles.quality(|layer| layer.evidence_requirements.file_line_references) == Some(true) {
        guidance.push("Cite a file and line for each claim.".to_owned());
    }
    if profiles.quality(|layer| layer.evidence_requirements.command_outputs) == Some(true) {
        guidance.push("Cite command output for each claim about behaviour.".to_owned());
    }
    guidance
}
