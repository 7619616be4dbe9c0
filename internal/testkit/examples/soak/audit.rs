//! What has to be true when the soak is over.

use std::collections::BTreeSet;

use galley_testkit::forge::Pull;
use serde_json::Value;

use crate::repository::{Repository, USERS_SUBJECT};
use crate::run_log::RunLog;
use crate::soak::Soak;
use crate::tasks::Task;

const FOLDERS: [&str; 6] = ["draft", "queued", "running", "done", "failed", "archived"];

/// Adds a violation for each promise that was broken.
pub fn audit(soak: &mut Soak) {
    soak.use_repositories();
    let runs = RunLog::read(&soak.machine);
    let pulls = soak.services.forge.pulls();
    let mut found = Vec::new();
    for task in &soak.tasks[..soak.queued] {
        if let Err(text) = audit_task(soak, task, &pulls) {
            found.push(format!("{}: {text}", task.id));
        }
    }
    for repository in Repository::ALL {
        if let Err(text) = audit_repository(soak, repository, &runs.approved) {
            found.push(format!("{repository:?}: {text}"));
        }
    }
    let files = FOLDERS.map(|folder| soak.machine.tasks_in(folder)).concat();
    if files.len() != soak.queued {
        found.push(format!("there are {} task files", files.len()));
    }
    let mut each = |what: &str, items: Vec<String>| {
        found.extend(items.iter().map(|item| format!("{what}: {item}")));
    };
    each("a finished run was repeated", runs.repeated);
    each("a reviewer was shown damaged files", runs.misled);
    each("a process is left", soak.machine.leftovers());
    let logs = soak.daemon_logs();
    let panics = logs.lines().filter(|line| line.contains("panicked at"));
    each("a daemon panicked", panics.map(str::to_owned).collect());
    if soak.has_tested_nothing() {
        found.push("no fault came while a task was running, so nothing was tested".into());
    }
    for text in found {
        soak.violation(text);
    }
}

/// The task was accepted once, and its commit holds its work and nothing else.
fn audit_task(soak: &Soak, task: &Task, pulls: &[Pull]) -> Result<(), String> {
    let machine = &soak.machine;
    let id = &task.id;
    let sh = |script: &str| task.repository.sh(machine, script);
    let shown = sh(&format!("galley task show {id} -o json"))?;
    let shown: Value = shown.parse().map_err(|_| "it is not shown as JSON")?;
    let is_published = task.repository == Repository::Published;
    let status = &shown["status"];
    if status != if is_published { "merged" } else { "accepted" } {
        return Err(format!(
            "it is {status}: {} {}",
            shown["error"], shown["waiting"]
        ));
    }
    let events = machine.events(id);
    let count = |name: &str| events.iter().filter(|event| event["event"] == name).count();
    expect("acceptances", count("accepted"), 1)?;
    expect("attempts", count("attempt_started"), task.attempts as usize)?;

    let commit = soak.commits.get(id).ok_or("its file is not in done/")?;
    expect("its commit", shown["commit"].as_str(), Some(commit))?;
    expect(
        "its branch",
        &sh(&format!("git rev-parse agent/{id}"))?,
        commit,
    )?;
    let trailers = sh(&format!("git log --format=%B {commit}"))?;
    let trailer = format!("Galley-Task: {id}");
    expect(
        "commits",
        trailers.lines().filter(|line| *line == trailer).count(),
        1,
    )?;
    let files = task.expected_files();
    let changed = sh(&format!("git show --format= --name-only {commit}"))?;
    let paths = files.iter().map(|(path, _)| path.as_str());
    expect(
        "its paths",
        Vec::from_iter(changed.lines()),
        paths.collect(),
    )?;
    for (path, content) in &files {
        if sh(&format!("git show {commit}:{path}"))? != *content {
            return Err(format!("{path} is not as the executor wrote it"));
        }
    }
    let own_pulls = pulls
        .iter()
        .filter(|pull| pull.branch == format!("agent/{id}"));
    let heads = Vec::from_iter(own_pulls.map(|pull| &pull.head));
    expect(
        "its pull requests",
        heads,
        Vec::from_iter(is_published.then_some(commit)),
    )
}

/// Every commit on a branch is the user's, the forge's or reviewed, and nothing is left behind.
fn audit_repository(
    soak: &Soak,
    repository: Repository,
    approved: &BTreeSet<String>,
) -> Result<(), String> {
    let sh = |script: &str| repository.sh(&soak.machine, script);
    let format = "--format=%H|%an|%s|%(trailers:key=Galley-Task,valueonly,separator=%x2C) %T";
    let mut commits = sh(&format!("git log --branches '{format}'"))?;
    if repository == Repository::Published {
        let bare = soak.services.forge.bare();
        commits += "\n";
        commits += &soak.machine.scratch.git_in(bare, &["log", "--all", format]);
    }
    for line in commits.lines() {
        let [commit, author, subject, task_and_tree] = Vec::from_iter(line.split('|'))[..] else {
            return Err(format!("a commit is unknown: {line}"));
        };
        if author != "Forge" && subject != USERS_SUBJECT && !approved.contains(task_and_tree) {
            return Err(format!("nobody reviewed {commit}, \"{subject}\""));
        }
    }
    let own = soak.users_commits[repository as usize] + 1;
    expect(
        "commits on main",
        sh("git rev-list --count main")?,
        own.to_string(),
    )?;
    expect("locks", sh("find .git -name '*.lock'")?.as_str(), "")?;
    let worktrees = sh("git worktree list")?;
    expect(
        "worktrees",
        Vec::from_iter(worktrees.lines().skip(1)),
        Vec::new(),
    )?;
    sh("git gc --quiet && git fsck --strict --no-dangling").map(drop)
}

fn expect<T: PartialEq + std::fmt::Debug>(what: &str, found: T, wanted: T) -> Result<(), String> {
    if found == wanted {
        return Ok(());
    }
    Err(format!("{what}: {found:?}, and not {wanted:?}"))
}
