//! A verdict belongs to a program, a model, a focus and rules, and not to a name.

use galley_contract::*;
use galley_review::*;

use crate::support::*;

fn seat(story: &mut Story, rules: Option<&str>) -> Vec<String> {
    story.ledger.seat(&judges(&story.settings, rules))
}

fn command(name: &str, argv: &[&str]) -> Cli {
    Cli::Command {
        name: name.into(),
        argv: argv.iter().map(|word| word.to_string()).collect(),
    }
}

/// A change that the supervisor and the reviewer `second`, which is a command, have accepted.
fn accepted(rules: Option<&str>) -> Story {
    let mut story = Story::new(&["second"]);
    story.settings.reviewers[0].agent.cli = command("mine", &["judge", "a b"]);
    assert!(seat(&mut story, rules).is_empty());
    story.round([(SUPERVISOR, reports([])), ("second", reports([]))]);
    story.ledger = through_json(&story.ledger);
    assert!(story.is_accepted() && !story.needs_round());
    story
}

#[test]
fn a_new_judge_sees_the_whole_change_before_it_is_accepted() {
    type Change = fn(&mut ReviewSettings);
    let both: &[&str] = &["second", SUPERVISOR];
    let cases: [(Change, &[&str]); 6] = [
        (
            |it| it.supervisor.as_mut().unwrap().cli = Cli::Codex,
            &[SUPERVISOR],
        ),
        (
            |it| it.reviewers[0].agent.cli = command("mine", &["judge", "a", "b"]),
            &["second"],
        ),
        (
            |it| it.reviewers[0].agent.model = Some("big".into()),
            &["second"],
        ),
        (|it| it.reviewers[0].focus = Some("SQL".into()), &["second"]),
        (|it| it.guidance.push("Cite a test.".into()), both),
        (
            |it| {
                it.dimensions.push(Dimension {
                    id: "safety".into(),
                    weight: 1.0,
                    required: true,
                    pass: String::new(),
                })
            },
            both,
        ),
    ];
    for (change, replaced) in cases {
        let mut story = accepted(Some(""));
        change(&mut story.settings);
        assert_eq!(seat(&mut story, Some("")), replaced);
        assert!(seat(&mut story, Some("")).is_empty());
        for name in replaced {
            assert!(story.needs_round() && story.due().contains(&name.to_string()));
            assert_eq!(story.ledger.look(name, &story.subject), Look::Full);
            assert!(matches!(story.decide(), Decision::CatchUp(_)));
            story.round([(*name, reports([]))]);
        }
        assert!(story.is_accepted() && !story.needs_round());
    }
}

#[test]
fn an_alias_an_effort_or_a_budget_makes_no_new_judge() {
    let mut story = accepted(Some(""));
    let agent = &mut story.settings.reviewers[0].agent;
    agent.cli = command("renamed", &["judge", "a b"]);
    agent.effort = Some("high".into());
    agent.max_budget_usd = Some(1.0);
    assert!(seat(&mut story, Some("")).is_empty() && story.is_accepted());
}

#[test]
fn unknown_rules_match_any_and_known_ones_are_remembered() {
    let mut story = accepted(None);
    for rules in [Some(""), None] {
        assert!(seat(&mut story, rules).is_empty() && story.is_accepted());
    }
    assert_eq!(seat(&mut story, Some("No panics.")), ["second", SUPERVISOR]);
}

#[test]
fn a_ledger_with_no_judges_adopts_them() {
    let mut story = Story::new(&[]);
    story.supervise(reports([]));
    assert!(seat(&mut story, Some("")).is_empty() && story.is_accepted());
    assert_eq!(seat(&mut story, Some("No panics.")), [SUPERVISOR]);
}

#[test]
fn a_name_that_comes_back_with_another_judge_starts_anew() {
    let mut story = accepted(Some(""));
    let mut reviewer = story.settings.reviewers.remove(0);
    assert!(seat(&mut story, Some("")).is_empty());
    reviewer.agent.cli = Cli::Codex;
    story.settings.reviewers.push(reviewer);
    assert_eq!(seat(&mut story, Some("")), ["second"]);
}

#[test]
fn the_old_judges_findings_stay_open_until_they_are_ruled_on() {
    let mut story = accepted(Some(""));
    story.round([("second", reports([report(30, BUG, "high")]))]);
    story.settings.reviewers[0].agent.cli = Cli::Codex;
    seat(&mut story, Some(""));
    let to_rule_on = story.ledger.findings_for("second", &story.settings);
    assert_eq!(to_rule_on.len(), 1);
    story.round([("second", reports([]))]);
    assert_eq!(story.states(), ["open"]);
    assert!(!story.is_accepted());
    story.touch();
    story.round([(SUPERVISOR, reports([])), ("second", rules("fixed"))]);
    assert!(story.is_accepted());
}
