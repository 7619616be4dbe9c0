//! One repository: its profiles, and whether Galley could commit to it.

use galley_config::Profiles;
use galley_contract::{CommitId, OrLog, Settings, count};
use galley_engine::Engine;
use galley_process::find_program;
use galley_vcs::Repo;

use super::Diagnosis;
use crate::Result;

/// Adds the state of the repository and of its profiles to `found`, and returns the profiles as
/// far as they can be read.
pub(super) fn repository_health(
    engine: &Engine,
    repo: &Repo,
    found: &mut Vec<Diagnosis>,
) -> Profiles {
    let name = "repository";
    let top = galley_engine::words::path(repo.root());
    let head = repo.resolve("HEAD").or_log("resolve HEAD").flatten();
    found.push(match head.as_ref().map(|head| check_usable(repo, head)) {
        None => Diagnosis::fault(
            name,
            format!("{top} has no commits"),
            "Make one: a task starts from a commit",
        ),
        Some(Ok(())) => Diagnosis::ok(name, top),
        Some(Err(error)) => Diagnosis::of_error(name, &error, "See what `git status` says there"),
    });
    let (profiles, report) = match engine.profiles(repo, head.as_ref()) {
        Ok(read) => read,
        Err(error) => {
            let remedy = "Run `git fsck` in the repository";
            found.push(Diagnosis::of_error("profiles", &error, remedy));
            return Profiles::default();
        }
    };
    let faults = Diagnosis::of_file("profiles", &report);
    let files = profiles.quality.len() + profiles.environment.len();
    if !faults.is_empty() {
        found.extend(faults);
    } else if files == 0 {
        found.push(Diagnosis::warning(
            "profiles",
            "none, so no tests are run on a task's work",
            "Run `galley init`",
        ));
    } else {
        found.push(Diagnosis::ok("profiles", count(files, "valid file")));
    }
    profiles
}

fn check_usable(repo: &Repo, head: &CommitId) -> Result<()> {
    let tree = repo.objects()?.tree_of(head)?;
    Ok(repo.check_usable(&tree, true)?)
}

/// A warning if the clone is sparse and a task's worktree would not be.
pub(super) fn sparse_health(repo: &Repo, settings: &Settings) -> Option<Diagnosis> {
    let is_sparse = repo
        .is_sparse()
        .or_log("tell whether the clone is sparse")?;
    if !is_sparse || !settings.sparse.is_empty() {
        return None;
    }
    Some(Diagnosis::warning(
        "sparse",
        "this clone is sparse, but each task checks out the whole tree",
        "List the folders that tasks need under `worktree.sparse` in environment.yaml; \
         `git sparse-checkout list` shows yours",
    ))
}

pub(super) fn signing_health(engine: &Engine, repo: &Repo) -> Diagnosis {
    match repo.try_signing(&engine.new_scope()) {
        Ok(true) => Diagnosis::ok("signing", "commits are signed, with no prompt"),
        Ok(false) => Diagnosis::ok("signing", "commits are not signed here"),
        Err(why) => Diagnosis::fault(
            "signing",
            format!("commits must be signed, which fails with nobody there: {why}"),
            "Check `user.signingkey`, and unlock the key in ssh-agent or gpg-agent where Galley \
             runs",
        ),
    }
}

/// Names the programs that the profiles start and PATH lacks. These are only warnings, since
/// set-up may install a program, and the word may be one of the shell's own.
pub(super) fn missing_programs(settings: &Settings) -> Vec<Diagnosis> {
    // Set-up fills the folders of `path`, so what is in them cannot be known yet.
    if !settings.project.path.is_empty() {
        return Vec::new();
    }
    let mut programs = programs_of(settings);
    programs.retain(|program| find_program(program).is_none());
    let warn = |program| {
        let detail = format!("a command in the profiles starts `{program}`, which is not on PATH");
        Diagnosis::warning(
            "commands",
            detail,
            "Install it, or change the command; `galley profile resolve` says where",
        )
    };
    programs.into_iter().map(warn).collect()
}

/// The names of the programs with which set-up commands and checks start.
pub(super) fn programs_of(settings: &Settings) -> Vec<&str> {
    let checks = settings
        .checks
        .iter()
        .filter_map(|check| check.commands.first());
    let commands = settings
        .setup
        .iter()
        .map(|command| &command.run)
        .chain(checks);
    let mut programs: Vec<&str> = commands
        .filter_map(|command| command.split_whitespace().find(|word| !word.contains('=')))
        .collect();
    programs.sort_unstable();
    programs.dedup();
    let shell_words = [
        "cd", "if", "for", "while", "case", "set", "export", "source", "exec", "exit", "command",
        "eval",
    ];
    programs.retain(|program| {
        let is_name = program
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_".contains(character));
        is_name && !shell_words.contains(program)
    });
    programs
}
