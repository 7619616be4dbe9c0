//! A git folder for one run, in which `add`, `commit` and `stash` leave the repository as it is.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use fs_err as fs;
use galley_contract::Error;

use crate::folder::write_with_parents;
use crate::helper::cannot_start;
use crate::{GitFolders, Spec};

/// The user's stash and Galley's own refs are left out.
const SHOWN_REFS: [&str; 3] = [" refs/heads/", " refs/tags/", " refs/remotes/"];
const SHA256_LENGTH: usize = 64;

/// These follow the repository's settings. The signing key is out of reach, so signing would fail.
const OVERRIDES: &str = "[core]\nbare = false\nfsmonitor = false\nsplitIndex = false\n\
                         [gc]\nauto = 0\n[maintenance]\nauto = false\n\
                         [commit]\ngpgsign = false\n[tag]\ngpgsign = false\n";

/// Makes `private` a repository with the worktree's HEAD and index, which borrows the real objects.
pub(crate) fn create(spec: &Spec, git: &GitFolders, private: &Path) -> Result<(), Error> {
    let common = fs::canonicalize(&git.common)?;
    let own = fs::canonicalize(&git.own)?;
    fs::create_dir_all(private.join("refs"))?;
    let objects = common.join("objects");
    let alternates = [objects.as_os_str().as_bytes(), b"\n"].concat();
    write_with_parents(&private.join("objects/info/alternates"), alternates)?;

    let listed = ask_git(spec, &own, &["show-ref", "--head"])?;
    let mut packed = Vec::new();
    let mut head_id: &[u8] = b"";
    for line in listed.split_inclusive(|&byte| byte == b'\n') {
        let id_length = line.iter().take_while(|it| it.is_ascii_hexdigit()).count();
        let (id, name) = line.split_at(id_length);
        if name == b" HEAD\n" {
            head_id = id;
        } else if SHOWN_REFS.iter().any(|it| name.starts_with(it.as_bytes())) {
            packed.extend(line);
        }
    }
    fs::write(private.join("packed-refs"), packed)?;
    fs::write(private.join("HEAD"), head(spec, &own, head_id)?)?;
    fs::write(private.join("config"), config(git, head_id)?)?;

    for name in ["shallow", "info/exclude", "info/attributes"] {
        copy_if_present(&common, private, Path::new(name))?;
    }
    for name in ["index", "info/sparse-checkout", "MERGE_HEAD"] {
        copy_if_present(&own, private, Path::new(name))?;
    }
    for entry in fs::read_dir(&own)? {
        let name = entry?.file_name();
        if name.as_bytes().starts_with(b"sharedindex.") {
            copy_if_present(&own, private, Path::new(&name))?;
        }
    }
    Ok(())
}

fn head(spec: &Spec, own: &Path, id: &[u8]) -> Result<Vec<u8>, Error> {
    // With reftable the file holds only a placeholder.
    if !own.join("reftable").exists() {
        return Ok(fs::read(own.join("HEAD"))?);
    }
    let branch = ask_git(spec, own, &["symbolic-ref", "--quiet", "HEAD"])?;
    if branch.is_empty() {
        Ok([id, b"\n"].concat())
    } else {
        Ok([b"ref: ", branch.as_slice()].concat())
    }
}

/// Git takes a repository's format from this file alone, and not from those that it includes.
fn config(git: &GitFolders, head_id: &[u8]) -> io::Result<Vec<u8>> {
    let mut text = b"[core]\nrepositoryformatversion = 1\n".to_vec();
    if head_id.len() == SHA256_LENGTH {
        text.extend(b"[extensions]\nobjectformat = sha256\n");
    }
    let common = fs::canonicalize(&git.common)?;
    let own = fs::canonicalize(&git.own)?;
    for file in [common.join("config"), own.join("config.worktree")] {
        add_setting(&mut text, "include", "path", file.as_os_str().as_bytes());
    }
    if let Some((name, email)) = &git.identity {
        add_setting(&mut text, "user", "name", name.as_bytes());
        add_setting(&mut text, "user", "email", email.as_bytes());
    }
    text.extend(OVERRIDES.as_bytes());
    Ok(text)
}

fn add_setting(text: &mut Vec<u8>, section: &str, name: &str, value: &[u8]) {
    text.extend(format!("[{section}]\n{name} = \"").as_bytes());
    for &byte in value {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', byte]),
            b'\n' => text.extend(b"\\n"),
            _ => text.push(byte),
        }
    }
    text.extend(b"\"\n");
}

/// Copies a file with its time, by which git knows which entries of an index it can trust.
fn copy_if_present(from: &Path, to: &Path, name: &Path) -> io::Result<()> {
    let mut source = match fs::File::open(from.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let target = to.join(name);
    fs::create_dir_all(target.parent().unwrap_or(to))?;
    let mut copy = fs::File::create(target)?;
    io::copy(source.file_mut(), copy.file_mut())?;
    copy.file().set_modified(source.metadata()?.modified()?)
}

/// Runs a git command that only reads refs. Its exit code 1 means that there are none.
fn ask_git(spec: &Spec, own: &Path, args: &[&str]) -> Result<Vec<u8>, Error> {
    let mut command = Command::new("git");
    command.env_clear().current_dir(own).stdin(Stdio::null());
    command.envs(spec.variable("HOME").map(|home| ("HOME", home)));
    // The run's own `PATH` may name folders of the worktree.
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.arg("--git-dir").arg(own).args(args);
    let output = command.output();
    let output = output.map_err(|error| cannot_start(&command, &error))?;
    if matches!(output.status.code(), Some(0 | 1)) {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let message = format!("cannot read the refs of {}: {}", own.display(), said.trim());
    Err(Error::internal(message))
}
