//! Finding the programs that some tests need.

use std::io::Write;
use std::path::{Path, PathBuf};

/// A copy on `PATH` is the developer's own, with their version and their account.
const NEVER_FROM_PATH: [&str; 5] = ["claude", "codex", "gemini", "opencode", "qwen"];

/// The program `name` from `target/tools`, else from `PATH`.
///
/// If it is missing this says on stderr that the test is skipped, or panics when `CI=true`.
pub fn tool(name: &str) -> Option<PathBuf> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("the crate is in a workspace");
    let mut folders = vec![
        workspace.join("target/tools/node_modules/.bin"),
        workspace.join("target/tools/bin"),
    ];
    if !NEVER_FROM_PATH.contains(&name) {
        folders.extend(std::env::split_paths(
            &std::env::var_os("PATH").unwrap_or_default(),
        ));
    }
    let found = folders
        .into_iter()
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    if found.is_none() {
        assert!(
            !std::env::var("CI").is_ok_and(|ci| ci == "true"),
            "this test needs `{name}`, which is not installed"
        );
        let thread = std::thread::current();
        // Not `eprintln!`, whose text the test runner hides when a test passes.
        let _ = writeln!(
            std::io::stderr(),
            "skipped {}: `{name}` is not installed",
            thread.name().unwrap_or("a test")
        );
    }
    found
}
