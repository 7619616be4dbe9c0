//! Whether Galley could push a branch and open a pull request.

use galley_contract::{Error, OrLog, Remotes, Settings};
use galley_engine::Engine;
use galley_forge::{Options, Remote, Vendor};
use galley_vcs::Repo;

use super::{Diagnosis, UNSEEN_KEY, probe};

const GITHUB_TOKENS: [&str; 4] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
];

/// Checks the login for the forge that pull requests would go to.
pub(super) fn forge_health(engine: &Engine, repo: Option<&Repo>, settings: &Settings) -> Diagnosis {
    let repo = repo.filter(|_| settings.pr.enabled);
    let repo = repo.map(|repo| with_remotes(engine, repo, settings));
    let Some(repo) = repo.filter(|repo| has_remote(repo, &repo.remotes().base)) else {
        let unused = "not installed; only pull requests on GitHub need it";
        return Diagnosis::ok("gh", gh_version(engine).as_deref().unwrap_or(unused));
    };
    let scope = engine.new_scope();
    match galley_engine::address(&repo, &repo.remotes().base, settings.pr.forge, &scope) {
        Ok(remote) => match remote.vendor {
            Vendor::GitHub => github_health(engine, &remote.host),
            Vendor::GitLab => token_health("gitlab", engine, &remote),
            Vendor::Gitea => token_health("gitea", engine, &remote),
            Vendor::AzureDevOps => token_health("azure", engine, &remote),
        },
        Err(why) => Diagnosis::of_error("gh", &why, "Correct the remote, or turn `pr.enabled` off"),
    }
}

fn gh_version(engine: &Engine) -> Result<String, String> {
    let said = probe(engine, "gh", &["--version"])?;
    Ok(said.split(' ').nth(2).unwrap_or("installed").to_owned())
}

fn github_health(engine: &Engine, host: &str) -> Diagnosis {
    let version = match gh_version(engine) {
        Ok(version) => version,
        Err(why) => {
            let remedy = "Install the GitHub CLI, then run `gh auth login`";
            return Diagnosis::fault("gh", why, remedy);
        }
    };
    let is_unseen = |name: &&str| std::env::var_os(name).is_some_and(|value| value == UNSEEN_KEY);
    if let Some(token) = GITHUB_TOKENS.into_iter().find(is_unseen) {
        let detail = format!("{version}; the daemon's {token} cannot be tried from here");
        return Diagnosis::warning("gh", detail, format!("Run this again with {token} set"));
    }
    match probe(engine, "gh", &["auth", "status", "--hostname", host]) {
        Ok(_) => Diagnosis::ok("gh", format!("{version}; logged in to {host}")),
        Err(why) => Diagnosis::fault("gh", why, format!("Run `gh auth login --hostname {host}`")),
    }
}

/// Connecting looks for the token as a task would, and sends no request.
fn token_health(name: &'static str, engine: &Engine, remote: &Remote) -> Diagnosis {
    match galley_forge::connect(remote, &engine.new_scope(), Options::default()) {
        Ok(_) => Diagnosis::ok(name, "a token is set; it has not been tried"),
        Err(error) => Diagnosis::of_error(name, &error.into(), "Turn `pr.enabled` off"),
    }
}

pub(super) fn push_health(engine: &Engine, repo: &Repo, settings: &Settings) -> Diagnosis {
    if !settings.pr.enabled {
        return Diagnosis::ok("push", "not needed, as `pr.enabled` is off");
    }
    let repo = with_remotes(engine, repo, settings);
    let Remotes { base, push } = repo.remotes();
    if let Some(missing) = [base, push]
        .into_iter()
        .find(|name| !has_remote(&repo, name))
    {
        let detail = format!("`pr.enabled` is on, but there is no remote called {missing}");
        let remedy = format!("Run `git remote add {missing} URL`, or turn `pr.enabled` off");
        return Diagnosis::fault("push", detail, remedy);
    }
    let Err(error) = repo.try_push(push) else {
        return Diagnosis::ok("push", format!("{push} would take a branch"));
    };
    let error = Error::from(error).context(format!("a trial push to {push} failed"));
    let lacks_a_token = std::env::vars_os()
        .any(|(name, value)| value == UNSEEN_KEY && name.to_string_lossy().starts_with('G'));
    if lacks_a_token {
        let remedy = "The daemon has a token that this shell lacks. Set it and try again";
        return Diagnosis::warning("push", galley_review::redact(error.message()), remedy);
    }
    let remedy = "Make `git push` work with no prompt: load the key with `ssh-add`, or set a \
                  credential helper";
    Diagnosis::of_error("push", &error, remedy)
}

/// `repo`, with the remotes that a task would use.
fn with_remotes(engine: &Engine, repo: &Repo, settings: &Settings) -> Repo {
    let chosen = galley_engine::with_chosen_remotes(repo, &settings.pr, &engine.new_scope());
    chosen
        .or_log("choose the remotes")
        .unwrap_or_else(|| repo.clone())
}

fn has_remote(repo: &Repo, name: &str) -> bool {
    let url = repo.remote_url(name).or_log("read a remote's address");
    url.flatten().is_some()
}
