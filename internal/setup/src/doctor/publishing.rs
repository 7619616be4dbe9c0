//! Whether Galley could push a branch and open a pull request.

use galley_contract::{Error, OrLog, Settings};
use galley_engine::Engine;
use galley_forge::{Options, Remote, Vendor};
use galley_vcs::Repo;

use super::{Diagnosis, UNSEEN_KEY, probe};

const REMOTE: &str = "origin";
const GITHUB_TOKENS: [&str; 4] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
];

/// Checks the login for the forge that pull requests would go to.
pub(super) fn forge_health(engine: &Engine, repo: Option<&Repo>, settings: &Settings) -> Diagnosis {
    let url = match repo {
        Some(repo) if settings.pr.enabled => remote_url(repo),
        _ => None,
    };
    let Some(url) = url else {
        let unused = "not installed; only pull requests on GitHub need it";
        return Diagnosis::ok("gh", gh_version(engine).as_deref().unwrap_or(unused));
    };
    match Remote::parse_as(&url, settings.pr.forge) {
        Ok(remote) => match remote.vendor {
            Vendor::GitHub => github_health(engine, &remote.host),
            Vendor::GitLab => token_health("gitlab", engine, &remote),
            Vendor::Gitea => token_health("gitea", engine, &remote),
            Vendor::AzureDevOps => token_health("azure", engine, &remote),
        },
        Err(why) => Diagnosis::fault("gh", why, "Correct the remote, or turn `pr.enabled` off"),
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

pub(super) fn push_health(repo: &Repo, settings: &Settings) -> Diagnosis {
    if !settings.pr.enabled {
        return Diagnosis::ok("push", "not needed, as `pr.enabled` is off");
    }
    if remote_url(repo).is_none() {
        let detail = format!("`pr.enabled` is on, but there is no remote called {REMOTE}");
        let remedy = format!("Run `git remote add {REMOTE} URL`, or turn `pr.enabled` off");
        return Diagnosis::fault("push", detail, remedy);
    }
    let Err(error) = repo.try_push(REMOTE) else {
        return Diagnosis::ok("push", format!("{REMOTE} would take a branch"));
    };
    let error = Error::from(error).context(format!("a trial push to {REMOTE} failed"));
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

fn remote_url(repo: &Repo) -> Option<String> {
    repo.setting(&format!("remote.{REMOTE}.url"))
        .or_log("read the remote's address")
        .flatten()
}
