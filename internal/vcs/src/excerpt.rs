//! Taking one change out of a history, into a repository of its own.

use std::path::Path;

use fs_err as fs;
use galley_contract::{CommitId, RepoPath, TreeId};

use crate::history::read_commit;
use crate::{LoggedCommit, Repo, Result, git};

/// A repository that holds one change and nothing else.
#[derive(Debug, Clone)]
pub struct Excerpt {
    /// A commit with no parent, which HEAD names.
    pub base: CommitId,
    /// Its only child.
    pub head: CommitId,
}

impl Repo {
    /// At most `limit` commits of `tip` that have exactly one parent, the latest first.
    pub fn latest_commits(&self, tip: &CommitId, limit: usize) -> Result<Vec<LoggedCommit>> {
        let listing = self
            .git()
            .args(["rev-list", "--min-parents=1", "--max-parents=1"])
            .args(["--no-commit-header", &format!("--max-count={limit}")])
            .args(["--encoding=UTF-8", "--format=%x00%H%n%an <%ae>%n%B"])
            .args([tip.as_str(), "--"])
            .run()?;
        git::fields(&listing).map(read_commit).collect()
    }

    /// `tree` with new contents for some of its files. A path that it lacks is passed over.
    pub fn tree_with(&self, tree: &TreeId, files: &[(RepoPath, Vec<u8>)]) -> Result<TreeId> {
        let objects = self.objects()?;
        let mut entries = Vec::new();
        for (path, content) in files {
            let Some((mode, _)) = objects.entry(tree, path)? else {
                continue;
            };
            let store = self.git().args(["hash-object", "-w", "--stdin"]);
            let blob: String = store.input(content.clone()).parse()?;
            entries.extend(format!("{:o} {blob}\t", mode.value()).into_bytes());
            entries.extend(path.as_bytes());
            entries.push(0);
        }
        let scratch = tempfile::tempdir()?;
        let git = || {
            self.git()
                .set("core.splitIndex", "false")
                .set("core.sparseCheckout", "false")
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        git().args(["read-tree", tree.as_str()]).execute()?;
        git()
            .args(["update-index", "-z", "--index-info"])
            .input(entries)
            .execute()?;
        git().arg("write-tree").parse()
    }

    /// Makes a repository in the new `folder`, with the change from one tree to another as its whole
    /// history. Every excerpt has the same author, date and messages.
    pub fn excerpt(&self, from: &TreeId, to: &TreeId, folder: &Path) -> Result<Excerpt> {
        let git = || self.runner.git(folder);
        let format = if self.sha256 { "sha256" } else { "sha1" };
        fs::create_dir_all(folder)?;
        git()
            .args(["init", "--quiet", "--template=", "--initial-branch=main"])
            .arg(format!("--object-format={format}"))
            .execute()?;
        // A filter such as Git LFS would look for a remote, and there is none.
        fs::create_dir_all(folder.join(".git/info"))?;
        fs::write(folder.join(".git/info/attributes"), "* -filter\n")?;
        let pack = folder.join(".git/objects/pack/pack-excerpt.pack");
        self.git()
            .args(["pack-objects", "--quiet", "--revs", "--stdout"])
            .input(format!("{from}\n{to}\n"))
            .write_to(fs::File::create(&pack)?.into_file())
            .execute()?;
        git().arg("index-pack").arg(&pack).execute()?;
        let commit = |tree: &TreeId, message: &str| {
            let mut git = git();
            for role in ["AUTHOR", "COMMITTER"] {
                git = git
                    .env(&format!("GIT_{role}_NAME"), "Author")
                    .env(&format!("GIT_{role}_EMAIL"), "author@example.com")
                    .env(&format!("GIT_{role}_DATE"), "2020-01-01T00:00:00Z");
            }
            git.args(["commit-tree", "--no-gpg-sign", "-m", message, tree.as_str()])
        };
        let base: CommitId = commit(from, "Import the code").parse()?;
        let head = commit(to, "Update the code")
            .args(["-p", base.as_str()])
            .parse()?;
        git()
            .args(["update-ref", "HEAD", base.as_str()])
            .execute()?;
        Ok(Excerpt { base, head })
    }
}
