//! Turning a planner's answer into task files, and finding its faults.

use std::collections::HashSet;

use galley_config::{CriterionSpec, Diagnostic, Task};
use galley_contract::{
    Folder, PlanAnswer, PlannedTask, TaskId, count, is_unprintable, one_line, some_of,
};
use galley_review::redact;
use galley_store::Root;
use galley_vcs::Repo;

use super::{DraftView, MAX_TASKS, source_of};
use crate::services::Services;
use crate::{Result, intake, view};

/// The valid tasks of an answer, and what is wrong with the others.
#[derive(Default)]
pub(super) struct Drafts {
    /// Each comes after those that it depends on.
    valid: Vec<(TaskId, Task)>,
    /// They name each task as the planner did.
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
}

/// One task of the answer.
struct Candidate<'a> {
    planned: &'a PlannedTask,
    /// The planner's id, or the nearest one that is valid and free.
    id: TaskId,
}

impl Drafts {
    pub fn check(
        services: &Services,
        repo: &Repo,
        template: &Task,
        answer: &PlanAnswer,
    ) -> Result<Self> {
        let mut drafts = Self::default();
        if answer.tasks.len() > MAX_TASKS {
            let tasks = count(answer.tasks.len(), "task");
            let fault = format!("the plan has {tasks}, and at most {MAX_TASKS} are allowed");
            drafts.faults.push(fault);
            return Ok(drafts);
        }
        let candidates = assign_ids(services, repo, answer)?;
        let mut sound = Vec::new();
        let mut faulty = Vec::new();
        for candidate in &candidates {
            let mut faults = Vec::new();
            let task = candidate.task(template, &candidates, &mut faults);
            let source = source_of(format!("{}.yaml", candidate.id).as_ref(), &task);
            let document = source.parse();
            // What is shown and kept is the task as its file reads back.
            let task = document.value.clone().unwrap_or(task);
            let (_, report) = intake::inspect(services, &source, document, None)?;
            faults.extend(report.errors.iter().map(describe));
            let label = candidate.label();
            if faults.is_empty() {
                let warnings = report.warnings.iter().map(describe);
                let warnings = warnings.map(|warning| format!("{}: {warning}", candidate.id));
                drafts.warnings.extend(warnings);
                sound.push((candidate, task));
            } else {
                faulty.push(&candidate.id);
            }
            let faults = faults
                .iter()
                .map(|fault| format!("{label}: {}", redact(fault)));
            drafts.faults.extend(faults);
        }
        drafts.put_in_order(sound, faulty);
        Ok(drafts)
    }

    /// Takes the tasks in an order in which they can run. Those that never can are faults.
    fn put_in_order<'a>(
        &mut self,
        mut rest: Vec<(&'a Candidate, Task)>,
        mut faulty: Vec<&'a TaskId>,
    ) {
        loop {
            let is_met = |id: &TaskId| self.valid.iter().any(|(own, _)| own == id);
            let is_ready = |task: &Task| task.depends_on.iter().all(is_met);
            let is_doomed = |task: &Task| task.depends_on.iter().any(|id| faulty.contains(&id));
            if let Some(index) = rest.iter().position(|(_, task)| is_ready(task)) {
                let (candidate, task) = rest.remove(index);
                self.valid.push((candidate.id.clone(), task));
            } else if let Some(index) = rest.iter().position(|(_, task)| is_doomed(task)) {
                let (candidate, _) = rest.remove(index);
                let label = candidate.label();
                self.faults
                    .push(format!("{label}: it depends on a task that has errors"));
                faulty.push(&candidate.id);
            } else {
                break;
            }
        }
        if !rest.is_empty() {
            let labels = some_of(rest.iter().map(|(it, _)| it.label()), MAX_TASKS);
            let fault = "`depends_on` leads round in a cycle, so none of these could start";
            self.faults.push(format!("{labels}: {fault}"));
        }
    }

    /// Writes the valid tasks to `tasks/draft`.
    pub fn write(&self, root: &Root) -> Result<Vec<DraftView>> {
        let mut written = Vec::new();
        for (id, task) in &self.valid {
            let name = format!("{id}.yaml");
            let content = source_of(name.as_ref(), task).content;
            let place = root.add_task_file(Folder::Draft, &name, &content)?;
            written.push(DraftView {
                id: id.clone(),
                file: root.file(&place),
                goal: task.goal.clone(),
                acceptance_criteria: task.criteria(),
                depends_on: task.depends_on.clone(),
                allowed_paths: task.scope.allowed_paths.clone(),
            });
        }
        Ok(written)
    }
}

fn describe(fault: &Diagnostic) -> String {
    format!("{} ({})", fault.message, fault.fix)
}

/// The planner cannot know which ids are in use, so a clash is not its fault.
fn assign_ids<'a>(
    services: &Services,
    repo: &Repo,
    answer: &'a PlanAnswer,
) -> Result<Vec<Candidate<'a>>> {
    // A file system may take two names that differ only in case for one.
    let mut taken = HashSet::new();
    for task in view::list(services)? {
        taken.insert(task.id.as_str().to_lowercase());
        taken.insert(TaskId::from_file_name(&task.file).as_str().to_lowercase());
    }
    let mut candidates = Vec::new();
    for planned in &answer.tasks {
        let is_free = |id: &TaskId| !taken.contains(&id.as_str().to_lowercase());
        let wanted = match planned.id.trim() {
            "" => &planned.goal,
            id => id,
        };
        let id = intake::id_for_goal(&services.root, wanted, repo, is_free);
        taken.insert(id.as_str().to_lowercase());
        candidates.push(Candidate { planned, id });
    }
    Ok(candidates)
}

impl Candidate<'_> {
    /// What the planner calls it.
    fn label(&self) -> String {
        match self.planned.id.trim() {
            "" => self.id.to_string(),
            id => one_line(id, 100),
        }
    }

    fn is_called(&self, name: &str) -> bool {
        !name.trim().is_empty() && self.planned.id.trim().eq_ignore_ascii_case(name.trim())
    }

    /// Its task file. The faults that only a plan can have are added to `faults`.
    fn task(&self, template: &Task, plan: &[Candidate], faults: &mut Vec<String>) -> Task {
        let planned = self.planned;
        let mut task = template.clone();
        task.id = Some(self.id.clone());
        task.goal = planned.goal.trim().to_owned();
        task.scope.allowed_paths.clone_from(&planned.allowed_paths);
        if plan.iter().filter(|it| it.is_called(&planned.id)).count() > 1 {
            faults.push("another task has the same `id`".to_owned());
        }
        if planned.acceptance_criteria.is_empty() {
            faults.push("it has no `acceptance_criteria`".to_owned());
        }
        for criterion in &planned.acceptance_criteria {
            let check = criterion.check.as_deref().unwrap_or_default().trim();
            // The user agrees to a command by reading it, so it must be just what a screen shows.
            if check.contains(|it| is_unprintable(it) && !matches!(it, '\n' | '\t')) {
                faults.push("a `check` holds a control character".to_owned());
            }
            task.acceptance_criteria.push(CriterionSpec {
                text: criterion.text.trim().to_owned(),
                check: (!check.is_empty()).then(|| check.to_owned()),
                ..CriterionSpec::default()
            });
        }
        for name in &planned.depends_on {
            match plan.iter().find(|other| other.is_called(name)) {
                Some(other) if task.depends_on.contains(&other.id) => {}
                Some(other) => task.depends_on.push(other.id.clone()),
                None => faults.push(format!(
                    "`depends_on` names {:?}, which is no task of this plan",
                    one_line(name, 100)
                )),
            }
        }
        task
    }
}
