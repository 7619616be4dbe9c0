//! Stories told to the built binary. One test program, since each takes a while to link.

mod branch_review;
mod change_sets;
mod checks;
mod daemon;
mod dashboard;
mod landing;
mod logging;
mod manual;
mod many_tasks;
mod mcp;
mod night;
mod onboarding;
mod pipeline;
mod planning;
mod pool;
mod pull_requests;
mod real_agents;
mod rounds;
mod sandbox;
mod steering;
mod stored_root;
mod structure;
mod terminal;

use std::path::{Path, PathBuf};

use galley_testkit::World;

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_galley"))
}

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
}

/// Every file under `folder`, relative to it and in order.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        match entry.path().is_dir() {
            true => files.extend(
                files_under(&entry.path())
                    .iter()
                    .map(|file| name.join(file)),
            ),
            false => files.push(name),
        }
    }
    files.sort();
    files
}
