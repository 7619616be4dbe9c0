//! Spending by day and the score by round. Sizes are SVG attributes, since the policy allows no
//! inline style.

use galley_contract::{FindingId, Usage};
use galley_engine::RoundView;
use jiff::civil::Date;
use maud::{Markup, html};

use super::parts::card;
use crate::words;

/// Of the chart's height: enough to see that something was spent.
const LEAST_BAR: f64 = 2.0;

pub fn spending(days: &[(Date, Usage)]) -> Markup {
    let mut total = Usage::default();
    days.iter().for_each(|day| total += day.1);
    let highest = days
        .iter()
        .filter_map(|day| day.1.cost_usd)
        .fold(0.0, f64::max);
    let height = |dollars: f64| {
        if dollars > 0.0 {
            (dollars / highest * 100.0).max(LEAST_BAR)
        } else {
            0.0
        }
    };
    let bar = |class: &str, dollars: f64| {
        let height = height(dollars);
        html! {
            rect class=(class) y=(format!("{:.1}%", 100.0 - height)) width="100%"
                height=(format!("{height:.1}%")) rx="2" {}
        }
    };
    let name = |day: &Date| day.strftime("%b %-d").to_string();
    let body = html! { div.body {
        @if words::has_run(&total) {
            @if highest > 0.0 { p.scale { (words::dollars(highest)) } }
            div.bars role="img" aria-label="Spending by day. The figures follow." {
                @for (day, usage) in days {
                    div title={ (name(day)) ": " (words::cost(usage)) } {
                        svg {
                            (bar("notional", usage.cost_usd.unwrap_or(0.0))) (bar("metered",
                                usage.metered_usd()))
                        }
                        @if usage.unpriced_runs > 0 { span { "?" } }
                    }
                }
            }
            p.axis {
                span { (days.first().map(|day| name(&day.0)).unwrap_or_default()) } span { "Today" }
            }
            @if total.notional_usd > 0.0 || total.unpriced_runs > 0 { p.legend {
                @if total.notional_usd > 0.0 {
                    span { i.metered {} "billed" } span { i.notional {} "notional" }
                }
                @if total.unpriced_runs > 0 { span { b { "?" } " runs of unknown cost" } }
            } }
            details #days {
                summary { "Figures by day" }
                table.figures-table {
                    tr { th { "Day" } th { "Tokens" } th { "Cost" } }
                    @for (day, usage) in days.iter().rev().filter(|day| words::has_run(&day.1)) {
                        tr {
                            td { (name(day)) } td {
                                (words::quantity(usage.tokens()))
                            } td { (words::cost(usage)) }
                        }
                    }
                }
            }
        } @else {
            p.muted { "No agent has reported its usage in the last " (days.len()) " days." }
        }
    } };
    let sum =
        html! { @if words::has_run(&total) { (words::cost(&total)) " in " (days.len()) " days" } };
    card("spending", "Spending", sum, body)
}

pub fn scores(rounds: &[RoundView]) -> Markup {
    let body = html! { ol.body.rounds { @for round in rounds { li {
        @if let Some(score) = round.shown_score {
            p { span { "Round " (round.number) } b { (score) } }
            svg.meter aria-hidden="true" {
                rect width="100%" height="100%" rx="3" {}
                rect class=(grade(score)) width={ (score) "%" } height="100%" rx="3" {}
            }
        } @else {
            p { span { "Round " (round.number) } span { "A criterion is unmet" } }
        }
        small.muted { (movements(round)) }
    } } } };
    html! {
        @if !rounds.is_empty() { (card("scores", "Score by round", html! { "of 100" }, body)) }
    }
}

fn grade(score: u32) -> &'static str {
    match score {
        96.. => "good",
        61.. => "caution",
        _ => "bad",
    }
}

fn movements(round: &RoundView) -> String {
    let lists: [(&[FindingId], _); 5] = [
        (&round.new, "new"),
        (&round.persistent, "still open"),
        (&round.regressed, "regressed"),
        (&round.addressed, "addressed"),
        (&round.dismissed, "dismissed"),
    ];
    let told: Vec<_> = lists
        .iter()
        .filter(|it| !it.0.is_empty())
        .map(|(ids, what)| format!("{} {what}", ids.len()))
        .collect();
    if told.is_empty() {
        "no findings".to_owned()
    } else {
        told.join(" · ")
    }
}
