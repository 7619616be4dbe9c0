//! Running a repository's set-up and checks on its base, as a task would.

use std::path::Path;

use galley_contract::{head_and_tail, one_line};
use galley_engine::{CheckView, DaemonControl, Engine, Trial, words};

use super::Diagnosis;

/// How much of a failed command's output a diagnosis quotes.
const MAX_OUTPUT_BYTES: usize = 400;

/// Runs the set-up and the checks of the repository that holds `folder` in a clean checkout of
/// HEAD, and says how each went. Progress goes to the engine's observer.
pub fn diagnose_by_running(
    engine: &Engine,
    folder: &Path,
    control: &DaemonControl,
) -> Vec<Diagnosis> {
    match engine.try_profile(folder, control) {
        Ok(trial) => trial_health(&trial),
        Err(error) => {
            let remedy = "Fix that, then run `galley doctor --run` again";
            vec![Diagnosis::of_error("set-up", &error, remedy)]
        }
    }
}

fn trial_health(trial: &Trial) -> Vec<Diagnosis> {
    let mut found = vec![match &trial.setup_failure {
        Some(failure) => Diagnosis::fault(
            "set-up",
            excerpt(failure),
            "Correct `setup.commands` in environment.yaml, or install what they need; \
             `galley profile resolve` says where that file is",
        ),
        None => Diagnosis::ok("set-up", "a clean checkout of HEAD is ready for the checks"),
    }];
    found.extend(trial.checks.iter().map(check_health));
    if trial.setup_failure.is_none() && trial.checks.is_empty() {
        let remedy = "Add the command that runs your tests to quality.yaml";
        found.push(Diagnosis::warning(
            "checks",
            "there are none to run",
            remedy,
        ));
    }
    for notice in &trial.notices {
        let remedy = "Tasks will meet the same, so change the profiles if it matters";
        found.push(Diagnosis::warning("checks", notice, remedy));
    }
    found
}

fn check_health(check: &CheckView) -> Diagnosis {
    let name = format!("check {}", one_line(&check.id, 40));
    let command = one_line(&check.command, 120);
    let log = words::path(&check.log);
    if check.passed && check.flaky {
        let detail = format!("`{command}` failed, and then passed when it was run again");
        return Diagnosis::warning(&name, detail, format!("See why in {log}"));
    }
    if check.passed {
        return Diagnosis::ok(&name, format!("`{command}` passes"));
    }
    let detail = format!("`{command}` fails on HEAD: {}", excerpt(&check.output));
    if check.required {
        let remedy = format!(
            "See all of its output in {log}. Commit a fix, or correct the command in quality.yaml"
        );
        Diagnosis::fault(&name, detail, remedy)
    } else {
        let remedy = format!("It is not enforced, so it stops no task. Its output is in {log}");
        Diagnosis::warning(&name, detail, remedy)
    }
}

fn excerpt(output: &str) -> String {
    head_and_tail(output.trim(), MAX_OUTPUT_BYTES).to_string()
}
