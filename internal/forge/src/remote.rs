//! Which forge and repository a git remote's URL names.

use galley_contract::{Vendor, one_line};
use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};
use crate::http::encode;

/// A repository on a forge.
///
/// The names are decoded and may hold anything: pass them through `slug` before using them as
/// folders.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remote {
    pub vendor: Vendor,
    /// With its port, if the API has one.
    pub host: String,
    /// On Azure DevOps, the organisation or collection and then the project, with `/` between them.
    /// On GitLab, the group and its subgroups. On Gitea, any path that the server is under comes
    /// first.
    pub owner: String,
    pub repo: String,
    pub(crate) plain_http: bool,
}

impl Remote {
    /// Reads the URL as configured (`git config remote.origin.url`), before any `insteadOf`.
    ///
    /// GitLab and Gitea are known by their hosts' names, and Azure DevOps by `/_git/` in the path.
    /// Any other `host/owner/repo` is taken for GitHub.
    pub fn parse(url: &str) -> Result<Self> {
        Self::parse_as(url, None)
    }

    /// [`Remote::parse`], for a URL that is on `vendor` if that is given.
    pub fn parse_as(url: &str, vendor: Option<Vendor>) -> Result<Self> {
        let url = url.trim();
        let (scheme, authority, path) = match url.split_once("://") {
            Some((scheme, rest)) => rest
                .split_once('/')
                .map(|(authority, path)| (scheme, authority, path)),
            None => url
                .split_once(':')
                .map(|(authority, path)| ("ssh", authority, path)),
        }
        .unwrap_or_default();
        // What comes before `@` can be a password, so no message repeats the URL.
        let authority = authority
            .rsplit('@')
            .next()
            .unwrap_or_default()
            .to_lowercase();
        let (name, port) = authority.split_once(':').unwrap_or((&authority, "443"));
        let is_host = !name.is_empty() && !name.starts_with(['-', '.']) && is_plain(name);
        if !is_host || port.parse::<u16>().is_err() || scheme == "file" {
            return Err(Error::setup(
                "the remote is not on a forge",
                "For pull requests, set the remote to a URL on GitHub, GitLab, Gitea or Azure DevOps",
            ));
        }
        let host = if scheme.starts_with("http") && port != "443" {
            &authority
        } else {
            name
        };
        let parts = path.split('/').filter(|part| !part.is_empty());
        let parts: Vec<String> = parts
            .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned())
            .collect();
        let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
        let azure = |host: &str, owner: &[&str], repo: &str| Self {
            vendor: Vendor::AzureDevOps,
            host: host.to_owned(),
            owner: owner.join("/"),
            repo: repo.to_owned(),
            plain_http: scheme == "http",
        };
        let owns_host = name.ends_with(".visualstudio.com");
        let has_owner = owns_host || parts.first() != Some(&"_git");
        let vendor = vendor.or_else(|| vendor_of(name));
        let may_be = |wanted| vendor.is_none_or(|vendor| vendor == wanted);
        if let Some(vendor @ (Vendor::GitLab | Vendor::Gitea)) = vendor
            && let [owner @ .., repo] = parts.as_slice()
            && !owner.is_empty()
            && parts.iter().all(|part| is_plain(part))
        {
            let host = if host == "altssh.gitlab.com" {
                "gitlab.com"
            } else {
                host
            };
            return Ok(Self {
                vendor,
                host: host.to_owned(),
                owner: owner.join("/"),
                repo: repo.strip_suffix(".git").unwrap_or(repo).to_owned(),
                plain_http: scheme == "http",
            });
        }
        match parts.as_slice() {
            ["v3", organisation, project, repo]
                if matches!(name, "ssh.dev.azure.com" | "vs-ssh.visualstudio.com") =>
            {
                Ok(azure("dev.azure.com", &[organisation, project], repo))
            }
            [owner @ .., "_git", repo] | [owner @ .., "_git", "_optimized" | "_full", repo]
                if has_owner && may_be(Vendor::AzureDevOps) =>
            {
                // The project is left out when the repository has its name.
                let short = owner.len() == usize::from(!owns_host)
                    || owner.last() == Some(&"DefaultCollection");
                Ok(if short {
                    azure(host, &[owner, &[repo]].concat(), repo)
                } else {
                    azure(host, owner, repo)
                })
            }
            [owner, repo]
                if may_be(Vendor::GitHub)
                    && is_plain(owner)
                    && is_plain(repo)
                    && !is_another_forge(name) =>
            {
                Ok(Self {
                    vendor: Vendor::GitHub,
                    host: github_host(host).to_owned(),
                    owner: (*owner).to_owned(),
                    repo: repo.strip_suffix(".git").unwrap_or(repo).to_owned(),
                    plain_http: false,
                })
            }
            _ => Err(Error::setup(
                format!(
                    "the remote on {} is not a repository on a forge that Galley knows",
                    one_line(name, 100)
                ),
                "Set pr.forge to github, gitlab, gitea or azure-devops, or turn pr.enabled off",
            )),
        }
    }

    /// The scheme and the host.
    pub(crate) fn site(&self) -> String {
        let scheme = if self.plain_http { "http" } else { "https" };
        format!("{scheme}://{}", self.host)
    }

    /// The URLs of an Azure DevOps collection and of its project.
    pub(crate) fn azure_urls(&self) -> (String, String) {
        let mut project = self.site();
        let mut collection = String::new();
        for part in self.owner.split('/') {
            collection.clone_from(&project);
            project = format!("{project}/{}", encode(part));
        }
        (collection, project)
    }
}

fn is_plain(name: &str) -> bool {
    name != ".."
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'))
}

fn is_another_forge(host: &str) -> bool {
    matches!(host, "bitbucket.org" | "git.sr.ht")
}

/// The vendor that a host's name gives away. Forgejo, which runs Codeberg, has Gitea's API.
fn vendor_of(host: &str) -> Option<Vendor> {
    match host.split('.').next() {
        _ if host == "altssh.gitlab.com" => Some(Vendor::GitLab),
        _ if host == "codeberg.org" => Some(Vendor::Gitea),
        Some("gitlab") => Some(Vendor::GitLab),
        Some("gitea" | "forgejo") => Some(Vendor::Gitea),
        _ => None,
    }
}

/// The real host behind an alias. People with two accounts name their ssh hosts `github.com-work`
/// or `github-work`.
fn github_host(host: &str) -> &str {
    let alias =
        host.starts_with("github.com-") || (host.starts_with("github-") && !host.contains('.'));
    if alias || matches!(host, "ssh.github.com" | "www.github.com") {
        "github.com"
    } else {
        host
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn github_remotes() {
        for (url, host) in [
            ("https://github.com/acme/widgets", "github.com"),
            (
                "https://x:secret@GitHub.com:443/acme/widgets.git/",
                "github.com",
            ),
            ("git@github.com-work:acme/widgets.git", "github.com"),
            (
                "ssh://git@ssh.github.com:443/acme/widgets.git",
                "github.com",
            ),
            (
                "ssh://git@git.example.test:2222/acme/widgets.git",
                "git.example.test",
            ),
        ] {
            let remote = Remote::parse(url).unwrap();
            let found = (remote.vendor, &*remote.host, &*remote.owner, &*remote.repo);
            assert_eq!(found, (Vendor::GitHub, host, "acme", "widgets"), "{url}");
        }
    }

    #[test]
    fn gitlab_and_gitea_are_known_by_their_host_or_named() {
        use Vendor::{GitHub, GitLab, Gitea};
        for (url, named, vendor, site, owner) in [
            (
                "git@gitlab.com:a/b/app.git",
                None,
                GitLab,
                "https://gitlab.com",
                "a/b",
            ),
            (
                "ssh://git@altssh.gitlab.com:443/a/app",
                None,
                GitLab,
                "https://gitlab.com",
                "a",
            ),
            (
                "https://codeberg.org/a/app.git",
                None,
                Gitea,
                "https://codeberg.org",
                "a",
            ),
            (
                "http://localhost:3000/git/a/app",
                Some(Gitea),
                Gitea,
                "http://localhost:3000",
                "git/a",
            ),
            (
                "ssh://git@x.test:22/a/app.git",
                Some(GitLab),
                GitLab,
                "https://x.test",
                "a",
            ),
            (
                "https://gitea.x.test/a/app",
                Some(GitHub),
                GitHub,
                "https://gitea.x.test",
                "a",
            ),
        ] {
            let remote = Remote::parse_as(url, named).unwrap();
            let found = (
                remote.vendor,
                &*remote.site(),
                &*remote.owner,
                &*remote.repo,
            );
            assert_eq!(found, (vendor, site, owner, "app"), "{url}");
        }
        assert!(Remote::parse_as("https://x.test/a/app", Some(Vendor::AzureDevOps)).is_err());
    }

    #[test]
    fn azure_remotes() {
        for (url, collection, project) in [
            (
                "https://acme@dev.azure.com/acme/Big%20Shop/_git/app",
                "https://dev.azure.com/acme",
                "Big%20Shop",
            ),
            (
                "https://dev.azure.com/acme/_git/app",
                "https://dev.azure.com/acme",
                "app",
            ),
            (
                "git@ssh.dev.azure.com:v3/acme/shop/app",
                "https://dev.azure.com/acme",
                "shop",
            ),
            (
                "https://acme.visualstudio.com/shop/_git/app",
                "https://acme.visualstudio.com",
                "shop",
            ),
            (
                "https://acme.visualstudio.com/_git/app",
                "https://acme.visualstudio.com",
                "app",
            ),
            (
                "https://tfs.example.test:8443/tfs/Main/shop/_git/app",
                "https://tfs.example.test:8443/tfs/Main",
                "shop",
            ),
            (
                "ssh://tfs.example.test:22/Main/shop/_git/app",
                "https://tfs.example.test/Main",
                "shop",
            ),
        ] {
            let remote = Remote::parse(url).unwrap();
            assert_eq!(
                (remote.vendor, &*remote.repo),
                (Vendor::AzureDevOps, "app"),
                "{url}"
            );
            assert_eq!(
                remote.azure_urls(),
                (collection.to_owned(), format!("{collection}/{project}"))
            );
        }
    }

    #[test]
    fn other_remotes_are_refused_without_showing_their_password() {
        for url in [
            "",
            "/srv/acme/app.git",
            "file://server/acme/app",
            "../a:b/c",
            "git@bitbucket.org:acme/app.git",
            "git@gitlab.com:app.git",
            "https://me:secret@example.test/a/b/c",
            "https://me:secret/x@example.test/a",
        ] {
            assert!(
                !Remote::parse(url)
                    .unwrap_err()
                    .to_string()
                    .contains("secret"),
                "{url}"
            );
        }
    }
}
