//! The files on which a set-up depends, as far as its commands tell.

use galley_contract::project_files::is_manifest;
use galley_contract::{RepoPath, SetupCommand};

/// Manifests, lockfiles and the paths that the commands name.
#[derive(Default)]
pub(super) struct SetupInputs {
    /// Each counts only if it is a file.
    files: Vec<RepoPath>,
    /// Each counts with all that is in it.
    folders: Vec<RepoPath>,
}

impl SetupInputs {
    pub fn of(commands: &[SetupCommand]) -> Self {
        let is_separator = |it: char| it.is_whitespace() || "'\"`;&|<>()=".contains(it);
        let mut inputs = Self::default();
        for command in commands {
            let mut before = "";
            for word in command.run.split(is_separator).filter(|it| !it.is_empty()) {
                let path = if word == "make" { "Makefile" } else { word };
                // After these, a folder's name is a place to work in or no path at all, as in
                // `cd web` and `--group tests`.
                if before.starts_with("--") || ["cd", "-C", "-e"].contains(&before) {
                    inputs.files.extend(path.parse());
                } else {
                    inputs.folders.extend(path.parse());
                }
                before = word;
            }
        }
        inputs
    }

    pub fn include(&self, path: &RepoPath) -> bool {
        is_manifest(path)
            || self.files.contains(path)
            || self.folders.iter().any(|folder| path.is_within(folder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_depends_on_what_it_reads_and_not_on_a_folder_of_the_same_name() {
        for (command, path, expected) in [
            ("true", "web/package.json", true),
            ("make deps", "Makefile", true),
            ("psql --file=db/schema.sql", "db/schema.sql", true),
            ("cp -r fixtures build", "fixtures/a.json", true),
            ("pip install ./lib", "lib/a.py", true),
            ("pip install -e lib", "lib/a.py", false),
            ("pip install '.[tests]'", "tests/test_a.py", false),
            ("uv sync --group tests", "tests/test_a.py", false),
            ("cd web && npm ci", "web/src/a.ts", false),
        ] {
            let command = serde_json::from_value(serde_json::json!({"run": command})).unwrap();
            let inputs = SetupInputs::of(std::slice::from_ref(&command));
            assert_eq!(
                inputs.include(&path.parse().unwrap()),
                expected,
                "{command:?}"
            );
        }
    }
}
