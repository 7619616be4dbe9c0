//! Reaching a repository under its present name, and the fork that its pull requests come from.

use galley_contract::Vendor;
use galley_process::ProcessScope;

use crate::error::{Error, Result};
use crate::forge::{Forge, Repository};
use crate::{Options, Remote, azure, gitea, github, gitlab};

/// A forge, and the repositories on it that a task uses.
pub struct Located {
    pub forge: Box<dyn Forge>,
    /// The repository that gets the pull requests.
    pub base: Repository,
    /// The repository that holds their branches, if that is another.
    pub fork: Option<Repository>,
}

/// The forge that `remote` is on. No request is sent yet, so a new name is not known.
pub fn connect(remote: &Remote, scope: &ProcessScope, options: Options) -> Result<Box<dyn Forge>> {
    connect_from(remote, None, scope, options)
}

/// Asks the forge for `base`, and for `push` if branches go there.
///
/// A forge takes no writes under a repository's former name, so the answer uses the present one.
pub fn locate(
    base: &Remote,
    push: Option<&Remote>,
    scope: &ProcessScope,
    options: Options,
) -> Result<Located> {
    if let Some(push) = push.filter(|push| push.host != base.host) {
        return Err(Error::setup(
            format!(
                "a branch on {} cannot have a pull request on {}",
                push.host, base.host
            ),
            "Set `pr.remote` and `pr.push_remote` to remotes on one forge",
        ));
    }
    let describe = |remote: &Remote| connect(remote, scope, options.clone())?.repository();
    let repository = describe(base)?;
    let fork = push.map(describe).transpose()?;
    let fork = fork.filter(|fork| fork.full_name != repository.full_name);
    Ok(Located {
        forge: connect_from(&renamed(base, &repository), fork.clone(), scope, options)?,
        base: repository,
        fork,
    })
}

fn connect_from(
    remote: &Remote,
    fork: Option<Repository>,
    scope: &ProcessScope,
    options: Options,
) -> Result<Box<dyn Forge>> {
    Ok(match remote.vendor {
        Vendor::GitHub => Box::new(github::GitHub::new(remote, fork, scope, options)?),
        Vendor::GitLab => Box::new(gitlab::GitLab::new(remote, fork, scope, &options)?),
        Vendor::Gitea => Box::new(gitea::Gitea::new(remote, fork, scope, &options)?),
        Vendor::AzureDevOps => Box::new(azure::Azure::new(remote, fork, scope, &options)?),
    })
}

/// `remote`, with the name that its repository has now.
fn renamed(remote: &Remote, repository: &Repository) -> Remote {
    let (owner, name) = repository.owner_and_name();
    let owner = match (remote.vendor, remote.owner.rsplit_once('/')) {
        // It answers only to a repository's present name.
        (Vendor::AzureDevOps, _) => return remote.clone(),
        (Vendor::Gitea, Some((server_path, _))) => format!("{server_path}/{owner}"),
        _ => owner.to_owned(),
    };
    Remote {
        owner,
        repo: name.to_owned(),
        ..remote.clone()
    }
}
