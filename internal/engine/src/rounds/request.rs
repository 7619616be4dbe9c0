//! What each reviewer is shown.

use galley_contract::{
    ActivityKind, Agent, AnsweredQuestions, CheckResult, Criterion, DiffMode, Exclusion, FileDiff,
    OrLog, PlacedInput, Proof, RepoPath, ReviewBackground, ReviewRequest, SUPERVISOR, Skeleton,
    TreeId, decode_text, digest, head_and_tail, some_of,
};
use galley_review::Look;
use galley_vcs::{Change, Patch, Repo};
use galley_work::ReviewJob;

use super::{Round, RoundRunner};
use crate::Result;

const RULES_FILES: [&str; 3] = [".galley/review.md", "REVIEW.md", ".codereview.md"];
const NOTES_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_RULES_BYTES: usize = 32 << 10;
const LOST_DELTA: &str = "The tree that was last reviewed is gone, or cannot be replayed onto \
                          today's base, so this is a full review.";

/// What every reviewer is told of a change, besides the change itself.
#[derive(Debug, Clone, Default)]
pub(crate) struct Briefing {
    pub goal: String,
    pub criteria: Vec<Criterion>,
    pub answers: Vec<AnsweredQuestions>,
    pub edited_by_hand: Vec<RepoPath>,
    /// What a read-only task found.
    pub report: Option<String>,
    pub inputs: Vec<PlacedInput>,
    pub skeletons: Vec<Skeleton>,
    pub checks: Vec<CheckResult>,
    pub proof: Vec<Proof>,
    pub excluded: Vec<Exclusion>,
    pub outside_scope: Vec<RepoPath>,
    pub warnings: Vec<String>,
    pub background: ReviewBackground,
}

/// The repository's own review rules in `tree`, if it has any.
fn rules(repo: &Repo, tree: &TreeId) -> Result<Option<String>> {
    joined_files(repo, tree, &RULES_FILES)
}

/// The texts of those of the files called `names` that `tree` has, as one.
fn joined_files(repo: &Repo, tree: &TreeId, names: &[&str]) -> Result<Option<String>> {
    let objects = repo.objects()?;
    let mut found = Vec::new();
    for path in names.iter().flat_map(|name| name.parse()) {
        found.extend(
            objects
                .file(tree, &path)?
                .map(|text| decode_text(&text).text),
        );
    }
    Ok((!found.is_empty()).then(|| head_and_tail(&found.join("\n\n"), MAX_RULES_BYTES)))
}

/// A digest of those rules, by which a verdict is tied to them.
pub(crate) fn rules_digest(repo: &Repo, tree: &TreeId) -> Result<String> {
    Ok(digest(rules(repo, tree)?.unwrap_or_default()))
}

/// The request for the reviewer called `name`.
pub(super) fn build(
    runner: &RoundRunner,
    round: &Round,
    name: &str,
    agent: &Agent,
    focus: Option<&String>,
) -> Result<ReviewRequest> {
    let Round {
        ledger, subject, ..
    } = round;
    let settings = &round.settings.review;
    let plan = round.plan();
    let look = if round.state.reviewers.was_last_to_answer(name, agent) {
        plan.look(name)
    } else {
        Look::Full
    };
    let delta = delta(round, &look)?;
    let (mode, shown) = match (&look, &delta) {
        (Look::Unchanged, _) => (DiffMode::Unchanged, None),
        (_, Some(delta)) => (DiffMode::Delta, Some(delta)),
        (_, None) => (DiffMode::Full, Some(runner.whole_patch)),
    };
    let mut briefing = runner.briefing.clone();
    // A later commit's message says that a finding is fixed, which invites agreement.
    if mode != DiffMode::Full {
        briefing.background.commit_messages.clear();
    }
    // One of the two is often a link to the other, or a copy.
    for name in NOTES_FILES {
        let notes = &mut briefing.background.project_notes;
        if notes
            .as_ref()
            .is_none_or(|text| NOTES_FILES.contains(&text.trim()))
        {
            *notes = joined_files(&round.repo, &runner.trusted_tree, &[name])?;
        }
    }
    let last = ledger
        .standings()
        .get(name)
        .map(|standing| &standing.subject);
    let only_base_moved =
        last.is_some_and(|last| last.tree == subject.tree && last.base != subject.base);
    if mode == DiffMode::Full && (look.mode() == DiffMode::Delta || only_base_moved) {
        briefing.warnings.push(LOST_DELTA.to_owned());
        runner.progress.emit(ActivityKind::Warning, LOST_DELTA);
    }
    let files = shown.map_or(&[][..], |patch| &patch.files);
    let section = |file: &FileDiff| {
        shown
            .and_then(|patch| patch.text(file).or_log("read a patch"))
            .unwrap_or_default()
    };
    let full_patch = ReviewJob::patch_in(&runner.reviews()).as_ref().to_owned();
    let remembers = name == SUPERVISOR && mode != DiffMode::Full;
    Ok(ReviewRequest {
        round: plan.number(),
        reviewer: name.to_owned(),
        focus: focus.cloned(),
        goal: briefing.goal,
        acceptance_criteria: briefing.criteria,
        answers: briefing.answers,
        edited_by_hand: briefing.edited_by_hand,
        earlier_acceptance: if remembers {
            ledger.acceptance().to_vec()
        } else {
            Vec::new()
        },
        base: subject.base.clone(),
        tree: subject.tree.clone(),
        report: briefing.report,
        inputs: briefing.inputs,
        skeletons: briefing.skeletons,
        checks: briefing.checks,
        proof: briefing.proof,
        excluded: briefing.excluded,
        changed_paths: round.paths.to_vec(),
        outside_scope: briefing.outside_scope,
        warnings: briefing.warnings,
        rules: rules(&round.repo, &runner.trusted_tree)?,
        dimensions: settings.dimensions.clone(),
        blocking_severities: settings.policy.blocking_severities.clone(),
        guidance: settings.guidance.clone(),
        diff: ledger.payload(
            name,
            mode,
            files,
            &runner.whole_patch.files,
            full_patch,
            section,
        ),
        open_findings: ledger.findings_for(name, settings),
        dismissed_findings: ledger.dismissed_findings(),
        fault: fault(round, name),
        background: briefing.background,
    })
}

/// Why the reviewer called `name` is asked again, if it is.
fn fault(round: &Round, name: &str) -> Option<String> {
    let faults = round.progress.faults.get(name);
    faults.and_then(|faults| faults.last()).cloned().or_else(|| {
        let edited = some_of(round.progress.asked_again.get(name)?, 10);
        Some(format!(
            "Files were edited during the review: {edited}. The edits were undone. Judge the files \
             as they were submitted, edit none, and report as a finding whatever needs a change."
        ))
    })
}

/// What changed since a reviewer's last look, less what a new base brought in, if that can be told.
fn delta(round: &Round, look: &Look) -> Result<Option<Patch>> {
    let Round { repo, subject, .. } = round;
    let Look::Delta { tree, base } = look else {
        return Ok(None);
    };
    if !repo.objects()?.contains_tree(tree)? {
        return Ok(None);
    }
    let from = if *base == subject.base {
        tree.clone()
    } else {
        match repo
            .replay(tree, base, &subject.base)
            .or_log("replay the last reviewed tree")
        {
            Some(merge) if merge.conflicts.is_empty() => merge.tree,
            _ => return Ok(None),
        }
    };
    // A merge driver or a rename may have changed the patch on the way, which no delta would show.
    let seen = Change { base, tree };
    let now = Change {
        base: &subject.base,
        tree: &subject.tree,
    };
    if from == subject.tree && !repo.is_same_patch(seen, now)? {
        return Ok(None);
    }
    Ok(Some(repo.diff(&from, &subject.tree)?))
}
