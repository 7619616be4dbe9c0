//! A task over its profiles over daemon.yaml.

use std::time::Duration;

use galley_config::*;
use galley_contract::*;

use crate::valid;

pub fn resolved(task: &str, environment: &[&str], quality: &[&str], daemon: &str) -> Resolved {
    let profiles = Profiles {
        environment: environment.iter().map(valid).collect(),
        quality: quality.iter().map(valid).collect(),
    };
    resolve(
        &valid(format!("goal: g\n{task}")),
        Some(&path("pkg")),
        &profiles,
        &valid(daemon),
    )
}

#[track_caller]
pub fn settings(task: &str, environment: &[&str], quality: &[&str], daemon: &str) -> Settings {
    let resolved = resolved(task, environment, quality, daemon);
    assert_eq!(resolved.problems, []);
    resolved.settings
}

fn path(name: &str) -> RepoPath {
    RepoPath::new(name).unwrap()
}

fn agent(cli: Cli, model: Option<&str>) -> Agent {
    Agent {
        cli,
        model: model.map(Into::into),
        ..Agent::default()
    }
}

#[test]
fn a_goal_alone_gets_the_defaults() {
    let expected = Settings {
        review: ReviewSettings {
            supervisor: Some(Agent::default()),
            ..ReviewSettings::default()
        },
        shell: "/bin/sh".into(),
        network: true,
        cleanup_worktree: true,
        pr: PrSettings {
            comments: true,
            reply: true,
            ..PrSettings::default()
        },
        ..Settings::default()
    };
    assert_eq!(settings("", &[""], &[""], ""), expected);
}

#[test]
fn a_layer_that_names_a_cli_inherits_no_model() {
    let profile = "executor: {default_cli: claude, model: opus, effort: high}";
    assert_eq!(
        settings("executor: Codex", &[profile], &[], "").executor,
        agent(Cli::Codex, None)
    );
    assert_eq!(
        settings("executor: claude", &[profile], &[], "").executor,
        agent(Cli::Claude, None)
    );
    let mixed = settings("executor: {model: sonnet}", &["id: a", profile], &[], "").executor;
    assert_eq!(
        mixed,
        Agent {
            effort: Some("high".into()),
            ..agent(Cli::Claude, Some("sonnet"))
        }
    );
}

#[test]
fn the_supervisor_comes_from_the_strongest_layer() {
    let cli = |task, profiles| {
        settings(task, profiles, &[], "supervisor: kimi")
            .review
            .supervisor
            .unwrap()
            .cli
    };
    assert_eq!(cli("", &[]), Cli::Kimi);
    assert_eq!(cli("", &["supervisor: glm", "supervisor: grok"]), Cli::Glm);
    assert_eq!(cli("supervisor: codex", &["supervisor: glm"]), Cli::Codex);
    let named = settings(
        "executor: AIDER",
        &[],
        &[],
        "agents: {aider: {command: [aider, --yes]}}",
    )
    .executor
    .cli;
    assert_eq!(
        named,
        Cli::Command {
            name: "aider".into(),
            argv: vec!["aider".into(), "--yes".into()]
        }
    );
    let problems = resolved("", &["executor: aider"], &[], "").problems;
    assert!(problems[0].message.starts_with("a profile"), "{problems:?}");
}

#[test]
fn a_users_own_agent_outranks_a_built_in_acp_agent_of_its_name() {
    let cli = |daemon: &str| settings("executor: Qwen", &[], &[], daemon).executor.cli;
    let name = || "qwen".to_owned();
    let argv = |word: &str| vec![name(), word.to_owned()];
    assert_eq!(
        cli(""),
        Cli::Acp {
            name: name(),
            argv: argv("--acp")
        }
    );
    assert_eq!(
        cli("agents: {qwen: {command: [qwen, --yolo]}}"),
        Cli::Command {
            name: name(),
            argv: argv("--yolo")
        }
    );
    assert_eq!(
        cli("agents: {qwen: {acp: [qwen, --other]}}"),
        Cli::Acp {
            name: name(),
            argv: argv("--other")
        }
    );
}

#[test]
fn a_named_agent_has_exactly_one_program() {
    for (agent, expected) in [
        ("{command: [a], acp: [b]}", "has both `command` and `acp`"),
        ("{acp: ['', b]}", "names no program"),
        ("{acp: []}", "names no program"),
        ("{}", "names no program"),
    ] {
        let report = crate::parse::<DaemonConfig>(format!("agents: {{mine: {agent}}}")).report;
        assert!(
            format!("{report:?}").contains(expected),
            "{agent}: {report:?}"
        );
    }
}

#[test]
fn reviewers_are_inherited_unless_a_stronger_layer_lists_its_own() {
    let profile =
        "supervisor: {cli: claude, select: auto, reviewers: [{name: sql, model: opus, paths: db}]}";
    let review = settings("supervisor: codex", &[profile], &[], "").review;
    assert!(review.auto_select && review.reviewers[0].paths.covers(&path("db/a")));
    assert_eq!(review.reviewers[0].agent, agent(Cli::Claude, Some("opus")));
    let review = settings(
        "supervisor: {reviewers: {name: own, paths: db}}",
        &["supervisor: grok", profile],
        &[],
        "",
    )
    .review;
    assert_eq!(
        (review.reviewers.len(), &review.reviewers[0].agent.cli),
        (1, &Cli::Grok)
    );
    assert_eq!(review.reviewers[0].paths.describe(), ["pkg/db"]);
    assert_eq!(
        settings("supervisor: {reviewers: []}", &[profile], &[], "")
            .review
            .reviewers,
        []
    );
}

#[test]
fn forbidden_paths_add_up_and_a_profiles_start_at_the_root() {
    let all = settings(
        "scope: {forbidden_paths: [a/b]}",
        &["forbidden_paths: c/d", "forbidden_paths: .env"],
        &[],
        "",
    );
    assert_eq!(all.forbidden_paths.describe(), ["pkg/a/b", "c/d", ".env"]);
    let problems = resolved(
        "files: {source: s, destination: .env}",
        &["forbidden_paths: .env"],
        &[],
        "",
    )
    .problems;
    assert_eq!(problems[0].path, "files[0].destination");
}

#[test]
fn inputs_start_at_the_tasks_folder() {
    let task = r"files: [{source: s, destination: .\docs\a.md, commit: yes},
        {source: s, destination: ../b}]";
    let inputs = resolved(task, &[], &[], "").inputs;
    assert_eq!(
        [
            (&inputs[0].path, inputs[0].commit),
            (&inputs[1].path, inputs[1].commit)
        ],
        [(&path("pkg/docs/a.md"), true), (&path("b"), false)]
    );
}

#[test]
fn each_key_of_a_profile_falls_through_on_its_own() {
    let environment = [
        "pr: {fix_ci: true, enabled: false}\ncommands: {Build: a}\nconstraints: {network: \
         Approval-Required}",
        "pr: {enabled: true, base: dev}\ncommands: {Build: b, test: c}\n\
         required_checks: {shell: bash}\n\
         setup: {commands: npm ci}\nworktree: {keep: ./target/}",
    ];
    let quality = [
        "pass_policy: {min_score: 80}",
        "pass_policy: {min_score: 5, blocking_severities: LOW}",
    ];
    let all = settings("", &environment, &quality, "");
    assert!(all.pr.fix_ci && !all.pr.enabled && !all.network);
    assert_eq!(
        [
            &all.pr.base.unwrap(),
            &all.commands["Build"],
            &all.commands["test"],
            &all.setup[0].run,
            &all.keep[0]
        ],
        ["dev", "a", "c", "npm ci", "target"]
    );
    assert_eq!(all.shell.to_str(), Some("bash"));
    assert_eq!(
        (
            all.review.policy.min_score,
            all.review.policy.blocking_severities
        ),
        (80, vec![Severity::Low])
    );
}

#[test]
fn the_checks_supervisor_needs_a_check_for_everything() {
    let partly = "supervisor: checks\nacceptance_criteria: [one, {id: AC1, text: two, check: c}]";
    assert!(
        resolved(partly, &[], &[], "").problems[0]
            .message
            .ends_with("no check for AC2")
    );
    let optional = "required_checks: {id: t, preferred_commands: x, required: false}";
    assert_eq!(resolved(partly, &[], &[optional], "").problems.len(), 1);
    let all = settings(
        partly,
        &[],
        &["required_checks: {id: t, preferred_commands: x}"],
        "",
    );
    assert_eq!(all.review.supervisor, None);
    let checks: Vec<_> = all
        .checks
        .iter()
        .map(|check| (&*check.id, check.required, check.from_criterion))
        .collect();
    assert_eq!(checks, [("t", true, false), ("AC1", true, true)]);
}

#[test]
fn flags_win_over_daemon_yaml() {
    let file: DaemonConfig =
        valid("supervisor: {cli: claude, model: opus}\npoll_interval: 1s\nidle_timeout: 2s");
    let flags = DaemonOverrides {
        supervisor: Some("codex".into()),
        poll_interval: Some(Duration::from_secs(7)),
        ..Default::default()
    };
    let config = file.with(&flags);
    assert_eq!(
        [
            config.poll_interval(),
            config.idle_timeout(),
            config.shutdown_timeout()
        ]
        .map(|d| d.as_secs()),
        [7, 2, 300]
    );
    assert_eq!(
        (
            config.max_concurrent_tasks(),
            config.max_concurrent_per_repo()
        ),
        (2, 0)
    );
    let supervisor = resolve(&Task::default(), None, &Profiles::default(), &config)
        .settings
        .review
        .supervisor;
    assert_eq!(supervisor, Some(agent(Cli::Codex, None)));
}

#[test]
fn notifications_run_for_the_chosen_statuses() {
    let command = |keys: &str, status| {
        valid::<DaemonConfig>(format!("notifications: {{{keys}}}")).notify_command(status)
    };
    assert_eq!(
        command("command: say hi, on: []", Status::Failed).unwrap(),
        ["/bin/sh", "-c", "say hi"]
    );
    assert_eq!(
        command("command: [say, a b], on: Accepted", Status::Accepted).unwrap(),
        ["say", "a b"]
    );
    assert_eq!(command("command: say", Status::Accepted), None);
    assert_eq!(command("command: say, enabled: no", Status::Failed), None);
    let script = tempfile::NamedTempFile::with_prefix("tell me").unwrap();
    let script = script.path().to_str().unwrap();
    assert_eq!(
        command(&format!("command: '{script}'"), Status::Failed).unwrap(),
        [script]
    );
}
