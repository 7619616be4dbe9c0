//! The first ten minutes: the plugin and its hooks, `init`, `doctor`, drafts, and preparing a worktree.

mod doctor;
mod files;
mod hooks;
mod init;
mod plugin;
mod preparing;

use std::path::{Path, PathBuf};

use galley_testkit::World;

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// Every file under `folder`, relative to it and in order.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        match entry.path().is_dir() {
            true => files.extend(files_under(&entry.path()).iter().map(|file| name.join(file))),
            false => files.push(name),
        }
    }
    files.sort();
    files
}

fn read(file: impl AsRef<Path>) -> String {
    std::fs::read_to_string(file).unwrap()
}

fn profile_file(world: &World, kind: &str) -> PathBuf {
    let found = world.galley(&["profile", "resolve", "-o", "json"]).exits(0).json();
    found[format!("{kind}_profile_file")].as_str().unwrap().into()
}

/// Makes `PATH` one new folder, which it gives, so that none of the developer's own agents is found. It holds git and
/// what Galley and git need to run.
fn bare_path(world: &mut World) -> PathBuf {
    let folder = world.dir.join("bin");
    std::fs::create_dir(&folder).unwrap();
    for program in ["git", "sh", "bash", "mkdir", "chmod", "cat", "ps"] {
        let found = world.sh(&format!("command -v {program} || true"));
        if !found.is_empty() {
            std::os::unix::fs::symlink(found, folder.join(program)).unwrap();
        }
    }
    world.set_env("PATH", &folder);
    folder
}
