//! What a program inherits, and what is logged about it.

use std::io::Read;
use std::process::Command;

use galley_process::{Policy, ProcessScope, Program};
use galley_testkit::Scratch;

const VARIABLES: [&str; 4] = [
    "GIT_DIR",
    "GIT_DIFF_OPTS",
    "SYSTEM_ACCESSTOKEN",
    "IS_SANDBOX",
];

#[test]
fn each_policy_withholds_its_variables_unless_they_were_set() {
    const INHERITED: &str = "inherited";
    if std::env::var_os(VARIABLES[0]).is_none_or(|value| value != INHERITED) {
        // A test cannot safely change its own environment, so it runs again in a new one.
        let name = "policy::each_policy_withholds_its_variables_unless_they_were_set";
        let output = Scratch::empty()
            .command(std::env::current_exe().unwrap())
            .args(["--exact", name])
            .envs(VARIABLES.map(|name| (name, INHERITED)))
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(printed.contains("ok. 1 passed"), "{printed}");
        return;
    }
    let seen = |policy: Policy, set: &[(&str, &str)]| {
        let mut command = Command::new("env");
        command.envs(set.iter().copied());
        let finished = Program::new(command, &ProcessScope::new(), &policy)
            .run()
            .unwrap();
        let printed = String::from_utf8_lossy(&finished.stdout);
        VARIABLES.map(|name| printed.contains(&format!("{name}=")))
    };
    assert_eq!(seen(Policy::trusted(), &[]), [true; 4]);
    assert_eq!(seen(Policy::git(), &[]), [false, false, true, true]);
    assert_eq!(
        seen(Policy::project_code(None), &[]),
        [false, true, false, true]
    );
    assert_eq!(seen(Policy::agent(None), &[]), [false, true, false, false]);
    assert_eq!(
        seen(Policy::agent(None), &[("GIT_DIR", "set")]),
        [true, true, false, false]
    );
    assert_eq!(
        VARIABLES.map(|name| Policy::agent(None).withholds(name.as_ref())),
        [true, false, true, true]
    );
}

#[test]
fn the_log_has_the_arguments_and_the_ending_and_no_secret() {
    let scratch = Scratch::empty();
    let file = tempfile::NamedTempFile::new().unwrap();
    // A subscriber for one thread misses a log line that another thread reaches first.
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_writer(file.reopen().unwrap())
        .init();
    let mut command = scratch.command("sh");
    command
        .args(["-c", "exit 42", "https://hush@host/repo"])
        .env("NAME", "hush");
    Program::new(command, &ProcessScope::new(), &Policy::trusted())
        .stdin(b"hush")
        .run()
        .unwrap();

    let mut log = String::new();
    file.as_file().read_to_string(&mut log).unwrap();
    assert!(
        log.contains(r#"starting "sh" ["-c", "exit 42", "https://***@host/repo"]"#),
        "{log}"
    );
    assert!(log.contains("exited with code 42 after "), "{log}");
    assert!(!log.contains("hush"), "{log}");
}
