//! Noticing that a failed command needs a folder that lies beside the user's repository.

use std::collections::BTreeSet;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use galley_contract::project_files::is_manifest;
use galley_contract::{OrLog, RepoPath, some_of};

use crate::local::JobSite;

/// How much of each manifest is searched.
const MAX_MANIFEST_BYTES: u64 = 1 << 20;

/// A notice, if `texts` or the manifests at the top mention a `../NAME` that only the user's own
/// checkout has beside it. `texts` are the commands that failed, and their output.
pub(crate) fn notice(site: &JobSite, texts: &[&str]) -> Option<String> {
    let manifests = manifests(&site.top);
    let mut names: BTreeSet<&str> = texts.iter().flat_map(|text| names_in(text)).collect();
    // From a folder of the checkout, such a name leads to the checkout's own file.
    names.retain(|name| !site.top.join(name).exists());
    names.extend(manifests.iter().flat_map(|text| names_in(text)));
    let is_beside = |top: &Path, name: &str| top.join("..").join(name).exists();
    let is_hidden = |name: &str| {
        let folder = site.top.with_file_name(name);
        site.confiner.is_some_and(|it| !it.lists(&folder))
    };
    names.retain(|name| {
        is_beside(&site.repository, name) && (!is_beside(&site.top, name) || is_hidden(name))
    });
    if names.is_empty() {
        return None;
    }
    let named = some_of(names.iter().map(|name| format!("`../{name}`")), 5);
    if names.iter().all(|name| is_beside(&site.top, name)) {
        return Some(format!(
            "The project refers to {named}, which the sandbox hides. List its full path under \
             `sandbox.read`."
        ));
    }
    Some(format!(
        "The project refers to {named}, which is beside your repository but not beside the \
         checkout where the command failed. Set the task's `worktree.path` to a folder beside the \
         repository, such as `../{}-worktree`.",
        site.key.owner
    ))
}

/// Each NAME of a `../NAME` in `text`.
fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let ends_name = |letter: char| !letter.is_alphanumeric() && !"-_.@+".contains(letter);
    let rests = text.split("../").skip(1);
    let words = rests.filter_map(move |rest| rest.split(ends_name).next());
    let names = words.map(|word| word.trim_end_matches('.'));
    names.filter(|name| !name.is_empty())
}

/// The text of each manifest in `top`.
fn manifests(top: &Path) -> Vec<String> {
    let entries = fs_err::read_dir(top).or_log("list the checkout");
    let mut texts = Vec::new();
    for entry in entries.into_iter().flatten() {
        let Some(entry) = entry.or_log("list the checkout") else {
            break;
        };
        let name = RepoPath::new(entry.file_name().as_bytes());
        if name.is_ok_and(|name| is_manifest(&name)) && entry.path().is_file() {
            texts.extend(start_of(&entry.path()).or_log("read a manifest"));
        }
    }
    texts
}

fn start_of(file: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    let file = fs_err::File::open(file)?;
    file.take(MAX_MANIFEST_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
