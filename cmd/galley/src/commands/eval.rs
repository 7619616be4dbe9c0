use std::sync::Arc;

use galley_contract::{Error, Usage, count, printable};
use galley_engine::{EvalScore, EvalView, Mean, Share};

use crate::context::{Context, Result, exit};
use crate::signals::stop_on_signals;
use crate::terminal::progress::Progress;
use crate::terminal::style::{STRONG, paint};
use crate::terminal::table::{self, paragraph};
use crate::terminal::{self, words};

/// Measure your reviewers on this repository's own bug fixes
///
/// Each case is a bug fix from the history. Reversed, it plants a known fault at known lines; as it
/// was, it is the control. Every reviewer in the profile sees both, in a checkout with no history.
/// Prints the faults found, the blockers on controls, tokens, cost and time, for each reviewer and
/// for all together, with and without the verifier.
///
/// It says how many calls that takes, and asks first. Answers are kept, so the next run goes on
/// where this one stopped. Exits 1 if it stops early.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many bug fixes to use, the latest first
    #[arg(long, value_name = "N", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1000))]
    cases: u16,
    /// Start no further call once this run has been billed this much
    #[arg(long, value_name = "DOLLARS", value_parser = parse_dollars)]
    max_cost_usd: Option<f64>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Show the cases, the number of calls and the scores so far, and call nobody
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

fn parse_dollars(text: &str) -> std::result::Result<f64, &'static str> {
    match text.parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount > 0.0 => Ok(amount),
        _ => Err("give a number above 0, such as 2.50"),
    }
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let progress = Arc::new(Progress::new(terminal::note));
        let shown = progress.clone();
        let engine = context.engine()?;
        let engine = engine.observed(move |_, activity| shown.show(activity));
        let eval = engine.eval(&std::env::current_dir()?, self.cases.into())?;
        let before = eval.view()?;
        if self.dry_run {
            return context.print(&before, || {
                format!("{}\n{}\n{}", cases(&before), plan(&before), scores(&before))
            });
        }
        if before.calls_left.reviewers + before.calls_left.verifier > 0 {
            eval.check_agents()?;
            if !self.may_start(context, &before)? {
                return exit(false);
            }
        }
        let view = eval.run(self.max_cost_usd, &stop_on_signals(true)?);
        progress.finish();
        let view = view?;
        context.print(&view, || scores(&view) + &ending(&view))?;
        exit(view.stopped.is_none())
    }

    fn may_start(&self, context: &Context, view: &EvalView) -> Result<bool> {
        if !self.yes && !terminal::can_ask(context) {
            let message = format!("there is no terminal to ask on. {}", plan(view));
            return Err(Error::needs_user(message).hint("Add --yes to make those calls"));
        }
        terminal::note(&plan(view));
        Ok(self.yes || terminal::confirm("Make those calls?", false)?)
    }
}

fn cases(view: &EvalView) -> String {
    let rows = view.cases.iter();
    table::lines(rows.map(|it| vec![it.commit.short().to_owned(), table::fit(&it.subject, 80)]))
}

fn plan(view: &EvalView) -> String {
    let left = view.calls_left;
    let mut calls = format!("{} to reviewers", count(left.reviewers, "call"));
    if left.verifier > 0 {
        calls += &format!(", and up to {} to the verifier", left.verifier);
    }
    format!(
        "Still to do for {}: {calls}.",
        count(view.cases.len(), "case")
    )
}

fn scores(view: &EvalView) -> String {
    let scored = view.cases.iter().filter(|case| case.scored).count();
    if scored == 0 {
        return "No case has been scored yet.\n".to_owned();
    }
    let all = || {
        let reviewers = view.reviewers.iter();
        reviewers.chain([&view.together]).chain(&view.verified)
    };
    let grid = |headings: &[&str], row: fn(&EvalScore) -> Vec<String>| {
        let headings = headings.iter().map(|it| paint(STRONG, it)).collect();
        table::lines(std::iter::once(headings).chain(all().map(row)))
    };
    let findings = grid(
        &[
            "Reviewer",
            "Agent",
            "Faults found",
            "Controls blocked",
            "Blockers on them",
        ],
        |score| {
            vec![
                printable(&score.name),
                table::fit(score.agent.as_deref().unwrap_or("-"), 40),
                share(score.faults_found),
                share(score.controls_blocked),
                score.blockers_on_controls.to_string(),
            ]
        },
    );
    let effort = grid(&["For one change", "Tokens", "Cost", "Seconds"], |score| {
        vec![
            printable(&score.name),
            mean(score.tokens, |it| words::quantity(it.round() as u64)),
            cost(score),
            mean(score.duration_ms, |it| format!("{:.1}", it / 1000.0)),
        ]
    });
    let mut text = format!(
        "{findings}\n{effort}\nScored on {scored} of {}. In brackets are 95% confidence \
         intervals.\n",
        count(view.cases.len(), "case")
    );
    for score in view.reviewers.iter().filter(|it| it.unanswered > 0) {
        let note = format!(
            "{} gave no usable answer about {}, which counts as finding nothing. The next run asks \
             it again.",
            score.name,
            count(score.unanswered, "change")
        );
        text += &paragraph(&note, 0);
    }
    text
}

fn share(share: Share) -> String {
    if share.of == 0 {
        return "-".to_owned();
    }
    let low = share.low * 100.0;
    let high = share.high * 100.0;
    format!("{} of {} ({low:.0}–{high:.0}%)", share.count, share.of)
}

fn mean(mean: Option<Mean>, show: fn(f64) -> String) -> String {
    match mean {
        Some(it) => format!("{} ({}–{})", show(it.mean), show(it.low), show(it.high)),
        None => "-".to_owned(),
    }
}

fn cost(score: &EvalScore) -> String {
    let mut text = mean(score.cost_usd, |it| format!("${it:.3}"));
    if score.usage.notional_usd > 0.0 {
        text += ", with a subscription's";
    }
    if score.cost_usd.is_some() && score.usage.unpriced_runs > 0 {
        text += ", plus calls with no cost reported";
    }
    text
}

fn ending(view: &EvalView) -> String {
    let mut text = String::new();
    if view.usage != Usage::default() {
        text += &format!("This run: {}.\n", words::cost(&view.usage));
    }
    if let Some(reason) = &view.stopped {
        let reason = reason.trim_end_matches('.');
        text += &paragraph(&format!("{reason}. Run it again to go on."), 0);
    }
    text
}
