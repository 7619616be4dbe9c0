use std::sync::Arc;

use galley_contract::{FindingId, FindingState, count, printable};
use galley_engine::{Actor, Request, Response, ReviewOptions, ReviewView};

use super::task::add::filled;
use crate::context::{Context, Result, exit};
use crate::signals::stop_on_signals;
use crate::terminal::progress::Progress;
use crate::terminal::style::{BAD, COMMAND, FAINT, GOOD, STRONG, paint};
use crate::terminal::table::paragraph;
use crate::terminal::{self, review, words};

/// Have your own change, or a pull request, reviewed
///
/// Reviews the working tree, untracked files included, against its merge base with the default
/// branch. The reviewers work in a scratch checkout, so no file, index or branch of yours changes.
/// Exits 0 if the change passes, else 1.
///
/// Each branch and pull request remembers its rounds: the next review reads only what has changed,
/// and says which findings are fixed. The history is kept under reviews/ in the root (~/.galley),
/// until 30 days after the branch is deleted or the pull request closes. Set
/// GALLEY_REVIEW_HISTORY=0 to read and write none.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// What the change is meant for [default: the pull request's base, else the default branch]
    #[arg(long, global = true, value_name = "REV")]
    base: Option<String>,
    /// Review this branch or commit, and not the working tree
    #[arg(long, global = true, value_name = "REV", conflicts_with = "pr")]
    head: Option<String>,
    /// Review this pull request of origin, on GitHub, GitLab, Gitea or Azure DevOps
    #[arg(long, global = true, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    pr: Option<u64>,
    /// Show the result on the pull request: a thread for each finding, and one summary
    #[arg(long, global = true)]
    post: bool,
    /// Run the profile's set-up and checks first. On someone else's pull request this runs their
    /// code, which has your rights and environment unless the sandbox is on
    #[arg(long, global = true)]
    checks: bool,
    /// A path or pattern where what looks like a secret is test data; may be repeated
    #[arg(long, global = true, value_name = "PATH")]
    allow_secrets: Vec<String>,
    /// Refuse a change with more paths than this; 0 is no limit [default: 2000]
    #[arg(long, global = true, value_name = "N")]
    max_changed_paths: Option<u32>,
    /// What the change is meant to do
    #[arg(long, global = true, value_name = "TEXT", value_parser = filled)]
    goal: Option<String>,
    /// The agent that rules on the change, in place of the profile's
    #[arg(long, global = true, value_name = "CLI", value_parser = filled)]
    supervisor: Option<String>,
    /// Queue a task that fixes the open findings. The change has to be committed
    #[arg(long, global = true)]
    fix: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Start again at round 1. The old record is kept
    Fresh,
    /// Rule that a finding is not a real problem
    ///
    /// This only records the ruling. The next review goes on from it, and posts it if it has
    /// --post.
    Dismiss {
        /// Its id, such as F2
        finding: FindingId,
        /// Why. Reviewers are shown it, so that they do not raise the finding again
        #[arg(long)]
        reason: String,
    },
}

/// Whether the environment asks for reviews that read and write no history.
pub fn history_is_off() -> bool {
    std::env::var("GALLEY_REVIEW_HISTORY").is_ok_and(|value| {
        ["0", "false", "no", "off"].contains(&value.trim().to_lowercase().as_str())
    })
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        self.check_usage();
        let engine = context.engine()?;
        let here = std::env::current_dir()?;
        let again = self.target_flags();
        let order = ReviewOptions {
            fresh: matches!(self.action, Some(Action::Fresh)),
            no_history: history_is_off(),
            base: self.base,
            head: self.head,
            pr: self.pr,
            post: self.post,
            checks: self.checks,
            allow_secrets: self.allow_secrets,
            max_changed_paths: self.max_changed_paths,
            goal: self.goal,
            supervisor: self.supervisor,
            fix: self.fix,
            by_model: false,
        };
        let progress = Arc::new(Progress::new(terminal::note));
        let shown = progress.clone();
        let engine = engine.observed(move |_, activity| shown.show(activity));
        if let Some(Action::Dismiss { finding, reason }) = self.action {
            let dismissed = engine.dismiss_in_review(&here, &order, finding, &reason);
            progress.finish();
            let dismissed = [dismissed?];
            return context.print(&dismissed[0], || {
                let next = paint(COMMAND, format!("galley review{again}"));
                format!(
                    "{}\nSee where that leaves the change with {next}",
                    review::findings(&dismissed)
                )
            });
        }
        let view = engine.review(&here, &order, &stop_on_signals(true)?);
        progress.finish();
        let mut view = view?;
        if order.fix {
            // Two commands at once must not give their tasks the same id.
            let _lock = engine.lock("drafts")?;
            if let Some(source) = engine.source_for_fix(&here, &order, &view)? {
                let request = Request::Queue {
                    source,
                    reason: None,
                    take: false,
                };
                if let Response::Task(id) = engine.handle(request, Actor::Terminal)? {
                    view.fix_task = Some(id);
                }
            }
        }
        context.print(&view, || text(&view, &again))?;
        exit(view.passed)
    }

    /// Clap cannot relate flags that stand on different sides of a subcommand.
    fn check_usage(&self) {
        let fault = match self.action {
            Some(Action::Dismiss { .. }) if self.post => {
                "`dismiss` only records; post it with the next review\n"
            }
            _ if self.post && self.pr.is_none() => {
                "--post needs --pr N, the pull request to post on\n"
            }
            _ if self.fix && self.pr.is_some() => {
                "--fix works on your own branches; check the pull request out first\n"
            }
            _ if self.head.is_some() && self.pr.is_some() => {
                "--head and --pr both say what to review; give one\n"
            }
            _ => return,
        };
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, fault).exit()
    }

    /// The flags that name this review again.
    fn target_flags(&self) -> String {
        let flags = [
            ("pr", self.pr.map(|it| it.to_string())),
            ("head", self.head.clone()),
            ("base", self.base.clone()),
            ("goal", self.goal.clone()),
            ("supervisor", self.supervisor.clone()),
        ];
        let given = flags
            .into_iter()
            .filter_map(|(flag, value)| Some((flag, printable(&value?))));
        given
            .map(|(flag, value)| {
                let value = shlex::try_quote(&value).unwrap_or_default();
                format!(" --{flag} {value}")
            })
            .collect()
    }
}

fn text(view: &ReviewView, again: &str) -> String {
    if view.changed_paths.is_empty() {
        let base = view.base.short();
        return format!(
            "Nothing to review: {} does not differ from its base {base}. --base names another.",
            view.subject
        );
    }
    let has_past = view.round > 1 || view.from_history;
    let section = |heading, body: String| {
        if body.trim().is_empty() {
            String::new()
        } else {
            format!("{}\n{body}", paint(STRONG, heading))
        }
    };
    let list = |items: &[String]| {
        items
            .iter()
            .map(|item| paragraph(item, 2))
            .collect::<String>()
    };
    let checks = view.checks.iter().map(|check| {
        let outcome = match (check.passed, check.flaky) {
            (true, true) => paint(GOOD, "passed when it was run again"),
            (true, false) => paint(GOOD, "passed"),
            (false, _) => paint(BAD, "failed"),
        };
        format!("  {} {outcome}\n", printable(&check.id))
    });
    // The summary has a section of its own.
    let is_news = |reason: &&String| {
        view.summary
            .as_ref()
            .is_none_or(|it| it.is_empty() || !reason.ends_with(it))
    };
    let reasons: Vec<String> = view.reasons.iter().filter(is_news).cloned().collect();
    let sections = [
        if has_past {
            review::timeline(&view.rounds, &view.findings, &view.reviewers, 0)
        } else {
            String::new()
        },
        section("Summary", list(view.summary.as_slice())),
        section("Checks", checks.collect()),
        section("Findings", review::findings(&view.findings)),
        section("Risks", list(&view.risks)),
        section("To discuss", list(&view.discussion_items)),
        verdict(view)
            + &list(if reasons.is_empty() {
                &view.reasons
            } else {
                &reasons
            }),
        footer(view, has_past, again),
    ];
    sections
        .into_iter()
        .filter(|section| !section.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

fn verdict(view: &ReviewView) -> String {
    let word = if view.passed {
        paint(GOOD, "Passed")
    } else {
        paint(BAD, "Not passed")
    };
    let round = view
        .rounds
        .last()
        .filter(|round| round.subject.tree == view.tree);
    let round =
        round.map(|round| format!(" in round {}, with a score of {}", round.number, view.score));
    format!("{word}{}.\n", round.unwrap_or_default())
}

fn footer(view: &ReviewView, has_past: bool, again: &str) -> String {
    let mut lines = Vec::new();
    if let Some(posted) = &view.posted {
        let threads = count(posted.new_threads, "new thread");
        let url = printable(&posted.url);
        lines.push(format!(
            "Posted on {url}: the summary, {threads}, and replies in {}.",
            posted.replies
        ));
    }
    if let Some(id) = &view.fix_task {
        lines.push(format!(
            "Queued {id} to fix the open findings: galley task show {id}"
        ));
    }
    if view.from_history {
        lines.push("Nothing is new since the last round, so no model was called.".to_owned());
    } else if view.usage.tokens() > 0 {
        lines.push(format!("Cost: {}.", words::cost(&view.usage)));
    }
    if view.history.is_some() {
        let open = view
            .findings
            .iter()
            .find(|finding| finding.state == FindingState::Open);
        if !view.passed
            && let Some(open) = open
        {
            lines.push(format!(
                "If a finding is wrong: galley review dismiss {}{again} --reason \"…\"",
                open.id
            ));
        }
        lines.extend(
            has_past.then(|| format!("To start again at round 1: galley review fresh{again}")),
        );
    }
    lines
        .into_iter()
        .map(|line| paint(FAINT, line) + "\n")
        .collect()
}
