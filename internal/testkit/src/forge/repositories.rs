//! What a stand-in's repository can be besides its pull requests: forked, renamed, or on an old
//! server.

use std::path::{Path, PathBuf};

use super::state::git;
use super::{ME, StandIn, Vendor, gitlab};

impl StandIn {
    /// Forks the repository for [`ME`]. In `repository`, which must be attached, `origin` becomes
    /// the fork and `upstream` the original. Returns the fork's bare repository.
    pub fn fork(&self, repository: &Path) -> PathBuf {
        let folder = self.folder.path();
        git(
            folder,
            &["clone", "--quiet", "--bare", "remote.git", "fork.git"],
        )
        .unwrap();
        let bare = folder.join("fork.git");
        let url = match self.vendor {
            Vendor::GitHub | Vendor::Enterprise => self.remote_url().replace("acme", ME),
            Vendor::GitLab => self.remote_url().replace(gitlab::PATH, gitlab::FORK_PATH),
            Vendor::Azure => self.remote_url().replace("widgets", "fork"),
        };
        let rewrite = format!("url.{}.insteadOf", bare.display());
        git(repository, &["remote", "rename", "origin", "upstream"]).unwrap();
        git(repository, &["remote", "add", "origin", &url]).unwrap();
        git(repository, &["config", &rewrite, &url]).unwrap();
        self.state().fork = Some(bare.clone());
        bare
    }

    /// Renames the repository on GitHub or GitLab. Reads of its former name are then redirected,
    /// and writes are not done.
    pub fn rename(&self, name: &str) {
        self.state().name = name.to_owned();
    }

    /// Makes Azure DevOps an older Server, which takes no `api-version` above this one.
    pub fn limit_api_version(&self, version: f32) {
        self.state().api_version = version;
    }
}
