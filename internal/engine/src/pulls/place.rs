//! Where a repository's pull requests go: its remotes, and the forge that they are on.

use galley_contract::{Error, OrLog, PrSettings, Remotes, Vendor};
use galley_forge::{Located, Options, Remote, without_ssh_alias};
use galley_process::ProcessScope;
use galley_vcs::Repo;

use crate::Result;

/// `repo`, with the remotes that the settings, or else `gh`'s choice of base, ask for.
pub fn with_chosen_remotes(repo: &Repo, pr: &PrSettings, scope: &ProcessScope) -> Result<Repo> {
    let base = match &pr.remote {
        Some(named) => named.clone(),
        None => chosen_by_gh(repo, scope)?.unwrap_or_else(|| Remotes::ORIGIN.to_owned()),
    };
    let host = |name: &str| {
        let address = address(repo, name, pr.forge, scope);
        address.or_log("read a remote's address").map(|it| it.host)
    };
    let push = match &pr.push_remote {
        Some(named) => named.clone(),
        None if base == Remotes::ORIGIN || host(Remotes::ORIGIN) != host(&base) => base.clone(),
        None => Remotes::ORIGIN.to_owned(),
    };
    Ok(repo.clone().with_remotes(Remotes { base, push }))
}

/// The remote that `gh repo set-default` chose. It records `base`, or another repository's name.
fn chosen_by_gh(repo: &Repo, scope: &ProcessScope) -> Result<Option<String>> {
    let Some((remote, choice)) = repo.remotes_with("gh-resolved")?.into_iter().next() else {
        return Ok(None);
    };
    if choice == "base" {
        return Ok(Some(remote));
    }
    let is_chosen = |name: &String| {
        address(repo, name, None, scope)
            .is_ok_and(|it| format!("{}/{}", it.owner, it.repo).eq_ignore_ascii_case(&choice))
    };
    let mut names = repo.remotes_with("url")?.into_iter().map(|(name, _)| name);
    Ok(names.find(is_chosen))
}

/// The URL of a remote as it is written, or an error that says how to add it.
pub(crate) fn written_url(repo: &Repo, name: &str) -> Result<String> {
    repo.remote_url(name)?.ok_or_else(|| {
        let root = repo.root().display();
        Error::needs_user(format!("{root} has no remote called {name}")).hint(format!(
            "Run `git remote add {name} URL`, or change the settings under `pr`"
        ))
    })
}

/// The repository on a forge that the remote called `name` leads to.
///
/// `insteadOf` counts only if the URL as written names no forge, since it often leads to a mirror.
pub fn address(
    repo: &Repo,
    name: &str,
    vendor: Option<Vendor>,
    scope: &ProcessScope,
) -> Result<Remote> {
    let parse = |url: &str| {
        let url = without_ssh_alias(url, |alias| repo.ssh_host(alias, scope));
        Remote::parse_as(&url, vendor)
    };
    let written = parse(&written_url(repo, name)?);
    // A shorthand such as `gh:acme/widgets` reads like a host with no dot.
    let names_a_forge = written.as_ref().is_ok_and(|it| it.host.contains('.'));
    if !names_a_forge && let Ok(rewritten) = parse(&repo.rewritten_url(name)?) {
        return Ok(rewritten);
    }
    written.map_err(|error| Error::from(error).context(name))
}

/// The forge of the repository's remotes, and what it says of them.
pub(crate) fn locate(
    repo: &Repo,
    vendor: Option<Vendor>,
    scope: &ProcessScope,
    options: Options,
) -> Result<Located> {
    let remotes = repo.remotes();
    let base = address(repo, &remotes.base, vendor, scope)?;
    let push = remotes
        .differ()
        .then(|| address(repo, &remotes.push, vendor, scope));
    Ok(galley_forge::locate(
        &base,
        push.transpose()?.as_ref(),
        scope,
        options,
    )?)
}
