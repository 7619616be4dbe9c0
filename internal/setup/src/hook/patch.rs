//! The files that one of Codex's patches touches.

use std::path::Path;

use super::effects::Effect;

pub(super) fn effects(patch: &str, cwd: &Path) -> Vec<Effect> {
    let mut effects = Vec::new();
    let mut in_update = false;
    for line in patch.lines() {
        // Codex allows space before a header, except in an update, where that marks a line of the
        // file.
        let line = if in_update {
            line.trim_end()
        } else {
            line.trim()
        };
        let Some((verb, name)) = line
            .strip_prefix("*** ")
            .and_then(|header| header.split_once(": "))
        else {
            continue;
        };
        let path = cwd.join(name.trim());
        effects.push(match verb {
            "Add File" | "Update File" | "Move to" => Effect::Write(path),
            "Delete File" => Effect::Remove(path),
            _ => continue,
        });
        in_update = matches!(verb, "Update File" | "Move to");
    }
    effects
}
