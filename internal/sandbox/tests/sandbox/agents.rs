//! The real agent programs, against a stand-in model on the host's loopback.

use galley_sandbox::HomeMount;
use galley_testkit::{ModelServer, Turn, Wire};

use crate::site::sites;

/// Runs `first`, and then `second` in a new sandbox that has only `conversation` of the old one.
fn runs_and_resumes(wire: Wire, conversation: &str, first: &str, second: &str) {
    for mut site in sites() {
        let model = ModelServer::start();
        let Some(variables) = model.environment(&site.scratch.home) else {
            return;
        };
        for (name, value) in &variables {
            site.set(name, value);
            site.spec.pass.push(name.clone());
        }
        site.spec.model_urls = vec![model.url()];
        site.spec.denies_network = true;
        site.spec.home_mounts = vec![
            HomeMount {
                inside: conversation.into(),
                source: site.scratch.out.clone(),
                is_writable: true,
            },
            HomeMount {
                inside: ".codex/config.toml".into(),
                source: site.scratch.home.join(".codex/config.toml"),
                is_writable: false,
            },
        ];
        let turns = [
            Turn::run("echo made > made.txt"),
            Turn::prose("The first answer."),
            Turn::prose("The second answer."),
        ];
        model.script(wire, turns);

        assert_eq!(site.run(first), "The first answer.");
        assert!(site.spec.worktree.join("made.txt").exists());
        assert_eq!(site.run(second), "The second answer.");
        let last = model.requests(wire).pop().unwrap();
        assert!(last.text().contains("The first answer."));
    }
}

#[test]
fn claude_code_runs_and_resumes() {
    let first = "timeout 60 claude -p go --permission-mode acceptEdits --allowedTools Bash";
    let second = "timeout 60 claude -p again --continue";
    runs_and_resumes(Wire::Claude, ".claude/projects", first, second);
}

#[test]
fn codex_runs_and_resumes() {
    let codex = "timeout 60 codex exec -s danger-full-access --disable plugins --disable apps";
    let first = format!("{codex} go");
    let second = format!("{codex} resume --last again");
    runs_and_resumes(Wire::Codex, ".codex/sessions", &first, &second);
}
