//! What is reviewed, against what, and where its history is kept.

use std::path::{Path, PathBuf};

use galley_contract::{CommitId, Error, digest, one_line, slug};
use galley_forge::{Remote, Vendor};
use galley_process::ProcessScope;
use galley_store::{Root, repo_key};
use galley_vcs::Repo;

use super::ReviewOptions;
use super::pull::Pull;
use super::record::Line;
use crate::{Result, profiles};

/// Tried in order when `origin` has not said which is its default.
const USUAL_DEFAULTS: [&str; 4] = ["main", "master", "trunk", "develop"];

/// The change that is reviewed.
pub(super) struct Target {
    /// Such as "the branch fix-login".
    pub name: String,
    pub line: Line,
    pub head: CommitId,
    /// The user's files are reviewed, and not `head`'s.
    pub is_working_tree: bool,
    /// Where the profiles and rules come from.
    pub base_tip: CommitId,
    /// The merge base.
    pub base: CommitId,
    pub pull: Option<Pull>,
    /// The folder of its record.
    pub history: PathBuf,
}

impl Target {
    pub fn find(
        root: &Root,
        repo: &Repo,
        options: &ReviewOptions,
        scope: &ProcessScope,
    ) -> Result<Self> {
        let pull = options
            .pr
            .map(|number| Pull::open(root, repo, number, scope))
            .transpose()?;
        let (line, head) = match &pull {
            Some(pull) => (Line::Pull(pull.request.number), pull.fetch_head(repo)?),
            None => local_head(repo, options.head.as_deref())?,
        };
        let base_tip = match (&options.base, &pull) {
            (Some(base), _) => commit(repo, "--base", base)?,
            (None, Some(pull)) => pull.fetch_base(repo)?,
            (None, None) => default_base(root, repo, &line, &head)?,
        };
        let base = repo.fork_point(&base_tip, &head)?.ok_or_else(|| {
            Error::conflict(format!(
                "{line} shares no history with its base {}",
                base_tip.short()
            ))
            .hint("Name another with --base; or, in a shallow clone, run `git fetch --unshallow`")
        })?;
        Ok(Self {
            name: line.to_string(),
            history: root
                .reviews()
                .join(repository_folder(root, repo)?)
                .join(line.folder()),
            is_working_tree: pull.is_none() && options.head.is_none(),
            line,
            head,
            base_tip,
            base,
            pull,
        })
    }

    /// What the reviewers are asked. Commit messages and descriptions stay out of it, since being
    /// told that a finding is fixed invites agreement.
    pub fn goal(&self, given: Option<&str>) -> String {
        let title = self
            .pull
            .as_ref()
            .map(|pull| one_line(&pull.request.title, 200).replace('`', "'"));
        let title = title
            .map(|title| format!("\n\nIts author gave it this title:\n\n```text\n{title}\n```"));
        format!(
            "{}{}",
            given.unwrap_or("None was stated, so work it out from the change."),
            title.unwrap_or_default()
        )
    }
}

fn commit(repo: &Repo, flag: &str, revision: &str) -> Result<CommitId> {
    repo.resolve(revision)?.ok_or_else(|| {
        Error::not_found(format!(
            "{flag} {} names no commit here",
            one_line(revision, 200)
        ))
        .hint("Check its spelling, or fetch it")
    })
}

fn local_head(repo: &Repo, named: Option<&str>) -> Result<(Line, CommitId)> {
    let current = repo.resolve("HEAD")?;
    let head = match named {
        Some(revision) => commit(repo, "--head", revision)?,
        None => current.clone().ok_or_else(|| {
            Error::needs_user("this branch has no commits, so there is nothing to compare with")
                .hint("Make a first commit")
        })?,
    };
    let mut branch = named
        .map(|revision| repo.branch_named(revision))
        .transpose()?
        .flatten();
    if branch.is_none() && current.as_ref() == Some(&head) {
        branch = repo.branch_named("HEAD")?;
    }
    Ok((
        branch.map_or_else(|| Line::Commit(head.clone()), Line::Branch),
        head,
    ))
}

/// The branch that the profile sends pull requests to, else the default one.
fn default_base(root: &Root, repo: &Repo, line: &Line, head: &CommitId) -> Result<CommitId> {
    let remotes = repo.branch_named("refs/remotes/origin/HEAD")?;
    let remotes = remotes
        .as_deref()
        .and_then(|name| name.strip_prefix("refs/remotes/origin/"));
    let mut tips = remotes
        .into_iter()
        .chain(USUAL_DEFAULTS)
        .map(|name| nearest_tip(repo, name, line, head));
    let default = tips.find_map(Result::transpose).transpose()?;
    let (profiles, _) = profiles::read(root, repo, default.as_ref())?;
    let configured = profiles
        .pr_base()
        .map(|name| nearest_tip(repo, &name, line, head))
        .transpose()?
        .flatten();
    configured.or(default).ok_or_else(|| {
        Error::invalid("Galley cannot tell which branch this change is meant for")
            .hint("Name it with --base")
    })
}

/// The local branch `name` or `origin`'s, whichever `head` left later. The other would add other
/// people's commits to the change.
fn nearest_tip(repo: &Repo, name: &str, line: &Line, head: &CommitId) -> Result<Option<CommitId>> {
    let local = repo.branch_tip(name)?;
    let remote = repo.resolve(&format!("refs/remotes/origin/{name}"))?;
    let (Some(local), Some(remote)) = (&local, &remote) else {
        return Ok(local.or(remote));
    };
    // On that very branch, the change is what has not been pushed.
    let is_on_it = *line == Line::Branch(format!("refs/heads/{name}"));
    let adds_nothing = repo
        .fork_point(local, head)?
        .map_or(Ok(true), |fork| repo.is_ancestor(&fork, remote))?;
    Ok(Some(
        if is_on_it || adds_nothing {
            remote
        } else {
            local
        }
        .clone(),
    ))
}

/// `<host>/<owner>/<repo>`, which all clones share; or the repo-key, where there is no forge.
fn repository_folder(root: &Root, repo: &Repo) -> Result<PathBuf> {
    let by_key = Path::new(&repo_key(repo.main_root())).to_owned();
    let url = repo.remote_url(galley_contract::Remotes::ORIGIN)?;
    let Some(remote) = url.and_then(|url| Remote::parse(&url).ok()) else {
        return Ok(by_key);
    };
    // Earlier versions knew neither of these forges, and their records stay in use.
    let is_newly_known = matches!(remote.vendor, Vendor::GitLab | Vendor::Gitea);
    if is_newly_known && root.reviews().join(&by_key).exists() {
        return Ok(by_key);
    }
    let parts = [&remote.host, &remote.owner, &remote.repo];
    Ok(parts.into_iter().map(|part| folder_name(part)).collect())
}

/// Safe as a folder's name, and different for different texts.
pub(super) fn folder_name(text: &str) -> String {
    let plain = slug(text);
    if plain == text && (1..=80).contains(&plain.len()) {
        plain
    } else {
        format!("{plain:.80}-{:.8}", digest(text))
    }
}
