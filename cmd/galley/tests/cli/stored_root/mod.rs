//! What an earlier release stored still opens.
//!
//! `scripts/record-root.sh` recorded each root under `tests/roots`.

mod basic;
mod steps;

use std::fs;
use std::path::{Path, PathBuf};

use galley_testkit::World;

use crate::{files_under, world};

/// Which of the stories under `tests/recorder` a root was recorded from.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Basic,
    Steps,
}

fn recorded_roots(kind: Kind) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/roots");
    let mut roots = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let root = entry.unwrap().path();
        let has_steps = root.to_str().unwrap().ends_with("-steps");
        if has_steps == (kind == Kind::Steps) {
            roots.push(root);
        }
    }
    assert!(!roots.is_empty());
    roots
}

/// Copies a recorded root and its repositories into a new world, and fills in their paths.
fn restore(recorded: &Path) -> World {
    let world = world();
    let team = world.dir.join("team");
    let key = galley_store::repo_key(&world.repo);
    let team_key = galley_store::repo_key(&team);
    let fill_in = |text: &str| {
        text.replace("@DIR@", world.dir.to_str().unwrap())
            .replace("@KEY@", &key)
            .replace("@TEAM_KEY@", &team_key)
    };
    fs::remove_dir_all(&world.repo).unwrap();
    for file in files_under(recorded) {
        let name = fill_in(&file.to_str().unwrap().replace("_git", ".git"));
        let content = match String::from_utf8(fs::read(recorded.join(&file)).unwrap()) {
            Ok(text) => fill_in(&text).into_bytes(),
            Err(binary) => binary.into_bytes(),
        };
        world.write(world.dir.join(name), content);
    }
    // Git needs this folder, and cannot track it while it is empty.
    for repo in [&world.repo, &team] {
        if repo.exists() {
            fs::create_dir_all(repo.join(".git/refs")).unwrap();
        }
    }
    world.write(world.dir.join("later"), "");
    world
}
