//! `galley plan`: a read-only agent splits a goal into drafts.
//!
//! The `planner` is asked in a scratch checkout. `drafts` checks its answer as any task file is
//! checked, and writes the tasks that pass. Queueing them is a request like any other.

mod drafts;
mod planner;

use std::path::{Path, PathBuf};

use galley_config::{CriterionSpec, Report, Task};
use galley_contract::{
    ActivityKind, CommitId, Criterion, Error, PlanAnswer, PlanRequest, TaskId, Usage, count,
};
use galley_vcs::Repo;
use serde::Serialize;

use self::drafts::Drafts;
use self::planner::Planner;
use crate::intake::{self, ValidatedTask};
use crate::services::Services;
use crate::{DaemonControl, Result, TaskOverrides, TaskSource};

/// More tasks than this are more than a person will read before agreeing to them.
const MAX_TASKS: usize = 50;

/// What to plan, and with whom.
#[derive(Debug, Clone, Default)]
pub struct PlanOptions {
    /// A goal or a to-do list.
    pub goal: String,
    /// The `cli` that plans, in place of the tasks' executor.
    pub planner: Option<String>,
    /// The tags and the agents that every draft gets.
    pub overrides: TaskOverrides,
}

/// What came of planning.
#[derive(Debug, Clone, Serialize)]
pub struct PlanView {
    /// The planner's account of how it split the work.
    pub summary: String,
    /// The commit that it read.
    pub base: CommitId,
    /// The drafts that were written, each after those that it depends on.
    pub tasks: Vec<DraftView>,
    /// Why the rest of the plan, if there is any, was not written.
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
    pub usage: Usage,
    /// The folder that holds the planner's prompts and answers.
    pub evidence: PathBuf,
}

/// One task of a plan, as its file has it.
#[derive(Debug, Clone, Serialize)]
pub struct DraftView {
    pub id: TaskId,
    pub file: PathBuf,
    pub goal: String,
    pub acceptance_criteria: Vec<Criterion>,
    pub depends_on: Vec<TaskId>,
    pub allowed_paths: Vec<String>,
}

pub(crate) fn plan(
    services: &Services,
    folder: &Path,
    options: &PlanOptions,
    control: &DaemonControl,
) -> Result<PlanView> {
    let signal = control.signal();
    let scope = services
        .new_scope()
        .stop_when(move || signal.is_immediate());
    let run = || {
        let repo = Repo::discover(folder, &scope).map_err(|cause| {
            Error::from(cause).hint("Run this in the repository that the plan is for")
        })?;
        let mut template = Task::default();
        options.overrides.apply(&mut template);
        template.scope.cwd = Some(repo.root().to_string_lossy().into_owned());
        let mut trial = try_template(services, &template)?;
        if let Some(cli) = &options.planner {
            let mut planning = template.clone();
            planning.executor = Default::default();
            planning.executor.agent.cli = Some(cli.clone());
            trial = try_template(services, &planning).map_err(|it| it.context("--planner"))?;
        }
        let mut planner = Planner::start(services, &repo, &scope, trial)?;
        let request = planner.request(&options.goal);
        ask_and_write(services, &repo, &template, &mut planner, request)
    };
    run().map_err(|error| {
        if scope.should_stop() {
            Error::transient("the planning was interrupted").hint("Run it again to start afresh")
        } else {
            error
        }
    })
}

/// Checks a stand-in for the drafts, so that nothing is spent on faults that no planner can mend.
/// It also gives the base and the settings that they will have.
fn try_template(services: &Services, template: &Task) -> Result<ValidatedTask> {
    let mut task = template.clone();
    task.goal = "Plan".to_owned();
    task.acceptance_criteria.push(CriterionSpec {
        text: "It is planned".to_owned(),
        check: Some("./check".to_owned()),
        ..CriterionSpec::default()
    });
    let source = source_of(Path::new("(plan)"), &task);
    intake::validate(services, &source, None).map_err(|error| {
        // The user has no such file, so its lines would mean nothing.
        let faults = error.find_source::<Report>().map(|report| &report.errors);
        match faults.and_then(|faults| faults.iter().find(|fault| fault.file == "(plan)")) {
            Some(fault) => Error::invalid(&fault.message).hint(&fault.fix),
            None => error,
        }
    })
}

fn source_of(path: &Path, task: &Task) -> TaskSource {
    TaskSource {
        path: path.to_owned(),
        content: format!("# Drafted by `galley plan`.\n{}", task.to_yaml()).into_bytes(),
        origin: None,
    }
}

/// Asks once, and once more if the answer has faults. Whatever is valid then is written.
fn ask_and_write(
    services: &Services,
    repo: &Repo,
    template: &Task,
    planner: &mut Planner,
    mut request: PlanRequest,
) -> Result<PlanView> {
    let check = |answer: &PlanAnswer| Drafts::check(services, repo, template, answer);
    let mut answer = planner.ask(&request)?;
    request.faults = match &answer {
        Ok(answer) => check(answer)?.faults,
        Err(fault) => vec![fault.clone()],
    };
    let mut last_fault = None;
    if !request.faults.is_empty() {
        let faults = count(request.faults.len(), "error");
        let text = format!("The plan has {faults}, so it goes back to the planner");
        services.reporter.emit(None, ActivityKind::Step, &text);
        request.previous = answer.clone().ok();
        // The first answer has been paid for, and a second that fails must not lose its valid part.
        match (planner.ask(&request), answer.is_ok()) {
            (Ok(Ok(second)), _) => answer = Ok(second),
            (Ok(Err(fault)), true) => last_fault = Some(format!("its second answer: {fault}")),
            (Err(error), true) => last_fault = Some(error.to_string()),
            (second, false) => answer = second?,
        }
    }
    let answer = answer.map_err(|fault| {
        let message = format!("the planner gave no usable answer in two tries: {fault}");
        Error::internal(message).hint(planner.evidence_hint())
    })?;
    // Ids are chosen and taken in one step, whoever else is writing drafts.
    let _lock = services.root.lock("drafts")?;
    let mut drafts = check(&answer)?;
    drafts.faults.extend(last_fault);
    Ok(PlanView {
        summary: galley_review::redact(answer.summary.trim()).into_owned(),
        base: planner.base.clone(),
        tasks: drafts.write(&services.root)?,
        faults: drafts.faults,
        warnings: drafts.warnings,
        usage: planner.usage,
        evidence: planner.evidence.clone(),
    })
}
