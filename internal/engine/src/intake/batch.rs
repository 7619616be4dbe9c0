//! Checking several task files against each other.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use galley_config::{Diagnostic, Document, Report, Task};
use galley_contract::TaskId;

use super::dependencies::{self, Together};
use super::validate::earlier_admission;
use super::{TaskSource, ValidatedTask, id_in_use, inspect, uncommitted_warning};
use crate::services::Services;
use crate::{Result, schedules};

/// Tasks that have no faults, alone or together, and whose ids are free.
#[derive(Debug, Clone)]
pub struct Batch {
    pub(crate) tasks: Vec<(TaskSource, ValidatedTask)>,
    /// Each warning about them, once.
    pub warnings: Report,
}

impl Batch {
    pub(crate) fn check(services: &Services, sources: &[TaskSource]) -> Result<Self> {
        let (documents, together) = parse_together(services, sources);
        let mut report = Report::default();
        let mut tasks = Vec::new();
        for (source, mut document) in sources.iter().zip(documents) {
            if let Some(message) = taken_id(services, source, &document)? {
                document.error("id", message, "Give this one another `id`, or leave it out");
            }
            dependencies::warn_of_unknown(services, &together, &mut document);
            let (validated, faults) = inspect(services, source, document, None)?;
            report.extend(faults);
            tasks.extend(validated.map(|validated| (source.clone(), validated)));
        }
        report.extend(unseen_changes(services, &tasks, sources)?);
        // A faulty profile or a missing agent would be reported for every task.
        keep_first(&mut report.errors, Diagnostic::to_string);
        keep_first(&mut report.warnings, |warning| warning.message.clone());
        if !report.is_valid() {
            return Err(report.into());
        }
        Ok(Self {
            tasks,
            warnings: report,
        })
    }

    /// The tasks' ids, in the order in which they are queued.
    pub fn ids(&self) -> Vec<TaskId> {
        self.tasks.iter().map(|(_, task)| task.id.clone()).collect()
    }
}

pub(crate) fn validate_all(
    services: &Services,
    sources: &[TaskSource],
    for_queue: bool,
) -> Result<Report> {
    let mut tasks = Vec::new();
    let (documents, _) = parse_together(services, sources);
    let mut report = Report::default();
    for (source, mut document) in sources.iter().zip(documents) {
        if !for_queue && schedules::is_schedule(&services.root, &source.path) {
            report.extend(schedules::inspect(services, source)?.1);
            continue;
        }
        if let Some(message) = taken_id(services, source, &document)? {
            let fix = "To queue this file as a new task, give it another `id`";
            document.warn("id", message, fix);
        }
        let earlier = earlier_admission(services, source);
        let (validated, faults) = inspect(services, source, document, earlier.as_deref())?;
        report.extend(faults);
        tasks.extend(validated.map(|validated| (source.clone(), validated)));
    }
    if for_queue {
        report.extend(unseen_changes(services, &tasks, sources)?);
    }
    Ok(report)
}

/// A warning for each repository whose checkout has changes that its tasks will not see.
fn unseen_changes(
    services: &Services,
    tasks: &[(TaskSource, ValidatedTask)],
    sources: &[TaskSource],
) -> Result<Report> {
    let mut repos = HashSet::new();
    let mut report = Report::default();
    for (_, task) in tasks {
        if repos.insert(&task.admitted.repo) {
            report.extend(uncommitted_warning(services, task, sources)?);
        }
    }
    Ok(report)
}

/// Each source's document, with an error where it shares an id or a cycle with the others.
fn parse_together(services: &Services, sources: &[TaskSource]) -> (Vec<Document<Task>>, Together) {
    let mut documents: Vec<_> = sources.iter().map(TaskSource::parse).collect();
    let tasks = documents.iter().flat_map(|document| &document.value);
    let together: Together = tasks
        .filter_map(|task| Some((task.id.clone()?, task.depends_on.clone())))
        .collect();
    let mut owners: HashMap<TaskId, &Path> = HashMap::new();
    for (source, document) in sources.iter().zip(&mut documents) {
        let Some(id) = id_of(document) else { continue };
        let owner = *owners.entry(id.clone()).or_insert(&source.path);
        if owner != source.path {
            let message = format!("{} has the id {id} too", owner.display());
            document.error("id", message, "Give each task its own `id`");
        }
        dependencies::check_cycles(services, &together, document);
    }
    (documents, together)
}

/// Says which task of the root has the document's id, if one has.
fn taken_id(
    services: &Services,
    source: &TaskSource,
    document: &Document<Task>,
) -> Result<Option<String>> {
    id_of(document).map_or(Ok(None), |id| id_in_use(services, &id, &source.path))
}

fn id_of(document: &Document<Task>) -> Option<TaskId> {
    document.value.as_ref()?.id.clone()
}

fn keep_first(faults: &mut Vec<Diagnostic>, key: impl Fn(&Diagnostic) -> String) {
    let mut seen = HashSet::new();
    faults.retain(|fault| seen.insert(key(fault)));
}
