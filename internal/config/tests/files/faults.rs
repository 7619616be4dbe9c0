//! What is refused, and how that is put.

use galley_config::*;

use crate::{parse, utf16, valid, validate};

#[test]
fn every_fault_comes_in_one_pass_with_its_place_and_a_fix() {
    let report = validate(
        "\
id: my task
gaol: Do it
scope:
  forbiden_paths: [.env]
  allowed_paths: [src, 'a[', ../x]
  permission: readonly
loop_budget: 3
execution_policy: {timeout_ms: 30s, max_cost_usd: -1}
files:
  - just-a-name
  - {source: a, destination: /etc/a}
  - {source: b, commit: maybe}
executor: {cli: cluade}
",
    );
    let lines: Vec<_> = report
        .errors
        .iter()
        .map(|f| {
            format!(
                "{}:{} [{}] {} | {}",
                f.line, f.column, f.path, f.message, f.fix
            )
        })
        .collect();
    let expected: Vec<_> = include_str!("every_fault.txt").lines().collect();
    assert_eq!(lines, expected);
    assert_eq!(
        &report.errors[2].source[report.errors[2].span.clone()],
        "forbiden_paths"
    );
}

#[test]
fn a_report_in_json_has_the_public_shape() {
    let json = serde_json::to_value(validate("goal: é\npriority: high")).unwrap();
    let error = serde_json::json!({
        "file": "f.yaml", "line": 2, "column": 11, "path": "priority",
        "message": "`priority` must be a whole number, not `high`",
        "fix": "write it like 5000, with no unit or commas",
    });
    assert_eq!(
        json,
        serde_json::json!({"valid": false, "errors": [error], "warnings": []})
    );
}

#[track_caller]
fn assert_one_error(report: Report, line: usize, cause: &str) {
    let matches = |fault: &Diagnostic| {
        fault.line == line && fault.message.contains(cause) && !fault.fix.is_empty()
    };
    assert!(
        matches!(&report.errors[..], [fault] if matches(fault)),
        "wanted {cause:?} on line {line}, got {report:?}"
    );
}

#[test]
fn what_could_be_misread_is_refused_with_its_cause_and_line() {
    for (rest, line, cause) in [
        ("scope:\n\tcwd: /a", 3, "tab"),
        ("scope:\n  cwd: /a\n\tpermission: edit", 4, "tab"),
        ("scope:\n\u{a0}\u{a0}cwd: /a", 3, "non-breaking"),
        ("id:\u{a0}a\npriority: 1", 2, "non-breaking"),
        ("id:a\npriority: 1", 2, "no space"),
        ("scope:\n  cwd:/a", 3, "space after"),
        ("id: a\ngoal: h", 3, "duplicate key `goal`: line 1"),
        ("Goal: h", 2, "duplicate key"),
        (
            "executor: {cli: codex, default_cli: grok}",
            2,
            "duplicate key",
        ),
        ("x-a: {b: 1, b: 2}", 2, "duplicate key"),
        ("---\ngoal: h", 2, "second YAML document"),
        ("<<: text", 2, "merge"),
        ("scope:\n  forbidden_paths:\n    - *.pem", 4, "alias"),
        (
            "scope:\n  forbidden_paths: .env, secrets",
            3,
            "several paths",
        ),
        (
            "scope:\n  forbidden_paths:\n    - .env\n      - secrets",
            4,
            "several lines",
        ),
        (
            "scope:\n  forbidden_paths: |\n    .env\n    secrets",
            4,
            "line break",
        ),
        ("scope:\n  forbidden_paths: [“.env”]", 3, "quotes"),
        ("scope:\n  forbidden_paths: ['!keep']", 3, "no exceptions"),
        (
            "scope:\n  forbidden_paths: [\"src\\new\"]",
            3,
            "control character",
        ),
        (
            "scope:\n  cwd: /srv/app\n  forbidden_paths: [/srv/app/.env]",
            4,
            "path on this machine",
        ),
        ("forbidden_paths: [.env]", 2, "belongs under `scope`"),
        (
            "scope: {forbiddenPaths: [.env]}",
            2,
            "did you mean `forbidden_paths`",
        ),
        (
            "acceptance_criteria:\n  - text: t\n    check: ! grep TODO a",
            4,
            "`!`",
        ),
        (
            "acceptance_criteria:\n  - It prints: hello",
            3,
            "before `: `",
        ),
        (
            "acceptance_criteria: [{id: a, text: t}, {id: A, text: u}]",
            2,
            "duplicate",
        ),
        ("execution_policy:\n  max_tokens: 5.000", 3, "whole number"),
        ("execution_policy:\n  max_cost_usd: 2,5", 3, "a number"),
        ("execution_policy: {max_cost_usd: .nan}", 2, "a number"),
        ("execution_policy: {loop_budget: 4294967296}", 2, "at most"),
        (
            "executor: {cli: command, command: sh run.sh}",
            2,
            "no shell",
        ),
        ("executor: {cli: command}", 2, "no `command`"),
        ("executor: {cli: claude, command: [a]}", 2, "would not run"),
        ("executor: checks", 2, "only a supervisor"),
        ("supervisor: checks", 2, "no check for AC1"),
        (
            "supervisor: {reviewers: [Supervisor]}",
            2,
            "cannot be named",
        ),
        (
            "supervisor: {reviewers: [../a]}",
            2,
            "cannot name a reviewer",
        ),
        ("supervisor: {reviewers: [a, A]}", 2, "duplicate"),
        ("id: a\ndepends_on: [b, a]", 3, "itself"),
        ("worktree: {enabled: no}", 2, "cannot be false"),
        ("version: 2\nnew_key: 1", 2, "version 2"),
        ("files: [{source: a, destination: ../a}]", 2, "leaves"),
        (
            "files: [{source: a, destination: .GIT/hooks/a}]",
            2,
            "git's own",
        ),
        (
            "files: [{source: a, destination: a/.env}]\nscope: {forbidden_paths: .ENV}",
            2,
            "forbidden",
        ),
        (
            "files:\n- {source: a, destination: a}\n- {source: a, destination: ./A/b}",
            4,
            "clashes",
        ),
        ("id: a\0", 2, "NUL"),
    ] {
        assert_one_error(validate(format!("goal: g\n{rest}\n")), line, cause);
    }
    assert_one_error(validate(b"id: a\r\ngoal: caf\xe9"), 2, "UTF-8");
    assert_one_error(
        validate(utf16("\u{feff}goal: g\r\rgaol: h", u16::to_le_bytes)),
        3,
        "unknown key",
    );
    assert_one_error(validate("# nothing"), 1, "`goal` is required");
    assert_one_error(validate("id: a\ngoal: ''"), 2, "`goal` is required");
    assert_one_error(validate("- goal: g"), 1, "not a list");
}

#[test]
fn utf16_with_no_mark_is_refused_and_shows_no_key() {
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let report = parse::<DaemonConfig>(utf16("glm_api_key: Hunter2", unit)).report;
        assert!(!report.errors[0].source.replace('?', "").contains("Hunter2"));
        assert_one_error(report, 1, "UTF-16 with no byte order mark");
    }
}

#[test]
fn profiles_and_daemon_settings_are_checked_for_meaning() {
    assert_one_error(
        parse::<Quality>("required_checks:\n- {id: t}").report,
        2,
        "no command",
    );
    assert_one_error(
        parse::<Quality>("review_dimensions: [a, a]").report,
        1,
        "duplicate",
    );
    assert_one_error(
        parse::<Quality>("pass_policy: {min_score: 101}").report,
        1,
        "at most 100",
    );
    assert_one_error(
        parse::<Quality>("pass_policy: {blocking_severities: hihg}").report,
        1,
        "did you mean `high`",
    );
    assert_one_error(
        parse::<Environment>("forbidden_paths: ['{a']").report,
        1,
        "not a valid pattern",
    );
    assert_one_error(
        parse::<Environment>("worktree: {keep: [../a]}").report,
        1,
        "leaves",
    );
    assert_one_error(
        parse::<DaemonConfig>("poll_interval: 10").report,
        1,
        "needs a unit",
    );
    assert_one_error(parse::<DaemonConfig>("idle_timeout: 0s").report, 1, "zero");
    assert_one_error(
        parse::<DaemonConfig>("supervisor: codx").report,
        1,
        "did you mean `codex`",
    );
    assert_one_error(
        parse::<DaemonConfig>("agents:\n  claude: {command: [a]}").report,
        2,
        "built-in",
    );
    assert_one_error(
        parse::<DaemonConfig>("notifications: {enabled: true}").report,
        1,
        "no command",
    );
    assert_one_error(parse::<DaemonConfig>("version: 2").report, 1, "version 2");
    assert_eq!(
        valid::<Environment>("executor: aidr").unknown_agents(&DaemonConfig::default())[0].path,
        "executor.cli"
    );
}

#[test]
fn bombs_are_refused() {
    let level = |n: usize, form: &str| {
        format!(
            "x-{n}: &a{n} {}\n",
            form.replace('@', &format!("*a{}", n - 1))
        )
    };
    let tower = |levels, form| {
        (1..levels).fold("goal: g\nx-0: &a0 {k: v}\n".to_owned(), |text, n| {
            text + &level(n, form)
        })
    };
    for (text, cause) in [
        (format!("goal: {}", "a".repeat(1 << 20)), "over 1 MiB"),
        (format!("x-a: {}", "[".repeat(500_000)), "nested over 64"),
        (format!("x-a:\n {}b", "- ".repeat(64)), "nested over 64"),
        (tower(100, "[@]"), "nested over 64"),
        (tower(40, "[@, @, @]"), "aliases"),
        (tower(30, "{<<: [@, @, @]}"), "aliases"),
        (
            format!(
                "x-a: &a {}\nrisks: [{}]",
                "a".repeat(100_000),
                "*a,".repeat(20)
            ),
            "aliases",
        ),
        ("x-a: &a [*a]".into(), "alias"),
        (format!("risks: [{}]", "a,".repeat(150_000)), "too many"),
    ] {
        let document = parse::<Task>(&text);
        assert!(
            document.value.is_none() && document.report.to_string().contains(cause),
            "{cause}: {}",
            document.report
        );
    }
    valid::<Task>(format!("goal: g\nx-a:\n {}b", "- ".repeat(63)));
    let report = validate((0..5000).map(|n| format!("k{n}: v\n")).collect::<String>());
    assert_eq!(
        (report.errors.len(), &*report.errors[100].message),
        (101, "there are more errors than these")
    );
}

#[test]
fn only_regular_files_are_read() {
    let folder = tempfile::tempdir().unwrap();
    assert_one_error(
        Document::<Task>::read(folder.path()).report,
        1,
        "it is a folder",
    );
    assert_one_error(
        Document::<Task>::read(&folder.path().join("gone")).report,
        1,
        "cannot read",
    );
    let huge = folder.path().join("huge");
    std::fs::File::create(&huge)
        .unwrap()
        .set_len(8 << 30)
        .unwrap();
    assert_one_error(Document::<Task>::read(&huge).report, 1, "over 1 MiB");
}

#[test]
fn api_keys_and_escape_codes_reach_no_fault() {
    for text in [
        "glm_api_key: Hunter2\npoll_interval: soon",
        "kimi_apikey: 'Hunter2'",
        "glm_api_key: >-\n  Hunter2\n\tbroken: [",
        "glm_api_key:Hunter2",
        "glm_api_key=Hunter2\nsupervisor: claude",
        "{\"glm_api_key\": \"Hunter2\", \"bad\": 1}",
        "x-a: &k Hunter2\nkimi_api_key: *k\nsupervisor: *k",
        "# glm_api_key: Hunter2\nbad\x1b[31m: 1",
    ] {
        let report = parse::<DaemonConfig>(text).report;
        let shown = format!(
            "{} {}",
            serde_json::to_string(&report).unwrap(),
            report.errors[0].source
        );
        assert!(
            !shown.to_lowercase().contains("hunter2") && !shown.contains('\x1b'),
            "{shown}"
        );
        assert_eq!(report.errors[0].source.len(), text.len());
    }
    let config: DaemonConfig = valid("glm_api_key: Hunter2");
    assert_eq!(config.glm_api_key.as_deref(), Some("Hunter2"));
    assert!(!format!("{config:?}").contains("Hunter2"));
}
