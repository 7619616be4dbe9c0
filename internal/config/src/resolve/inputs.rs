//! Where a task's input files go.

use galley_contract::{
    Permission, PlacedInput, RepoPath, Settings, fold_case, is_windows_path, one_line,
};

use crate::{Diagnostic, InputFile};

/// The destination of each input file, as a path from the repository's root.
pub(super) fn place(
    files: &[InputFile],
    folder: Option<&RepoPath>,
    settings: &Settings,
    problems: &mut Vec<Diagnostic>,
) -> Vec<PlacedInput> {
    let mut placed = Vec::new();
    let mut taken: Vec<RepoPath> = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let mut refuse = |cause: &str, fix: &str| {
            let message = format!(
                "the destination `{}` {cause}",
                one_line(&file.destination, 80)
            );
            problems.push(Diagnostic::new(
                format!("files[{index}].destination"),
                message,
                fix,
            ));
        };
        let path = match local_path(&file.destination, folder) {
            Ok(path) => path,
            Err(cause) => {
                refuse(
                    cause,
                    "name a file inside the repository, relative to `scope.cwd`",
                );
                continue;
            }
        };
        // On macOS two names that differ in letter case are one file.
        let folded = RepoPath::new(fold_case(path.as_bytes())).unwrap_or_else(|_| path.clone());
        if settings.forbidden_paths.covers(&path) {
            refuse(
                "is a forbidden path",
                "choose another destination, or take it out of `forbidden_paths`",
            );
        } else if taken
            .iter()
            .any(|other| other.is_within(&folded) || folded.is_within(other))
        {
            refuse(
                "clashes with an earlier file's",
                "give each file its own destination",
            );
        }
        if file.commit && settings.permission == Permission::ReadOnly {
            let fix = "set `commit: false`, or `scope.permission: edit`";
            problems.push(Diagnostic::new(
                format!("files[{index}].commit"),
                "a read-only task commits nothing",
                fix,
            ));
        }
        taken.push(folded);
        placed.push(PlacedInput {
            path,
            description: file.description.clone(),
            commit: file.commit,
        });
    }
    placed
}

/// `text`, which starts at `folder`, as a path from the repository's root.
pub(super) fn local_path(text: &str, folder: Option<&RepoPath>) -> Result<RepoPath, &'static str> {
    let text = text.replace('\\', "/");
    if text.starts_with('/') || text.starts_with("~/") || is_windows_path(&text) {
        return Err("is absolute");
    }
    if text.contains(char::is_control) {
        return Err("holds a line break or a control character");
    }
    let mut parts: Vec<&[u8]> = folder
        .iter()
        .flat_map(|folder| folder.as_bytes().split(|&byte| byte == b'/'))
        .collect();
    for part in text.split('/') {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop().ok_or("leaves the repository")?;
            }
            _ => parts.push(part.as_bytes()),
        }
    }
    match RepoPath::new(parts.join(&b'/')) {
        Err(galley_contract::PathError::GitFolder(_)) => Err("is inside git's own folder"),
        Ok(path) if !folder.is_some_and(|folder| folder.is_within(&path)) => Ok(path),
        _ => Err("names nothing inside the folder"),
    }
}
