//! The text of a task's pull request.

use galley_contract::{
    CheckResult, CriterionStatus, FindingId, Proof, RepoPath, TaskId, Usage, count, some_of,
};
use galley_review::Round;

use crate::sanitize::{code, cut, inline, length, sanitize};
use crate::template::Part;

/// Parts the texts of one rendering. No safe text holds it.
const SEPARATOR: &str = "\0";

/// What a task's pull request says. It comes straight from users and models, and is made safe when
/// it is rendered. Empty parts are left out.
#[derive(Debug, Clone, Default)]
pub struct Description {
    pub task: Option<TaskId>,
    /// The repository's template, which a new pull request starts from. It is not changed.
    pub template: String,
    /// References that close an issue, such as `Closes #12`. They are left working.
    pub closes: Vec<String>,
    pub goal: String,
    pub summary: String,
    pub criteria: Vec<CriterionReport>,
    /// Only those that Galley itself ran.
    pub checks: Vec<CheckResult>,
    /// How they went without the change.
    pub proof: Vec<Proof>,
    pub decisions: Vec<String>,
    pub risks: Vec<String>,
    pub outside_scope: Vec<RepoPath>,
    /// The executor's reasons for them.
    pub scope_expansions: Vec<String>,
    /// Findings that do not block, waived checks, and what reviewers want discussed.
    pub notes: Vec<String>,
    pub rounds: Vec<Round>,
    pub usage: Usage,
}

/// An acceptance criterion, and the ruling on it.
#[derive(Debug, Clone, Default)]
pub struct CriterionReport {
    pub id: String,
    pub text: String,
    /// `None` when nobody ruled on it.
    pub status: Option<CriterionStatus>,
    pub evidence: String,
}

/// The widths and numbers of items that are tried, from the fullest rendering to the shortest.
const LEVELS: [(usize, usize); 8] = [
    (2_000, 200),
    (600, 100),
    (300, 40),
    (160, 20),
    (100, 10),
    (60, 6),
    (40, 3),
    (30, 1),
];

/// How much of each part is shown.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    pub width: usize,
    pub items: usize,
}

impl Detail {
    /// The fullest rendering within `limit`. Every part shrinks, so that the last ones are not
    /// simply cut off.
    pub fn fit(limit: usize, render: impl Fn(Self) -> String) -> String {
        let mut text = String::new();
        for (width, items) in LEVELS {
            text = render(Self { width, items });
            if length(&text) <= limit {
                break;
            }
        }
        cut(&text, limit)
    }

    /// A heading over its items, or nothing.
    pub fn list(self, heading: &str, items: impl IntoIterator<Item = String>) -> String {
        section(heading, &self.bullets(items))
    }

    fn bullets(self, items: impl IntoIterator<Item = String>) -> String {
        let mut items = items.into_iter();
        let mut lines: Vec<_> = items
            .by_ref()
            .take(self.items)
            .map(|item| format!("- {item}"))
            .collect();
        let more = items.count();
        if more > 0 {
            lines.push(format!("- … and {more} more"));
        }
        lines.join("\n")
    }

    /// The latest rounds, as a table.
    pub fn timeline(self, rounds: &[Round]) -> String {
        let ids = |ids: &[FindingId]| some_of(ids, self.items.min(12));
        let earlier = rounds.len().saturating_sub(self.items);
        let rows = rounds.iter().skip(earlier).map(|round| {
            let before = round
                .score_before
                .map(|score| format!("{score} → "))
                .unwrap_or_default();
            let lists = [
                &round.new,
                &round.persistent,
                &round.addressed,
                &round.regressed,
                &round.dismissed,
            ];
            let score = round
                .shown_score()
                .map_or("a criterion is unmet".to_owned(), |it| {
                    format!("{before}{it}")
                });
            format!(
                "| {} | {score} | {} |\n",
                round.number,
                lists.map(|list| ids(list)).join(" | ")
            )
        });
        let rows: String = rows.collect();
        let head = "| Round | Score | New | Persistent | Addressed | Regressed | Dismissed |\n\
                    |-|-|-|-|-|-|-|";
        let note = if earlier > 0 {
            format!("\nAfter {}.", count(earlier, "earlier round"))
        } else {
            String::new()
        };
        if rows.is_empty() {
            rows
        } else {
            section(
                "Review timeline",
                format!("{head}\n{rows}{note}").trim_end(),
            )
        }
    }
}

impl Description {
    /// Markdown for each of `parts`, of at most `limit` UTF-16 units in all. What is left out to
    /// fit is named.
    pub(crate) fn render(&self, parts: &[Part], limit: usize) -> Vec<String> {
        let all = Detail::fit(limit, |detail| {
            let texts = |texts: &[String]| {
                Vec::from_iter(texts.iter().map(|text| inline(text, detail.width)))
            };
            let paths = self
                .outside_scope
                .iter()
                .map(|path| code(&path.to_string(), detail.width));
            let text = |part| match part {
                Part::Goal => sanitize(&self.goal, detail.width * 5),
                Part::Changes => sanitize(&self.summary, detail.width * 3),
                Part::Checks => {
                    detail.bullets(self.checks.iter().map(|each| check(each, detail.width)))
                }
                Part::Risks => detail.bullets(texts(&self.risks)),
                Part::Rest => String::new(),
            };
            let unplaced = |heading, part| {
                if parts.contains(&part) {
                    String::new()
                } else {
                    section(heading, &text(part))
                }
            };
            let rest = join([
                self.closes.join("\n"),
                unplaced("Goal", Part::Goal),
                unplaced("What changed", Part::Changes),
                detail.list(
                    "Acceptance criteria",
                    self.criteria
                        .iter()
                        .map(|each| criterion(each, detail.width)),
                ),
                unplaced("Checks that Galley ran", Part::Checks),
                detail.list(
                    "Proof",
                    self.proof
                        .iter()
                        .map(|proof| inline(&format!("{} {proof}", proof.check), detail.width)),
                ),
                detail.list("Decisions", texts(&self.decisions)),
                unplaced("Risks", Part::Risks),
                detail.list(
                    "Changes outside the expected area",
                    texts(&self.scope_expansions).into_iter().chain(paths),
                ),
                detail.list("Remaining notes", texts(&self.notes)),
                detail.timeline(&self.rounds),
                format!("Cost: {}.", cost(&self.usage)),
                self.task
                    .as_ref()
                    .map(|task| format!("The whole record: `galley task show {task}`"))
                    .unwrap_or_default(),
            ]);
            let each = parts.iter().map(|&part| match part {
                Part::Rest => rest.clone(),
                part => text(part),
            });
            Vec::from_iter(each).join(SEPARATOR)
        });
        all.split(SEPARATOR).map(str::to_owned).collect()
    }
}

pub(crate) fn join(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}

fn section(heading: &str, text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("### {heading}\n\n{text}")
    }
}

fn criterion(criterion: &CriterionReport, width: usize) -> String {
    let status = match criterion.status {
        Some(CriterionStatus::Satisfied) => "satisfied",
        Some(CriterionStatus::NotSatisfied) => "not satisfied",
        None => "not judged",
    };
    let evidence = inline(&criterion.evidence, width);
    let evidence = if evidence.is_empty() {
        evidence
    } else {
        format!("\n  - {evidence}")
    };
    format!(
        "**{}, {status}:** {}{evidence}",
        inline(&criterion.id, 40),
        inline(&criterion.text, width)
    )
}

fn check(check: &CheckResult, width: usize) -> String {
    let result = match (check.passed, check.flaky, check.required) {
        (true, true, _) => "passed when run again",
        (true, ..) => "passed",
        (false, _, true) => "**failed**",
        (false, ..) => "failed, and is not required",
    };
    format!("{} {result}", code(&check.command, width))
}

fn cost(usage: &Usage) -> String {
    let dollars = match usage.cost_usd {
        None => "not reported".to_owned(),
        Some(dollars) if usage.unpriced_runs > 0 => format!("at least ${dollars:.2}"),
        Some(dollars) => format!("${dollars:.2}"),
    };
    if usage.tokens() == 0 {
        dollars
    } else {
        format!("{dollars} for {} tokens", usage.tokens())
    }
}
