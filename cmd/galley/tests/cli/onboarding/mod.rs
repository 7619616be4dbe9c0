//! The first ten minutes: the plugin and its hooks, `init`, `doctor`, drafts, and preparing a
//! worktree.

mod doctor;
mod files;
mod hooks;
mod init;
mod plugin;
mod plugin_server;
mod preparing;
mod teams;

use std::path::{Path, PathBuf};

use galley_testkit::World;

use crate::{checkout, files_under};

fn read(file: impl AsRef<Path>) -> String {
    std::fs::read_to_string(file).unwrap()
}

/// Lets scripted agents run, and builds stay offline, in the sandbox that `init` turns on.
fn admit_scripted_agents(world: &World) {
    world.daemon_config(&serde_json::json!({"sandbox": {
        "mode": "off",
        "write": [world.agents(), world.out],
        "env": ["OUT", "CARGO_NET_OFFLINE", "npm_config_*"],
    }}));
}

fn profile_file(world: &World, kind: &str) -> PathBuf {
    let found = world
        .galley(&["profile", "resolve", "-o", "json"])
        .exits(0)
        .json();
    found[format!("{kind}_profile_file")]
        .as_str()
        .unwrap()
        .into()
}

/// Makes `PATH` one new folder, which it gives, so that none of the developer's own agents is
/// found. It holds git and what Galley and git need to run.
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
