//! The keys for what a project needs, for proof and for sparse checkouts.

use galley_config::*;
use galley_contract::*;
use serde_json::json;

use crate::layers::{resolved, settings};
use crate::{parse, valid, validate};

fn keys(diagnostics: &[Diagnostic]) -> Vec<&str> {
    diagnostics.iter().map(|found| &*found.path).collect()
}

#[test]
fn variables_merge_by_name_and_lists_replace() {
    let own = "env: {A: own}\npath: [~/bin, /opt/bin]\nrequired_checks: {checkout: worktree}\n\
               setup: {commands: [make, {run: migrate, services: yes}]}";
    let shared = "env: {A: shared, B: shared}\npath: [.venv/bin]\n\
                  required_checks: {baseline: true, checkout: clean}\n\
                  services: [{name: db, run: serve, ready: ask}]\n\
                  teardown: [stop, {run: sweep, why: It leaves files}]";
    let found = settings("", &[own, shared], &[], "");
    let home_bin = std::env::home_dir().unwrap().join("bin");
    assert_eq!(
        json!(found.project),
        json!({
            "env": {"A": "own", "B": "shared"},
            "path": [home_bin, "/opt/bin"],
            "services": [{"name": "db", "run": "serve", "ready": "ask"}],
        })
    );
    assert_eq!(found.teardown, ["stop", "sweep"]);
    assert!(found.baseline && !found.setup[0].services && found.setup[1].services);
    assert_eq!(found.checks_checkout, ChecksCheckout::Worktree);

    let off = settings("", &["services: []\nteardown: []", shared], &[], "");
    assert!(off.project.services.is_empty() && off.teardown.is_empty());
    assert_eq!(off.checks_checkout, ChecksCheckout::Clean);
}

#[test]
fn a_variables_value_is_text_as_it_was_written() {
    let text = "env: {A: 010, b: 1.10, C: true, D: no, E: '', F: ' x ', G: 'null', H: }";
    let document = parse::<Environment>(text);
    assert_eq!(keys(&document.report.warnings), ["env.H"]);
    assert_eq!(
        json!(document.finish().unwrap().env),
        json!({"A": "010", "b": "1.10", "C": "true", "D": "no", "E": "", "F": " x ", "G": "null"})
    );
}

#[test]
fn a_value_that_expects_a_shell_draws_a_warning() {
    let report = parse::<Environment>("env: {A: 'db:$GALLEY_PORT', B: pa$$word}").report;
    assert_eq!(keys(&report.warnings), ["env.A"]);
}

#[test]
fn each_fault_is_at_its_key_with_a_remedy() {
    for (text, key, remedy) in [
        ("env: {PATH: bin}", "env.PATH", "under `path`"),
        ("env: {GALLEY_PORT: 1}", "env.GALLEY_PORT", "another name"),
        ("env: {GIT_DIR: x}", "env.GIT_DIR", "remove it"),
        ("env: {1A: x}", "env.1A", "no digit"),
        ("env: {A=b: x}", "env.A=b", "`NAME: value`"),
        ("env: {A: [b]}", "env.A", "one value"),
        ("path: ['bin:$PATH']", "path[0]", "its own item"),
        ("path: [a, $HOME/bin]", "path[1]", "`~/`"),
        ("services: [{name: a}]", "services[0].run", "add `run"),
        (
            "services: [{name: a/b, run: x}]",
            "services[0].name",
            "letters",
        ),
        (
            "services: [{name: a, run: x}, {name: A, run: y}]",
            "services[1].name",
            "unique",
        ),
        (
            "required_checks: {checkout: own}",
            "required_checks.checkout",
            "clean, worktree",
        ),
        (
            "worktree: {sparse: ['apps/*']}",
            "worktree.sparse[0]",
            "name a folder",
        ),
        (
            "worktree: {sparse: [../a]}",
            "worktree.sparse[0]",
            "name a folder",
        ),
    ] {
        let errors = parse::<Environment>(text).report.errors;
        assert_eq!(keys(&errors), [key], "{text}");
        assert!(errors[0].fix.contains(remedy), "{errors:?}");
    }
}

#[test]
fn a_repositorys_own_path_stays_in_the_worktree() {
    let profile: Environment = valid("path: [.venv/bin, /opt/bin, ~/bin, ../bin, a/../../b, .]");
    assert_eq!(
        keys(&profile.shared_profile_faults()),
        ["path[1]", "path[2]", "path[3]", "path[4]"]
    );
}

#[test]
fn a_command_cannot_ask_for_services_that_no_layer_has() {
    let text = "setup: {commands: [make, {run: migrate, services: true}]}";
    let warnings = parse::<Environment>(text).report.warnings;
    assert_eq!(keys(&warnings), ["setup.commands[1].services"]);
    let problems = resolved("", &[text], &[], "").problems;
    assert_eq!(keys(&problems), ["profile.setup.commands[1].services"]);
}

#[test]
fn prove_needs_a_check_and_reaches_it() {
    let task = "acceptance_criteria: [{text: a, check: x, prove: true}, {text: b, check: y}]";
    let checks = settings(task, &[], &[], "").checks;
    assert_eq!([checks[0].prove, checks[1].prove], [Some(true), None]);
    let report = validate("goal: g\nacceptance_criteria: [a, {text: b, prove: true}]");
    assert_eq!(keys(&report.errors), ["acceptance_criteria[1].prove"]);
}

#[test]
fn sparse_folders_and_tools_come_from_the_strongest_layer() {
    let profile = "worktree: {sparse: [lib/]}\nexecutor: {allow_tools: [WebFetch]}";
    let of = |task| {
        let found = settings(task, &[profile], &[], "");
        json!([found.sparse, found.executor.allow_tools])
    };
    // The task's folder is `pkg`.
    assert_eq!(
        of("executor: claude"),
        json!([["lib", "pkg"], ["WebFetch"]])
    );
    assert_eq!(
        of("worktree: {sparse: [., /docs, ../b]}\nexecutor: {allow_tools: 'Bash(make *)'}"),
        json!([["pkg", "docs", "b"], ["Bash(make *)"]])
    );
    assert_eq!(
        of("worktree: {sparse: []}\nexecutor: {allow_tools: []}"),
        json!([[], []])
    );
}

#[test]
fn a_task_stores_and_writes_these_keys_only_if_it_sets_them() {
    let stored = json!(valid::<Task>("goal: g\nacceptance_criteria: [a]")).to_string();
    for key in ["prove", "sparse", "allow_tools"] {
        assert!(!stored.contains(key), "{stored}");
    }
    let task: Task = valid(
        "goal: g\nacceptance_criteria: [{text: a, check: x, prove: false}]\n\
         worktree: {sparse: []}\nexecutor: {cli: claude, allow_tools: [WebFetch]}",
    );
    assert_eq!(valid::<Task>(task.to_yaml()), task);
}

#[test]
fn a_folded_check_draws_a_warning() {
    for (value, is_folded) in [
        ("\n      echo a\n      make", true),
        ("echo a\n      make", true),
        (">\n      echo a\n      make\n", true),
        (">- # note\n      echo a\n      make\n", true),
        ("'echo a\n      make'", true),
        ("|\n      echo a\n\n      make\n# note\n", false),
        ("| # note\n      echo a\n      make\n", false),
        (">\n      make\n\n# note\n", false),
        (">\n      echo a\n\n      make\n", false),
        ("\n      make # note\n", false),
        ("\"echo a\\nmake\"", false),
    ] {
        for ending in ["\n", "\r\n"] {
            let task = format!("goal: g\nacceptance_criteria:\n  - text: a\n    check: {value}");
            let quality = format!("required_checks:\n- id: a\n  preferred_commands:\n  - {value}");
            let mut report = validate(task.replace('\n', ending));
            report.extend(parse::<Quality>(quality.replace('\n', ending)).report);
            let both = [
                "acceptance_criteria[0].check",
                "required_checks[0].preferred_commands[0]",
            ];
            let expected = if is_folded { &both[..] } else { &[] };
            assert_eq!(keys(&report.warnings), expected, "{value}");
            assert_eq!(report.errors, []);
        }
    }
}

#[test]
fn a_set_up_command_that_changes_only_its_shell_draws_a_warning() {
    for (run, remedy) in [
        (". .venv/bin/activate", "`path: [.venv/bin]`"),
        (
            "python3 -m venv env && source ./env/bin/activate",
            "`path: [env/bin]`",
        ),
        ("conda activate shop", "under `path`"),
        ("nvm use", "under `path`"),
        ("export PATH=bin:$PATH", "under `path`"),
        ("export DEBUG=1", "under `env`"),
        ("source .env", "under `env`"),
        ("cd web", "`cd web && …`"),
    ] {
        let warning = setup_command_warning(run).unwrap();
        assert!(warning.contains("a shell of its own"), "{warning}");
        assert!(warning.contains(remedy), "{warning}");
        let report = parse::<Environment>(format!("setup:\n  commands:\n  - {run}")).report;
        assert_eq!(keys(&report.warnings), ["setup.commands[0]"]);
        assert_eq!(report.warnings[0].line, 3);
    }
    for run in [
        ". .venv/bin/activate && pip install -e .",
        "export CI=1\nnpm ci",
        "cd web && npm ci && cd ..",
        "echo 'a; export B=1' > env.sh",
        ". scripts/install.sh",
        "",
    ] {
        assert_eq!(setup_command_warning(run), None, "{run}");
    }
}
