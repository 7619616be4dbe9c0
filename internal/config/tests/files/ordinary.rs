//! Files as people and their editors really write them read the same as clean ones.

use std::time::Duration;

use galley_config::*;
use galley_contract::*;

use crate::{example, parse, utf16, valid};

fn same_in_every_encoding<T: Format + PartialEq + std::fmt::Debug>(clean: &str) {
    let marked = format!("\u{feff}{clean}");
    let variants = [
        marked.clone().into_bytes(),
        utf16(&marked.replace('\n', "\r\n"), u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.replace('\n', " \t\n").into(),
        clean.trim_end().into(),
        format!("%YAML 1.1\n---\n{clean}...\n").into(),
        format!("---\n# notes\n---\n{clean}---\n").into(),
    ];
    let expected: T = valid(clean);
    assert_ne!(expected, T::default());
    for (index, variant) in variants.iter().enumerate() {
        assert_eq!(valid::<T>(variant), expected, "variant {index}");
    }
    let annotated = format!("{clean}version: 1\nX-Notes: {{any: [thing]}}\n");
    assert_eq!(parse::<T>(annotated).report, Report::default());
}

#[test]
fn encodings_line_ends_and_markers_change_nothing() {
    same_in_every_encoding::<Task>(&example("afk-task.yaml"));
    same_in_every_encoding::<Quality>(&example("quality-default.yaml"));
    same_in_every_encoding::<Environment>(&example("environment-local.yaml"));
    same_in_every_encoding::<DaemonConfig>(&example("daemon.yaml"));
}

#[test]
fn loose_spellings_mean_the_same() {
    for (loose, clean) in [
        (
            "Scope: {PERMISSION: Read-Only}",
            "scope: {permission: read-only}",
        ),
        (
            "scope: {permission: read_only}",
            "scope: {permission: read-only}",
        ),
        (
            "scope: {forbidden_paths: .env}",
            "scope: {forbidden_paths: [.env]}",
        ),
        (
            "scope: {cwd: '', allowed_paths: ~, permission: null}\nfiles:\nid: ' '",
            "",
        ),
        (
            "execution_policy: {loop_budget: '010', max_tokens: 5e6}",
            "execution_policy: {loop_budget: 10, max_tokens: 5000000}",
        ),
        (
            "execution_policy: {timeout_ms: 60_000, max_cost_usd: '2'}",
            "execution_policy: {timeout_ms: 60000, max_cost_usd: 2.0}",
        ),
        (
            "files: {source: a, destination: b, commit: Yes}",
            "files: [{source: a, destination: b, commit: true}]",
        ),
        (
            "files: [{source: a, destination: b, commit: 'false'}]",
            "files: [{source: a, destination: b}]",
        ),
        (
            "acceptance_criteria: it works",
            "acceptance_criteria: [{text: it works}]",
        ),
        ("executor: codex", "executor: {cli: codex}"),
        ("executor: {default_cli: codex}", "executor: {cli: codex}"),
        (
            "supervisor: {reviewers: security}",
            "supervisor: {reviewers: [{name: security}]}",
        ),
        (
            "executor: &a {cli: codex}\nsupervisor: *a",
            "executor: codex\nsupervisor: codex",
        ),
        (
            "x-a: &a {cli: codex, model: m}\nx-b: &b {model: n, effort: low}\nexecutor: \
             {<<: [*a, *b], CLI: grok}",
            "executor: {cli: grok, model: m, effort: low}",
        ),
    ] {
        assert_eq!(
            valid::<Task>(format!("goal: g\n{loose}")),
            valid::<Task>(format!("goal: g\n{clean}")),
            "{loose}"
        );
    }
    assert_eq!(
        valid::<Task>(r#"{"$schema": "s", "goal": "g"}"#),
        valid::<Task>("goal: |\n  g\n")
    );
}

#[test]
fn text_that_looks_like_something_else_stays_text() {
    let task: Task = valid(
        "id: 010\ngoal: no\nworktree: {base: 1e10, branch: 1.10}\ndepends_on: [007]\n\
         executor: {command: [true, 0x10, '', ' a ', null, ~]}",
    );
    assert_eq!(
        (
            task.id.unwrap().as_str(),
            &*task.goal,
            task.depends_on[0].as_str()
        ),
        ("010", "no", "007")
    );
    assert_eq!(
        [task.worktree.base.unwrap(), task.worktree.branch.unwrap()],
        ["1e10", "1.10"]
    );
    assert_eq!(
        task.executor.agent.command,
        ["true", "0x10", "", " a ", "null", "~"]
    );
}

#[test]
fn likely_slips_are_warned_of() {
    for (text, cause) in [
        ("goal: Fix issue #42", "starts a comment"),
        (
            "goal: g\nacceptance_criteria:\n  - one\n    - two",
            "more text",
        ),
        ("goal: “Fix it”", "curly quotes"),
        ("goal: Fix\u{a0}it", "non-breaking"),
        (
            "goal: g\nscope: {forbidden_paths: .env secrets}",
            "one path with spaces",
        ),
    ] {
        let report = parse::<Task>(text).report;
        assert!(
            report.is_valid() && report.to_string().contains(cause),
            "{text}: {report}"
        );
    }
    assert_eq!(valid::<Task>("goal: Fix\u{a0}it").goal, "Fix it");
    assert_eq!(
        parse::<Task>("goal: Fix it # soon\nid: 'a' #b").report,
        Report::default()
    );
    assert!(
        parse::<Environment>("constraints: {network: denny}")
            .report
            .to_string()
            .contains("did you mean `deny`")
    );
}

pub const LONG_FORM: &str = r#"
id: "nightly-7"
mode: "afk"
status: "queued"
goal: "Trim the cache"
acceptance_criteria: [{id: "AC1", text: "It is smaller", verification: "du", status: "pending"}]
scope: {cwd: "/srv/app", allowed_paths: ["."],
        forbidden_paths: [], permission: "sandbox-full-access"}
execution_policy:
  {loop_budget: 0, timeout_ms: 90000, afk_decision_policy: "choose-smallest-reversible",
   stop_on_destructive_operation: true, stop_on_missing_secret: false,
   stop_on_external_service_unavailable: false}
worktree: {enabled: true, branch: "agent/n7", path: "../app.worktrees/n7"}
supervisor: {review_iterations: 2}
executor: {cli: "claude", model: "", effort: "high", prompt_profile: "p",
           prompt_mode: "replace", max_budget_usd: 0}
preflight: {acceptance_skeleton: {enabled: false, mode: "", outputs: [{ac_id: "AC1", path: "t"}]}}
decisions: [{id: "D1", question: "Which store?", chosen: "disk",
             rationale: "", needs_human_review: false}]
risks: [{id: "R1", detail: "Cold starts"}]
revision_requests:
  - {id: "a", source: "pr_comment", comment_id: "4", text: "Rename it", status: "addressed"}
  - {id: "b", source: "manual", text: "Add a test", status: "pending"}
attempts: [{number: 1, error: {phase: "executor"}}]
verification: {commands: []}
review_progress: {acceptance_passes: []}
discussion_items: []
pr: {url: "", status: ""}
"#;

#[test]
fn the_go_programs_long_form_loads_unedited() {
    let task: Task = valid(LONG_FORM);
    let Resolved {
        settings, problems, ..
    } = resolve(&task, None, &Profiles::default(), &DaemonConfig::default());
    assert_eq!(problems, []);
    assert_eq!(
        settings.executor,
        Agent {
            effort: Some("high".into()),
            ..Agent::default()
        }
    );
    assert_eq!(settings.limits.loop_budget, 0);
    assert_eq!(task.revision_requests(), ["Add a test"]);
    insta::assert_snapshot!(settings.guidance.join("\n"), @r"
    When a choice is open and nobody can be asked: choose-smallest-reversible
    Answer hard_stop if the work needs a destructive operation.
    Already decided: id: D1; question: Which store?; chosen: disk; needs_human_review: false
    Known risk: id: R1; detail: Cold starts
    ");
}

#[test]
fn tasks_and_settings_survive_a_journal() {
    for text in [
        LONG_FORM.to_owned(),
        example("afk-task.yaml"),
        example("reviewers.task.yaml"),
    ] {
        let task: Task = valid(text);
        let mut stored = serde_json::to_value(&task).unwrap();
        stored["scope"]["from_a_later_version"] = true.into();
        assert_eq!(serde_json::from_value::<Task>(stored).unwrap(), task);
        let folder = RepoPath::new(b"pkg/\xff").unwrap();
        let settings = resolve(
            &task,
            Some(&folder),
            &Profiles::default(),
            &DaemonConfig::default(),
        )
        .settings;
        assert_eq!(
            serde_json::from_str::<Settings>(&serde_json::to_string(&settings).unwrap()).unwrap(),
            settings
        );
    }
}

#[test]
fn durations_need_a_unit() {
    for (text, millis) in [
        ("0", 0),
        ("200ms", 200),
        ("1.5s", 1500),
        ("1h30m0s", 5_400_000),
        ("10 Minutes", 600_000),
        ("1.5H", 5_400_000),
        (".5h", 1_800_000),
        ("1.m", 60_000),
        ("0.001h", 3600),
        ("1.5d", 129_600_000),
        ("2 days", 172_800_000),
        ("30s 1M", 90_000),
        ("1hr 2mins 3secs", 3_723_000),
        ("1000µs 1000us 1000000ns", 3),
        ("365d", 31_536_000_000),
    ] {
        assert_eq!(
            parse_duration(text),
            Ok(Duration::from_millis(millis)),
            "{text}"
        );
    }
    for text in [
        "",
        "10",
        "1m30",
        "1 30m",
        "366d",
        "-1s",
        "1,5s",
        "s",
        "3 fortnights",
        "999999999999999999999h",
    ] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}
