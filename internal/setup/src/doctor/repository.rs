//! One repository: its profiles, and whether Galley could commit to it and publish.

use galley_config::Profiles;
use galley_contract::{OrLog, Settings, count};
use galley_forge::{Remote, Vendor};
use galley_process::find_program;
use galley_vcs::Repo;

use super::{Diagnosis, UNSEEN_KEY, probe};
use galley_engine::Engine;

const REMOTE: &str = "origin";
const NOT_NEEDED: &str = "not needed, as `pr.enabled` is off";

/// Gives the profiles, as far as they can be read.
pub(super) fn repository_health(
    engine: &Engine,
    repo: &Repo,
    found: &mut Vec<Diagnosis>,
) -> Profiles {
    let name = "repository";
    let top = galley_engine::words::path(repo.root());
    let head = repo.resolve("HEAD").or_log("resolve HEAD").flatten();
    found.push(
        match head
            .as_ref()
            .map(|head| repo.check_usable(&repo.objects()?.tree_of(head)?, true))
        {
            None => Diagnosis::fault(
                name,
                format!("{top} has no commits"),
                "Make one: a task starts from a commit",
            ),
            Some(Ok(())) => Diagnosis::ok(name, top),
            Some(Err(why)) => {
                let why = why.to_string();
                let (detail, remedy) = why
                    .split_once(". ")
                    .unwrap_or((&why, "See what `git status` says there"));
                Diagnosis::fault(name, detail, remedy)
            }
        },
    );
    let (profiles, report) = match engine.profiles(repo, head.as_ref()) {
        Ok(read) => read,
        Err(why) => {
            found.push(Diagnosis::fault(
                "profiles",
                why,
                "Run `git fsck` in the repository",
            ));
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

pub(super) fn gh_health(engine: &Engine, repo: Option<&Repo>, settings: &Settings) -> Diagnosis {
    let version = probe(engine, "gh", &["--version"]);
    let version = version.map(|said| said.split(' ').nth(2).unwrap_or("installed").to_owned());
    let url = if settings.pr.enabled {
        repo.and_then(remote_url)
    } else {
        None
    };
    let remote = match url.map(|url| Remote::parse(&url)) {
        Some(Ok(remote)) if remote.vendor == Vendor::GitHub => remote,
        Some(Err(why)) => {
            return Diagnosis::fault("gh", why, "Correct the remote, or turn `pr.enabled` off");
        }
        _ => {
            let unused = "not installed; only pull requests on GitHub need it";
            return Diagnosis::ok("gh", version.as_deref().unwrap_or(unused));
        }
    };
    let version = match version {
        Ok(version) => version,
        Err(why) => {
            return Diagnosis::fault(
                "gh",
                why,
                "Install the GitHub CLI, then run `gh auth login`",
            );
        }
    };
    let tokens = [
        "GH_TOKEN",
        "GITHUB_TOKEN",
        "GH_ENTERPRISE_TOKEN",
        "GITHUB_ENTERPRISE_TOKEN",
    ];
    if let Some(token) = tokens
        .iter()
        .find(|name| std::env::var_os(name).is_some_and(|it| it == UNSEEN_KEY))
    {
        let detail = format!("{version}; the daemon's {token} cannot be tried from here");
        return Diagnosis::warning("gh", detail, format!("Run this again with {token} set"));
    }
    match probe(
        engine,
        "gh",
        &["auth", "status", "--hostname", &remote.host],
    ) {
        Ok(_) => Diagnosis::ok("gh", format!("{version}; logged in to {}", remote.host)),
        Err(why) => Diagnosis::fault(
            "gh",
            why,
            format!("Run `gh auth login --hostname {}`", remote.host),
        ),
    }
}

pub(super) fn push_health(repo: &Repo, settings: &Settings) -> Diagnosis {
    if !settings.pr.enabled {
        return Diagnosis::ok("push", NOT_NEEDED);
    }
    if remote_url(repo).is_none() {
        let detail = format!("`pr.enabled` is on, but there is no remote called {REMOTE}");
        return Diagnosis::fault(
            "push",
            detail,
            format!("Run `git remote add {REMOTE} URL`, or turn `pr.enabled` off"),
        );
    }
    let Err(why) = repo.try_push(REMOTE) else {
        return Diagnosis::ok("push", format!("{REMOTE} would take a branch"));
    };
    let detail = format!(
        "a trial push to {REMOTE} failed: {}",
        galley_review::redact(&why.to_string())
    );
    if std::env::vars_os()
        .any(|(name, value)| value == UNSEEN_KEY && name.to_string_lossy().starts_with('G'))
    {
        return Diagnosis::warning(
            "push",
            detail,
            "The daemon has a token that this shell lacks. Set it and try again",
        );
    }
    Diagnosis::fault(
        "push",
        detail,
        "Make `git push` work with no prompt: load the key with `ssh-add`, or set a credential \
         helper",
    )
}

/// Only warnings, since set-up may install a program, and the word may be one of the shell's own.
pub(super) fn missing_programs(settings: &Settings) -> Vec<Diagnosis> {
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
            .all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
        is_name && !shell_words.contains(program) && find_program(program).is_none()
    });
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

fn remote_url(repo: &Repo) -> Option<String> {
    repo.setting(&format!("remote.{REMOTE}.url"))
        .or_log("read the remote's address")
        .flatten()
}
