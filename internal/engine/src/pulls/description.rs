//! What a task's pull request says.

use galley_contract::{ExecutorAnswer, TaskId, decode_text, one_line, printable};
use galley_forge::{CriterionReport, Description, Forge, closing_references, template_paths};
use galley_review::redact;
use galley_task::{Attempt, Task};

use galley_vcs::Repo;

use crate::{Result, view};

const MAX_TITLE_CHARS: usize = 120;

/// The first commit's subject, so that a revision does not rename the pull request.
pub(crate) fn title(task: &Task) -> String {
    let first_commit = task
        .attempts
        .split_inclusive(Attempt::was_accepted)
        .next()
        .unwrap_or_default();
    let offered = first_commit
        .iter()
        .rev()
        .filter_map(|attempt| attempt.answer()?.commit_message.as_ref());
    let own = task
        .admitted
        .as_ref()
        .and_then(|admitted| admitted.spec.commit_message.as_ref());
    let mut messages = own.into_iter().chain(offered).chain([&task.goal]);
    let subject = messages.find_map(|message| message.trim().lines().next());
    one_line(&redact(subject.unwrap_or_default()), MAX_TITLE_CHARS)
}

pub(crate) fn description(
    id: &TaskId,
    task: &Task,
    repo: &Repo,
    forge: &dyn Forge,
) -> Result<Description> {
    let criteria = view::criteria(task)
        .into_iter()
        .map(|criterion| CriterionReport {
            text: clean(&criterion.text),
            evidence: clean(&criterion.evidence),
            id: criterion.id,
            status: criterion.status,
        });
    let mut checks = task
        .latest_attempt()
        .and_then(Attempt::checks)
        .unwrap_or_default()
        .to_vec();
    for check in &mut checks {
        check.command = clean(&check.command);
    }
    // There is one account for each commit: that of the attempt which was accepted.
    let accepted = task
        .attempts
        .iter()
        .filter(|attempt| attempt.was_accepted());
    let accounts: Vec<&ExecutorAnswer> = accepted.filter_map(Attempt::answer).collect();
    let mut summaries: Vec<&str> = accounts
        .iter()
        .map(|answer| answer.summary.trim())
        .collect();
    summaries.retain(|summary| !summary.is_empty());
    Ok(Description {
        task: Some(id.clone()),
        template: template(task, repo)?,
        // The goal of an issue's task is not the user's own text.
        closes: match task.issue() {
            Some(number) => vec![forge.closing_reference(number)],
            None => closing_references(&clean(&task.goal)),
        },
        goal: clean(&task.goal),
        summary: summaries.join("\n\n"),
        criteria: criteria.collect(),
        checks,
        proof: task.proof().to_vec(),
        decisions: view::decisions(task)
            .iter()
            .map(|text| clean(text))
            .collect(),
        risks: view::risks(task).iter().map(|text| clean(text)).collect(),
        outside_scope: view::outside_scope(task),
        scope_expansions: accounts
            .iter()
            .flat_map(|answer| answer.scope_expansions.clone())
            .collect(),
        notes: view::notes(task).iter().map(|text| clean(text)).collect(),
        rounds: task.review.ledger.rounds().to_vec(),
        usage: task.usage,
    })
}

/// The repository's template as the base has it, where the executor cannot have written it.
fn template(task: &Task, repo: &Repo) -> Result<String> {
    let Some(base) = &task.work.base else {
        return Ok(String::new());
    };
    let objects = repo.objects()?;
    let tree = objects.tree_of(base)?;
    for path in template_paths().iter().flat_map(|path| path.parse()) {
        if let Some(content) = objects.file(&tree, &path)? {
            return Ok(printable(&decode_text(&content).text));
        }
    }
    Ok(String::new())
}

fn clean(text: &str) -> String {
    redact(text).into_owned()
}
