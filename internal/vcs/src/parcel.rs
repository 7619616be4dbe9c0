//! Carrying a tree and some files to another machine, as one commit under a ref of a remote.

use std::io::Write;
use std::path::Path;

use galley_contract::{CommitId, ErrorKind, RepoPath, TreeId};
use galley_process::{Ending, ProcessScope};
use gix_hash::ObjectId;

use crate::git::{Runner, message};
use crate::remote::failure_kind;
use crate::{Error, Objects, Repo, Result, objects};

const TREE: &str = "tree";
const FILES: &str = "files";

/// No evidence lies deeper than this, so a parcel that goes on is not followed.
const MAX_DEPTH: usize = 32;

/// The files of a parcel, each with its content.
pub type ParcelFiles = Vec<(RepoPath, Vec<u8>)>;

impl Repo {
    /// Clones `url` into `folder`, which must not exist.
    pub fn clone_from(url: &str, folder: &Path, scope: &ProcessScope) -> Result<()> {
        let cloned = Runner::new(scope)
            .git(folder.parent().unwrap_or(folder))
            .untranslated()
            .args(["clone", "--quiet", "--no-local", "--", url])
            .arg(folder)
            .finish()?;
        if cloned.success() {
            return Ok(());
        }
        let said = message(&cloned.stderr);
        let message = format!("{url} could not be cloned: {said}");
        Err(galley_contract::Error::new(failure_kind(&said), message).into())
    }

    /// Packs the objects and drops the unreachable ones, if git finds that due.
    pub fn collect_garbage(&self) -> Result<()> {
        let git = self.git().set("gc.auto", "6700");
        git.set("gc.autoDetach", "false")
            .args(["gc", "--auto", "--quiet"])
            .execute()
    }

    /// Makes a commit that holds `tree` and `files`, and has no ref. With the right `parents`, a
    /// push of it sends only what is new.
    pub fn pack_parcel(
        &self,
        parents: &[&CommitId],
        tree: &TreeId,
        files: &ParcelFiles,
    ) -> Result<CommitId> {
        // The `reset` at the end keeps git from making this ref.
        let name = "refs/galley/_parcel";
        let mut stream = Vec::new();
        writeln!(stream, "commit {name}\nmark :1")?;
        writeln!(stream, "committer Galley <galley@localhost> now")?;
        writeln!(stream, "data 4\njob\n")?;
        for (index, parent) in parents.iter().enumerate() {
            let word = if index == 0 { "from" } else { "merge" };
            writeln!(stream, "{word} {parent}")?;
        }
        writeln!(stream, "deleteall\nM 040000 {tree} {TREE}")?;
        for (path, content) in files {
            let bytes = path.as_bytes().iter();
            let quoted: String = bytes.map(|byte| format!("\\{byte:03o}")).collect();
            writeln!(stream, "M 100644 inline \"{FILES}/{quoted}\"")?;
            writeln!(stream, "data {}", content.len())?;
            stream.extend(content);
            stream.push(b'\n');
        }
        writeln!(stream, "\nget-mark :1\nreset {name}\n")?;
        self.git()
            .args(["fast-import", "--quiet", "--date-format=now"])
            .input(stream)
            .parse()
    }

    /// Moves the ref `name` of `remote` from `old` to `new`, where `None` is no ref at all. The
    /// answer is false, and nothing has changed, if the ref was somewhere else.
    pub fn swap_remote_ref(
        &self,
        remote: &str,
        name: &str,
        old: Option<&CommitId>,
        new: Option<&CommitId>,
    ) -> Result<bool> {
        let text = |commit: Option<&CommitId>| commit.map(ToString::to_string).unwrap_or_default();
        // Otherwise a remote whose branches are ahead of this clone's is sent the whole history.
        let negotiates = old.is_none() && new.is_some();
        let pushed = self
            .git()
            .untranslated()
            .set("push.negotiate", negotiates.to_string())
            .args(["push", "--porcelain", "--no-follow-tags", "--no-verify"])
            .args(["--recurse-submodules=no", "--no-signed"])
            .arg(format!("--force-with-lease={name}:{}", text(old)))
            .args(["--", remote, &format!("{}:{name}", text(new))])
            .finish()?;
        let report = message(&pushed.stdout);
        let said = message(&pushed.stderr);
        let kind = match pushed.ending {
            Ending::Exited(0) => return Ok(true),
            Ending::Exited(1) if report.contains("(stale info)") => return Ok(false),
            // Someone else moved it during the push.
            Ending::Exited(1) if said.contains("cannot lock ref") => ErrorKind::Transient,
            Ending::Exited(1) if report.contains("[remote rejected]") => ErrorKind::NeedsUser,
            _ => failure_kind(&said),
        };
        let output = format!("{report}\n{said}");
        let message = format!("{name} could not be pushed to {remote}: {}", output.trim());
        Err(galley_contract::Error::new(kind, message).into())
    }
}

impl Objects<'_> {
    /// The files that [`Repo::pack_parcel`] put in `parcel`.
    pub fn parcel_files(&self, parcel: &CommitId) -> Result<ParcelFiles> {
        let top = self.listing(objects::id(self.tree_of(parcel)?.as_str())?)?;
        let mut files = Vec::new();
        if let Some((_, folder)) = top.get(FILES.as_bytes()) {
            self.collect_files(*folder, &[], &mut files)?;
        }
        Ok(files)
    }

    fn collect_files(
        &self,
        folder: ObjectId,
        path: &[&[u8]],
        files: &mut ParcelFiles,
    ) -> Result<()> {
        for (name, (mode, id)) in &self.listing(folder)? {
            let path = [path, &[name]].concat();
            if mode.is_blob() {
                let path = RepoPath::new(path.join(&b'/')).map_err(Error::unreadable)?;
                files.push((path, self.load("blob", *id)?));
            } else if mode.is_tree() && path.len() < MAX_DEPTH {
                self.collect_files(*id, &path, files)?;
            }
        }
        Ok(())
    }
}
