use galley_testkit::{World, tool, wait_until};
use serde_json::{Value, json};

use super::{bare_path, profile_file};

/// The help of a Claude Code and a Codex that know every flag that Galley passes.
const HELP: &str = "--output-format --verbose --json-schema --permission-mode \
    --permission-prompts --tools --allowedTools --disallowedTools --strict-mcp-config \
    --setting-sources --settings --add-dir --resume --json --skip-git-repo-check --disable \
    --output-schema --sandbox --config";

/// A script that gives `help` when asked for it, and does `sandbox` for that subcommand.
fn agent(help: &str, sandbox: &str) -> String {
    format!("case \"$*\" in *--help) echo '{help}';; sandbox*) {sandbox};; *) echo 2.0.0;; esac")
}

/// A machine with git and something that answers as Claude Code does.
fn healthy() -> World {
    let mut world = crate::world();
    let programs = bare_path(&mut world);
    world.script(programs.join("claude"), &agent(HELP, "true"));
    world
}

#[track_caller]
fn doctor(world: &World, exit: i32) -> Value {
    let report = world.galley(&["doctor", "-o", "json"]).exits(exit).json();
    for check in report["checks"].as_array().unwrap() {
        assert_eq!(
            check["status"] == "ok",
            check["remedy"].is_null(),
            "{check}"
        );
    }
    report
}

#[track_caller]
fn assert_says(report: &Value, name: &str, status: &str, words: &str) {
    let mut checks = report["checks"].as_array().unwrap().iter();
    let fits = |check: &Value| {
        check["name"] == name && check["status"] == status && check.to_string().contains(words)
    };
    assert!(
        checks.any(fits),
        "no {status} for {name} with {words:?} in {report:#}"
    );
}

#[test]
fn what_is_only_missing_or_costly_is_no_fault() {
    let mut world = healthy();
    world.set_env("ANTHROPIC_API_KEY", "dummy-never-shown");
    let report = doctor(&world, 0);
    assert_says(&report, "claude", "warning", "ANTHROPIC_API_KEY");
    assert_says(&report, "profiles", "warning", "galley init");
    assert_says(&report, "gh", "ok", "not installed");
    assert_says(&report, "watching", "ok", "events");
    assert!(!report.to_string().contains("never-shown") && !world.root.exists());
}

#[test]
fn every_fault_is_reported_in_one_go() {
    let world = healthy();
    world.profile(
        "environment",
        &json!({"supervisor": {"cli": "codex"}, "pr": {"enabled": true}}),
    );
    world.write(
        profile_file(&world, "quality"),
        "id: a\nrequired_cheks: []\n",
    );
    world.write(
        world.root.join("daemon.yaml"),
        "max_concurrent_tasks: many\n",
    );
    world.sh(
        "git config commit.gpgsign true; git config gpg.program false; \
         git config --global --unset user.email",
    );
    let report = doctor(&world, 1);
    assert_says(&report, "codex", "fault", "npm install");
    assert_says(&report, "profiles", "fault", "quality.yaml:2:1");
    assert_says(&report, "settings", "fault", "daemon.yaml:1");
    assert_says(&report, "signing", "fault", "signingkey");
    assert_says(&report, "repository", "fault", "user.email");
    assert_says(&report, "push", "fault", "git remote add");
    let text = world.galley(&["doctor"]).exits(1).to_string();
    assert!(text.contains("\nerror    codex "), "{text}");
}

#[test]
fn a_version_that_lacks_a_flag_is_a_fault() {
    let world = healthy();
    let help = HELP.replace("--permission-prompts", "--permission-prompts-tool");
    world.script(world.dir.join("bin/claude"), &agent(&help, "true"));
    let report = doctor(&world, 1);
    assert_says(&report, "claude", "fault", "lacks --permission-prompts,");
    assert_says(&report, "claude", "fault", "claude update");
}

#[test]
fn a_codex_sandbox_that_cannot_start_is_a_fault_where_codex_is_used() {
    let world = healthy();
    let refusal = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1";
    world.script(world.dir.join("bin/codex"), &agent(HELP, refusal));
    assert_says(&doctor(&world, 0), "codex", "warning", "uid map");
    world.profile("environment", &json!({"supervisor": {"cli": "codex"}}));
    assert_says(&doctor(&world, 1), "codex", "fault", "If it is up to date");
}

#[test]
fn the_real_claude_code_knows_every_flag() {
    let Some(claude) = tool("claude") else { return };
    let mut world = crate::world();
    let mut path = vec![claude.with_file_name("")];
    path.extend(std::env::split_paths(&world.env["PATH"]));
    world.set_env("PATH", std::env::join_paths(path).unwrap());
    world.set_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    assert_says(&doctor(&world, 0), "claude", "warning", "no login");
}

#[test]
fn pull_requests_on_azure_need_a_token() {
    let mut world = healthy();
    world.profile("environment", &json!({"pr": {"enabled": true}}));
    world.sh(
        "git init -q --bare ../remote; url=https://dev.azure.com/a/b/_git/c; \
              git remote add origin $url; git config url.../remote.insteadOf $url",
    );
    assert_says(&doctor(&world, 1), "azure", "fault", "AZURE_DEVOPS_EXT_PAT");
    world.set_env("AZURE_DEVOPS_EXT_PAT", "dummy");
    assert_says(&doctor(&world, 0), "azure", "ok", "a token is set");
}

#[test]
fn pull_requests_on_gitea_and_gitlab_need_their_tokens() {
    let mut world = healthy();
    world.sh(
        "git init -q --bare ../remote; url=https://git.example.test/a/b.git; \
         git remote add origin $url; git config url.../remote.insteadOf $url",
    );
    for (forge, variable) in [("gitea", "GITEA_TOKEN"), ("gitlab", "GITLAB_TOKEN")] {
        world.profile(
            "environment",
            &json!({"pr": {"enabled": true, "forge": forge}}),
        );
        assert_says(&doctor(&world, 1), forge, "fault", variable);
        world.set_env(variable, "dummy");
        assert_says(&doctor(&world, 0), forge, "ok", "a token is set");
    }
}

#[test]
fn a_sparse_clone_is_named_until_tasks_are_sparse_too() {
    let world = healthy();
    world.commit(&[("app/a", ""), ("other/b", "")]);
    assert!(!doctor(&world, 0).to_string().contains("worktree.sparse"));
    world.git(&["sparse-checkout", "set", "app"]);
    assert_says(&doctor(&world, 0), "sparse", "warning", "worktree.sparse");
    world.profile("environment", &json!({"worktree": {"sparse": ["app"]}}));
    assert!(!doctor(&world, 0).to_string().contains("worktree.sparse"));
}

#[test]
fn pushing_is_tried_and_nothing_is_sent() {
    let world = healthy();
    world.profile("environment", &json!({"pr": {"enabled": true}}));
    world.sh("git remote add origin https://github.com/a/b; \
              git config url.../remote.insteadOf https://github.com/a/b");
    assert_says(&doctor(&world, 1), "push", "fault", "trial push");
    world.git(&["init", "-q", "--bare", "../remote"]);
    let report = doctor(&world, 1);
    assert_says(&report, "push", "ok", "origin");
    assert_says(&report, "gh", "fault", "Install the GitHub CLI");
    assert_eq!(
        world.git_in(world.dir.join("remote"), &["for-each-ref"]),
        ""
    );
}

#[test]
fn a_key_with_a_passphrase_is_a_fault_and_no_prompt() {
    let Some(keygen) = tool("ssh-keygen") else {
        return;
    };
    let world = healthy();
    let keygen = keygen.display();
    world.sh(&format!(
        "git config commit.gpgsign true; git config gpg.format ssh; \
         git config gpg.ssh.program {keygen}"
    ));
    for (key, phrase, exit, status) in [("open", "", 0, "ok"), ("locked", "a phrase", 1, "fault")] {
        world.sh(&format!(
            "{keygen} -q -t ed25519 -N '{phrase}' -f ~/{key}; git config user.signingkey ~/{key}"
        ));
        let objects = world.git(&["count-objects"]);
        assert_says(&doctor(&world, exit), "signing", status, "signed");
        assert_eq!(world.git(&["count-objects"]), objects);
    }
}

#[test]
fn a_running_daemon_is_judged_by_its_own_environment() {
    let mut world = healthy();
    world.set_env("CODEX_API_KEY", "dummy");
    let daemons = world.dir.join("bin");
    let shells = world.dir.join("shell-bin");
    world.sh("mkdir ../shell-bin");
    std::fs::rename(daemons.join("claude"), shells.join("claude")).unwrap();
    world.script(daemons.join("codex"), &agent(HELP, "true"));
    let daemon = world.start_daemon(&[]);
    wait_until("the daemon", || {
        world.galley(&["doctor", "-o", "json"]).json()["daemon_pid"] == daemon.pid()
    });

    world.env.remove("CODEX_API_KEY");
    world.set_env("PATH", std::env::join_paths([shells, daemons]).unwrap());
    let report = doctor(&world, 1);
    assert_says(&report, "claude", "fault", "not found");
    assert_says(&report, "codex", "warning", "CODEX_API_KEY");
    world.galley(&["doctor", "--here"]).exits(0);
}

#[test]
fn a_run_tries_the_set_up_and_the_checks_on_what_is_committed() {
    let world = healthy();
    let run = |exit| {
        world
            .galley(&["doctor", "--run", "-o", "json"])
            .exits(exit)
            .json()
    };
    let setup = |command: &str| json!({"setup": {"commands": [command]}});
    let checks = json!([
        {"id": "tests", "preferred_commands": ["cat made needed"]},
        {"id": "lint", "preferred_commands": ["echo untidy; exit 1"], "required": false},
    ]);
    world.profile("quality", &json!({"required_checks": checks}));
    world.profile("environment", &setup("echo no compiler; exit 3"));
    doctor(&world, 0);
    assert_says(&run(1), "set-up", "fault", "no compiler");
    world.profile("environment", &setup("false\ntrue\n"));
    assert_says(&run(1), "set-up", "fault", "`false …` failed");
    world.profile("environment", &json!({"set_up": {}}));
    assert!(!run(1).to_string().contains(r#""name":"set-up""#));

    world.profile("environment", &setup("echo > made"));
    world.write("needed", "");
    assert_says(&run(1), "check tests", "fault", "needed: No such file");

    world.commit(&[("needed", "")]);
    let report = run(0);
    assert_says(&report, "check tests", "ok", "passes");
    assert_says(&report, "check lint", "warning", "not enforced");
    assert!(!world.repo.join("made").exists());
}
