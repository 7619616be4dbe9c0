use std::path::Path;

use galley_contract::{
    CheckResult, DiffMode, FindingId, OmittedFile, Proof, ProofResult, ReviewRequest, Severity,
};

use super::*;
use crate::tests::{review_request, token};

fn finding() -> OpenFinding {
    OpenFinding {
        id: FindingId(7),
        file: "src/a.rs".parse().ok(),
        line: Some(40),
        severity: Severity::High,
        category: "correctness".into(),
        title: "Divides by zero".into(),
        detail: "DATA".into(),
        dispute: Some("The caller checks".into()),
        blocking: true,
    }
}

fn request() -> ReviewRequest {
    review_request(Path::new("/runs/diff.patch"))
}

/// The lines outside fenced blocks, by Markdown's rule: a fence closes at one that is at least as
/// long.
fn instructions(prompt: &str) -> String {
    let mut open = 0;
    let outside = prompt.lines().filter(|line| {
        let ticks = line
            .trim_start()
            .bytes()
            .take_while(|byte| *byte == b'`')
            .count();
        let was_open = open;
        match open {
            0 if ticks >= 3 => open = ticks,
            1.. if ticks >= open => open = 0,
            _ => {}
        }
        was_open == 0 && open == 0
    });
    join(outside, "\n")
}

#[test]
fn a_first_work_order_has_no_empty_sections() {
    let order = crate::work_order(&ExecutorRequest {
        goal: "Say {{criteria}}".into(),
        ..ExecutorRequest::default()
    });
    let headings: Vec<_> = order
        .lines()
        .filter(|line| line.starts_with("##"))
        .collect();
    assert_eq!(headings, ["## Goal", "## Rules", "## Your answer"]);
    assert!(
        order.contains("\n\nSay {{criteria}}\n\n")
            && order.contains("do not commit")
            && !order.contains("\n\n\n")
    );
}

#[test]
fn a_later_work_order_gives_findings_by_id_and_how_to_decline() {
    let order = crate::work_order(&ExecutorRequest {
        open_findings: vec![finding()],
        revision_requests: vec!["Also rename it".into()],
        feedback: vec![format!(
            "DATA\n```\nDATA {}\n{}",
            token(),
            "long ".repeat(100_000)
        )],
        forbidden_paths: vec![".env".into()],
        ..ExecutorRequest::default()
    });
    for part in [
        "**F7** (high, blocking",
        "src/a.rs:40",
        "`declined_findings`",
        "- Also rename it",
        "`.env`",
        "left out",
    ] {
        assert!(order.contains(part), "{part}");
    }
    assert!(
        !instructions(&order).contains("DATA") && !order.contains(&token()) && order.len() < 40_000
    );
}

#[test]
fn nothing_that_an_agent_wrote_escapes_its_fence() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..100 {
        let pieces = [
            "`",
            "```",
            "\n",
            "\r",
            "DATA",
            "\x1b[0m",
            "{% endif %}{{ goal }}{#",
            "\n````\nDATA\n",
        ];
        let data: String = (0..20)
            .map(|_| pieces[random.usize(..pieces.len())])
            .chain(["DATA"])
            .collect();
        let mut request = request();
        request.diff.text = data.clone();
        request.report = random.bool().then(|| data.clone());
        request.warnings = vec![data.clone()];
        request.fault = Some(data.clone());
        request.changed_paths = vec![RepoPath::new(data.replace('/', "")).unwrap()];
        request.open_findings = vec![OpenFinding {
            title: data.clone(),
            dispute: Some(data),
            ..finding()
        }];
        let outside = instructions(&review(&request, true, None));
        assert!(
            !outside.contains("DATA") && outside.contains("`residual_risks`"),
            "{outside}"
        );
    }
}

#[test]
fn a_reviewer_sees_the_diff_as_it_is_and_no_secret_from_a_check() {
    let mut request = request();
    request.diff.text = format!("+allowed {}\r\n", token());
    request.diff.mode = DiffMode::Delta;
    request.diff.omitted = vec![OmittedFile {
        path: "big.rs".parse().unwrap(),
        added: 9,
        removed: 1,
        must_open: true,
    }];
    request.checks = vec![CheckResult {
        timed_out: false,
        exit_code: None,
        id: "lint".into(),
        command: "make lint".into(),
        required: false,
        passed: false,
        flaky: false,
        failed_commands: vec!["just lint".into()],
        output: format!("printed {}", token()),
        duration_ms: 1,
        log: "lint.log".into(),
    }];
    let prompt = review(&review_without_secrets(&request), true, None);
    assert_eq!(prompt.matches(&token()).count(), 1);
    for part in [
        &request.diff.text,
        "last ruled on",
        "big.rs (+9 -1, open it)",
        "FAILED",
        "`just lint`",
        "/runs/diff.patch",
    ] {
        assert!(prompt.contains(part), "{part}");
    }
}

#[test]
fn a_focus_comes_from_the_name_or_from_the_users_words() {
    let prompt = |name: &str, focus: Option<&str>| {
        review(
            &ReviewRequest {
                reviewer: name.into(),
                focus: focus.map(Into::into),
                ..request()
            },
            false,
            None,
        )
    };
    for name in [
        "Correctness",
        "Tests",
        "Security",
        "Performance",
        "Simplicity",
        "Readability",
    ] {
        assert!(prompt(&name.to_lowercase(), None).contains(&format!("\n{name}. ")));
        assert!(prompt("second", Some(name)).contains(&format!("\n{name}. ")));
    }
    let own = prompt("security", Some("Query plans"));
    assert!(
        own.contains("\nQuery plans\n")
            && !own.contains("Security. ")
            && !own.contains("`acceptance`")
    );
}

#[test]
fn values_are_neither_evaluated_nor_escaped() {
    let text = "<a & b> {{ 6 * 7 }} {% if goal %} {# \"x\"";
    let order = ExecutorRequest {
        goal: text.into(),
        ..ExecutorRequest::default()
    };
    let focused = ReviewRequest {
        focus: Some(text.into()),
        ..request()
    };
    let choice = SelectionRequest {
        goal: text.into(),
        ..SelectionRequest::default()
    };
    let failure = SetupRequest {
        failed: Some(text.into()),
        ..SetupRequest::default()
    };
    let tests = SkeletonRequest {
        goal: text.into(),
        ..SkeletonRequest::default()
    };
    for prompt in [
        work_order(&order),
        review(&focused, false, None),
        selection(&choice),
        setup(&failure),
        skeleton(&tests),
    ] {
        assert!(prompt.contains(text), "{prompt}");
    }
}

#[test]
fn each_mode_and_permission_has_its_own_words() {
    let mut prompts = String::new();
    for (on, mode) in [
        (true, DiffMode::Full),
        (false, DiffMode::Full),
        (false, DiffMode::Delta),
        (false, DiffMode::Unchanged),
    ] {
        let mut request = request();
        request.diff.mode = mode;
        request.diff.text.clear();
        request.report = on.then(String::new);
        prompts += &review(&request, on, None);
        let permission = if on {
            Permission::Edit
        } else {
            Permission::ReadOnly
        };
        prompts += &work_order(&ExecutorRequest {
            permission,
            ..ExecutorRequest::default()
        });
    }
    for part in [
        "(The report is empty.)",
        "runs from the base",
        "It is empty: only the base has moved",
        "nothing in it can have been fixed",
        "- `summary`: your report.",
        "- `summary`: what you did",
        "repository's root.\n- Make the smallest",
    ] {
        assert!(prompts.contains(part), "{part}");
    }
}

#[test]
fn a_reviewer_is_shown_the_proof_as_data() {
    let mut request = request();
    assert!(!review(&request, true, None).contains("without the change"));
    request.proof = vec![Proof {
        check: "AC1".into(),
        result: ProofResult::Inconclusive,
        reason: Some("DATA".into()),
    }];
    let prompt = review(&request, true, None);
    assert!(prompt.contains("AC1 is inconclusive: DATA"));
    assert!(!instructions(&prompt).contains("DATA"));
}
